"""Every trace under a path, scored."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from worldbridge.continual.trace import FROM_SCRATCH
from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import Anchor
from worldbridge.evaluate.reading.traces import read_trace
from worldbridge.evaluate.summary.columns import Column, columns_of, number_or_none
from worldbridge.evaluate.summary.notes import notes_on
from worldbridge.evaluate.summary.probe_rows import add_probe_rows
from worldbridge.evaluate.summary.regimes import RegimeScores, regimes_of
from worldbridge.evaluate.summary.rows import FURTHER_ROWS, MAIN_ROWS, ROWS
from worldbridge.evaluate.summary.runs import Reward, Run, score_run
from worldbridge.evaluate.summary.tasks import Ranges, Tasks
from worldbridge.protocol.errors import InvalidInput, suggest


@dataclass(frozen=True)
class Scores:
    columns: list[Column]
    anchor: Anchor
    signal: Signal
    """Of the thirteen rows."""
    reward: Reward
    leads_with_returns: bool
    """There are whole episodes, and steps were not asked for."""
    baselines: list[Column]
    """The from-scratch runs that a sweep made. They have no column in the table."""
    tasks: Tasks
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

    def regimes(self, column: Column) -> list[RegimeScores]:
        """The table of one column's regimes."""
        return regimes_of(column, self.tasks)

    def as_dict(self) -> dict[str, Any]:
        """What `worldbridge eval --json` prints."""
        several = ["'metrics' is null because there are several experiments: read 'columns'."]
        return {
            "traces": self.traces,
            "configurations": self.configurations,
            "metrics": self.metrics,
            "anchor": self.anchor,
            "signal": self.signal,
            "reward": self.reward,
            "columns": [_column_as_dict(self, column) for column in self.columns],
            "notes": (several if len(self.columns) > 1 else []) + self.notes,
            "warnings": self.warnings,
        }


def score_traces(
    path: str | PathLike[str],
    *,
    anchor: Anchor = "segment",
    signal: Signal | None = None,
    reward: Reward = "world",
    ranges: Ranges | None = None,
) -> Scores:
    """Score a trace file, or every `*.jsonl` in a folder and its subfolders.

    Args:
        path: The file or folder.
        anchor: What the times after a shift are measured against.
        signal: Score each `step`'s reward or each `episode`'s return. By default the thirteen rows
            go by step, and probes by return where there are episodes.
        reward: Score the `world`'s own, or what the learner was `paid` through its wrappers.
        ranges: For some regimes, the two scores that are normalised to 0 and 1.
    """
    of_rows = signal or "step"
    choices = [("anchor", anchor, Anchor), ("signal", of_rows, Signal), ("reward", reward, Reward)]
    for name, given, kind in choices:
        if given not in get_args(kind):
            raise InvalidInput(f"there is no {name} {given!r}. {suggest(given, get_args(kind))}")
    path = Path(path)
    warnings: list[str] = []
    scored = (_score_file(file, anchor, of_rows, reward, warnings) for file in _find(path))
    if not (runs := [run for run in scored if run]):
        raise InvalidInput(" ".join([f"there are no steps to score in {path}.", *warnings[:3]]))
    root = path if path.is_dir() else path.parent
    sequences = [run for run in runs if FROM_SCRATCH not in (run.name or "")]
    alone = [run for run in runs if sequences and FROM_SCRATCH in (run.name or "")]
    columns, baselines = columns_of(sequences or runs, root), columns_of(alone, root)
    tasks = Tasks([run for it in columns + baselines for run in it.runs], signal, ranges or {})
    for column in columns:
        add_probe_rows(column, tasks, columns + baselines)
    by_returns = signal != "step" and any(column.counts["episodes"] for column in columns)
    notes = notes_on(columns, tasks, anchor, of_rows, reward, bool(baselines))
    return Scores(columns, anchor, of_rows, reward, by_returns, baselines, tasks, notes, warnings)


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


def _score_file(
    file: Path, anchor: Anchor, signal: Signal, reward: Reward, warnings: list[str]
) -> Run | None:
    trace = read_trace(file)
    warnings += trace.warnings
    if not trace.series:
        warnings.append(f"{file} has no steps, and is left out.")
        return None
    return score_run(trace, anchor, signal, reward)


def _column_as_dict(scores: Scores, column: Column) -> dict[str, Any]:
    first = next((it for it in scores.columns if len(it.runs) > 1), column)
    compared = {} if column is first or len(column.runs) == 1 else column.compared_with(first)
    return {
        "name": column.prefix + column.title,
        "metrics": {row.key: column.metrics[row.key] for row in MAIN_ROWS},
        "further": {row.key: column.metrics.get(row.key) for row in FURTHER_ROWS},
        "regimes": [each._asdict() for each in scores.regimes(column)],
        "over_seeds": {key: it and it._asdict() for key, it in column.estimates.items()},
        "range": {key: [min(it), max(it)] if it else None for key, it in column.seeds.items()},
        "against_first": {key: it and it._asdict() for key, it in compared.items()} or None,
        "rewards_differ": bool(column.counts["shaped"]),
        "shifts": column.counts["shifts"],
        "shifts_recovered": column.counts["recovery_time"],
        "runs": [
            {
                "path": str(run.path),
                "seed": run.setting("run", "seed"),
                "steps": run.steps,
                "ended_early": run.early_end,
                "metrics": {row.key: number_or_none(run.series.get(row.key, [])) for row in ROWS},
            }
            for run in column.runs
        ],
    }
