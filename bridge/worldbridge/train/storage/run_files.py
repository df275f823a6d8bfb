"""Where a run's files are, and how its trace is taken up again."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from worldbridge.continual.trace import (
    REACH_KEYS,
    TRACE_FORMAT,
    TraceWriter,
    checkpoint_of,
    json_line,
)
from worldbridge.continual.writing import replacing, writing
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.reading import leaves
from worldbridge.train.storage.checkpoint import Checkpoint
from worldbridge.train.storage.result import RunResult

logger = logging.getLogger(__name__)

_GROWS = "rollout.total_steps"
_MAY_CHANGE = (
    "run.trace_path.",
    "algorithm.params.device.",
    *(f"env.{key}." for key in REACH_KEYS),
)


def wanted_path(config: ExperimentConfig, output_dir: Path | None) -> Path:
    """Where the run's trace goes, unless that name is taken."""
    if config.run.trace_path:
        return Path(output_dir or "", config.run.trace_path)
    return Path(output_dir or "runs", config.run.name, f"seed-{config.seed}.jsonl")


def find_resumable(config: ExperimentConfig, output_dir: Path | None) -> Path | None:
    """The newest trace that `config` can go on with, or None if the run has never started.

    Raises:
        InvalidInput: There are earlier runs, and none of them can be resumed.
    """
    headers, refusals, unstarted = {}, [], None
    for path in _tries(wanted_path(config, output_dir)):
        try:
            if header := read_header(path):
                headers[path] = header
            else:
                unstarted = path
        except InvalidInput as refusal:
            refusals.append(refusal)
    # By time, since a run takes the first free number, which may be a deleted run's.
    for path in sorted(headers, key=lambda path: str(headers[path].get("started")), reverse=True):
        try:
            if change := _refused_change(headers[path], config):
                raise InvalidInput(
                    f"cannot resume {path}: {change}. Leave out --resume to start a new run."
                )
            if is_whole(RunResult.of_trace(config, path), config) or read_checkpoint(path):
                for passed_over in refusals:
                    logger.warning("Resuming %s, and not another: %s", path, passed_over)
                return path
            unstarted = path
        except InvalidInput as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return unstarted


def is_whole(result: RunResult | None, config: ExperimentConfig) -> bool:
    """Whether a run has finished, with all the steps that `config` asks for."""
    return bool(
        result and result.status == "finished" and result.steps >= config.rollout.total_steps
    )


def read_checkpoint(trace: Path) -> Checkpoint | None:
    """The checkpoint of a trace, or None if the run was killed before its first step."""
    if (header := read_header(trace)) is None:
        return None
    if (path := checkpoint_of(trace)).exists():
        saved = Checkpoint.read(path)
        if saved.state.info.started != header["started"]:
            raise InvalidInput(f"{path} belongs to another run than {trace}.")
        return saved
    with trace.open("rb") as lines:
        if any(line.startswith(b'{"step"') for line in lines):
            raise InvalidInput(f"cannot resume {trace}: {path} is gone.")
    return None


def remove_partial_files(wanted: Path) -> None:
    """Remove what earlier tries of this run were writing when they were killed."""
    for trace in _tries(wanted):
        partial = [Path(f"{whole}.partial") for whole in (trace, checkpoint_of(trace))]
        if any(path.exists() for path in partial):
            with suppress(BridgeError, OSError), sole_writer(trace):
                for path in partial:
                    path.unlink(missing_ok=True)


def _tries(wanted: Path) -> list[Path]:
    """The traces under this name and its numbered ones."""
    name = re.compile(rf"{re.escape(wanted.stem)}(-\d+)?{re.escape(wanted.suffix)}")
    return sorted(path for path in wanted.parent.glob("*") if name.fullmatch(path.name))


def read_header(path: Path) -> dict[str, Any] | None:
    """The trace's header, or None if the run was killed before it wrote one."""
    with path.open("rb") as file:
        line = file.readline()
    if not line.strip():
        return None
    try:
        header = msgspec.json.decode(line)
        if (found := header["format"]) == TRACE_FORMAT:
            return {**header, "config": dict(header["config"])}
    except (msgspec.DecodeError, KeyError, TypeError):
        raise InvalidInput(f"cannot resume {path}: its first line is not a header.") from None
    raise InvalidInput(
        f"cannot resume {path}: it has the format {found!r}, and this version of worldbridge "
        f"writes {TRACE_FORMAT!r}. Use the version that wrote it."
    )


def as_begun(config: ExperimentConfig, header: dict[str, Any] | None) -> ExperimentConfig:
    """`config` with the probes that a run of 0.1.0 began with, which it must keep to its end."""
    probes = header["config"].get("probes") if header else None
    if config.probes and isinstance(probes, dict) and "greedy" not in probes:
        return config.updated({"probes.steps": config.probes.steps or 1000, "probes.greedy": True})
    return config


def _refused_change(header: dict[str, Any], config: ExperimentConfig) -> str | None:
    before = dict(leaves(header["config"]))
    now = dict(leaves(msgspec.json.decode(json_line(as_begun(config, header).stored()))))
    if "probes.steps" in before:
        before.setdefault("probes.greedy", True)
    for key in sorted(before.keys() | now.keys()):
        if f"{key}.".startswith(_MAY_CHANGE) or key == "algorithm.params":  # A leaf if empty.
            continue
        old, new = before.get(key, "not set"), now.get(key, "not set")
        if old != new and not (key == _GROWS and isinstance(old, int) and new > old):
            return (
                f"{key} was {old} and is now {new}. Only a larger {_GROWS} is allowed, and "
                "another way to reach the same world"
            )
    return None


@contextmanager
def sole_writer(trace: Path) -> Iterator[None]:
    """Keep other processes from resuming this run. The lock ends with its holder."""
    lock = FileLock(trace.with_suffix(".lock"))
    with writing(trace):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InvalidInput(f"another process is still writing {trace}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file.
            Path(lock.lock_file).unlink()
        lock.release()


def reopen(path: Path, header: dict[str, Any], kept_bytes: int) -> TraceWriter:
    """Cut a trace back to this many bytes after its header, and give it `header`."""
    first_line = json_line(header)
    with path.open("rb") as old:
        old_first_line = old.readline()
    if path.stat().st_size < len(old_first_line) + kept_bytes:
        raise InvalidInput(f"cannot resume {path}: it has lost lines since its checkpoint.")
    with writing(path):
        os.truncate(path, len(old_first_line) + kept_bytes)
    if old_first_line != first_line:
        with replacing(path) as new, path.open("rb") as old:
            old.seek(len(old_first_line))
            new.write(first_line)
            shutil.copyfileobj(old, new)
    return TraceWriter(path)
