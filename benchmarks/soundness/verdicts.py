"""Claims a figure just under that of the worst neighbours, and one just over it, and checks both verdicts."""

import math
from dataclasses import dataclass

import privclaim

from .reference import figure, has_closed_form

PEER_ERROR, CLOSED_FORM_ERROR, LOOSENESS = 1e-3, 1e-7, 5e-3


@dataclass
class Outcome:
    reference: str
    ratio: float | None
    """Our upper bound over the reference."""
    statuses: tuple[str, str]
    """Of a figure just too small, and of one just large enough."""
    complaints: list[str]


def verified(case, figures, cross_check):
    guarantees = [case.guarantee | {case.key: each} for each in figures]
    return privclaim.verify(case.claim | {"dp": case.claim["dp"] | {"guarantees": guarantees}}, cross_check).dp


def checked(case, *figures):
    """Without the second engine, which could hide a fault in the first."""
    return verified(case, figures, "never").guarantees


def second_opinion(case):
    return verified(case, [1], "auto").cross_checks


def compared(case):
    most = 1 if case.key == "tpr" else 1e9
    upper = checked(case, most)[0].upper
    upper = math.inf if upper is None else upper
    is_closed = all(has_closed_form(world, case.guarantee) for world in case.worlds)
    error = CLOSED_FORM_ERROR if is_closed else PEER_ERROR
    truth = 0
    for world in case.worlds:
        # dp-accounting errs upwards, so its grid is refined only while that could explain a difference.
        for width in 4e-3, 1e-3, 2e-4, 4e-5, 1e-5:
            if (found := float(figure(world, case.guarantee, width))) * (1 - error / 4) <= upper:
                break
        truth = max(truth, found)

    false, true = checked(case, min(truth * (1 - error), most), min(truth * (1 + error), most))
    complaints = []
    if false.status == "holds" and truth:
        complaints.append(f"a false claim holds: {false.upper} against {truth}")
    if true.status == "refuted" and truth < most:
        complaints.append(f"a true claim is refuted: {true.lower} against {truth}")
    if case.is_tight and upper > truth * (1 + LOOSENESS) + 1e-6:
        complaints.append(f"the bound is loose: {upper} against {truth}")
    ratio = false.upper / truth if truth and false.upper is not None else None
    return Outcome("closed form" if is_closed else "dp-accounting", ratio, (false.status, true.status), complaints)
