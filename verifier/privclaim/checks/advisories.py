"""Warnings about guarantees that may be true and still say little."""

from collections.abc import Iterator

from privclaim.load.claims import LoadedClaim
from privclaim.model.dp import DifferentialPrivacy
from privclaim.model.figures import exactly, roughly, rounded_up
from privclaim.model.guarantees import EpsilonGuarantee
from privclaim.model.mechanisms import DpSgd
from privclaim.model.result import DpResult, Finding

LARGE_EPSILON = 10


def advise(loaded: LoadedClaim, dp: DifferentialPrivacy) -> Iterator[Finding]:
    document, population = loaded.document, _population(loaded, dp)
    if dp.accountant == "gdp-clt":
        message = "`gdp-clt` is an approximation, and can understate the privacy loss"
        yield document.finding("approximate-accountant", message, "Report the recomputed figure.", ("dp", "accountant"))
    for index, guarantee in enumerate(dp.guarantees):
        if not isinstance(guarantee, EpsilonGuarantee):
            continue
        place = ("dp", "guarantees", index)
        if guarantee.delta * population >= 1:
            message = (
                f"δ = {exactly(guarantee.delta)} among {population:,} units allows "
                f"{roughly(guarantee.delta * population, 3)} of them, on average, to be exposed outright"
            )
            remedy = f"State the guarantee at a δ well below 1/{population}."
            yield document.finding("delta-too-large", message, remedy, (*place, "delta"))
        if guarantee.epsilon > LARGE_EPSILON:
            message = f"ε = {exactly(guarantee.epsilon)} is over {LARGE_EPSILON}, and by itself rules out very little"
            remedy = "Claim μ or an attack rate as well, or add noise."
            yield document.finding("epsilon-large", message, remedy, (*place, "epsilon"))


def advise_on_curve(loaded: LoadedClaim, dp: DpResult) -> Iterator[Finding]:
    """A claim that names no ε can imply a large one."""
    total = dp.releases[-1].cumulative
    if total and (total.epsilon or 0) > LARGE_EPSILON and not any("epsilon" in each.claimed for each in dp.guarantees):
        figure = f"{rounded_up(total.epsilon or 0)} at δ = {exactly(total.delta)}"
        message = f"the recomputed ε is {figure}, which is over {LARGE_EPSILON}"
        remedy = "Look at the attack rates before you rely on this claim."
        yield loaded.document.finding("epsilon-large", message, remedy, ("dp", "guarantees"))


def advice_not_given(loaded: LoadedClaim, dp: DifferentialPrivacy) -> Iterator[str]:
    spends_delta = any(isinstance(guarantee, EpsilonGuarantee) and guarantee.delta for guarantee in dp.guarantees)
    if spends_delta and not _population(loaded, dp):
        yield "whether δ is small enough for the number of units: the claim gives no `population`"


def _population(loaded: LoadedClaim, dp: DifferentialPrivacy) -> int:
    """As written, or else the least that a training set implies. 0 when nothing is known."""
    return dp.population or max(
        (
            placed.mechanism.dataset_size // placed.records
            for placed, _ in loaded.mechanisms()
            if isinstance(placed.mechanism, DpSgd) and placed.mechanism.dataset_size
        ),
        default=0,
    )
