"""Temporary folders that do not outlive a killed process for long."""

import functools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from worldbridge.continual.writing import writing

_PREFIX = "worldbridge-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder for the block. If the process is killed, the next to need one removes it."""
    root = Path(tempfile.gettempdir())
    _remove_abandoned(root)
    with writing(root):
        holder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        # A lock ends with its holder, and means the same in every container that shares the disk.
        with FileLock(holder / "lock"):
            (holder / "files").mkdir()
            yield holder / "files"
    finally:
        shutil.rmtree(holder, ignore_errors=True)


@functools.cache
def _remove_abandoned(root: Path) -> None:
    # Only those that have `files`, which is made once its owner has the lock.
    for files in root.glob(f"{_PREFIX}*/files"):
        with suppress(OSError), FileLock(files.with_name("lock"), blocking=False):
            shutil.rmtree(files.parent, ignore_errors=True)
