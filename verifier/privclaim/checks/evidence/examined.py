"""An evidence file that has been read, and awaits its share of the error rate."""

from dataclasses import dataclass
from typing import Protocol

from privclaim.model.evidence.results import EvidenceResult
from privclaim.model.result import Finding


class Examined(Protocol):
    @property
    def tests(self) -> float:
        """The weight of its chances of failing a true claim."""

    def judge(self, divisor: float) -> tuple[EvidenceResult, list[Finding]]:
        """With the error rate of each test divided by the total weight, the union bound holds."""


@dataclass(frozen=True)
class Settled:
    """Evidence that leaves nothing to chance."""

    result: EvidenceResult
    findings: list[Finding]
    tests: float = 0

    def judge(self, divisor: float) -> tuple[EvidenceResult, list[Finding]]:
        return self.result, self.findings
