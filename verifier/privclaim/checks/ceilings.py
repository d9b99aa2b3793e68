"""A policy's ceilings against the recomputed bounds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from privclaim.checks.accounts import Accounts, scope_of
from privclaim.checks.guarantees import bracket_of
from privclaim.load.claims import LoadedClaim
from privclaim.model.dp import Unit
from privclaim.model.figures import float_up, rounded_up
from privclaim.model.guarantees import Guarantee, statement, symbol_of
from privclaim.model.result import CeilingResult, Finding


def judge_ceilings(ceilings: Sequence[Guarantee], accounts: Accounts, unit: Unit) -> tuple[CeilingResult, ...]:
    def judged(ceiling: Guarantee) -> CeilingResult:
        # A unit without a period is hidden for all time already.
        composed = accounts.at(scope_of(ceiling) if unit.period else replace(scope_of(ceiling), periods=1))
        if composed.cost.unbounded:
            return CeilingResult(ceiling=ceiling.as_written(), met=False, upper=None)
        upper = bracket_of(ceiling, composed.account).upper
        return CeilingResult(ceiling=ceiling.as_written(), met=upper <= ceiling.claimed, upper=float_up(upper))

    return tuple(map(judged, ceilings))


def bound_in_words(result: CeilingResult) -> str:
    symbol = symbol_of(result.ceiling)
    return f"no finite {symbol} follows" if result.upper is None else f"{symbol} may be {rounded_up(result.upper, 5)}"


def ceiling_findings(loaded: LoadedClaim, results: Sequence[CeilingResult]) -> Iterator[Finding]:
    for result in results:
        if not result.met:
            message = f"the policy requires {statement(result.ceiling)}, and {bound_in_words(result)}"
            remedy = "Add noise or release less, or ask the policy's owner for a waiver."
            yield loaded.document.finding("ceiling-exceeded", message, remedy, ("dp", "releases"))
