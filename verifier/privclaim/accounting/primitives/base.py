"""What every primitive can say about itself. Each answer is an upper bound unless its name says otherwise."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from privclaim.accounting.numerics.attacks import Attack
from privclaim.accounting.numerics.floats import ZERO, Amount, Array, as_float, total
from privclaim.accounting.numerics.pairs import Pair


@dataclass(frozen=True)
class Basic:
    """No less private than a Gaussian release of this μ² followed by an (ε, δ)-DP one. All three add up."""

    mu_squared: Amount = ZERO
    epsilon: Amount = ZERO
    delta: Amount = ZERO

    @property
    def is_pure(self) -> bool:
        return self.mu_squared == 0 and self.delta == 0


@dataclass(frozen=True)
class Extreme:
    """The outputs with the largest loss, and the logarithm of their probability."""

    loss: Amount
    log_probability: float


class Primitive:
    """Subclasses are frozen dataclasses, so that equal ones merge into one term."""

    def basic(self) -> Basic | None:
        return None

    def rho(self) -> Amount:
        """A ρ for which this is ρ-zCDP."""
        return math.inf

    def cumulants(self, lambdas: Array) -> Array:
        """log E[e^(λL)] over the finite losses, in both directions."""
        cumulants: Array = as_float(self.rho()) * lambdas * (lambdas + 1)
        return cumulants

    def own_lambdas(self) -> tuple[float, ...]:
        """Orders, less one, at which the cumulants are best known."""
        return ()

    def leak(self) -> float:
        """The probability of an infinite loss."""
        return 0.0

    def pair(self, depth: float) -> Pair | None:
        """A dominating pair, good for reading δ down to `depth`; None when only the cumulants are known."""
        return None

    def magnitude(self) -> float:
        """Roughly the largest loss that a bound will have to work with. No bound rests on it."""
        basic = self.basic()
        return as_float(self.rho()) if basic is None else as_float(basic.mu_squared) + as_float(basic.epsilon)

    def dominates(self, other: "Primitive") -> bool:
        """Whether this is evidently no more private than the other."""
        return self == other

    # The rest describe attacks on the pair. They say nothing about a mechanism that the pair only dominates.

    def rho_floors(self) -> tuple[Amount, Amount]:
        """At most D_α/α, as α falls to 1 and as it grows without bound."""
        return ZERO, ZERO

    def extremes(self) -> tuple[Extreme, Extreme] | None:
        """For a bounded loss, its extreme in each direction."""
        return None

    def gaussian_core(self) -> tuple[float, float] | None:
        """(μ², log p) if, with probability p, one output is shifted by μ under P, and never upwards under Q."""
        return None

    def attack_beyond(self, epsilon: float) -> Attack | None:
        """For an unbounded loss without such a core, an attack on one run whose TPR exceeds e^ε times its FPR."""
        return None


Terms = tuple[tuple[Primitive, int], ...]
"""Primitives that all compose, each with its number of repetitions."""


def basic_of(terms: Terms) -> Basic | None:
    if len(terms) == 1 and terms[0][1] == 1:
        return terms[0][0].basic()
    parts = []
    for primitive, count in terms:
        if (basic := primitive.basic()) is None:
            return None
        parts.append((basic, count))
    return Basic(
        total(basic.mu_squared * count for basic, count in parts if basic.mu_squared),
        total(basic.epsilon * count for basic, count in parts if basic.epsilon),
        total(basic.delta * count for basic, count in parts if basic.delta),
    )


def rho_of(terms: Terms) -> Amount:
    return total(primitive.rho() * count for primitive, count in terms)


def magnitude_of(terms: Terms) -> float:
    return sum(primitive.magnitude() * count for primitive, count in terms)


def cumulants_of(terms: Terms, lambdas: Array) -> Array:
    cumulants = np.zeros(len(lambdas))
    with np.errstate(over="ignore", invalid="ignore"):
        for primitive, count in terms:
            cumulants += float(count) * primitive.cumulants(lambdas)
    # An order that overflows bounds nothing. As NaN it would pass for ε = 0.
    cumulants[np.isnan(cumulants)] = np.inf
    return cumulants


def lambdas_of(terms: Iterable[tuple[Primitive, int]]) -> tuple[float, ...]:
    return tuple(sorted({value for primitive, _ in terms for value in primitive.own_lambdas()}))


def leak_of(terms: Terms) -> float:
    return min(1.0, math.fsum(primitive.leak() * count for primitive, count in terms))
