"""An exported policy in a scene that Godot runs by itself."""

import json
import subprocess

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO

import worldbridge
from tests.servers.godot.projects import command
from worldbridge.train import ExperimentConfig, load_policy, run_experiment
from worldbridge_servers.godot.export import export_model, export_run

EPISODES = 60
WATCH = f"""extends Node

var episodes := 0
var started := 0


func _ready():
	var game = load("res://examples/apple_seeker/apple_seeker.tscn").instantiate()
	game.get_node("Agent").policy = load("res://policies/seeker.tres")
	# The policy must keep the rate that it was trained at, one decision in four ticks.
	game.repeat_action = 1
	game.max_steps *= 4
	game.attach_port = 0
	game.episode_ended.connect(_on_episode_ended)
	add_child(game)
	seed(5)
	started = Engine.get_physics_frames()


func _on_episode_ended(caught):
	print("episode ", int(caught), " ", Engine.get_physics_frames() - started)
	started = Engine.get_physics_frames()
	episodes += 1
	if episodes == {EPISODES}:
		get_tree().quit()
"""
IMITATOR = """extends RLEnvironment


class Imitator extends RLAgent:
	var wanted = {}
	var hits := 0
	var decisions := 0

	func get_action_space():
		var move = continuous_space(1, 2.0, 4.0)
		return {"move": move, "turn": discrete_space(3), "jump": discrete_space(2)}

	func get_data(_request, _storage):
		wanted = {"move": randf_range(2.0, 4.0), "turn": randi() % 3, "jump": randi() % 2 == 1}
		return wanted

	func set_action(action):
		var error = abs(action["move"][0] - wanted["move"])
		var right = int(action["turn"] == wanted["turn"])
		right += int(action["jump"] == int(wanted["jump"]))
		add_reward(right - error)
		hits += int(right == 2 and error < 0.5)
		decisions += 1
		if policy != null and decisions == 100:
			print("hits ", hits, " ", Engine.get_physics_frames())
			get_tree().quit()


func _init():
	seed(0)
	attach_port = 0
	var imitator = Imitator.new()
	if ResourceLoader.exists("res://policies/imitator.tres"):
		imitator.policy = load("res://policies/imitator.tres")
		Engine.physics_ticks_per_second = 240
	add_child(imitator)
"""


def play_alone(game):
    scene = game.add_scene("watch", WATCH)
    line = game.play_command("--fixed-fps", "60", "--disable-render-loop", scene)
    ended = subprocess.run(line, capture_output=True, text=True, timeout=120)
    words = [line.split() for line in ended.stdout.splitlines() if line.startswith("episode")]
    return np.array([(int(caught), int(ticks)) for _, caught, ticks in words]).T


def play_through_bridge(game, act):
    outcomes = []
    with worldbridge.launch(game.world) as env:
        for episode in range(EPISODES):
            observation, _ = env.reset(seed=None if episode else 5)
            steps, caught, out_of_time = 0, False, False
            while not (caught or out_of_time):
                observation, _, caught, out_of_time, _ = env.step(act(observation))
                steps += 1
            outcomes.append((caught, steps))
    return np.array(outcomes).T


def test_apple_seeker_alone_catches_the_apples_that_it_caught_through_the_bridge(
    own_game, tmp_path
):
    params = {"learning_rate": 2e-3, "batch_size": 256, "n_steps": 256, "gamma": 0.95}
    document = {
        "env": {"launch": own_game.world},
        "algorithm": {"name": "ppo", "params": params},
        "rollout": {"num_envs": 2, "total_steps": 2048, "auto_reset": True},
        "run": {"name": "seeker"},
    }
    run_experiment(ExperimentConfig.from_yaml(json.dumps(document)), tmp_path / "runs")
    exported = command("godot", "export", tmp_path / "runs", "--project", own_game.folder)
    assert exported.stdout.strip().endswith("seeker.tres"), exported.stderr

    caught, steps = play_through_bridge(own_game, load_policy(tmp_path / "runs").act)
    caught_alone, ticks = play_alone(own_game)
    assert caught.mean() > 1 / 3
    np.testing.assert_array_equal(caught_alone, caught)
    # Some ticks pass while the scene settles: after each reset, and before the first as well.
    np.testing.assert_allclose(ticks[1:], 4 * steps[1:], atol=5)


def test_scene_with_move_turn_and_jump_trains_and_then_plays_itself(own_game, tmp_path):
    scene = own_game.add_scene("imitator", IMITATOR)
    params = {"learning_rate": 1e-2, "n_steps": 64, "batch_size": 128, "n_epochs": 4, "gamma": 0}
    document = {
        "env": {"launch": own_game.world, "kwargs": {"scene": scene}},
        "algorithm": {"name": "ppo", "params": params},
        "rollout": {"num_envs": 2, "total_steps": 1536},
    }
    run = run_experiment(ExperimentConfig.from_yaml(json.dumps(document)), tmp_path / "runs")
    export_run(run.trace_path, own_game.folder, "imitator")
    line = own_game.play_command("--fixed-fps", "60", scene)
    said = subprocess.check_output(line, text=True, timeout=60)
    hits, ticks = map(int, said.partition("hits ")[2].split()[:2])
    # Chance gets all three right one time in twelve.
    assert hits > 60
    # It was trained to decide 15 times a second, which at this tick rate is every 16 ticks.
    assert 99 * 16 <= ticks <= 101 * 16


def test_policy_for_other_spaces_is_an_error_when_the_scene_starts(own_game):
    export_model(PPO("MlpPolicy", gym.make("CartPole-v1")), own_game.folder, "seeker")
    own_game.add_scene("watch", WATCH)
    line = own_game.play_command("watch.tscn")
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            error = next(line for line in process.stderr if "ERROR" in line)
        finally:
            process.kill()
    assert "trained with observations (4 numbers) and actions (1 choice from 0 to 1)" in error
    assert "the agent has observations (64 numbers) and actions (1 choice from 0 to 3)" in error
