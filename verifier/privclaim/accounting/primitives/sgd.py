"""One step of DP-SGD under each sampler that amplifies. `mu` is the shift that one record causes, over σ."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.special import betainc, gammaln

from privclaim.accounting import library
from privclaim.accounting.numerics.derived_pairs import Mixed, Symmetrised
from privclaim.accounting.numerics.floats import ROUNDOFF, ZERO, Amount, Array, as_float, log_complement, log_sum_exp
from privclaim.accounting.numerics.mixture import ShiftedGaussians
from privclaim.accounting.numerics.pairs import Pair
from privclaim.accounting.primitives.base import Basic, Primitive

MOST_SAMPLED_GROUP = 100_000
_RAREST = 1e-300
_LOG_NEGLIGIBLE = -720.0  # a weight this small is covered by the allowance for underflow


@dataclass(frozen=True)
class PoissonGaussian(Primitive):
    """Each of `group` records joins the batch with probability `rate` < 1, and shifts the sum by μ."""

    mu_squared: Amount
    rate: Amount
    group: int = 1
    replace: bool = False
    """Whether the neighbour's records shift the sum the opposite way, and are not simply absent."""

    @property
    def mu(self) -> float:
        return math.sqrt(as_float(self.mu_squared))

    def basic(self) -> Basic:
        return Basic(mu_squared=self.mu_squared * (self.group * (1 + self.replace)) ** 2)

    def rho(self) -> Amount:
        # The highest orders see only the steps in which the whole group was drawn.
        return self.basic().mu_squared / 2

    def cumulants(self, lambdas: Array) -> Array:
        # e^K is jointly convex, so telling the adversary how many records were drawn can only raise it.
        drawn, log_weights, error = self._binomial()
        shifts = drawn * self.mu * (1 + self.replace)
        revealed = log_sum_exp(log_weights + np.outer(lambdas * (lambdas + 1) / 2, shifts**2)) + error
        whole = super().cumulants(lambdas)
        cumulants: Array = np.minimum(revealed, whole) if drawn[-1] == self.group else whole
        if self.group == 1 and not self.replace and 1e-3 < self.mu < 1e2:
            modest = lambdas < 1024
            cumulants[modest] = np.fmin(
                cumulants[modest], _library_cumulants(float(self.rate), self.mu, tuple(lambdas[modest]))
            )
        return cumulants

    def pair(self, depth: float) -> Pair:
        drawn, log_weights, error = self._binomial()
        some = drawn > 0
        log_none = self.group * log_complement(self.rate)
        return ShiftedGaussians(
            drawn[some] * self.mu, log_weights[some], log_none, mirrored=self.replace, weight_error=error
        )

    def dominates(self, other: Primitive) -> bool:
        return (
            isinstance(other, PoissonGaussian)
            and (self.group, self.replace) == (other.group, other.replace)
            and self.mu_squared >= other.mu_squared
            and self.rate >= other.rate
        )

    def rho_floors(self) -> tuple[Amount, Amount]:
        return ZERO, self.mu_squared * self.group**2 / 2

    def gaussian_core(self) -> tuple[float, float]:
        return as_float(self.mu_squared * self.group**2), self.group * math.log(self.rate)

    def _binomial(self) -> tuple[Array, Array, float]:
        """How many records can be drawn, the logarithms of the probabilities, and their absolute error."""
        drawn = np.arange(self.group + 1, dtype=np.float64)
        log_choose = gammaln(self.group + 1) - gammaln(drawn + 1) - gammaln(self.group - drawn + 1)
        log_chance = drawn * math.log(self.rate) + (self.group - drawn) * log_complement(self.rate)
        likely = log_choose + log_chance > _LOG_NEGLIGIBLE
        error = 8 * ROUNDOFF * float(3 * gammaln(self.group + 1) - log_chance[likely].min() + self.group)
        return drawn[likely], (log_choose + log_chance)[likely], error


@lru_cache(maxsize=1024)
def _library_cumulants(rate: float, mu: float, lambdas: tuple[float, ...]) -> Array:
    with library.dp_accounting() as peer:
        accountant = peer.rdp.RdpAccountant([1 + each for each in lambdas])
        accountant.compose(peer.PoissonSampledDpEvent(rate, peer.GaussianDpEvent(1 / mu)))
    # Its series stop at a relative e^−30, and its sums round at each of up to 1,024 terms.
    cumulants: Array = np.array(lambdas) * (accountant.rdp * (1 + 1e-9) + 1e-12) + 1e-12
    return cumulants


@dataclass(frozen=True)
class FixedSizeGaussian(Primitive):
    """A batch of fixed size, in which the record displaces another: the symmetrised Poisson curve at 2μ."""

    mu_squared: Amount
    rate: Amount

    def basic(self) -> Basic:
        return Basic(mu_squared=4 * self.mu_squared)

    def rho(self) -> Amount:
        return 2 * self.mu_squared

    def cumulants(self, lambdas: Array) -> Array:
        cumulants: Array = np.logaddexp(log_complement(self.rate), math.log(self.rate) + super().cumulants(lambdas))
        return cumulants + 1e-15

    def pair(self, depth: float) -> Pair:
        return Symmetrised(PoissonGaussian(4 * self.mu_squared, self.rate).pair(depth))


@dataclass(frozen=True)
class TruncatedPoissonGaussian(Primitive):
    """Poisson sampling from n records, cut down at random to a batch of at most B (Ganesh).

    While the other records leave room, it is a Poisson step. When they fill the batch, the record can displace one.
    """

    mu_squared: Amount
    rate: Fraction
    records: int
    most: int
    replace: bool

    def basic(self) -> Basic:
        return Basic(mu_squared=16 * self.mu_squared)

    def rho(self) -> Amount:
        return 8 * self.mu_squared

    def cumulants(self, lambdas: Array) -> Array:
        terms = [math.log(weight) + step.cumulants(lambdas) for weight, step in self._cases()]
        return log_sum_exp(np.array(terms), axis=0) + 1e-15

    def pair(self, depth: float) -> Pair:
        return Mixed([(weight, step.pair(depth)) for weight, step in self._cases()])

    def _cases(self) -> list[tuple[float, PoissonGaussian]]:
        n, most, rate, margin = self.records, self.most, min(float(self.rate), 1 - ROUNDOFF), 1e-10
        plain = PoissonGaussian(self.mu_squared, rate, replace=self.replace)
        if most >= n:
            return [(1.0, plain)]
        # A chance that underflows is rounded up, not dropped: high Rényi orders see nothing else.
        full = max(float(betainc(most, n - most, rate)), _RAREST)  # P[Binomial(n − 1, rate) ≥ B]
        over = float(betainc(most + 1, n - most, rate))  # P[Binomial(n, rate) > B]
        drawn = over / full * most / n if over > _RAREST else rate
        displaced = PoissonGaussian(4 * self.mu_squared, min(drawn * (1 + margin), rate), replace=True)
        return [(1 - full * (1 - margin), plain), (full * (1 + margin), displaced)]
