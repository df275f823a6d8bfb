"""The learners as a user meets them: in runs, on launched worlds."""

import json
from pathlib import Path

import numpy as np
import pytest
import stable_baselines3
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import worldbridge
from tests.train.experiments import events_of, lines_of, steps_of
from worldbridge.continual import Recorded, Scheduled
from worldbridge.train import ExperimentConfig, run_experiment
from worldbridge.train.learners import SB3VecEnv
from worldbridge.train.running.stopping import StopRequest

EXAMPLES = Path(__file__).parents[3] / "examples"
SMALL = {"net_arch": [16], "batch_size": 32}


def document(env, algorithm, params, steps=200, num_envs=1, **sections):
    rollout = {"window_steps": 50, "total_steps": steps, "auto_reset": True, "num_envs": num_envs}
    sections |= {"env": env, "algorithm": {"name": algorithm, "params": params}, "rollout": rollout}
    return ExperimentConfig.from_yaml(json.dumps(sections))


def record_of(result):
    """A trace without what depends on the clock or the route."""
    path = result.trace_path
    # A resumed run says again what the world applied.
    steps = [step | {"applied": None} for step in steps_of(path)]
    return steps + events_of(path, "probe") + events_of(path, "window")


def test_ppo_balances_a_launched_cartpole_and_its_saved_policy_does_so_again(tmp_path):
    trained = run_experiment(ExperimentConfig.from_file(EXAMPLES / "ppo_cartpole.yaml"), tmp_path)
    policy = {"policy": str(trained.trace_path)}
    frozen = run_experiment(document({"id": "CartPole-v1"}, "frozen", policy, 1500), tmp_path)
    ends = [line for line in record_of(frozen) if line.get("terminated") or line.get("truncated")]
    assert len(ends) == 3
    assert not any(line.get("terminated") for line in ends)


@pytest.mark.parametrize(
    ("world", "algorithm", "params", "num_envs"),
    [
        ("CartPole-v1", "ppo", {"n_steps": 64}, 1),
        ("CartPole-v1", "dqn", {"learning_rate": 0.01, "exploration_steps": 100}, 2),
        ("Pendulum-v1", "sac", {"train_freq": 8}, 2),
    ],
)
def test_one_seed_gives_one_trace_in_process_or_launched(
    world, algorithm, params, num_envs, tmp_path
):
    def trace(route, seed):
        env = {route: world}
        config = document(env, algorithm, SMALL | params, 150, num_envs, run={"seed": seed})
        return record_of(run_experiment(config, tmp_path))

    in_process = trace("id", 0)
    assert trace("launch", 0) == in_process
    assert trace("id", 1) != in_process
    assert in_process[-1]["figures"]["effective_rank"] > 1


@pytest.mark.parametrize("method", ["ewc", "l2_init", "shrink_and_perturb", "reset", "rehearsal"])
def test_resumed_run_equals_the_unbroken_one_under_each_method(method, tmp_path):
    regimes = [{"regime_id": f"at {n}", "duration_steps": 70, "demand": n} for n in (1.0, 2.0, 3.0)]
    config = document(
        {"id": "operations"},
        "ppo",
        SMALL | {"n_steps": 32, "n_epochs": 2, "method": method},
        regime={"params": {"schedule": {"regimes": regimes}}},
        probes={"steps": 10},
    )
    unbroken = run_experiment(config, tmp_path / "unbroken")
    stop = StopRequest()
    stopped = run_experiment(
        config, tmp_path, stop=stop, on_progress=lambda steps: steps >= 100 and stop.set()
    )
    assert stopped.steps == 100
    assert record_of(run_experiment(config, tmp_path, resume=True)) == record_of(unbroken)
    assert lines_of(unbroken.trace_path)[0]["told_of_shifts"] == (method != "l2_init")


def test_stable_baselines3_trains_and_evaluates_on_a_launched_batch():
    worlds = worldbridge.launch_vector("CartPole-v1", 8, autoreset_mode="SameStep", workers=1)
    env = VecMonitor(SB3VecEnv(worlds))
    model = stable_baselines3.PPO("MlpPolicy", env, 2e-3, n_steps=64, batch_size=256, seed=0)
    returns, _ = evaluate_policy(model.learn(4096), env, 8, return_episode_rewards=True)
    env.close()
    assert np.mean(returns) > 100


def test_stable_baselines3_gets_a_schedule_and_a_trace_from_the_two_wrappers(tmp_path):
    regimes = [
        {"regime_id": "earth", "duration_steps": 40},
        {"regime_id": "moon", "duration_steps": 24, "gravity": 1.6},
    ]
    worlds = worldbridge.launch_vector("CartPole-v1", 2, autoreset_mode="SameStep", workers=1)
    env = SB3VecEnv(Recorded(Scheduled(worlds, {"regimes": regimes}), tmp_path / "mine.jsonl"))
    stable_baselines3.PPO("MlpPolicy", env, n_steps=32, n_epochs=1, seed=0).learn(128)
    env.close()
    labels = [step["regime"] for step in steps_of(tmp_path / "mine.jsonl")]
    assert labels == ["earth"] * 80 + ["moon"] * 48
    assert events_of(tmp_path / "mine.jsonl", "shift")[0]["applied"]["gravity"] == 1.6


def test_stable_baselines3_shares_one_policy_among_a_worlds_agents():
    worlds = worldbridge.launch_vector("tests.train.learners.toys:Pair", per_agent=True)
    env = VecMonitor(SB3VecEnv(worlds))
    model = stable_baselines3.PPO(
        "MlpPolicy", env, 1e-2, n_steps=32, n_epochs=4, gamma=0, seed=0
    ).learn(640)
    mean, _ = evaluate_policy(model, env, 4)
    env.close()
    assert (env.num_envs, mean) == (2, 10)
