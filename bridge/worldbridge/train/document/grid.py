"""Expands a document's seeds and grid into single runs."""

import itertools
import math
import re
from pathlib import PurePath
from typing import Any

from worldbridge.continual.sections import ConfigError
from worldbridge.train.document.config import ExperimentConfig

MAX_RUNS = 10_000


def expand(config: ExperimentConfig) -> list[ExperimentConfig]:
    """The runs of a document, in the order that `--index` counts: seeds vary fastest."""
    seeds = config.run.seeds or [config.seed]
    with config.source.locating():
        axes = [_axis(key, values) for key, values in config.run.grid.items()]
        count = math.prod(map(len, axes)) * len(seeds)
        if count > MAX_RUNS:
            raise ConfigError(
                f"this makes {count:,} runs, and the limit is {MAX_RUNS:,}.", ("run",)
            )
    single = config.updated({"run.grid": None, "run.seeds": None})
    runs = []
    for point in itertools.product(*axes):
        label = ",".join(name for name, _, _ in point)
        varied = single.updated({key: value for _, key, value in point})
        for seed in seeds:
            own: dict[str, Any] = {"seed": seed, "name": f"{config.run.name}/{label}".rstrip("/")}
            if config.run.trace_path and count > 1:
                path = PurePath(config.run.trace_path)
                stem = "-".join(filter(None, (path.stem, label, f"seed-{seed}")))
                own["trace_path"] = str(path.with_stem(stem))
            runs.append(varied.model_copy(update={"run": varied.run.model_copy(update=own)}))
    return runs


def _axis(key: str, values: list[Any] | dict[str, Any]) -> list[tuple[str, str, Any]]:
    """Each value of one key, with the part of a folder's name that stands for it."""
    named = list(values.items()) if isinstance(values, dict) else [(v, v) for v in values]
    labels = [re.sub(r"[^\w.+=-]+", "_", f"{key}={name}").strip("_.")[:80] for name, _ in named]
    if len({label.lower() for label in labels}) < len(labels):
        raise ConfigError(
            "two of these values would share a folder. Name them: {first: ..., second: ...}.",
            ("run", "grid", key),
        )
    return [(label, key, value) for label, (_, value) in zip(labels, named, strict=True)]
