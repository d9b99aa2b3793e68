"""A reconstruction attack in words."""

from collections.abc import Iterator

from privclaim.model.evidence.results import ReconstructionResult
from privclaim.model.figures import percent_up
from privclaim.render.evidence.common import DESIGNS, Labelled, acceptance, confidence, control, rate


def declared(evidence: ReconstructionResult) -> Iterator[Labelled]:
    tally = f"{evidence.successes:,} of {evidence.trials:,} targets recovered"
    yield "Attack", f"{evidence.attack['name']}, on {DESIGNS[evidence.design]}: {tally}"
    yield "Recovery", f"{evidence.recovery['metric']}: {evidence.recovery['criterion']}"


def recomputed(evidence: ReconstructionResult) -> Iterator[Labelled]:
    yield "Success", f"{rate(evidence.success_rate)}, at {confidence(evidence.confidence)}"
    if (baseline := evidence.baseline) is None:
        yield "Baseline", "none was given"
    elif evidence.baseline_method == "known":
        yield "Baseline", f"the best blind guess is said to recover {percent_up(baseline.value)}"
    else:
        who = "a blind guess" if evidence.baseline_method == "blind-guess" else "the same attack without the target"
        yield "Baseline", f"{rate(baseline)}, by {who}"
    if baseline and evidence.success_bound is not None:
        blind = f"if no blind guess recovers over {percent_up(baseline.high)}"
        yield "Bound", f"the recomputed curve lets no attack recover over {percent_up(evidence.success_bound)}, {blind}"
    yield "Controls", f"vulnerable: {control(evidence.control)}"
    yield from acceptance(evidence.acceptance)
