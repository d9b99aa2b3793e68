"""What a reader must be told about one evidence file."""

from collections.abc import Iterator

from privclaim.checks.audit_validity import Flaw
from privclaim.load.claims import LoadedClaim
from privclaim.load.evidence import LoadedEvidence
from privclaim.model.evidence_result import AcceptanceResult, EvidenceResult
from privclaim.model.figures import exactly, percent_down, percent_up, roughly, rounded_down
from privclaim.model.result import Finding


def audit_findings(
    claim: LoadedClaim,
    loaded: LoadedEvidence,
    result: EvidenceResult,
    flaws: list[Flaw],
    *,
    underpowered: bool,
    above_curve: bool,
    inverted: bool,
) -> Iterator[Finding]:
    document = loaded.document
    yield from _refutations(claim, loaded, result)
    if result.acceptance and not result.acceptance.met:
        yield claim.document.finding("acceptance-not-met", *_unmet(result.acceptance), (*loaded.place, "accept"))
    for flaw in flaws:
        yield document.finding(flaw.rule, flaw.message, flaw.remedy, (flaw.key,))
    if inverted:
        message = f"the AUC is {roughly(result.auc or 0, 3)}, so the scores point the other way. They were turned round"
        yield document.finding(
            "scores-inverted", message, "Check `member_if`. For a loss it is `lower`.", ("result", "member_if")
        )
    if above_curve:
        message = "the attack does better than the claim allows, though a fixed split cannot show that it is false"
        remedy = "Audit with canaries that are chosen by fair coins."
        yield document.finding("evidence-above-curve", message, remedy, ("result",))
    if underpowered:
        size = "guesses, with no abstentions" if result.design == "one-run" else "trials a side"
        needed = f"at least {result.size_needed:,}" if result.size_needed else "over a billion"
        message = "even a perfect attack of this size could not have rejected the claim"
        yield document.finding("audit-underpowered", message, f"It would take {needed} {size}.", ("result",))
    if result.control.status == "missing":
        message = "nothing shows that this attack can detect a leak"
        yield document.finding(
            "control-missing", message, "Run it on a vulnerable system too, and add that as `control`."
        )
    elif result.control.status == "failed":
        message = "the attack did not detect the vulnerable control, so its failing elsewhere shows nothing"
        yield document.finding("control-failed", message, "Use a stronger attack, or more trials.", ("control",))


def _refutations(claim: LoadedClaim, loaded: LoadedEvidence, result: EvidenceResult) -> Iterator[Finding]:
    if result.status != "refutes":
        return
    assert claim.claim.dp is not None
    shows = f"ε ≥ {rounded_down(result.epsilon_lower or 0)}" + (
        f" and μ ≥ {rounded_down(result.mu_lower)}" if result.mu_lower else ""
    )
    shows += f"{' for a swap' * result.paired}, at {exactly(loaded.evidence.confidence * 100)}% confidence"
    audit = f"The audit in {result.path} shows {shows}."
    for index in result.rejects_guarantees:
        guarantee = claim.claim.dp.guarantees[index]
        message = f"the guarantee {guarantee} is false: an attack beats its curve. {audit}"
        remedy = "Withdraw it, and look for the fault in the implementation or in the audit."
        yield claim.document.finding("audit-refutes", message, remedy, ("dp", "guarantees", index, guarantee.figure))
    if result.rejects_recomputed:
        message = f"the implementation does not match its description: an attack beats the recomputed curve. {audit}"
        remedy = "Check the noise, the clipping and the sampler in the code against the claim."
        yield claim.document.finding("audit-refutes", message, remedy, loaded.place)


def _unmet(acceptance: AcceptanceResult) -> tuple[str, str]:
    point = acceptance.point
    if point is None:
        return (
            "the rule needs true and false positive rates, and the evidence has only guesses",
            "Give counts or scores.",
        )
    if point.fpr.value < acceptance.at_fpr:
        observed, wanted = percent_down(point.fpr.value), percent_up(acceptance.at_fpr)
        message = f"the attack was run at an FPR of {observed}, below the rule's {wanted}"
        return message, "Lower the attack's threshold, or give its scores."
    message = (
        f"the TPR could be as high as {percent_up(point.tpr.high)} ({percent_up(point.tpr.value)} was observed), "
        f"and the rule allows {percent_up(acceptance.max_tpr)}"
    )
    return (
        message,
        "Run more trials to narrow the interval."
        if point.tpr.value < acceptance.max_tpr
        else "Protect the system better.",
    )
