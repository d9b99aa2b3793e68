"""Upper bounds on the privacy spent after each release, at a cost that does not grow with the square of their number.

One spectrum is carried along and read after each release. Its grid suits only a certain total variance, so the
releases are taken in stretches over which the variance at most quadruples.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from privclaim import progress
from privclaim.accounting.account import USUAL_DEPTH, basic_epsilon, lattice_steps, renyi_pair
from privclaim.accounting.numerics.cells import Cells, discretise
from privclaim.accounting.numerics.convolution import Cumulants, Spectrum, Summand
from privclaim.accounting.numerics.floats import ZERO, Amount, above, as_float, root, total
from privclaim.accounting.numerics.lattice import Grid, Leaks, OutOfRangeError, Precision, Steps, upper_profile
from privclaim.accounting.numerics.pairs import Pair
from privclaim.accounting.numerics.profile import Profile
from privclaim.accounting.numerics.renyi import RenyiBound
from privclaim.accounting.primitives.base import Basic, Terms, basic_of, rho_of
from privclaim.accounting.primitives.declared import ConcentratedDP
from privclaim.accounting.primitives.noise import Gaussian
from privclaim.accounting.primitives.terms import merged

_PRECISION = Precision(2e-3, 2**10, 2**12, 2**16, 2**8, 1e-3)


@dataclass(frozen=True)
class Spent:
    epsilon: Amount
    mu: Amount
    rho: Amount

    def capped(self, other: "Spent") -> "Spent":
        return Spent(min(self.epsilon, other.epsilon), min(self.mu, other.mu), min(self.rho, other.rho))


def running_totals(releases: Sequence[Terms], delta: Fraction, tail: float, final: Spent) -> list[Spent]:
    """`final` is the figure for all the releases together, which the caller has already."""
    earlier = releases[:-1]
    totals = list(_closed_forms(earlier, delta, tail))
    first = _closed_prefix(earlier)
    for index, profile in _sweep(earlier, first, min(float(delta) or 1, tail, USUAL_DEPTH)):
        epsilon = profile.epsilon(float(delta)) if delta else math.inf
        totals[index] = totals[index].capped(Spent(epsilon, profile.mu(tail), math.inf))
    totals.append(final)
    # Fewer releases never cost more, so a later bound is an earlier one too.
    for index in reversed(range(len(earlier))):
        totals[index] = totals[index].capped(totals[index + 1])
    return totals


def _closed_forms(releases: Sequence[Terms], delta: Fraction, tail: float) -> Iterator[Spent]:
    basic: Basic | None = Basic()
    rho: Amount = ZERO
    for terms in releases:
        rho = above(total([rho, rho_of(terms)]))
        if basic and (more := basic_of(terms)):
            sums = (basic.mu_squared, more.mu_squared), (basic.epsilon, more.epsilon), (basic.delta, more.delta)
            basic = Basic(*(above(total(pair)) for pair in sums))
        else:
            basic = None
        spent = Spent(basic_epsilon(basic, delta), math.inf, rho)
        if basic and not basic.epsilon and not basic.delta:
            spent = Spent(spent.epsilon, above(root(basic.mu_squared)), rho)
        elif basic is None and math.isfinite(as_float(rho)):
            bound = RenyiBound.of_rho(as_float(rho), orders=256)
            spent = Spent(bound.epsilon(float(delta)), bound.profile(tail, nodes=128).mu(tail), rho)
        yield spent


def _closed_prefix(releases: Sequence[Terms]) -> int:
    """How many releases come before the closed forms stop being tight."""
    kinds: set[type] = set()
    for index, terms in enumerate(releases):
        kinds.update(type(primitive) for primitive, _ in terms)
        if not (kinds <= {Gaussian} or kinds <= {ConcentratedDP}):
            return index
    return len(releases)


def _sweep(releases: Sequence[Terms], first: int, depth: float) -> Iterator[tuple[int, Profile]]:
    if first == len(releases):
        return

    @cache
    def steps_of(terms: Terms) -> Steps:
        steps, rest = lattice_steps(terms, depth / len(releases))
        return [*steps, (renyi_pair(rest, depth / len(releases)), 1)] if rest else steps

    spreads = [math.fsum(pair.spread() * count for pair, count in steps_of(terms)) for terms in releases]
    while first < len(releases):
        reached = math.fsum(spreads[: first + 1])
        last, limit = first, 4 * reached
        while last + 1 < len(releases) and (reached := reached + spreads[last + 1]) <= limit:
            last += 1
        before = merged(term for terms in releases[: first + 1] for term in terms)
        stretch = [steps_of(before), *(steps_of(terms) for terms in releases[first + 1 : last + 1])]
        try:
            yield from enumerate(_read_stretch(stretch, depth, first, len(releases)), first)
        except OutOfRangeError:
            return  # the closed forms and the final figure still bound the rest
        first = last + 1


def _read_stretch(stretch: Sequence[Steps], depth: float, first: int, releases: int) -> list[Profile]:
    if not any(stretch):
        return []
    pairs = {pair for steps in stretch for pair, _ in steps}
    ways = [stretch]
    if not all(pair.symmetric for pair in pairs):
        turned = {pair: pair.reversed() for pair in pairs}
        ways.append([[(turned[pair], count) for pair, count in steps] for steps in stretch])
    progress.report(f"running totals: release {first + 1:,} of {releases + 1:,}")
    return [Profile.worst(both) for both in zip(*(_read_one_way(way, depth) for way in ways), strict=True)]


def _read_one_way(stretch: Sequence[Steps], depth: float) -> list[Profile]:
    counts: dict[Pair, int] = {}
    for pair, count in (step for steps in stretch for step in steps):
        counts[pair] = counts.get(pair, 0) + count
    grid = Grid(list(counts.items()), depth, _PRECISION)
    while True:
        parts: dict[tuple[Pair, int], tuple[Cells, Summand]] = {}
        cumulants, snapshots = Cumulants(grid.ladder()), []
        for steps in stretch:
            for step in steps:
                if step not in parts:
                    cells = discretise(*step, grid.span(step[0]), grid.width)
                    parts[step] = cells, Summand(cells.start, cells.upper, cells.count)
                cumulants.add(parts[step][1])
            snapshots.append(copy.copy(cumulants))
        runs = [[snapshot.window(tilt) for snapshot in snapshots] for tilt in grid.tilts(cumulants)]
        points = max(window.size for windows in runs for window in windows)
        if points <= grid.most_points:
            break
        grid.coarsen(points)

    readings: list[list[Profile]] = [[] for _ in stretch]
    for windows in runs:
        spectrum, leaks = Spectrum(windows[0].tilt, max(window.size for window in windows)), Leaks()
        for steps, window, profiles in zip(stretch, windows, readings, strict=True):
            for step in steps:
                leaks.add(parts[step][0])
                spectrum.add(parts[step][1])
            profiles.append(upper_profile(spectrum, window, leaks, grid.width, _PRECISION.nodes))
    return [profiles[0] if len(profiles) == 1 else Profile.best(profiles) for profiles in readings]
