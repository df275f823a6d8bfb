"""One number, and how far to trust it, from the scores of several seeds."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from worldbridge.evaluate.reading.traces import Floats

FEWEST_SEEDS = 3


class Estimate(NamedTuple):
    """An interquartile mean and its 95% interval."""

    iqm: float
    low: float
    high: float
    seeds: int


class Comparison(NamedTuple):
    """How one experiment's seeds differ from another's."""

    difference: float
    """Of their interquartile means."""
    low: float | None
    """With `high`, the difference's 95% interval. None unless both have three seeds."""
    high: float | None
    improvement: float
    """The probability that a seed of the one is better than a seed of the other. A tie is half."""


def estimate(scores: ArrayLike) -> Estimate | None:
    """From one score a seed; None for fewer than three finite ones."""
    values = _known(scores)
    if len(values) < FEWEST_SEEDS:
        return None
    iqm = _interquartile_mean(values)
    margin = _t_quantile(len(values) - 1) * _standard_error(values)
    return Estimate(iqm, iqm - margin, iqm + margin, len(values))


def compare(
    scores: ArrayLike, others: ArrayLike, higher_is_better: bool = True
) -> Comparison | None:
    """`scores` less `others`, each with one score a seed; None if either has no finite one."""
    ours, theirs = both = _known(scores), _known(others)
    if not (len(ours) and len(theirs)):
        return None
    difference = _interquartile_mean(ours) - _interquartile_mean(theirs)
    beaten = np.searchsorted(theirs, ours, "left") + np.searchsorted(theirs, ours, "right")
    higher = float(beaten.sum()) / (2 * len(ours) * len(theirs))
    improvement = higher if higher_is_better else 1 - higher
    if min(map(len, both)) < FEWEST_SEEDS:
        return Comparison(difference, None, None, improvement)
    errors, margin = [_standard_error(each) for each in both], 0.0
    if error := math.hypot(*errors):
        # Welch's degrees of freedom, rounded down.
        shares = [
            (own / error) ** 4 / (len(each) - 1) for own, each in zip(errors, both, strict=True)
        ]
        margin = _t_quantile(math.floor(1 / sum(shares) + 1e-9)) * error
    return Comparison(difference, difference - margin, difference + margin, improvement)


def _known(scores: ArrayLike) -> Floats:
    values = np.asarray(scores, np.float64)
    return np.sort(values[np.isfinite(values)])


def _interquartile_mean(ordered: Floats) -> float:
    cut = len(ordered) // 4
    kept = ordered[cut : len(ordered) - cut]
    return float(kept[0] + (kept - kept[0]).mean())


def _standard_error(ordered: Floats) -> float:
    """Yuen's for a trimmed mean, or the mean's if that is more.

    Yuen's alone is zero when the middle three of five seeds agree, however far off the others are.
    """
    scale = float(ordered[-1] - ordered[0])
    if not scale:
        return 0.0
    values, count, cut = (ordered - ordered[0]) / scale, len(ordered), len(ordered) // 4
    kept, winsorized = count - 2 * cut, np.clip(values, values[cut], values[-1 - cut])
    trimmed = winsorized.var() * count / (kept * (kept - 1))
    return scale * math.sqrt(max(trimmed, values.var(ddof=1) / count))


@functools.cache
def _t_quantile(freedom: int) -> float:
    """Student's t at 97.5%. As sqrt(freedom) tan(angle), its density is cos(angle)^(freedom-1)."""
    edges = np.linspace(0, math.pi / 2, 100_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
