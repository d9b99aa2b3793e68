"""Composes pairs on a grid, into an upper bound on the profile and a set of real attacks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from privclaim import progress
from privclaim.accounting.numerics.attacks import Attack, Attacks
from privclaim.accounting.numerics.cells import Cells, discretise
from privclaim.accounting.numerics.convolution import Cumulants, Spectrum, Summand, Window
from privclaim.accounting.numerics.floats import ROUNDOFF, SLACK, Array
from privclaim.accounting.numerics.pairs import Pair
from privclaim.accounting.numerics.profile import Profile

Steps = Sequence[tuple[Pair, int]]

LEAST_DELTA = 1e-270
"""Below this the tails that matter underflow."""

_MOST_POINTS = 2**22  # in one FFT
_MOST_WORK = 2**30  # FFT points, over all distinct pairs
_MOST_STORED = 2**23  # beyond this, cells are computed twice and not kept
_SHORT = 512  # single runs are convolved directly up to this length


class OutOfRangeError(Exception):
    """The problem cannot be put on a grid. Other bounds remain."""


@dataclass(frozen=True)
class Precision:
    tolerance: float
    """The share by which the grid may inflate the variance of the loss."""
    least_points: int
    usual_points: int
    """Above this size the tolerance is relaxed, up to four times."""
    most_points: int
    nodes: int
    """How many points of the curve are kept."""
    residue: float
    """The share of δ that cut tails and round-off may take."""
    width: float | None = None
    """The cell width, if it is not to be chosen."""


PRECISIONS = (
    Precision(1.5e-4, 2**13, 2**15, 2**18, 2**11, 1e-5),
    Precision(2.5e-5, 2**16, 2**18, 2**20, 2**14, 1e-6),
    Precision(2e-6, 2**19, 2**21, 2**22, 2**17, 1e-8),
)


class Grid:
    """A grid for one direction of a composition, fine and wide enough to read δ(ε) down to `delta`."""

    def __init__(self, steps: Steps, delta: float, precision: Precision) -> None:
        self.steps, self._delta, self._precision = steps, delta, precision
        self._repetitions = sum(count for _, count in steps)
        self._spread = max(math.fsum(count * pair.spread() for pair, count in steps), 1e-200)
        if delta < LEAST_DELTA or self._repetitions > 1e13 or not self._spread < 1e20:
            raise OutOfRangeError
        self._high_cut = delta * precision.residue / self._repetitions
        # Lifting the lowest losses matters only when a negative total is itself rare.
        self._low_cut = max(self._high_cut, 1e-7 * math.exp(-self._spread / 4) / self._repetitions)
        self.spans = [self.span(pair) for pair, _ in steps]
        self._widest = max(high - low for low, high in self.spans)
        self.most_points = min(_MOST_POINTS, 2 * precision.most_points)
        self.width = precision.width or self._first_width()

    def span(self, pair: Pair) -> tuple[float, float]:
        return pair.span(self._low_cut, self._high_cut)

    def coarsen(self, points: int) -> None:
        """Widen the cells so that a window of this many points would fit."""
        self.width *= 1.3 * points / self.most_points
        if self.width > 100 * max(self._widest, math.sqrt(self._spread)):
            raise OutOfRangeError

    def ladder(self) -> Array:
        """Tilts per cell, from those that suit one heavy tail to those that suit the far end of the bulk."""
        deviation = math.sqrt(self._spread)
        least, most = min(0.3 / deviation, 2 / max(self._widest, self.width)), 300 / deviation
        rungs = np.geomspace(least, most, min(int(2.5 * math.log2(most / least)), 120)) * self.width
        return np.concatenate([-rungs[::-1], [0.0], rungs])

    def tilts(self, cumulants: Cumulants) -> list[float]:
        """One tilt that reaches δ, and none as well when that one loses the bulk of the distribution."""
        noise = 2e-13 * (self._repetitions + 5)
        tilt = cumulants.least_tilt(math.log(self._delta), math.log(noise / (self._precision.residue * self._delta)))
        loss_at_zero = cumulants.at(tilt) + tilt * cumulants.centre + self._spread / 8
        return [tilt] if tilt == 0 or math.log(noise) + loss_at_zero < math.log(1e-5) else [0.0, tilt]

    def _first_width(self) -> float:
        precision = self._precision
        support = math.fsum(
            count * (high - low) for (_, count), (low, high) in zip(self.steps, self.spans, strict=True)
        )
        reach = max(self._widest, min(support, 16 * math.sqrt(self._spread)), math.sqrt(self._spread))
        # Splitting a loss between two edges adds about h²/6 to its variance.
        width = math.sqrt(6 * precision.tolerance * self._spread / self._repetitions)
        width = min(max(width, reach / precision.usual_points), 2 * width)
        width = min(width, reach * math.sqrt(len(self.steps)) / precision.least_points)
        long_pairs = sum(
            count > 1 or high - low > _SHORT * width
            for (_, count), (low, high) in zip(self.steps, self.spans, strict=True)
        )
        farthest = math.fsum(
            count * max(-low, high) for (_, count), (low, high) in zip(self.steps, self.spans, strict=True)
        )
        return max(width, reach / precision.most_points, reach * long_pairs / _MOST_WORK, farthest * 2.0**-50, 1e-100)


class Leaks:
    """What a composition has outside its finite, gridded loss."""

    def __init__(self) -> None:
        self.log_kept = self.log_finite = self.drift = 0.0

    def add(self, cells: Cells) -> None:
        self.log_kept += cells.log_kept
        self.log_finite += cells.log_finite
        self.drift += cells.drift


def upper_profile(spectrum: Spectrum, window: Window, leaks: Leaks, width: float, nodes: int) -> Profile:
    first = min(max(window.low, 0), window.high)
    block = -(-(window.high - first + 1) // nodes)
    log_deltas = spectrum.tails(window, first, block).log_hockey_stick(width)
    losses = (float(first) + block * np.arange(len(log_deltas))) * width
    infinite = -math.expm1(leaks.log_kept) * (1 + 1e-10)
    epsilons = np.maximum(losses * (1 + 4 * ROUNDOFF) + leaks.drift * (1 + 1e-6), 0)
    return Profile.through(epsilons, (np.exp(np.minimum(log_deltas, 0)) + infinite) * (1 + 4 * ROUNDOFF))


def _threshold_attacks(spectra: Sequence[Spectrum], windows: Sequence[Window], width: float, nodes: int) -> Attacks:
    """Add up the cell numbers, and say "member" when the sum reaches a threshold."""
    first, last = max(window.low for window in windows), min(window.high for window in windows)
    if first > last:
        return Attacks.of([])
    block = -(-(last - first + 1) // (2 * nodes))
    log_tprs = spectra[0].tails(windows[0], first, block).log_tail(0.0, -1)
    log_alarms = spectra[1].tails(windows[1], first, block).log_tail(width, 1)
    size = min(len(log_tprs), len(log_alarms))
    thresholds = (float(first) + block * np.arange(size)) * width
    return Attacks(log_alarms[:size] - thresholds + 8 * ROUNDOFF * np.abs(thresholds), log_tprs[:size])


def _with_certain_hits(attacks: Attacks, log_finite: float) -> Attacks:
    """An infinite loss gives the member away at no cost in false positives."""
    if log_finite == 0:
        return attacks
    log_certain = math.log(-math.expm1(log_finite)) - SLACK
    boosted = Attacks(attacks.log_fprs, np.logaddexp(attacks.log_tprs, log_certain))
    return Attacks.pooled([boosted, Attacks.of([Attack(-math.inf, log_certain)])])


class _Composition:
    def __init__(self, grid: Grid, with_attacks: bool) -> None:
        self._grid, self._with_attacks = grid, with_attacks
        self._stored: list[list[Summand]] | None = None
        self.leaks = Leaks()

    def summands(self) -> Iterator[list[Summand]]:
        """For each pair, the arrays to compose: the upper loss, then the hits and alarms of the attack."""
        if self._stored is not None:
            yield from self._stored
            return
        self.leaks, stored, size = Leaks(), [], 0
        for cells in self._merged_cells():
            self.leaks.add(cells)
            arrays = (cells.upper, cells.hits, cells.alarms) if self._with_attacks else (cells.upper,)
            summands = [Summand(cells.start, masses, cells.count) for masses in arrays]
            size += len(cells.upper)
            if size <= _MOST_STORED:
                stored.append(summands)
            yield summands
        if size <= _MOST_STORED:
            self._stored = stored

    def _merged_cells(self) -> Iterator[Cells]:
        grid, pending = self._grid, None
        for number, ((pair, count), span) in enumerate(zip(grid.steps, grid.spans, strict=True)):
            progress.report(f"composing mechanism {number + 1:,} of {len(grid.steps):,}")
            cells = discretise(pair, count, span, grid.width)
            if count > 1 or len(cells.upper) > _SHORT:
                yield cells
                continue
            pending = cells if pending is None else pending.followed_by(cells)
            if len(pending.upper) > 4 * _SHORT:
                yield pending
                pending = None
        if pending is not None:
            yield pending


def _compose_one_way(steps: Steps, delta: float, precision: Precision, with_attacks: bool) -> tuple[Profile, Attacks]:
    grid = Grid(steps, delta, precision)
    while True:
        composition = _Composition(grid, with_attacks)
        cumulants = [Cumulants(grid.ladder()) for _ in range(3 if with_attacks else 1)]
        for summands in composition.summands():
            for total, summand in zip(cumulants, summands, strict=True):
                total.add(summand)
        runs = [[total.window(tilt) for total in cumulants] for tilt in grid.tilts(cumulants[0])]
        points = max(window.size for windows in runs for window in windows)
        if points <= grid.most_points:
            break
        grid.coarsen(points)

    profiles, attacks = [], [Attacks.of([])]
    for windows in runs:
        spectra = [Spectrum(window.tilt, window.size) for window in windows]
        for summands in composition.summands():
            for spectrum, summand in zip(spectra, summands, strict=True):
                spectrum.add(summand)
        profiles.append(upper_profile(spectra[0], windows[0], composition.leaks, grid.width, precision.nodes))
        if with_attacks:
            attacks.append(_threshold_attacks(spectra[1:], windows[1:], grid.width, precision.nodes))
    profile = profiles[0] if len(profiles) == 1 else Profile.best(profiles)
    return profile, _with_certain_hits(Attacks.pooled(attacks), composition.leaks.log_finite)


def directions(steps: Steps) -> list[Steps]:
    """(P, Q), and (Q, P) where that differs. All steps turn round together: the neighbours are the same for each."""
    if all(pair.symmetric for pair, _ in steps):
        return [steps]
    return [steps, [(pair.reversed(), count) for pair, count in steps]]


def compose(steps: Steps, delta: float, precision: Precision) -> tuple[Profile, Attacks]:
    """Both bounds, accurate down to `delta`."""
    # The forward direction nearly always holds the best attack, so the first try looks for none in the other.
    results = [
        _compose_one_way(way, delta, precision, with_attacks=way is steps or precision is not PRECISIONS[0])
        for way in directions(steps)
    ]
    return Profile.worst([profile for profile, _ in results]), Attacks.pooled([attacks for _, attacks in results])
