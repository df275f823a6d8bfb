"""The rows that come from probes. They wait for all runs, which share each task's scale."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from worldbridge.evaluate.metrics.series import mean_of_known
from worldbridge.evaluate.metrics.transfer import transfer_from_scratch
from worldbridge.evaluate.summary.columns import Column, canonical
from worldbridge.evaluate.summary.runs import Run
from worldbridge.evaluate.summary.tasks import Task, Tasks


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
