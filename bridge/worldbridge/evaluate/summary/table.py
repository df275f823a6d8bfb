"""Scores as plain text."""

import math
from collections.abc import Iterator

from worldbridge.evaluate.metrics.seeds import Estimate
from worldbridge.evaluate.summary.rows import FURTHER_ROWS, MAIN_ROWS, Row
from worldbridge.evaluate.summary.scores import Scores

_GAP = "  "


def format_table(scores: Scores, width: int = 100) -> str:
    """What `worldbridge eval` prints. Columns that do not fit in `width` go on below."""
    columns = scores.columns
    if len(columns) == 1:
        heading = ["Metric", scores.anchor]
    else:
        heading = [f"Metric ({scores.anchor})", *(printable(column.title) for column in columns)]
    means = [heading] + [
        [row.name, *(format_number(column.metrics[row.key]) for column in columns)]
        for row in rows_of(scores)
    ]
    parts = [f"{scores.traces} trace(s), {scores.configurations} configuration(s)"]
    parts += _blocks(means, width)

    if seeded := [column for column in columns if any(column.estimates.values())]:
        heading = ["IQM [95% interval]"]
        heading += [f"{printable(column.title)} ({len(column.runs)} seeds)" for column in seeded]
        estimates = [heading] + [
            [row.name, *(format_estimate(column.estimates[row.key]) for column in seeded)]
            for row in rows_of(scores)
        ]
        parts += _blocks(estimates, width)
    parts.append("\n".join(f"* {printable(note)}" for note in scores.notes))
    return "\n\n".join(parts)


def rows_of(scores: Scores) -> list[Row]:
    """The thirteen rows, the rise time, and those from probes if there were any."""
    probed = any(run.probes.after for column in scores.columns for run in column.runs)
    return [*MAIN_ROWS, *(FURTHER_ROWS if probed else FURTHER_ROWS[:1])]


def format_number(value: float | None) -> str:
    return "--" if value is None else f"{value:.6g}"


def format_estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "--"
    numbers = [estimate.iqm, estimate.low, estimate.high]
    if width := estimate.high - estimate.low:
        # Digits much finer than the interval is wide mean nothing, but an end that just
        # misses zero must not be rounded to it.
        places = 1 - math.floor(math.log10(width))
        numbers = [round(number, places) or float(f"{number:.1g}") for number in numbers]
    return "{} [{}, {}]".format(*(format_number(number + 0.0) for number in numbers))


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _blocks(rows: list[list[str]], width: int) -> Iterator[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    groups: list[list[int]] = []
    for index in range(1, len(widths)):
        if (
            not groups
            or widths[0] + sum(len(_GAP) + widths[i] for i in [*groups[-1], index]) > width
        ):
            groups.append([])
        groups[-1].append(index)
    for group in groups:
        lines = []
        for number, row in enumerate(rows):
            lines.append(
                _GAP.join([row[0].ljust(widths[0]), *(row[i].rjust(widths[i]) for i in group)])
            )
            if number in (0, len(MAIN_ROWS)):
                lines.append("-" * len(lines[0]))
        yield "\n".join(lines)
