"""What a reader must know before trusting the table."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from textwrap import shorten

from worldbridge.evaluate.metrics.seeds import FEWEST_SEEDS
from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import Anchor
from worldbridge.evaluate.summary.columns import Column
from worldbridge.evaluate.summary.rows import ROWS

_ENOUGH_SEEDS = 10


def notes_on(columns: list[Column], anchor: Anchor, signal: Signal) -> list[str]:
    """A note that holds for every column is said once. Any other names its columns."""
    titles = defaultdict(list)
    topics: list[Callable[[Column], Iterator[str]]] = [
        lambda column: _on_shifts(column, anchor, signal),
        lambda column: _on_signal(column, signal),
        _on_runs,
    ]
    for topic, column in product(topics, columns):
        for note in topic(column):
            titles[note].append(column.title)
    return [
        note if len(named) == len(columns) else f"{', '.join(named)}: {note}"
        for note, named in titles.items()
    ]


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


def _on_signal(column: Column, signal: Signal) -> Iterator[str]:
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
            "Every step within an episode pays the same, so these scores say little about the "
            "policy. Score episode returns with --signal episode."
        )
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
    if FEWEST_SEEDS <= len(column.runs) < _ENOUGH_SEEDS:
        yield f"With only {len(column.runs)} seeds, bootstrap intervals tend to be too narrow."
    for row in ROWS:
        estimate = column.estimates[row.key]
        if estimate and estimate.seeds < len(column.runs):
            yield f"{row.name} has a value in {estimate.seeds} of {len(column.runs)} seeds."
