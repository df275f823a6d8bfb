"""Expands a document's seeds and grid into single runs."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from worldbridge.continual.sections import ConfigError
from worldbridge.continual.trace import FROM_SCRATCH
from worldbridge.train.document.config import ExperimentConfig

MAX_RUNS = 10_000


def expand(config: ExperimentConfig) -> list[ExperimentConfig]:
    """The runs of a document, in the order that `--index` counts: seeds vary fastest."""
    seeds = config.run.seeds or [config.seed]
    with config.source.locating():
        axes = [_axis(key, values) for key, values in config.run.grid.items()]
        _require_few(math.prod(map(len, axes)) * len(seeds))
    single = config.updated({"run.grid": None, "run.seeds": None, "run.from_scratch": None})
    points = [
        (",".join(name for name, _, _ in point), single.updated({k: v for _, k, v in point}))
        for point in itertools.product(*axes)
    ]
    with config.source.locating():
        for label, varied in list(points) if config.run.from_scratch else ():
            points += [(label + name, alone) for name, alone in _from_scratch(varied)]
            _require_few(len(points) * len(seeds))
    runs = []
    for (label, varied), seed in itertools.product(points, seeds):
        label = label.lstrip("/")
        own: dict[str, Any] = {"seed": seed, "name": f"{config.run.name}/{label}".rstrip("/")}
        if config.run.trace_path and len(points) * len(seeds) > 1:
            path = PurePath(config.run.trace_path)
            stem = "-".join(filter(None, (path.stem, *label.split("/"), f"seed-{seed}")))
            own["trace_path"] = str(path.with_stem(stem))
        runs.append(varied.model_copy(update={"run": varied.run.model_copy(update=own)}))
    return runs


def _require_few(count: int) -> None:
    if count > MAX_RUNS:
        raise ConfigError(f"this makes {count:,} runs, and the limit is {MAX_RUNS:,}.", ("run",))


def _from_scratch(config: ExperimentConfig) -> Iterator[tuple[str, ExperimentConfig]]:
    """For each regime that the run reaches, a run of just its first visit, and that run's name."""
    if not (config.schedule and config.probes and config.probes.every):
        raise ConfigError(
            "these runs are compared by their probes within each regime, so the document needs a "
            "schedule and probes.every.",
            ("run", "from_scratch"),
        )
    total, waiting = config.rollout.total_steps, config.schedule.originals
    for segment in config.schedule.segments():
        if segment.start >= total or not waiting:
            return
        if (regime := segment.regime) in waiting:
            waiting.remove(regime)
            changes = {
                "regime.params.schedule": {"regimes": [regime.model_dump()]},
                "rollout.total_steps": int(min(segment.stop, total)) - segment.start,
                "probes.regimes": None,
            }
            name = _as_folder(f"{config.schedule.regimes.index(regime)}-{regime.regime_id}")
            yield FROM_SCRATCH + name, config.updated(changes)


def _as_folder(name: str) -> str:
    return re.sub(r"[^\w.+=-]+", "_", name).strip("_.")[:80]


def _axis(key: str, values: list[Any] | dict[str, Any]) -> list[tuple[str, str, Any]]:
    """Each value of one key, with the part of a folder's name that stands for it."""
    named = list(values.items()) if isinstance(values, dict) else [(v, v) for v in values]
    labels = [_as_folder(f"{key}={name}") for name, _ in named]
    if len({label.lower() for label in labels}) < len(labels):
        raise ConfigError(
            "two of these values would share a folder. Name them: {first: ..., second: ...}.",
            ("run", "grid", key),
        )
    return [(label, key, value) for label, (_, value) in zip(labels, named, strict=True)]
