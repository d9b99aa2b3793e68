"""The stress conditions that were tried, and those that are relevant and were not."""

from typing import get_args

from privclaim.load.claims import LoadedClaim
from privclaim.model.claim import Condition
from privclaim.model.evidence.query import QueryLog
from privclaim.model.evidence.reconstruction import Reconstruction
from privclaim.model.result import Finding, StressResult
from privclaim.model.rules import RULES

_RELEVANT_TO: dict[Condition, set[str]] = {
    "repeated-queries": {"queries", "he"},
    "small-cohorts": {"queries", "mpc", "distributed", "reconstruction"},
    "collusion": {"queries", "he", "mpc", "distributed"},
    "dropouts": {"mpc", "distributed"},
    "changed-permissions": {"queries", "he", "tee"},
    "compromised-logging": {"queries", "he", "mpc", "tee"},
}


def untried_conditions(loaded: LoadedClaim) -> list[Condition]:
    claim = loaded.claim
    features = {*claim.protections, *([claim.dp.trust_model] if claim.dp else [])}
    features |= {"queries"} if loaded.evidence_of(QueryLog) else set()
    features |= {"reconstruction"} if loaded.evidence_of(Reconstruction) else set()
    tried = {test.condition for test in claim.stress_tests}
    return [each for each in get_args(Condition) if _RELEVANT_TO[each] & features and each not in tried]


def check_stress(loaded: LoadedClaim) -> tuple[tuple[StressResult, ...], list[Finding], list[str]]:
    """The results, the findings, and what was not checked."""
    tests, untried = loaded.claim.stress_tests, untried_conditions(loaded)
    results = [StressResult(condition=each.condition, outcome=each.outcome, detail=each.detail) for each in tests]
    results += [StressResult(condition=each, outcome="not-tried", detail=None) for each in untried]
    findings = [
        loaded.document.finding(
            "stress-test-failed",
            f"a leak was found under `{test.condition}`: {test.detail}",
            RULES["stress-test-failed"].fix,
            ("stress_tests", index, "outcome"),
        )
        for index, test in enumerate(tests)
        if test.outcome == "leak-found"
    ]
    return tuple(results), findings, [f"stress conditions that were not tried: {', '.join(untried)}"] * bool(untried)
