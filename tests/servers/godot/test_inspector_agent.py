"""An agent with no script, in a game that knows nothing of it."""

import numpy as np
import pytest
from gymnasium import spaces

import worldbridge
from tests.servers.godot.projects import ENVIRONMENT, Raw
from worldbridge import SimulatorError

PLAYER = """extends Node2D
signal jumped(height, is_double)
signal died
var presses := 0
var jumps := 0
var held := 0
var frames_jumped := 0
var score
func start():
    score = 10
func _unhandled_input(event):
    if event.is_action_pressed("ui_accept"):
        presses += 1
func _process(_delta):
    frames_jumped += int(Input.is_action_just_pressed("ui_accept"))
func _physics_process(_delta):
    position.x += Input.get_action_strength("ui_right")
    held += int(Input.is_action_pressed("ui_accept"))
    if Input.is_action_just_pressed("ui_accept"):
        jumps += 1
        self.jumped.emit(3, false)
    if position.x >= 3:
        score += 2
        emit_signal("died")
    if position.x > 0 and Input.is_action_pressed("ui_cancel"):
        score = 10
        get_tree().reload_current_scene()
    if Input.is_action_pressed("ui_up"):
        score += 1
"""
AGENT = {
    "type": "Node2D",
    "script": "addons/worldbridge/rl_agent_2d.gd",
    "input_actions": ["ui_right", "ui_accept"],
    "observed_properties": ["..:position", "..:presses", "..:jumps", "..:frames_jumped", "..:held"],
    "reward_sources": {"..:jumped": -1.0, "..:score": 0.5},
    "start_methods": ["..:start"],
    "end_signals": ["..:died"],
}
SENSOR = {"type": "Node2D", "script": "addons/worldbridge/sensors/relative_position_2d.gd"}
RAYS = {"type": "Node2D", "script": "addons/worldbridge/sensors/ray_fan_2d.gd"}


def launch(game, repeat_action=1, more=None, how=worldbridge.launch, **agent):
    game.write("player.gd", PLAYER)
    nodes = {
        ".": {},
        "Environment": {"script": ENVIRONMENT, "repeat_action": repeat_action},
        "Goal": {"type": "Node2D", "position": Raw("Vector2( 100, 0 )")},
        "Player": {"type": "Node2D", "script": "player.gd"},
        "Player/Agent": AGENT | agent,
    }
    game.add_tree("plain", nodes | (more or {}))
    return game.launch("plain", how)


def test_it_presses_input_as_a_player_does(own_game):
    with launch(own_game) as env:
        assert env.action_space == spaces.Dict(
            ui_right=spaces.Discrete(2), ui_accept=spaces.Discrete(2)
        )
        for seed in (0, None):
            assert env.reset(seed=seed)[0].tolist() == [0] * 6
            seen = [env.step({"ui_right": 0, "ui_accept": key})[0][2:] for key in (1, 1, 0, 1)]
            assert np.array(seen).tolist() == [[1] * 4, [1, 1, 1, 2], [1, 1, 1, 2], [2, 2, 2, 3]]


def test_signals_and_properties_pay_and_a_signal_ends_the_episode(own_game):
    with launch(own_game, repeat_action=2, reward_each_second=3.0) as env:
        for seed in (0, None):
            env.reset(seed=seed)
            steps = [env.step({"ui_right": 1, "ui_accept": 1})[1:3] for _ in range(2)]
            assert steps == [(pytest.approx(-1 + 0.1), False), (pytest.approx(1 + 0.05), True)]


def test_a_property_that_outlives_the_agent_pays_its_last_change(own_game):
    script = "extends Node\nvar lives := 9\nfunc _physics_process(_delta):\n"
    script += '    if lives == 9 and Input.is_action_pressed("ui_right"):\n'
    own_game.write("rules.gd", script + '        lives -= 1\n        $"../Player".queue_free()\n')
    more = {"Rules": {"script": "rules.gd"}}
    with launch(own_game, 4, more, reward_sources={"../../Rules:lives": 5.0}) as env:
        env.reset()
        assert env.step({"ui_right": 1, "ui_accept": 0})[1:3] == (-5, True)


def test_a_score_that_the_game_puts_back_as_it_ends_is_no_loss(own_game):
    actions = ["ui_right", "ui_up", "ui_cancel"]
    with launch(own_game, repeat_action=2, input_actions=actions, input_mode=1) as env:
        env.reset()
        assert [env.step(action)[1:3] for action in (1, 2, 3)] == [(0, 0), (1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("mode", "action", "moved"),
    [
        (1, 1, 2),
        (1, 0, 0),
        (2, {"ui_right": np.float32([0.25]), "ui_accept": np.float32([0])}, 0.5),
    ],
)
def test_it_may_press_one_action_at_a_time_or_press_lightly(own_game, mode, action, moved):
    with launch(own_game, repeat_action=2, input_mode=mode) as env:
        env.reset()
        assert env.step(action)[0][:3].tolist() == [moved, 0, 0]


def test_it_observes_the_sensors_below_it_or_those_that_are_chosen(own_game):
    more = {
        "Player/Agent/Below": SENSOR | {"target": Raw('NodePath("../../../Goal")')},
        "Player/Beside": RAYS | {"rays": 3},
    }
    with launch(own_game, more=more, observed_properties=["..:position:x"]) as env:
        env.reset()
        assert env.step({"ui_right": 1, "ui_accept": 0})[0] == pytest.approx([99 / 500, 0, 1])
    chosen = Raw('[ NodePath("../Beside") ]')
    with launch(own_game, more=more, observed_properties=[], observed_sensors=chosen) as env:
        assert env.observation_space.shape == (3,)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_actions": ["ui_rigt"]}, "not in the project's Input Map. Did you mean 'ui_right'"),
        ({"input_actions": []}, "Agent has no way to act"),
        ({"observed_properties": []}, "Agent observes nothing"),
        ({"observed_properties": ["position"]}, "must be written NODE:NAME"),
        ({"observed_properties": ["..:name"]}, "'..:name' is a String"),
        ({"end_signals": ["..:dies"]}, "is no signal of Player. Did you mean 'died'"),
        ({"reward_sources": {"../Gone:hit": 1}}, "reward_sources, names no node"),
        ({"reward_sources": {"..:position": 1}}, "must be a number, not a Vector2"),
        ({"more": {"Other": AGENT | {key: [] for key in list(AGENT)[-2:]} | {
            "observed_properties": [":position"], "reward_sources": {}}}},
         "both press 'ui_right'"),
        ({"more": {"Player/Agent/Eyes": RAYS | {"groups": ["aple"]}}},
         "Eyes looks for the group 'aple'.*Did you mean 'apple'"),
        ({"more": {"Player/Agent/Eyes": RAYS | {"rays": 2}, "Player/Agent/Compass": SENSOR | {
            "target": Raw('NodePath("..")'), "max_distance": 0.0}}},
         "observation is NaN at index 2, which is index 0 of Compass"),
    ],
    ids=lambda each: each[:25] if isinstance(each, str) else "",
)  # fmt: skip
def test_a_wrong_setting_is_named_with_its_fix(own_game, settings, message):
    with pytest.raises(SimulatorError, match=message) as raised:
        launch(own_game, **settings)
    assert "\n" not in str(raised.value)
