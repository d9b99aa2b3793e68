"""The `dp` section, recomputed and judged."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from privclaim.accounting.account import Account
from privclaim.accounting.numerics.floats import as_float
from privclaim.accounting.plan.releases import Scope
from privclaim.accounting.primitives.base import leak_of
from privclaim.checks import engines
from privclaim.checks.accounts import BASE, Accounts, scope_of
from privclaim.checks.guarantees import Judgement, bracket_of, findings_of, judge
from privclaim.checks.release_results import release_results
from privclaim.checks.subtotals import check_subtotals
from privclaim.load.claims import LoadedClaim
from privclaim.model.dp import DifferentialPrivacy
from privclaim.model.evidence.results import EvidenceResult, QueryResult
from privclaim.model.figures import float_up
from privclaim.model.guarantees import DEFAULT_TAIL, EpsilonGuarantee, Guarantee, MuGuarantee
from privclaim.model.result import CrossCheck, CrossCheckResult, CurvePoint, DpResult, Finding, GdpResult

DEFAULT_DELTA = Fraction(1, 10**5)
CURVE_FPRS = [
    *(float(f"{digit}e{power}") for power in range(-10, -1) for digit in (1, 3)),
    *(n / 10 for n in range(1, 10)),
]


def check_dp(
    loaded: LoadedClaim, dp: DifferentialPrivacy, accounts: Accounts, mode: CrossCheck
) -> tuple[DpResult, list[Finding]]:
    base, document = accounts.at(BASE), loaded.document
    questions = _peer_questions(dp, accounts)
    cross_checks = {
        (scope, delta): engines.second_opinion(accounts.at(scope).account, delta, index, mode)
        for (scope, delta), index in questions.items()
    }
    judgements = [_judge(guarantee, accounts, cross_checks) for guarantee in dp.guarantees]

    findings = list(check_subtotals(loaded))
    findings += filter(None, (engines.finding_of(check, mode, document) for check in cross_checks.values()))
    for index, judgement in enumerate(judgements):
        findings += findings_of(judgement, document, ("dp", "guarantees", index))

    has_curve = not base.cost.unbounded
    result = DpResult(
        basis="declared" if base.cost.declared else "recomputed",
        upper_only=base.cost.upper_only,
        trust_model=dp.trust_model,
        unit=dp.unit.name,
        period=dp.unit.period,
        adjacency=dp.adjacency,
        accountant=dp.accountant,
        gdp=gdp_of(base.account) if has_curve else None,
        guarantees=tuple(judgement.result() for judgement in judgements),
        curve=curve_of(base.account) if has_curve else (),
        releases=release_results(loaded, base, headline_delta(dp), float(DEFAULT_TAIL)),
        cross_checks=tuple(cross_checks.values()),
        accountant_figures=tuple(
            engines.accountant_figure(dp.accountant, accounts.at(scope).cost.terms, delta, index, mode)
            for (scope, delta), index in questions.items()
            if delta == getattr(dp.guarantees[index], "delta", None)
        ),
    )
    return result, findings


def with_evidence(dp: DpResult, evidence: Sequence[EvidenceResult]) -> DpResult:
    """Whatever the accounting says, an audit can refute a guarantee, and a log can show that it is incomplete."""
    guarantees = list(dp.guarantees)
    for log in (each for each in evidence if isinstance(each, QueryResult) and each.unaccounted):
        update = {"status": "unproven", "left": None, "reason": f"the log of {log.path} has answers that it leaves out"}
        guarantees = [each.model_copy(update=update) if each.status == "holds" else each for each in guarantees]
    for audit in evidence:
        for index in audit.rejects_guarantees:
            update = {"status": "refuted", "left": None, "reason": f"the audit in {audit.path} beats its curve"}
            guarantees[index] = guarantees[index].model_copy(update=update)
    return dp.model_copy(update={"guarantees": tuple(guarantees)})


def curve_of(account: Account) -> tuple[CurvePoint, ...]:
    return tuple(CurvePoint(fpr=fpr, tpr=tpr) for fpr, tpr in zip(CURVE_FPRS, account.tprs(CURVE_FPRS), strict=True))


def gdp_of(account: Account) -> GdpResult:
    tail = float(DEFAULT_TAIL)
    mu = float_up(upper := account.mu(tail).upper)
    return GdpResult(mu=mu, tail=tail, regret=None if mu is None else account.regret_of_mu(as_float(upper)))


def headline_delta(dp: DifferentialPrivacy) -> Fraction:
    deltas = (each.delta for each in dp.guarantees if isinstance(each, EpsilonGuarantee) and scope_of(each) == BASE)
    return next(deltas, DEFAULT_DELTA)


def _peer_questions(dp: DifferentialPrivacy, accounts: Accounts) -> dict[tuple[Scope, Fraction], int]:
    """Each scope and δ at which to ask dp-accounting for ε, with the first guarantee that has them."""
    questions: dict[tuple[Scope, Fraction], int] = {}
    for index, guarantee in enumerate(dp.guarantees):
        if isinstance(guarantee, EpsilonGuarantee) and guarantee.delta:
            questions.setdefault((scope_of(guarantee), guarantee.delta), index)
    # The other forms are read from the same curve, so one point of it is checked for them.
    for index, scope in enumerate(map(scope_of, dp.guarantees)):
        if all(scope != asked for asked, _ in questions):
            leak = Fraction(f"{min(2 * leak_of(accounts.at(scope).cost.terms), 0.9):.1e}")
            questions[scope, max(DEFAULT_DELTA, leak)] = index
    return {question: index for question, index in questions.items() if not accounts.at(question[0]).cost.unbounded}


def _judge(
    guarantee: Guarantee, accounts: Accounts, cross_checks: dict[tuple[Scope, Fraction], CrossCheckResult]
) -> Judgement:
    scope = scope_of(guarantee)
    if any(check.status == "disagrees" and scope == asked for (asked, _), check in cross_checks.items()):
        return Judgement(guarantee, "unproven", reason="the two engines disagree")
    composed = accounts.at(scope)
    judgement = judge(guarantee, composed.cost, composed.account)
    if judgement.bracket and isinstance(guarantee, EpsilonGuarantee | MuGuarantee) and accounts.has_other_sampler:
        pretended = bracket_of(guarantee, accounts.at(scope, as_poisson=True).account, decide=False)
        return replace(judgement, if_poisson=float_up(pretended.upper))
    return judgement
