"""The tutorial's game, taken to a trained agent in the editor and by the dock's commands."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import pytest

from tests.servers.godot.projects import ROOT, command, godot

PLUGIN = '[plugin]\nname="user"\ndescription=""\nauthor=""\nversion=""\nscript="editor_user.gd"\n'


@pytest.fixture
def coin_dash(tmp_path, monkeypatch):
    for kind in ("DATA", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "home"))
    return shutil.copytree(ROOT / "examples/godot/coin_dash", tmp_path / "coin dash")


def test_the_editor_leads_from_a_plain_game_to_an_agent_with_a_policy(coin_dash):
    user = coin_dash / "addons/user"
    user.mkdir(parents=True)
    (user / "plugin.cfg").write_text(PLUGIN)
    shutil.copy(Path(__file__).with_name("editor_user.gd"), user)
    with (coin_dash / "project.godot").open("a") as settings:
        settings.write(
            '[editor_plugins]\nenabled=PackedStringArray("res://addons/user/plugin.cfg")'
        )
    assert command("godot", "install", coin_dash).returncode == 0
    line = [godot(4), "--headless", "--editor", "--path", coin_dash]
    ended = subprocess.run(line, capture_output=True, text=True, timeout=240)
    assert "SCRIPT ERROR" not in ended.stderr, ended.stderr
    shown = [json.loads(text) for text in re.findall(r"^out (.*)", ended.stdout, re.M)]
    assert [shown.pop(), shown.pop()] == [["--fixed-fps", "60"], []]
    no_agent, bare_agent, bare_sensors, complete, chosen, rays, *jobs, (points, policy) = shown

    assert "no agent" in no_agent
    assert re.search("no way to act.*\n.*observes nothing.*\nNothing pays", bare_agent)
    assert re.search("has no target.*\n.*the group 'sawz'", bare_sensors)
    assert complete == ""
    assert chosen == [["move_left", "move_right"], {"../..:score": 1}, ["..:died"]]
    assert rays == 16
    assert [status.split()[:2] for status, _ in jobs] == [
        ["Check", "passed."],
        ["Trained", "to"],
        ["The", "agent"],
    ], jobs
    assert points > 1
    assert policy == "res://policies/main.tres"


def test_a_training_that_is_stopped_keeps_a_policy_that_can_be_watched(coin_dash, screen):
    godot(4)
    command("godot", "install", coin_dash)
    scene = (ROOT / "examples/godot/coin_dash_agent.tscn").read_text()
    (coin_dash / "agent.tscn").write_text(scene.replace("max_steps = 300", "max_steps = 5"))
    world, runs = f"godot:{coin_dash}", coin_dash / "training"
    refused = command("train", world, "--set", "scene=nowhere.tscn", "--output-dir", runs)
    assert "res://nowhere.tscn" in refused.stderr
    assert not runs.exists()

    arguments = ["train", world, "--set=scene=agent.tscn", "--output-dir", runs, "--stop-on-input"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "worldbridge", *arguments], **pipes) as training:
        assert any(re.match(r"step \d+ of 1000000: return \d", line) for line in training.stdout)
        rest = training.communicate("\n")[0]
    assert training.returncode == 0
    assert "step 1000000" not in rest

    moved = coin_dash.rename(coin_dash.with_name("moved"))
    play = ["play", moved / "training", "--set", f"env.launch=godot:{moved}", "--episodes", 2]
    watched, filmed = command(*play), command(*play, "--video", moved / "a.mp4")
    assert re.findall(r"episode (\d): .* in 5 steps", watched.stdout) == ["1", "2"], watched.stderr
    assert filmed.stdout == watched.stdout
    assert imageio_ffmpeg.count_frames_and_secs(moved / "a.mp4")[0] == 12


def test_the_installed_godot_can_start_itself_as_the_play_button_does(own_game):
    script = "extends SceneTree\nfunc _init():\n    print(OS.get_executable_path())\n    quit()\n"
    own_game.write("itself.gd", script)
    told = subprocess.check_output(own_game.play_command("--script", "itself.gd"), text=True)
    again = subprocess.run([told.splitlines()[-1], "--version"], capture_output=True, text=True)
    assert again.stdout.startswith(f"{own_game.major}."), "run scripts/install-godot again"
