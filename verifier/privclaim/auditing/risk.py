"""Anonymeter's risk: the share of an attack's failures on the holdout that become successes on the training data."""

from scipy.special import ndtri

from privclaim.auditing.intervals import interval
from privclaim.model.evidence.common import Successes
from privclaim.model.evidence.results import Interval


def risk(train: Successes, holdout: Successes, error: float) -> Interval:
    """The value uses the centres of Wilson's intervals, as Anonymeter does. Each exact interval gets half the error."""
    z_squared = float(ndtri(error / 2)) ** 2
    centres = ((each.successes + z_squared / 2) / (each.trials + z_squared) for each in (train, holdout))
    seen, unseen = (interval(each.successes, each.trials, error / 2) for each in (train, holdout))
    high = 1.0 if seen.high == 1 else _excess(seen.high, unseen.low)
    return Interval(value=_excess(*centres), low=_excess(seen.low, unseen.high), high=high)


def _excess(train: float, holdout: float) -> float:
    return (train - holdout) / (1 - holdout) if train > holdout else 0.0
