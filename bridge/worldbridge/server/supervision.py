"""Starts one worker, exchanges messages with it, and stops it."""

import contextlib
import os
import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from worldbridge.protocol.errors import InvalidInput, ProtocolError, SimulatorDied
from worldbridge.server import reaper
from worldbridge.transport.handshake import Listener
from worldbridge.transport.processes import (
    CLOSING,
    OWN_GROUP,
    GrowingFile,
    Output,
    family_of,
    how_it_ended,
    kill_all,
)
from worldbridge.transport.sockets import SocketTransport

# A client that vanished or gave up may have left its world stuck, unless it has begun to close.
_SECONDS_TO_CLOSE_IF_ABANDONED = 0.5


class Worker:
    """A worker at the other end of a transport. This base is one that somebody else started."""

    def __init__(self, name: str, transport: SocketTransport | None = None) -> None:
        self.name = name
        self._transport = transport
        self.in_use = threading.Lock()
        """Held from a request to its response, since another session's thread may send one."""
        self.is_abandoned = False
        self.may_be_stuck = True
        """Once it is abandoned, `stop` waits only briefly for it."""

    def exchange(self, request: bytes) -> bytes:
        """The worker's response. The client keeps the deadline, and `abandon` ends the wait."""
        with self.in_use:
            self.send(request)
            return self.receive(None) or b""

    def send(self, request: bytes) -> None:
        try:
            (self._transport or self._connect()).send([request])
        except (OSError, ValueError, ProtocolError) as error:  # The second, once it is stopped.
            raise self._explain(error) from None

    def receive(self, patience: float | None) -> bytes | None:
        """The response, or None if it has not begun to arrive within that many seconds."""
        assert self._transport is not None
        try:
            if patience is not None and not self._transport.wait(patience):
                return None
            return bytes(self._transport.receive())
        except (OSError, ProtocolError) as error:
            raise self._explain(error) from None

    def output(self) -> str:
        """What the worker has printed lately. Raises if it is dead."""
        with self.in_use:
            if self._transport is None or self._transport.has_ended(0.05):
                raise self.cause_of_death()
        return ""

    def require_alive(self) -> None:
        """Raise the cause of the worker's death, if it is dead. It may be in a call."""
        if self._transport is None or self._transport.has_hung_up():
            raise self.cause_of_death()

    def abandon(self) -> None:
        """Give up on the worker, and wake the thread that waits for it. It does not block."""
        self.is_abandoned = True
        if self._transport:
            self._transport.shut_down()

    def stop(self, grace: float) -> None:
        """End the worker. Its worlds get `grace` seconds to close, or less if they are stuck."""
        if self._transport:
            self._transport.shut_down()
            with self.in_use:
                self._transport.close()

    def cause_of_death(self) -> Exception:
        return SimulatorDied(f"{self.name} closed its connection. Was it stopped?")

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, ProtocolError):
            return SimulatorDied(f"{self.name} broke the protocol: {error}")
        return self.cause_of_death()

    def _connect(self) -> SocketTransport:
        raise NotImplementedError


class WorkerProcess(Worker):
    """A worker that we start. It connects back to WORLDBRIDGE_PORT and shows WORLDBRIDGE_SECRET.

    `on_line` sees each line that it prints, on another thread, and says whether to show and keep
    it. A worker that is given `standard_input` is one of our own, which can share memory.
    With `error_log` its standard error goes through that file, where it can read its own errors.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        on_line: Callable[[str], bool] | None = None,
        standard_input: bytes | None = None,
        error_log: Path | None = None,
    ) -> None:
        super().__init__(name)
        secret = secrets.token_hex(32)
        self._listener = Listener(secret.encode(), tcp=standard_input is None)
        self._failure: Exception | None = None
        handshake = {"WORLDBRIDGE_PORT": str(self._listener.address), "WORLDBRIDGE_SECRET": secret}
        inherited = {key: text for key, text in os.environ.items() if key != "WORLDBRIDGE_TOKEN"}
        self._ended = threading.Event()
        self._error_log = log = GrowingFile(error_log, self._ended) if error_log else None
        try:
            self.process = subprocess.Popen(
                command,
                env={**inherited, **(environment or {}), **handshake},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log.writer if log else subprocess.STDOUT,
                **OWN_GROUP,
            )
        except OSError as error:
            self._listener.close()
            raise InvalidInput(f"cannot start {name} with {command[0]}: {error}") from None
        reaper.watch(self.process.pid)
        assert self.process.stdout is not None
        self._on_line, self._is_closing = on_line, False
        self._output = Output(self.process.stdout, *([log] if log else []), on_line=self._is_shown)
        threading.Thread(
            target=self._wait_for_exit, args=[standard_input or b""], daemon=True
        ).start()

    def fail(self, error: Exception) -> None:
        """Kill the worker, and report `error` in place of its death. Any thread may call this."""
        self._failure = self._failure or error
        self._kill()

    def output(self) -> str:
        super().output()
        return self._output.take(0.15)

    def stop(self, grace: float) -> None:
        family = [] if self._ended.is_set() else family_of(self.process.pid)
        super().stop(grace)
        self._listener.close()
        due = time.monotonic() + grace
        while self._transport and not self._ended.wait(_SECONDS_TO_CLOSE_IF_ABANDONED):
            if (
                self.is_abandoned and self.may_be_stuck and not self._is_closing
            ) or time.monotonic() > due:
                break
        self._kill()
        kill_all(None, family)
        self._ended.wait(5)

    def cause_of_death(self) -> Exception:
        if self.is_abandoned or not self._ended.wait(0.5):
            return self._failure or super().cause_of_death()
        ending = how_it_ended(self.process, self._output.take(0.2))
        return self._failure or SimulatorDied(f"{self.name} {ending}")

    def _connect(self) -> SocketTransport:
        self._transport = self._listener.accept(
            unless=lambda: self.is_abandoned or self._ended.is_set()
        )
        if self._transport is None or self.is_abandoned:
            raise ConnectionResetError
        return self._transport

    def _is_shown(self, line: str) -> bool:
        if line.endswith(CLOSING):
            self._is_closing = True
            return False
        return self._on_line is None or self._on_line(line)

    def _kill(self) -> None:
        if not self._ended.is_set():
            kill_all(self.process.pid, family_of(self.process.pid))

    def _wait_for_exit(self, standard_input: bytes) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError), self.process.stdin as pipe:
            pipe.write(standard_input)
        self.process.wait()
        # What it started may hold its sockets open, and so hide its death from the client.
        kill_all(self.process.pid, [])
        reaper.forget(self.process.pid)
        self._ended.set()
