"""The files that make a Godot game the world that it is."""

import functools
import hashlib
import os
from pathlib import Path

from worldbridge.worlds.sources import digest_file
from worldbridge_servers.godot.project import ADDON

_SUFFIXES = {".gd", ".cs", ".gdshader", ".shader", ".tscn", ".scn", ".tres", ".res", ".godot"}
# Our own addon, and the folder that `godot export` writes to.
_NOT_THE_GAME = {ADDON, "policies"}


def game_sources(path: Path) -> dict[str, str]:
    """A digest for each script, scene and resource of a project, or of an exported game's files."""
    if path.is_file() and path.name != "project.godot":
        files = [file for file in (path, path.with_suffix(".pck")) if file.is_file()]
        return {file.name: _digest_binary(file, file.stat().st_mtime_ns) for file in files}
    root, digests = path.parent if path.is_file() else path, {}
    for folder, subfolders, names in os.walk(root):
        inside = Path(folder).relative_to(root)
        if ".gdignore" in names or inside.as_posix() in _NOT_THE_GAME:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for file in (inside / name for name in names):
            if file.suffix in _SUFFIXES and (root / file).is_file():
                digests[f"res://{file.as_posix()}"] = digest_file(root / file)
    return digests


@functools.cache
def _digest_binary(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
