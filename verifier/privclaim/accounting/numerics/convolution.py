"""The distribution of a sum of independent integers, by one product of spectra, with a bound on every error.

The distributions are tilted by e^(tilt·i) before the FFT and untilted afterwards, so that the round-off, which is
absolute, shrinks with the tail that is being read. Nothing here knows about privacy.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from privclaim.accounting.numerics.floats import ROUNDOFF, TINY, Array, log_sum_exp

_LOG_OUTSIDE = -30.0  # the tilted mass that a window may leave out on each side
_DEAD = 1e-22  # a frequency this weak is dropped, and counted as error
_SKETCH_CUTS = np.unique(np.geomspace(1, 2**24, 200).astype(np.intp))


class Summand:
    """An integer that is `start + i` with probability `masses[i]`, added `count` times."""

    def __init__(self, start: int, masses: Array, count: int) -> None:
        self.start, self.masses, self.count = start, masses, count
        self.middle = int(masses @ np.arange(len(masses), dtype=np.float64) / max(masses.sum(), TINY))

    def cumulants(self, tilts: Array) -> Array:
        """Upper bounds on log E[e^(tilt·(i − middle))] for one repetition.

        Blocks that widen away from the middle have their mass spread to their two ends, keeping its mean. By
        convexity that can only raise the result, and it makes the cost independent of the length.
        """
        size = len(self.masses)
        cuts = np.concatenate([self.middle - _SKETCH_CUTS[::-1], [self.middle], self.middle + _SKETCH_CUTS])
        lefts = np.append(0, cuts[(cuts > 0) & (cuts < size)])
        lengths = np.diff(lefts, append=size)
        mass = np.add.reduceat(self.masses, lefts)
        moment = np.add.reduceat(self.masses * (np.arange(size) - np.repeat(lefts, lengths)), lefts)
        right = np.minimum(moment / np.maximum(lengths - 1, 1), mass)
        margin = 4 * ROUNDOFF * lengths * mass + TINY
        points = np.concatenate([lefts, lefts + lengths - 1]) - self.middle
        weights = np.concatenate([mass - right + margin, right + margin])
        exponents = np.outer(tilts, points)
        error = 8 * ROUNDOFF * (16 + np.abs(tilts) * size)
        cumulants: Array = log_sum_exp(exponents + np.log(weights)) + error
        return cumulants


@dataclass(frozen=True)
class Window:
    """The range of sums to compute at one tilt. The mass outside it, tilted about `centre`, is below e^log_outside."""

    tilt: float
    low: int
    high: int
    centre: int
    log_outside: float

    @property
    def size(self) -> int:
        return self.high - self.low + 1


class Cumulants:
    """The cumulant function of a growing sum, on a ladder of tilts. It gives Chernoff's bound on both tails."""

    def __init__(self, tilts: Array) -> None:
        self.tilts = tilts
        self.values = np.zeros(len(tilts))
        self.centre = self.least = self.most = 0

    def add(self, summand: Summand) -> None:
        self.values = self.values + summand.count * summand.cumulants(self.tilts)
        self.centre += summand.count * (summand.start + summand.middle)
        self.least += summand.count * summand.start
        self.most += summand.count * (summand.start + len(summand.masses) - 1)

    def at(self, tilt: float) -> float:
        return float(self.values[self.tilts.searchsorted(tilt)])

    def window(self, tilt: float) -> Window:
        """`tilt` is a rung of the ladder."""
        log_outside = self.at(tilt) + _LOG_OUTSIDE
        higher, lower = self.tilts > tilt, self.tilts < tilt
        top = ((self.values[higher] - log_outside) / (self.tilts[higher] - tilt)).min()
        bottom = ((self.values[lower] - log_outside) / (self.tilts[lower] - tilt)).max()
        low, high = max(self.least, self.centre + math.floor(bottom)), min(self.most, self.centre + math.ceil(top))
        whole = (low, high) == (self.least, self.most)
        return Window(tilt, low, max(low, high), self.centre, -math.inf if whole else log_outside + 1)

    def least_tilt(self, log_tail: float, gain: float) -> float:
        """The least tilt that shrinks round-off e^gain times, where the upper tail is about e^log_tail."""
        positive = self.tilts >= 0
        tilts, values = self.tilts[positive][:-3], self.values[positive][:-3] - self.at(0.0)
        target = min(((values[1:] - log_tail) / tilts[1:]).min(), self.most - self.centre)
        gains = tilts * target - values
        return float(tilts[np.argmax(gains >= min(gain, gains.max() - 2))])


@dataclass(frozen=True)
class _Transform:
    values: np.ndarray
    log_scale: float
    error: float


class Spectrum:
    """The Fourier transform of a growing sum, tilted and wrapped around a circle of at least `size` points."""

    def __init__(self, tilt: float, size: int) -> None:
        self._tilt, self._size = tilt, fft.next_fast_len(size, real=True)
        self._fft_error = ROUNDOFF * (5 * math.log2(self._size) + 32)
        self._live = np.arange(self._size // 2 + 1)
        self._values = np.ones(len(self._live), dtype=np.complex128)
        self._envelope = np.ones(len(self._live))  # bounds both the true and the computed modulus
        self._doubt = np.zeros(len(self._live))  # the error is at most envelope × doubt
        self._log_scale = self._relative_error = 0.0
        self._origin = self._centre = 0

    def add(self, summand: Summand) -> None:
        transform, count = self._transform(summand), summand.count
        values = transform.values[self._live]
        moduli = np.abs(values) + transform.error
        alive = moduli > _DEAD ** (1 / count)
        self._keep(alive)
        values, moduli = values[alive], moduli[alive]
        self._values *= values if count == 1 else np.exp(count * np.log(values + TINY))
        self._envelope *= moduli**count
        self._doubt += count * transform.error / moduli
        self._keep(self._envelope > _DEAD)
        self._log_scale += count * transform.log_scale
        self._relative_error += count * 2 * transform.error + 4 * ROUNDOFF * abs(self._log_scale)
        self._origin += count * summand.start
        self._centre += count * (summand.start + summand.middle)

    def tails(self, window: Window, first: int, block: int) -> "Tails":
        """The sum's distribution from `first` to the window's top, to be read every `block` points."""
        spectrum = np.zeros(self._size // 2 + 1, dtype=np.complex128)
        spectrum[self._live] = self._values
        circle = fft.irfft(spectrum, self._size)
        length = window.high - first + 1
        offset = (first - self._origin) % self._size
        masses = np.zeros((-(-length // block) + 1) * block)
        unwrapped = circle[offset : offset + length]
        masses[: len(unwrapped)] = unwrapped
        masses[len(unwrapped) : length] = circle[: length - len(unwrapped)]

        # Parseval's identity turns the error of the spectrum into the Euclidean norm of the error of the masses.
        errors = self._envelope * (np.minimum(self._doubt, 2) + self._fft_error)
        dropped = _DEAD * math.exp(min(self._relative_error, 700))
        noise = math.sqrt(2 * float(errors @ errors) / self._size) + dropped
        log_outside = window.log_outside + self._tilt * (window.centre - self._centre) - self._log_scale
        distances = float(first - self._centre) + block * np.arange(len(masses) // block)
        log_scales = self._log_scale - self._tilt * distances
        slack = self._relative_error + ROUNDOFF * (block + 256 + 8 * self._tilt * np.abs(distances))
        outside = math.exp(min(log_outside + self._relative_error, 700))
        return Tails(masses.reshape(-1, block), length, self._tilt, log_scales, slack, noise, outside)

    def _keep(self, alive: np.ndarray) -> None:
        if not alive.all():
            self._live, self._values = self._live[alive], self._values[alive]
            self._envelope, self._doubt = self._envelope[alive], self._doubt[alive]

    def _transform(self, summand: Summand) -> _Transform:
        masses, shift = summand.masses, 0.0
        reach = self._tilt * len(masses)
        if reach:
            exponents = self._tilt * np.arange(-summand.middle, len(masses) - summand.middle, dtype=np.float64)
            if reach > 500:
                shift = float((exponents + np.log(masses + TINY)).max())
            masses = masses * np.exp(exponents - shift)
        laps = -(-len(masses) // self._size)
        if laps > 1:
            masses = np.pad(masses, (0, laps * self._size - len(masses))).reshape(laps, -1).sum(axis=0)
        mass = max(float(masses.sum()), TINY)
        error = self._fft_error + ROUNDOFF * (4 * reach + laps + 2 * abs(math.log(mass)))
        return _Transform(fft.rfft(masses / mass, self._size), shift + math.log(mass), error)


def _discounted_sums(values: Array, rate: float) -> Array:
    """Σ over k ≥ j of values[k]·e^(−rate·(k − j)), for every j. Doubling steps cannot overflow, whatever the rate."""
    if rate * len(values) < 100:
        discounts = np.exp(-rate * np.arange(len(values)))
        sums: Array = np.cumsum((values * discounts)[::-1])[::-1] / discounts
        return sums
    sums, step = values.copy(), 1
    while step < len(sums) and rate * step < 800:
        sums[:-step] += math.exp(-rate * step) * sums[step:]
        step *= 2
    return sums


@dataclass(frozen=True)
class Tails:
    """Weighted sums over the upper tail of the sum S, from each threshold t. Results are logarithms."""

    _masses: Array
    _length: int
    _tilt: float
    _log_scales: Array
    _slack: Array
    _noise: float
    _outside: float

    def log_tail(self, decay: float, side: int) -> Array:
        """E[e^(−decay·(S − t)); S ≥ t], rounded up (side 1) or down (side −1)."""
        rate = self._tilt + decay
        squares = np.minimum(self._remaining(), -1 / math.expm1(-2 * rate) if rate else math.inf)
        return self._bound(self._tail(rate), np.sqrt(squares), 1.0, side)

    def log_hockey_stick(self, width: float) -> Array:
        """E[1 − e^(−width·(S − t)); S ≥ t], rounded up. Only positive terms are added, so nothing cancels."""
        block, tilt = self._masses.shape[1], self._tilt
        steps = np.arange(block)
        within = self._masses @ (np.exp(-tilt * steps) * -np.expm1(-width * steps))
        within[:-1] += -math.expm1(-width * block) * math.exp(-tilt * block) * self._tail(tilt)[1:]
        values = _discounted_sums(within, (tilt + width) * block)

        # The weights are below both e^(−tilt·i) and width·i·e^(−tilt·i).
        remaining = self._remaining()
        squares = np.minimum(remaining, width**2 * remaining**3 / 3)
        if tilt:
            series = -1 / math.expm1(-2 * tilt)
            squares = np.minimum(squares, min(series, 2 * width**2 * series**3))
        return self._bound(values, np.sqrt(squares), min(1.0, width / tilt) if tilt else 1.0, 1)

    def _tail(self, rate: float) -> Array:
        block = self._masses.shape[1]
        return _discounted_sums(self._masses @ np.exp(-rate * np.arange(block)), rate * block)

    def _remaining(self) -> Array:
        rows, block = self._masses.shape
        remaining: Array = np.maximum(self._length - block * np.arange(rows, dtype=np.float64), 0)
        return remaining

    def _bound(self, values: Array, weight_norms: Array, largest_weight: float, side: int) -> Array:
        # Cauchy–Schwarz bounds the round-off. Mass outside the window is missing, or has wrapped into it.
        error = 1.01 * self._noise * weight_norms + self._outside * largest_weight + TINY
        slack = self._slack + ROUNDOFF * (2 * len(values) + 1000)
        with np.errstate(divide="ignore"):
            bounds: Array = np.log(np.maximum(values + side * error, 0)) + self._log_scales + side * slack
        return bounds
