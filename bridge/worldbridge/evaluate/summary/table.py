"""Scores as plain text."""

import math
from collections.abc import Iterable, Iterator

from worldbridge.evaluate.metrics.seeds import Comparison
from worldbridge.evaluate.summary.columns import Column
from worldbridge.evaluate.summary.rows import EPISODE_RETURN, FURTHER_ROWS, MAIN_ROWS, Row
from worldbridge.evaluate.summary.scores import Scores

COMPARISON_HEADING = ("Difference [95% interval]", "P(improvement)")
_GAP = "  "
_MOST_REGIMES = 40


def format_table(scores: Scores, width: int = 100) -> str:
    """What `worldbridge eval` prints. Columns that do not fit in `width` go on below."""
    columns, rows = scores.columns, rows_of(scores)
    titles = [printable(column.title) for column in columns]
    parts = [f"{scores.traces} trace(s), {scores.configurations} configuration(s)"]

    def add(heading: list[str], cells: Iterable[list[str]]) -> None:
        parts.extend(_blocks([heading, *cells], width))

    if len(columns) > 1 and scores.leads_with_returns:
        add(
            ["Returns", *titles],
            ([printable(name), *map(format_number, cells)] for name, cells in returns_of(scores)),
        )
    add(
        ["Metric", scores.anchor] if len(columns) == 1 else [f"Metric ({scores.anchor})", *titles],
        ([row.name, *(format_number(it.metrics.get(row.key)) for it in columns)] for row in rows),
    )
    for column, title in zip(columns, titles, strict=True):
        if len(columns) > 1 and not (column.counts["episodes"] or column.runs[0].probes.after):
            continue
        heading, *regimes = regime_table(scores, column)
        heading[0] += f" ({title})" if len(columns) > 1 else ""
        add(heading, ([printable(name), *cells] for name, *cells in regimes))

    # Over seeds, returns come first.
    rows.sort(key=lambda row: not (row is EPISODE_RETURN and scores.leads_with_returns))
    pairs = [column for column in columns if len(column.runs) == 2]
    more = [column for column in columns if len(column.runs) > 2]
    for name, seeded in ("IQM [95% interval]", more), ("Range of two seeds", pairs):
        if seeded:
            add(
                [name, *(f"{printable(it.title)} ({len(it.runs)} seeds)" for it in seeded)],
                (
                    [row.name, *(format_spread(it, row.key) or "--" for it in seeded)]
                    for row in rows
                ),
            )
    for title, compared in comparisons_of(scores):
        add(
            [printable(title), *COMPARISON_HEADING],
            ([row.name, *format_comparison(compared.get(row.key))] for row in rows),
        )
    parts.append("\n".join(f"* {printable(note)}" for note in scores.notes))
    return "\n\n".join(parts)


def rows_of(scores: Scores) -> list[Row]:
    """The thirteen rows, the rise time, and any further one that some column has a value for."""
    shown = {key for column in scores.columns for key, values in column.seeds.items() if values}
    return [*MAIN_ROWS, *(row for row in FURTHER_ROWS if row.key in {"rise_time", *shown})]


def returns_of(scores: Scores) -> list[tuple[str, list[float | None]]]:
    """The rows that lead a comparison, each with a number for each column."""
    tables = [{it.regime: it for it in scores.regimes(column)} for column in scores.columns]
    regimes = list(dict.fromkeys(name for table in tables for name in table))[:_MOST_REGIMES]
    rows = [(EPISODE_RETURN.name, [it.metrics.get(EPISODE_RETURN.key) for it in scores.columns])]
    for words, field in ("Training in", "mean_return"), ("Last probe of", "last_probe"):
        for name in regimes:
            cells = [getattr(table.get(name), field, None) for table in tables]
            if cells.count(None) < len(cells):
                rows.append((f"{words} {name}", cells))
    return rows


def regime_table(scores: Scores, column: Column) -> list[list[str]]:
    """A heading, and then a row of text for each regime."""
    regimes = scores.regimes(column)
    rows = [["Regime", "Episodes", "Return", "Length", "Reward/step", "Last probe"]]
    for it in regimes[:_MOST_REGIMES]:
        numbers = it.episodes, it.mean_return, it.mean_length, it.mean_reward, it.last_probe
        rows.append([it.regime + " (not trained on)" * it.held_out, *map(format_number, numbers)])
    if len(regimes) > _MOST_REGIMES:
        rows.append([f"{len(regimes) - _MOST_REGIMES} more in --json", *[""] * 5])
    return rows


def comparisons_of(scores: Scores) -> list[tuple[str, dict[str, Comparison | None]]]:
    """Each experiment with several seeds against the first of those, under a heading."""
    seeded = [column for column in scores.columns if len(column.runs) > 1]
    return [
        (f"{it.title} less {seeded[0].title}", it.compared_with(seeded[0])) for it in seeded[1:]
    ]


def format_number(value: float | None) -> str:
    return "--" if value is None else f"{value:.6g}"


def format_spread(column: Column, key: str) -> str:
    """A row's estimate; or with two seeds their range; or else nothing."""
    if estimate := column.estimates.get(key):
        return _with_interval(estimate.iqm, estimate.low, estimate.high)
    values = sorted(column.seeds.get(key, ()))
    return "{} to {}".format(*map(format_number, values)) if len(values) == 2 else ""


def format_comparison(comparison: Comparison | None) -> list[str]:
    """The cells under `COMPARISON_HEADING`."""
    if comparison is None:
        return ["--", "--"]
    difference, low, high, improvement = comparison
    if low is None or high is None:
        return [format_number(difference), f"{improvement:.2f}"]
    return [_with_interval(difference, low, high), f"{improvement:.2f}"]


def _with_interval(middle: float, low: float, high: float) -> str:
    numbers = [middle, low, high]
    if 0 < (width := high - low) < math.inf:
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
            if number == 0 or (row[0] == MAIN_ROWS[-1].name and number + 1 < len(rows)):
                lines.append("-" * len(lines[0]))
        yield "\n".join(lines)
