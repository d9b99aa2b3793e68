"""DP-SGD under each sampler, and DP-FTRL."""

import math
from dataclasses import replace
from fractions import Fraction

from privclaim.accounting.numerics.floats import Amount
from privclaim.accounting.plan.cost import Cost, Widening
from privclaim.accounting.plan.groups import widened
from privclaim.accounting.primitives.base import Primitive
from privclaim.accounting.primitives.noise import Gaussian
from privclaim.accounting.primitives.sgd import (
    MOST_SAMPLED_GROUP,
    FixedSizeGaussian,
    PoissonGaussian,
    TruncatedPoissonGaussian,
)
from privclaim.model.figures import exactly, plural
from privclaim.model.mechanisms import DpFtrl, DpSgd
from privclaim.model.placement import Placed
from privclaim.model.schedule import Schedule, drawn_share, passes_of, schedule_of

_DOUBLED = "`replace` doubles the sensitivity of a clipped contribution"


def poisson_cost(mu_squared: Amount, rate: Amount, records: int, steps: int, *, replaced: bool = False) -> Cost:
    if rate == 1 or records > MOST_SAMPLED_GROUP:
        cost = Cost.of((Gaussian(mu_squared * (records * (1 + replaced)) ** 2), steps))
        return cost if rate == 1 else cost.bounded_above("a sampled group too large to amplify")
    return Cost.of((PoissonGaussian(mu_squared, rate, records, replaced), steps))


def sgd_cost(sgd: DpSgd, placed: Placed, widening: Widening) -> Cost:
    schedule = schedule_of(sgd, placed.histories)
    records, replaced = widening.records(placed), placed.adjacency == "replace"
    shift = 2 if sgd.microbatching else 1
    notes = [*schedule.derivations, *["microbatching doubles the sensitivity"] * sgd.microbatching]

    if sgd.sampling == "poisson" or (widening.as_poisson and sgd.sampling != "truncated-poisson"):
        phases = (
            poisson_cost((shift / phase.noise_multiplier) ** 2, phase.rate, records, phase.steps, replaced=replaced)
            for phase in schedule.phases
        )
        cost = replace(Cost.composed(phases), parts=())
        notes += [_DOUBLED] * replaced + [f"each of {records:,} records is sampled on its own"] * (records > 1)
    elif sgd.sampling in ("shuffle", "fixed-order"):
        cost = _unsampled(sgd, schedule, shift * (1 + replaced), records)
        notes += [_DOUBLED] * replaced
    else:
        cost = widened(_displacing(sgd, schedule, shift, replaced), records)
    if sgd.microbatching and (replaced or sgd.sampling != "poisson"):
        cost = cost.bounded_above("microbatching")
    if records * widening.widened_later > _room(sgd, schedule):
        cost = cost.bounded_above("a group too large for one batch")
    return replace(cost, derivations=(*notes, *cost.derivations))


def _unsampled(sgd: DpSgd, schedule: Schedule, shift: int, records: int) -> Cost:
    """Each pass is one Gaussian release. At worst all the records share a batch."""
    passes = passes_of(sgd, schedule)
    cost = Cost.of(*((Gaussian((shift * records / noise) ** 2), count) for noise, count in passes.by_noise.items()))
    cost = cost.noting(f"no amplification: {plural(sum(passes.by_noise.values()), 'pass', 'passes')} over the data")
    if records > 1:
        cost = cost.noting(f"widened to {records:,} records in one batch")
    if sgd.sampling == "shuffle":
        return cost.bounded_above("`shuffle`")
    return cost if passes.certain else cost.bounded_above("an order of batches that is not known exactly")


def _room(sgd: DpSgd, schedule: Schedule) -> float:
    """The most records that one step can see, as far as the claim says."""
    if sgd.dataset_size is None:
        return math.inf if sgd.sampling == "poisson" else sgd.batch_size or math.inf
    if sgd.sampling == "poisson":
        return sgd.dataset_size
    return sgd.batch_size or math.ceil(sgd.dataset_size * min(phase.rate for phase in schedule.phases))


def _displacing(sgd: DpSgd, schedule: Schedule, shift: int, replaced: bool) -> Cost:
    def step(noise: Fraction, rate: Fraction) -> Primitive:
        mu_squared = (shift / noise) ** 2
        if sgd.sampling == "fixed-size":
            share = drawn_share(sgd, rate)
            return FixedSizeGaussian(mu_squared, share) if share < 1 else Gaussian(4 * mu_squared)
        assert sgd.dataset_size is not None
        assert sgd.max_batch_size is not None
        return TruncatedPoissonGaussian(mu_squared, rate, sgd.dataset_size, sgd.max_batch_size, replaced)

    cost = Cost.of(*((step(phase.noise_multiplier, phase.rate), phase.steps) for phase in schedule.phases))
    if sgd.sampling == "fixed-size":
        cost = cost.noting("a drawn record displaces another, which doubles the sensitivity")
        if any(drawn_share(sgd, phase.rate) > phase.rate for phase in schedule.phases):
            cost = cost.noting(f"rate = {sgd.batch_size:,} / {sgd.dataset_size:,}, since every batch is full")
    return cost.bounded_above(f"`{sgd.sampling}`")


def ftrl_cost(ftrl: DpFtrl, placed: Placed, widening: Widening) -> Cost:
    cost, squared = Cost(), ftrl.squared_sensitivity
    if squared is None:
        assert ftrl.bands is not None
        assert ftrl.participations is not None
        assert ftrl.min_separation is not None
        if ftrl.min_separation >= ftrl.bands or ftrl.participations == 1:
            squared, how = Fraction(ftrl.participations), "participations never share a band"
        else:
            squared, how = Fraction(ftrl.participations**2), "participations can share a band"
            cost = cost.bounded_above("overlapping bands")
        cost = cost.noting(f"squared sensitivity = {exactly(squared)}, as {how}")
    if placed.adjacency == "replace":
        squared, cost = 4 * squared, cost.noting(_DOUBLED)
    return widened(replace(cost, terms=((Gaussian(squared / ftrl.noise_multiplier**2), 1),)), widening.records(placed))
