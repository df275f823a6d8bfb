"""Runs that earlier releases wrote. Add one for each new format, and never write these again."""

import json
import shutil

import numpy as np
import pytest

from tests.processes import ROOT
from tests.train.experiments import events_of, steps_of
from tests.train.learners.toys import same_weights
from worldbridge.evaluate import score_traces
from worldbridge.train import ExperimentConfig, load_policy, run_experiment
from worldbridge.train.learners.state_file import read_state

STORED = ROOT / "tests" / "cases" / "format_1"
RELEASED = ROOT / "tests" / "cases" / "release_0_1_0"


def test_a_stored_trace_is_scored_in_full():
    scores = score_traces(STORED / "seed-0.jsonl")
    [run] = scores.columns[0].runs
    rewards = [line["reward"] for line in steps_of(run.path)]
    assert (run.name, run.steps, run.early_end, scores.warnings) == ("stored", 24, None, [])
    assert run.labels == ["calm", "busy", "calm_again"]
    assert run.probes.after == [None, "calm", "busy", "calm"]
    assert scores.metrics["undiscounted_return"] == pytest.approx(sum(rewards))
    assert scores.metrics["forgetting"] == pytest.approx((sum(rewards[:8]) - sum(rewards[16:])) / 8)


def test_a_stored_checkpoint_gives_the_policy_that_was_trained():
    policy = load_policy(STORED)
    observations = [[0, 0, 0, 0, 0], [-1, 0, 0, 1, 1], [1, 0, 0, 0, 0], [-1, 1, 1, 0, -1]]
    assert [policy.act(observation) for observation in observations] == [1, 4, 0, 1]


def test_a_stored_run_can_be_made_longer(tmp_path):
    shutil.copytree(STORED, tmp_path / "stored")
    config = ExperimentConfig.from_file(STORED / "experiment.yaml", {"rollout.total_steps": 32})
    steps = steps_of(run_experiment(config, tmp_path, resume=True).trace_path)
    assert steps[:24] == steps_of(STORED / "seed-0.jsonl")
    assert [(line["step"], line["episode"]) for line in steps[24:]] == [
        (n, 0) for n in range(24, 32)
    ]


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_each_released_learner_loads_scores_and_resumes_as_it_did(tmp_path, name):
    expected = json.loads((RELEASED / name / "expected.json").read_text())
    policy = load_policy(RELEASED / name)
    actions = [policy.act(np.float32(each)) for each in expected["observations"]]
    assert np.allclose(actions, expected["actions"], atol=1e-4)
    with policy.make_env() as env:
        assert policy.act(env.reset(seed=0)[0]) in env.action_space

    shutil.copytree(RELEASED / name, tmp_path / name)
    config = ExperimentConfig.from_file(RELEASED / name / "experiment.yaml")
    for steps in (26, 32):  # The second goes on from a checkpoint of today's format.
        longer = config.updated({"rollout.total_steps": steps})
        trace = run_experiment(longer, tmp_path, resume=True).trace_path
    [run] = score_traces(trace).columns[0].runs
    assert (run.steps, run.early_end) == (32, None)
    if name == "sac":  # That release could not save a Pendulum.
        assert [(each["step"], each["world"]) for each in events_of(trace, "break")] == [
            (20, "new")
        ]
    else:
        assert events_of(trace, "break") == []
    before = steps_of(RELEASED / name / "seed-0.jsonl")
    assert steps_of(trace)[: len(before)] == before
    assert not same_weights(load_policy(trace).learner.model, policy.learner.model)


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_each_released_learner_keeps_its_experience(tmp_path, name):
    load_policy(RELEASED / name).learner.save(tmp_path)
    state = read_state(tmp_path)
    rewards = [line["reward"] for line in steps_of(RELEASED / name / "seed-0.jsonl")]
    assert state["transitions"] == len(rewards)
    if name == "ppo":
        count = len(state["experience"]["rewards"])
        # They were stored normalised, by statistics that moved a little at each step.
        seen = state["recent"]["vector"][-count:]
        assert state["experience"]["inputs"]["vector"] == pytest.approx(seen, abs=0.2)
        assert state["experience"]["rewards"] == pytest.approx(rewards[-count:], rel=0.2)
    else:
        kept = state["experience"]["replay"]["tables"][2]["rewards"]
        assert sorted(kept) == pytest.approx(sorted(rewards[-len(kept) :]), abs=1e-5)
