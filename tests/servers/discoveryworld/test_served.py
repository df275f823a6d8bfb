"""DiscoveryWorld in a process of its own."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import SyncVectorEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test

import worldbridge
from tests.processes import WORLDBRIDGE
from worldbridge.train import ExperimentConfig, run_experiment
from worldbridge_servers.discoveryworld import make_world

ROOT = Path(__file__).parents[3]
CASES = ROOT / "tests" / "cases"


@pytest.mark.parametrize("lane", ["auto", "grpc"])
def test_the_known_solution_completes_its_task_through_the_bridge(lane):
    case = json.loads((CASES / "pick_and_place.json").read_text())
    with worldbridge.launch(
        "discoveryworld",
        scenario=case["scenario"],
        difficulty=case["difficulty"],
        world_seed=case["seed"],
        actions="json",
        lane=lane,
    ) as env:
        env.reset()
        scores = []
        for action in case["actions"]:
            _, _, terminated, _, _ = env.step(action)
            [scorecard] = env.unwrapped.get_data(["scorecard"])["scorecard"]
            scores.append(scorecard["scoreNormalized"])
    assert scores == case["score_normalized_after_each_tick"]
    assert terminated
    assert scorecard["completedSuccessfully"] == case["completed_successfully"]


@pytest.mark.filterwarnings("ignore:.*not having a spec")
def test_a_new_scenario_is_built_at_the_next_reset_and_brings_its_own_step_limit():
    with worldbridge.launch("discoveryworld", scenario="Tutorial") as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
        configure = env.unwrapped.configure
        assert not configure({"scenario": "TUTORIAL", "difficulty": "normal"}).needs_reset
        with pytest.raises(worldbridge.BridgeError, match="Did you mean 'Proteomics'"):
            configure({"scenario": "Proteomix"})
        for given, limit in [({}, 1000), ({"difficulty": "Easy"}, 100)]:
            answer = configure({"scenario": "Archaeology Dating", **given})
            assert answer.needs_reset
            expected = make_world(**answer.applied).reset()
            assert data_equivalence(env.reset(), expected, exact=True)
            assert [env.step(20)[3] for _ in range(limit)].index(True) == limit - 1


def test_a_range_of_worlds_is_a_parameter():
    with worldbridge.launch("discoveryworld", world_seed=3) as env:
        env.reset(seed=0)
        assert env.unwrapped.configure({"world_seeds": [50, 60]}).needs_reset
        assert 50 <= env.reset()[1]["world_seed"] == env.step(20)[4]["world_seed"] <= 60
        env.unwrapped.configure({"scenario": "Proteomics"})
        expected = make_world(scenario="Proteomics", world_seed=3).reset()
        assert data_equivalence(env.reset(), expected, exact=True)
    with (
        worldbridge.launch("discoveryworld", world_seeds=[1, 9]) as env,
        pytest.raises(worldbridge.BridgeError, match="Did you mean 'world_seeds'"),
    ):
        env.unwrapped.configure({"world_seed": 1})


def test_a_resumed_run_meets_the_worlds_of_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def seeds(folder, *totals):
        for total in totals:
            config = {
                "env": {
                    "id": "discoveryworld",
                    "kwargs": {"world_seeds": [1, 999], "max_steps": 4},
                },
                "algorithm": "random",
                "rollout": {
                    "total_steps": total,
                    "auto_reset": True,
                    "record_info": ["world_seed"],
                },
                "run": {"name": folder},
            }
            run_experiment(ExperimentConfig.from_yaml(json.dumps(config)), resume=True)
        [trace] = (tmp_path / "runs" / folder).rglob("*.jsonl")
        return re.findall(r'"world_seed":(\d+)', trace.read_text())

    unbroken = seeds("unbroken", 24)
    assert len(set(unbroken)) == 6
    assert seeds("resumed", 10, 24) == unbroken


def test_a_batch_of_worlds_equals_the_same_worlds_in_this_process():
    settings = {"scenario": "Space Sick", "difficulty": "Normal", "max_steps": 20}
    here = SyncVectorEnv([lambda: make_world(**settings)] * 3)
    served = worldbridge.launch_vector("discoveryworld", 3, workers=1, **settings)
    try:
        assert data_equivalence(served.reset(seed=0), here.reset(seed=0), exact=True)
        for actions in np.random.default_rng(0).integers(21, size=(30, 3)):
            assert data_equivalence(served.step(actions), here.step(actions), exact=True)
    finally:
        served.close()


def test_pettingzoo_accepts_several_agents_through_the_bridge():
    settings = {"scenario": "Proteomics", "difficulty": "Normal", "agents": 2, "max_steps": 20}
    with worldbridge.serve("discoveryworld", **settings) as server:
        game = worldbridge.connect_parallel(server.address)
        parallel_api_test(game, num_cycles=30)
        game.close()
    parallel_seed_test(lambda: worldbridge.launch_parallel("discoveryworld", **settings), 30)


def test_the_long_document_runs_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = ExperimentConfig.from_yaml((CASES / "discoveryworld_long.yaml").read_text())
    result = run_experiment(config)
    assert result.steps == 180
    assert list(result.regimes) == ["nutrients", "archaeology", "nutrients_again"]


def test_the_baseline_trains_and_is_probed_on_held_out_worlds(tmp_path):
    words = ["run", "--config", "examples/discoveryworld_baseline.yaml", "--output-dir", tmp_path]
    shorter = "rollout.total_steps=64 rollout.num_envs=2 probes.episodes=2 env.kwargs.max_steps=5"
    words += [word for change in shorter.split() for word in ("--set", change)]
    subprocess.run([*WORLDBRIDGE, *words], cwd=ROOT, check=True)
    [trace] = tmp_path.rglob("*.jsonl")
    *_, last = (
        line for line in map(json.loads, trace.read_text().splitlines()) if "scores" in line
    )
    assert last["step"] == 64
    assert 0 <= last["scores"]["archaeology_held_out"]["success_rate"] <= 1


def test_the_example_runs_and_is_scored(tmp_path):
    def command(*words):
        return subprocess.check_output([*WORLDBRIDGE, *words], cwd=ROOT, text=True)

    config = ["--config", "examples/discoveryworld_experiment.yaml"]
    ran = command(
        "run", *config, "--output-dir", tmp_path, "--plugin", "examples.discoveryworld_env"
    )
    assert "18 steps, 3 configurations" in ran
    assert "1 trace(s), 3 configuration(s)" in command("eval", "--traces", tmp_path)
