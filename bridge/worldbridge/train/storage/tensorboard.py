"""A run's windows and probes as TensorBoard scalars."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from worldbridge.continual.writing import writing
from worldbridge.protocol.errors import needs_extra


class TensorBoard:
    """Logs to a folder beside the trace, once `open` has said which."""

    def __init__(self) -> None:
        with needs_extra("learn"):
            from tensorboard.summary import Writer
        self._make_writer = Writer

    def open(self, trace: Path) -> None:
        with writing(folder := trace.with_suffix(".tensorboard")):
            self._writer = self._make_writer(str(folder))

    def log(self, step: int, figures: Mapping[str, Any], prefix: str = "") -> None:
        for name, value in figures.items():
            if isinstance(value, Mapping):
                self.log(step, value, f"{prefix}{name}/")
            elif isinstance(value, Real):
                self._writer.add_scalar(f"{prefix}{name}", float(value), step)

    def close(self) -> None:
        self._writer.close()
