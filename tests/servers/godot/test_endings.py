"""What a game pays as it ends, and what its timers may still do afterwards."""

import subprocess
from contextlib import closing

import pytest

import worldbridge
from tests.servers.godot.projects import ENVIRONMENT

# The score rises in ticks 1 and 2, and in the tick before the one in which the game ends.
GAME = """extends Node2D
signal over
var score := 0.0
var ticks := 0
var end_at := 0
var when := ""
var how := ""
func _ready():
    for area in [$Me, $Spike]:
        area.add_child(CollisionShape2D.new())
        area.get_child(0).shape = CircleShape2D.new()
    $Spike.position.x = 500
    $Me.area_entered.connect(_on_hit)
func _on_hit(_area):
    _end()
func _physics_process(_delta):
    ticks += 1
    if ticks in [1, 2, end_at - 1]:
        score += 1
        Global.score += 1
    if ticks == end_at and when == "tick":
        _end()
    if ticks == end_at and when == "area":
        $Spike.position.x = 0
func _process(_delta):
    if ticks == end_at and when == "frame":
        when = ""
        _end()
func _end():
    if how == "bonus":
        emit_signal("over")
        score += 4
        Global.score += 4
        return
    score = 0
    Global.score = 0
    call(how)
func reload():
    get_tree().reload_current_scene()
func deferred():
    get_tree().call_deferred("reload_current_scene")
func twice_deferred():
    call_deferred("deferred")
func change():
    get_tree().call_deferred("change_scene_to_file", "res://pile.tscn")
func freed():
    queue_free()
func agent_freed():
    $Agent.queue_free()
func signalled():
    call_deferred("emit_signal", "over")
func next_frame():
    await get_tree().physics_frame
    reload()
func paused():
    get_tree().paused = true
    await get_tree().create_timer(0.3).timeout
    reload()
func goes_on():
    pass
"""
SETTER = """extends RLEnvironment
func _ready():
    get_parent().end_at = Global.next[0]
    get_parent().when = Global.next[1]
    get_parent().how = Global.next[2]
"""
GLOBAL = """extends Node
var score := 0.0
var next := [0, "", ""]
"""
# The first reset hands on the options, and the second builds the scene with them.
WORLD = """extends RLEnvWorld
func get_data(_request, _storage):
    pass
func reset(options = null):
    if options:
        Global.next = [options.tick, options.when, options.how]
"""
AT_ONCE = ["reload", "deferred", "twice_deferred", "change", "freed", "agent_freed", "signalled"]


def add_autoload(game, script):
    game.write("global.gd", script)
    settings = game.folder / "project.godot"
    settings.write_text(
        settings.read_text().replace('worker.gd"\n', 'worker.gd"\nGlobal="*res://global.gd"\n')
    )


def launch_game(game, presses, score="..:score", more=None, **environment):
    add_autoload(game, GLOBAL)
    for name, script in {"game": GAME, "setter": SETTER, "world": WORLD}.items():
        game.write(f"{name}.gd", script)
    game.write("actor.gd", "extends RLAgent2D\nfunc set_action(_action):\n    pass\n")
    agent = {"type": "Node2D", "script": "actor.gd", "discrete_actions": 2}
    if presses:
        script = "addons/worldbridge/rl_agent_2d.gd"
        agent = {"type": "Node2D", "script": script, "input_actions": ["ui_up"], "input_mode": 1}
    agent |= {"observed_properties": ["..:ticks"], "end_signals": ["..:over"]}
    nodes = {
        ".": {"type": "Node2D", "script": "game.gd"},
        "Environment": {"script": "setter.gd", "rebuild_scene": 1, **environment},
        "World": {"type": "Node3D" if game.major == 3 else "Node", "script": "world.gd"},
        "Me": {"type": "Area2D"},
        "Spike": {"type": "Area2D"},
        "Agent": agent | {"reward_sources": {score: 1.0}},
    }
    game.add_tree("game", nodes | (more or {}))
    return game.launch("game")


def play(env, tick, when, how, steps=12):
    """Each step's reward, and whether the episode terminated."""
    env.reset(options={"tick": tick, "when": when, "how": how})
    env.reset()
    rewards = []
    while len(rewards) < steps:
        _, reward, terminated, truncated, _ = env.step(0)
        rewards.append(reward)
        if terminated or truncated:
            break
    return rewards, terminated


@pytest.mark.parametrize("score", ["..:score", "/root/Global:score"], ids=["scene", "autoload"])
@pytest.mark.parametrize("presses", [True, False], ids=["input", "script"])
def test_a_score_that_is_zeroed_as_the_game_ends_is_no_loss_at_any_tick(own_game, presses, score):
    with launch_game(own_game, presses, score) as env:
        for how in [*AT_ONCE, "next_frame", "paused"]:
            for when in ("tick", "frame", "area"):
                for tick in range(5, 10):
                    rewards, terminated = play(env, tick, when, how)
                    case = how, when, tick, rewards
                    assert (sum(rewards), min(rewards) >= 0, terminated) == (3, True, True), case
                    if when == "tick" and how in AT_ONCE:
                        assert len(rewards) == (tick + 3) // 4, case


@pytest.mark.parametrize("presses", [True, False], ids=["input", "script"])
def test_a_score_that_is_lost_in_play_is_a_loss_in_that_very_step(own_game, presses):
    with launch_game(own_game, presses, max_steps=3) as env:
        for tick in range(6, 9):
            assert play(env, tick, "tick", "goes_on") == ([2, -2, 0], False), tick
            assert env.reset()[0] == 0
            assert [env.step(0)[0] for _ in range(3)] == [4, 8, 12]
        assert play(env, 12, "tick", "goes_on") == ([2, 0, -2], False)
        assert play(env, 7, "tick", "bonus") == ([2, 5], True)


def test_an_autoloads_score_that_a_short_episode_left_behind_is_no_loss_either(own_game):
    with launch_game(own_game, True, "/root/Global:score") as env:
        assert play(env, 8, "tick", "deferred", steps=1) == ([2], False)
        assert play(env, 8, "tick", "deferred") == ([2, 1], True)


def test_a_score_that_rises_in_every_tick_is_no_loss_either(own_game):
    script = "extends Node\nfunc _physics_process(_delta):\n    Global.score += 1\n"
    own_game.write("rising.gd", script)
    more = {"Rising": {"script": "rising.gd"}}
    with launch_game(own_game, True, "/root/Global:score", more) as env:
        for tick in range(5, 9):
            assert min(play(env, tick, "tick", "deferred")[0]) >= 0


def test_an_arenas_reset_is_no_time_that_another_is_paid_for(own_game):
    script = "extends RLAgent\nfunc get_data(_request, _storage):\n    return [0]\n"
    own_game.write("timed.gd", script + "func set_action(action):\n    if action: end_episode()\n")
    agent = {"script": "timed.gd", "discrete_actions": 2, "reward_each_second": 60.0}
    arena = own_game.add_tree("arena", {".": {"script": ENVIRONMENT}, "Agent": agent})
    own_game.add_tree("arenas", {".": {}, "A": {"instance": arena}, "B": {"instance": arena}})
    with closing(own_game.launch("arenas", worldbridge.launch_vector, per_agent=True)) as envs:
        envs.reset(seed=0)
        assert [envs.step([1, 0])[1][1] for _ in range(3)] == pytest.approx([4] * 3)


# An episode of 12 ticks, which leaves something behind as it ends. It tells what it finds.
LEAVER = """
var ticks := 0
var is_hurt := false
func set_action(_action):
    pass
func get_data(_request, _storage):
    return [ticks, is_hurt, get_tree().root.get_child_count()]
func _physics_process(_delta):
    ticks += 1
    if ticks == 12:
        print("out ", int(is_hurt), " ", get_tree().root.get_child_count())
        end_episode()
        leave()
func leave():
    %s
"""
IN_PLACE = "func reset(_arguments = null):\n    ticks = 0\n    is_hurt = false\n"
WAIT = "await get_tree().create_timer(%s).timeout\n    "
CONNECT = 'load("res://addons/worldbridge/engine.gd").connect_to(get_tree().create_timer(0.1), '
LEFT_BEHIND = {
    "pausable": (WAIT % "0.1, false" + "is_hurt = true", IN_PLACE),
    "chain": ("for _blink in 12:\n        " + WAIT % 0.005 + "is_hurt = true", IN_PLACE),
    "tween": (WAIT % 0.05 + 'create_tween().tween_callback(self, "hurt").set_delay(0.1)', IN_PLACE),
    "physics": (WAIT % "0.1, false, true" + "is_hurt = true", IN_PLACE),
    "reload": (WAIT % 0.1 + "get_tree().reload_current_scene()", IN_PLACE),
    "quit": (WAIT % 0.1 + "get_tree().quit()", ""),
    "quit in place": (WAIT % 0.1 + "get_tree().quit()", IN_PLACE),
    "agent freed": (WAIT % 0.1 + "queue_free()", IN_PLACE),
    "scene freed": (WAIT % 0.1 + "get_parent().queue_free()", IN_PLACE),
    "fade": ("Global.fade_out()", ""),
    "connected": (CONNECT + '"timeout", get_tree(), "reload_current_scene")', IN_PLACE),
    "autoload": ("Global.restart_soon()", ""),
    "root": ("get_tree().root.add_child(Node.new())", ""),
}
RESTARTER = """extends Node
var kept := Node.new()
func _ready():
    get_tree().root.call_deferred("add_child", kept)
func restart_soon():
    await get_tree().create_timer(0.1, false).timeout
    get_tree().current_scene.get_node("Agent").is_hurt = true
    get_tree().reload_current_scene()
func fade_out():
    var tween = create_tween()
    tween.tween_interval(0.1)
    await tween.finished
    get_tree().current_scene.get_node("Agent").is_hurt = true
    get_tree().change_scene_to_file("res://pile.tscn")
"""


@pytest.mark.parametrize("kind", LEFT_BEHIND)
def test_timers_and_added_nodes_do_not_reach_the_next_episode_in_any_mode(own_game, kind):
    leave, reset = LEFT_BEHIND[kind]
    if own_game.major == 4:
        leave = leave.replace('self, "hurt"', "hurt")
    elif kind == "physics":
        leave = leave.replace(", true)", ")")
    add_autoload(own_game, RESTARTER)
    hurt = "func hurt():\n    is_hurt = true\n"
    own_game.add_agent("leaver", LEAVER % leave + hurt + reset)
    with own_game.launch("leaver") as env:
        for seed in (0, None, None, 1):
            env.reset(seed=seed)
            seen = [env.step(0)[0].tolist() for _ in range(3)]
            assert (seen[:2], seen[2][:2]) == ([[4, 0, 4], [8, 0, 4]], [12, 0])
    played = own_game.play("leaver.tscn", 300)
    assert len(played) > 4
    assert set(played) == {"0 5"}  # The tests' stopper is in the root too.


@pytest.mark.parametrize("kind", ["chain", "root"])
def test_nor_in_a_shipped_game_that_follows_the_clock(own_game, kind):
    leave, reset = LEFT_BEHIND[kind]
    add_autoload(own_game, RESTARTER.replace("var kept", "var episodes := 0\nvar kept"))
    count = "Global.episodes += 1\n    if Global.episodes == 4: get_tree().quit()\n    "
    line = own_game.play_command(own_game.add_agent("leaver", LEAVER % (count + leave) + reset))
    played = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert [each for each in played.stdout.splitlines() if "out " in each] == ["out 0 4"] * 4
