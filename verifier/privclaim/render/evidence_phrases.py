"""An audit in words. Nothing here may read as a proof."""

from collections.abc import Iterator

from privclaim.model.evidence_result import ControlResult, EvidenceResult, Interval
from privclaim.model.figures import percent_down, percent_up, roughly, rounded_down, rounded_up

DESIGNS = {"independent-runs": "independent runs", "one-run": "one run", "fixed-split": "a fixed split"}


def meaning(evidence: EvidenceResult) -> str:
    if evidence.status == "consistent":
        return "The attack did not beat the claim. That is no proof: a stronger attack might."
    if evidence.status != "refutes":
        return (
            f"It tests no guarantee: {'; '.join(evidence.reasons)}."
            if evidence.status == "descriptive"
            else f"No conclusion: {'; '.join(evidence.reasons)}."
        )
    false = "A guarantee is false." * bool(evidence.rejects_guarantees)
    return f"{false} {'The implementation does not match its description.' * evidence.rejects_recomputed}".strip()


def rate(interval: Interval) -> str:
    return f"{roughly(100 * interval.value, 3)}% ({percent_down(interval.low)} to {percent_up(interval.high)})"


def _bounds(epsilon: float, mu: float | None, sign: str) -> str:
    return f"ε {sign} {rounded_down(epsilon, 3)}" + ("" if mu is None else f" and μ {sign} {rounded_down(mu, 3)}")


def _control(control: ControlResult, passed: str, failed: str) -> str:
    return {"passed": passed, "failed": failed, "missing": "none was run"}[control.status]


def facts(evidence: EvidenceResult) -> Iterator[tuple[str, str]]:
    """Labelled sentences, most telling first."""
    confidence = f"{roughly(100 * evidence.confidence, 9)}% confidence"
    sizes = [] if evidence.members is None else [f"{evidence.members:,} members, {evidence.nonmembers:,} non-members"]
    sizes += (
        []
        if evidence.guesses is None
        else [f"{evidence.correct:,} of {evidence.guesses:,} {'adaptive ' * evidence.adaptive}guesses right"]
    )
    yield "Attack", f"{evidence.attack['name']}, on {DESIGNS[evidence.design]}: {'; '.join(sizes)}"
    if evidence.tpr and evidence.fpr and evidence.advantage:
        yield "Rates", f"TPR {rate(evidence.tpr)} at FPR {rate(evidence.fpr)}"
        auc = "" if evidence.auc is None else f"; AUC {roughly(evidence.auc)}"
        yield "Rates", f"TPR − FPR {rate(evidence.advantage)}{auc}"
    if evidence.epsilon_lower is not None and evidence.epsilon_ceiling is not None:
        where = f"{' for a swap of two records' * evidence.paired} (δ = {roughly(evidence.delta, 6)}, {confidence})"
        yield "Shows", _bounds(evidence.epsilon_lower, evidence.mu_lower, "≥") + where
        yield (
            "Ceiling",
            f"a perfect attack of this size would show {_bounds(evidence.epsilon_ceiling, evidence.mu_ceiling, '≥')}",
        )
        if evidence.size_needed:
            size = "guesses, with no abstentions" if evidence.design == "one-run" else "trials a side"
            yield "Ceiling", f"refuting a guarantee takes at least {evidence.size_needed:,} {size}"
    vulnerable = _control(evidence.control, "detected", "NOT detected")
    yield (
        "Controls",
        f"vulnerable: {vulnerable}; negative: {_control(evidence.negative_control, 'nothing found', 'members FOUND')}",
    )
    if accept := evidence.acceptance:
        rule = f"TPR at most {percent_up(accept.max_tpr)} at FPR {percent_up(accept.at_fpr)}"
        limit = f", with an upper limit of {percent_up(accept.point.tpr.high)}" if accept.point else ""
        yield "Acceptance", f"{rule}: {'met' if accept.met else 'NOT met'}{limit}"
    if evidence.design == "one-run" and evidence.status != "refutes" and evidence.epsilon_lower is not None:
        yield "The gap", _gap(evidence)


def _gap(evidence: EvidenceResult) -> str:
    expected = evidence.epsilon_expected
    figure = (
        ""
        if expected is None
        else f", so even the best attack on an honest run would show only about ε ≥ {rounded_up(expected, 2)}"
    )
    return (
        f"One run shows less than the true ε for three reasons. The outputs that reveal most are rare{figure}. "
        "Few records may be as exposed as the worst one. And canaries can mask each other."
    )
