"""One pair's loss on a grid of width h: a distribution that is no more private, and a test that is no stronger."""

import math
from dataclasses import dataclass

import numpy as np

from privclaim.accounting.numerics.floats import ROUNDOFF, TINY, Array
from privclaim.accounting.numerics.pairs import Pair


@dataclass(frozen=True)
class Cells:
    """Entry i belongs to the loss (start + i)·h, the left edge of its cell. The whole is repeated `count` times."""

    start: int
    count: int
    upper: Array
    """At least the probabilities of a loss that dominates the true one."""
    hits: Array
    """At most each cell's probability under P."""
    alarms: Array
    """At least each cell's probability under Q, times e^(left edge)."""
    log_kept: float
    """At most log P(the upper loss is finite), over all repetitions."""
    log_finite: float
    """log P(the true loss is finite), over all repetitions."""
    drift: float
    """How far round-off can have moved the summed loss."""

    def followed_by(self, other: "Cells") -> "Cells":
        """Two single runs as one. Sums of positive products keep their relative accuracy."""
        error = ROUNDOFF * (4 + min(len(self.upper), len(other.upper)))
        return Cells(
            self.start + other.start,
            1,
            np.convolve(self.upper, other.upper) * (1 + error) + TINY,
            np.convolve(self.hits, other.hits) * (1 - error),
            np.convolve(self.alarms, other.alarms) * (1 + error) + TINY,
            self.log_kept + other.log_kept,
            self.log_finite + other.log_finite,
            self.drift + other.drift,
        )


def discretise(pair: Pair, count: int, span: tuple[float, float], width: float) -> Cells:
    """Cut the loss into cells that cover `span`."""
    # The margin keeps an atom at either end inside, whichever way the division rounds.
    start = math.floor(span[0] / width - 1e-3)
    stop = math.floor(span[1] / width + 1e-3) + 1
    edges = np.arange(start - 1, stop + 2, dtype=np.float64) * width
    edges[0], edges[-1] = -math.inf, math.inf
    masses = pair.masses(edges)
    blur = masses.blur + 8 * ROUNDOFF * max(-start, stop) * width

    p_most = masses.p + masses.p_error
    below, p, beyond = float(p_most[0]), p_most[1:-1], float(p_most[-1])
    q, q_error = masses.q[1:-1], masses.q_error[1:-1]
    growth = np.exp(np.minimum(edges[1:-2], 705))
    rounding = blur + 8 * ROUNDOFF

    # This split keeps the cell's mass under both P and Q, so the true pair is a post-processing of the result.
    moved = (p * (1 + rounding) - (q - q_error) * growth * (1 - rounding)) / -math.expm1(-width)
    moved = np.minimum(np.maximum(moved, 0), p)
    upper = np.empty(len(p) + 1)
    upper[:-1], upper[-1] = p - moved, 0
    upper[1:] += moved
    upper[0] += below

    # Where Q underflows, the cell's least loss still bounds it.
    alarms = np.minimum((q + q_error + TINY) * growth, p) * math.exp(min(2 * rounding, 700))
    lost = (beyond + pair.p_infinite) * (1 + 16 * ROUNDOFF) + TINY * len(upper)
    return Cells(
        start,
        count,
        upper * (1 + 4 * ROUNDOFF) + TINY,
        np.maximum(masses.p[1:-1] - masses.p_error[1:-1], 0),
        alarms + TINY,
        count * math.log1p(-lost) if lost < 1 else -math.inf,
        count * math.log1p(-pair.p_infinite) if pair.p_infinite < 1 else -math.inf,
        count * blur,
    )
