"""The wrapper that writes a trace."""

import os
import sys
import threading
import weakref
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from worldbridge.continual.batch import LABELS, REPORTED
from worldbridge.continual.recorder import Recorder
from worldbridge.continual.scheduled import SCHEDULE_KEY
from worldbridge.continual.trace import TraceWriter, make_header
from worldbridge.continual.wrapper import BatchWrapper
from worldbridge.protocol.errors import InvalidInput


class Recorded(BatchWrapper):
    """Writes each step of an env, or of a vector env, to a trace that `worldbridge eval` scores.

    The trace ends as `finished` when the env is closed, or as `failed` or `interrupted` if an
    exception or Ctrl-C is what closes it or ends the program.

    Args:
        env: An env or a vector env.
        path: Where the trace is to go. Nothing is overwritten: `trace_path` is where it does go.
        name: Tells experiments apart.
        seed: Traces that differ only in this are scored together.
        record_info: Keys of `info` to keep in the trace.

    >>> env = Recorded(Scheduled(env, schedule), "runs/mine.jsonl", name="mine", seed=0)
    """

    writes_trace = True

    def __init__(
        self,
        env: Any,
        path: str | PathLike[str],
        *,
        name: str | None = None,
        seed: int | None = None,
        record_info: Sequence[str] = (),
    ) -> None:
        if isinstance(record_info, str):
            raise InvalidInput(f"record_info is a list of keys: write [{record_info!r}].")
        super().__init__(env, (*LABELS, *REPORTED, *record_info))
        run = {key: value for key, value in (("name", name), ("seed", seed)) if value is not None}
        config: dict[str, Any] = {"run": run}
        if schedule := env.metadata.get(SCHEDULE_KEY):
            config["regime"] = {"provider": "scheduled", "params": {"schedule": schedule}}
        trace = TraceWriter.create(Path(path), make_header(config))
        self.recorder = Recorder(trace, self.batch.size, info_keys=record_info)
        self.trace_path = trace.path
        self._failure: BaseException | None = None
        self._earlier_error, self._earlier_uncaught = sys.exception(), _uncaught()
        weakref.finalize(self, _end_unclosed, self.recorder, _uncaught(), os.getpid())

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        mask = (options or {}).get("reset_mask")
        worlds = range(self.batch.size) if mask is None else np.flatnonzero(mask)
        self.recorder.note_reset(worlds, is_seeded=seed is not None)
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        try:
            self.recorder.process(step := self.batch.step(action))
        except BaseException as error:
            self._failure = error  # A loop may catch it, and close the env afterwards.
            raise
        self._failure = None
        return self.batch.result(step)

    def close(self, **keywords: Any) -> None:
        error = self._failure if sys.exception() is self._earlier_error else sys.exception()
        if error is None and _uncaught() is not self._earlier_uncaught and _is_exiting():
            error = _uncaught()  # As when `atexit` closes it.
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        try:
            if error is None or is_clean_exit or isinstance(error, GeneratorExit):
                self.recorder.end("finished")
            else:
                self.recorder.end_with(error)
        finally:
            super().close(**keywords)


def _uncaught() -> BaseException | None:
    return getattr(sys, "last_value", None)


def _is_exiting() -> bool:
    """False in a notebook or a prompt, where an earlier error has not ended anything."""
    return not threading.main_thread().is_alive()


def _end_unclosed(recorder: Recorder, earlier: BaseException | None, owner: int) -> None:
    if (error := _uncaught()) is not None and error is not earlier and os.getpid() == owner:
        recorder.end_with(error)
