"""Evidence files, recomputed."""

from typing import Annotated, Literal

from pydantic import Field

from privclaim.model.check_result import CheckResult
from privclaim.model.evidence.membership import Design
from privclaim.model.evidence.reconstruction import Runs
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


class RuleResult(Part):
    """The claim's rule for this evidence."""

    rule: dict[str, int | float]
    """Its keys, as written."""
    met: bool
    """Rates are judged on their upper confidence limits. Inconclusive evidence meets no rule."""


class BaseEvidenceResult(Part):
    path: str
    """The file."""
    status: EvidenceStatus
    """`consistent` means that a valid test could have rejected and did not. It is no proof."""
    reasons: tuple[str, ...] = ()
    """Why it is inconclusive or descriptive."""
    rejects_guarantees: tuple[int, ...] = ()
    """The indices of the guarantees whose own curves were beaten: they are false."""
    rejects_recomputed: bool = False
    """Whether the recomputed curve was beaten: the implementation does not match its description."""
    attack: dict[str, str] = Field(default_factory=dict)
    """As declared."""


class MembershipResult(BaseEvidenceResult):
    """A membership inference attack, recomputed from its counts or scores."""

    kind: Literal["membership-inference"] = "membership-inference"
    """The kind of evidence."""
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


class ReconstructionResult(BaseEvidenceResult):
    """A reconstruction attack, recomputed from its counts."""

    kind: Literal["reconstruction"] = "reconstruction"
    """The kind of evidence."""
    design: Runs
    """As declared."""
    recovery: dict[str, str]
    """As declared."""
    confidence: float
    """Of the intervals. The verdict divides the error rate among all the claim's tests."""
    trials: int
    """As declared."""
    successes: int
    """As declared."""
    success_rate: Interval
    """The share of targets that were recovered."""
    baseline: Interval | None
    """The same without the target's data. A known probability has no width."""
    baseline_method: Literal["known", "same-attack", "blind-guess"] | None
    """How it was found."""
    success_bound: float | None
    """The most that the recomputed curve allows any attack, if the baseline's upper limit is the best blind chance."""
    control: ControlResult
    """On a vulnerable system."""
    acceptance: RuleResult | None
    """Null when the claim sets no rule."""


class TablesResult(Part):
    """Synthetic rows, compared with real ones."""

    rows: dict[str, int]
    """How many each table has."""
    numeric: tuple[str, ...]
    """The columns that were read as numbers."""
    categorical: tuple[str, ...]
    """Those that were read as labels."""
    ignored: tuple[str, ...]
    """Those that were left out."""
    copies_of_train: int
    """How many synthetic rows equal a training row."""
    copies_of_holdout: int | None = None
    """How many equal a holdout row. This and the rest are null without a fit holdout."""
    copies_p_value: float | None = None
    """The chance that so many of the copied real rows would be training rows, if the synthesizer favoured none."""
    rows_nearer_train: float | None = None
    """How many synthetic rows have a training row as their nearest real one. Equal real rows share the count."""
    rows_nearer_by_chance: float | None = None
    """How many would by chance."""
    nearer_p_value: float | None = None
    """From permuting the real rows' labels. It is never under 0.0001."""


class AnonymeterResult(Part):
    """One of Anonymeter's attacks, recomputed from its counts."""

    name: str
    """`singling_out`, `linkability` or `inference`."""
    train: Interval
    """Its rate of success on training records."""
    holdout: Interval | None
    """On records that the synthesizer never saw."""
    guessing: Interval | None
    """That of random guesses."""
    risk: Interval | None
    """(train − holdout) / (1 − holdout). The value is Anonymeter's estimate, and the limits come from exact ones."""


class SyntheticResult(BaseEvidenceResult):
    """What synthetic records show of real ones. Low figures do not show that they are safe."""

    kind: Literal["synthetic-data"] = "synthetic-data"
    """The kind of evidence."""
    confidence: float
    """Of the intervals and tests."""
    depends_on_train: bool
    """Whether a test found the records more like the training data than like the holdout."""
    tables: TablesResult | None
    """Null when the file names none."""
    anonymeter: tuple[AnonymeterResult, ...]
    """One for each attack that has counts."""
    acceptance: RuleResult | None
    """Null when the claim sets no rule."""


class QueryResult(BaseEvidenceResult):
    """A log of answers, compared with the claim."""

    kind: Literal["query"] = "query"
    """The kind of evidence."""
    answers: int
    """The rows of the log."""
    runs: int
    """How many runs of its mechanisms they were counted as, against the `dp` section."""
    unaccounted: int
    """How many answers no `dp` section accounts for. The next three figures are about these."""
    small_cells: int
    """Answers about fewer than `min_cohort_size` people."""
    isolating_differences: int
    """Answers that differ from another by fewer people than that."""
    repeated_queries: int
    """Questions that were answered more than once with fresh noise."""
    most_repeats: int
    """The most times that any question was answered with fresh noise."""
    min_cohort_size: int
    """From the claim's `accept`, or 10."""
    ignored: tuple[str, ...]
    """The columns that were not read."""
    checks: tuple[CheckResult, ...]
    """What was compared."""


class AttestationResult(BaseEvidenceResult):
    """An attestation, compared with the `tee` section. privclaim does not verify the vendor's signature."""

    kind: Literal["attestation"] = "attestation"
    """The kind of evidence."""
    declared: dict[str, str]
    """Its keys, as text to show."""
    checks: tuple[CheckResult, ...]
    """What was compared."""


EvidenceResult = Annotated[
    MembershipResult | ReconstructionResult | SyntheticResult | QueryResult | AttestationResult,
    Field(discriminator="kind"),
]
