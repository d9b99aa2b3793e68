"""Additive noise, thresholds and randomized response."""

import math
from fractions import Fraction
from typing import assert_never

from scipy.special import ndtr

from privclaim.accounting.numerics.floats import SLACK, TINY, Amount
from privclaim.accounting.plan.cost import Cost, Widening
from privclaim.accounting.primitives import noise
from privclaim.accounting.primitives.declared import ApproximateDP, ConcentratedDP
from privclaim.model import mechanisms as kinds
from privclaim.model.figures import exactly, plural, rounded_up
from privclaim.model.placement import Placed
from privclaim.model.sensitivity import Sensitivity, derived_sensitivity, uses_l2


def additive_cost(mechanism: kinds.AdditiveNoise, placed: Placed, widening: Widening) -> Cost:
    derived = derived_sensitivity(placed)
    if mechanism.sensitivity is not None:
        return _written(mechanism, Fraction(mechanism.sensitivity), derived, placed, widening)
    assert derived is not None, "validation requires the bounds"
    if uses_l2(mechanism):
        note = f"L2 sensitivity = √{exactly(derived.l2_squared)}, from {derived.derivation}"
    else:
        note = f"L1 sensitivity = {exactly(derived.l1)}, from {derived.derivation}"
    cost = (_derived(mechanism, derived, widening.units) if derived.l1 else Cost()).noting(note)
    if derived.is_rounded:
        cost = cost.noting("the range is rounded up").bounded_above("discrete noise on a range that is not whole")
    return cost


def _written(
    mechanism: kinds.AdditiveNoise,
    sensitivity: Fraction,
    derived: Sensitivity | None,
    placed: Placed,
    widening: Widening,
) -> Cost:
    size = widening.records(placed)
    shift, per_unit = sensitivity * size, sensitivity * placed.records
    cost = _shifted(mechanism, shift, 1)
    if derived and isinstance(mechanism, kinds.DiscreteGaussian) and per_unit < derived.l1:
        # One coordinate with this L2 shift does not dominate several with smaller shifts. Their ρ is the same.
        cost = Cost.of((ConcentratedDP((shift / mechanism.sigma) ** 2 / 2), 1))
        cost = cost.bounded_above("discrete Gaussian noise over many possible shifts")
    elif derived and (
        per_unit**2 > derived.l2_squared if isinstance(mechanism, kinds.Gaussian) else per_unit > derived.largest_step
    ):
        cost = cost.bounded_above("a written sensitivity that the bounds do not let one output reach")
    return cost if size == 1 else cost.noting(f"sensitivity = {exactly(sensitivity)} × {size:,} = {exactly(shift)}")


def _shifted(mechanism: kinds.AdditiveNoise, shift: Fraction, count: int) -> Cost:
    """`count` independent outputs, each moved by `shift`, which is whole for integer noise."""
    match mechanism:
        case kinds.Gaussian(sigma=sigma):
            return Cost.of((noise.Gaussian((shift / sigma) ** 2), count))
        case kinds.Laplace(scale=scale):
            return Cost.of((noise.Laplace(shift / scale), count))
        case kinds.DiscreteGaussian(sigma=sigma) if sigma > noise.MOST_DISCRETE_SIGMA or shift > 2**40:
            cost = Cost.of((ConcentratedDP((shift / sigma) ** 2 / 2), count))
            return cost.bounded_above("discrete noise too wide to list")
        case kinds.DiscreteGaussian(sigma=sigma):
            return Cost.of((noise.DiscreteGaussian(sigma, int(shift)), count))
        case kinds.DiscreteLaplace(scale=scale) if shift > noise.MOST_DISCRETE_SHIFT:
            return Cost.of((ApproximateDP(shift / scale), count)).bounded_above("discrete noise too wide to list")
        case kinds.DiscreteLaplace(scale=scale):
            return Cost.of((noise.DiscreteLaplace(scale, int(shift)), count))
    assert_never(mechanism)


def _derived(mechanism: kinds.AdditiveNoise, derived: Sensitivity, units: int) -> Cost:
    if isinstance(mechanism, kinds.Gaussian):
        return Cost.of((noise.Gaussian(derived.l2_squared * (units / mechanism.sigma) ** 2), 1))
    steps, remainder = divmod(derived.l1, derived.largest_step)
    if isinstance(mechanism, kinds.DiscreteGaussian) and (not derived.evenly_attained or (units > 1 and steps > 1)):
        rho = derived.l2_squared * (units / mechanism.sigma) ** 2 / 2
        return Cost.of((ConcentratedDP(rho), 1)).bounded_above("discrete Gaussian noise over many possible shifts")
    # For Laplace noise, piling a given L1 distance onto as few partitions as possible is the worst case.
    parts = [_shifted(mechanism, derived.largest_step * units, steps)]
    if remainder:
        parts.append(_shifted(mechanism, remainder * units, 1))
    together = Cost.composed(parts)
    cost = Cost(together.terms, together.upper_only)
    return cost if derived.evenly_attained else cost.bounded_above("a value range on both sides of 0 under `replace`")


def selection_cost(mechanism: kinds.PartitionSelection, placed: Placed, widening: Widening) -> Cost:
    partitions = placed.bounds.partitions_per_unit or placed.bounds.records_per_unit
    assert partitions is not None, "validation requires one of them"
    if placed.adjacency == "replace" and not placed.bounds.fixed_partition:
        partitions *= 2
    # A partition that only the changed units fill has a count of at most their number.
    margin = float((mechanism.threshold - widening.units) / mechanism.scale)
    shift = widening.units / mechanism.scale
    if mechanism.noise == "laplace":
        cost = Cost.of((noise.Laplace(shift), partitions))
        appears = math.exp(-margin) / 2 if margin >= 0 else 1 - math.exp(margin) / 2
    else:
        cost, appears = Cost.of((noise.Gaussian(shift**2), partitions)), float(ndtr(-margin))
    if (appears := appears * (1 + SLACK) + TINY) >= 1:
        return cost.without_bound("the threshold of `partition-selection` hides nothing")
    delta = -math.expm1(partitions * widening.units * math.log1p(-appears))
    note = f"the threshold spends δ = {rounded_up(delta)} over {plural(partitions, 'partition')}"
    return (
        Cost.of(*cost.terms, (ApproximateDP(Fraction(0), delta), 1)).noting(note).bounded_above("`partition-selection`")
    )


def response_cost(mechanism: kinds.RandomizedResponse, placed: Placed, widening: Widening) -> Cost:
    epsilon: Amount
    if mechanism.noise_probability is None:
        assert mechanism.epsilon is not None
        epsilon, notes = mechanism.epsilon, []
    else:
        epsilon = math.log1p(mechanism.categories * (1 / mechanism.noise_probability - 1))
        notes = [f"ε = {rounded_up(epsilon, 6)} between two categories"]
    if (records := widening.records(placed)) > 1:
        notes.append(f"composed over {records:,} records, each randomized on its own")
    if not epsilon:
        return Cost()
    return Cost.of(
        (noise.RandomizedResponse(mechanism.categories, epsilon, placed.adjacency == "zero-out"), records)
    ).noting(*notes)
