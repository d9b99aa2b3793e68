"""The sensitivity of a sum over partitions, derived from a unit's bounds."""

from dataclasses import dataclass
from fractions import Fraction

from privclaim.model.figures import exactly, plural
from privclaim.model.mechanisms import AdditiveNoise, DiscreteGaussian, Gaussian
from privclaim.model.placement import Placed


@dataclass(frozen=True)
class Sensitivity:
    l1: Fraction
    l2_squared: Fraction
    largest_step: Fraction
    """The most that one partition can change."""
    evenly_attained: bool
    """Whether some neighbours differ by `largest_step` in each partition that differs, and by `l1` in all."""
    derivation: str

    def covers(self, mechanism: AdditiveNoise, distance: Fraction | int) -> bool:
        """Whether a written sensitivity, widened to the unit, is at least this one."""
        return distance**2 >= self.l2_squared if uses_l2(mechanism) else distance >= self.l1


def uses_l2(mechanism: AdditiveNoise) -> bool:
    return isinstance(mechanism, Gaussian | DiscreteGaussian)


def derived_sensitivity(placed: Placed) -> Sensitivity | None:
    """None when the bounds do not say enough."""
    partitions, limits = placed.bounds.partitions_per_unit, placed.bounds.value_range
    if partitions is None or limits is None:
        return None
    low, high = limits
    size, width = max(abs(low), abs(high)), high - low
    bounded = f"{plural(partitions, 'partition')} with totals in [{exactly(low)}, {exactly(high)}]"
    if placed.adjacency != "replace":
        return Sensitivity(partitions * size, partitions * size**2, size, True, bounded)
    if placed.bounds.fixed_partition and not placed.may_leave:
        return Sensitivity(partitions * width, partitions * width**2, width, True, f"{bounded}, replaced in place")
    # Each contribution is either changed where it stands, or taken from one partition and put in another.
    l2_squared = partitions * max(width**2, 2 * size**2)
    attained = width <= size or width == 2 * size
    return Sensitivity(2 * partitions * size, l2_squared, max(width, size), attained, f"{bounded}, which can move")
