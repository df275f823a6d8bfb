"""A Godot game as a run's world: its wrappers, its identity and its released policies."""

import json
import shutil

import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation

import worldbridge
from tests.servers.godot.projects import ROOT
from tests.servers.godot.test_export import decide, make_project
from tests.train.experiments import document, events_of, steps_of
from worldbridge import InvalidInput
from worldbridge.train import load_policy, run_experiment

STACK = {"name": "gymnasium.wrappers:FrameStackObservation", "kwargs": {"stack_size": 2}}


def test_a_game_takes_wrappers_launched_in_a_batch_or_served(game):
    with FrameStackObservation(worldbridge.launch(game.world), 2) as env:
        env.reset(seed=1)
        expected = env.step(1)[0]
    envs = worldbridge.launch_vector(game.world, 2, wrappers=[STACK])
    envs.reset(seed=0)
    assert np.array_equal(envs.step(np.array([0, 1]))[0][1], expected)
    envs.close()
    with (
        worldbridge.serve(game.world, wrappers=[STACK]) as server,
        worldbridge.connect(server.address) as env,
    ):
        env.reset(seed=1)
        assert np.array_equal(env.step(1)[0], expected)


def test_an_edited_script_is_another_world_and_an_exported_policy_is_not(own_game, tmp_path):
    env = {"launch": own_game.world, "wrappers": ["gymnasium.wrappers:NormalizeObservation"]}

    def run(steps, **options):
        config = document(steps=steps, env=env, rollout__auto_reset=True)
        return run_experiment(config, tmp_path / "runs", resume=True, **options).trace_path

    run(5)
    (own_game.folder / "policies").mkdir(exist_ok=True)
    (own_game.folder / "policies/trained.tres").write_text("[gd_resource]\n")
    [(_, statistics)] = load_policy(run(10)).wrapper_state
    assert round(statistics["obs_rms"]["$moments"][2]) == 12  # Ten steps and two resets.
    with (own_game.folder / "examples/apple_seeker/world.gd").open("a") as script:
        script.write("\n# Another world.\n")
    with pytest.raises(InvalidInput, match=r"res://examples/apple_seeker/world\.gd"):
        run(15)
    trace = run(15, new_world=True)
    assert (len(steps_of(trace)), len(events_of(trace, "break"))) == (15, 2)


@pytest.mark.parametrize("version", [4, 3])
def test_a_policy_that_the_first_release_exported_plays_as_it_did(version, tmp_path):
    stored, project = ROOT / "tests/cases/release_0_1_0/sac", make_project(tmp_path, version)
    expected, policy = json.loads((stored / "expected.json").read_text()), load_policy(stored)
    (project / "policies").mkdir()
    shutil.copy(stored / "sac.tres", project / "policies")
    case = "sac", policy.observation_space, policy.action_space, expected["observations"]
    [(_, _, actions)] = decide(version, project, [case])
    assert np.allclose(actions, expected["actions"], atol=1e-4)
