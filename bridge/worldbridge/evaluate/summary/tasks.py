"""How the probes of each regime are read and normalised, alike for all the runs in a table."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.reading.traces import Floats
from worldbridge.evaluate.summary.runs import Run
from worldbridge.protocol.errors import InvalidInput, suggest

Ranges = Mapping[str, tuple[float, float]]
UNITS = {"mean_return": "episode return", "mean_reward": "reward per step"}


@dataclass(frozen=True)
class Task:
    """How the probes of one regime of one world are read."""

    field: str
    """`mean_return` or `mean_reward`."""
    normalized_field: str
    """That, or `success_rate` where the world reports success."""
    zero: float
    one: float
    """The scores that are normalised to 0 and 1."""
    best: float
    """What a learner could at best score."""
    is_relative: bool = False
    """The scale comes from the scores themselves."""


class Tasks:
    """The task of each regime that these runs probe.

    Args:
        runs: All that are scored together.
        signal: What every probe is read by. By default, returns where there are episodes.
        ranges: For some regimes, the scores that are to count as 0 and 1.
    """

    def __init__(self, runs: list[Run], signal: Signal | None, ranges: Ranges) -> None:
        probing = defaultdict(list)
        for run in runs:
            for regime in run.probe_curves.regimes:
                probing[run.world, regime].append(run)
        _check(ranges, [regime for _, regime in probing])
        self._tasks = {
            (world, regime): _task(regime, alike, signal, ranges.get(regime))
            for (world, regime), alike in probing.items()
        }

    def of(self, run: Run, regime: str) -> Task:
        return self._tasks[run.world, regime]

    def curves(self, run: Run) -> Floats:
        """The run's scores, with a row for each probe and a column for each regime."""
        probed = run.probe_curves
        curves = [probed.curve(name, self.of(run, name).field) for name in probed.regimes]
        return np.array(curves).reshape(len(curves), len(probed.steps)).T


def _task(regime: str, runs: list[Run], signal: Signal | None, given: Any) -> Task:
    has_episodes = any(
        run.probe_curves.has_episodes(regime)
        or (regime in run.played and run.played[regime].episodes)
        for run in runs
    )

    def scores(field: str) -> Floats:
        values: Floats = np.concatenate([run.probe_curves.curve(regime, field) for run in runs])
        return np.compress(~np.isnan(values), values)

    by_returns = signal == "episode" if signal else has_episodes and len(scores("mean_return"))
    field = "mean_return" if by_returns else "mean_reward"
    if given:
        return Task(field, field, given[0], given[1], given[1])
    if by_returns and len(scores("success_rate")) == len(values := scores(field)) > 0:
        return Task(field, "success_rate", 0.0, 1.0, 1.0)
    values = scores(field)
    if not len(values) or (by_returns and 0 <= values.min() <= values.max() <= 1):
        return Task(field, field, 0.0, 1.0, 1.0)
    return Task(field, field, 0.0, float(np.abs(values).max()) or 1.0, float(values.max()), True)


def _check(ranges: Ranges, regimes: list[str]) -> None:
    for regime, (zero, one) in ranges.items():
        if regime not in regimes:
            hint = suggest(regime, regimes) if regimes else "These runs have no probes."
            raise InvalidInput(f"there is a range for {regime!r}, which no probe scores. {hint}")
        if not -math.inf < zero < one < math.inf:
            raise InvalidInput(
                f"the range of {regime!r} is two finite scores, the lower first, not {zero}, {one}."
            )
