"""One number, and how far to trust it, from the scores of several seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from worldbridge.evaluate.reading.traces import Floats

FEWEST_SEEDS = 3
_RESAMPLES = 10_000


class Estimate(NamedTuple):
    """An interquartile mean and its 95% percentile bootstrap interval."""

    iqm: float
    low: float
    high: float
    seeds: int


def estimate(scores: ArrayLike) -> Estimate | None:
    """From one score a seed; None for fewer than three finite ones. Always the same answer."""
    values = np.asarray(scores, np.float64)
    values = np.sort(values[np.isfinite(values)])
    if len(values) < FEWEST_SEEDS:
        return None
    resampled = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    resampled.sort(axis=1)
    low, high = np.percentile(_interquartile_mean(resampled), [2.5, 97.5])
    return Estimate(float(_interquartile_mean(values)), float(low), float(high), len(values))


def _interquartile_mean(ordered: Floats) -> Floats:
    count = ordered.shape[-1]
    means: Floats = ordered[..., count // 4 : count - count // 4].mean(axis=-1)
    return means
