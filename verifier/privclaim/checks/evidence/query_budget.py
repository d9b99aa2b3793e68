"""Which answers in a log the `dp` section accounts for."""

import datetime
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from privclaim.load.claims import LoadedClaim
from privclaim.load.tables.query_log import Answer
from privclaim.model.mechanisms import AnyMechanism, BestOf, Container, NonPrivate, PostProcessing
from privclaim.model.scalars import quoted

_PERIODS: dict[str, Callable[[datetime.datetime], Hashable]] = {
    "hour": lambda time: (time.date(), time.hour),
    "day": lambda time: time.date(),
    "week": lambda time: time.isocalendar()[:2],
    "month": lambda time: (time.year, time.month),
    "quarter": lambda time: (time.year, (time.month - 1) // 3),
    "year": lambda time: time.year,
}


@dataclass
class _Allowance:
    """A count that is there once, and one that comes anew in each period."""

    once: float = 0
    each_period: float = 0


class _Meter:
    """Counts uses against an allowance, apart for each key."""

    def __init__(self) -> None:
        self._in_period, self._beyond = Counter[Hashable](), Counter[Hashable]()

    def take(self, key: Hashable, period: Hashable, allowance: _Allowance) -> bool:
        if allowance.each_period:
            self._in_period[key, period] += 1
            if self._in_period[key, period] <= allowance.each_period:
                return True
        self._beyond[key] += 1
        return self._beyond[key] <= allowance.once


class Ledger:
    """One for all the logs of a claim, or splitting a log would spend the budget twice."""

    def __init__(self, claim: LoadedClaim) -> None:
        dp = claim.claim.dp
        # With a period that has no calendar, the whole log is one period, which is against the claim.
        self.period_of = _PERIODS.get(((dp and dp.unit.period) or "").casefold(), lambda time: None)
        self._runs: dict[str, _Allowance] = defaultdict(_Allowance)
        self._repeats: dict[str, _Allowance] = defaultdict(_Allowance)
        self._names: dict[str, str] = {}
        self._meter = _Meter()
        for release in (each.release for each in claim.releases):
            leaves = list(_leaves(release.mechanisms, release.count, 1))
            for mechanism, repeats, parts in leaves:
                if not mechanism.name and len(leaves) > 1:
                    continue
                name = (mechanism.name or release.id).casefold()
                self._names[name] = name
                if len(leaves) == 1:
                    self._names.setdefault(release.id.casefold(), name)
                for allowance, count in (self._runs[name], repeats * parts), (self._repeats[name], repeats):
                    count = math.inf if isinstance(mechanism, PostProcessing) else count
                    allowance.each_period += count * release.each_period
                    allowance.once += count * (not release.each_period)

    def unaccounted(self, answers: Sequence[Answer], question_of: Callable[[Answer], Hashable]) -> dict[int, str]:
        """By line, why. The answers are in order of time, and each has fresh noise."""
        found: dict[int, str] = {}
        queries: dict[Hashable, tuple[bool, set[Hashable]]] = {}
        for answer in answers:
            if (name := self._names.get(answer.mechanism)) is None:
                unknown = f"the `dp` section has no private mechanism named {quoted(answer.mechanism)}"
                found[answer.line] = unknown if answer.mechanism else "it has no noise"
                continue
            period, question = self.period_of(answer.time), question_of(answer)
            # The rows of one query are the cells of one run, but a cell that comes again is a new run.
            query = (name, period, answer.query)
            is_covered, cells = queries.get(query, (False, set()))
            if not cells or question in cells:
                is_covered, cells = self._meter.take(name, period, self._runs[name]), set()
            if answer.query:
                cells.add(question)
                queries[query] = is_covered, cells
            # Parallel parts are about different people, so they do not pay for asking the same thing again.
            is_covered &= self._meter.take((name, question), period, self._repeats[name])
            if not is_covered:
                found[answer.line] = f"{quoted(answer.mechanism)} has run more often than the `dp` section counts"
        return found


def _leaves(mechanisms: Sequence[AnyMechanism], repeats: int, parts: int) -> Iterator[tuple[AnyMechanism, float, int]]:
    """The mechanisms that give answers, with their runs on the same data and the parts that are like them."""
    for each in mechanisms:
        if isinstance(each, Container) and not isinstance(each, BestOf):
            yield from _leaves(each.mechanisms, repeats * each.count, parts * (each.parts or 1))
        elif not isinstance(each, NonPrivate):
            yield each, min(repeats * each.count, 10**18), min(parts * (each.parts or 1), 10**18)
