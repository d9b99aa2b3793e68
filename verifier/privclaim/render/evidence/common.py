"""Wording that the kinds of evidence share."""

from collections.abc import Iterator

from privclaim.model.evidence.results import ControlResult, Interval, RuleResult
from privclaim.model.figures import exactly, percent_down, percent_up, roughly

DESIGNS = {"independent-runs": "independent runs", "one-run": "one run", "fixed-split": "a fixed split"}

Labelled = tuple[str, str]


def rate(interval: Interval) -> str:
    return f"{roughly(100 * interval.value, 3)}% ({percent_down(interval.low)} to {percent_up(interval.high)})"


def confidence(level: float) -> str:
    return f"{roughly(100 * level, 9)}% confidence"


def control(result: ControlResult, passed: str = "detected", failed: str = "NOT detected") -> str:
    return {"passed": passed, "failed": failed, "missing": "none was run"}[result.status]


def acceptance(result: RuleResult | None) -> Iterator[Labelled]:
    if result:
        rule = ", ".join(f"{key} {exactly(limit)}" for key, limit in result.rule.items())
        yield "Acceptance", f"{rule}: {'met' if result.met else 'NOT met'}"
