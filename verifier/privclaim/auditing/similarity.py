"""Whether synthetic rows are more like the rows that a synthesizer saw than like those that it did not.

Both tests condition on the real rows and the synthetic ones, and take only the split as random. So they are exact
whatever the dependence among synthetic rows, provided that nothing before them looks at a real row's label.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from privclaim.auditing.nearest import nearest_rows

PERMUTATIONS = 9999

Table = NDArray[np.float64]


@dataclass(frozen=True)
class Copies:
    rows: int
    """Synthetic rows that equal a row of this table."""
    copied: int
    """Rows of this table that a synthetic row equals."""


class Comparison:
    def __init__(self, train: Table, holdout: Table, synthetic: Table) -> None:
        self._trained, self._real = len(train), len(train) + len(holdout)
        rows = np.concatenate([train, holdout, synthetic])
        rows += 0.0  # so that −0 and 0 have the same bytes, as every NaN must too
        rows[np.isnan(rows)] = np.nan
        as_bytes, which = np.unique(rows.view(f"V{rows.shape[1] * 8}").ravel(), return_inverse=True)
        self._distinct = as_bytes.view(np.float64).reshape(len(as_bytes), -1)
        self._in_train, self._in_holdout, self._in_synthetic = (
            np.bincount(part, minlength=len(as_bytes)) for part in np.split(which, [self._trained, self._real])
        )

    def copies(self) -> tuple[Copies, Copies]:
        """Of the training table, and of the holdout."""
        train, holdout = (
            Copies(int(self._in_synthetic[real > 0].sum()), int(real[self._in_synthetic > 0].sum()))
            for real in (self._in_train, self._in_holdout)
        )
        return train, holdout

    def copies_p_value(self) -> float:
        """Fisher's exact test, on which of the copied real rows are training rows."""
        train, holdout = self.copies()
        copied, held_out = train.copied + holdout.copied, self._real - self._trained
        counts = np.arange(train.copied, min(copied, self._trained) + 1)
        chances = _log_choose(self._trained, counts) + _log_choose(held_out, copied - counts)
        return float(np.clip(np.exp(chances - _log_choose(self._real, copied)).sum(), 1e-300, 1))

    def nearer_train(self, is_categorical: NDArray[np.bool_], permutations: int = PERMUTATIONS) -> tuple[float, float]:
        """How many synthetic rows have a training row as their nearest, and the permutation p-value."""
        alike = self._in_train + self._in_holdout
        real = np.flatnonzero(alike)
        novel = np.flatnonzero(alike == 0)
        nearest = np.arange(len(alike))
        nearest[novel] = real[nearest_rows(self._distinct, novel, real, alike[real], is_categorical)]
        # Each synthetic row is shared among the equal real rows that are nearest to it.
        shares = np.bincount(nearest, self._in_synthetic, len(alike))[real] / alike[real]
        observed = float(shares @ self._in_train[real])
        # Only the number of training rows with each share matters, and that is multivariate hypergeometric.
        values, which = np.unique(shares, return_inverse=True)
        sizes = np.bincount(which, alike[real]).astype(np.int64)
        draws = np.random.default_rng(0).multivariate_hypergeometric(sizes, self._trained, permutations)
        return round(observed, 6), (1 + int((draws @ values >= observed - 1e-7).sum())) / (1 + permutations)


def _log_choose(total: int, chosen: int | NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
