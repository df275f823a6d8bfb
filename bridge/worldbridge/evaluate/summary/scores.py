"""Every trace under a path, scored."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import Anchor
from worldbridge.evaluate.reading.traces import read_trace
from worldbridge.evaluate.summary.columns import Column, columns_of, number_or_none
from worldbridge.evaluate.summary.notes import notes_on
from worldbridge.evaluate.summary.rows import FURTHER_ROWS, MAIN_ROWS, ROWS
from worldbridge.evaluate.summary.runs import Run, score_run
from worldbridge.protocol.errors import InvalidInput, suggest


@dataclass(frozen=True)
class Scores:
    columns: list[Column]
    anchor: Anchor
    signal: Signal
    notes: list[str]
    """Where the numbers may mislead."""
    warnings: list[str]
    """What was amiss in the files."""

    @property
    def traces(self) -> int:
        """How many were scored. A repeated seed counts once."""
        return sum(len(column.runs) for column in self.columns)

    @property
    def configurations(self) -> int:
        runs = [run for column in self.columns for run in column.runs]
        return len({label for run in runs for label in run.labels})

    @property
    def metrics(self) -> dict[str, float | None]:
        """The thirteen rows of the only column. Several experiments have no common score."""
        only = self.columns[0].metrics if len(self.columns) == 1 else {}
        return {row.key: only.get(row.key) for row in MAIN_ROWS}

    def as_dict(self) -> dict[str, Any]:
        """What `worldbridge eval --json` prints."""
        several = ["'metrics' is null because there are several experiments: read 'columns'."]
        return {
            "traces": self.traces,
            "configurations": self.configurations,
            "metrics": self.metrics,
            "anchor": self.anchor,
            "signal": self.signal,
            "columns": [_column_as_dict(column) for column in self.columns],
            "notes": (several if len(self.columns) > 1 else []) + self.notes,
            "warnings": self.warnings,
        }


def score_traces(
    path: str | PathLike[str], *, anchor: Anchor = "segment", signal: Signal = "step"
) -> Scores:
    """Score a trace file, or every `*.jsonl` in a folder and its subfolders."""
    for name, given, kind in [("anchor", anchor, Anchor), ("signal", signal, Signal)]:
        if given not in get_args(kind):
            raise InvalidInput(f"there is no {name} {given!r}. {suggest(given, get_args(kind))}")
    path = Path(path)
    warnings: list[str] = []
    runs = [run for file in _find(path) if (run := _score_file(file, anchor, signal, warnings))]
    if not runs:
        raise InvalidInput(" ".join([f"there are no steps to score in {path}.", *warnings[:3]]))
    columns = columns_of(runs, path if path.is_dir() else path.parent)
    return Scores(columns, anchor, signal, notes_on(columns, anchor, signal), warnings)


def _find(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*.[jJ][sS][oO][nN][lL]"))
        # Hidden files are copies and litter: .ipynb_checkpoints, macOS's ._ files.
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InvalidInput(f"{path} holds no *.jsonl trace. Make one with `worldbridge run`.")
    return files


def _score_file(file: Path, anchor: Anchor, signal: Signal, warnings: list[str]) -> Run | None:
    trace = read_trace(file)
    warnings += trace.warnings
    if not trace.series:
        warnings.append(f"{file} has no steps, and is left out.")
        return None
    return score_run(trace, anchor, signal)


def _column_as_dict(column: Column) -> dict[str, Any]:
    return {
        "name": column.prefix + column.title,
        "metrics": {row.key: column.metrics[row.key] for row in MAIN_ROWS},
        "further": {row.key: column.metrics[row.key] for row in FURTHER_ROWS},
        "over_seeds": {key: it and it._asdict() for key, it in column.estimates.items()},
        "shifts": column.counts["shifts"],
        "shifts_recovered": column.counts["recovery_time"],
        "runs": [
            {
                "path": str(run.path),
                "seed": run.setting("run", "seed"),
                "steps": run.steps,
                "ended_early": run.early_end,
                "metrics": {row.key: number_or_none(run.series[row.key]) for row in ROWS},
            }
            for run in column.runs
        ],
    }
