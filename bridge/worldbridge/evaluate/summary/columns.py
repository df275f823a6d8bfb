"""Runs sorted into the columns of the table: one for each experiment, with its seeds pooled."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from worldbridge.evaluate.metrics.seeds import Comparison, Estimate, compare, estimate
from worldbridge.evaluate.metrics.series import mean_of_known
from worldbridge.evaluate.summary.rows import ROWS
from worldbridge.evaluate.summary.runs import NO_END, Run


@dataclass
class Column:
    title: str
    runs: list[Run]
    superseded: list[Run] = field(default_factory=list)
    """Older runs of seeds that were run again."""
    differences: dict[str, str] | None = None
    """If other columns have the same name, the settings that tell this one from them."""
    prefix: str = ""
    """What every column's name begins with, as in a grid. The title leaves it out."""
    without_baseline: list[str] = field(default_factory=list)
    """Regimes that the transfer over scratch leaves out."""

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """Each row's mean over all series, or None where nothing can be measured.

        A row that needs episodes or from-scratch runs is left out where there are none.
        """
        return {
            key: number_or_none([value for run in self.runs for value in run.series.get(key, ())])
            for key in self.seeds
        }

    @cached_property
    def seeds(self) -> dict[str, list[float]]:
        """Each row's value in each run that has one. The worlds of a batch are not independent."""
        keys = [row.key for row in ROWS if any(row.key in run.series for run in self.runs)]
        means = {key: [mean_of_known(run.series.get(key, ())) for run in self.runs] for key in keys}
        return {key: [it + 0.0 for it in each if not math.isnan(it)] for key, each in means.items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate | None]:
        return {key: estimate(values) for key, values in self.seeds.items()}

    def compared_with(self, other: "Column") -> dict[str, Comparison | None]:
        """For each row, this experiment less the other."""
        return {
            row.key: compare(self.seeds[row.key], other.seeds[row.key], row.higher_is_better)
            for row in ROWS
            if row.key in self.seeds and row.key in other.seeds
        }

    @cached_property
    def counts(self) -> Counter[str]:
        return sum((run.counts for run in self.runs), Counter())


def number_or_none(values: list[float]) -> float | None:
    mean = mean_of_known(values)
    # Adding zero turns -0.0, which would print as "-0", into 0.0.
    return None if math.isnan(mean) else mean + 0.0


def columns_of(runs: list[Run], root: Path) -> list[Column]:
    """Columns in the order of their first files. A run without a name is titled by its path."""
    groups: dict[object, list[Run]] = defaultdict(list)
    for run in _with_stubs_marked(runs):
        experiment = None if run.early_end else run.experiment
        groups[run.path if experiment is None else canonical(experiment)].append(run)
    columns = [_pool(group, root) for group in groups.values()]
    titled = defaultdict(list)
    for column in columns:
        titled[column.title].append(column)
    for namesakes in titled.values():
        if len(namesakes) > 1:
            _tell_apart(namesakes)
    if len(titled) > 1:
        prefix = _shared_prefix(list(titled))
        for column in columns:
            column.prefix, column.title = prefix, column.title.removeprefix(prefix)
    return columns


def _with_stubs_marked(runs: list[Run]) -> Iterator[Run]:
    """A trace with no end and no planned length was cut short if a like one is longer."""
    kinds = {run.path: canonical(run.experiment) for run in runs if run.experiment}
    for run in runs:
        is_doubtful = not (run.has_end or run.early_end) and run.path in kinds
        is_stub = is_doubtful and any(
            other.steps > run.steps
            and kinds.get(other.path) == kinds[run.path]
            and not other.early_end
            and (
                other.has_end
                or (run.seed and other.seed == run.seed and other.started < run.started)
            )
            for other in runs
        )
        yield replace(run, early_end=f"{run.steps} steps: {NO_END}") if is_stub else run


def _shared_prefix(names: list[str]) -> str:
    """The longest start of all names that ends in / or =."""
    starts = [names[0][: at + 1] for at, char in enumerate(names[0]) if char in "/="]
    return max((it for it in starts if all(name.startswith(it) for name in names)), default="")


def _tell_apart(namesakes: list[Column]) -> None:
    settings = [dict(_leaves(column.runs[0].experiment)) for column in namesakes]
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [key for key in keys if len({each.get(key) for each in settings}) > 1]
    for number, (column, own) in enumerate(zip(namesakes, settings, strict=True), 1):
        column.title += f" #{number}"
        column.differences = {key: own[key] for key in differing if key in own}


def _pool(runs: list[Run], root: Path) -> Column:
    newest = {
        run.path if run.seed is None else canonical(run.seed): run.path
        for run in sorted(runs, key=lambda run: run.started)
    }
    kept = set(newest.values())
    first = runs[0]
    title = first.name or first.path.relative_to(root).with_suffix("").as_posix()
    return Column(
        f"{title} (ended early)" if first.early_end else title,
        [run for run in runs if run.path in kept],
        [run for run in runs if run.path not in kept],
    )


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{key}.{name}" if key else name)
    else:
        yield key, canonical(value)
