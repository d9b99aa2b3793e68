"""Contradictions within a claim. These need no numerics, so `validate` finds them too."""

import math
from collections.abc import Iterator

from privclaim.load.claims import LoadedClaim
from privclaim.load.document import Document
from privclaim.model import mechanisms as kinds
from privclaim.model.figures import exactly, plural, rounded_up
from privclaim.model.placement import Placed
from privclaim.model.result import Finding
from privclaim.model.scalars import ProblemError, quoted
from privclaim.model.schedule import contradictions, schedule_of
from privclaim.model.sensitivity import derived_sensitivity, uses_l2


def check_consistency(loaded: LoadedClaim) -> list[Finding]:
    """After any of these findings, no guarantee holds."""
    findings = list(_incompatible_releases(loaded))
    for placed, document in loaded.mechanisms():
        findings += _revealed_size(placed, document)
        for problem in _contradictions(placed):
            place = placed.place + problem.place
            findings.append(document.finding("inconsistent-parameters", problem.message, problem.remedy, place))
    return list(dict.fromkeys(findings))


def _incompatible_releases(loaded: LoadedClaim) -> Iterator[Finding]:
    for inclusion in loaded.inclusions:
        outer, inner = inclusion.outer, inclusion.inner
        differences = []
        if not outer.unit.is_same(inner.unit):
            differences.append(f"its unit is {quoted(str(inner.unit))}, not {quoted(str(outer.unit))}")
        if outer.adjacency != inner.adjacency:
            differences.append(f"its adjacency is `{inner.adjacency}`, not `{outer.adjacency}`")
        if differences:
            message = f"the included claim does not compose with this one: {', and '.join(differences)}"
            remedy = "Restate its releases here, under this claim's unit and adjacency."
            yield inclusion.document.finding("incompatible-release", message, remedy, inclusion.place)


def _revealed_size(placed: Placed, document: Document) -> Iterator[Finding]:
    mechanism = placed.mechanism
    if placed.may_leave:
        change, remedy = "a unit that moves between parallel parts", "Write `fixed_partition: true` if it cannot move."
    elif placed.adjacency == "add-remove":
        change, remedy = "adding or removing a unit", "Write `adjacency: zero-out` (or `replace`)."
    else:
        return
    if isinstance(mechanism, kinds.DpSgd) and mechanism.sampling in ("fixed-size", "shuffle", "fixed-order"):
        message = f"`{mechanism.sampling}` batches have a fixed size, so {change} can change every one of them"
        remedy += " Or train with Poisson sampling."
        yield document.finding("sampler-adjacency", message, remedy, (*placed.place, "sampling"))
    elif isinstance(mechanism, kinds.RandomizedResponse):
        message = f"randomized response gives one answer for each record, so {change} shows in their number"
        yield document.finding("sampler-adjacency", message, remedy, (*placed.place, "kind"))


def _contradictions(placed: Placed) -> Iterator[ProblemError]:
    mechanism = placed.mechanism
    if isinstance(mechanism, kinds.DpSgd):
        yield from contradictions(mechanism, schedule_of(mechanism, placed.histories))
    elif isinstance(mechanism, kinds.Parallel):
        parts = sum(child.parts or 1 for child in mechanism.mechanisms)
        if mechanism.max_parts > parts:
            message = f"`max_parts` is {mechanism.max_parts:,}, but only {plural(parts, 'part is', 'parts are')} listed"
            yield ProblemError(message, "List every part. `parts: n` stands for n that are alike.", key="max_parts")
    elif isinstance(mechanism, kinds.AdditiveNoise) and mechanism.sensitivity is not None:
        derived = derived_sensitivity(placed)
        if derived and not derived.covers(mechanism, written := mechanism.sensitivity * placed.records):
            needed = math.sqrt(derived.l2_squared) * (1 + 1e-15) if uses_l2(mechanism) else derived.l1
            yield ProblemError(
                f"the sensitivity for one unit is written as {exactly(written)}, "
                f"but {derived.derivation} give {rounded_up(needed, 6)}",
                "Leave `sensitivity` out to derive it, or give this mechanism its own `bounds`.",
                key="sensitivity",
            )
