"""From a claim to its result: load, check what needs no numerics, then recompute."""

from collections.abc import Mapping
from dataclasses import replace

from privclaim.checks.advisories import advice_not_given, advise, advise_on_curve
from privclaim.checks.consistency import check_consistency
from privclaim.checks.evidence_files import check_digests, evidence_not_checked
from privclaim.load.claims import LoadedClaim, load_claim
from privclaim.load.source import UnreadableError
from privclaim.model.evidence_result import EvidenceResult
from privclaim.model.outcome import Outcome
from privclaim.model.result import ClaimResult, CrossCheck, DpResult, Finding, verdict_of

ClaimSource = str | Mapping[str, object]


def validate_claim(source: ClaimSource) -> Outcome:
    try:
        loaded = load_claim(source)
    except UnreadableError as error:
        return unreadable(source, *error.findings)
    return _outcome(loaded, check_consistency(loaded))


def verify_claim(source: ClaimSource, cross_check: CrossCheck, *, with_curves: bool = False) -> Outcome:
    try:
        loaded = load_claim(source)
    except UnreadableError as error:
        return unreadable(source, *error.findings)
    return verify_loaded(loaded, cross_check, with_curves=with_curves)


def verify_loaded(loaded: LoadedClaim, cross_check: CrossCheck, *, with_curves: bool = False) -> Outcome:
    # Imported here so that `validate` and `--help` do not wait for scipy.
    from privclaim.checks.accounts import BASE, Accounts
    from privclaim.checks.curves import curves_of
    from privclaim.checks.dp import check_dp, with_audits
    from privclaim.checks.evidence import check_evidence

    findings, dp = check_consistency(loaded), None
    accounts = Accounts(loaded, contradicted=bool(findings))
    try:
        evidence, evidence_findings = check_evidence(loaded, accounts)
    except UnreadableError as error:
        return unreadable(loaded.document.source.path, *error.findings)
    if loaded.claim.dp:
        dp, dp_findings = check_dp(loaded, loaded.claim.dp, accounts, cross_check)
        dp, findings = with_audits(dp, evidence), [*findings, *dp_findings, *advise_on_curve(loaded, dp)]
    outcome = _outcome(loaded, findings + evidence_findings, dp, evidence)
    if with_curves and loaded.claim.dp and dp and dp.curve:
        return replace(outcome, curves=curves_of(accounts.at(BASE).account, loaded.claim.dp, dp))
    return outcome


def unreadable(source: ClaimSource, *findings: Finding) -> Outcome:
    path = source if isinstance(source, str) else findings[0].path
    return Outcome(ClaimResult(path=path, verdict="invalid", findings=findings), None)


def _outcome(
    loaded: LoadedClaim, findings: list[Finding], dp: DpResult | None = None, evidence: tuple[EvidenceResult, ...] = ()
) -> Outcome:
    claim = loaded.claim
    findings, not_checked = [*findings, *check_digests(loaded)], list(evidence_not_checked(loaded))
    if claim.dp:
        findings = [*findings, *advise(loaded, claim.dp)]
        not_checked += advice_not_given(loaded, claim.dp)
    if claim.subject and claim.subject.artifacts:
        not_checked.append("the digests in `subject.artifacts`: this version records them only")
    result = ClaimResult(
        path=loaded.document.source.path,
        id=claim.id,
        title=claim.title,
        verdict=verdict_of(findings),
        dp=dp,
        evidence=evidence,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity != "error")),
        not_checked=tuple(not_checked),
        inputs=loaded.inputs,
    )
    return Outcome(result, claim)
