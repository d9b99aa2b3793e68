"""An upper bound on the privacy profile δ(ε), and everything that is read from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from privclaim.accounting.numerics.floats import ROUNDOFF, SLACK, Array
from privclaim.accounting.numerics.hull import Indices, hull

_UP = 1 + 16 * ROUNDOFF


def _chord(left: Array, right: Array, delta_left: Array, delta_right: Array, epsilon: Array) -> Array:
    """The straight line in e^ε between two points. δ is convex in e^ε, so it lies below."""
    line: Array = delta_right + (delta_left - delta_right) * np.expm1(epsilon - right) / np.expm1(left - right)
    return line


@dataclass(frozen=True)
class Profile:
    """Points (ε, δ) that all hold. ε rises from 0, and δ never rises."""

    epsilons: Array
    deltas: Array

    @classmethod
    def through(cls, epsilons: Array, deltas: Array) -> "Profile":
        """From valid points with ε ≥ 0, in any order. A point that is not a number bounds nothing, and is dropped."""
        usable = np.isfinite(epsilons) & (deltas < 1)
        epsilons, deltas = epsilons[usable], deltas[usable]
        if not len(epsilons):
            return cls(np.zeros(1), np.ones(1))
        order = np.argsort(epsilons, kind="stable")
        epsilons, deltas = epsilons[order], np.minimum.accumulate(deltas[order])
        if epsilons[0] > 0:
            at_zero = min(1.0, (deltas[0] - (1 - deltas[0]) * math.expm1(-epsilons[0])) * _UP)
            epsilons, deltas = np.append(0.0, epsilons), np.append(at_zero, deltas)
        distinct = np.append(epsilons[1:] > epsilons[:-1], True)
        return cls(epsilons[distinct], deltas[distinct])

    @classmethod
    def best(cls, profiles: Sequence["Profile"]) -> "Profile":
        """Several bounds on one mechanism, merged."""
        epsilons = np.concatenate([profile.epsilons for profile in profiles])
        return cls.through(epsilons, np.concatenate([profile.deltas for profile in profiles]))._convex()

    @classmethod
    def worst(cls, profiles: Sequence["Profile"]) -> "Profile":
        """One bound on several mechanisms, or on both directions of one."""
        if len(profiles) == 1:
            return profiles[0]
        epsilons = np.unique(np.concatenate([profile.epsilons for profile in profiles]))
        return cls.through(epsilons, np.max([profile.delta(epsilons) for profile in profiles], axis=0))

    def symmetric(self) -> "Profile":
        """Tightened at ε = 0, which is allowed once the bound covers both directions."""
        deltas = self.deltas.copy()
        deltas[0] = min(deltas[0], 1 - 2 * self._equal_error_rate() + 4 * ROUNDOFF)
        return Profile.through(self.epsilons, deltas)._convex()

    def delta(self, epsilons: Array) -> Array:
        if len(self.epsilons) == 1:
            return np.full(len(epsilons), self.deltas[0])
        epsilons = np.minimum(epsilons, self.epsilons[-1])
        right = np.maximum(np.searchsorted(self.epsilons, epsilons), 1)
        left = right - 1
        return _UP * _chord(self.epsilons[left], self.epsilons[right], self.deltas[left], self.deltas[right], epsilons)

    def epsilon(self, delta: float) -> float:
        """The least ε at which the bound is at most δ."""
        delta *= 1 - 4 * ROUNDOFF
        right = int(np.searchsorted(-self.deltas, -delta))
        if right == len(self.deltas):
            return math.inf
        if right == 0:
            return 0.0
        share = (delta - self.deltas[right]) / (self.deltas[right - 1] - self.deltas[right]) * (1 - SLACK)
        step = self.epsilons[right - 1] - self.epsilons[right]
        return float(self.epsilons[right] + math.log1p(share * math.expm1(step))) * _UP

    def tpr(self, fpr: float) -> float:
        """1 − f(α): no attack has a higher true-positive rate at this false-positive rate."""
        if fpr == 0:
            return float(self.deltas[-1])
        direct = self.deltas + np.exp(np.minimum(self.epsilons + math.log(fpr), 0))
        mirrored = np.exp(-self.epsilons) * (self.deltas + fpr) - np.expm1(-self.epsilons)
        return min(1.0, float(min(direct.min(), mirrored.min())) * (1 + SLACK))

    def mu(self, tail: float) -> float:
        """The least μ whose Gaussian curve lies below f wherever both error rates are at least `tail`, or equal.

        The curve is symmetric, so α up to the equal error rate is enough. That range is shared out among the
        lines of the points. G is convex, so a line that clears it at both ends of its share clears it between.
        """
        equal = self._equal_error_rate()
        if equal <= tail:
            return float(-2 * ndtri(equal)) * (1 + SLACK)
        epsilons = self.epsilons[self.epsilons < 700]
        deltas = self.deltas[: len(epsilons)]
        slopes = np.exp(epsilons)
        corners = (deltas[:-1] - deltas[1:]) / (slopes[:-1] * np.expm1(epsilons[1:] - epsilons[:-1]))
        corners = np.maximum.accumulate(corners[::-1])[::-1]
        ends = np.concatenate([[equal], np.minimum(np.maximum(corners, tail), equal), [tail]])
        used = np.flatnonzero(ends[:-1] > ends[1:])
        fpr = np.array([ends[used], ends[used + 1]])
        tpr = np.minimum((deltas[used] + slopes[used] * fpr) * _UP, 1)
        return float((ndtri(tpr) - ndtri(fpr)).max()) * (1 + SLACK) + 1e-14

    def _equal_error_rate(self) -> float:
        odds = np.exp(-self.epsilons)
        return float(((1 - self.deltas) * odds / (1 + odds)).max()) * (1 - 16 * ROUNDOFF)

    def _convex(self) -> "Profile":
        epsilons, deltas = self.epsilons, self.deltas

        def is_inside(left: Indices, middle: Indices, right: Indices) -> NDArray[np.bool_]:
            chord = _chord(epsilons[left], epsilons[right], deltas[left], deltas[right], epsilons[middle])
            return deltas[middle] >= chord * (1 - 4 * ROUNDOFF)

        corners = hull(len(epsilons), is_inside)
        return Profile(epsilons[corners], deltas[corners])
