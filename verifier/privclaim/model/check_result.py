"""Results that are lists of plain comparisons."""

from typing import Literal

from privclaim.model.part import Part


class CheckResult(Part):
    """One comparison."""

    rule: str | None
    """The rule that it enforces. Null when it was not made."""
    outcome: Literal["passed", "failed", "not-checked"]
    """One that failed has a finding too."""
    detail: str
    """What was compared, or why it could not be."""


class ProtectionResult(Part):
    """An `he`, `mpc` or `tee` section."""

    status: Literal["recorded", "inconsistent"]
    """`recorded` means that no check on the declarations failed. Nothing is known of the implementation."""
    declared: dict[str, str]
    """Its keys, as text to show."""
    checks: tuple[CheckResult, ...]
    """What was compared."""
