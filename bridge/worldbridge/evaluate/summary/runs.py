"""One trace, scored. It keeps no steps, so any number of runs fit in memory."""

import copy
import json
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from worldbridge.continual.trace import REACH_KEYS
from worldbridge.evaluate.metrics.curves import Curve, curve_of
from worldbridge.evaluate.metrics.episodes import Episodes, Played, played_in_each_regime
from worldbridge.evaluate.metrics.probe_curves import ProbeCurves
from worldbridge.evaluate.metrics.segments import Signal, segments_of
from worldbridge.evaluate.metrics.series import Anchor, mean_of_known, score_worlds
from worldbridge.evaluate.metrics.transfer import ProbeMatrix
from worldbridge.evaluate.reading.lines import Header
from worldbridge.evaluate.reading.traces import Floats, Series, Trace

Reward = Literal["world", "paid"]

_ROUTES = ("id", "launch", "address")
NO_END = "killed, or still running"
_RUN_KEYS = [
    ("run", "seed"),
    ("run", "seeds"),
    ("run", "trace_path"),
    ("algorithm", "params", "seed"),
    *(("env", key) for key in REACH_KEYS if key != "address"),
]


@dataclass
class Run:
    path: Path
    header: Header | None
    started: float
    labels: list[str]
    steps: int
    """Per world."""
    early_end: str | None
    """Why it has fewer steps than its document asks for."""
    has_end: bool
    """Its trace says how it ended."""
    series: dict[str, list[float]]
    """For each metric, its value in each world."""
    counts: Counter[str]
    played: dict[str, Played]
    curves: dict[Signal, Curve]
    probe_curves: ProbeCurves
    probe_scores: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """What counts of each probe of each regime, which is known once all runs are read."""

    @property
    def probes(self) -> ProbeMatrix:
        """The probes at the start, the shifts and the end."""
        probed, kept = self.probe_curves, np.flatnonzero(~self.probe_curves.within)
        return ProbeMatrix(
            [probed.after[at] for at in kept], probed.regimes, self.probe_scores[kept]
        )

    @property
    def world(self) -> str:
        """The simulator and its settings. Regimes of one name in one world are one task."""
        name = next(filter(None, (self.setting("env", key) for key in _ROUTES)), None)
        return json.dumps([name, self.setting("env", "kwargs") or {}], sort_keys=True)

    @property
    def name(self) -> str | None:
        name = self.setting("run", "name")
        return None if name is None else str(name)

    @property
    def seed(self) -> tuple[Any, Any] | None:
        seeds = self.setting("run", "seed"), self.setting("algorithm", "params", "seed")
        return None if seeds == (None, None) else seeds

    @property
    def experiment(self) -> dict[str, Any] | None:
        """Its document less seeds and paths, or None if that says nothing of what was run."""
        if self.header is None or (self.name is None and self.setting("algorithm") is None):
            return None
        document = copy.deepcopy(self.header.config)
        for *parents, key in _RUN_KEYS:
            if isinstance(section := _look_up(document, *parents), dict):
                section.pop(key, None)
        # The address stays too: a server may have settings that its clients cannot see.
        if self.header.world and isinstance(env := document.get("env"), dict):
            env["world"] = self.header.world
        return document

    def setting(self, *keys: str) -> Any:
        return _look_up(self.header and self.header.config, *keys)


def score_run(trace: Trace, anchor: Anchor, signal: Signal, reward: Reward) -> Run:
    """All but the rows from probes."""
    is_shaped = any(series.paid is not series.reward for series in trace.series)
    if is_shaped and reward == "paid":
        trace = replace(trace, series=list(map(_as_paid, trace.series)))
    regime_of_label = np.unique(np.array(trace.originals, object), return_inverse=True)[1]
    segments = {
        name: [segments_of(series, name) for series in trace.series] for name in get_args(Signal)
    }
    worlds, played = segments[signal], played_in_each_regime(trace)
    of_the_learner = {"effective_rank": mean_of_known(trace.effective_ranks)}
    if episodes := sum(np.count_nonzero(series.ended) for series in trace.series):
        of_the_learner["episode_return"] = _episode_return(trace, played)
    values: dict[str, list[float]] = {}
    counts = Counter(
        new_worlds=trace.new_worlds,
        series=len(worlds),
        shaped=int(is_shaped),
        episodes=int(episodes),
        crossing=int(episodes) - sum(own.episodes for own in played.values()),
    )
    scored = score_worlds(trace.series, worlds, regime_of_label, anchor)
    for series, (metrics, shifts) in zip(trace.series, scored, strict=True):
        counts.update(
            shifts, constant_pay=_pays_the_same(series), part_reference=_part_reference(series)
        )
        for key, value in (metrics | of_the_learner).items():
            values.setdefault(key, []).append(value)

    header, steps = trace.header, min(len(series.step) for series in trace.series)
    return Run(
        path=trace.path,
        header=header,
        started=header.started.timestamp()
        if header and header.started
        else trace.path.stat().st_mtime,
        labels=trace.labels,
        steps=steps,
        early_end=_early_end(trace, steps),
        has_end=trace.end is not None,
        series=values,
        counts=counts,
        played=played,
        curves={name: curve_of(trace, worlds) for name, worlds in segments.items()},
        probe_curves=ProbeCurves.of(
            trace, _look_up(header and header.config, "probes", "steps"), paid=reward == "paid"
        ),
    )


def _as_paid(series: Series) -> Series:
    """The bounds are in the units of the world's own reward, and say nothing of another."""
    unknown = np.broadcast_to(math.nan, len(series.paid))
    return replace(series, reward=series.paid, upper_bound=unknown, reference_reward=unknown)


def _episode_return(trace: Trace, played: dict[str, Played]) -> float:
    if any(own.episodes for own in played.values()):
        return mean_of_known([own.mean_return for own in played.values()])
    # Every episode crosses a shift.
    returns = [Episodes.of(series).sums(series.reward) for series in trace.series]
    return mean_of_known(np.concatenate(returns))


def _pays_the_same(series: Series) -> bool:
    """Whether only the length of an episode tells a good one from a bad one."""
    has_episodes = series.ended.any() and not series.ended.all()
    return bool(has_episodes and series.reward.min() == series.reward.max())


def _part_reference(series: Series) -> bool:
    missing = np.isnan(series.reference_reward) & np.isnan(series.upper_bound)
    return bool(missing.any() and not missing.all())


def _early_end(trace: Trace, steps: int) -> str | None:
    planned = _look_up(trace.header and trace.header.config, "rollout", "total_steps")
    end = trace.end
    why = NO_END if end is None else end.reason or end.status.replace("_", " ")
    if isinstance(planned, int | float):
        return f"{steps} of {planned:.0f} steps: {why}" if steps < planned else None
    return f"{steps} steps: {why}" if end and end.status != "finished" else None


def _look_up(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document
