"""A mechanism together with what it inherits from the mappings around it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from privclaim.model.dp import Adjacency, DifferentialPrivacy, Release
from privclaim.model.mechanisms import Bounds, Container, Mechanism, Parallel, Subsampled
from privclaim.model.scalars import Place


@dataclass(frozen=True)
class Phase:
    """Consecutive steps of DP-SGD with the same parameters."""

    noise_multiplier: Fraction
    rate: Fraction
    steps: int


@dataclass(frozen=True)
class Placed:
    mechanism: Mechanism
    place: Place
    adjacency: Adjacency
    bounds: Bounds
    per_unit: bool
    histories: Mapping[str, tuple[Phase, ...]]
    """The Opacus states that the file names, by the path as written."""
    may_leave: bool = False
    """Whether a replacement can take the unit out of this mechanism's data, or bring it in."""
    in_record_sample: bool = False
    """Whether a `subsampled` around this mechanism draws records one by one, and not whole units."""

    @property
    def is_thinned(self) -> bool:
        """Whether this mechanism can see some of a unit's records without the others."""
        return self.in_record_sample and self.bounds.records_per_unit != 1

    @property
    def records(self) -> int:
        """How many times over the written parameters must be widened to cover one unit."""
        if self.per_unit:
            return 1
        assert self.bounds.records_per_unit is not None, "validation requires it wherever it is read"
        return self.bounds.records_per_unit

    def children(self) -> list["Placed"]:
        inner = self.mechanism.mechanisms if isinstance(self.mechanism, Container) else ()
        return [self._around(child, (*self.place, "mechanisms", index)) for index, child in enumerate(inner)]

    def walk(self) -> Iterator["Placed"]:
        yield self
        for child in self.children():
            yield from child.walk()

    def _around(self, mechanism: Mechanism, place: Place) -> "Placed":
        per_unit = mechanism.per == "unit" if mechanism.per else self.per_unit
        may_leave, outer = self.may_leave, self.mechanism
        if isinstance(outer, Parallel) and self.adjacency == "replace" and not outer.fixed_partition:
            may_leave |= sum(part.parts or 1 for part in outer.mechanisms) > 1
        in_sample = self.in_record_sample or (isinstance(outer, Subsampled) and outer.rate < 1 and not self.per_unit)
        bounds = _overridden(self.bounds, mechanism)
        return Placed(mechanism, place, self.adjacency, bounds, per_unit, self.histories, may_leave, in_sample)


def _overridden(bounds: Bounds, mechanism: Mechanism) -> Bounds:
    if mechanism.bounds is None:
        return bounds
    return bounds.model_copy(update={key: value for key, value in mechanism.bounds if value is not None})


def place_release(
    dp: DifferentialPrivacy, release: Release, place: Place, histories: Mapping[str, tuple[Phase, ...]]
) -> list[Placed]:
    return [
        Placed(
            each,
            (*place, "mechanisms", index),
            dp.adjacency,
            _overridden(dp.bounds, each),
            each.per == "unit",
            histories,
        )
        for index, each in enumerate(release.mechanisms)
    ]
