"""The kinds of simulator, each of which knows how to get a worker for a session."""

import contextlib
import dataclasses
import pickle
import socket
import sys
import threading
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from worldbridge.protocol.errors import ConnectionFailed, InvalidInput
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_SESSIONS
from worldbridge.server.supervision import Worker, WorkerProcess
from worldbridge.transport.channels import is_loopback, split_address
from worldbridge.transport.sockets import SocketTransport
from worldbridge.worlds.spec import WorldSpec, kind_of


class Simulator:
    """A source of workers.

    A package adds the kind `KIND:ARGUMENT` with a subclass at the entry point `KIND` of the group
    `worldbridge.simulators`. `spec.unpack()` gives it the settings.
    """

    max_sessions = MAX_SESSIONS

    def __init__(self, argument: str, spec: WorldSpec) -> None:
        self.name = spec.name

    def start_worker(self, render_mode: str) -> Worker:
        """A worker for one new session. Sessions call this from threads of their own."""
        raise NotImplementedError

    def sources(self) -> dict[str, str]:
        """A digest of each file that defines the worlds, by name, beyond those a worker reports."""
        return {}

    def close(self) -> None:
        """Let go of what was kept for sessions to come."""


class PythonSimulator(Simulator):
    """Worlds that a Python factory makes."""

    def __init__(self, argument: str, spec: WorldSpec) -> None:
        super().__init__(argument, spec)
        self._spec = spec
        self._lock = threading.Lock()
        # The first worker loads its libraries while the server loads its own.
        self._spare: Worker | None = self._start()

    def start_worker(self, render_mode: str) -> Worker:
        return self._take_spare() or self._start()

    def close(self) -> None:
        if spare := self._take_spare():
            spare.stop(0)

    def _take_spare(self) -> Worker | None:
        with self._lock:
            spare, self._spare = self._spare, None
        return spare

    def _start(self) -> Worker:
        command = [sys.executable, "-Pu", "-Xfaulthandler", "-m", "worldbridge.server.worker"]
        output = {"PYGAME_HIDE_SUPPORT_PROMPT": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
        return WorkerProcess(self.name, command, output, standard_input=pickle.dumps(self._spec))


class AttachedSimulator(Simulator):
    """A worker that is already running and listens for a server, such as a scene in an editor."""

    max_sessions = 1

    def __init__(self, argument: str, spec: WorldSpec) -> None:
        super().__init__(argument, spec)
        self._host, self._port = split_address(argument)

    def start_worker(self, render_mode: str) -> Worker:
        try:
            connection = socket.create_connection((self._host.strip("[]"), self._port), timeout=5)
        except OSError as error:
            raise ConnectionFailed(
                f"no worker is listening on {self._host}:{self._port} ({error}). Start it first: "
                "for Godot, set the RLEnvironment's attach_port and play the scene."
            ) from None
        return _AttachedWorker(self.name, SocketTransport(connection), self._secret(connection))

    def _secret(self, connection: socket.socket) -> str:
        """What the worker left for this user alone to read. It never leaves the machine."""
        if not is_loopback(connection.getpeername()[0]):
            return ""
        try:
            return (Path.home() / ".worldbridge/attach" / str(self._port)).read_text("ascii")
        except (OSError, RuntimeError, ValueError):
            return ""


class _AttachedWorker(Worker):
    """Adds the secret to a session's first request, which is its `open`."""

    def __init__(self, name: str, transport: SocketTransport, secret: str) -> None:
        super().__init__(name, transport)
        self._secret = secret

    def exchange(self, request: bytes) -> bytes:
        if self._secret:
            first = pb.Request.FromString(request)
            first.open.attach_secret, self._secret = self._secret, ""
            request = first.SerializeToString()
        return super().exchange(request)


def find_simulator(spec: WorldSpec) -> Simulator:
    """The simulator that a spec names."""
    kind, argument = kind_of(spec.name), spec.name.partition(":")[2]
    if kind is None:
        _refuse_bare_project(spec.name)
        return PythonSimulator(argument, spec)
    if spec.pickled_wrappers:
        # Wrappers are Python, so a Python worker in the middle launches the world and holds them.
        world, settings = spec.unpack()
        middle = WorldSpec.of(_launch_within_worker, {"world": world, "settings": settings})
        return PythonSimulator(argument, dataclasses.replace(spec, pickled=middle.pickled))
    if kind == "attach":
        return AttachedSimulator(argument, spec)
    installed = entry_points(group="worldbridge.simulators", name=kind)
    simulator: Simulator = installed[kind].load()(argument, spec)
    return simulator


def _refuse_bare_project(name: str) -> None:
    with contextlib.suppress(OSError, RuntimeError):  # Most names are not paths at all.
        if Path(name.removesuffix("project.godot"), "project.godot").expanduser().is_file():
            raise InvalidInput(f"{name} is a Godot project. Name it as godot:{name}")


def _launch_within_worker(world: str, settings: Any, render_mode: str | None = None) -> Any:
    # By name, since the server is no client. The one that opened this session keeps the deadline.
    launch = resolve_name("worldbridge:launch")
    return launch(world, kwargs=settings, render_mode=render_mode, timeout=10**6)
