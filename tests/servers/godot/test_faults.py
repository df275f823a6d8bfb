import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

import worldbridge
from tests.servers.godot.projects import godot
from tests.servers.godot.test_episodes import ACTION
from worldbridge import InvalidInput, SimulatorDied, SimulatorError, SimulatorTimeout

AGENT = """extends RLEnvironment
class Actor extends RLAgent:
	func set_action(_action):
		pass
	func get_data(_request, _storage):
		return %s
func _init():
	var actor = Actor.new()
	actor.name = "Actor"
	actor.discrete_actions = %d
	add_child(actor)
"""


@pytest.fixture(scope="module", params=["auto", "grpc"])
def probe(game, request):
    with game.launch("probe", lane=request.param) as env:
        yield env


def engine_of(game, owner=None):
    """The newest Godot below a process."""
    found = [
        process
        for process in psutil.Process(owner).children(recursive=True)
        if process.status() != psutil.STATUS_ZOMBIE and str(game.folder) in process.cmdline()
    ]
    return max(found, key=psutil.Process.create_time)


def assert_ends(process):
    if psutil.wait_procs([process], timeout=20)[1]:
        assert process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("place", ["set_action", "_physics_process", "get_data"])
def test_a_script_error_fails_its_own_step_with_the_script_and_line(game, probe, place):
    probe.reset(options={"fault": place})
    line = game.line_of("probe.gd", f"nothing.in_{place.lstrip('_')}")
    with pytest.raises(SimulatorError, match=rf"res://probe\.gd:{line}\b.*Nonexistent function"):
        probe.step(ACTION)
    with pytest.raises(InvalidInput, match="Call reset"):
        probe.step(ACTION)
    probe.reset()
    assert probe.step(ACTION)[0][0] == 3


def test_a_script_error_fails_its_reset(probe):
    with pytest.raises(SimulatorError, match="in_reset"):
        probe.reset(options={"fault": "reset"})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("length", "Probe's observation has 3 values, but had 2 at the first reset"),
        ("vector", "has a Vector3 where a number belongs"),
        ("info", "get_info's result cannot be sent: it holds a Object"),
        ("component", "'unlisted'"),
    ],
)
def test_wrong_data_is_an_error_and_the_session_lives_on(probe, fault, message):
    probe.reset(options={"fault": fault})
    with pytest.raises(SimulatorError, match=message):
        probe.step(ACTION)
    assert probe.reset()[0][0] == 0


def test_a_games_own_complaint_fails_nothing(probe):
    probe.reset(options={"fault": "warning"})
    assert probe.step(ACTION)[0][0] == 3


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("extends RLEnvironment\n\nfunc _ready(:\n", r"res://broken\.gd:3.*Parse Error"),
        ("extends Node\n", 'has no RLEnvironment.*scene="res:'),
        ("extends RLEnvironment\n", "has no RLAgent"),
        (AGENT % ("[1]", 0), "Actor has no valid action space"),
        (AGENT % ("[1]\n\tfunc _reset():\n\t\tpass", 2), "Actor defines _reset"),
        (
            AGENT % ("[1]\n\tfunc reset(_a = null):\n\t\tawait self.ready", 2),
            "without (waiting|.await)",
        ),
        (
            AGENT % ("[_storage.set_health(1)]", 2) + '\tschema = load("res://typed_schema.gd")\n',
            "both fills its storage and returns data",
        ),
        (AGENT % ("null", 2), "Actor observes nothing"),
        (
            AGENT % ("[1]", 2) + '\tworld = RLEnvWorld.new()\n\tworld.name = "Room"\n'
            "\tadd_child(world)\n",
            "Room is an RLEnvWorld, so it must define get_data",
        ),
    ],
    ids=lambda each: "" if "\n" in each else each[:30],
)
def test_a_broken_scene_is_refused_as_it_opens(own_game, script, message):
    with pytest.raises(SimulatorError, match=message):
        worldbridge.launch(own_game.world, scene=own_game.add_scene("broken", script))


def test_a_missing_scene_is_named(game):
    with pytest.raises(SimulatorError, match=r"no scene res://nowhere\.tscn"):
        game.launch("nowhere")


def test_a_damaged_addon_is_reported(own_game):
    (own_game.folder / "addons/worldbridge/worker/wire.gd").write_text("not a script")
    with pytest.raises(SimulatorDied, match="could not load the addon"):
        own_game.launch("probe")


def test_a_game_that_quits_gives_its_exit_code_and_last_words(game):
    with game.launch("probe") as env:
        env.reset(options={"fault": "quit"})
        with pytest.raises(SimulatorDied, match=r"(?s)exited with code 7.*the last words"):
            env.step(ACTION)


@pytest.mark.parametrize("lane", ["auto", "grpc"])
def test_a_killed_godot_raises_with_its_signal(game, lane):
    with game.launch("probe", lane=lane) as env:
        env.reset()
        engine_of(game).kill()
        with pytest.raises(SimulatorDied, match="SIGKILL"):
            env.step(ACTION)


@pytest.mark.parametrize(("fault", "lane"), [("wedge", "auto"), ("stop", "grpc")])
def test_a_stuck_godot_times_out_and_is_ended(game, fault, lane):
    with game.launch("probe", timeout=1, lane=lane) as env:
        env.reset(options={"fault": fault})
        engine = engine_of(game)
        if fault == "stop":
            engine.suspend()
        with pytest.raises(SimulatorTimeout, match="stuck in step"):
            env.step(ACTION)
        assert_ends(engine)


def test_godot_ends_with_its_killed_owner_and_leaves_no_file(game, tmp_path):
    script = (
        f"import worldbridge; env = worldbridge.launch({game.world!r}, scene='probe.tscn')\n"
        "env.reset(options={'fault': 'wedge'}); print(flush=True)\n"
        "env.step(env.action_space.sample())"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment
    ) as owner:
        owner.stdout.readline()
        engine = engine_of(game, owner.pid)
        owner.send_signal(signal.SIGKILL)
    assert_ends(engine)
    assert list(tmp_path.iterdir()) == []


def test_a_missing_or_wrong_godot_is_named(game, monkeypatch, tmp_path):
    other = godot(7 - game.major)
    with pytest.raises(InvalidInput, match=rf"is Godot {7 - game.major}\.\d+, but the project"):
        worldbridge.launch(game.world, godot=other)
    monkeypatch.delenv(f"GODOT{game.major}")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidInput, match=f"Godot {game.major} was not found.*GODOT{game.major}"):
        worldbridge.launch(game.world)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins")
@pytest.mark.parametrize("game", [4], ids=["godot4"], indirect=True)
def test_godots_kept_to_one_core_never_share_it(game):
    with ExitStack() as stack:
        engines = []
        for one_core in (None, None, None, False):
            stack.enter_context(game.launch("probe", one_core=one_core))
            engines.append(engine_of(game))
        everywhere = psutil.Process().cpu_affinity()
        pinned = [each.cpu_affinity()[0] for each in engines if each.cpu_affinity() != everywhere]
        assert len(set(pinned)) == len(pinned)
        assert engines[-1].cpu_affinity() == everywhere
        assert engines[-1].num_threads() - engines[0].num_threads() == os.cpu_count() - 1
