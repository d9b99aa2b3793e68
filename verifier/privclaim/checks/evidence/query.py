"""A log of answers, compared with the claim. DP covers the answers that it accounts for; the rest are looked at."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from math import sqrt

from privclaim.auditing.cohorts import Cohort, TooManyPairsError, isolating_pairs
from privclaim.checks.evidence.query_budget import Ledger
from privclaim.load.claims import LoadedClaim
from privclaim.load.evidence import LoadedEvidence
from privclaim.load.source import Source, UnreadableError
from privclaim.load.tables.query_log import Answer, read_log
from privclaim.model.check_result import CheckResult
from privclaim.model.evidence.query import QueryLog
from privclaim.model.evidence.results import QueryResult
from privclaim.model.figures import plural, rounded_down
from privclaim.model.result import Finding
from privclaim.model.rules import RULES
from privclaim.model.scalars import quoted

DEFAULT_MIN_COHORT = 10
_MOST_SHOWN = 5

_Cases = dict[int, str]
"""What is wrong, by line."""


def check_log(
    claim: LoadedClaim, loaded: LoadedEvidence[QueryLog], ledger: Ledger
) -> tuple[QueryResult, list[Finding]]:
    """Raises UnreadableError."""
    log, accept = Source(loaded.files["log", "file"].path), loaded.link.accept
    least = (accept and accept.min_cohort_size) or DEFAULT_MIN_COHORT
    answers = sorted(read_log(log.path), key=lambda answer: answer.time)
    cohort_of = cache(Cohort.of)

    def question_of(answer: Answer) -> Hashable:
        return cohort_of(answer.cohort), answer.statistic

    def asked_of(answer: Answer) -> Hashable:
        """The same question about the same people."""
        return question_of(answer), answer.size, ledger.period_of(answer.time)

    fresh = list(_fresh(answers, [(question_of(each), each.size, each.mechanism) for each in answers]))
    unaccounted = ledger.unaccounted(fresh, question_of)
    exposed = [each for each in fresh if each.line in unaccounted]
    repeats = Counter(asked_of(each) for each in fresh if each.mechanism)
    repeated = {asked_of(each): each for each in exposed if each.mechanism and repeats[asked_of(each)] > 1}
    try:
        isolating = _isolating({(each.statistic, cohort_of(each.cohort), each.size): each for each in exposed}, least)
    except TooManyPairsError as error:
        message, remedy = "the log has too many cohorts of like size to compare", "Give each period its own claim."
        raise UnreadableError(log.finding("limit", message, remedy)) from error

    small = {each.line: _small(each, least) for each in exposed if 0 < each.size < least}
    averaged = {each.line: _averaged(each, repeats[asked]) for asked, each in repeated.items()}
    checks = [
        ("small-cell", small, "answer", f"without DP about fewer than {least:,} people"),
        ("isolating-difference", isolating, "answer", f"without DP within {least - 1:,} people of a wider one"),
        ("repeated-query", averaged, "question", "answered again with noise that no budget counts"),
    ]
    if claim.claim.dp:
        cases = {line: f"this answer is not accounted for: {why}" for line, why in unaccounted.items()}
        checks.append(("unaccounted-release", cases, "answer", "that the `dp` section does not account for"))
    result = QueryResult(
        path=loaded.path,
        status="refutes" if any(cases for _, cases, _, _ in checks) else "consistent",
        answers=len(answers),
        unaccounted=len(unaccounted),
        small_cells=len(small),
        isolating=len(isolating),
        averaged=len(averaged),
        most_repeats=max(repeats.values(), default=0),
        min_cohort_size=least,
        checks=tuple(
            CheckResult(rule=rule, outcome="failed" if cases else "passed", detail=f"{plural(len(cases), noun)} {what}")
            for rule, cases, noun, what in checks
        ),
    )
    return result, [finding for rule, cases, _, _ in checks for finding in _findings(rule, cases, log)]


def _fresh(answers: Sequence[Answer], keys: Sequence[Hashable]) -> Iterator[Answer]:
    """Without those that only repeat an earlier one. A first answer is fresh, whatever it says."""
    seen = set()
    for answer, key in zip(answers, keys, strict=True):
        if not (answer.cached and key in seen):
            yield answer
        seen.add(key)


def _small(answer: Answer, least: int) -> str:
    return f"{quoted(answer.cohort)} has {plural(answer.size, 'person', 'people')}, and the least allowed is {least:,}"


def _averaged(answer: Answer, times: int) -> str:
    return (
        f"{quoted(answer.cohort)} was answered {times:,} times with fresh noise, "
        f"so their mean divides the noise by {rounded_down(sqrt(times), 2)}"
    )


def _isolating(distinct: dict[tuple[str, Cohort, int], Answer], least: int) -> _Cases:
    by_statistic: dict[str, list[tuple[Cohort, Answer]]] = defaultdict(list)
    for (statistic, cohort, _), answer in distinct.items():
        by_statistic[statistic].append((cohort, answer))
    cases = {}
    for alike in by_statistic.values():
        for pair in isolating_pairs([(cohort, answer.size) for cohort, answer in alike], least):
            inner, outer = (alike[index][1] for index in pair)
            people = plural(outer.size - inner.size, "person", "people")
            cases[inner.line] = (
                f"subtracting {quoted(inner.cohort)} from {quoted(outer.cohort)} on line {outer.line} isolates {people}"
            )
    return cases


def _findings(rule: str, cases: _Cases, log: Source) -> Iterator[Finding]:
    shown = sorted(cases)[:_MOST_SHOWN]
    for line in shown:
        more = len(cases) - len(shown) if line == shown[-1] else 0
        message = cases[line] + f". The log has {more:,} more like it" * bool(more)
        yield log.finding(rule, message, RULES[rule].fix, (line, 1))
