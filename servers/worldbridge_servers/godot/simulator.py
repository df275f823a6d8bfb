"""`godot:PATH`: a project or an exported game, run once for each session."""

import contextlib
import dataclasses
import os
import re
import shutil
import socket
import sys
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
from worldbridge_servers.godot.engine import (
    build_if_needed,
    executable_in,
    find_godot,
    import_if_needed,
    inspect_export,
)
from worldbridge_servers.godot.project import ADDON, LAUNCHED_FEATURE, ONE_CORE_FEATURE, Project
from worldbridge_servers.godot.settings import Settings, spell_setting
from worldbridge_servers.godot.sources import game_sources

_SECONDS_TO_CALL_BACK = 30
# Godot 3 and 4 each ignore the other's flag, and an exported game does not say which it is.
_NO_WINDOW = ["--headless", "--no-window"]
_EMPTY_LOG_REQUEST = "worldbridge: the log is full"
_MOST_LOG_BYTES = 64 * 2**20
_COLOR = re.compile(r"\x1b\[[0-9;]*m")
# Godot 4 follows each warning with the calls that led to it, most of them ours.
_OUR_FRAME = re.compile(rf"\[\d+\] \S+ \(res://{ADDON}/")
_NOISE = (
    "GDScript backtrace (most recent call first):",
    "Godot Engine v",
    "OpenGL ",
    "Async. shader compilation",
    # Headless Godot 3 says this for each mesh that it frees.
    "ERROR: VisualServer attempted to free a NULL RID",
    "at: free (servers/visual/",
    # Godot says these as it quits in the middle of a sound.
    "WARNING: ObjectDB instances leaked at exit",
    "at: cleanup (core/object",
    "at: clear (core/io/resource.cpp",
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
            (self._command, self._tick_rate), folder = self._exported(path), None
        else:
            project = Project.at(path)
            self._command, self._tick_rate = self._from_source(project), project.tick_rate
            folder = project.folder
            if settings.one_core is None:
                self._one_core = project.wakes_threads_each_tick
        if settings.scene is not None:
            self._environment["WORLDBRIDGE_SCENE"] = resource_path(settings.scene, folder)
        self._tasked = None if settings.task is None else _with_task(spec, given)

    def start_worker(self, render_mode: str) -> Worker:
        if self._tasked:
            return self._tasked.start_worker(render_mode)
        window = self._settings.window or render_mode == "human"
        draws = window or not self._settings.headless or render_mode != ""
        has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if draws and sys.platform == "linux" and not has_screen:
            raise InvalidInput(
                "Godot needs a screen to draw, and there is none here (DISPLAY). Put xvfb-run -a "
                "before the command."
            )
        # One frame for each physics tick, in every mode. The addon keeps a window to real time.
        flags = ["--fixed-fps", str(self._tick_rate), *([] if draws else _NO_WINDOW)]
        if not window:
            flags += ["--disable-render-loop", "--audio-driver", "Dummy"]
        one_core = self._one_core and not draws
        features = [LAUNCHED_FEATURE, *([ONE_CORE_FEATURE] if one_core else [])]
        environment = self._environment | {
            "WORLDBRIDGE_DRAWS": "window" if window else "hidden" if draws else "",
            "GODOT_EDITOR_CUSTOM_FEATURES": ",".join(features),
        }
        return _GodotProcess(self.name, [*self._command, *flags], environment, one_core)

    def sources(self) -> dict[str, str]:
        return game_sources(self._path)

    def close(self) -> None:
        if self._tasked:
            self._tasked.close()

    def _from_source(self, project: Project) -> list[str]:
        project.require_addon()
        if not project.has_current_addon:
            way_out = f"Run: worldbridge godot install {project.folder}"
            print(f"{project.folder} has an older worldbridge addon. {way_out}", file=sys.stderr)
        chosen = None if self._settings.godot is None else os.fspath(self._settings.godot)
        needs_display = self._settings.window or not self._settings.headless
        godot = find_godot(project.major, chosen, needs_display)
        build_if_needed(project, godot)
        import_if_needed(project, godot)
        # The addon loads the real scene itself, and so can say why one does not load.
        return [godot, "--path", str(project.folder), f"res://{ADDON}/worker/empty.tscn"]

    def _exported(self, path: Path) -> tuple[list[str], int]:
        if self._settings.godot is not None:
            raise InvalidInput(f"{path} holds its own Godot, so leave out the setting 'godot'.")
        if shutil.which(path.resolve()) is None:
            raise InvalidInput(
                f"{path} is neither a project's folder nor a game that can be run. To train one "
                f"scene, name its project and add {spell_setting('scene', 'res://NAME.tscn')}."
            )
        tick_rate, is_debug = inspect_export(str(path.resolve()))
        if not (is_debug or self._settings.allow_release):
            raise InvalidInput(
                f"{path} is a release export, which hides script errors, so a broken game would "
                f"train on. Export it with debug, or insist with "
                f"{spell_setting('allow_release', True)}."
            )
        return [str(path.resolve())], tick_rate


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
            super().__init__(name, command, environment, self._read_line, error_log=self._log)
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

    def _read_line(self, line: str) -> bool:
        if f"GDScript::reload (res://{ADDON}/worker/" in line:
            self._give_up(0, "could not load the addon. Run `worldbridge godot install` again.")
        if self._error_log and line.strip() == _EMPTY_LOG_REQUEST:
            self._error_log.empty()
            return False
        self._check_log_size()
        if self._failure:
            return False
        text = _COLOR.sub("", line).strip()
        is_noise = text.startswith(_NOISE) or "still in use at exit" in text
        return bool(text) and not is_noise and not _OUR_FRAME.match(text)

    def _check_log_size(self) -> None:
        """The addon has the log emptied between steps, so only one endless step gets this far."""
        with contextlib.suppress(OSError, ValueError):
            if self._error_log and os.fstat(self._error_log.fileno()).st_size > _MOST_LOG_BYTES:
                reason = f"wrote over {_MOST_LOG_BYTES >> 20} MiB of errors in one call."
                self.fail(SimulatorDied(f"{self.name} {reason}"))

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


def resource_path(scene: str | os.PathLike[str], folder: Path | None) -> str:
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
