"""Group privacy: from neighbours that differ once to neighbours that differ `size` times."""

from dataclasses import replace
from fractions import Fraction

from privclaim.accounting.composites import Grouped, group_delta
from privclaim.accounting.numerics.floats import ZERO, above, as_float
from privclaim.accounting.plan.cost import Cost
from privclaim.accounting.primitives.base import Primitive
from privclaim.accounting.primitives.declared import ApproximateDP, ConcentratedDP
from privclaim.accounting.primitives.noise import Gaussian, Laplace
from privclaim.accounting.primitives.terms import merged, sole


def widened(cost: Cost, size: int) -> Cost:
    """For a composition that is known only as a whole."""
    if size == 1 or not cost.terms:
        return cost
    cost = cost.noting(f"widened {size:,} times by group privacy")
    primitive: Primitive
    match sole(cost.terms):
        case Gaussian(mu_squared):
            primitive = Gaussian(mu_squared * size**2)
        case Laplace(epsilon):
            primitive = Laplace(epsilon * size)
        case ConcentratedDP(rho):
            primitive = ConcentratedDP(rho * size**2)
        case ApproximateDP(epsilon, delta):
            spent: Fraction | float = group_delta(as_float(above(epsilon)), float(delta), size) if delta else ZERO
            if spent >= 1:
                return cost.without_bound(f"group privacy for {size:,} raises a declared δ to 1")
            primitive = ApproximateDP(epsilon * size, spent)
        case _:
            primitive, cost = Grouped(cost.terms, size), cost.bounded_above("general group privacy")
    return replace(cost, terms=merged([(primitive, 1)]))
