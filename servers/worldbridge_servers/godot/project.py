"""A Godot project on disk: its version, its settings and its copy of the addon."""

import re
import shutil
import sys
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from worldbridge.protocol.errors import InvalidInput

ADDON = "addons/worldbridge"
_AUTOLOAD = f'"*res://{ADDON}/worker/worker.gd"'
_MAJOR_BY_CONFIG_VERSION = {"4": 3, "5": 4}
ONE_CORE_FEATURE = "worldbridge_one_core"
"""A feature tag, which only our launches set, under which Godot 4's pool has one thread."""
LAUNCHED_FEATURE = "worldbridge_launched"
"""Another, under which Godot 4 keeps no log file of its own, since that has no limit."""
_GODOT_4_SETTINGS = [
    ("threading", f"worker_pool/max_threads.{ONE_CORE_FEATURE}", "1"),
    ("debug", f"file_logging/enable_file_logging.{LAUNCHED_FEATURE}", "false"),
    # The addon's nodes are tool scripts, for their warnings. Scripts that extend them need not be.
    ("debug", "gdscript/warnings/missing_tool", "0"),
]
_PLUGIN = f'"res://{ADDON}/plugin.cfg"'
_TICK_RATE_KEYS = {3: "common/physics_fps", 4: "common/physics_ticks_per_second"}


@dataclass(frozen=True)
class Project:
    """A folder with a project.godot."""

    folder: Path
    major: int
    """4 or 3: the version of Godot that it is for."""
    text: str

    @classmethod
    def at(cls, path: str | PathLike[str]) -> "Project":
        """The project in a folder, or the one whose project.godot is named."""
        file = Path(path).expanduser().resolve()
        file = file if file.name == "project.godot" else file / "project.godot"
        if not file.is_file():
            raise InvalidInput(f"{path} is not a Godot project: there is no {file}.")
        text = file.read_text("utf-8-sig", errors="replace")
        if (major := _MAJOR_BY_CONFIG_VERSION.get(_setting(text, "", "config_version"))) is None:
            raise InvalidInput(
                f"{file} is for neither Godot 4 (config_version=5) nor Godot 3 (config_version=4). "
                "Open it once in the editor."
            )
        return cls(file.parent, major, text)

    @property
    def main_scene(self) -> str:
        return _setting(self.text, "application", "run/main_scene").strip('"')

    @property
    def tick_rate(self) -> int:
        """Physics ticks a second."""
        rate = _setting(self.text, "physics", _TICK_RATE_KEYS[self.major])
        return int(rate) if rate.isdecimal() else 60

    @property
    def wakes_threads_each_tick(self) -> bool:
        """Godot 4's own physics does so even with nothing to share out. Jolt and Godot 3 do not."""
        return self.major == 4 and "Jolt" not in _setting(self.text, "physics", "3d/physics_engine")

    @property
    def has_current_addon(self) -> bool:
        """Whether it has every script of the addon that this package would install."""
        source = _addon_source(self.major)
        scripts = (script.relative_to(source) for script in source.rglob("*.gd"))
        return all((self.folder / ADDON / script).is_file() for script in scripts)

    def path_of_uid(self, uid: str) -> str:
        """The res:// path of the text scene with this uid, or else the uid."""
        for scene in self.folder.rglob("*.tscn"):
            with scene.open("rb") as file:
                if f'"{uid}"'.encode() in file.readline():
                    return f"res://{scene.relative_to(self.folder).as_posix()}"
        return uid

    def require_addon(self) -> None:
        engine = self.folder / ADDON / "engine.gd"
        # Godot 4.4 and later may rewrite an autoload's path as a uid.
        if not engine.is_file() or not _setting(self.text, "autoload", "Worldbridge"):
            lack = "has no worldbridge addon"
        elif f"This is Godot {self.major}'s side" not in engine.read_text("utf-8", "replace"):
            lack = f"is for Godot {self.major}, but its worldbridge addon is not"
        else:
            return
        raise InvalidInput(f"{self.folder} {lack}. Run: worldbridge godot install {self.folder}")

    def install_addon(self) -> Path:
        """Copy in the addon for this version of Godot, and turn on its autoload and its plugin."""
        source, target = _addon_source(self.major), self.folder / ADDON
        # First among the autoloads, so that its turn in each physics tick comes before theirs.
        text = _with_setting(self.text, "autoload", "Worldbridge", _AUTOLOAD)
        if self.major == 4:
            for setting in _GODOT_4_SETTINGS:
                text = _with_setting(text, *setting)
            text = _with_plugin(text)
        try:
            if source != target.resolve():
                _copy_addon(source, target)
            if text != self.text:
                (self.folder / "project.godot").write_text(text, "utf-8")
            if self.major == 4:
                # An editor that was started from the desktop does not have this Python on its PATH.
                (self.folder / ".godot").mkdir(exist_ok=True)
                (self.folder / ".godot/worldbridge-python").write_text(sys.executable, "utf-8")
        except OSError as error:
            raise InvalidInput(f"cannot install the addon in {self.folder}: {error}") from None
        return target


def _copy_addon(source: Path, target: Path) -> None:
    """Scripts that only an earlier version had are removed, since they would no longer compile."""
    for script in target.glob("*/*.gd"):
        if not (source / script.relative_to(target)).exists():
            script.unlink()
            script.with_suffix(".gd.uid").unlink(missing_ok=True)
    ignored = shutil.ignore_patterns("*.uid", "*.import")
    shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)


def _with_plugin(text: str) -> str:
    enabled = _setting(text, "editor_plugins", "enabled")
    if not enabled:
        return _with_setting(text, "editor_plugins", "enabled", f"PackedStringArray({_PLUGIN})")
    if _PLUGIN in enabled:
        return text
    plugins = ", ".join([*re.findall(r'"[^"]*"', enabled), _PLUGIN])
    before, heading, after = text.partition("[editor_plugins]")
    return before + heading + after.replace(enabled, f"PackedStringArray({plugins})", 1)


def _with_setting(text: str, section: str, key: str, value: str) -> str:
    """`text` with this setting first in its section, unless it has one of that name."""
    if _setting(text, section, key):
        return text
    entry = f"[{section}]\n\n{key}={value}\n"
    text, found = re.subn(rf"^\[{section}\][ \t]*(\n+|\Z)", entry, text, count=1, flags=re.M)
    return text if found else f"{text.rstrip()}\n\n{entry}"


def _setting(text: str, section: str, key: str) -> str:
    """A one-line setting as it is written, or "". The file looks like INI, but its values nest."""
    parts = ["", *re.split(r"^\[([\w.]+)\][ \t]*$", text, flags=re.M)]
    body = dict(zip(parts[::2], parts[1::2], strict=True)).get(section, "")
    found = re.search(rf"^[ \t]*{re.escape(key)}[ \t]*=(.*)$", body, re.M)
    return found[1].strip() if found else ""


def _addon_source(major: int) -> Path:
    here = Path(__file__).resolve()
    in_wheel = here.parent / f"addon{major}"
    return in_wheel if in_wheel.is_dir() else here.parents[3] / f"godot_addon/godot{major}" / ADDON
