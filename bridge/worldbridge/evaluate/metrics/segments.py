"""A series cut into segments, with the signal that is scored: rewards or episode returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from worldbridge.evaluate.metrics.episodes import Episodes
from worldbridge.evaluate.reading.traces import Floats, Indices, Series, run_starts

Signal = Literal["step", "episode"]

VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Segments:
    """`values` holds the segments one after another. A segment may have none."""

    labels: NDArray[np.int32]
    lengths: Indices
    values: Floats
    bounds: Floats
    """U for each value, or NaN."""
    steps: NDArray[np.int64]
    """The step at which each value was complete."""

    @classmethod
    def joined(cls, parts: list["Segments"]) -> "Segments":
        if len(parts) == 1:
            return parts[0]
        return cls(
            *(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0]))
        )

    def by_length(self) -> Iterator[tuple[Indices, Floats, Floats]]:
        """Segments of one length as the rows of a matrix, so that many short ones cost no loop.

        Yields their indices, their values and their bounds.
        """
        starts = np.cumsum(self.lengths) - self.lengths
        order = np.argsort(self.lengths, kind="stable")
        for alike in np.split(order, run_starts(self.lengths[order])[1:]):
            if length := int(self.lengths[alike[0]]):
                values = sliding_window_view(self.values, length)
                bounds = sliding_window_view(self.bounds, length)
                at_once = max(1, VALUES_AT_ONCE // length)
                for chosen in np.split(alike, range(at_once, len(alike), at_once)):
                    first = starts[chosen[0]]
                    # A slice spares a very long segment its copy.
                    rows = starts[chosen] if len(chosen) > 1 else slice(first, first + 1)
                    yield chosen, values[rows], bounds[rows]


def segments_of(series: Series, signal: Signal) -> Segments:
    starts = run_starts(series.label)
    if signal == "step":
        lengths = np.diff(starts, append=len(series.label))
        return Segments(
            series.label[starts], lengths, series.reward, series.upper_bound, series.step
        )

    whole = Episodes.of(series)
    scored = whole.stay_in_one(series.label)
    last, returns = whole.last[scored], whole.sums(series.reward)[scored]
    return Segments(
        series.label[starts],
        np.bincount(np.searchsorted(starts, last, side="right") - 1, minlength=len(starts)),
        returns,
        np.broadcast_to(np.nan, len(returns)),
        series.step[last],
    )
