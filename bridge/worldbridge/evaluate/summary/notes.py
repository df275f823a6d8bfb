"""What a reader must know before trusting the table."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from textwrap import shorten

import numpy as np

from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import Anchor
from worldbridge.evaluate.summary.columns import Column
from worldbridge.evaluate.summary.rows import ROWS
from worldbridge.evaluate.summary.runs import Reward
from worldbridge.evaluate.summary.tasks import UNITS, Tasks


def notes_on(
    columns: list[Column],
    tasks: Tasks,
    anchor: Anchor,
    signal: Signal,
    reward: Reward,
    has_baselines: bool,
) -> list[str]:
    """A note that holds for every column is said once. Any other names its columns."""
    titles = defaultdict(list)
    topics: list[Callable[[Column], Iterator[str]]] = [
        lambda column: _on_reward(column, reward),
        lambda column: _on_shifts(column, anchor, signal),
        lambda column: _on_signal(column, signal, len(columns) > 1),
        lambda column: _on_probes(column, tasks, has_baselines),
        _on_runs,
    ]
    for topic, column in product(topics, columns):
        for note in topic(column):
            titles[note].append(column.title)
    return [
        note if len(named) == len(columns) else f"{', '.join(named)}: {note}"
        for note, named in titles.items()
    ]


def _on_reward(column: Column, reward: Reward) -> Iterator[str]:
    if column.counts["shaped"] and reward == "world":
        yield (
            "Wrappers changed what the learner was paid. These scores are of the world's own "
            "reward, and --reward paid scores the other."
        )
    elif column.counts["shaped"]:
        yield (
            "These scores are of what the learner was paid, which wrappers made to differ from the "
            "world's own reward. The world's bounds do not apply to that."
        )


def _on_probes(column: Column, tasks: Tasks, has_baselines: bool) -> Iterator[str]:
    first = column.runs[0]
    probed = {regime: tasks.of(first, regime) for regime in first.probe_curves.regimes}
    if not probed:
        return
    units = {task.field for task in probed.values()}
    by = " or else by ".join(name for field, name in UNITS.items() if field in units)
    ranges = ", ".join(
        f"{regime} by its success rate"
        if task.normalized_field == "success_rate"
        else f"{regime} {task.zero:.4g} to {task.one:.4g}"
        for regime, task in probed.items()
        if regime in first.played
    )
    yield f"Probes are scored by {by}. Final performance puts 0 and 1 at: {shorten(ranges, 200)}."
    if any(task.is_relative for regime, task in probed.items() if regime in first.played):
        yield "A scale that is taken from these runs' own probes ranks only them. --range sets one."
    unfinished = sum(
        np.count_nonzero(run.probe_curves.curve(regime, "unfinished") > 0)
        for run in column.runs
        for regime in run.probe_curves.regimes
        if tasks.of(run, regime).field == "mean_return"
    )
    if unfinished:
        yield (
            f"In {unfinished} probe score(s) an episode outlived the budget, and counts with its "
            "return so far."
        )
    if column.without_baseline:
        yield (
            f"Transfer over scratch leaves out {', '.join(column.without_baseline)}: no like "
            "from-scratch run has finished, or it left no room to do better."
        )
    elif has_baselines and "scratch_transfer" not in column.metrics:
        yield "No from-scratch run has these settings, so there is no transfer over scratch."


def _on_shifts(column: Column, anchor: Anchor, signal: Signal) -> Iterator[str]:
    counts = column.counts
    if not counts["shifts"]:
        yield "There is no shift, so the rows that are measured after one are empty."
        return

    def shifts(key: str) -> str:
        return f"{counts[key]} of {counts['shifts']} shifts"

    adapted = f"adapted after {shifts('adaptation_speed')}, " if anchor == "ceiling" else ""
    yield (
        f"The reward {adapted}recovered after {shifts('recovery_time')} and rose for good after "
        f"{shifts('rise_time')}. Only those are timed."
    )
    if counts["never_positive"]:
        yield (
            f"The mean reward is never positive after {shifts('never_positive')}, where adaptation "
            "speed is just the segment's length. Read the rise time, which ignores the sign."
        )
    if counts["without_ceiling"]:
        lack = (
            "an episode's return has none"
            if signal == "episode"
            else "it is missing or not positive"
        )
        yield f"The ceiling is upper_bound, and after {shifts('without_ceiling')} {lack}."


def _on_signal(column: Column, signal: Signal, is_compared: bool) -> Iterator[str]:
    counts = column.counts
    if signal == "episode":
        yield (
            "Rewards are the returns of episodes and times count episodes, but regret, the two "
            "returns and the invalid-action rate still count steps."
        )
        if counts["empty_segments"]:
            yield (
                f"{counts['empty_segments']} of {counts['segments']} segments hold no whole "
                "episode, and are left out."
            )
    elif counts["constant_pay"] == counts["series"]:
        yield (
            "Every step within an episode pays the same, so the thirteen rows say little about "
            "the policy. Score episode returns with --signal episode."
        )
    elif is_compared and counts["episodes"]:
        yield (
            "The thirteen rows count steps, and can rank experiments unlike their returns. "
            "--signal episode has them count episodes."
        )
    if counts["crossing"]:
        yield "An episode that goes on across a shift counts for neither regime."
    played = [each for run in column.runs for each in run.played.items()]
    if 0 < len(lacking := [name for name, own in played if not own.episodes]) < len(played):
        names = shorten(", ".join(dict.fromkeys(lacking)), 100)
        yield f"Episode return leaves out {names}, where a run had no whole episode."
    if counts["part_reference"]:
        yield (
            f"Regret leaves out {counts['part_reference']} of {counts['series']} series, in which "
            "only some steps have a reference_reward or an upper_bound."
        )


def _on_runs(column: Column) -> Iterator[str]:
    first = column.runs[0]
    if column.prefix:
        yield f"Each column's name begins with {column.prefix}"
    if first.early_end:
        yield f"{first.path} ended early ({first.early_end.rstrip('.')})."
    elif column.differences is not None:
        settings = ", ".join(f"{key}={value}" for key, value in column.differences.items())
        own = shorten(settings, 200) or "fewer settings"
        yield f"Another experiment has this name. This one has {own}."
    for run in column.superseded:
        yield f"{run.path} is left out: its seed was run again, and counts once, the newest."
    if breaks := column.counts["new_worlds"]:
        yield f"After {breaks} break(s) the run went on in a new world."
    if len({run.steps for run in column.runs}) > 1:
        yield "These runs differ in length, so their sums cannot be compared."
    for row in ROWS:
        estimate = column.estimates.get(row.key)
        if estimate and estimate.seeds < len(column.runs):
            yield f"{row.name} has a value in {estimate.seeds} of {len(column.runs)} seeds."
