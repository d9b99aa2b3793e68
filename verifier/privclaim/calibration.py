"""Searches for the least noise, or the most steps, at which every guarantee of a claim holds.

Each candidate is written into the document and read again, so the answer means just what it will mean when pasted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from privclaim import progress
from privclaim.checks.accounts import Accounts, scope_of
from privclaim.checks.consistency import check_consistency
from privclaim.checks.guarantees import bracket_of
from privclaim.checks.subtotals import check_subtotals
from privclaim.load.claims import LoadedClaim, load_document
from privclaim.model import mechanisms as kinds
from privclaim.model.comparison import Calibration
from privclaim.model.figures import exactly
from privclaim.model.placement import Placed
from privclaim.model.result import CrossCheck
from privclaim.model.scalars import listed, quoted
from privclaim.pipeline import Settings, verify_loaded

Goal = Literal["noise", "steps"]

# `partition-selection` is left out: more noise lowers its ε but raises its δ, so there may be no least amount.
_NOISE_KEYS = {
    **dict.fromkeys(("gaussian", "discrete-gaussian"), "sigma"),
    **dict.fromkeys(("laplace", "discrete-laplace"), "scale"),
    **dict.fromkeys(("dp-sgd", "dp-ftrl"), "noise_multiplier"),
    "randomized-response": "noise_probability",
}
_PER_DECADE = 9000  # numbers with four significant digits
_NOISE_DECADES = 24
_MOST_STEPS = 10**12


class CannotCalibrateError(Exception):
    """The message says what to ask for instead."""


@dataclass(frozen=True)
class _Dial:
    """A key's possible values, numbered so that a higher number is more private."""

    key: str
    value_at: Callable[[int], Fraction]
    least: int
    start: int
    most: int
    remove: tuple[str, ...] = ()


def calibrate(loaded: LoadedClaim, wanted: str | None, goal: Goal, cross_check: CrossCheck) -> Calibration:
    label, placed = _chosen(loaded, wanted, goal)
    dial = _noise_dial(placed.mechanism) if goal == "noise" else _steps_dial(placed.mechanism)

    def with_value(position: int) -> LoadedClaim:
        return load_document(
            loaded.document.edited(placed.place, dial.key, exactly(dial.value_at(position)), dial.remove)
        )

    def holds_at(position: int) -> bool:
        progress.report(f"trying {dial.key} {exactly(dial.value_at(position))}")
        return _holds(with_value(position))

    position = _least_true(holds_at, dial)
    if position == dial.least:
        limit = exactly(dial.value_at(position))
        raise CannotCalibrateError(
            f"the guarantees hold even at `{dial.key}: {limit}`, so they do not limit {quoted(label)}"
        )
    value = None if position is None else dial.value_at(position)
    return Calibration(
        mechanism=label,
        key=dial.key,
        line=(loaded.document.position((*placed.place, dial.key)) or (None,))[0],
        value=None if value is None else int(value) if goal == "steps" else float(value),
        remove=dial.remove,
        result=verify_loaded(
            with_value(dial.most if position is None else position), Settings(cross_check=cross_check)
        ).result,
    )


def _holds(loaded: LoadedClaim) -> bool:
    assert loaded.claim.dp is not None
    if check_consistency(loaded) or any(check_subtotals(loaded)):
        return False
    accounts = Accounts(loaded, decide_only=True)
    for guarantee in loaded.claim.dp.guarantees:
        composed = accounts.at(scope_of(guarantee))
        if composed.cost.unbounded or bracket_of(guarantee, composed.account).upper > guarantee.claimed:
            return False
    return True


def _least_true(holds_at: Callable[[int], bool], dial: _Dial) -> int | None:
    """Gallop away from the written value until the answer is enclosed, then bisect."""
    step = max(1, abs(dial.start) // 4) if dial.most < 0 else _PER_DECADE // 32
    failing = holding = None
    position = min(max(dial.start, dial.least), dial.most)
    while failing is None or holding is None:
        if holds_at(position):
            holding, position = position, max(position - step, dial.least)
            if holding == dial.least:
                return holding
        else:
            failing, position = position, min(position + step, dial.most)
            if failing == dial.most:
                return None
        step *= 4
    while holding - failing > 1:
        middle = (holding + failing) // 2
        failing, holding = (failing, middle) if holds_at(middle) else (middle, holding)
    return holding


def _noise_dial(mechanism: kinds.Mechanism) -> _Dial:
    def value_at(position: int) -> Fraction:
        decade, digits = divmod(position, _PER_DECADE)
        return Fraction(1000 + digits, 1000) * Fraction(10) ** decade

    key = _NOISE_KEYS[mechanism.kind]
    written = getattr(mechanism, key) or Fraction(1, 2)
    decade = math.floor(math.log10(written))
    start = decade * _PER_DECADE + round(written / Fraction(10) ** decade * 1000) - 1000
    reach = _NOISE_DECADES * _PER_DECADE
    if isinstance(mechanism, kinds.RandomizedResponse):
        return _Dial(key, value_at, -reach, start, 0, ("epsilon",) if mechanism.epsilon is not None else ())
    return _Dial(key, value_at, -reach, start, reach)


def _steps_dial(mechanism: kinds.Mechanism) -> _Dial:
    key, start, remove = "count", mechanism.count, False
    if isinstance(mechanism, kinds.DpSgd):
        by_epochs = mechanism.steps is None and mechanism.sampling in ("shuffle", "fixed-order")
        key, start = "epochs" if by_epochs else "steps", mechanism.steps or math.ceil(mechanism.epochs or 1)
        remove = not by_epochs and mechanism.epochs is not None
    return _Dial(key, lambda position: Fraction(-position), -_MOST_STEPS, -start, -1, ("epochs",) * remove)


def _can_turn(mechanism: kinds.Mechanism, goal: Goal) -> bool:
    if isinstance(mechanism, kinds.DpSgd) and mechanism.history:
        return False
    return (
        mechanism.kind in _NOISE_KEYS
        if goal == "noise"
        else not isinstance(mechanism, kinds.PostProcessing | kinds.NonPrivate)
    )


def _chosen(loaded: LoadedClaim, wanted: str | None, goal: Goal) -> tuple[str, Placed]:
    """A mechanism answers to its name, its release's id, or that id and its position, as in `v1/2`."""
    candidates = []
    for release in loaded.releases:
        for placed in (each for outer in release.mechanisms for each in outer.walk()):
            if release.document is loaded.document and _can_turn(placed.mechanism, goal):
                positions = [str(step + 1) for step in placed.place[3:] if isinstance(step, int)]
                address = "/".join([release.release.id, *positions])
                candidates.append((placed.mechanism.name or address, address, release.release.id, placed))
    if not candidates:
        raise CannotCalibrateError(
            f"this file has no mechanism whose {goal} can be chosen. A `history` fixes both noise and steps."
        )
    matches = [each for each in candidates if wanted is None or wanted in each[:3]]
    if len(matches) == 1:
        return matches[0][0], matches[0][3]
    options = [address if label == wanted else label for label, address, _, _ in matches or candidates]
    problem = "there are several mechanisms" if matches else f"no mechanism called {quoted(wanted)} can be calibrated"
    raise CannotCalibrateError(
        f"{problem}. Choose with --mechanism: {listed(options[:20])}{', ...' if len(options) > 20 else '.'}"
    )
