"""A run's reward over time, in a size that does not grow with the run."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from worldbridge.evaluate.metrics.segments import Segments
from worldbridge.evaluate.reading.traces import Floats, Trace, run_starts

MOST_SPANS = 200
_POINTS = 150


class Span(NamedTuple):
    start: int
    stop: int
    regime: str
    """An alias is given as its original."""


@dataclass(frozen=True)
class Curve:
    """Means over stretches of steps, and over the run's worlds."""

    steps: Floats
    rewards: Floats
    bounds: Floats
    spans: tuple[Span, ...]
    """The segments, unless the worlds differ in them or they are too many to draw."""


def curve_of(trace: Trace, worlds: list[Segments]) -> Curve:
    start = min(int(series.step[0]) for series in trace.series)
    stop = max(int(series.step[-1]) for series in trace.series) + 1
    spans = _spans(trace, stop)
    width = max(1.0, (stop - start) / _POINTS)
    # No stretch crosses a shift that is drawn, or it would blur the drop there.
    stretches = [
        np.linspace(first, last, max(1, round((last - first) / width)), endpoint=False)
        for first, last, _ in spans or [Span(start, stop, "")]
    ]
    edges = np.concatenate([*stretches, [stop]])
    counts, rewards, bounds = np.zeros((3, len(edges) - 1))
    for world in worlds:
        cuts = np.searchsorted(world.steps, np.ceil(edges).astype(np.int64))
        sizes = np.diff(cuts)
        filled = sizes > 0
        counts += sizes
        rewards[filled] += np.add.reduceat(world.values, cuts[:-1][filled])
        bounds[filled] += np.add.reduceat(world.bounds, cuts[:-1][filled])
    kept = counts > 0
    middles = (edges[:-1] + edges[1:]) / 2
    return Curve(
        middles[kept],
        rewards[kept] / counts[kept],
        bounds[kept] / counts[kept],
        spans,
    )


def _spans(trace: Trace, stop: int) -> tuple[Span, ...]:
    schedules = set()
    for series in trace.series:
        firsts = run_starts(series.label)
        if len(firsts) > MOST_SPANS:
            return ()
        starts = series.step[firsts].tolist()
        regimes = [trace.originals[label] for label in series.label[firsts]]
        schedules.add(tuple(map(Span, starts, [*starts[1:], stop], regimes)))
    return schedules.pop() if len(schedules) == 1 else ()
