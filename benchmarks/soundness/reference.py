"""The privacy of concrete neighbours, from closed forms and dp-accounting. Nothing here comes from privclaim.

A *world* is one concrete pair of neighbours: a list of (run, count), all independent.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from dp_accounting import NeighboringRelation, get_epsilon_gaussian
from dp_accounting.pld import pld_pmf
from dp_accounting.pld import privacy_loss_distribution as plds
from scipy.stats import norm


class OutOfReachError(Exception):
    """The figure is lost in dp-accounting's round-off."""


@dataclass(frozen=True)
class Normal:
    mu: float


@dataclass(frozen=True)
class Builtin:
    """A mechanism that dp-accounting has a constructor for."""

    name: str
    keys: dict
    pure: float = math.inf

    def distribution(self, width):
        return getattr(plds, f"from_{self.name}_mechanism")(**self.keys, value_discretization_interval=width)


@dataclass(frozen=True)
class Table:
    """The probability of each output with the unit, and without. `pure` is the ε at δ = 0, if that is known."""

    p: np.ndarray
    q: np.ndarray
    pure: float | None = None

    def distribution(self, width):
        return plds.PrivacyLossDistribution(_one_way(self.p, self.q, width), _one_way(self.q, self.p, width))


def _one_way(p, q, width):
    finite = (p > 1e-22) & (q > 0)
    infinite, p, q = p[~finite].sum(), p[finite], q[finite]
    order = np.argsort(q / p)
    p, q, losses = p[order], q[order], np.log(p / q)[order]
    low, high = math.floor(losses[-1] / width) - 1, math.ceil(losses[0] / width) + 1
    epsilons = np.arange(low, high + 1) * width
    above = np.searchsorted(-losses, -epsilons)
    deltas = infinite + np.append(0, p.cumsum())[above] - np.exp(epsilons) * np.append(0, q.cumsum())[above]
    deltas = np.minimum.accumulate(np.clip(deltas, 0, 1))
    return pld_pmf.create_pmf_pessimistic_connect_dots_fixed_gap(width, low, high, deltas)


def relation(adjacency):
    return NeighboringRelation.REPLACE_ONE if adjacency == "replace" else NeighboringRelation.ADD_OR_REMOVE_ONE


def is_gaussian(world):
    return all(isinstance(run, Normal) for run, _ in world)


def _mu(world):
    return math.sqrt(sum(run.mu**2 * count for run, count in world if isinstance(run, Normal)))


def has_closed_form(world, guarantee):
    if guarantee.get("delta") == 0:
        return all(getattr(run, "pure", None) not in (None, math.inf) for run, _ in world)
    return is_gaussian(world)


def figure(world, guarantee, width):
    """The world's ε, μ, ρ or TPR. Without a closed form it lies above the truth, by less on a finer grid."""
    if guarantee.get("delta") == 0:
        return sum(run.pure * count for run, count in world)
    if is_gaussian(world):
        mu = _mu(world)
        if "delta" in guarantee:
            return get_epsilon_gaussian(1 / mu, guarantee["delta"])
        if "fpr" in guarantee:
            return norm.cdf(norm.ppf(guarantee["fpr"]) + mu)
        return mu if "tail" in guarantee else mu**2 / 2
    composed = _composed(world, width)
    if "delta" in guarantee:
        return composed.get_epsilon_for_delta(guarantee["delta"])
    reach = composed.get_epsilon_for_delta(composed.get_delta_for_epsilon(math.inf) + 1e-9)
    epsilons = np.arange(0, min(reach, 15) + 2 * width, width)  # no rate is under e^−15
    slopes, deltas = np.exp(epsilons), composed.get_delta_for_epsilon(epsilons)
    if "fpr" in guarantee:
        return min(1.0, (deltas + slopes * guarantee["fpr"]).min())
    # The curve's corners, then its two ends: the tail, and the point where both error rates are equal.
    tail, equal = guarantee["tail"], ((1 - deltas) / (1 + slopes)).max()
    if equal < 1e-6:
        raise OutOfReachError
    fprs = -np.diff(deltas) / np.diff(slopes)
    inside = (tail <= fprs) & (fprs <= equal)
    gaps = norm.ppf((deltas[1:] + slopes[1:] * fprs)[inside]) - norm.ppf(fprs[inside])
    at_tail = norm.ppf((deltas + slopes * tail).min()) - norm.ppf(tail) if tail < equal else 0
    return max(gaps.max(initial=0), at_tail, -2 * norm.ppf(equal))


def _composed(world, width):
    parts = [(run.distribution(width), count) for run, count in world if not isinstance(run, Normal)]
    if mu := _mu(world):
        parts.append((plds.from_gaussian_mechanism(1 / mu, value_discretization_interval=width), 1))
    # Mixing a distribution with itself makes it dense. A sparse one would first compute size ** count.
    powers = (part.compute_mixture(part, 0.5).self_compose(count) for part, count in parts)
    return reduce(lambda first, second: first.compose(second), powers)
