"""A claim's releases, composed once for each scope that its guarantees ask about."""

from dataclasses import dataclass, replace

from privclaim.accounting.account import Account
from privclaim.accounting.plan.cost import Cost
from privclaim.accounting.plan.releases import Scope, release_cost
from privclaim.checks.consistency import check_consistency
from privclaim.load.claims import LoadedClaim
from privclaim.model.guarantees import Guarantee
from privclaim.model.mechanisms import DpSgd

BASE = Scope()


def scope_of(guarantee: Guarantee) -> Scope:
    return Scope(guarantee.group_size or 1, guarantee.periods or 1)


@dataclass(frozen=True)
class Composed:
    cost: Cost
    """Its parts are the releases."""
    account: Account


class Accounts:
    def __init__(self, loaded: LoadedClaim, *, contradicted: bool = False, decide_only: bool = False) -> None:
        self._loaded, self._contradicted, self._decide_only = loaded, contradicted, decide_only
        self._composed: dict[tuple[Scope, bool], Composed] = {}

    @classmethod
    def of(cls, loaded: LoadedClaim) -> "Accounts":
        """With no bound if the claim contradicts itself."""
        return cls(loaded, contradicted=bool(check_consistency(loaded)))

    def at(self, scope: Scope, *, as_poisson: bool = False) -> Composed:
        if (scope, as_poisson) not in self._composed:
            releases = self._loaded.releases
            cost = Cost.composed(
                release_cost(each.release, each.mechanisms, scope, as_poisson=as_poisson) for each in releases
            )
            if self._contradicted:
                cost = replace(cost, unbounded=("the claim's own declarations do not fit together",))
            self._composed[scope, as_poisson] = Composed(
                cost, Account(() if cost.unbounded else cost.terms, decide_only=self._decide_only)
            )
        return self._composed[scope, as_poisson]

    @property
    def has_other_sampler(self) -> bool:
        """Whether some training run is of a kind that people account for as Poisson sampling by mistake."""
        return any(
            isinstance(placed.mechanism, DpSgd)
            and placed.mechanism.sampling in ("shuffle", "fixed-order", "fixed-size")
            for placed, _ in self._loaded.mechanisms()
        )
