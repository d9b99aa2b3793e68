"""Privacy profiles from their definitions, in 40 digits. Nothing here comes from the product."""

import math
from collections import Counter

import mpmath as mp

mp.mp.dps = 40


def epsilon_at(profile, delta, most=1e4):
    """The least ε ≥ 0 with profile(ε) ≤ δ."""
    low, high = mp.mpf(0), mp.mpf(most)
    if profile(low) <= delta:
        return 0.0
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if profile(middle) > delta else (low, middle)
    return float(high)


def gaussian(mu):
    """Valid for negative ε too."""
    mu = mp.mpf(mu)
    return lambda epsilon: mp.ncdf(mu / 2 - epsilon / mu) - mp.exp(epsilon) * mp.ncdf(-mu / 2 - epsilon / mu)


def laplace(shift):
    def profile(epsilon):
        return max(0, 1 - mp.exp(epsilon if epsilon < -shift else (epsilon - shift) / 2))

    return profile


def after_laplace(shift, profile):
    """A symmetric profile composed with one Laplace release, by integrating over the latter's loss."""
    shift = mp.mpf(shift)

    def composed(epsilon):
        with mp.workdps(20):
            kinks = sorted({-shift, shift, *(min(max(epsilon + k, -shift), shift) for k in profile.kinks)})
            between = mp.quad(lambda loss: mp.exp((loss - shift) / 2) / 4 * profile(epsilon - loss), kinks)
            return between + (profile(epsilon - shift) + mp.exp(-shift) * profile(epsilon + shift)) / 2

    return composed


def two_laplace(first, second):
    inner = laplace(mp.mpf(second))
    inner.kinks = (-second, second)
    return after_laplace(first, inner)


def mixtures(p, q):
    """One draw from mixtures of unit Gaussians, each a list of (weight, mean), whose ratio rises with the output."""

    def loss(x):
        return mp.log(sum(w * mp.npdf(x, m) for w, m in p) / sum(w * mp.npdf(x, m) for w, m in q))

    def threshold(target):
        low, high = mp.mpf(-200), mp.mpf(200)
        for _ in range(45):
            middle = (low + high) / 2
            low, high = (middle, high) if loss(middle) < target else (low, middle)
        return low

    def tail(mixture, x, sign):
        return sum(w * mp.ncdf(sign * (m - x)) for w, m in mixture)

    def profile(epsilon):
        up, down = threshold(epsilon), threshold(-epsilon)
        forward = tail(p, up, 1) - mp.exp(epsilon) * tail(q, up, 1)
        return max(forward, tail(q, down, -1) - mp.exp(epsilon) * tail(p, down, -1))

    return profile


def binomial_shifts(group, rate, shift):
    rate = mp.mpf(rate)
    return [(math.comb(group, k) * rate**k * (1 - rate) ** (group - k), k * mp.mpf(shift)) for k in range(group + 1)]


def response(epsilon, delta=0):
    """The pair behind an (ε, δ) black box, as outcomes (P, Q)."""
    likely = (1 - mp.mpf(delta)) / (1 + mp.exp(-mp.mpf(epsilon)))
    unlikely = likely * mp.exp(-mp.mpf(epsilon))
    return [(likely, unlikely), (unlikely, likely), (mp.mpf(delta), 0), (0, mp.mpf(delta))]


def integer_noise(weight, shift, reach):
    outputs = range(-reach, reach + shift + 1)
    total = sum(weight(mp.mpf(x)) for x in range(-2 * reach, 2 * reach))
    return [(weight(mp.mpf(x - shift)) / total, weight(mp.mpf(x)) / total) for x in outputs]


def product(*pairs):
    """Every combination of outcomes, with those of equal likelihood ratio added together."""
    outcomes = [(mp.mpf(1), mp.mpf(1))]
    for pair in pairs:
        p_of, q_of = Counter(), Counter()
        for p, q in ((a * c, b * d) for a, b in outcomes for c, d in pair):
            key = mp.nstr(p / q, 25) if q else "infinite"
            p_of[key] += p
            q_of[key] += q
        outcomes = [(p_of[key], q_of[key]) for key in p_of]
    return outcomes


def sampled(pair, rate):
    return [((1 - mp.mpf(rate)) * q + mp.mpf(rate) * p, q) for p, q in pair]


def finite(pair, mu=0):
    """The profile of a finite pair, optionally composed with a Gaussian release."""

    def one_way(outcomes, epsilon):
        if not mu:
            factor = mp.exp(epsilon)
            return sum(max(0, p - factor * q) for p, q in outcomes)
        return sum(p * (gaussian(mu)(epsilon - mp.log(p / q)) if q else 1) for p, q in outcomes if p)

    return lambda epsilon: max(one_way(pair, epsilon), one_way([(q, p) for p, q in pair], epsilon))
