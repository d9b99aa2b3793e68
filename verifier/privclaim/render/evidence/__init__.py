"""Evidence in words. Nothing here may read as a proof."""

from collections.abc import Iterator
from typing import assert_never

from privclaim.model.evidence.results import (
    AttestationResult,
    EvidenceResult,
    MembershipResult,
    QueryResult,
    ReconstructionResult,
    SyntheticResult,
)
from privclaim.model.figures import plural
from privclaim.render import phrases
from privclaim.render.evidence import membership, reconstruction, synthetic
from privclaim.render.evidence.common import Labelled

NO_SIGNATURE_CHECK = "privclaim does not verify the vendor's signature."


def title(evidence: EvidenceResult) -> str:
    names = {"synthetic-data": "Comparison with real records", "query": "Query log", "attestation": "Attestation"}
    return evidence.attack.get("name") or names[evidence.kind]


def meaning(evidence: EvidenceResult) -> str:
    reasons = "; ".join(evidence.reasons).replace("`", "")
    if isinstance(evidence, SyntheticResult) and evidence.depends_on_train:
        return "The synthetic records are measurably more like the training data than like other real records."
    if evidence.status == "inconclusive":
        return f"No conclusion: {reasons}."
    if isinstance(evidence, SyntheticResult):
        found = "These tests found no dependence on the training data."
        if copies := evidence.tables and evidence.tables.copies_of_train:
            found = (
                f"{plural(copies, 'row equals', 'rows equal')} a training row, which these tests put down to chance."
            )
        return f"{found} That does not show that the records are safe."
    if evidence.status == "descriptive":
        return f"It tests no guarantee: {reasons}."
    is_consistent = evidence.status == "consistent"
    if isinstance(evidence, AttestationResult):
        return f"As reported, it {'fits' if is_consistent else 'contradicts'} the claim. {NO_SIGNATURE_CHECK}"
    if isinstance(evidence, QueryResult):
        found = "These checks found nothing. That is no proof: the log may be incomplete, or combine in other ways."
        return found if is_consistent else "The system released more than the claim allows."
    if is_consistent:
        return "The attack did not beat the claim. That is no proof: a stronger attack might."
    false = "A guarantee is false." * bool(evidence.rejects_guarantees)
    return f"{false} {'The implementation does not match its description.' * evidence.rejects_recomputed}".strip()


def declared(evidence: EvidenceResult) -> Iterator[Labelled]:
    """What was done, on the author's word."""
    match evidence:
        case MembershipResult():
            yield from membership.declared(evidence)
        case ReconstructionResult():
            yield from reconstruction.declared(evidence)


def recomputed(evidence: EvidenceResult) -> Iterator[Labelled]:
    """The most telling first."""
    match evidence:
        case MembershipResult():
            yield from membership.recomputed(evidence)
        case ReconstructionResult():
            yield from reconstruction.recomputed(evidence)
        case SyntheticResult():
            yield from synthetic.recomputed(evidence)
        case QueryResult():
            yield "Answers", f"{evidence.answers:,}, of which {evidence.unaccounted:,} are not covered by DP"
            yield from [("Answers", f"{plural(evidence.runs, 'run was', 'runs were')} counted")] * bool(evidence.runs)
            if evidence.most_repeats > 1:
                yield "Answers", f"one question had fresh noise {evidence.most_repeats:,} times"
            yield from [("Columns", f"not read: {', '.join(evidence.ignored[:8])}")] * bool(evidence.ignored)
            yield from phrases.checks(evidence.checks)
        case AttestationResult():
            yield from phrases.checks(evidence.checks)
        case _:
            assert_never(evidence)
