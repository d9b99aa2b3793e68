"""Compares our bounds with dp-accounting's upper bound, allowing for the numerical error of both."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from privclaim.accounting import peer
from privclaim.accounting.account import USUAL_DEPTH, Account, lattice_steps, renyi_bound
from privclaim.accounting.numerics import grid, lattice
from privclaim.accounting.numerics.floats import as_float
from privclaim.accounting.primitives.base import leak_of
from privclaim.accounting.primitives.declared import ConcentratedDP
from privclaim.accounting.primitives.noise import Gaussian
from privclaim.accounting.primitives.terms import sole

_PRECISION = grid.Precision(3e-4, 2**13, 2**14, 2**17, 2**13, 1e-5)
_RELATIVE, _ABSOLUTE = 1e-3, 1e-5


@dataclass(frozen=True)
class Comparison:
    method: str
    epsilon: float
    least: float
    most: float
    """With `least`, the range in which our bounds expect its figure."""

    @property
    def agrees(self) -> bool:
        return self.least * (1 - _RELATIVE) - _ABSOLUTE <= self.epsilon <= self.most * (1 + _RELATIVE) + _ABSOLUTE


def compare(account: Account, delta: Fraction, budget: float) -> Comparison:
    """Raises NoFigureError with the reason when there is nothing to compare with."""
    if not account.terms:
        raise peer.NoFigureError("nothing is spent")
    bracket = account.epsilon(delta)
    lower, upper = as_float(bracket.lower), as_float(bracket.upper)
    if math.isinf(upper):
        raise peer.NoFigureError("there is no finite ε to compare")
    if isinstance(sole(account.terms), Gaussian):
        return Comparison("analytic", peer.analytic_epsilon(account.terms, float(delta)), lower, upper)
    steps, rest = lattice_steps(account.terms, USUAL_DEPTH)
    if rest:
        return _by_renyi(account, float(delta), upper, budget)
    if upper > 500:
        raise peer.NoFigureError("its arithmetic underflows at an ε this large")
    try:
        return _by_pld(account, steps, float(delta), budget)
    except grid.OutOfRangeError as error:
        raise peer.NoFigureError("the problem is too large for a grid") from error


def _by_renyi(account: Account, delta: float, upper: float, budget: float) -> Comparison:
    # Our own bound may take a tighter route, so like is compared with like: Rényi divergences at the same orders.
    ours = renyi_bound(account.terms)
    if isinstance(sole(account.terms), ConcentratedDP):
        orders = [float(order) for order in 1 + ours.lambdas]
    else:
        orders = [float(order) for order in 1 + ours.lambdas if order <= 1024]
    usable = np.isin(1 + ours.lambdas, orders) & (ours.lambdas > 0.0101)  # it ignores orders up to 1.01
    if not usable.any():
        raise peer.NoFigureError("it does not use orders as low as this ρ needs")
    most = replace(ours, lambdas=ours.lambdas[usable], cumulants=ours.cumulants[usable]).epsilon(delta)
    epsilon = peer.rdp_epsilon(account.terms, delta, orders, budget)
    # At ε = 0 it also uses a bound on total variation, which ours does not.
    return Comparison("RDP", epsilon, upper if epsilon else 0.0, most)


def _by_pld(account: Account, steps: grid.Steps, delta: float, budget: float) -> Comparison:
    noise = 1e-15 * (sum(count for _, count in steps) + 20 * len(steps))
    spare = delta - leak_of(account.terms)
    if spare < 50 * noise:
        raise peer.NoFigureError(f"its round-off, about {noise:.0e}, is too near the δ that is left to spend")
    width = grid.Grid(steps, spare, _PRECISION).width
    figure = peer.pld_epsilon(account.terms, delta, width, budget)
    if not 0.5 < figure.mass < 2:
        raise peer.NoFigureError(f"its round-off has grown the total probability to {figure.mass:.3g}")
    # Our own upper bound on its grid shows how much that grid costs.
    profile, _ = lattice.compose(steps, spare, replace(_PRECISION, width=width))
    drift = abs(figure.mass - 1) * spare + noise
    least = as_float(account.epsilon(Fraction(min(delta + drift, 1.0))).lower)
    return Comparison("PLD", figure.epsilon, least, profile.epsilon(delta - drift / figure.mass) + figure.bias)
