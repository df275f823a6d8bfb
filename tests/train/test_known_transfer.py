"""Policies whose forgetting and transfer are known by construction, scored with the defaults."""

import pytest
from gymnasium.vector import SyncVectorEnv

from tests.train.experiments import schedule
from tests.train.scripted import Task
from tests.train.test_probes import scripted
from worldbridge import InvalidInput
from worldbridge.continual import Scheduled
from worldbridge.evaluate import format_table, score_traces
from worldbridge.train import expand, run_experiment

TASKS = schedule(
    ("a", 20, {"scale": 2.0}),
    ("b", 20, {"task": 1, "scale": 20.0}),
    ("c", 20, {"task": 2, "scale": 200.0}),
)
ROWS = (
    *("probed_forgetting", "backward_transfer", "forward_transfer"),
    *("final_performance", "isolated_forgetting", "zero_shot_transfer"),
)


def knows(params, length=5, **settings):
    given = {"regime": TASKS, "rollout__total_steps": 60, "rollout__auto_reset": bool(length)}
    return scripted("Knows", length=length, algorithm__params=params, **given | settings)


@pytest.mark.parametrize(
    ("params", "in_steps", "normalised"),
    [
        ({}, (11, -11, 0), (1 / 3, 2 / 3, 0)),
        ({"keeps": True}, (0, 0, 0), (1, 0, 0)),
        ({"ahead": 1}, (11, -11, 110), (1 / 3, 2 / 3, 2 / 3)),
    ],
)
@pytest.mark.parametrize("length", [5, 0], ids=["episodic", "persistent"])
@pytest.mark.parametrize("worlds", [1, 3])
def test_every_row_from_probes_gives_the_truth(
    tmp_path, params, in_steps, normalised, length, worlds
):
    run_experiment(knows(params, length, rollout__num_envs=worlds), tmp_path)
    metrics = score_traces(tmp_path).columns[0].metrics
    expected = [each * (length or 1) for each in in_steps] + list(normalised)
    assert [metrics[key] for key in ROWS] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("length", "route", "worlds"), [(5, "id", 1), (5, "id", 3), (5, "launch", 2), (0, "id", 3)]
)
def test_the_thirteen_rows_give_the_truth_alone_and_in_a_batch(tmp_path, length, route, worlds):
    """The policy misses the step on which it first sees a task: after a reset, the very first."""
    regimes = schedule(("a", 20, {}), ("b", 20, {"task": 1}), ("a2", 20, {"alias_of": "a"}))
    config = knows({}, length, route=route, regime=regimes, probes=None, rollout__num_envs=worlds)
    run_experiment(config, tmp_path)
    missed = [0, 20, 40] if length else [0, 21, 41]
    assert score_traces(tmp_path).metrics == pytest.approx(
        {
            "per_configuration_reward": 0.95,
            "adaptation_speed": 7 if length else 1,
            "forgetting": 0,
            "recovery_time": 4 if length else 1,
            "stability": 0.05,
            "performance_gap": 0,
            "zero_shot_reward": 0.9,
            "regret": 3,
            "effective_rank": None,
            "settled_reward": 1,
            "discounted_return": sum(0.99**step for step in range(60) if step not in missed),
            "undiscounted_return": 57,
            "invalid_action_rate": 0,
        }
    )


def test_an_episode_that_begins_with_a_regime_is_of_that_regime_in_ones_own_batch():
    regimes = TASKS["params"]["schedule"]
    envs = Scheduled(SyncVectorEnv([Task, lambda: Task(3)], autoreset_mode="SameStep"), regimes)
    envs.reset(seed=0)
    observations, _, terminated, _, info = [envs.step([1, 1]) for _ in range(20)][-1]
    assert (observations.tolist(), terminated.tolist()) == ([1, 0], [True, False])
    assert (info["final_obs"][0], info["final_info"]["age"][0], info["age"][1]) == (0, 5, 2)


def test_probes_within_regimes_and_held_out_ones_change_no_row(tmp_path):
    more = {"every": 7, "regimes": [{"regime_id": "d", "task": 3, "scale": 9.0}]}
    run_experiment(knows({"ahead": 1}), tmp_path / "plain")
    run_experiment(knows({"ahead": 1}, probes=more), tmp_path / "more")
    plain, more = (score_traces(tmp_path / name) for name in ("plain", "more"))
    assert "--range sets one" in plain.notes[-1]
    assert plain.columns[0].metrics == more.columns[0].metrics
    assert more.regimes(more.columns[0])[-1] == ("d", True, *[None] * 4, 45, "mean_return")


def test_each_regime_has_a_row_that_counts_its_aliases(tmp_path):
    regimes = schedule(("a", 12, {}), ("a2", 8, {"alias_of": "a"}), ("b", 20, {"scale": 3.0}))
    run_experiment(scripted(regime=regimes), tmp_path)
    lines = [line.split() for line in format_table(score_traces(tmp_path)).splitlines()]
    at = lines.index(["Regime", "Episodes", "Return", "Length", "Reward/step", "Last", "probe"])
    assert lines[at + 2 : at + 5] == [list("a45515"), ["b", "4", "15", "5", "3", "15"], []]


@pytest.mark.parametrize(("ahead", "transfer"), [(0, 0), (1, 2 / 3)])
def test_a_sweep_makes_the_from_scratch_runs_that_transfer_is_measured_by(
    tmp_path, ahead, transfer
):
    """Alone, a task is solved from its fourth probe of four. Met before, it is from the first."""
    params = {"ahead": ahead, "keeps": True, "after": 16}
    config = knows(params, probes={"every": 5}, run__from_scratch=True, run__seeds=[0, 1, 2])
    runs = expand(config)
    assert [(run.run.name, run.rollout.total_steps) for run in runs[::3]] == [
        ("test", 60),
        *((f"test/from_scratch={name}", 20) for name in ("0-a", "1-b", "2-c")),
    ]
    for run in runs:
        run_experiment(run, tmp_path)
    [column] = score_traces(tmp_path).columns
    assert column.estimates["scratch_transfer"] == pytest.approx((transfer,) * 3 + (3,))


def test_from_scratch_runs_need_probes_within_regimes():
    with pytest.raises(InvalidInput, match=r"run\.from_scratch.*probes\.every"):
        expand(knows({}, run__from_scratch=True))


def test_final_performance_takes_success_rates_or_the_ranges_that_are_given(tmp_path):
    run_experiment(knows({}, env__kwargs={"succeeds": True}), tmp_path)
    scores = score_traces(tmp_path)
    assert scores.columns[0].metrics["final_performance"] == pytest.approx(1 / 3)
    assert "c by its success rate" in format_table(scores)
    assert "--range" not in format_table(scores)
    ranges = {"a": (-10, 10), "c": (0, 4000)}
    metrics = score_traces(tmp_path, ranges=ranges).columns[0].metrics
    assert metrics["final_performance"] == pytest.approx((0.5 + 0 + 0.25) / 3)
    with pytest.raises(InvalidInput, match="no probe scores"):
        score_traces(tmp_path, ranges={"z": (0, 1)})
