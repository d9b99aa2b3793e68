"""Which cohorts lie inside which, as far as their conditions show."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

MOST_COMPARISONS = 30_000_000
_AND = re.compile(r"&&?| and ")
_CONDITION = re.compile(r"([^<>=!]+)(==?|!=|<>|<=|>=|<|>)([^<>=]+)")
_NOT_A_CONJUNCTION = re.compile(r"\||\b(or|between)\b|not ?\(|!\(")
_EVERYONE = ("all", "everyone", "*")

_End = tuple[float, int]
"""A value, nudged up or down when the end is open."""


class TooManyPairsError(Exception):
    """The log has more cohorts of like size than can be compared."""


@dataclass(frozen=True, slots=True)
class Cohort:
    fixed: tuple[tuple[str, str], ...]
    """Sorted. An attribute with its text, or a condition that is matched only as a whole, with no text."""
    ranges: tuple[tuple[str, _End, _End], ...]
    """Sorted, one for each attribute that is compared with numbers or dates."""
    excluded: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, text: str) -> "Cohort":
        text = " ".join(text.casefold().replace("≥", ">=").replace("≤", "<=").replace("≠", "!=").split())
        if _NOT_A_CONJUNCTION.search(text):
            return cls(((text, ""),), (), ())
        fixed, excluded = set(), set()
        ends: dict[str, tuple[_End, _End]] = {}
        for condition in (each.strip(" ()") for each in _AND.split(text)):
            if not (match := _CONDITION.fullmatch(condition)):
                fixed |= set() if condition in _EVERYONE else {(condition, "")}
                continue
            attribute, sign, value = match[1].strip(), match[2], match[3].strip(" '\"")
            number = _number(value)
            if sign in ("!=", "<>"):
                excluded.add((attribute, value if number is None else repr(number)))
            elif sign in ("=", "=="):
                fixed.add((attribute, value if number is None else repr(number)))
            elif number is None:
                fixed.add((f"{attribute}{sign}{value}", ""))
            else:
                low, high = ends.get(attribute, ((-math.inf, 0), (math.inf, 0)))
                is_open = "=" not in sign
                ends[attribute] = (
                    (max(low, (number, +is_open)), high) if ">" in sign else (low, min(high, (number, -is_open)))
                )
        ranges = tuple(sorted((attribute, *pair) for attribute, pair in ends.items()))
        return cls(tuple(sorted(fixed)), ranges, tuple(sorted(excluded)))

    def holds(self, other: "Cohort") -> bool:
        """Whether the other's conditions imply all of these."""
        return (
            all(other._lies_within(*each) for each in self.ranges)
            and all(other._excludes(*each) for each in self.excluded)
            and set(self.fixed).issubset(other.fixed)
        )

    def _lies_within(self, attribute: str, low: _End, high: _End) -> bool:
        numbers = (_number(value) for name, value in self.fixed if name == attribute)
        return any(name == attribute and low <= start and end <= high for name, start, end in self.ranges) or any(
            number is not None and low <= (number, 0) <= high for number in numbers
        )

    def _excludes(self, attribute: str, value: str) -> bool:
        number = _number(value)
        return (
            (attribute, value) in self.excluded
            or any(name == attribute and text != value for name, text in self.fixed)
            or (
                number is not None
                and any(name == attribute and not low <= (number, 0) <= high for name, low, high in self.ranges)
            )
        )


def _number(value: str) -> float | None:
    """A date counts as its digits, which keep its order."""
    if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        return float(value.replace("-", ""))
    return float(value) if re.fullmatch(r"[+-]?[0-9]{1,15}(\.[0-9]*)?(e[+-]?[0-9]{1,2})?", value) else None


def isolating_pairs(answers: Sequence[tuple[Cohort, int]], least: int) -> Iterator[tuple[int, int]]:
    """From distinct cohorts with their sizes: the index of each that lies inside another with under `least` more
    people, and that of one such other."""
    # Only a cohort whose fixed conditions are among another's can hold it, so they are looked up, not searched.
    by_fixed: dict[tuple[tuple[str, str], ...], list[tuple[int, int]]] = defaultdict(list)
    for index, (cohort, size) in enumerate(answers):
        by_fixed[cohort.fixed].append((size, index))
    for alike in by_fixed.values():
        alike.sort()
    prefixes = {fixed[:length] for fixed in by_fixed for length in range(1, len(fixed) + 1)}
    comparisons = 0

    def spend() -> None:
        nonlocal comparisons
        if (comparisons := comparisons + 1) > MOST_COMPARISONS:
            raise TooManyPairsError

    def candidates(cohort: Cohort, size: int) -> Iterator[int]:
        stack: list[tuple[tuple[tuple[str, str], ...], int]] = [((), 0)]
        while stack:
            subset, start = stack.pop()
            alike = by_fixed.get(subset, [])
            for position in range(bisect_right(alike, (size, math.inf)), bisect_right(alike, (size + least, -1))):
                spend()
                yield alike[position][1]
            for after, condition in enumerate(cohort.fixed[start:], start + 1):
                spend()
                if (longer := (*subset, condition)) in prefixes:
                    stack.append((longer, after))

    for inner, (cohort, size) in enumerate(answers):
        outer = next((index for index in candidates(cohort, size) if answers[index][0].holds(cohort)), None)
        if outer is not None:
            yield inner, outer
