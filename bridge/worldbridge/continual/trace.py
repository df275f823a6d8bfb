"""Writes a trace file as the run goes, in whole lines."""

import itertools
import os
import platform
import weakref
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from time import monotonic
from typing import Any, Self

import gymnasium
import numpy as np

from worldbridge.continual.writing import WriteFailed, writing
from worldbridge.protocol.json_text import json_encoder
from worldbridge.protocol.version import __version__

TRACE_FORMAT = "worldbridge.trace/1"
REACH_KEYS = ("address", "token", "tls", "lane", "timeout", "workers")
"""The keys of a document's `env` that say how the world is reached, and not what it is."""
FROM_SCRATCH = "/from_scratch="
"""In the name of a run that a sweep made as the baseline of one regime."""

_FLUSH_BYTES = 1 << 16
_FLUSH_SECONDS = 0.5
_ENCODER = json_encoder(lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def json_line(value: Any) -> bytes:
    return _ENCODER.encode(value) + b"\n"


def make_header(config: Mapping[str, Any], **fields: Any) -> dict[str, Any]:
    versions = {
        "worldbridge": __version__,
        "python": platform.python_version(),
        "gymnasium": gymnasium.__version__,
        "numpy": np.__version__,
    }
    started = datetime.now(UTC).isoformat()
    return {
        "format": TRACE_FORMAT,
        "config": config,
        "versions": versions,
        "started": started,
    } | fields


def numbered(path: Path) -> Iterator[Path]:
    """`a.jsonl`, `a-2.jsonl`, `a-3.jsonl` and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def checkpoint_of(trace: Path) -> Path:
    return trace.with_suffix(".checkpoint")


def claim(path: Path) -> Path:
    """Create an empty file under the first of `path`'s numbered names that no run has used."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return next(
            name for name in numbered(path) if not checkpoint_of(name).exists() and _create(name)
        )


def _create(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class TraceWriter:
    """Appends lines to a trace. What it holds back is written at `close`, or as Python exits."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with writing(path):
            self._file = FileIO(path, "a")
        self._pending = bytearray()
        self._flush_at = 0.0
        self._finalizer = weakref.finalize(self, _close, self._file, self._pending, os.getpid())

    @classmethod
    def create(cls, path: Path, header: Mapping[str, Any]) -> Self:
        """A new trace at `path`, or under the next free number if that is taken."""
        writer = cls(claim(path))
        writer.write(header)
        return writer

    @property
    def closed(self) -> bool:
        return self._file.closed

    def write(self, line: Mapping[str, Any]) -> None:
        self.append(line)
        self.flush_if_due()

    def append(self, line: Any) -> None:
        """As `write`, for one of several lines after which `flush_if_due` is called."""
        self._pending += _ENCODER.encode(line) + b"\n"

    def flush_if_due(self) -> None:
        if len(self._pending) > _FLUSH_BYTES or monotonic() > self._flush_at:
            self.flush()

    def flush(self) -> None:
        self._flush_at = monotonic() + _FLUSH_SECONDS
        _drain(self._file, self._pending)

    def sync(self) -> int:
        """Make every line so far survive a power cut, and return the file's size."""
        self.flush()
        os.fsync(self._file.fileno())
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._finalizer()


def _drain(file: FileIO, pending: bytearray) -> None:
    lines = bytes(pending)
    pending.clear()
    size, written = os.fstat(file.fileno()).st_size, 0
    try:
        while written < len(lines):
            written += file.write(lines[written:])
    except OSError as error:
        # Closed, so that no later line can follow the ones that are lost.
        with file:
            file.truncate(size + lines.rfind(b"\n", 0, written) + 1)
        raise WriteFailed(
            f"cannot write {file.name!s}: {error.strerror}. The trace is readable up to there."
        ) from error


def _close(file: FileIO, pending: bytearray, owner: int) -> None:
    # A forked child has a copy of the pending lines, which are its parent's to write.
    if not file.closed and os.getpid() == owner:
        with file:
            _drain(file, pending)
