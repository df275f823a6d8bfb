"""A run's probes: for each regime, a curve of scores over the steps of training."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from worldbridge.evaluate.reading.labels import as_label
from worldbridge.evaluate.reading.traces import Floats, Trace

FIELDS = (
    *("mean_reward", "mean_return", "mean_length", "success_rate"),
    *("episodes", "unfinished", "steps"),
)


@dataclass(frozen=True)
class ProbeCurves:
    """Each array has a row for each probe. An alias is given as its original."""

    steps: NDArray[np.int64]
    after: list[str | None]
    within: NDArray[np.bool_]
    """The probe fell within a regime, and not at a shift or an end."""
    regimes: list[str]
    fields: dict[str, Floats]
    """Each of `FIELDS`, with a column for each regime. NaN where a score lacks it."""

    @classmethod
    def of(cls, trace: Trace, steps_of_each: Any = None, paid: bool = False) -> Self:
        """The probes of a trace.

        Args:
            trace: As it was read.
            steps_of_each: The document's `probes.steps`, since 0.1.0 did not write it in a score.
            paid: Take what the learner would have been paid, and not the world's own reward.
        """
        original = dict(zip(trace.labels, trace.originals, strict=True))

        def regime(label: str) -> str:
            return original.get(label := as_label(label), label)

        # A resumed run may probe one step twice.
        probes = list({probe.step: probe for probe in trace.probes}.values())
        names = dict.fromkeys(regime(label) for probe in probes for label in probe.scores)
        columns = {name: index for index, name in enumerate(names)}
        table = np.full((len(FIELDS), len(probes), len(columns)), np.nan)
        for row, probe in enumerate(probes):
            # An original's own score comes last, and so replaces that of its alias.
            for label in sorted(probe.scores, key=lambda label: regime(label) == as_label(label)):
                score = _completed(probe.scores[label], steps_of_each, paid)
                table[:, row, columns[regime(label)]] = [score.get(key) for key in FIELDS]
        table[~np.isfinite(table)] = np.nan
        return cls(
            np.array([probe.step for probe in probes], np.int64),
            [None if probe.after is None else regime(probe.after) for probe in probes],
            np.array([probe.within for probe in probes], bool),
            list(columns),
            dict(zip(FIELDS, table, strict=True)),
        )

    def curve(self, regime: str, field: str) -> Floats:
        """One field of one regime's scores, at each probe."""
        return self.fields[field][:, self.regimes.index(regime)]

    def has_episodes(self, regime: str) -> bool:
        """Whether any probe of the regime saw an episode end."""
        ended, returns = self.curve(regime, "episodes"), self.curve(regime, "mean_return")
        return bool(np.where(np.isnan(ended), np.isfinite(returns), ended > 0).any())

    def first_visit(self, regime: str) -> slice:
        """The probes after the regime's first step, up to the one on leaving it."""
        if regime not in self.after:
            return slice(0)
        first = self.after.index(regime)
        ends = np.flatnonzero(~self.within[first:])
        return slice(first, first + int(ends[0]) + 1 if len(ends) else first)


def _completed(given: Mapping[str, Any], steps: Any, paid: bool) -> dict[str, Any]:
    score = {**given, **((given.get("paid") or {}) if paid else {})}
    is_survivor = score.get("episodes") == 0 and score.get("mean_return") is None
    if is_survivor and isinstance(steps, int) and score.get("mean_reward") is not None:
        score |= {"mean_return": score["mean_reward"] * steps, "unfinished": 1}
    return score
