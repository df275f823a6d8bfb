"""Steps, episodes and probes as plain columns, for pandas or a spreadsheet."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.continual.scratch import scratch_folder
from worldbridge.continual.writing import replacing, writing
from worldbridge.evaluate.csv_file import CsvFile, Table, row_count
from worldbridge.evaluate.metrics.episodes import Episodes
from worldbridge.evaluate.metrics.probe_curves import ProbeCurves
from worldbridge.evaluate.reading.traces import Series, Trace, read_trace
from worldbridge.evaluate.summary.scores import Scores, score_traces

TABLES = ("steps", "episodes", "probes")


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
        files = {name: CsvFile(scratch / name) for name in TABLES}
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
                "probes": _probes(trace, run.setting("probes", "steps")),
            }
            yield {
                name: {key: _repeated(value, row_count(table)) for key, value in named.items()}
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


def _probes(trace: Trace, steps_of_each: Any) -> Table:
    probed, paid = (ProbeCurves.of(trace, steps_of_each, paid=each) for each in (False, True))
    count = len(probed.regimes)
    return {
        "step": probed.steps.repeat(count),
        "after": np.array(probed.after, object).repeat(count),
        "within": probed.within.repeat(count),
        "regime": np.tile(np.array(probed.regimes, object), len(probed.steps)),
        **{name: values.ravel() for name, values in probed.fields.items()},
        "paid": paid.fields["mean_return"].ravel(),
    }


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
            [it[name] if name in it else np.full(row_count(it), gap) for it in tables]
        )
        for name, gap in gaps.items()
    }
