"""`godot:PATH`: a project or an exported game, run once for each session."""

import contextlib
import dataclasses
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from worldbridge.protocol.errors import InvalidInput, SimulatorDied
from worldbridge.server.simulators import PythonSimulator, Simulator
from worldbridge.server.supervision import Worker, WorkerProcess
from worldbridge.transport.sockets import SocketTransport
from worldbridge.worlds.spec import WorldSpec
from worldbridge_servers.godot.cores import pin
from worldbridge_servers.godot.engine import executable_in, find_godot, import_if_needed
from worldbridge_servers.godot.project import ADDON, ONE_CORE_FEATURE, Project
from worldbridge_servers.godot.settings import Settings
from worldbridge_servers.godot.sources import game_sources

_SECONDS_TO_CALL_BACK = 30
# Godot 3 and 4 each ignore the other's flag, and an exported game does not say which it is.
_NO_WINDOW = ["--headless", "--no-window"]
_NOISE = (
    "Godot Engine v",
    "OpenGL ",
    "Async. shader compilation",
    # Headless Godot 3 says this for each mesh that it frees.
    "ERROR: VisualServer attempted to free a NULL RID",
    "at: free (servers/visual/",
)


class GodotSimulator(Simulator):
    def __init__(self, argument: str, spec: WorldSpec) -> None:
        super().__init__(argument, spec)
        _, given = spec.unpack()
        self._settings = settings = Settings.of(given)
        self._path = path = executable_in(Path(argument).expanduser())
        self._environment = {"WORLDBRIDGE_SCENE": "", "WORLDBRIDGE_OBSERVE": ""}
        if settings.observe is not None:
            self._environment["WORLDBRIDGE_OBSERVE"] = "\n".join([*settings.observe, "\n"])
        self._one_core = bool(settings.one_core)
        if path.is_file() and path.name != "project.godot":
            self._command, self._tick_rate, folder = [self._exported(path)], 60, None
        else:
            project = Project.at(path)
            self._command, self._tick_rate = self._from_source(project), project.tick_rate
            folder = project.folder
            if settings.one_core is None:
                self._one_core = project.wakes_threads_each_tick
        if settings.scene is not None:
            self._environment["WORLDBRIDGE_SCENE"] = _resource_path(settings.scene, folder)
        self._tasked = None if settings.task is None else _with_task(spec, given)

    def start_worker(self, render_mode: str) -> Worker:
        if self._tasked:
            return self._tasked.start_worker(render_mode)
        draws = self._settings.window or not self._settings.headless or render_mode != ""
        flags = [] if draws else list(_NO_WINDOW)
        if not self._settings.window:
            # One frame for each physics tick, with no waiting, and nothing drawn unless asked for.
            flags += ["--fixed-fps", str(self._tick_rate), "--disable-render-loop"]
            flags += ["--audio-driver", "Dummy"]
        environment = self._environment | {"WORLDBRIDGE_DRAWS": "yes" if draws else ""}
        if one_core := self._one_core and not draws:
            environment["GODOT_EDITOR_CUSTOM_FEATURES"] = ONE_CORE_FEATURE
        return _GodotProcess(self.name, [*self._command, *flags], environment, one_core)

    def sources(self) -> dict[str, str]:
        return game_sources(self._path)

    def close(self) -> None:
        if self._tasked:
            self._tasked.close()

    def _from_source(self, project: Project) -> list[str]:
        project.require_addon()
        chosen = None if self._settings.godot is None else os.fspath(self._settings.godot)
        needs_display = self._settings.window or not self._settings.headless
        godot = find_godot(project.major, chosen, needs_display)
        import_if_needed(project, godot)
        # The addon loads the real scene itself, and so can say why one does not load.
        return [godot, "--path", str(project.folder), f"res://{ADDON}/worker/empty.tscn"]

    def _exported(self, path: Path) -> str:
        if self._settings.godot is not None:
            raise InvalidInput(f"{path} holds its own Godot, so leave out the setting 'godot'.")
        if shutil.which(path.resolve()) is None:
            raise InvalidInput(
                f"{path} is neither a project's folder nor a game that can be run. To train one "
                "scene, name its project and add --set scene=res://NAME.tscn."
            )
        return str(path.resolve())


class _GodotProcess(WorkerProcess):
    """Its standard error goes through a file, which the addon checks before each response."""

    def __init__(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], pins: bool
    ) -> None:
        self._pins = pins
        self._core: socket.socket | None = None
        descriptor, log = tempfile.mkstemp(prefix="worldbridge-godot-", suffix=".log")
        os.close(descriptor)
        self._log = Path(log)
        try:
            environment = {**environment, "WORLDBRIDGE_ERRORS": log}
            super().__init__(name, command, environment, self._hear, error_log=self._log)
        except BaseException:
            self._remove_log()
            raise

    def stop(self, grace: float) -> None:
        super().stop(grace)
        if self._core:
            self._core.close()
        self._remove_log()

    def _connect(self) -> SocketTransport:
        reason = (
            f"ran for {_SECONDS_TO_CALL_BACK} s without calling back. Does it have the addon, "
            "from `worldbridge godot install`?"
        )
        timer = self._give_up(_SECONDS_TO_CALL_BACK, reason)
        try:
            transport = super()._connect()
            self._core = pin(self.process.pid) if self._pins else None
            return transport
        finally:
            timer.cancel()
            self._remove_log()  # Both readers have it open by now, so a kill -9 leaves nothing.

    def _hear(self, line: str) -> bool:
        if f"GDScript::reload (res://{ADDON}/worker/" in line:
            self._give_up(0, "could not load the addon. Run `worldbridge godot install` again.")
        return bool(line.strip()) and not line.lstrip().startswith(_NOISE)

    def _give_up(self, seconds: float, reason: str) -> threading.Timer:
        timer = threading.Timer(
            seconds,
            lambda: self.fail(SimulatorDied(f"{self.name} {reason}\n{self._output.take(0.1)}")),
        )
        timer.daemon = True
        timer.start()
        return timer

    def _remove_log(self) -> None:
        with contextlib.suppress(OSError):  # Windows refuses while the file is open.
            self._log.unlink()


def _resource_path(scene: str | os.PathLike[str], folder: Path | None) -> str:
    """A scene named from the project's root or from the working directory, as Godot names it."""
    name = os.fspath(scene)
    if name.startswith(("res://", "uid://")):
        return name
    if folder is not None:
        file = folder / name if (folder / name).exists() or not Path(name).exists() else Path(name)
        name = os.path.relpath(file.resolve(), folder)
    return "res://" + name.replace("\\", "/")


def _with_task(spec: WorldSpec, given: Mapping[str, object]) -> Simulator:
    """A Python worker in the middle, which launches the scene and wraps it in the task."""
    from worldbridge_servers.godot.task import launch_with_task

    settings = {"world": spec.name, "task": given["task"], "settings": {**given, "task": None}}
    inner = WorldSpec.of(launch_with_task, settings, spec.plugins, spec.exposed, spec.path)
    return PythonSimulator("", dataclasses.replace(inner, name=spec.name))
