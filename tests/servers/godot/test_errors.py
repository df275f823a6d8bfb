"""Errors are seen in every form that Godot gives them, and its logs stay small."""

import re
import shlex
from pathlib import Path

import pytest

import worldbridge
from tests.servers.godot.projects import ROOT, command, godot
from tests.servers.godot.test_faults import engine_of
from worldbridge import InvalidInput, SimulatorDied, SimulatorError
from worldbridge_servers.godot.engine import executable_in

SPEAKER = """
var words := ""
var times := 1
var nothing = null
var value := 0.0
func reset(arguments = null):
    words = arguments["words"] if arguments else ""
    times = arguments.get("times", 1) if arguments else 1
    value = 0.0
func set_action(action):
    for _time in times:
        printerr(words)
    if action == 1:
        nothing.at_all()
    if words == "nan":
        value = NAN
    if words == "nan reward":
        add_reward(NAN)
func get_data(_request, _storage):
    return PackedFloat32Array([1, value])
"""
# As platform/macos/macos_terminal_logger.mm and ExceptionUtils.cs of Godot write them.
MACOS = (
    "\x1b[1;35mSCRIPT ERROR:\x1b[0;95m Division by zero error in operator '/'.\n"
    "\x1b[0;90m          at: _process (res://mob.gd:7)\x1b[0m"
)
CSHARP = (
    "ERROR: System.NullReferenceException: Object reference not set to an instance of an object.\n"
    "   at Player._PhysicsProcess(Double delta) in /home/me/game/Player.cs:line 12\n"
    "   at Godot.Node.InvokeGodotClassMethod(godot_string_name& method)\n"
    "   at: void Godot.NativeInterop.ExceptionUtils.LogException(System.Exception) (E.cs:113)"
)
MONO = (
    "ERROR: Unhandled Exception:\nSystem.Exception: out of ammo\n"
    "  at Gun.Fire () [0x00001] in /home/me/game/Gun.cs:9 \n   at: debug_print (gd_mono.cpp:1)"
)
COMPLAINT = "ERROR: no Exception here\n   at: push_error (core/variant/variant_utility.cpp:1)"
DOTNET_GODOT = """#!/bin/sh
case "$*" in
--version) echo %d.6.stable.mono.official ;;
*--build-solutions*) echo built >> "$2/builds"; ! grep -q broken "$2/Player.cs" ;;
*) exec %s "$@" ;;
esac
"""


@pytest.fixture
def speaker(own_game):
    own_game.add_agent("speaker", SPEAKER)
    with own_game.launch("speaker") as env:
        yield env


def test_coloured_errors_and_csharp_exceptions_fail_their_step(speaker):
    for words, message in {
        MACOS: r"script error in _process \(res://mob\.gd:7\): Division by zero",
        CSHARP: r"C# exception in /home/me/game/Player\.cs:12: System\.NullReferenceException",
        CSHARP.replace("ERROR:", "\x1b[1;31mERROR:\x1b[0;91m"): r"Player\.cs:12",
        f"{COMPLAINT}\n{MONO}": r"Gun\.cs:9: System\.Exception: out of ammo",
    }.items():
        speaker.reset(options={"words": words})
        with pytest.raises(SimulatorError, match=message):
            speaker.step(0)
    speaker.reset(options={"words": COMPLAINT})
    assert speaker.step(0)[0][0] == 1


def test_a_nan_is_named_with_its_index_and_step(speaker):
    for words, message in {
        "nan": "in step 1, Agent's observation is NaN at index 1",
        "nan reward": "in step 1, Agent's reward is NaN",
    }.items():
        speaker.reset(options={"words": words})
        with pytest.raises(SimulatorError, match=message):
            speaker.step(0)


def test_a_chatty_games_logs_stay_small_and_its_errors_are_still_seen(own_game, speaker):
    def bytes_on_disk():
        folder = Path(f"/proc/{engine_of(own_game).pid}/fd")
        logs = [fd.stat() for fd in folder.iterdir() if ".log" in fd.readlink().name]
        return max(512 * log.st_blocks for log in logs)

    speaker.reset(options={"words": " " * 999, "times": 100})
    for step in range(400):
        speaker.step(0)
        assert step % 20 or bytes_on_disk() < 16 * 2**20
    with pytest.raises(SimulatorError, match="at_all"):
        speaker.step(1)
    speaker.reset(options={"words": " " * 999, "times": 10**7})
    with pytest.raises(SimulatorDied, match="over 64 MiB of errors"):
        speaker.step(0)


@pytest.mark.parametrize(
    ("game", "line", "advice"),
    [
        (4, "position.x = 1", "extend RLAgent2D or RLAgent3D"),  # Godot 3's RLAgent has one.
        (4, "move_and_slide()", "is not a body"),
        (3, "velocity.x = 1", "is not a body"),
    ],
    indirect=["game"],
)
def test_a_script_that_takes_its_agent_for_a_body_is_told_in_one_line(own_game, line, advice):
    own_game.add_agent("mover", f"func set_action(_action):\n    {line}\n")
    with pytest.raises(SimulatorError, match=rf"mover\.gd:3.*{advice}") as raised:
        own_game.launch("mover")
    assert "\n" not in str(raised.value)


def test_csharp_is_built_before_a_launch_whenever_it_has_changed(own_game, tmp_path):
    engine, source = tmp_path / "godot-mono", own_game.folder / "Player.cs"
    engine.write_text(DOTNET_GODOT % (own_game.major, shlex.quote(godot(own_game.major))))
    engine.chmod(0o755)
    (own_game.folder / "Game.csproj").write_text("<Project />")

    def builds_after(text):
        source.write_text(text)
        own_game.launch("probe", godot=engine).close()
        return (own_game.folder / "builds").read_text().count("built")

    assert [builds_after(text) for text in ("first", "first", "second")] == [1, 1, 2]
    with pytest.raises(SimulatorDied, match="could not build the C#"):
        builds_after("broken")
    assert builds_after("second") == 4


def test_a_warning_is_passed_on_with_the_games_own_calls_alone(own_game, capfd):
    script = "func set_action(_action):\n    push_warning('low fuel')\n"
    own_game.add_agent("warns", script + "func get_data(_request, _storage):\n    return [0]\n")
    with own_game.launch("warns") as env:
        env.reset()
        env.step(0)
    shown = capfd.readouterr().err
    assert "low fuel" in shown
    assert "addons/worldbridge" not in shown


def test_a_macos_bundles_program_is_not_its_hidden_file(tmp_path):
    folder = tmp_path / "Godot.app/Contents/MacOS"
    folder.mkdir(parents=True)
    for name in (".DS_Store", "A note", "Godot"):
        (folder / name).touch(0o644 if name == "A note" else 0o755)
    assert executable_in(tmp_path / "Godot.app") == folder / "Godot"


def test_a_project_folder_without_its_prefix_is_told_of_it():
    folder = ROOT / "godot_addon/godot4"
    with pytest.raises(InvalidInput, match=f"Name it as godot:{re.escape(str(folder))}$"):
        worldbridge.launch(str(folder))


@pytest.mark.parametrize("game", [3], ids=["godot3"], indirect=True)
def test_advice_names_a_setting_as_the_running_command_spells_it(game, tmp_path):
    document = tmp_path / "run.yaml"
    document.write_text(
        f'env: {{launch: "{game.world}", kwargs: {{scene: cameras.tscn}}}}\n'
        "algorithm: {name: random}\nrollout: {total_steps: 1}\n"
    )
    ran = command("run", "--config", document, "--output-dir", tmp_path)
    assert "Use --set env.kwargs.headless=false," in ran.stderr
    served = command("serve", game.world, "--listen", "127.0.0.1:0", "--set", "scene=cameras.tscn")
    assert "Use --set headless=false," in served.stderr


def test_a_games_own_class_names_may_be_those_of_the_addons_scripts(own_game):
    addon = own_game.folder / "addons/worldbridge"
    text = "".join(script.read_text() for script in addon.rglob("*.gd"))
    for name in set(re.findall(r"const _?(\w+) = preload", text)):
        own_game.write(f"their_{name}.gd", f"class_name {name}\nextends Node\n")
    with own_game.launch("senses") as env:
        assert env.reset()[0]["circle"].any()
