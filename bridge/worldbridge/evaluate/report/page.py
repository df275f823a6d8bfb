"""The report's page."""

import io
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from ruamel.yaml import YAML

from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.report.charts import LINE_COLOURS, SHADES, draw, draw_probes, shared_spans
from worldbridge.evaluate.summary.columns import Column, number_or_none
from worldbridge.evaluate.summary.rows import EPISODE_RETURN, MAIN_ROWS
from worldbridge.evaluate.summary.scores import Scores
from worldbridge.evaluate.summary.table import (
    COMPARISON_HEADING,
    comparisons_of,
    format_comparison,
    format_number,
    format_spread,
    regime_table,
    returns_of,
    rows_of,
)
from worldbridge.evaluate.summary.tasks import UNITS
from worldbridge.protocol.errors import InvalidInput

_MOST_PROBES = 40
_MOST_PROBE_CHARTS = 24


@dataclass(frozen=True)
class Chart:
    source: str
    lines: list[tuple[Column, str]]
    shades: dict[str, str]
    has_seeds: bool
    has_bound: bool


def write_report(scores: Scores, output: str | PathLike[str]) -> None:
    """Write the page to `output`, which must end in .html. An older page there is replaced."""
    output = Path(output)
    if output.suffix.lower() not in (".html", ".htm"):
        raise InvalidInput(
            f"a report is a web page: give it a name that ends in .html, not {output}."
        )
    page = _render(scores).encode(errors="backslashreplace")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(page)
    except OSError as error:
        raise InvalidInput(f"cannot write {output}: {error.strerror}.") from error


def _render(scores: Scores) -> str:
    columns, rows = scores.columns, rows_of(scores)
    regimes = dict.fromkeys(span.regime for column in columns for span in shared_spans([column]))
    shades = dict(zip(regimes, cycle(SHADES), strict=False))
    lines = list(zip(columns, cycle(LINE_COLOURS), strict=False))

    def chart(lines: list[tuple[Column, str]]) -> Chart:
        drawn = [column for column, _ in lines]
        has_returns = all(any(len(run.curves["episode"].steps) for run in it.runs) for it in drawn)
        signal: Signal = "episode" if scores.leads_with_returns and has_returns else scores.signal
        return Chart(
            source=draw(lines, shades, signal),
            lines=lines,
            shades={span.regime: shades[span.regime] for span in shared_spans(drawn)},
            has_seeds=any(len(column.runs) > 1 for column in drawn),
            has_bound=any(
                np.isfinite(run.curves[signal].bounds).any() for it in drawn for run in it.runs
            ),
        )

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=format_number, spread=format_spread, compared=format_comparison, yaml=_as_yaml
    )
    return templates.get_template("page.html").render(
        scores=scores,
        rows=rows,
        compared_rows=sorted(rows, key=lambda row: row is not EPISODE_RETURN),
        returns=returns_of(scores) if scores.leads_with_returns else None,
        comparisons=comparisons_of(scores),
        comparison_heading=COMPARISON_HEADING,
        regime_table=partial(regime_table, scores),
        probe_charts=partial(_probe_charts, scores),
        lines=lines if len(lines) <= len(LINE_COLOURS) else None,
        main_rows=len(MAIN_ROWS),
        comparison=chart(lines) if 1 < len(lines) <= len(LINE_COLOURS) else None,
        experiments=[(line[0], chart([line]), _probe_table(line[0])) for line in lines],
    )


def _probe_charts(scores: Scores, lines: list[tuple[Column, str]]) -> list[tuple[str, str]]:
    """Each regime that has a curve of probes, with its chart."""
    probed = {
        regime: run
        for column, _ in lines
        for run in column.runs
        for regime in run.probe_curves.regimes
        if len(run.probe_curves.steps) > 1
    }
    return [
        (regime, draw_probes(lines, regime, UNITS[scores.tasks.of(run, regime).field]))
        for regime, run in list(probed.items())[:_MOST_PROBE_CHARTS]
    ]


def _probe_table(column: Column) -> dict[str, Any] | None:
    """The mean matrix of the runs that were probed on the first one's schedule."""
    matrices = [run.probes for run in column.runs if run.probes.scores.size]
    if not matrices:
        return None
    first = matrices[0]
    alike = [it.scores for it in matrices if (it.after, it.regimes) == (first.after, first.regimes)]
    shown = np.unique(np.linspace(0, len(first.after) - 1, _MOST_PROBES).round().astype(int))
    seeds = np.stack([scores[shown] for scores in alike], axis=-1)
    means = np.array([[number_or_none(cell) for cell in row] for row in seeds.tolist()], np.float64)
    # Each regime pays on a scale of its own, so a colour compares only down a column.
    low, high = np.fmin.reduce(means), np.fmax.reduce(means)
    depths = np.nan_to_num((means - low) / np.where(high > low, high - low, 1))
    return {
        "regimes": first.regimes,
        "rows": [
            (first.after[index], list(zip(first.regimes, row, depth, strict=True)))
            for index, row, depth in zip(shown, means, depths, strict=True)
        ],
        "probes": len(first.after),
        "seeds": len(alike),
    }


def _as_yaml(document: dict[str, Any]) -> str:
    text = io.StringIO()
    YAML().dump(document, text)
    return text.getvalue()
