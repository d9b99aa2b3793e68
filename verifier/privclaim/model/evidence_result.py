"""One evidence file, recomputed."""

from typing import Literal

from privclaim.model.evidence import Design, Kind
from privclaim.model.part import Part

EvidenceStatus = Literal["refutes", "consistent", "inconclusive", "descriptive"]


class Interval(Part):
    """An observed figure with its exact (Clopper–Pearson) interval, which takes the trials as independent."""

    value: float
    """As observed."""
    low: float
    """The lower limit."""
    high: float
    """The upper limit."""


class OperatingPoint(Part):
    """What one threshold flagged."""

    tpr: Interval
    """Of members."""
    fpr: Interval
    """Of non-members."""


class ControlResult(Part):
    """The same attack on another system."""

    status: Literal["passed", "failed", "missing"]
    """A vulnerable control passes when the attack detects it, and a negative one when it does not."""
    epsilon_lower: float | None = None
    """The lower bound on ε that the attack gives there."""


class AcceptanceResult(Part):
    """The claim's rule for this evidence."""

    max_tpr: float
    """As written."""
    at_fpr: float
    """As written."""
    met: bool
    """Whether the upper limit of the TPR is at most `max_tpr`, at an observed FPR of at least `at_fpr`."""
    point: OperatingPoint | None
    """What it was judged on. Null when the evidence has no rates."""


class EvidenceResult(Part):
    """One evidence file, recomputed from its counts or scores."""

    path: str
    """The file."""
    kind: Kind
    """As declared."""
    status: EvidenceStatus
    """`consistent` means that a valid test could have rejected and did not. It is no proof."""
    reasons: tuple[str, ...]
    """Why it is inconclusive or descriptive."""
    rejects_guarantees: tuple[int, ...]
    """The indices of the guarantees whose own curves were beaten: they are false."""
    rejects_recomputed: bool
    """Whether the recomputed curve was beaten: the implementation does not match its description."""
    attack: dict[str, str]
    """As declared."""
    design: Design
    """As declared."""
    adaptive: bool
    """As declared."""
    paired: bool
    """Whether a swap of two records stood for two steps of the claim's adjacency. The bounds are for the swap."""
    confidence: float
    """Of the intervals and the lower bounds. The verdict divides the error rate among all the claim's tests."""
    members: int | None
    """With `nonmembers`, the class balance."""
    nonmembers: int | None
    """Likewise."""
    guesses: int | None
    """As declared, for a one-run audit."""
    correct: int | None
    """Likewise."""
    tpr: Interval | None
    """The true-positive rate at the operating point."""
    fpr: Interval | None
    """The false-positive rate there."""
    advantage: Interval | None
    """TPR minus FPR there."""
    auc: float | None
    """For scores, in the direction that was written. A tie counts a half."""
    points: tuple[OperatingPoint, ...]
    """The operating point and, for scores, others along the curve."""
    delta: float
    """The δ of the figures for ε: that of the claim's first (ε, δ) guarantee, or 1e-5. 0 for an adaptive guesser."""
    epsilon_lower: float | None
    """A lower bound on ε. Null when the experiment cannot give one."""
    mu_lower: float | None
    """A lower bound on μ."""
    epsilon_ceiling: float | None
    """The most that `epsilon_lower` could be: what a perfect attack of this size would show."""
    mu_ceiling: float | None
    """Likewise."""
    epsilon_expected: float | None
    """For one run: what the best attack would show if each canary met the recomputed curve and none interfered."""
    size_needed: int | None
    """The trials a side, or the guesses, with which a perfect attack could refute a guarantee. Null past 1e9."""
    control: ControlResult
    """On a vulnerable system."""
    negative_control: ControlResult
    """On a system that never saw the records."""
    acceptance: AcceptanceResult | None
    """Null when the claim sets no rule."""

    def counts(self, *, has_dp: bool) -> bool:
        """Whether it meets a policy that requires its kind."""
        return self.status != "inconclusive" and not (has_dp and self.status == "descriptive")
