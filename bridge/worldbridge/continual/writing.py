"""Writes a file whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from worldbridge.protocol.errors import BridgeError


class WriteFailed(BridgeError):
    """A run's file could not be written, as on a full disk."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path`, within the block, into a sentence."""
    try:
        yield
    except BridgeError:
        raise
    except OSError as error:
        is_read_only = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
        advice = " Make its folder writable, or use another." if is_read_only else ""
        raise WriteFailed(f"cannot write {path}: {error.strerror or error}.{advice}") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with writing(path):
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
