"""What a mechanism reduces to, and how far it must be widened."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from privclaim.accounting.primitives.base import Primitive, Terms
from privclaim.accounting.primitives.terms import merged
from privclaim.model.placement import Placed


@dataclass(frozen=True)
class Widening:
    units: int = 1
    """How many units the neighbours differ by."""
    widened_later: int = 1
    """By how many units a mechanism around this one will widen it."""
    one_record: bool = False
    """Take the parameters as written, without widening them to `records_per_unit`."""
    as_poisson: bool = False
    """Pretend that unsampled batches were Poisson samples, to show the figure that does not apply."""

    def records(self, placed: Placed) -> int:
        """How many times over the mechanism's written parameters must be widened."""
        return self.units * (1 if self.one_record else placed.records)


@dataclass(frozen=True)
class Cost:
    terms: Terms = ()
    upper_only: tuple[str, ...] = ()
    """The parts whose worst case is not known to be attained."""
    declared: bool = False
    """Whether some part is a black box."""
    unbounded: tuple[str, ...] = ()
    """Why there is no bound at all. With any, the terms mean nothing."""
    derivations: tuple[str, ...] = ()
    parts: tuple["Cost", ...] = ()
    """The costs of the mechanisms inside, for showing their derivations."""

    @classmethod
    def of(cls, *terms: tuple[Primitive, int]) -> "Cost":
        return cls(merged(terms))

    @classmethod
    def composed(cls, parts: Iterable["Cost"]) -> "Cost":
        parts = tuple(parts)
        if len(parts) == 1:
            return cls(parts[0].terms, parts[0].upper_only, parts[0].declared, parts[0].unbounded, parts=parts)
        return cls(
            merged(term for part in parts for term in part.terms),
            tuple(dict.fromkeys(reason for part in parts for reason in part.upper_only)),
            any(part.declared for part in parts),
            tuple(dict.fromkeys(reason for part in parts for reason in part.unbounded)),
            parts=parts,
        )

    def noting(self, *derivations: str) -> "Cost":
        return replace(self, derivations=(*self.derivations, *derivations))

    def bounded_above(self, part: str) -> "Cost":
        return self if part in self.upper_only else replace(self, upper_only=(*self.upper_only, part))

    def without_bound(self, reason: str) -> "Cost":
        return replace(self, terms=(), unbounded=(*self.unbounded, reason))
