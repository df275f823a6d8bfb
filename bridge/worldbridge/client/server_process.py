"""A server that this process starts and owns."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import weakref
from typing import Any, Self

from worldbridge.protocol.access import Access
from worldbridge.protocol.errors import BridgeError, InvalidInput, SimulatorDied, SimulatorTimeout
from worldbridge.transport.processes import OWN_GROUP, Output, how_it_ended
from worldbridge.worlds.spec import WorldSpec

# Longer than a server gives its worlds to close.
_SECONDS_TO_STOP = 13
_running: "weakref.WeakSet[Server]" = weakref.WeakSet()


class Server:
    """A server in a process of its own. It ends with `close`, or with this process."""

    address: str

    def __init__(
        self,
        spec: WorldSpec,
        access: Access,
        python: str | os.PathLike[str] | None,
        describe_first: bool,
    ) -> None:
        self.name, self._python = spec.name, os.fspath(python or sys.executable)
        try:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [self._python, "-P", "-m", "worldbridge.server"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                **OWN_GROUP,
            )
        except OSError as error:
            raise InvalidInput(f"python= must name an interpreter: {error}") from None
        assert self.process.stdin is not None
        assert self.process.stderr is not None
        self._output = Output(self.process.stderr)
        self._stop = weakref.finalize(self, _stop, self.process)
        _running.add(self)
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(pickle.dumps((spec, access, describe_first)))
            self.process.stdin.flush()

    def wait_until_ready(self, timeout: float) -> None:
        """Sets `address`, or closes the server and raises."""
        answers: list[Any] = []

        def read() -> None:
            assert self.process.stdout is not None
            with contextlib.suppress(EOFError, pickle.UnpicklingError), self.process.stdout as pipe:
                answers.append(pickle.load(pipe))  # From our own child.

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            reader.join(timeout)
            if reader.is_alive():
                raise SimulatorTimeout(
                    f"{self.name} was still starting after {timeout:g} s. If it needs longer, "
                    "raise timeout=."
                )
            if not answers:
                raise self.cause_of_death() or SimulatorDied(f"{self.name} did not start.")
            if isinstance(answers[0], Exception):
                raise answers[0]
        except BaseException:
            self.close()
            raise
        self.address = answers[0]

    def cause_of_death(self) -> BridgeError | None:
        """Why the server is gone, if it is."""
        try:
            self.process.wait(0.3)
        except subprocess.TimeoutExpired:
            return None
        output = self._output.take(0.1)
        if "No module named 'worldbridge'" in output:
            return InvalidInput(
                f"{self._python} has no worldbridge. In a clone of it, run: "
                f"{self._python} -m pip install ."
            )
        return SimulatorDied(f"the server of {self.name} {how_it_ended(self.process, output)}")

    def close(self) -> None:
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin is not None
    with contextlib.suppress(OSError):
        process.stdin.close()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _disown() -> None:
    """A forked child must neither stop its parent's servers nor keep them alive."""
    for server in _running:
        if server._stop.detach() and server.process.stdin:
            server.process.stdin.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
