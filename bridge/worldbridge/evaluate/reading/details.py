"""The fields of a step that no score needs, gathered as columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.evaluate.reading.lines import DetailedStep
from worldbridge.protocol.errors import InvalidInput

_DEEPEST = 8
MOST_COLUMNS = 1000


class Details:
    """Steps' end flags, reward components and recorded `info`, as they arrive."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: dict[str, list[Any]] = {"terminated": [], "truncated": []}

    def extend(self, steps: list[Any]) -> None:
        columns, start = self._columns, len(self._columns["terminated"])
        columns["terminated"] += [step.terminated for step in steps]
        columns["truncated"] += [step.truncated for step in steps]
        for row, step in enumerate(steps, start):
            for name, value in _named(step) if step.info or step.reward_components else ():
                if (column := columns.get(name)) is None:
                    if len(columns) == MOST_COLUMNS:
                        raise InvalidInput(
                            f"{self._path} has more than {MOST_COLUMNS:,} keys of info and reward "
                            "components, which is the limit of a table. Record fewer."
                        )
                    column = columns[name] = []
                if len(column) != row:
                    column[row:] = [None] * (row - len(column))
                column.append(value)

    def finish(self) -> dict[str, NDArray[Any]]:
        """A column of numbers has NaN where a step lacks one, and any other has None."""
        count = len(self._columns["terminated"])
        return {name: _as_array(values, count) for name, values in self._columns.items()}


def _named(step: DetailedStep) -> Iterator[tuple[str, Any]]:
    for name, given in ("reward_components", step.reward_components), ("info", step.info):
        if isinstance(given, dict):
            yield from _leaves(name, given, _DEEPEST)


def _leaves(prefix: str, given: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in given.items():
        if depth and isinstance(value, dict):
            yield from _leaves(f"{prefix}.{key}", value, depth - 1)
        else:
            yield f"{prefix}.{key}", value


def _as_array(values: list[Any], count: int) -> NDArray[Any]:
    values += [None] * (count - len(values))
    kinds = set(map(type, values))
    is_exact = int not in kinds or all(abs(it) <= 2**53 for it in values if type(it) is int)
    if is_exact and kinds in ({bool}, {int}):
        return np.array(values)
    if is_exact and kinds <= {int, float, type(None)}:
        return np.array(values, np.float64)
    return np.fromiter(values, object, count)
