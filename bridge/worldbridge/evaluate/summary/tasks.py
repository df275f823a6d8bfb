"""The rows that come from probes. They wait for all runs, which share each task's scale."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import mean_of_known
from worldbridge.evaluate.metrics.transfer import transfer_from_scratch
from worldbridge.evaluate.reading.traces import Floats
from worldbridge.evaluate.summary.columns import Column, canonical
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


def add_probe_rows(column: Column, tasks: Tasks, others: list[Column]) -> None:
    """Give each run of the column its rows from probes. `others` may hold from-scratch runs."""
    # As in CORA, by the largest score that any seed of this experiment had.
    scales: dict[str, float] = defaultdict(float)
    for run in column.runs:
        run.probe_scores = tasks.curves(run)
        for regime, curve in zip(run.probe_curves.regimes, run.probe_scores.T, strict=True):
            scales[regime] = float(np.fmax.reduce(np.abs(curve), initial=scales[regime]))
    for run in column.runs:
        matrix = run.probes
        _set(
            run,
            probed_forgetting=matrix.forgetting(),
            backward_transfer=matrix.backward_transfer(),
            forward_transfer=matrix.forward_transfer(),
            final_performance=mean_of_known(list(_final_scores(run, tasks))),
            isolated_forgetting=matrix.isolated_forgetting(scales),
            zero_shot_transfer=matrix.zero_shot_transfer(scales),
        )
    _add_transfer_from_scratch(column, tasks, others)


def _set(run: Run, **rows: float) -> None:
    worlds = run.counts["series"]
    run.series.update({key: [value] * worlds for key, value in rows.items()})


def _final_scores(run: Run, tasks: Tasks) -> Iterator[float]:
    probed = run.probe_curves
    # A run that was stopped has no probe at its end.
    is_final = probed.after and probed.after[-1] is not None and not run.early_end
    for regime in probed.regimes if is_final else ():
        if regime in run.played or regime in probed.after:
            task = tasks.of(run, regime)
            last = probed.curve(regime, task.normalized_field)[-1]
            yield (last - task.zero) / (task.one - task.zero)


def _add_transfer_from_scratch(column: Column, tasks: Tasks, others: list[Column]) -> None:
    first = column.runs[0]
    if (
        len(schedule := _regimes(first)) < 2
        or first.early_end
        or not first.probe_curves.within.any()
    ):
        return
    setting = _all_but_the_schedule(first)
    baselines = {
        canonical(_regimes(other.runs[0])): other.runs
        for other in others
        if len(_regimes(other.runs[0])) == 1
        and not other.runs[0].early_end
        and _all_but_the_schedule(other.runs[0]) == setting
    }
    trained = [each for each in schedule if each.get("regime_id") in first.probe_curves.after]
    found = {each["regime_id"]: baselines.get(canonical([each])) for each in trained}
    if not any(found.values()):
        return
    each_task = []
    for regime, alone in found.items():
        if not alone or regime not in first.probe_curves.regimes:
            column.without_baseline.append(regime)
            continue
        task, visit = tasks.of(first, regime), first.probe_curves.first_visit(regime)
        areas = [
            {
                run.path if run.seed is None else canonical(run.seed): _area(
                    run, regime, task, visit
                )
                for run in runs
            }
            for runs in (column.runs, alone)
        ]
        each_task.append(transfer_from_scratch(areas[0], areas[1], task.best))
        if np.isnan(each_task[-1]).all():
            column.without_baseline.append(regime)
    for index, run in enumerate(column.runs):
        _set(run, scratch_transfer=mean_of_known([values[index] for values in each_task]))


def _area(run: Run, regime: str, task: Task, like: slice) -> float:
    """The mean score on a regime while it was first trained on, if it had as many probes."""
    if regime not in run.probe_curves.regimes:
        return math.nan
    curve = run.probe_curves.curve(regime, task.normalized_field)
    scores = curve[run.probe_curves.first_visit(regime)]
    return mean_of_known(scores) if len(scores) == like.stop - (like.start or 0) > 1 else math.nan


def _regimes(run: Run) -> list[dict[str, Any]]:
    listed = run.setting("regime", "params", "schedule", "regimes")
    return [it for it in listed if isinstance(it, dict)] if isinstance(listed, list) else []


def _all_but_the_schedule(run: Run) -> str:
    left_out = {"rollout": "total_steps", "probes": "regimes", "env": "world"}
    return canonical(
        {
            name: {key: own[key] for key in own if key != left_out.get(name)}
            for name, own in (run.experiment or {}).items()
            if isinstance(own, dict) and name not in ("regime", "run")
        }
    )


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
    return Task(field, field, 0.0, float(np.abs(values).max()) or 1.0, float(values.max()))


def _check(ranges: Ranges, regimes: list[str]) -> None:
    for regime, (zero, one) in ranges.items():
        if regime not in regimes:
            hint = suggest(regime, regimes) if regimes else "These runs have no probes."
            raise InvalidInput(f"there is a range for {regime!r}, which no probe scores. {hint}")
        if not -math.inf < zero < one < math.inf:
            raise InvalidInput(
                f"the range of {regime!r} is two finite scores, the lower first, not {zero}, {one}."
            )
