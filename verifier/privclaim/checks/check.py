"""A plain comparison, from which both a line of the result and any finding follow."""

from collections.abc import Iterable
from dataclasses import dataclass

from privclaim.load.document import Document
from privclaim.model.check_result import CheckResult
from privclaim.model.result import Finding
from privclaim.model.rules import RULES
from privclaim.model.scalars import Place


@dataclass(frozen=True)
class Check:
    rule: str | None
    passed: bool | None
    """None when it could not be made. With a rule, that is a finding too."""
    detail: str
    place: Place = ()
    remedy: str | None = None
    """When there is something better to say than the rule's own."""

    def result(self) -> CheckResult:
        if self.passed is None:
            return CheckResult(rule=None, outcome="not-checked", detail=self.detail)
        return CheckResult(rule=self.rule, outcome="passed" if self.passed else "failed", detail=self.detail)


def not_made(detail: str) -> Check:
    return Check(None, None, detail)


def findings_of(checks: Iterable[Check], document: Document) -> list[Finding]:
    return [
        document.finding(check.rule, check.detail, check.remedy or RULES[check.rule].fix, check.place)
        for check in checks
        if check.rule and not check.passed
    ]
