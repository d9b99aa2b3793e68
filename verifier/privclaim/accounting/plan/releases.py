"""The cost of each release: every kind of mechanism is dispatched from here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from privclaim.accounting.plan import nesting, noise, training
from privclaim.accounting.plan.cost import Cost, Widening
from privclaim.accounting.plan.groups import widened
from privclaim.accounting.primitives.base import Primitive
from privclaim.accounting.primitives.declared import ApproximateDP, ConcentratedDP, RenyiDP
from privclaim.accounting.primitives.noise import Gaussian
from privclaim.accounting.primitives.terms import repeated
from privclaim.model import mechanisms as kinds
from privclaim.model.dp import Release
from privclaim.model.placement import Placed

_MOST_REPETITIONS = 10**40  # beyond this, products of parameters and counts could overflow a float
_MOST_LOSS = 1e150


@dataclass(frozen=True)
class Scope:
    """What a guarantee protects, in the claim's units and periods."""

    group_size: int = 1
    periods: int = 1


def release_cost(release: Release, mechanisms: Sequence[Placed], scope: Scope, *, as_poisson: bool = False) -> Cost:
    units = scope.group_size * (1 if release.each_period else scope.periods)
    cost = Cost.composed(cost_of(placed, Widening(units, as_poisson=as_poisson)) for placed in mechanisms)
    return _repeated(cost, release.count * (scope.periods if release.each_period else 1))


def cost_of(placed: Placed, widening: Widening) -> Cost:
    return _repeated(_one_run(placed, widening), placed.mechanism.count)


def _repeated(cost: Cost, times: int) -> Cost:
    """Every mechanism passes through here, so no depth of nesting can carry a size out of a float's range."""
    if times > 1:
        cost = replace(cost, terms=repeated(cost.terms, times))
    if any(count > _MOST_REPETITIONS for _, count in cost.terms):
        return cost.without_bound(f"a mechanism runs more than {_MOST_REPETITIONS:.0e} times")
    if any(primitive.magnitude() * count > _MOST_LOSS for primitive, count in cost.terms):
        return cost.without_bound(f"a mechanism's privacy loss can be over {_MOST_LOSS:.0e}")
    return cost


def _one_run(placed: Placed, widening: Widening) -> Cost:
    mechanism = placed.mechanism
    match mechanism:
        case kinds.Gaussian() | kinds.DiscreteGaussian() | kinds.Laplace() | kinds.DiscreteLaplace():
            return noise.additive_cost(mechanism, placed, widening)
        case kinds.PartitionSelection():
            return noise.selection_cost(mechanism, placed, widening)
        case kinds.RandomizedResponse():
            return noise.response_cost(mechanism, placed, widening)
        case kinds.DpSgd():
            return training.sgd_cost(mechanism, placed, widening)
        case kinds.DpFtrl():
            return training.ftrl_cost(mechanism, placed, widening)
        case kinds.PureDp() | kinds.ApproxDp() | kinds.Zcdp() | kinds.Gdp() | kinds.Rdp() | kinds.Exponential():
            cost = replace(Cost.of((_declared(mechanism), 1)), declared=True).bounded_above(f"`{mechanism.kind}`")
            return widened(cost, widening.records(placed))
        case kinds.Sequence():
            return nesting.sequence_cost(placed, widening, cost_of)
        case kinds.Parallel():
            return nesting.parallel_cost(mechanism, placed, widening, cost_of)
        case kinds.Subsampled():
            return nesting.subsampled_cost(mechanism, placed, widening, cost_of)
        case kinds.BestOf():
            return nesting.best_of_cost(mechanism, placed, widening, cost_of)
        case kinds.PostProcessing():
            return Cost()
        case kinds.NonPrivate():
            return Cost().without_bound("a `non-private` step reads the data")
    assert_never(mechanism)


def _declared(box: kinds.BlackBox) -> Primitive:
    match box:
        case kinds.PureDp() | kinds.Exponential():
            return ApproximateDP(box.epsilon)
        case kinds.ApproxDp():
            return ApproximateDP(box.epsilon, box.delta)
        case kinds.Zcdp():
            return ConcentratedDP(box.rho)
        case kinds.Gdp():
            return Gaussian(box.mu**2)
        case kinds.Rdp():
            # Of an order that is written twice, the larger ε comes last and is kept.
            points = dict(sorted(zip(box.orders, box.epsilons, strict=True)))
            return RenyiDP(tuple(points), tuple(points.values()))
    assert_never(box)
