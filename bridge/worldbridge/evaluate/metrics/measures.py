"""What is measured within one segment.

Each function takes segments of one length as the rows of a matrix and gives a number for each
row, or NaN where there is none. Times count from 1.
"""

import numpy as np
from numpy.typing import NDArray

from worldbridge.evaluate.reading.traces import Floats

# With rewards of 0 and 1 a running mean often lies exactly on a threshold. Rounding must not
# decide which side that is: in floats, |0.7 - 1| is more than 0.3.
_SLACK = 1e-12


def mean(rewards: Floats) -> Floats:
    """Taken about the first value, so that a constant's mean is exactly that constant."""
    means: Floats = rewards[:, 0] + (rewards - rewards[:, :1]).mean(axis=1)
    return means


def squared_deviations(rewards: Floats) -> Floats:
    deviations = rewards - mean(rewards)[:, None]
    sums: Floats = np.einsum("ij,ij->i", deviations, deviations)
    return sums


def zero_shot(rewards: Floats) -> Floats:
    return mean(rewards[:, :10])


def settled(rewards: Floats) -> Floats:
    """s: the mean of the last fifth."""
    return mean(rewards[:, -_share(rewards, 5) :])


def running_mean(rewards: Floats) -> Floats:
    """m(t): the mean of the first t."""
    return _trailing_mean(rewards, rewards.shape[1])


def smoothed(rewards: Floats) -> Floats:
    """The mean of the last tenth of a segment's length up to t, or of all that there are."""
    return _trailing_mean(rewards, _share(rewards, 10))


def never_positive(rewards: Floats) -> NDArray[np.bool_]:
    scale = np.maximum(rewards.max(axis=1), -rewards.min(axis=1))
    flags: NDArray[np.bool_] = running_mean(rewards).max(axis=1) <= _SLACK * scale
    return flags


def adaptation_speed(rewards: Floats) -> Floats:
    means = running_mean(rewards)
    first = _first(means >= (0.9 - _SLACK) * means.max(axis=1, keepdims=True))
    return np.where(never_positive(rewards), rewards.shape[1], first)


def recovery_time(rewards: Floats) -> Floats:
    return _first(_near_settled(running_mean(rewards), rewards))


def rise_time(rewards: Floats) -> Floats:
    return _first_for_good(_near_settled(smoothed(rewards), rewards))


def adaptation_to_ceiling(rewards: Floats, bounds: Floats) -> Floats:
    return _first(running_mean(rewards) >= (0.5 - _SLACK) * running_mean(bounds))


def recovery_to_ceiling(rewards: Floats, bounds: Floats) -> Floats:
    return _first(_near_ceiling(running_mean(rewards), running_mean(bounds)))


def rise_to_ceiling(rewards: Floats, bounds: Floats) -> Floats:
    return _first_for_good(_near_ceiling(smoothed(rewards), smoothed(bounds)))


def _share(rewards: Floats, parts: int) -> int:
    return -(-int(rewards.shape[1]) // parts)


def _trailing_mean(rewards: Floats, window: int) -> Floats:
    sums = np.cumsum(rewards, axis=1)
    sums[:, window:] -= sums[:, :-window]
    sums[:, :window] /= np.arange(1.0, window + 1)
    sums[:, window:] /= window
    return sums


def _near_settled(curve: Floats, rewards: Floats) -> NDArray[np.bool_]:
    target = settled(rewards)[:, None]
    band = np.maximum(0.3 * np.abs(target), 0.005) * (1 + _SLACK)
    return (curve >= target - band) & (curve <= target + band)


def _near_ceiling(curve: Floats, ceiling: Floats) -> NDArray[np.bool_]:
    shares = np.divide(curve, ceiling, out=curve)
    return (shares >= 0.5 - _SLACK) & (shares <= 1.5 + _SLACK)


def _first(holds: NDArray[np.bool_]) -> Floats:
    return np.where(holds.any(axis=1), holds.argmax(axis=1) + 1.0, np.nan)


def _first_for_good(holds: NDArray[np.bool_]) -> Floats:
    return _first(np.logical_and.accumulate(holds[:, ::-1], axis=1)[:, ::-1])
