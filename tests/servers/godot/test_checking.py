"""`worldbridge check` on a game with each of the mistakes that it is to find."""

import pytest

from tests.servers.godot.projects import command

WALKER = """
const KEPT = preload("res://kept.tres")
var place := 0.0
var stamina := 9.0
func reset(_arguments = null):
    place = randf()
    stamina = 9.0
func set_action(action):
    place += action
    stamina -= 1
    add_reward(1.0)
    if place > 9:
        end_episode()
func get_data(_request, _storage):
    return [place, stamina]
"""


def verdicts(game, script):
    (game.folder / "kept.tres").write_text('[gd_resource type="Curve" format=2]\n[resource]\n')
    scene = game.add_agent("walker", script)
    done = command("check", game.world, "--set", f"scene={scene}")
    lines = [line for line in done.stdout.splitlines() if not line.startswith("ok")]
    assert done.stdout, done.stderr
    return done.returncode, "\n".join(lines)


def test_a_sound_game_passes_and_is_described_by_its_name(own_game):
    assert verdicts(own_game, WALKER) == (0, "")
    described = command("describe", own_game.world, "--set", "scene=walker.tscn")
    assert "Box(-inf, inf, (2,), float32)" in described.stdout


@pytest.mark.parametrize("game", [3], ids=["godot3"], indirect=True)
@pytest.mark.parametrize(
    ("right", "wrong", "code", "finding"),
    [
        ("    stamina = 9.0\n", "", 1, "state outlives a reset: observation[1] is 9 at the reset"),
        ("place = randf()", "KEPT.max_value += 1\n    place = KEPT.max_value", 1, "an autoload"),
        ("place = randf()", "randomize()\n    place = randf()", 1, "Look for randomize()"),
        ("[place, stamina]", "[1, 2]", 1, "the observation never changed"),
        ("[place, stamina]", "[place, 2]", 0, "these never changed: observation[1]"),
        ("    add_reward(1.0)\n", "", 0, "no reward was paid"),
    ],
    ids=["not reset", "kept outside", "randomize", "blind", "one dead value", "unpaid"],
)
def test_check_finds_what_would_spoil_training(own_game, right, wrong, code, finding):
    found = verdicts(own_game, WALKER.replace(right, wrong))
    assert (found[0], finding in found[1]) == (code, True), found
