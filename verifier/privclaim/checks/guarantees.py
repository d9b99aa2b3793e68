"""One guarantee against the bounds: its status, and the findings that follow."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from privclaim.accounting.account import Account, Bracket
from privclaim.accounting.numerics.floats import as_float
from privclaim.accounting.plan.cost import Cost
from privclaim.accounting.primitives.base import leak_of
from privclaim.checks import witnesses
from privclaim.load.document import Document
from privclaim.model.figures import exactly, float_down, float_up, percent_up, rounded_down, rounded_up
from privclaim.model.guarantees import (
    DEFAULT_MAX_REGRET,
    AttackGuarantee,
    EpsilonGuarantee,
    Guarantee,
    MuGuarantee,
    RhoGuarantee,
)
from privclaim.model.result import Finding, GuaranteeResult, Status
from privclaim.model.scalars import Place

_ROUNDING_GAP = Fraction(5, 1000)


@dataclass(frozen=True)
class Judgement:
    guarantee: Guarantee
    status: Status
    bracket: Bracket | None = None
    """None when there is no bound at all."""
    is_exact: bool = False
    regret: float | None = None
    reason: str | None = None
    if_poisson: float | None = None

    def result(self) -> GuaranteeResult:
        bracket, claimed = self.bracket, self.guarantee.claimed
        return GuaranteeResult(
            claimed=self.guarantee.as_written(),
            status=self.status,
            lower=float_down(bracket.lower) if bracket and self.is_exact else None,
            upper=float_up(bracket.upper) if bracket else None,
            left=float_down(claimed - Fraction(bracket.upper)) if bracket and self.status == "holds" else None,
            regret=self.regret,
            reason=self.reason,
            witness=witnesses.witness_of(bracket.witness)
            if bracket and bracket.witness and self.status == "refuted"
            else None,
            if_poisson=self.if_poisson,
        )


def bracket_of(guarantee: Guarantee, account: Account, *, decide: bool = True) -> Bracket:
    """With `decide`, the bounds are refined until the claimed figure lies outside them."""
    claimed = guarantee.claimed if decide else None
    match guarantee:
        case EpsilonGuarantee():
            return account.epsilon(guarantee.delta, claimed)
        case MuGuarantee():
            return account.mu(float(guarantee.least_rate), claimed)
        case RhoGuarantee():
            return account.rho(claimed)
        case AttackGuarantee():
            return account.tpr(guarantee.fpr, claimed)


def judge(guarantee: Guarantee, cost: Cost, account: Account) -> Judgement:
    if cost.unbounded:
        return Judgement(guarantee, "unproven", reason=cost.unbounded[0])
    bracket, is_exact = bracket_of(guarantee, account), not cost.upper_only
    regret = None
    if isinstance(guarantee, EpsilonGuarantee):
        regret = account.regret_of_pair(float(guarantee.epsilon), float(guarantee.delta))
    elif isinstance(guarantee, MuGuarantee):
        regret = account.regret_of_mu(float(guarantee.mu))
    if bracket.upper <= guarantee.claimed:
        return Judgement(guarantee, "holds", bracket, is_exact, regret)
    if is_exact and bracket.lower > guarantee.claimed:
        return Judgement(guarantee, "refuted", bracket, is_exact, regret)
    return Judgement(guarantee, "unproven", bracket, is_exact, regret, _why_unproven(guarantee, bracket, cost))


def _why_unproven(guarantee: Guarantee, bracket: Bracket, cost: Cost) -> str:
    if bracket.upper == math.inf:
        leak = leak_of(cost.terms)
        if isinstance(guarantee, EpsilonGuarantee) and leak and leak >= guarantee.delta:
            return f"the mechanisms themselves spend δ = {rounded_up(leak * (1 - 1e-11))}, which leaves no finite ε"
        return f"no finite {guarantee.symbol} follows from the mechanisms"
    if cost.upper_only:
        parts = ", ".join(cost.upper_only[:3]) + (" and more" if len(cost.upper_only) > 3 else "")
        return f"the best bound is {rounded_up(bracket.upper)}, and there is no lower bound for {parts}"
    return f"it lies between the bounds {rounded_down(bracket.lower, 7)} and {rounded_up(bracket.upper, 7)}"


def findings_of(judgement: Judgement, document: Document, place: Place) -> Iterator[Finding]:
    guarantee = judgement.guarantee
    if judgement.status != "holds":
        yield document.finding(*_failure(judgement), (*place, guarantee.figure))
    limit = guarantee.max_regret if isinstance(guarantee, EpsilonGuarantee | MuGuarantee) else None
    if limit is None and isinstance(guarantee, MuGuarantee):
        limit = DEFAULT_MAX_REGRET
    if limit is not None and judgement.regret is not None and judgement.regret > limit:
        message = (
            f"{guarantee.symbol} = {exactly(guarantee.claimed)} describes the curve poorly: "
            f"its regret is {percent_up(judgement.regret)}, and `max_regret` is {percent_up(limit)}"
        )
        yield document.finding("regret-too-high", message, _regret_remedy(judgement), (*place, guarantee.figure))


def _failure(judgement: Judgement) -> tuple[str, str, str]:
    guarantee, bracket = judgement.guarantee, judgement.bracket
    if bracket is None:
        return "guarantee-unproven", f"{guarantee} is unproven: {judgement.reason}", "Put that right first."
    if judgement.status == "refuted":
        rule, message = "guarantee-refuted", f"{guarantee} is false: {_true_figure(guarantee, bracket)}."
        if bracket.witness and (attack := witnesses.describe(bracket.witness, guarantee)):
            message += f" {attack}"
    else:
        rule, message = "guarantee-unproven", f"{guarantee} is unproven: {judgement.reason}."
    if judgement.if_poisson is not None:
        message += f" Poisson sampling would give {rounded_up(judgement.if_poisson)}, but that is not what was run."
    if bracket.upper == math.inf:
        larger = isinstance(guarantee, EpsilonGuarantee)
        return rule, message, "Claim ε at a larger δ." if larger else "Claim an (ε, δ) guarantee instead."
    holds = f"`{guarantee.figure}: {rounded_up(bracket.upper)}` would hold."
    if guarantee.claimed > Fraction(bracket.upper) * (1 - _ROUNDING_GAP):
        return "rounded-down", message, f"Round up: {holds}"
    return rule, message, holds


def _true_figure(guarantee: Guarantee, bracket: Bracket) -> str:
    if bracket.lower == math.inf:
        return "the privacy loss has no upper limit"
    digits = next((n for n in range(4, 17) if Fraction(rounded_down(bracket.lower, n)) > guarantee.claimed), 17)
    return f"{guarantee.symbol} is at least {rounded_down(bracket.lower, digits)}"


def _regret_remedy(judgement: Judgement) -> str:
    guarantee, bracket = judgement.guarantee, judgement.bracket
    allow = f"`max_regret: {rounded_up(judgement.regret or 0, 2)}`"
    if isinstance(guarantee, EpsilonGuarantee):
        return f"One (ε, δ) pair seldom fits a whole curve. Claim μ as well, and remove the limit or write {allow}."
    if bracket and as_float(bracket.upper) < 0.95 * float(guarantee.claimed):
        return f"The tightest μ that holds is {rounded_up(bracket.upper)}. Claim that, or write {allow}."
    return f"The curve is not Gaussian. Publish its table, raise `tail`, or accept the poor fit with {allow}."
