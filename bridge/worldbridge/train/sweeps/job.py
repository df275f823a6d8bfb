"""One run of a sweep in a process of its own, so that its crash is no other run's."""

import dataclasses
import json
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgpack

from worldbridge.continual.scratch import scratch_folder
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.running.runner import run_experiment
from worldbridge.train.running.stopping import StopRequest
from worldbridge.train.storage.result import RunResult, Status
from worldbridge.transport.processes import CORES_VARIABLE

_THREAD_LIMITS = ("OMP", "MKL", "OPENBLAS", "NUMEXPR")


def failure(config: ExperimentConfig, error: BaseException | str) -> RunResult:
    status: Status = "invalid" if isinstance(error, InvalidInput) else "failed"
    reason = str(error) if isinstance(error, BridgeError | str) else repr(error)
    return RunResult(config.run.name, config.seed, status, reason)


def run_job(
    config: ExperimentConfig,
    options: Mapping[str, Any],
    threads: int,
    should_stop: Callable[[], bool],
) -> RunResult:
    """`run_experiment(config, **options)` in a child that may use this many threads."""
    if should_stop():
        return RunResult(config.run.name, config.seed, "interrupted", "it had not started.")
    limits = {f"{library}_NUM_THREADS": str(threads) for library in _THREAD_LIMITS}
    limits[CORES_VARIABLE] = str(threads)  # Which bounds a batch's workers.
    with scratch_folder() as folder:
        request, reply = Path(folder, "request.msgpack"), Path(folder, "reply.json")
        # Not JSON, which would turn the keys of `{0: left}` into text.
        request.write_bytes(msgpack.packb([config.model_dump(), options], default=os.fspath))
        command = [sys.executable, "-Pc", f"from {__name__} import main; main()", request, reply]
        # The child stops when its standard input closes, which our own death does too.
        with subprocess.Popen(
            command,  # type: ignore[arg-type]
            stdin=subprocess.PIPE,
            stdout=2,
            env=os.environ | limits,
            start_new_session=True,
        ) as child:
            waiter = threading.Thread(target=child.wait, daemon=True)
            waiter.start()
            while waiter.is_alive() and not should_stop():
                waiter.join(0.2)
        if not reply.exists():
            code = child.returncode
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            return failure(config, f"the run's process {ending}.")
        fields = json.loads(reply.read_text())
    trace = fields.pop("trace_path")
    return RunResult(**fields, trace_path=trace and Path(trace))


def main() -> None:
    request, reply = map(Path, sys.argv[1:])
    document, options = msgpack.unpackb(request.read_bytes(), strict_map_key=False)
    config, stop = ExperimentConfig.parse(document), StopRequest()

    def stop_with_parent() -> None:
        os.read(0, 1)
        stop.set()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    with stop.on_signals():
        try:
            result = run_experiment(config, **options, stop=stop)
        except Exception as error:
            if not isinstance(error, BridgeError):
                traceback.print_exc()
            result = failure(config, error)
        reply.write_text(json.dumps(dataclasses.asdict(result), default=os.fspath))
