"""Forgetting and transfer, from the scores of a frozen policy on every regime.

Where a regime comes back, each absence from it is measured apart, so that relearning cannot hide
what was lost. Where none does, an absence runs to the last probe, as in the usual definitions.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import mean_of_known
from worldbridge.evaluate.reading.traces import Floats, run_starts


@dataclass(frozen=True)
class ProbeMatrix:
    """`scores[i, j]` is the score on `regimes[j]` of the policy frozen after `after[i]`."""

    after: list[str | None]
    """The regime last trained on before each probe. None is the untrained policy."""
    regimes: list[str]
    scores: Floats

    @classmethod
    def of(
        cls, probes: Iterable[tuple[str | None, Mapping[str, Any]]], signal: Signal | None = None
    ) -> Self:
        """From (the regime just trained on, {regime: score}) pairs, in the order of training.

        A score is a number, or what `worldbridge.continual.probe` gives for a regime. That is
        read by its return if the regime has episodes, unless `signal` says which.
        """
        given = list(probes)
        episodic = {name for _, row in given for name in row if _has_episodes(row[name], signal)}
        rows = [
            (after, {name: _number(score, name in episodic) for name, score in row.items()})
            for after, row in given
        ]
        regimes = list(dict.fromkeys(regime for _, scores in rows for regime in scores))
        table = np.array([[scores.get(it) for it in regimes] for _, scores in rows], np.float64)
        table[~np.isfinite(table)] = np.nan
        return cls([after for after, _ in rows], regimes, table.reshape(len(rows), len(regimes)))

    def forgetting(self) -> float:
        """The best score since a regime was left, less the score at the end of that absence."""
        return mean_of_known(
            [
                mean_of_known([np.fmax.reduce(away[:-1]) - away[-1] for away in absences])
                for absences in map(self._absences, self.regimes)
            ]
        )

    def backward_transfer(self) -> float:
        """The score at the end of an absence from a regime, less the score on leaving it."""
        return mean_of_known(
            [
                mean_of_known([away[-1] - away[0] for away in absences])
                for absences in map(self._absences, self.regimes)
            ]
        )

    def forward_transfer(self) -> float:
        """The score on a regime just before its first visit, less the untrained policy's."""
        if not self.after or self.after[0] is not None:
            return math.nan
        return mean_of_known(
            [
                scores[before] - scores[0]
                for regime, scores in zip(self.regimes, self.scores.T, strict=True)
                if regime in self.after and self.after[before := self.after.index(regime) - 1]
            ]
        )

    def isolated_forgetting(self, scales: Mapping[str, float] | None = None) -> float:
        """CORA's: how far a regime's score fell while each later one was first trained on.

        Args:
            scales: What each regime's scores are divided by. By default, their largest size.
        """
        return 0.0 - self._mean_change(scales, of_earlier=True)

    def zero_shot_transfer(self, scales: Mapping[str, float] | None = None) -> float:
        """CORA's: how far a regime's score rose while each earlier one was first trained on.

        Args:
            scales: As for `isolated_forgetting`.
        """
        return self._mean_change(scales, of_earlier=False)

    def _mean_change(self, scales: Mapping[str, float] | None, of_earlier: bool) -> float:
        """Over each first visit, of the regimes that were first met before it, or else after."""
        sizes = np.fmax.reduce(np.abs(self.scores), initial=0.0)
        sizes = sizes if scales is None else np.array([scales[name] for name in self.regimes])
        scores = self.scores / np.where(sizes > 0, sizes, 1.0)
        first: dict[str | None, int] = {}
        ends: dict[str | None, int] = {}
        for index, after in enumerate(self.after):
            if ends.get(after, index - 1) == index - 1:
                first.setdefault(after, index)
                ends[after] = index
        met = np.array([first.get(name, np.nan) for name in self.regimes])
        changes = [
            (scores[ends[after]] - scores[start - 1])[met < start if of_earlier else met > start]
            for after, start in first.items()
            if start and after is not None
        ]
        return mean_of_known(np.concatenate([[], *changes]))

    def _absences(self, regime: str) -> list[Floats]:
        """The regime's scores from each probe on leaving it to the last before it comes back."""
        scores = self.scores[:, self.regimes.index(regime)]
        present = np.array([after == regime for after in self.after])
        starts = run_starts(present)
        return [
            scores[start - 1 : stop]
            for start, stop in zip(starts, [*starts[1:], len(present)], strict=True)
            if start and not present[start]
        ]


def transfer_from_scratch(
    areas: Mapping[Any, float], alone: Mapping[Any, float], best: float
) -> list[float]:
    """Continual World's forward transfer on one task, as a value for each seed of `areas`.

    Their mean is (mean area - mean area alone) / (best - mean area alone). Where the seeds pair up,
    each value has its baseline's share of the error too, to first order.

    Args:
        areas: For each seed, the mean score while the task was trained on within the sequence.
        alone: The same, for runs that were trained on that task alone.
        best: The highest score that the task allows.
    """
    area, baseline = (mean_of_known(list(each.values())) for each in (areas, alone))
    if not best > baseline:
        return [math.nan] * len(areas)
    transfer = (area - baseline) / (best - baseline)
    is_paired = (
        areas.keys() == alone.keys() and np.isfinite([*areas.values(), *alone.values()]).all()
    )
    errors = [(1 - transfer) * (alone[seed] - baseline) if is_paired else 0.0 for seed in areas]
    return [
        (own - baseline - error) / (best - baseline)
        for own, error in zip(areas.values(), errors, strict=True)
    ]


def _has_episodes(score: Any, signal: Signal | None) -> bool:
    if signal or not isinstance(score, Mapping):
        return signal == "episode"
    return bool(score.get("episodes", score.get("mean_return") is not None))


def _number(score: Any, by_return: bool) -> Any:
    key = "mean_return" if by_return else "mean_reward"
    return score.get(key) if isinstance(score, Mapping) else score
