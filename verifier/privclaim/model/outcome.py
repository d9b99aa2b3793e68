"""A result together with the claim that it is about."""

from dataclasses import dataclass

from privclaim.model.claim import Claim
from privclaim.model.result import ClaimResult


@dataclass(frozen=True)
class Outcome:
    result: ClaimResult
    claim: Claim | None
    """What the author declared, for outputs that show it. None when it cannot be read."""
