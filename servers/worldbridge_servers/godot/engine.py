"""Finds the Godot that a project needs, and has it import and build the project."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from worldbridge.protocol.errors import InvalidInput, SimulatorDied
from worldbridge.server import reaper
from worldbridge_servers.godot.project import Project
from worldbridge_servers.godot.settings import spell_setting

_OLDEST = {3: (3, 5), 4: (4, 3)}
_IMPORT_FLAGS = {
    # Godot 3's `--editor --quit` can hang as it draws previews. An export imports without them,
    # and then stops, because there is no such preset.
    3: ["--no-window", "--export-pack", "worldbridge-only-imports", "unwritten.pck"],
    4: ["--headless", "--import"],
}
_BUILD_FLAGS = ["--headless", "--no-window", "--build-solutions", "--quit"]
_BUILT_KINDS = {".cs", ".csproj", ".sln", ".props", ".targets"}
_CLASS_LISTS = {3: "project.godot", 4: ".godot/global_script_class_cache.cfg"}
_CACHE_FOLDERS = {3: ".import", 4: ".godot"}
_IMPORTED_KINDS = re.compile(
    r"\.(png|jpe?g|webp|svg|bmp|tga|exr|hdr|wav|ogg|mp3|glb|gltf|obj|fbx|blend|dae|[ot]tf|woff2?"
    r"|fnt|csv|glsl|gdextension)$",
    re.IGNORECASE,
)
_SECONDS_TO_TELL_VERSION = 20


def find_godot(major: int, chosen: str | None, needs_display: bool) -> str:
    """The executable that was chosen, or else GODOT4's or GODOT3's, or else one on the PATH."""
    variable = f"GODOT{major}"
    if named := chosen or os.environ.get(variable):
        source = "the setting 'godot'" if chosen else variable
        file = executable_in(Path(named).expanduser())
        is_bare_name = named == file.name
        if (path := shutil.which(named if is_bare_name else file.absolute())) is None:
            raise InvalidInput(f"{source} names {named}, which is not a program that can be run.")
        if mismatch := _mismatch(path, major):
            raise InvalidInput(f"{mismatch} Change {source}.")
        return path
    headless = ["godot3-server"] if major == 3 and not needs_display else []
    mismatchs = []
    for name in [*headless, f"godot{major}", "godot", "Godot"]:
        if path := shutil.which(name):
            if not (mismatch := _mismatch(path, major)):
                return path
            mismatchs.append(f" {mismatch}")
    raise InvalidInput(
        f"Godot {major} was not found.{''.join(mismatchs)} Install it, then put it on the PATH, "
        f"or name it in {variable} or with {spell_setting('godot', 'PATH')}."
    )


def executable_in(path: Path) -> Path:
    """The program inside a macOS bundle. Any other path is its own."""
    files = sorted(path.glob("Contents/MacOS/[!.]*")) if path.is_dir() else []
    programs = [file for file in files if file.is_file() and file.suffix != ".dylib"]
    return next((file for file in programs if os.access(file, os.X_OK)), path)


def import_if_needed(project: Project, godot: str) -> None:
    """Run the editor's import, without which Godot knows neither assets nor class names."""
    _unless_current(project, "import", _import_inputs, lambda: _import(project, godot))


def build_if_needed(project: Project, godot: str) -> None:
    """Compile the project's C#, without which Godot would run the last assembly that was built."""
    if _build_inputs(project) and ".mono" in _run([godot, "--version"], None).stdout:
        _unless_current(project, "build", _build_inputs, lambda: _build(project, godot))


def inspect_export(program: str) -> tuple[int, bool]:
    """An exported game's physics ticks a second, and whether it is a debug export."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "build")
        command = [program, "--headless", "--no-window", "--audio-driver", "Dummy", "--quit"]
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            _run(command, _SECONDS_TO_TELL_VERSION, {"WORLDBRIDGE_BUILD_INFO": str(answer)})
            rate, is_debug = map(int, answer.read_text().split())
            return rate, bool(is_debug)
    return 60, True  # Its addon is older or missing, and the launch will say so if that matters.


def _unless_current(
    project: Project, job: str, inputs: Callable[[Project], str], do: Callable[[], None]
) -> None:
    cache = project.folder / _CACHE_FOLDERS[project.major]
    stamp, wanted = cache / f"worldbridge-{job}", inputs(project)

    def is_current() -> bool:
        return stamp.is_file() and stamp.read_text() == wanted

    if is_current():
        return
    try:
        cache.mkdir(exist_ok=True)
        with FileLock(cache / "worldbridge.lock"):
            if not is_current():
                stamp.unlink(missing_ok=True)
                do()
                stamp.write_text(inputs(Project.at(project.folder)))
    except OSError as error:
        raise InvalidInput(f"Godot must {job} {project.folder} first: {error}") from None


def _build(project: Project, godot: str) -> None:
    print(f"building {project.folder}", file=sys.stderr, flush=True)
    ended = _run([godot, "--path", str(project.folder), *_BUILD_FLAGS], None)
    if ended.returncode or re.search("build callback failed|Failed to build", ended.stdout):
        output = "\n".join(ended.stdout.splitlines()[-30:])
        raise SimulatorDied(
            f"Godot could not build the C# of {project.folder}. Run `dotnet build` there to see "
            f"why.\n{output}"
        )


def _import(project: Project, godot: str) -> None:
    print(f"importing {project.folder}", file=sys.stderr, flush=True)
    ended = _run([godot, "--path", str(project.folder), *_IMPORT_FLAGS[project.major]], None)
    classes = project.folder / _CLASS_LISTS[project.major]
    if ended.returncode < 0 or not (classes.is_file() and b"RLAgent" in classes.read_bytes()):
        output = "\n".join(ended.stdout.splitlines()[-30:])
        raise SimulatorDied(
            f"Godot could not import {project.folder} (exit code {ended.returncode}):\n{output}"
        )


def _mismatch(path: str, major: int) -> str:
    try:
        said = _run([path, "--version"], _SECONDS_TO_TELL_VERSION).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{path} did not tell its version: {error}."
    if not (found := re.search(r"^(\d+)\.(\d+)\.\S*(stable|dev|alpha|beta|rc)", said, re.M)):
        return f"{path} is not Godot."
    if not _OLDEST[major] <= (int(found[1]), int(found[2])) < (major + 1, 0):
        needed = f"{major}.{_OLDEST[major][1]} or a later {major}.x"
        return f"{path} is Godot {found[1]}.{found[2]}, but the project needs {needed}."
    return ""


def _run(
    command: list[str], timeout: float | None, environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    with subprocess.Popen(
        command,
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        reaper.watch(process.pid)  # An owner that gives up on a long import leaves no Godot behind.
        try:
            output = process.communicate(timeout=timeout)[0]
        finally:
            process.kill()
            reaper.forget(process.pid)
    return subprocess.CompletedProcess(command, process.returncode, output)


def _build_inputs(project: Project) -> str:
    """Changes with any C# source or project file. Empty if there is no C# to build."""
    files = [path for path in _files(project.folder) if path.suffix in _BUILT_KINDS]
    if not {".cs", ".csproj"} <= {path.suffix for path in files}:
        return ""
    contents = [(path.relative_to(project.folder).as_posix(), path.read_bytes()) for path in files]
    return hashlib.sha256(repr(contents).encode()).hexdigest()


def _import_inputs(project: Project) -> str:
    """Changes only with what an import reads, so that editing a script's body costs no import."""
    inputs: list[object] = ["_global_script_classes" in project.text]
    if project.main_scene.startswith("uid:"):
        inputs.append(project.main_scene)
    for path in _files(project.folder):
        name = path.relative_to(project.folder).as_posix()
        if _IMPORTED_KINDS.search(name):
            inputs.append((name, path.stat().st_size, path.stat().st_mtime_ns))
        elif name.endswith(".gd") and b"class_name" in (script := path.read_bytes()):
            inputs.append((name, re.findall(rb"\b(?:class_name|extends)[ \t]+\S+", script)))
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _files(folder: Path) -> Iterator[Path]:
    if (folder / ".gdignore").exists():
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            yield from _files(path)
