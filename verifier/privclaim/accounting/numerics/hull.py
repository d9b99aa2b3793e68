"""The convex hull of points that are sorted and nearly convex already."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def hull(size: int, is_inside: Callable[[Indices, Indices, Indices], NDArray[np.bool_]]) -> Indices:
    """The indices of the hull's corners. `is_inside(left, middle, right)` says where a chord makes a point redundant.

    Growing strides clear a long redundant stretch in a few whole-array passes.
    """
    kept = np.arange(size)
    stride = 1
    while len(kept) > 2:
        middle = np.arange(1, len(kept) - 1)
        left, right = np.maximum(middle - stride, 0), np.minimum(middle + stride, len(kept) - 1)
        inside = is_inside(kept[left], kept[middle], kept[right])
        if inside.any():
            kept = np.delete(kept, middle[inside])
            stride = min(4 * stride, size)
        elif stride == 1:
            break
        else:
            stride = 1
    return kept
