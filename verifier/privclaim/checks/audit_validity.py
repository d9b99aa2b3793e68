"""Faults of method that make an experiment no test of the claim, whatever it found."""

from dataclasses import dataclass

from privclaim.auditing.experiment import Experiment
from privclaim.auditing.intervals import chance_of_fair_coins
from privclaim.checks.audit_targets import Targets
from privclaim.model.evidence import Evidence
from privclaim.model.evidence_result import ControlResult

_UNFAIR = 1e-3  # small, since fair coins that are called unfair set a valid rejection aside


@dataclass(frozen=True)
class Flaw:
    rule: str
    key: str
    message: str
    remedy: str
    spoils_bounds: bool = True
    """False when the lower bounds still hold for what the experiment did vary."""


def flaws_of(
    evidence: Evidence, experiment: Experiment, targets: Targets, negative_control: ControlResult
) -> list[Flaw]:
    flaws = []
    if targets.mismatch:
        remedy = "Run the experiment on the claim's own unit and adjacency."
        flaws.append(Flaw("evidence-mismatch", *targets.mismatch, remedy, spoils_bounds=False))
    if evidence.threshold == "chosen-on-evaluation":
        message = "the threshold was chosen on the trials that it is judged on, which overstates the attack"
        remedy = "Give the scores and leave `threshold` out, so that privclaim corrects for the choice."
        flaws.append(Flaw("threshold-tuned-on-evaluation", "threshold", message, remedy))
    members, nonmembers = experiment.members, experiment.nonmembers
    if (
        evidence.design == "one-run"
        and members is not None
        and nonmembers is not None
        and chance_of_fair_coins(members, members + nonmembers) < _UNFAIR
    ):
        message = f"{members:,} canaries in and {nonmembers:,} out is too uneven for fair coins"
        remedy = "Put each canary in with probability one half. A training set and a test set are `fixed-split`."
        flaws.append(Flaw("unfair-coins", "result", message, remedy))
    if negative_control.status == "failed":
        message = "the attack finds members in a system that never saw them, so the labels leak into the experiment"
        flaws.append(
            Flaw("negative-control-failed", "negative_control", message, "Find the leak, and run the audit again.")
        )
    return flaws
