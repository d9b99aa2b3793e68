"""A claim file."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from privclaim.model.base import Raw, Section, shorthand
from privclaim.model.dp import DifferentialPrivacy
from privclaim.model.scalars import Digest, Format, Probability, ProblemError, Text, Texts


class Adversary(Section):
    """Whom the claim protects against."""

    access: Text
    """What the adversary sees, such as "Final weights and every checkpoint"."""
    knowledge: Text | None = None
    """What the adversary is assumed to know already."""
    budget: Text | None = None
    """Limits on the adversary's queries or computation."""


class Artifact(Section):
    """A file that the claim is about."""

    file: Text
    """Its path, relative to the claim."""
    sha256: Digest
    """Its SHA-256 digest."""


class Subject(Section):
    """The system or model that the claim is about."""

    name: Text
    """Its name."""
    version: Text | None = None
    """Its version."""
    artifacts: tuple[Artifact, ...] = Field(default=(), max_length=10_000)
    """The files that ship. `verify` checks each against its digest."""


class Measurement(Section):
    """A figure that the author measured."""

    metric: Text
    """What was measured, such as "Test accuracy"."""
    value: Text
    """The figure, with its unit."""
    configuration: Text | None = None
    """What it was measured under."""


class Acceptance(Section):
    """A rule that an attack's result must meet."""

    max_tpr: Probability
    """The upper confidence limit of the true-positive rate must be at most this."""
    at_fpr: Probability
    """The observed false-positive rate must be at least this."""

    def is_as_strict_as(self, other: "Acceptance") -> bool:
        return self.max_tpr <= other.max_tpr and self.at_fpr >= other.at_fpr


class EvidenceLink(Section):
    """An evidence file."""

    file: Text
    """Its path, relative to the claim."""
    sha256: Digest | None = None
    """Its SHA-256 digest when it was reviewed."""
    accept: Acceptance | None = None
    """A rule that its result must meet."""


LinkOrPath = Annotated[EvidenceLink, BeforeValidator(shorthand("file"), json_schema_input_type=EvidenceLink | Text)]


class Claim(Section):
    """A privacy claim: who is protected, from whom, by what, and how strongly."""

    needs = ((("dp",), ("evidence",)),)

    @classmethod
    def problems(cls, raw: Raw) -> Iterator[ProblemError]:
        if "dp" not in raw and raw.get("evidence") == []:
            yield ProblemError("the claim has no `dp` section and no evidence", "Add one of them.", key="evidence")

    format: Format
    """The version of the file format: 1."""
    id: Text
    """A short name that stays the same from one version of the claim to the next."""
    title: Text
    """A title for reports."""
    asset: Text
    """What is protected."""
    adversary: Adversary
    """Whom it is protected from: at least `access`, what they see."""
    allowed_output: Text
    """What is meant to be revealed."""
    dp: DifferentialPrivacy | None = None
    """The differential privacy claim."""
    evidence: tuple[LinkOrPath, ...] = Field(default=(), max_length=1000)
    """Results of attacks, each a path or `{file, sha256, accept}`."""
    subject: Subject | None = None
    """The system or model that the claim is about."""
    owners: Texts = ()
    """Who answers for the claim."""
    workload: Text | None = None
    """The task, data and scale."""
    assumptions: Texts = ()
    """What must be true for the claim to apply."""
    unprotected: Texts = ()
    """What is released without protection: invariants, public pretraining data, outputs without noise."""
    untested: Texts = ()
    """Channels and attacks that nobody has looked at."""
    tuning: Text | None = None
    """How hyperparameters were chosen, and whether that is accounted for."""
    baselines: tuple[Measurement, ...] = ()
    """Figures for the alternatives, such as the same model without privacy."""
    utility: tuple[Measurement, ...] = ()
    """How useful the output is."""
    cost: tuple[Measurement, ...] = ()
    """What the protection costs in time, memory or money."""
    failure_cases: Texts = ()
    """Known ways in which the protection or the utility fails."""
    reversal_condition: Text | None = None
    """What finding would make the owners withdraw the claim."""
    evidence_level: Text | None = None
    """Where the numbers come from: measured, published or made up."""
    sources: Texts = ()
    """Papers, code and records that the claim draws on."""
