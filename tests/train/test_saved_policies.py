"""A policy travels with the statistics that it saw its world through."""

import logging
import zipfile

import numpy as np
import pytest

from tests.train.experiments import document, events_of, schedule, steps_of
from tests.train.stacks import OwnLoop, Sign
from worldbridge import InvalidInput
from worldbridge.train import load_policy, register_algorithm, run_experiment

register_algorithm("sign", Sign)
NORMALIZE = "gymnasium.wrappers:NormalizeObservation"
SIZES = schedule(("small", 100, {}), ("large", 100, {"size": 2}))
ENVS = {
    "id": {"id": "tests.train.stacks:Gauge", "wrappers": [NORMALIZE]},
    "launch": {"launch": "tests.train.stacks:Gauge", "wrappers": [NORMALIZE]},
    "factory": {"launch": "tests.train.stacks:normalized_gauge"},
}


def gauge(env, **settings):
    return document(steps=200, algorithm="sign", env=env, regime=SIZES, **settings)


@pytest.mark.parametrize(("where", "worlds"), [("id", 1), ("id", 2), ("launch", 2), ("factory", 1)])
def test_probes_frozen_runs_and_make_env_use_the_trained_statistics(tmp_path, where, worlds):
    config = gauge(ENVS[where], rollout__num_envs=worlds, rollout__window_steps=70)
    trace = run_experiment(config.updated({"probes.steps": 20}), tmp_path).trace_path
    scores = events_of(trace, "probe")[-1]["scores"]
    assert [each["mean_reward"] for each in scores.values()] == [1, 1]

    frozen = {"name": "frozen", "params": {"policy": str(trace)}}
    again = run_experiment(config.updated({"algorithm": frozen}), tmp_path / "frozen")
    assert {line["reward"] for line in steps_of(again.trace_path)} == {1}

    policy = load_policy(trace)
    with policy.make_env(regime="large") as env:
        observation, seen = env.reset(seed=0)[0], set()
        for _ in range(120):
            observation, reward, _, _, info = env.step(policy.act(observation))
            seen.add((round(float(observation[0]), 6), reward, info["regime"]))
    assert len(seen) == 2  # The gauge has two readings, and the statistics are held still.
    assert {each[1:] for each in seen} == {(1, "large")}


def test_a_frozen_policy_is_refused_an_env_without_its_normaliser(tmp_path):
    trace = run_experiment(gauge(ENVS["id"]), tmp_path).trace_path
    frozen = {"name": "frozen", "params": {"policy": str(trace)}}
    with pytest.raises(InvalidInput, match="trained behind NormalizeObservation"):
        run_experiment(gauge({"id": ENVS["id"]["id"]}).updated({"algorithm": frozen}), tmp_path)


def test_make_env_runs_the_schedule_and_says_if_the_world_has_changed(tmp_path, caplog):
    world = tmp_path / "edited_later.py"
    world.write_text("from tests.train.stacks import Gauge\ndef make(size=1): return Gauge()\n")
    policy = load_policy(run_experiment(gauge({"id": f"{world}:make"}), tmp_path).trace_path)
    world.write_text(world.read_text() + "# Another world.\n")
    with caplog.at_level(logging.WARNING), policy.make_env() as env:
        env.reset()
        assert [env.step(0)[4]["regime"] for _ in range(100)] == ["small"] * 100
    assert "source file edited_later.py" in caplog.text
    with pytest.raises(InvalidInput, match="Did you mean 'large'"):
        policy.make_env(regime="larg")


def test_a_run_that_ends_within_a_window_keeps_what_it_learned_there(tmp_path):
    config = document("CartPole-v1", steps=7, algorithm__name="tests.train.stacks:OwnLoop")
    trace = run_experiment(config, tmp_path).trace_path
    assert load_policy(trace, OwnLoop).learner.windows == 2


def test_a_probe_and_a_frozen_run_copy_the_policy_without_its_experience(tmp_path, monkeypatch):
    from worldbridge.train.learners import DQN

    params = {"net_arch": [4], "learning_starts": 10**6}
    config = document("CartPole-v1", steps=3000, rollout__auto_reset=True, probes={"steps": 2})
    config = config.updated(
        {
            "algorithm": {"name": "dqn", "params": params},
            "regime": schedule(("a", 1000, {}), ("b", 1000, {})),
            "rollout.window_steps": 1000,
            "run.checkpoint_seconds": 999,
        }
    )
    saved, save = [], DQN.save
    monkeypatch.setattr(DQN, "save", lambda self, to: saved.append(to) or save(self, to))
    trace = run_experiment(config, tmp_path).trace_path
    assert (len(events_of(trace, "probe")), len(saved)) == (3, 3)  # A check and two checkpoints.

    policy = load_policy(trace)
    observations = np.random.default_rng(0).normal(size=(20, 4))
    copied = policy.learner.copy_policy()
    assert [copied.act(each) for each in observations] == list(map(policy.act, observations))
    frozen = {"algorithm": {"name": "frozen", "params": {"policy": str(trace)}}, "probes": None}
    again = run_experiment(config.updated(frozen), tmp_path / "frozen").trace_path
    sizes = [
        zipfile.ZipFile(each.with_suffix(".checkpoint")).getinfo("learner/state.msgpack").file_size
        for each in (trace, again)
    ]
    assert sizes[1] < sizes[0] / 5
