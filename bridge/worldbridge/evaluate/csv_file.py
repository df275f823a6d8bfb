"""Writes tables as one CSV file in which text stays text, whatever a spreadsheet makes of it."""

import codecs
import csv
import json
import re
import shutil
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Table = dict[str, NDArray[Any]]

_ROWS_AT_ONCE = 2**14
# What a spreadsheet would take for a formula, a number, a date or a truth value. A path is none.
_NOT_TEXT = re.compile(
    r"(?!\.*/)[^\w\[{]|\d|(true|false|nan|na|n/a|null|none|inf|infinity)\s*$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+\s*$",
    re.IGNORECASE,
)


def row_count(table: Table) -> int:
    return len(next(iter(table.values())))


class CsvFile:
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
            for start in range(0, row_count(table), _ROWS_AT_ONCE):
                rows = slice(start, min(start + _ROWS_AT_ONCE, row_count(table)))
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
