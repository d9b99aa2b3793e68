"""Examines every evidence file, and then judges each, with the error rate shared among all their tests."""

from functools import partial
from typing import Any, assert_never

from privclaim import progress
from privclaim.checks.accounts import Accounts
from privclaim.checks.evidence.attestation import check_attestation
from privclaim.checks.evidence.examined import Examined, Settled
from privclaim.checks.evidence.membership import ExaminedMembership
from privclaim.checks.evidence.query import check_log
from privclaim.checks.evidence.query_budget import Ledger
from privclaim.checks.evidence.reconstruction import ExaminedReconstruction
from privclaim.checks.evidence.synthetic import ExaminedSynthetic
from privclaim.load.claims import LoadedClaim
from privclaim.load.evidence import LoadedEvidence
from privclaim.load.source import each_or_all_problems
from privclaim.model.evidence import Evidence
from privclaim.model.evidence.attestation import Attestation
from privclaim.model.evidence.membership import MembershipInference
from privclaim.model.evidence.query import QueryLog
from privclaim.model.evidence.reconstruction import Reconstruction
from privclaim.model.evidence.results import EvidenceResult
from privclaim.model.evidence.synthetic import SyntheticData
from privclaim.model.result import Finding


def check_evidence(claim: LoadedClaim, accounts: Accounts) -> tuple[tuple[EvidenceResult, ...], list[Finding]]:
    """Raises UnreadableError when a table cannot be read."""
    if not claim.evidence:
        return (), []
    ledger = Ledger(claim)
    examined = each_or_all_problems(partial(_examine, claim, each, accounts, ledger) for each in claim.evidence)
    divisor = max(1, sum(each.tests for each in examined))
    judged = []
    for loaded, each in zip(claim.evidence, examined, strict=True):
        progress.report(f"testing {loaded.path}")
        judged.append(each.judge(divisor))
    return tuple(result for result, _ in judged), [finding for _, found in judged for finding in found]


def _examine(claim: LoadedClaim, loaded: LoadedEvidence[Any], accounts: Accounts, ledger: Ledger) -> Examined:
    evidence: Evidence = loaded.evidence
    match evidence:
        case MembershipInference():
            return ExaminedMembership(claim, loaded, accounts)
        case Reconstruction():
            return ExaminedReconstruction(claim, loaded, accounts)
        case SyntheticData():
            return ExaminedSynthetic(claim, loaded, accounts)
        case QueryLog():
            return Settled(*check_log(claim, loaded, ledger))
        case Attestation():
            return Settled(*check_attestation(claim, loaded))
        case _:
            assert_never(evidence)
