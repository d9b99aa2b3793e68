"""The claim's own rule for a piece of evidence."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from privclaim.auditing import intervals
from privclaim.auditing.experiment import Experiment
from privclaim.load.claims import LoadedClaim
from privclaim.load.evidence import LoadedEvidence
from privclaim.model.evidence import Evidence
from privclaim.model.evidence.results import AcceptanceResult, RuleResult
from privclaim.model.figures import exactly, percent_down, percent_up, rounded_up
from privclaim.model.result import Finding

_PROTECT_BETTER = "Protect the system better."
_FIGURES = {
    "max_success_rate": "the upper limit of the rate of success",
    "max_exact_copies": "the number of copies of training rows",
    "max_share_nearer_train": "the share of rows that are nearer to the training data",
    "max_risk": "the upper limit of the largest risk",
}


def judge_limits(
    claim: LoadedClaim, loaded: LoadedEvidence[Evidence], figures: Mapping[str, float | None], doubts: Sequence[str]
) -> tuple[RuleResult | None, list[Finding]]:
    """`figures` has what each key of the rule limits."""
    if (accept := loaded.link.accept) is None:
        return None, []
    problems = [("", *_unsupported(doubts))] if doubts else []
    for key, limit in accept.limits.items():
        if (figure := figures[key]) is None and not doubts:
            problems.append((key, f"the evidence does not give {_FIGURES[key]}", "Add it, or remove this key."))
        elif figure is not None and figure > float(limit):
            message = f"{_FIGURES[key]} is {rounded_up(figure, 7 if key == 'max_exact_copies' else 3)}"
            remedy = "Protect the system better, or run more trials." if "limit" in message else _PROTECT_BETTER
            problems.append((key, f"{message}, and the rule allows {exactly(limit)}", remedy))
    rule = {key: limit if isinstance(limit, int) else float(limit) for key, limit in accept.limits.items()}
    return RuleResult(rule=rule, met=not problems), [
        claim.document.finding("acceptance-not-met", message, remedy, (*loaded.place, "accept", key))
        for key, message, remedy in problems
    ]


def judge_rates(
    claim: LoadedClaim, loaded: LoadedEvidence[Evidence], experiment: Experiment, error: float, doubts: Sequence[str]
) -> tuple[AcceptanceResult | None, list[Finding]]:
    if (rule := loaded.link.accept) is None:
        return None, []
    assert rule.max_tpr is not None and rule.at_fpr is not None  # noqa: PT018
    flagged = experiment.ranking.at_least(rule.at_fpr) if experiment.ranking else experiment.point
    point, problem = intervals.operating_point(flagged, error) if flagged else None, None
    if flagged is None or point is None:
        problem = "the rule needs true and false positive rates, and the evidence has only guesses"
        remedy = "Give counts or scores."
    elif Fraction(flagged.false_positives, flagged.nonmembers) < rule.at_fpr:
        observed, wanted = percent_down(point.fpr.value), percent_up(rule.at_fpr)
        problem = f"the attack was run at an FPR of {observed}, below the rule's {wanted}"
        remedy = "Lower the attack's threshold, or give its scores."
    elif point.tpr.high > rule.max_tpr:
        problem = (
            f"the TPR could be as high as {percent_up(point.tpr.high)} ({percent_up(point.tpr.value)} was observed), "
            f"and the rule allows {percent_up(rule.max_tpr)}"
        )
        remedy = "Run more trials to narrow the interval." if point.tpr.value < rule.max_tpr else _PROTECT_BETTER
    elif doubts:
        problem, remedy = _unsupported(doubts)
    result = AcceptanceResult(max_tpr=float(rule.max_tpr), at_fpr=float(rule.at_fpr), met=not problem, point=point)
    place = (*loaded.place, "accept")
    return result, [claim.document.finding("acceptance-not-met", problem, remedy, place)] if problem else []


def _unsupported(doubts: Sequence[str]) -> tuple[str, str]:
    return f"the evidence cannot meet a rule, since {'; '.join(doubts)}", "Put that right, and run it again."
