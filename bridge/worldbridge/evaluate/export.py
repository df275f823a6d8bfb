"""Steps, episodes and probes as plain columns, for pandas or a spreadsheet."""

import codecs
import csv
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from io import TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from worldbridge.continual.scratch import scratch_folder
from worldbridge.continual.writing import replacing, writing
from worldbridge.evaluate.metrics.episodes import Episodes
from worldbridge.evaluate.metrics.probe_curves import ProbeCurves
from worldbridge.evaluate.reading.traces import Series, Trace, read_trace
from worldbridge.evaluate.summary.scores import Scores, score_traces

Table = dict[str, NDArray[Any]]
TABLES = ("steps", "episodes", "probes")

_ROWS_AT_ONCE = 2**14
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[^\w\[{]|\d|(true|false|nan|na|n/a|null|none|inf|infinity)\s*$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+\s*$",
    re.IGNORECASE,
)


def read_columns(path: str | PathLike[str]) -> dict[str, Table]:
    """The tables `steps`, `episodes` and `probes` of a trace, or of every trace in a folder.

    Each is a dict of NumPy arrays of one length, which `pandas.DataFrame` takes as it is.
    """
    each = list(_tables_of_each_run(score_traces(path)))
    return {name: _joined([tables[name] for tables in each]) for name in TABLES}


def write_csv(scores: Scores, folder: str | PathLike[str]) -> list[Path]:
    """Write the tables of `read_columns` for the scored traces, and return the three paths.

    Text that a spreadsheet would run or convert begins with an apostrophe.
    """
    paths = [Path(folder, f"{name}.csv") for name in TABLES]
    with writing(Path(folder)):
        Path(folder).mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch, writing(scratch):
        files = {name: _CsvFile(scratch / name) for name in TABLES}
        for tables in _tables_of_each_run(scores):
            for name, table in tables.items():
                files[name].add(table)
        for path, file in zip(paths, files.values(), strict=True):
            with replacing(path) as output:
                file.copy_to(output)
    return paths


def _tables_of_each_run(scores: Scores) -> Iterator[dict[str, Table]]:
    for column in scores.columns + scores.baselines:
        for run in column.runs:
            trace = read_trace(run.path, details=True)
            seed = run.setting("run", "seed")
            named = {
                "experiment": column.prefix + column.title,
                "seed": seed,
                "trace": str(run.path),
            }
            tables = {
                "steps": _joined([_steps(trace, series) for series in trace.series]),
                "episodes": _joined([_episodes(trace, series) for series in trace.series]),
                "probes": _probes(ProbeCurves.of(trace, run.setting("probes", "steps"))),
            }
            yield {
                name: {key: _repeated(value, _length(table)) for key, value in named.items()}
                | table
                for name, table in tables.items()
            }


def _steps(trace: Trace, series: Series) -> Table:
    return {
        "env": np.full(len(series.step), series.env),
        "step": series.step,
        "regime": np.array(trace.originals, object)[series.label],
        "label": np.array(trace.labels, object)[series.label],
        "episode": np.cumsum(series.begins) - 1,
        "reward": series.reward,
        "paid": series.paid,
        "ended": series.ended,
        "action_valid": series.action_valid,
        "upper_bound": series.upper_bound,
        "reference_reward": series.reference_reward,
    } | series.details


def _episodes(trace: Trace, series: Series) -> Table:
    whole, regimes = Episodes.of(series), np.array(trace.originals, object)
    regime_of_label = np.unique(regimes, return_inverse=True)[1]
    return {
        "env": np.full(len(whole.last), series.env),
        "episode": np.cumsum(series.begins)[whole.last] - 1,
        "first_step": series.step[whole.first],
        "last_step": series.step[whole.last],
        "regime": regimes[series.label[whole.last]],
        "label": np.array(trace.labels, object)[series.label[whole.last]],
        "crosses_shift": ~whole.stay_in_one(regime_of_label[series.label]),
        "return": whole.sums(series.reward),
        "paid": whole.sums(series.paid),
        "length": whole.lengths,
    }


def _probes(probed: ProbeCurves) -> Table:
    count = len(probed.regimes)
    return {
        "step": probed.steps.repeat(count),
        "after": np.array(probed.after, object).repeat(count),
        "within": probed.within.repeat(count),
        "regime": np.tile(np.array(probed.regimes, object), len(probed.steps)),
    } | {name: values.ravel() for name, values in probed.fields.items()}


def _length(table: Table) -> int:
    return len(next(iter(table.values())))


def _repeated(value: Any, count: int) -> NDArray[Any]:
    column = np.empty(count, np.int64 if type(value) is int and abs(value) < 2**63 else object)
    column.fill(value)
    return column


def _joined(tables: list[Table]) -> Table:
    """One table after another. Where one lacks a column, that has NaN if it holds numbers."""
    kinds = {name: column.dtype for table in tables for name, column in table.items()}
    gaps = {name: np.nan if kind.kind in "if" else None for name, kind in kinds.items()}
    return {
        name: np.concatenate(
            [it[name] if name in it else np.full(_length(it), gap) for it in tables]
        )
        for name, gap in gaps.items()
    }


class _CsvFile:
    """A run's rows at a time, so that memory follows the longest. The header is known last."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem
        self._names: dict[str, None] = {}
        self._parts: list[tuple[Path, int]] = []
        self._texts: dict[str, str] = {}

    def add(self, table: Table) -> None:
        self._names |= dict.fromkeys(table)
        path = self._stem.with_suffix(f".{len(self._parts)}")
        self._parts.append((path, len(self._names)))
        with path.open("wb") as file, ExitStack() as detaching:
            writer = _writer(file, detaching)
            for start in range(0, _length(table), _ROWS_AT_ONCE):
                rows = slice(start, min(start + _ROWS_AT_ONCE, _length(table)))
                gap = [None] * (rows.stop - start)
                cells = [self._cells(table[it][rows]) if it in table else gap for it in self._names]
                writer.writerows(zip(*cells, strict=True))

    def copy_to(self, output: BinaryIO) -> None:
        header = [self._as_text(name) for name in self._names]
        if not all(map(str.isascii, self._texts)):
            output.write(codecs.BOM_UTF8)  # Without it, Excel takes a local encoding.
        with ExitStack() as detaching:
            _writer(output, detaching).writerow(header)
        for path, width in self._parts:
            with path.open("rb") as part:
                if width == len(header):
                    shutil.copyfileobj(part, output)
                else:  # No cell holds a carriage return, so each of these ends a row.
                    ending = b"," * (len(header) - width) + b"\r\n"
                    output.writelines(line.replace(b"\r\n", ending) for line in part)

    def _cells(self, column: NDArray[Any]) -> list[Any]:
        if column.dtype.kind == "f":
            cells: list[Any] = np.where(np.isnan(column), None, column).tolist()  # type: ignore[call-overload]
            return cells
        if column.dtype.kind != "O":
            return list(column.tolist())
        return [
            value if value is None or isinstance(value, int | float) else self._as_text(value)
            for value in column.tolist()
        ]

    def _as_text(self, value: Any) -> str:
        if not isinstance(value, str):
            return json.dumps(value)
        if (text := self._texts.get(value)) is None:
            text = "'" * bool(_NOT_TEXT.match(value)) + re.sub(r"\r\n?", "\n", value)
            self._texts[value] = text
        return text


def _writer(file: BinaryIO, detaching: ExitStack) -> Any:
    text = TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    detaching.callback(text.detach)
    return csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
