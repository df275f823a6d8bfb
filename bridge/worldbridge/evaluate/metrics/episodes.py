"""A series' whole episodes, and what each regime paid."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from worldbridge.evaluate.reading.traces import Floats, Indices, Series, Trace, run_starts


@dataclass(frozen=True)
class Episodes:
    """The whole episodes of one series, by the indices of their first and last steps."""

    first: Indices
    last: Indices

    @classmethod
    def of(cls, series: Series) -> Self:
        first = np.flatnonzero(series.begins)
        last = np.append(first[1:], len(series.begins)) - 1
        is_whole = series.ended[last]
        return cls(first[is_whole], last[is_whole])

    @property
    def lengths(self) -> Indices:
        return self.last - self.first + 1

    def sums(self, rewards: Floats) -> Floats:
        """Each episode's return."""
        edges = np.column_stack([self.first, self.last + 1]).ravel()
        sums: Floats = np.add.reduceat(rewards, edges[edges < len(rewards)])[::2]
        return sums

    def stay_in_one(self, labels: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether each episode has one of `labels`, which are the series' steps', throughout."""
        starts = run_starts(labels)
        first, last = (np.searchsorted(starts, it, side="right") for it in (self.first, self.last))
        same: NDArray[np.bool_] = first == last
        return same


class Played(NamedTuple):
    """What all of a run's worlds earned in training under one regime. NaN where there is none."""

    episodes: int
    mean_return: float
    mean_length: float
    mean_reward: float


def played_in_each_regime(trace: Trace) -> dict[str, Played]:
    """In order of first appearance. An alias counts as its original."""
    regimes = {name: index for index, name in enumerate(dict.fromkeys(trace.originals))}
    regime_of_label = np.array([regimes[name] for name in trace.originals], np.int32)
    totals = np.zeros((5, len(regimes)))
    for series in trace.series:
        labels, whole = regime_of_label[series.label], Episodes.of(series)
        kept, starts = whole.stay_in_one(labels), run_starts(labels)
        of_episodes, of_visits = labels[whole.last[kept]], labels[starts]
        np.add.at(totals[0], of_episodes, 1)
        np.add.at(totals[1], of_episodes, whole.sums(series.reward)[kept])
        np.add.at(totals[2], of_episodes, whole.lengths[kept])
        np.add.at(totals[3], of_visits, np.add.reduceat(series.reward, starts))
        np.add.at(totals[4], of_visits, np.diff(starts, append=len(labels)))
    means = totals[1:3] / np.where(totals[0] > 0, totals[0], np.nan)
    rows = np.vstack([totals[0], means, totals[3] / totals[4]]).T.tolist()
    return {name: Played(int(row[0]), *row[1:]) for name, row in zip(regimes, rows, strict=True)}
