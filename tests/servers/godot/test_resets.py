"""Nothing of one episode reaches the next, however the game ends it."""

from contextlib import closing

import pytest

import worldbridge
from tests.servers.godot.projects import ENVIRONMENT, Raw
from worldbridge import SimulatorError

LEVEL = """
var level := randf()
var start := 0.0
var was_current := false
func _ready():
    was_current = get_tree().current_scene == get_parent()
    print("out ", level)
func set_action(_action):
    get_tree().root.add_child(Node.new())
func _physics_process(_delta):
    if not is_driven():
        end_episode()
func get_data(_request, _storage):
    return [level, start, get_tree().root.get_child_count(), was_current]
"""
RESET = "func reset(_arguments = null):\n    start = randf()\n"
ENDING = """
var ticks := 0
func reset(_arguments = null):
    ticks = 0
func set_action(_action):
    pass
func get_data(_request, _storage):
    return [ticks]
func _physics_process(_delta):
    ticks += 1
    if ticks == %d:
        add_reward(3.0)
        %s
"""
ENDINGS = [
    "get_tree().reload_current_scene()",
    'get_tree().call_deferred("reload_current_scene")',
    'get_tree().change_scene_to_file("res://pile.tscn")',
    "get_parent().queue_free()",
    "end_episode()\n        await get_tree().create_timer(0.1).timeout\n"
    "        get_tree().reload_current_scene()",
]
# A runner is hit on its own tick, which disables it with a deferred call.
RUNNER = """extends RLAgent2D
@export var hit_at := 0
var ticks := 0
var is_disabled := false
func _ready():
    for area in [$Me, $Spike]:
        area.add_child(CollisionShape2D.new())
        area.get_child(0).shape = CircleShape2D.new()
    $Me.area_entered.connect(_on_hit)
func _on_hit(_area):
    set_deferred("is_disabled", true)
    end_episode()
func _physics_process(_delta):
    ticks += 1
    if ticks == hit_at:
        $Spike.position.x = 0
func set_action(_action):
    pass
func get_data(_request, _storage):
    return [ticks, is_disabled, global_position.y, hit_at]
func get_input_action():
    if ticks == 0:
        print("out ", global_position.y)
"""
RUNNER_RESET = """func reset(_arguments = null):
    ticks = 0
    is_disabled = false
    $Spike.position.x = 500
"""


def test_what_an_episode_deferred_held_or_slowed_is_gone_from_the_next(game):
    with game.launch("leaks") as env:
        for episode in range(8):  # The hit lands on each tick of a step.
            found = [env.reset(seed=0 if episode in (0, 7) else None)[0]]
            found += [env.step(0)[0] for _ in range(2)]
            assert [each.tolist() for each in found] == [[0] * 8] * 3, episode
            assert any(env.step(0)[2] for _ in range(4))


def test_the_same_holds_in_the_shipped_game(own_game):
    assert own_game.play("leaks.tscn", 200)[:6] == ["00" * 8 + " 60"] * 6


@pytest.mark.parametrize(
    ("script", "rebuild_scene", "changes"),
    [(LEVEL, 0, True), (LEVEL + RESET, 0, False), (LEVEL + RESET, 1, True), (LEVEL, 2, False)],
    ids=["no reset", "a reset", "asks for it", "declines"],
)
def test_a_scene_with_no_reset_is_built_for_every_episode(own_game, script, rebuild_scene, changes):
    own_game.add_agent("level", script, rebuild_scene=rebuild_scene)
    with own_game.launch("level") as env:

        def starts():
            return [(env.reset(seed=seed)[0].tolist(), env.step(0))[0] for seed in (3, None, None)]

        first = starts()
        assert first == starts()
    levels, draws, nodes_in_root, was_current = zip(*first, strict=True)
    assert len(set(levels)) == (3 if changes else 1)
    assert not set(levels) & set(draws)
    assert (len(set(nodes_in_root)) == 1) == changes
    assert all(was_current)
    assert (len(set(own_game.play("level.tscn", 60))) > 3) == changes


def test_a_randomize_in_ready_does_not_defeat_the_seed_of_later_episodes(own_game):
    script = LEVEL.replace("    was_current =", "    randomize()\n    was_current =") + RESET
    own_game.add_agent("level", script, rebuild_scene=1)
    with own_game.launch("level") as env:
        draws = [env.reset(seed=seed)[0][1] for seed in (3, None, 3, None)]
    assert draws[:2] == draws[2:]


@pytest.mark.parametrize("ending", ENDINGS, ids=["reload", "deferred", "change", "free", "later"])
@pytest.mark.parametrize("tick", [5, 8])
def test_a_game_that_ends_in_its_usual_way_is_back_at_the_next_reset(own_game, ending, tick):
    own_game.add_agent("ending", ENDING % (tick, ending))
    with own_game.launch("ending") as env:
        for seed in (0, None, None, 1):
            assert env.reset(seed=seed)[0][0] == 0
            assert [env.step(0)[1:4] for _ in range(2)] == [(0, False, False), (3, True, False)]


def test_a_timer_that_outlives_its_scene_does_not_end_the_next_episode(own_game):
    ending = "end_episode()\n        var timer = get_tree().create_timer(0.05)\n        "
    ending += 'load("res://addons/worldbridge/engine.gd")'
    ending += '.connect_to(timer, "timeout", get_tree(), "reload_current_scene")'
    own_game.add_agent("ending", ENDING % (12, ending), rebuild_scene=1)
    with own_game.launch("ending") as env:
        for seed in (0, None, 1):
            env.reset(seed=seed)
            assert [env.step(0)[2] for _ in range(3)] == [False, False, True]


def test_a_game_that_leaves_its_scene_at_once_is_told_to_name_another(own_game):
    own_game.add_agent("menu", ENDING % (0, "pass") + f"func _ready():\n    {ENDINGS[2]}\n")
    with pytest.raises(SimulatorError, match=r'changed to another scene as it started.*scene="res'):
        own_game.launch("menu")


def test_a_shipped_game_that_reloads_itself_tells_of_each_episode(own_game):
    listen = """func _ready():
    var counter = get_tree().root.get_node_or_null("Counter")
    if counter == null:
        counter = load("res://counter.gd").new()
        counter.name = "Counter"
        get_tree().root.call_deferred("add_child", counter)
    var engine = load("res://addons/worldbridge/engine.gd")
    engine.connect_to(get_parent(), "episode_ended", counter, "count")
"""
    own_game.write("counter.gd", 'extends Node\nfunc count(over):\n    print("out ", int(over))\n')
    own_game.add_agent("ending", ENDING % (20, ENDINGS[0]) + listen)
    assert own_game.play("ending.tscn", 80) == ["1"] * 3


@pytest.mark.parametrize("script", [RUNNER, RUNNER + RUNNER_RESET], ids=["rebuilt", "in place"])
def test_each_of_several_arenas_resets_itself(own_game, script):
    own_game.write("runner.gd", script)
    arena = {
        ".": {"type": "Node2D"},
        "Environment": {"script": ENVIRONMENT},
        "Environment/Timer": {"type": "Timer"},
        "Runner": {"type": "Node2D", "script": "runner.gd", "discrete_actions": 2},
        "Runner/Me": {"type": "Area2D"},
        "Runner/Spike": {"type": "Area2D", "position": Raw("Vector2( 500, 0 )")},
    }
    arenas = {".": {}}
    for hit_at in (3, 4, 9, 1000):
        arena["Runner"]["hit_at"] = hit_at
        place = Raw(f"Vector2( 0, {100 * hit_at} )")
        arenas[f"A{hit_at}"] = {
            "instance": own_game.add_tree(f"a{hit_at}", arena),
            "position": place,
        }
    own_game.add_tree("arenas", arenas)
    with own_game.launch("arenas", worldbridge.launch_parallel) as env:
        assert env.possible_agents[:2] == ["A3/Runner", "A4/Runner"]
    with closing(own_game.launch("arenas", worldbridge.launch_vector, per_agent=True)) as envs:
        envs.reset(seed=0)
        ends = 0
        for step in range(1, 13):
            observations, _, terminated, _, _ = envs.step(envs.action_space.sample())
            ticks, is_disabled, heights, hit_at = observations.T
            assert not is_disabled.any()
            assert not ticks[terminated].any()
            assert ticks[3] == 4 * step
            assert (heights == 100 * hit_at).all()
            ends += terminated
        assert ends[0] >= ends[1] > ends[2] >= 3
    starts = [round(float(height)) for height in own_game.play("arenas.tscn", 100)]
    assert starts.count(300) > starts.count(900) > starts.count(100000) == 1


def test_a_rebuilt_arena_starts_after_what_its_ready_deferred(own_game):
    script = "extends RLAgent\nvar mobs := 0\nfunc _ready():\n"
    script += '    set_deferred("mobs", 3)\nfunc get_data(_request, _storage):\n    return [mobs]\n'
    own_game.write("late.gd", script + "func set_action(action):\n    if action: end_episode()\n")
    agent = {"script": "late.gd", "discrete_actions": 2}
    arena = own_game.add_tree("arena", {".": {"script": ENVIRONMENT}, "Agent": agent})
    own_game.add_tree("arenas", {".": {}, "A": {"instance": arena}, "B": {"instance": arena}})
    with closing(own_game.launch("arenas", worldbridge.launch_vector, per_agent=True)) as envs:
        envs.reset(seed=0)
        observations, _, terminated, _, _ = envs.step([1, 0])
    assert (observations.tolist(), terminated.tolist()) == ([[3], [3]], [True, False])


def test_what_an_autoload_adds_to_the_root_at_its_start_stays(own_game):
    script = "extends Node\nvar nodes := Node.new()\nfunc _ready():\n"
    own_game.write("pool.gd", script + '    get_tree().root.call_deferred("add_child", nodes)\n')
    settings = own_game.folder / "project.godot"
    section = "[autoload]\n"
    settings.write_text(settings.read_text().replace(section, section + 'Pool="*res://pool.gd"\n'))
    script = "func set_action(_action):\n    pass\nfunc get_data(_request, _storage):\n"
    own_game.add_agent("pooled", script + "    return [is_instance_valid(Pool.nodes)]\n")
    with own_game.launch("pooled") as env:
        assert [env.reset(seed=seed)[0].tolist() for seed in (0, 1)] == [[1], [1]]
