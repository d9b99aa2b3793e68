"""A sequence's subtotal against its parts."""

import math
from collections.abc import Iterator

from privclaim.accounting.account import Account, basic_epsilon
from privclaim.accounting.plan.cost import Widening
from privclaim.accounting.plan.nesting import sequence_cost
from privclaim.accounting.plan.releases import cost_of
from privclaim.load.claims import LoadedClaim
from privclaim.model.figures import exactly, rounded_up
from privclaim.model.mechanisms import Sequence
from privclaim.model.result import Finding


def check_subtotals(loaded: LoadedClaim) -> Iterator[Finding]:
    for placed, document in loaded.mechanisms():
        if not isinstance(placed.mechanism, Sequence) or (subtotal := placed.mechanism.subtotal) is None:
            continue
        cost = sequence_cost(placed, Widening(one_record=True), cost_of)
        account = Account(cost.terms)
        if subtotal.rho is not None:
            symbol, written, upper, where = "ρ", subtotal.rho, account.rho().upper, ""
        else:
            assert subtotal.epsilon is not None
            assert subtotal.delta is not None
            symbol, written, where = "ε", subtotal.epsilon, f" at δ = {exactly(subtotal.delta)}"
            # A budget table is nearly always meant to add up plainly, which takes no grid to confirm.
            if (upper := basic_epsilon(account.basic, subtotal.delta)) > written:
                upper = account.epsilon(subtotal.delta, written).upper
        if cost.unbounded or upper > written:
            found = (
                f"no finite {symbol}" if cost.unbounded or upper == math.inf else f"{symbol} = {rounded_up(upper, 6)}"
            )
            message = f"the parts come to {found}{where}, over their subtotal of {exactly(written)}"
            place = (*placed.place, "subtotal")
            yield document.finding("subtotal-mismatch", message, "Correct the subtotal or the parts.", place)
