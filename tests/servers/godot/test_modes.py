"""It is one game headless, with a display, in a window and attached."""

import stat
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import worldbridge
from tests.servers.godot.projects import Raw, command, playing
from worldbridge import ConnectionFailed, SimulatorError

ASKER = """
var notifier = VisibleOnScreenNotifier2D.new()
func _ready():
    add_child(notifier)
func set_action(_action):
    pass
func get_data(_request, _storage):
    return [notifier.is_on_screen()]
"""
only_godot_4 = pytest.mark.parametrize("game", [4], ids=["godot4"], indirect=True)


def episode(env, seconds_a_step=0):
    observations = [env.reset(seed=0)[0].tolist()]
    for _ in range(12):
        time.sleep(seconds_a_step)
        observations.append(env.step(0)[0].tolist())
    env.close()
    return observations


def test_a_slow_trainer_sees_the_same_numbers_in_every_mode(game, display):
    headless = episode(game.launch("clockwork"))
    place, timeouts, tweened, width, *events = headless[-1]
    assert (place, timeouts, width) == (pytest.approx(-200 + 1700 * 0.8), 7, 720)
    assert tweened == pytest.approx(0.4, abs=0.02)
    assert 0 < events[0] < events[1] < events[2] < events[3]
    assert episode(game.launch("clockwork", godot=display, headless=False)) == headless
    assert episode(game.launch("clockwork", godot=display, window=True), 0.03) == headless
    flags = ["--fixed-fps", "60", "--audio-driver", "Dummy", "res://clockwork.tscn"]
    with playing([display, "--path", game.folder, *flags]) as (process, port):
        # With nobody attached, these come from Godot's own renderer.
        assert next(line for line in process.stdout if line.startswith("out ")).strip() == (
            f"out {[int(event) for event in events]}"
        )
        assert episode(worldbridge.launch(f"attach:127.0.0.1:{port}"), 0.03) == headless


@only_godot_4
def test_drawing_with_no_screen_is_refused_with_the_way_out(game, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(worldbridge.InvalidInput, match="xvfb-run"):
        worldbridge.launch(game.world, render_mode="rgb_array")


@only_godot_4
def test_an_enabler_wakes_its_node_only_on_the_screen(own_game):
    own_game.write("walker.gd", "extends Node2D\nfunc _process(_delta):\n    position.x += 100\n")
    agent = {"script": "addons/worldbridge/rl_agent.gd", "input_actions": ["ui_left"]}
    nodes = {".": {"script": "addons/worldbridge/rl_environment.gd"}}
    nodes["Agent"] = agent | {"observed_properties": ["Near:position:x", "Far:position:x"]}
    for name, x in {"Near": 0, "Far": -500}.items():
        place = Raw(f"Vector2({x}, 0)")
        nodes[f"Agent/{name}"] = {"type": "Node2D", "script": "walker.gd", "position": place}
        nodes[f"Agent/{name}/Enabler"] = {"type": "VisibleOnScreenEnabler2D"}
    own_game.add_tree("enablers", nodes)
    with own_game.launch("enablers") as env:
        env.reset(seed=0)
        assert [env.step({"ui_left": 0})[0] for _ in range(6)][-1].tolist() == [800, -500]


@only_godot_4
def test_is_on_screen_is_refused_with_no_renderer_and_answered_with_one(own_game, screen):
    own_game.add_agent("asker", ASKER)
    with pytest.raises(SimulatorError, match=r"asker\.gd:9 calls is_on_screen.*headless=False"):
        own_game.launch("asker")
    assert episode(own_game.launch("asker", headless=False))[-1] == [1]


@pytest.mark.parametrize("flags", [[], ["--fixed-fps", "30"]], ids=["the clock", "another rate"])
def test_a_game_that_is_not_in_step_refuses_a_trainer(game, flags):
    with (
        playing(game.play_command(*flags, "res://probe.tscn")) as (_, port),
        pytest.raises(ConnectionFailed, match="Start it with --fixed-fps 60"),
    ):
        worldbridge.launch(f"attach:127.0.0.1:{port}")


def test_attaching_needs_a_secret_that_only_the_user_can_read(game):
    with playing(game.play_command("--fixed-fps", "60", "res://probe.tscn")) as (_, port):
        secret = Path.home() / f".worldbridge/attach/{port}"
        assert not (secret.stat().st_mode | secret.parent.stat().st_mode) & (
            stat.S_IRWXG | stat.S_IRWXO
        )
        assert command("describe", f"attach:127.0.0.1:{port}").returncode == 0
        for lose_it in (lambda: secret.write_text("0" * 64), secret.unlink):
            lose_it()
            with pytest.raises(ConnectionFailed, match="needs the game's secret"):
                worldbridge.launch(f"attach:127.0.0.1:{port}")


def test_playing_a_scene_opens_no_port(game):
    line = game.play_command("--fixed-fps", "60", "res://clockwork.tscn")
    with psutil.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout if line.startswith("out "))
            assert process.net_connections() == []
        finally:
            process.kill()
