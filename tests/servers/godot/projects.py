"""Makes Godot projects for the tests, from scenes that are written once, for Godot 4."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

import worldbridge

ROOT = Path(__file__).parents[3]
SCENES = Path(__file__).with_name("scenes")
ENVIRONMENT = "addons/worldbridge/rl_environment.gd"
STOPPER = """extends SceneTree
class Stopper extends Node:
    func on_tick():
        if Engine.get_physics_frames() > %s:
            get_tree().quit()
func _initialize():
    var stopper = Stopper.new()
    root.add_child(stopper)
    var Compat = load("res://addons/worldbridge/engine.gd")
    Compat.connect_to(self, "physics_frame", stopper, "on_tick")
    Compat.add_current_scene(self, load("res://%s").instantiate())
"""
port = runpy.run_path(str(ROOT / "scripts/port-addon"))["port"]


def require(program, what):
    """The program's path. A test that lacks it is left out, except in CI, where it fails."""
    if not (found := program and shutil.which(program)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"this test needs {what}")
    return found


def godot(major, build=""):
    """GODOT4 or GODOT3, or the "-display" or "-release" build that install-godot puts beside it."""
    named = os.environ.get(f"GODOT{major}")
    return require(named and named + build, f"GODOT{major}{build}: run scripts/install-godot")


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "worldbridge", *map(str, arguments)], capture_output=True, text=True
    )


class Raw(str):
    """A value in a scene file, written as it is."""


def _as_godot_writes(value):
    if isinstance(value, list) and all(type(item) is str for item in value):
        return f"PackedStringArray( {json.dumps(value)[1:-1]} )"
    return value if isinstance(value, Raw) else json.dumps(value)


@dataclass
class Game:
    folder: Path
    major: int

    @property
    def world(self):
        return f"godot:{self.folder}"

    def write(self, name, script):
        """A script, as this version of Godot spells it."""
        script = script.replace("    ", "\t")
        (self.folder / name).write_text(port(script) if self.major == 3 else script)

    def add_scene(self, name, script):
        """A scene whose one node has this script. Returns the scene's name."""
        self.write(f"{name}.gd", script)
        return self.add_tree(name, {".": {"script": f"{name}.gd"}})

    def add_agent(self, name, script, **environment):
        """A scene with an RLEnvironment and an agent of two actions. Returns the scene's name."""
        self.write(f"{name}.gd", "extends RLAgent\n" + script)
        agent = {"script": f"{name}.gd", "discrete_actions": 2}
        return self.add_tree(name, {".": {"script": ENVIRONMENT, **environment}, "Agent": agent})

    def add_tree(self, name, nodes):
        """A scene of these nodes: properties by path, with a "type", "script" or "instance"."""
        files, lines = [], []

        def resource(path, kind):
            files.append(f'[ext_resource path="res://{path}" type="{kind}" id={len(files) + 1}]')
            return f"ExtResource( {len(files)} )"

        for path, given in nodes.items():
            parent, _, own = path.rpartition("/")
            head = 'name="Root"' if path == "." else f'name="{own}" parent="{parent or "."}"'
            properties = dict(given)
            if instance := properties.pop("instance", None):
                lines.append(f"[node {head} instance={resource(instance, 'PackedScene')}]")
            else:
                is_spatial = self.major == 3 and "discrete_actions" in given
                kind = properties.pop("type", "Spatial" if is_spatial else "Node")
                lines.append(f'[node {head} type="{kind}"]')
            if script := properties.pop("script", None):
                lines.append(f"script = {resource(script, 'Script')}")
            lines += [f"{key} = {_as_godot_writes(value)}" for key, value in properties.items()]
        text = "\n".join(["[gd_scene format=2]", *files, *lines, ""])
        (self.folder / f"{name}.tscn").write_text(port(text) if self.major == 3 else text)
        return f"{name}.tscn"

    def play(self, scene, frames):
        """What a scene prints after "out", as it plays by itself for so many frames."""
        self.write("stopper.gd", STOPPER % (frames, scene))
        line = self.play_command("--fixed-fps", "60", "--script", "stopper.gd")
        ended = subprocess.run(line, capture_output=True, text=True, timeout=60)
        assert not re.search("SCRIPT ERROR|worldbridge:", ended.stderr), ended.stderr
        return [line[4:] for line in ended.stdout.splitlines() if line.startswith("out ")]

    def launch(self, scene, how=worldbridge.launch, **settings):
        return how(self.world, scene=f"{scene}.tscn", **settings)

    def play_command(self, *arguments):
        return [godot(self.major), "--headless", "--path", self.folder, *arguments]

    def line_of(self, script, text):
        lines = (self.folder / script).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if text in line)


@contextmanager
def playing(command_line, **environment):
    """A game that plays by itself, with a free port for trainers. Yields the process and port."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", home)  # Where the game leaves its secret.
        process = subprocess.Popen(
            command_line,
            env=os.environ | {"WORLDBRIDGE_LISTEN": "0"} | environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            line = next(line for line in process.stdout if "listening on" in line)
            yield process, int(line.rpartition(":")[2])
        finally:
            process.kill()
            process.communicate()
