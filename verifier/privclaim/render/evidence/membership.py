"""A membership inference attack in words."""

from collections.abc import Iterator

from privclaim.model.evidence.results import MembershipResult
from privclaim.model.figures import percent_up, roughly, rounded_down, rounded_up
from privclaim.render.evidence.common import DESIGNS, Labelled, confidence, control, rate


def _bounds(epsilon: float, mu: float | None, sign: str) -> str:
    return f"ε {sign} {rounded_down(epsilon, 3)}" + ("" if mu is None else f" and μ {sign} {rounded_down(mu, 3)}")


def declared(evidence: MembershipResult) -> Iterator[Labelled]:
    sizes = [] if evidence.members is None else [f"{evidence.members:,} members, {evidence.nonmembers:,} non-members"]
    sizes += (
        []
        if evidence.guesses is None
        else [f"{evidence.correct:,} of {evidence.guesses:,} {'adaptive ' * evidence.adaptive}guesses right"]
    )
    yield "Attack", f"{evidence.attack['name']}, on {DESIGNS[evidence.design]}: {'; '.join(sizes)}"


def recomputed(evidence: MembershipResult) -> Iterator[Labelled]:
    if evidence.tpr and evidence.fpr and evidence.advantage:
        yield "Rates", f"TPR {rate(evidence.tpr)} at FPR {rate(evidence.fpr)}"
        auc = "" if evidence.auc is None else f"; AUC {roughly(evidence.auc)}"
        yield "Rates", f"TPR − FPR {rate(evidence.advantage)}{auc}"
    if evidence.epsilon_lower is not None and evidence.epsilon_ceiling is not None:
        where = " for a swap of two records" * evidence.paired
        where += f" (δ = {roughly(evidence.delta, 6)}, {confidence(evidence.confidence)})"
        yield "Shows", _bounds(evidence.epsilon_lower, evidence.mu_lower, "≥") + where
        yield (
            "Ceiling",
            f"a perfect attack of this size would show {_bounds(evidence.epsilon_ceiling, evidence.mu_ceiling, '≥')}",
        )
        if evidence.size_needed:
            size = "guesses, with no abstentions" if evidence.design == "one-run" else "trials a side"
            yield "Ceiling", f"refuting a guarantee takes at least {evidence.size_needed:,} {size}"
    negative = control(evidence.negative_control, "nothing found", "members FOUND")
    yield "Controls", f"vulnerable: {control(evidence.control)}; negative: {negative}"
    if accept := evidence.acceptance:
        rule = f"TPR at most {percent_up(accept.max_tpr)} at FPR {percent_up(accept.at_fpr)}"
        limit = f", with an upper limit of {percent_up(accept.point.tpr.high)}" if accept.point else ""
        yield "Acceptance", f"{rule}: {'met' if accept.met else 'NOT met'}{limit}"
    if evidence.design == "one-run" and evidence.status != "refutes" and evidence.epsilon_lower is not None:
        yield "The gap", _gap(evidence)


def _gap(evidence: MembershipResult) -> str:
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
