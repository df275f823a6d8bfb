"""Scenes that worldbridge did not start from a project: attached, exported, or with no trainer."""

import shlex
import subprocess

import psutil
import pytest

import worldbridge
from tests.servers.godot.projects import godot, playing
from tests.servers.godot.test_episodes import ACTION
from worldbridge import ConnectionFailed, InvalidInput, SimulatorError

ALONE = """extends RLEnvironment
class Constant extends Resource:
	func fit_error(_observations, _actions):
		return ""
	func decide(observation):
		return int(observation[0])
class Actor extends RLAgent:
	var actions := []
	var ticks := 0
	func reset(_arguments = null):
		actions = []
		ticks = 0
	func set_action(action):
		actions.append(action)
	func get_input_action():
		return 9 if ticks < 2 else null
	func get_data(_request, _storage):
		return [ticks]
	func _physics_process(_delta):
		ticks += 1
		if ticks == 20:
			end_episode()
var actor = Actor.new()
func _init():
	repeat_action = 2
	max_steps = 3
	attach_port = 0
	actor.discrete_actions = 10
	actor.policy = Constant.new() if %s else null
	add_child(actor)
	self.episode_ended.connect(_on_end)
func _on_end(terminated):
	print("ended ", int(terminated), " ", actor.actions, " ", int(actor.is_driven()))
	get_tree().quit()
"""
# Godot Gym API's way of writing a world and an agent, in Godot 3's own GDScript.
OLDER_STYLE = """extends RLEnvironment
class Orchard extends RLEnvWorld:
	signal picked
	onready var apple_caught: bool = false
	func _ready():
		connect("picked", self, "_on_picked")
	func reset(arguments=null):
		apple_caught = false
		translation.x = randi() % 100
	func _on_picked():
		apple_caught = true
	func configure(settings: Dictionary):
		pass
	func get_data(observation_request, storage) -> void:
		storage.set_caught(apple_caught)
class Picker extends RLAgent:
	var reward = 0
	var sensors = null
	func set_action(action):
		get_parent().world.emit_signal("picked")
	func get_data(observation_request, storage) -> void:
		storage.add_rays(get_parent().world.translation.x)
func _ready():
	schema = load("res://typed_schema.gd")
	world = Orchard.new()
	agent = Picker.new()
	agent.discrete_actions = 2
	add_child(world)
	add_child(agent)
func _reset():
	world.reset()
	agent.reset()
"""
PRESET = """[preset.0]
name="pack"
platform="%s"
runnable=true
export_filter="all_resources"
include_filter=""
exclude_filter=""
[preset.0.options]
"""


@pytest.mark.parametrize(
    ("has_policy", "expected"), [("false", "ended 1 [9, 9] 0"), ("true", "ended 0 [0, 2, 4] 1")]
)
def test_with_no_trainer_the_policy_or_else_the_games_input_acts(own_game, has_policy, expected):
    scene = own_game.add_scene("alone", ALONE % has_policy)
    played = subprocess.run(
        own_game.play_command(scene), capture_output=True, text=True, timeout=60
    )
    assert expected in played.stdout, played.stderr
    assert "listening" not in played.stdout


def test_trainers_attach_one_at_a_time(game):
    with playing(game.play_command("--fixed-fps", "60", "res://probe.tscn")) as (process, port):
        world = f"attach:127.0.0.1:{port}"
        for lane in ("auto", "grpc"):
            with worldbridge.launch(world, lane=lane) as env:
                assert env.reset(seed=0)[0][0] == 0
                with pytest.raises(ConnectionFailed, match="already has a trainer"):
                    worldbridge.launch(world)
                assert [env.step(ACTION)[0][0] for _ in range(3)] == [3, 6, 9]
                env.reset(options={"fault": "_physics_process"})
                with pytest.raises(SimulatorError, match=r"probe\.gd:\d+"):
                    env.step(ACTION)
        assert process.poll() is None


@pytest.mark.parametrize("game", [3], ids=["godot3"], indirect=True)
def test_scripts_in_godot_gym_apis_style_work(own_game):
    own_game.add_scene("older", "")
    (own_game.folder / "older.gd").write_text(OLDER_STYLE)
    with own_game.launch("older") as env:
        first = env.reset(seed=4)[0]
        assert (first["world_data"]["caught"], env.step(0)[0]["world_data"]["caught"]) == (0, 1)
        assert env.reset()[0] != first == env.reset(seed=4)[0]


def test_a_release_export_trains_only_if_told_to_and_opens_no_port_unasked(
    own_game, tmp_path, screen
):
    major, pack, program = own_game.major, tmp_path / "engine.pck", tmp_path / "my game"
    platform = {3: "Linux/X11", 4: "Linux"}[major]
    (own_game.folder / "export_presets.cfg").write_text(PRESET % platform)
    export = own_game.play_command("--export-pack", "pack", pack)
    subprocess.run(export, check=True, capture_output=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.join([godot(major, "-release"), str(pack)])} "$@"')
    program.chmod(0o755)

    with pytest.raises(InvalidInput, match=r"release export, which hides.*allow_release=True"):
        worldbridge.launch(f"godot:{program}", scene="probe.tscn")
    with worldbridge.launch(f"godot:{program}", scene="probe.tscn", allow_release=True) as env:
        env.reset(seed=0)
        assert env.step(ACTION)[0][0] == 3
        # Godot 4 silently abandons a script that adds to null. Godot 3 abandons none.
        env.reset(options={"fault": "abort" if major == 4 else "length"})
        with pytest.raises(SimulatorError, match=r"runs to its end|has 3 values"):
            env.step(ACTION)

    def ports_after_some_frames(**environment):
        command = ["env", *(f"{name}={value}" for name, value in environment.items()), program]
        flags = ["--headless", "--fixed-fps", "60", "--audio-driver", "Dummy"]
        with psutil.Popen([*command, *flags], stdout=subprocess.DEVNULL) as process:
            try:
                # It plays flat out, and starts within a fraction of this much processor time.
                while process.cpu_times().user < 1 and not process.net_connections():
                    assert psutil.wait_procs([process], timeout=0.05)[1]
                return [each.laddr.ip for each in process.net_connections()]
            finally:
                process.kill()

    assert ports_after_some_frames() == []
    assert ports_after_some_frames(WORLDBRIDGE_LISTEN=0) == ["127.0.0.1"]
