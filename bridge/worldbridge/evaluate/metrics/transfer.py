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
        cls, probes: Iterable[tuple[str | None, Mapping[str, Any]]], signal: Signal = "step"
    ) -> Self:
        """From (the regime just trained on, {regime: score}) pairs, in the order of training.

        A score is a number, or what `worldbridge.continual.probe` gives for a regime.
        """
        key = "mean_reward" if signal == "step" else "mean_return"
        rows = [
            (after, {name: _number(score, key) for name, score in row.items()})
            for after, row in probes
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


def _number(score: Any, key: str) -> Any:
    return score.get(key) if isinstance(score, Mapping) else score
