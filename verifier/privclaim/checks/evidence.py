"""Each evidence file, recomputed and tested against the claim."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from privclaim import progress
from privclaim.auditing import intervals
from privclaim.auditing.audit import error_divisor
from privclaim.auditing.experiment import Experiment
from privclaim.auditing.one_run import AdaptiveRun, OneRun
from privclaim.auditing.ranking import Ranking
from privclaim.checks.accounts import Accounts
from privclaim.checks.audit_findings import audit_findings
from privclaim.checks.audit_targets import Targets, targets_of
from privclaim.checks.audit_validity import Flaw, flaws_of
from privclaim.checks.dp import DEFAULT_DELTA
from privclaim.load.claims import LoadedClaim
from privclaim.load.evidence import LoadedEvidence
from privclaim.load.scores import read_scores
from privclaim.load.source import each_or_all_problems
from privclaim.model.claim import Acceptance
from privclaim.model.evidence import Counts, Evidence, Guesses
from privclaim.model.evidence_result import AcceptanceResult, ControlResult, EvidenceResult, EvidenceStatus
from privclaim.model.guarantees import EpsilonGuarantee
from privclaim.model.result import Finding

_NEGATIVE_CONTROL_ERROR = 1e-3  # small, since a failure sets the whole experiment aside


@dataclass(frozen=True)
class _Examined:
    """One file, before the error rate is shared out."""

    loaded: LoadedEvidence
    experiment: Experiment
    targets: Targets
    control: ControlResult
    negative_control: ControlResult
    flaws: list[Flaw]

    @property
    def error(self) -> float:
        return float(1 - self.loaded.evidence.confidence)

    @property
    def is_test(self) -> bool:
        return bool(self.targets.all) and not self.flaws and self.loaded.evidence.design != "fixed-split"


def check_evidence(loaded: LoadedClaim, accounts: Accounts) -> tuple[tuple[EvidenceResult, ...], list[Finding]]:
    """Raises UnreadableError when a score table cannot be read."""
    dp = loaded.claim.dp
    delta = float(
        next(
            (each.delta for each in (dp.guarantees if dp else ()) if isinstance(each, EpsilonGuarantee)), DEFAULT_DELTA
        )
    )
    examined = each_or_all_problems(
        partial(_examine, each, targets_of(each.evidence, dp, accounts) if dp else Targets(), delta)
        for each in loaded.evidence
    )
    divisor = error_divisor((each.experiment.audit, each.targets.deltas) for each in examined if each.is_test)
    results: list[EvidenceResult] = []
    findings: list[Finding] = []
    for each in examined:
        progress.report(f"testing {each.loaded.document.source.path}")
        error = each.error / divisor if each.is_test else each.error
        audit, targets = each.experiment.audit, each.targets
        beaten = tuple(index for index, curve in targets.guarantees.items() if audit.rejects(curve, error))
        beats_recomputed = targets.recomputed is not None and audit.rejects(targets.recomputed, error)
        underpowered = each.is_test and not any(audit.perfect().rejects(curve, error) for curve in targets.all)
        results.append(_result(each, delta, error, beaten, beats_recomputed, underpowered, has_dp=dp is not None))
        above_curve = each.loaded.evidence.design == "fixed-split" and bool(beaten or beats_recomputed)
        findings += audit_findings(
            loaded,
            each.loaded,
            results[-1],
            each.flaws,
            underpowered=underpowered,
            above_curve=above_curve,
            inverted=each.experiment.inverted,
        )
    return tuple(results), findings


def _examine(loaded: LoadedEvidence, targets: Targets, delta: float) -> _Examined:
    evidence = loaded.evidence

    observed = evidence.observations()
    experiments = dict(
        zip(observed, each_or_all_problems(partial(_experiment, loaded, key) for key in observed), strict=True)
    )

    def control(key: str, error: float, should_detect: bool) -> ControlResult:
        if key not in experiments:
            return ControlResult(status="missing")
        audit = experiments[key].audit
        epsilon = audit.epsilon_lower(0.0 if isinstance(audit, AdaptiveRun) else delta, error)
        return ControlResult(status="passed" if (epsilon > 0) == should_detect else "failed", epsilon_lower=epsilon)

    vulnerable = control("control", float(1 - evidence.confidence), should_detect=True)
    negative = control("negative_control", _NEGATIVE_CONTROL_ERROR, should_detect=False)
    result = experiments["result"]
    return _Examined(loaded, result, targets, vulnerable, negative, flaws_of(evidence, result, targets, negative))


def _experiment(loaded: LoadedEvidence, key: str) -> Experiment:
    evidence = loaded.evidence
    observation = evidence.observations()[key]
    if isinstance(observation, Guesses):
        return Experiment.of_guesses(observation, evidence.adaptive)
    if isinstance(observation, Counts):
        return Experiment.of_counts(observation, evidence.design, evidence.adaptive)
    return Experiment.of_scores(
        Ranking.of(*read_scores(loaded.tables[key].path, observation)), evidence.design, observation.fpr
    )


def _status(examined: _Examined, rejects: bool, underpowered: bool, has_dp: bool) -> tuple[EvidenceStatus, list[str]]:
    flaws = [flaw.message for flaw in examined.flaws]
    if examined.loaded.evidence.design == "fixed-split":
        return "descriptive", ["on a fixed split, a difference between the two sets looks like leakage"]
    if not has_dp:
        return "descriptive", ["the claim has no `dp` section to test"]
    if flaws:
        return "inconclusive", flaws
    if not examined.targets.all:
        adaptive = examined.loaded.evidence.adaptive
        return "descriptive", [
            "an adaptive guesser can test pure DP only" if adaptive else "the claim has no curve to test"
        ]
    if rejects:
        return "refutes", []
    reasons = ["the attack did not detect the vulnerable control"] * (examined.control.status == "failed")
    reasons += ["even a perfect attack of this size could not have rejected"] * underpowered
    return "inconclusive" if reasons else "consistent", reasons


def _result(
    examined: _Examined,
    delta: float,
    test_error: float,
    beaten: tuple[int, ...],
    beats_recomputed: bool,
    underpowered: bool,
    *,
    has_dp: bool,
) -> EvidenceResult:
    evidence, experiment, targets, error = (
        examined.loaded.evidence,
        examined.experiment,
        examined.targets,
        examined.error,
    )
    status, reasons = _status(examined, bool(beaten or beats_recomputed), underpowered, has_dp)
    audit, delta = experiment.audit, 0.0 if evidence.adaptive else delta
    has_bounds = status != "descriptive" and not any(flaw.spoils_bounds for flaw in examined.flaws)
    expected = (
        audit.at_best(targets.recomputed) if has_bounds and isinstance(audit, OneRun) and targets.recomputed else None
    )
    point = intervals.operating_point(experiment.point, error) if experiment.point else None
    tally, accept = evidence.result, examined.loaded.link.accept
    return EvidenceResult(
        path=examined.loaded.document.source.path,
        kind=evidence.kind,
        status=status,
        reasons=tuple(reasons),
        rejects_guarantees=beaten if status == "refutes" else (),
        rejects_recomputed=beats_recomputed and status == "refutes",
        attack=_attack(evidence),
        design=evidence.design,
        adaptive=evidence.adaptive,
        paired=targets.paired,
        confidence=float(evidence.confidence),
        members=experiment.members,
        nonmembers=experiment.nonmembers,
        guesses=tally.guesses if isinstance(tally, Guesses) else None,
        correct=tally.correct if isinstance(tally, Guesses) else None,
        tpr=point.tpr if point else None,
        fpr=point.fpr if point else None,
        advantage=intervals.advantage(experiment.point, error) if experiment.point else None,
        auc=experiment.auc,
        points=tuple(intervals.operating_point(each, error) for each in experiment.points()),
        delta=delta,
        epsilon_lower=audit.epsilon_lower(delta, error) if has_bounds else None,
        mu_lower=audit.mu_lower(error) if has_bounds else None,
        epsilon_ceiling=audit.perfect().epsilon_lower(delta, error) if has_bounds else None,
        mu_ceiling=audit.perfect().mu_lower(error) if has_bounds else None,
        epsilon_expected=expected.epsilon_lower(delta, error) if expected else None,
        size_needed=audit.size_needed(list(targets.guarantees.values()), test_error) if has_bounds else None,
        control=examined.control,
        negative_control=examined.negative_control,
        acceptance=_acceptance(accept, experiment, error) if accept else None,
    )


def _attack(evidence: Evidence) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else ", ".join(f"{name} {item}" for name, item in value.items())
        for key, value in evidence.attack
        if value is not None
    }


def _acceptance(rule: Acceptance, experiment: Experiment, error: float) -> AcceptanceResult:
    flagged = experiment.ranking.at_least(rule.at_fpr) if experiment.ranking else experiment.point
    point = intervals.operating_point(flagged, error) if flagged else None
    reached = flagged is not None and Fraction(flagged.false_positives, flagged.nonmembers) >= rule.at_fpr
    met = reached and point is not None and point.tpr.high <= rule.max_tpr
    return AcceptanceResult(max_tpr=float(rule.max_tpr), at_fpr=float(rule.at_fpr), met=met, point=point)
