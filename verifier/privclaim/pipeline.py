"""From a claim to its result: load, check what needs no numerics, recompute, then weigh the findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from privclaim.checks.advisories import advice_not_given, advise, advise_on_curve
from privclaim.checks.artifacts import check_artifacts
from privclaim.checks.configuration import check_configurations
from privclaim.checks.consistency import check_consistency
from privclaim.checks.evidence.files import check_digests, evidence_not_checked
from privclaim.checks.policy import check_declarations, check_results, policy_not_checked
from privclaim.checks.protections import check_protections
from privclaim.checks.severity import weighed
from privclaim.checks.stress import check_stress
from privclaim.load.claims import ClaimSource, LoadedClaim, load_claim
from privclaim.load.document import MAPPING
from privclaim.load.files import Reach
from privclaim.load.policy import LoadedPolicy
from privclaim.load.source import UnreadableError
from privclaim.model.evidence.results import QueryResult
from privclaim.model.outcome import Outcome
from privclaim.model.result import ClaimResult, CrossCheck, Finding, PolicyResult, verdict_of

# The other checks are imported where they are used, so that `validate` and `--help` do not wait for scipy.
if TYPE_CHECKING:
    from privclaim.checks.budgets import Budgets
    from privclaim.load.own_schema import OwnSchema


@dataclass(frozen=True)
class Settings:
    """What one run applies to all its claims."""

    reach: Reach = field(default_factory=Reach)
    policy: LoadedPolicy | None = None
    strict: bool = False
    cross_check: CrossCheck = "auto"

    @cached_property
    def budgets(self) -> "Budgets":
        from privclaim.checks.budgets import Budgets

        assert self.policy is not None
        return Budgets(self.policy, self.reach)


def validate_claim(source: ClaimSource, settings: Settings, schemas: Sequence["OwnSchema"] = ()) -> Outcome:
    try:
        loaded = load_claim(source, settings.reach)
    except UnreadableError as error:
        return unreadable(source, *error.findings)
    findings = [finding for schema in schemas for finding in schema.check(loaded)]
    subject, policy = loaded.claim.subject, settings.policy.policy if settings.policy else None
    left_to_verify = ["the digests in `subject.artifacts`"] * bool(subject and subject.artifacts)
    left_to_verify += ["the policy's ceilings and budgets"] * bool(policy and (policy.ceilings or policy.budgets))
    not_checked = [f"{each}: `verify` checks them" for each in left_to_verify]
    return _outcome(loaded, settings, findings + check_consistency(loaded), not_checked)


def verify_claim(source: ClaimSource, settings: Settings, *, with_curves: bool = False) -> Outcome:
    try:
        return verify_loaded(load_claim(source, settings.reach), settings, with_curves=with_curves)
    except UnreadableError as error:
        return unreadable(source, *error.findings)


def verify_loaded(loaded: LoadedClaim, settings: Settings, *, with_curves: bool = False) -> Outcome:
    """Raises UnreadableError when a table or an artifact cannot be read."""
    from privclaim.checks.accounts import BASE, Accounts
    from privclaim.checks.ceilings import ceiling_findings, judge_ceilings
    from privclaim.checks.curves import curves_of
    from privclaim.checks.dp import check_dp, with_evidence
    from privclaim.checks.evidence.testing import check_evidence

    claimed, policy = loaded.claim.dp, settings.policy.policy if settings.policy else None
    findings, dp, limits = check_consistency(loaded), None, {}
    not_checked: list[str] = []
    accounts = Accounts(loaded, contradicted=bool(findings))
    artifacts, artifact_findings = check_artifacts(loaded)
    evidence, evidence_findings = check_evidence(loaded.at_confidence(policy.confidence if policy else None), accounts)
    if claimed:
        dp, dp_findings = check_dp(loaded, claimed, accounts, settings.cross_check)
        dp, findings = with_evidence(dp, evidence), [*findings, *dp_findings, *advise_on_curve(loaded, dp)]
    findings += evidence_findings + artifact_findings
    if policy:
        findings += check_results(loaded, dp, evidence, policy)
    if policy and claimed:
        ceilings = judge_ceilings(policy.ceilings, accounts, claimed.unit)
        budgets, budget_findings, not_checked = settings.budgets.check(loaded)
        findings += [*ceiling_findings(loaded, ceilings), *budget_findings]
        limits = {"ceilings": ceilings, "budgets": budgets}

    logs = [each for each in evidence if isinstance(each, QueryResult)]
    not_checked += dict.fromkeys(check.detail for log in logs for check in log.checks if check.rule is None)

    outcome = _outcome(loaded, settings, findings, not_checked)
    in_force = outcome.result.policy and outcome.result.policy.model_copy(update=limits)
    figures = {"dp": dp, "evidence": evidence, "artifacts": artifacts, "policy": in_force}
    result = outcome.result.model_copy(update=figures)
    curves = curves_of(accounts.at(BASE).account, claimed, dp) if with_curves and claimed and dp and dp.curve else None
    return replace(outcome, result=result, curves=curves)


def unreadable(source: ClaimSource, *findings: Finding) -> Outcome:
    path = source if isinstance(source, str) else MAPPING
    return Outcome(ClaimResult(path=path, verdict="invalid", findings=findings), None)


def judged(path: str, settings: Settings, findings: Iterable[Finding]) -> ClaimResult:
    """A result with its findings weighed, and no figures."""
    policy = settings.policy
    findings = weighed(findings, path, policy, settings.strict)
    return ClaimResult(
        path=path,
        verdict=verdict_of(findings),
        policy=PolicyResult(path=policy.path, severity=policy.policy.severity) if policy else None,
        findings=findings,
    )


def _outcome(loaded: LoadedClaim, settings: Settings, findings: list[Finding], not_checked: list[str]) -> Outcome:
    """Adds the checks that `validate` and `verify` share."""
    claim, inputs = loaded.claim, loaded.inputs
    protections, protection_findings, protection_gaps = check_protections(loaded)
    stress_tests, stress_findings, untried = check_stress(loaded)
    figure_findings, figure_gaps = check_configurations(loaded)
    findings = [*findings, *check_digests(loaded), *protection_findings, *stress_findings, *figure_findings]
    not_checked = [*not_checked, *evidence_not_checked(loaded), *protection_gaps, *untried, *figure_gaps]
    if claim.dp:
        findings += advise(loaded, claim.dp)
        not_checked += advice_not_given(loaded, claim.dp)
    if policy := settings.policy:
        findings += check_declarations(loaded, policy.policy)
        not_checked += policy_not_checked(loaded, policy.policy)
        inputs += policy.document.source.inputs
    details: dict[str, object] = {
        "id": claim.id,
        "title": claim.title,
        "not_checked": tuple(not_checked),
        "inputs": inputs,
    }
    details |= {"stress_tests": stress_tests, **protections}
    return Outcome(judged(loaded.document.source.path, settings, findings).model_copy(update=details), claim)
