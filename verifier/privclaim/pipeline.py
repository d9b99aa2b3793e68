"""From a claim to its result: load, check what needs no numerics, then recompute."""

from collections.abc import Mapping

from privclaim.checks.advisories import advice_not_given, advise
from privclaim.checks.consistency import check_consistency
from privclaim.load.claims import LoadedClaim, load_claim
from privclaim.load.source import UnreadableError
from privclaim.model.outcome import Outcome
from privclaim.model.result import ClaimResult, CrossCheck, DpResult, Finding, verdict_of

ClaimSource = str | Mapping[str, object]


def validate_claim(source: ClaimSource) -> Outcome:
    try:
        loaded = load_claim(source)
    except UnreadableError as error:
        return unreadable(source, *error.findings)
    return _outcome(loaded, check_consistency(loaded), None)


def verify_claim(source: ClaimSource, cross_check: CrossCheck) -> Outcome:
    try:
        loaded = load_claim(source)
    except UnreadableError as error:
        return unreadable(source, *error.findings)
    return verify_loaded(loaded, cross_check)


def verify_loaded(loaded: LoadedClaim, cross_check: CrossCheck) -> Outcome:
    # Imported here so that `validate` and `--help` do not wait for scipy.
    from privclaim.checks.accounts import Accounts
    from privclaim.checks.dp import check_dp

    findings, dp = check_consistency(loaded), None
    if loaded.claim.dp:
        dp, more = check_dp(loaded, loaded.claim.dp, Accounts(loaded, contradicted=bool(findings)), cross_check)
        findings += more
    if loaded.claim.evidence or not loaded.claim.dp:
        message, remedy = "this version cannot test evidence", "Verify the `dp` section in a claim without it."
        findings.append(loaded.document.finding("evidence-not-checked", message, remedy, ("evidence",)))
    return _outcome(loaded, findings, dp)


def unreadable(source: ClaimSource, *findings: Finding) -> Outcome:
    path = source if isinstance(source, str) else findings[0].path
    return Outcome(ClaimResult(path=path, verdict="invalid", findings=findings), None)


def _outcome(loaded: LoadedClaim, findings: list[Finding], dp: DpResult | None) -> Outcome:
    claim = loaded.claim
    not_checked: list[str] = []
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
        findings=tuple(sorted(findings, key=lambda finding: finding.severity != "error")),
        not_checked=tuple(not_checked),
        inputs=loaded.inputs,
    )
    return Outcome(result, claim)
