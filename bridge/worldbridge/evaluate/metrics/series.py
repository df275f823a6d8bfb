"""The metrics of one series. NaN means that nothing could be measured."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from worldbridge.evaluate.metrics import measures
from worldbridge.evaluate.metrics.segments import VALUES_AT_ONCE, Segments
from worldbridge.evaluate.reading.traces import Floats, Series, run_starts

Anchor = Literal["segment", "ceiling"]

DISCOUNT = 0.99
# Later than this the discount is zero in floating point.
_DISCOUNT_HORIZON = 75_000
_LEVELS = ("mean", "squared_deviations", "zero_shot_reward", "settled_reward", "gap")
_FLAGS = ("never_positive", "without_ceiling")
_TIMES = ("adaptation_speed", "recovery_time", "rise_time")


def score_worlds(
    series: list[Series], worlds: list[Segments], regime_of_label: NDArray[Any], anchor: Anchor
) -> Iterator[tuple[dict[str, float], Counter[str]]]:
    """Each series' metrics, and counts of the shifts that they rest on."""
    # Short series are measured together: with 1,024 worlds, calls cost more than arithmetic.
    at_once = max(1, VALUES_AT_ONCE // len(series[0].step))
    for first in range(0, len(worlds), at_once):
        batch = worlds[first : first + at_once]
        measured = _measure_segments(Segments.joined(batch), anchor)
        stop = 0
        for steps, segments in zip(series[first:], batch, strict=False):
            start, stop = stop, stop + len(segments.lengths)
            each = {name: values[start:stop] for name, values in measured.items()}
            yield _score_series(steps, segments, each, regime_of_label)


def _score_series(
    series: Series, segments: Segments, each: dict[str, Floats], regime_of_label: NDArray[Any]
) -> tuple[dict[str, float], Counter[str]]:
    # Every segment but the first begins with a shift, hence the [1:].
    label_means, label_variances = _by_label(segments, each["mean"], each["squared_deviations"])
    visits, first_of_two, second_of_two = _encounters(regime_of_label[segments.labels])
    early = np.searchsorted(series.step, _DISCOUNT_HORIZON)
    metrics = {
        "per_configuration_reward": mean_of_known(label_means),
        "stability": mean_of_known(label_variances),
        "forgetting": mean_of_known(each["mean"][first_of_two] - each["mean"][second_of_two]),
        "performance_gap": mean_of_known(each["gap"][visits]),
        **{
            name: mean_of_known(each[name][1:])
            for name in (*_TIMES, "zero_shot_reward", "settled_reward")
        },
        "regret": _regret(series),
        "discounted_return": float((DISCOUNT ** series.step[:early] * series.reward[:early]).sum()),
        "undiscounted_return": float(series.reward.sum()),
        "invalid_action_rate": np.count_nonzero(~series.action_valid) / len(series.reward),
    }
    counts = Counter(
        **{name: int(np.isfinite(each[name][1:]).sum()) for name in _TIMES},
        shifts=len(segments.lengths) - 1,
        never_positive=each["never_positive"][1:].tolist().count(1),
        without_ceiling=each["without_ceiling"][1:].tolist().count(1),
        segments=len(segments.lengths),
        empty_segments=int((segments.lengths == 0).sum()),
    )
    return metrics, counts


def mean_of_known(values: ArrayLike) -> float:
    numbers = np.asarray(values, np.float64)
    known = numbers[~np.isnan(numbers)]
    return float(known.sum()) / len(known) if len(known) else math.nan


def _measure_segments(segments: Segments, anchor: Anchor) -> dict[str, Floats]:
    each = {name: np.full(len(segments.lengths), np.nan) for name in (*_LEVELS, *_TIMES, *_FLAGS)}
    for chosen, rewards, bounds in segments.by_length():
        each["mean"][chosen] = measures.mean(rewards)
        each["squared_deviations"][chosen] = measures.squared_deviations(rewards)
        each["zero_shot_reward"][chosen] = measures.zero_shot(rewards)
        each["settled_reward"][chosen] = measures.settled(rewards)
        each["gap"][chosen] = measures.settled(bounds) - each["settled_reward"][chosen]
        if anchor == "segment":
            each["never_positive"][chosen] = measures.never_positive(rewards)
            each["adaptation_speed"][chosen] = measures.adaptation_speed(rewards)
            each["recovery_time"][chosen] = measures.recovery_time(rewards)
            each["rise_time"][chosen] = measures.rise_time(rewards)
            continue
        usable = (bounds > 0).all(axis=1)
        each["without_ceiling"][chosen] = ~usable
        if not usable.all():
            chosen, rewards, bounds = chosen[usable], rewards[usable], bounds[usable]
        each["adaptation_speed"][chosen] = measures.adaptation_to_ceiling(rewards, bounds)
        each["recovery_time"][chosen] = measures.recovery_to_ceiling(rewards, bounds)
        each["rise_time"][chosen] = measures.rise_to_ceiling(rewards, bounds)
    return each


def _by_label(segments: Segments, means: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """Each label's mean and sample variance, pooled from those of its segments."""
    filled = segments.lengths > 0
    lengths, means, deviations = segments.lengths[filled], means[filled], deviations[filled]
    _, first, label = np.unique(segments.labels[filled], return_index=True, return_inverse=True)
    sizes = np.bincount(label, lengths)
    pooled = means[first] + np.bincount(label, lengths * (means - means[first][label])) / sizes
    spread = np.bincount(label, deviations + lengths * (means - pooled[label]) ** 2)
    return pooled, spread[sizes > 1] / (sizes[sizes > 1] - 1)


def _encounters(regimes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The first segment of every regime, then the first and second of those that came back."""
    order = np.argsort(regimes, kind="stable")
    firsts = run_starts(regimes[order])
    revisited = firsts[np.diff(firsts, append=len(order)) > 1]
    return order[firsts], order[revisited], order[revisited + 1]


def _regret(series: Series) -> float:
    """NaN unless every step has a reference: a sum over some of them would look too small."""
    lost = np.where(np.isnan(series.reference_reward), series.upper_bound, series.reference_reward)
    lost -= series.reward
    return float(lost.sum())
