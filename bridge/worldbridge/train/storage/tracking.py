"""A run's events as named numbers, for TensorBoard or any other tracker."""

import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from worldbridge.continual.writing import writing
from worldbridge.protocol.errors import needs_extra

_REFUSED_BY_MLFLOW = re.compile(r"[^\w\-. /]")


def scalars(event: Mapping[str, Any]) -> dict[str, float]:
    """The numbers of a `window`, `episode` or `probe` event by name. Any other event has none."""
    match event["event"]:
        case "window":
            return _flat({"mean_reward": event["mean_reward"], "learner": event["figures"]})
        case "episode":
            return _flat({"episode": {key: event[key] for key in ("return", "length")}})
        case "probe":
            return _flat({"probe": event["scores"]})
    return {}


def _flat(figures: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    flat: dict[str, float] = {}
    names: set[str] = set()
    for given, value in figures.items():
        name = _REFUSED_BY_MLFLOW.sub("_", str(given))
        while name in names:
            name += "_"
        names.add(name)
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}/")
        elif isinstance(value, Real):
            flat[f"{prefix}{name}"] = float(value)
    return flat


class TensorBoard:
    """Logs to a folder beside the trace, once `open` has said which."""

    def __init__(self) -> None:
        with needs_extra("learn"):
            from tensorboard.summary import Writer
        self._make_writer = Writer

    def open(self, trace: Path) -> None:
        with writing(folder := trace.with_suffix(".tensorboard")):
            self._writer = self._make_writer(str(folder))

    def log(self, event: Mapping[str, Any]) -> None:
        for name, value in scalars(event).items():
            self._writer.add_scalar(name, value, event["step"])

    def close(self) -> None:
        self._writer.close()
