"""Mechanisms that hold others. `cost_of` is passed in, since it is they that it dispatches to."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from privclaim.accounting.composites import BestOf, Subsampled, WorstOf
from privclaim.accounting.numerics.floats import SLACK, Amount, log_complement
from privclaim.accounting.plan.cost import Cost, Widening
from privclaim.accounting.plan.groups import widened
from privclaim.accounting.plan.training import poisson_cost
from privclaim.accounting.primitives.base import Primitive, Terms, leak_of
from privclaim.accounting.primitives.noise import Gaussian, Laplace
from privclaim.accounting.primitives.terms import dominates, merged, repeated, sole
from privclaim.model import mechanisms as kinds
from privclaim.model.figures import plural, rounded_up
from privclaim.model.placement import Placed

CostOf = Callable[[Placed, Widening], Cost]


def sequence_cost(placed: Placed, widening: Widening, cost_of: CostOf) -> Cost:
    return Cost.composed(cost_of(child, widening) for child in placed.children())


def parallel_cost(parallel: kinds.Parallel, placed: Placed, widening: Widening, cost_of: CostOf) -> Cost:
    # Several units need not share their parts, so the group is widened as a whole, after the worst parts are found.
    one_unit = replace(widening, units=1, widened_later=widening.widened_later * widening.units)
    inner = sequence_cost(placed, one_unit, cost_of)
    parts: Counter[Terms] = Counter()
    for child, part in zip(parallel.mechanisms, inner.parts, strict=True):
        parts[part.terms] += child.parts or 1
    moves = placed.adjacency == "replace" and not parallel.fixed_partition
    touched = min(parallel.max_parts * (1 + moves), parts.total())
    terms, is_evident = _worst_parts(parts, touched)
    cost = replace(inner, terms=terms).noting(f"the costliest {touched:,} of {plural(parts.total(), 'part')}")
    if touched > parallel.max_parts:
        cost = cost.noting("a replacement can leave some parts and enter others").bounded_above(
            "`parallel` under `replace`"
        )
    if not is_evident:
        cost = cost.bounded_above("parallel parts of which none is evidently the worst")
    if touched > 1 and not all(each.per_unit or each.bounds.records_per_unit in (None, 1) for each in placed.walk()):
        cost = cost.bounded_above("records shared among parallel parts")
    if touched > 1 and any(each.bounds.partitions_per_unit for each in placed.walk()):
        cost = cost.bounded_above("partitions shared among parallel parts")
    if widening.units > 1 and all(isinstance(sole(part), Laplace) for part in parts):
        # Laplace noise is least private when the shifts are piled onto the same parts.
        piled = [(widened(Cost(((primitive, 1),)), widening.units).terms[0][0], count) for primitive, count in terms]
        return replace(cost, terms=merged(piled)).noting(f"widened {widening.units:,} times by group privacy")
    return widened(cost, widening.units)


def _worst_parts(parts: Counter[Terms], wanted: int) -> tuple[Terms, bool]:
    """The composition of the worst `wanted` parts, and whether they could be named."""
    chosen: list[tuple[Primitive, int]] = []
    left = Counter(parts)
    while wanted:
        worst = next(iter(left))
        for part in left:
            worst = part if dominates(part, worst) else worst
        if wanted < left.total() and not all(dominates(worst, part) for part in left):
            return merged([*chosen, (WorstOf(tuple(sorted(left.items(), key=repr)), wanted), 1)]), False
        taken = min(wanted, left.pop(worst))
        chosen += repeated(worst, taken)
        wanted -= taken
    return merged(chosen), True


def subsampled_cost(sample: kinds.Subsampled, placed: Placed, widening: Widening, cost_of: CostOf) -> Cost:
    inner = sequence_cost(placed, widening, cost_of)
    if sample.rate == 1 or not inner.terms:
        return inner
    if placed.adjacency != "add-remove" and inner.declared:
        return inner.noting("no amplification: a black box is amplified under `add-remove` only")
    draws = widening.units
    if not (placed.per_unit or widening.one_record):
        draws *= max(each.bounds.records_per_unit or 1 for each in placed.walk())
    hides_absence = _hides_absence(placed)

    if hides_absence and isinstance(whole := sole(inner.terms), Gaussian):
        one_draw = replace(widening, units=1, one_record=widening.one_record or not placed.per_unit)
        single = whole if draws == 1 else sole(sequence_cost(placed, one_draw, cost_of).terms)
        if isinstance(single, Gaussian) and single.mu_squared * draws**2 == whole.mu_squared:
            step = poisson_cost(single.mu_squared, sample.rate, draws, 1)
            return replace(inner, terms=step.terms, upper_only=inner.upper_only + step.upper_only)

    rate: Amount = sample.rate
    cost = inner
    if draws > 1:
        rate = -math.expm1(draws * log_complement(sample.rate)) * (1 + SLACK)
        note = f"at least one of {draws:,} is drawn with probability {rounded_up(min(rate, 1))}"
        cost = cost.noting(note).bounded_above("a sampled group")
        if rate >= 1:
            return cost
    if not hides_absence:
        cost = cost.noting(f"under `{placed.adjacency}` the sample may show, so it lowers only δ")
    if not hides_absence or sole(inner.terms) is None:
        cost = cost.bounded_above("`subsampled`")
    return replace(cost, terms=((Subsampled(inner.terms, rate, hides_absence), 1),))


def _hides_absence(placed: Placed) -> bool:
    """Whether a record that is left out of the sample is indistinguishable from the neighbour's."""
    if placed.adjacency == "zero-out":
        # A null record adds nothing to a sum, just as an absent one does. Other mechanisms can count it.
        return all(
            isinstance(each.mechanism, kinds.AdditiveNoise | kinds.Container | kinds.PostProcessing)
            for each in placed.walk()
        )
    return placed.adjacency == "add-remove"


def best_of_cost(search: kinds.BestOf, placed: Placed, widening: Widening, cost_of: CostOf) -> Cost:
    inner, trials = sequence_cost(placed, widening, cost_of).bounded_above("`best-of`"), search.trials
    if trials.distribution == "fixed":
        return replace(inner, terms=repeated(inner.terms, int(trials.mean))).noting(
            f"all {plural(int(trials.mean), 'trial')} compose"
        )
    if not inner.terms:
        return inner
    if leak_of(inner.terms):
        return inner.without_bound("`best-of` with a random number of trials has no bound for mechanisms that spend δ")
    shape = {"poisson": None, "logarithmic": 0, "geometric": 1}[trials.distribution]
    return replace(inner, terms=((BestOf(inner.terms, trials.mean, shape), 1),))
