"""Pickles a caller's factories and settings, for a process that the caller starts."""

import io
import marshal
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle drops the file's name, and with it a traceback's lines of source.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pickled(value: Any) -> bytes:
    """As `pickle.dumps`, for lambdas and a script's own classes too."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
