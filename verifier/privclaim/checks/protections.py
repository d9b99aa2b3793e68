"""The `he`, `mpc` and `tee` sections, and where they meet the rest of the claim."""

from collections.abc import Iterator
from typing import get_args

from privclaim.checks.check import Check, findings_of, not_made
from privclaim.checks.encryption import check_he, check_mpc
from privclaim.checks.evidence.attestation import check_attestation
from privclaim.load.claims import LoadedClaim
from privclaim.model.base import declarations
from privclaim.model.check_result import ProtectionResult
from privclaim.model.claim import Claim, Protection
from privclaim.model.enclave import AttackClass, Enclave
from privclaim.model.encryption import HomomorphicEncryption
from privclaim.model.evidence.attestation import Attestation
from privclaim.model.evidence.query import QueryLog
from privclaim.model.result import Finding
from privclaim.model.scalars import listed

SIGNATURE = "the vendor's signature on any attestation: privclaim does not verify it"


def check_protections(loaded: LoadedClaim) -> tuple[dict[str, ProtectionResult], list[Finding], list[str]]:
    """The results by key, the findings, and what was not checked."""
    claim = loaded.claim
    attested = [check_attestation(loaded, each) for each in loaded.evidence_of(Attestation)]
    findings = [finding for _, found in attested for finding in found]
    findings += findings_of([*_reach(claim), *_output(loaded)], loaded.document)
    not_checked = [SIGNATURE] * bool(attested and not claim.tee)
    not_checked += [
        f"{check.detail} ({result.path})" for result, _ in attested for check in result.checks if check.rule is None
    ]
    results = {}
    for key, section in claim.protections.items():
        checks = list(_checks(loaded, key, section))
        findings += findings_of(checks, loaded.document)
        not_checked += [check.detail for check in checks if check.rule is None]
        lines = [check.result() for check in checks]
        contradicted = key == "tee" and any(result.status != "consistent" for result, _ in attested)
        results[key] = ProtectionResult(
            status="inconsistent" if contradicted or any(each.outcome == "failed" for each in lines) else "recorded",
            declared=declarations(section),
            checks=tuple(lines),
        )
    return results, findings, not_checked


def _checks(loaded: LoadedClaim, key: str, section: Protection) -> Iterator[Check]:
    if isinstance(section, Enclave):
        yield from _enclave(section, [each.evidence for each in loaded.evidence_of(Attestation)])
        return
    yield from check_he(section) if isinstance(section, HomomorphicEncryption) else check_mpc(section)
    if loaded.claim.adversary.active and section.adversary_model == "semi-honest":
        detail = f"the claim's adversary is `active`, and `{key}` assumes that every party follows the protocol"
        yield Check("adversary-not-covered", False, detail, (key, "adversary_model"))


def _enclave(tee: Enclave, attestations: list[Attestation]) -> Iterator[Check]:
    if not attestations:
        yield Check("attestation-missing", None, "nothing shows what ran in the enclave", ("tee",))
    yield not_made(SIGNATURE)
    covered = {*tee.excluded_attacks, *(name for each in attestations for name in each.side_channel_review)}
    if left := [name for name in get_args(AttackClass) if name not in covered]:
        yield not_made(f"attacks on the enclave that are neither excluded nor reviewed: {', '.join(left)}")


def _reach(claim: Claim) -> Iterator[Check]:
    """Unless the data's owner adds the noise, nothing helps against an adversary who sees this much."""
    if claim.dp.trust_model == "local" if claim.dp else not claim.protections:
        return
    if "updates" in claim.adversary.views:
        detail = "the adversary sees each party's own `updates` in the clear, which only local DP covers"
        remedy = "If they are masked or encrypted, write `checkpoints` and `host` instead."
        yield Check("adversary-not-covered", False, detail, ("adversary", "sees"), remedy)
    if "host" in claim.adversary.views and not claim.protections:
        detail = "the adversary sees the `host`, where the data has no noise yet"
        remedy = "Add the `he`, `mpc` or `tee` section that hides the data from it, or narrow the adversary."
        yield Check("adversary-not-covered", False, detail, ("adversary", "sees"), remedy)


def _output(loaded: LoadedClaim) -> Iterator[Check]:
    claim = loaded.claim
    shown = [key for key, section in claim.protections.items() if not section.output_to_owner]
    if shown and claim.dp is None and not loaded.evidence_of(QueryLog):
        detail = f"{listed(shown, 'and')} can hide the computation, but nothing limits what its output reveals"
        yield Check("output-not-limited", False, detail, ("allowed_output",))
