"""One trace, scored. It keeps no steps, so any number of runs fit in memory."""

import copy
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from worldbridge.continual.trace import REACH_KEYS
from worldbridge.evaluate.metrics.curves import Curve, curve_of
from worldbridge.evaluate.metrics.segments import Signal, segments_of
from worldbridge.evaluate.metrics.series import Anchor, mean_of_known, score_worlds
from worldbridge.evaluate.metrics.transfer import ProbeMatrix
from worldbridge.evaluate.reading.lines import Header
from worldbridge.evaluate.reading.traces import Series, Trace

NO_END = "killed, or still running"
_RUN_KEYS = [
    ("run", "seed"),
    ("run", "seeds"),
    ("run", "trace_path"),
    ("algorithm", "params", "seed"),
    *(("env", key) for key in REACH_KEYS if key != "address"),
]


@dataclass(frozen=True)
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
    probes: ProbeMatrix
    curve: Curve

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


def score_run(trace: Trace, anchor: Anchor, signal: Signal) -> Run:
    regime_of_label = np.unique(np.array(trace.originals, object), return_inverse=True)[1]
    worlds = [segments_of(series, signal) for series in trace.series]
    # A resumed run may probe one step twice.
    latest = {probe.step: probe for probe in trace.probes}.values()
    probes = ProbeMatrix.of(((probe.after, probe.scores) for probe in latest), signal)
    of_the_learner = {
        "effective_rank": mean_of_known(trace.effective_ranks),
        "probed_forgetting": probes.forgetting(),
        "backward_transfer": probes.backward_transfer(),
        "forward_transfer": probes.forward_transfer(),
    }
    values: dict[str, list[float]] = {}
    counts = Counter(new_worlds=trace.new_worlds, series=len(worlds))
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
        probes=probes,
        curve=curve_of(trace, worlds),
    )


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
