"""A sweep's runs on a Dask cluster, whose workers share no disk with us."""

import dataclasses
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from worldbridge.continual.scratch import scratch_folder
from worldbridge.continual.trace import checkpoint_of, claim
from worldbridge.continual.writing import replacing
from worldbridge.protocol.errors import ConnectionFailed, InvalidInput, needs_extra
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.running.stopping import StopRequest
from worldbridge.train.storage import run_files
from worldbridge.train.storage.result import RunResult
from worldbridge.train.storage.tracking import TensorBoard
from worldbridge.train.sweeps.job import failure, run_job

with needs_extra("cluster"):
    import distributed

_CONNECT_SECONDS = 10

Files = list[bytes]
"""A run's trace and, if it has one, its checkpoint, both compressed."""


def run_on_cluster(
    address: str, runs: Mapping[int, ExperimentConfig], options: dict[str, Any], stop: StopRequest
) -> Iterator[tuple[int, RunResult]]:
    """Give each run to one worker thread, and store its files here as it ends."""
    folder = options["output_dir"]
    loose = {name: Path(name).read_bytes() for name in options["plugins"] if name.endswith(".py")}
    with _connect(address) as client, ExitStack() as held:
        stopping = distributed.Event(f"worldbridge-stop-{uuid.uuid4()}", client)  # type: ignore[no-untyped-call]
        held.callback(stopping.set)
        waiting = {}
        for index, run in runs.items():
            resumed = run_files.find_resumable(run, folder) if options["resume"] else None
            if resumed:
                held.enter_context(run_files.sole_writer(resumed))
            task = (run.model_dump(), options, loose, _pack(resumed), stopping)
            waiting[index] = client.submit(_run_task, *task, pure=False), resumed
        while waiting:
            if stop:
                stopping.set()  # type: ignore[no-untyped-call]
            time.sleep(0.1)
            for index in [index for index, (future, _) in waiting.items() if future.done()]:
                future, resumed = waiting.pop(index)
                try:
                    result, files = future.result()
                except Exception as error:
                    yield index, failure(runs[index], error)
                else:
                    yield index, _store(runs[index], result, files, resumed, folder)


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InvalidInput(f"{address!r} is not a scheduler's address: {error}") from None
    except OSError as error:
        raise ConnectionFailed(f"no Dask scheduler answers at {address}: {error}") from None


def _run_task(
    document: dict[str, Any],
    options: dict[str, Any],
    loose: Mapping[str, bytes],
    files: Files,
    stopping: Any,
) -> tuple[RunResult, Files]:
    """On a worker: the run in a folder that lasts only as long as it does."""
    config = ExperimentConfig.parse(document).updated({"run.tensorboard": False})
    if config.run.trace_path and not _stays_inside(Path(config.run.trace_path)):
        config = config.updated({"run.trace_path": Path(config.run.trace_path).name})
    with scratch_folder() as scratch:
        plugins = []
        for plugin in options["plugins"]:
            if plugin in loose:
                Path(scratch, Path(plugin).name).write_bytes(loose[plugin])
            plugins.append(str(Path(scratch, Path(plugin).name)) if plugin in loose else plugin)
        trace = run_files.wanted_path(config, scratch)
        trace.parent.mkdir(parents=True, exist_ok=True)
        _unpack(files, trace)
        here = options | {"output_dir": str(scratch), "plugins": plugins}
        return run_job(config, here, threads=1, should_stop=stopping.is_set), _pack(trace)


def _stays_inside(path: Path) -> bool:
    return not path.is_absolute() and ".." not in path.parts


def _store(
    run: ExperimentConfig,
    result: RunResult,
    files: Files,
    resumed: Path | None,
    folder: Path | None,
) -> RunResult:
    if not files:
        return result
    trace = resumed or claim(run_files.wanted_path(run, folder))
    _unpack(files, trace)
    if run.run.tensorboard:
        board = TensorBoard()
        board.open(trace)
        with trace.open("rb") as lines:
            for line in lines:
                if line.startswith(b'{"event"') and line.endswith(b"\n"):
                    board.log(msgspec.json.decode(line))
        board.close()
    return dataclasses.replace(result, trace_path=trace)


def _pack(trace: Path | None) -> Files:
    paths = (trace, checkpoint_of(trace)) if trace else ()
    return [zlib.compress(path.read_bytes(), 1) for path in paths if path.exists()]


def _unpack(files: Files, trace: Path) -> None:
    # The trace goes first: one that is ahead of its checkpoint can still be resumed.
    for path, packed in zip((trace, checkpoint_of(trace)), files, strict=False):
        with replacing(path) as file:
            file.write(zlib.decompress(packed))
