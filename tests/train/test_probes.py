"""The evaluation protocol: what a probe plays, and how the policy acts there."""

import shutil

import gymnasium as gym
import pytest

import worldbridge
from tests.processes import ROOT
from tests.train.experiments import document, events_of, lines_of, schedule, steps_of
from tests.train.scripted import Counts, Task
from worldbridge import InvalidInput
from worldbridge.continual import probe
from worldbridge.train import ExperimentConfig, load_policy, register_algorithm, run_experiment

register_algorithm("counts", Counts)
SCRIPTED = "tests.train.scripted"
TWO = schedule(("a", 20, {}), ("b", 20, {"task": 1}))
PPO = {"name": "ppo", "params": {"net_arch": [4], "n_steps": 16, "batch_size": 16}}


def scripted(algorithm="Always", world="Task", route="id", length=5, **settings):
    env = {route: f"{SCRIPTED}:{world}", "kwargs": {"length": length}}
    name = f"{SCRIPTED}:{algorithm}" if algorithm[0].isupper() else algorithm
    given = {"regime": TWO, "probes": {}, "rollout__auto_reset": True, **settings}
    return document(steps=40, env=env, algorithm__name=name, **given)


def last_scores(config, folder):
    return events_of(run_experiment(config, folder).trace_path, "probe")[-1]["scores"]


@pytest.mark.parametrize(
    ("length", "probes", "expected"),
    [
        (5, {}, (10, 0, 50, 5)),
        (1200, {"episodes": 2}, (2, 0, 2400, 1200)),
        (0, {}, (0, 1, 1000, 1000)),
        (5, {"episodes": 13}, (13, 0, 65, 5)),
        (5, {"steps": 23}, (4, 0, 23, 5)),
        (5, {"steps": 23, "episodes": 2}, (2, 0, 10, 5)),
        (50, {"steps": 23}, (0, 1, 23, 23)),
    ],
)
@pytest.mark.parametrize("worlds", [1, 2])
def test_a_probe_plays_whole_episodes_or_else_steps(tmp_path, length, probes, expected, worlds):
    config = scripted(length=length, probes=probes, rollout__num_envs=worlds)
    for score in last_scores(config, tmp_path).values():
        keys = ("episodes", "unfinished", "steps", "mean_return")
        assert tuple(score[key] for key in keys) == expected


def test_a_policy_that_learns_to_outlive_every_probe_keeps_a_score():
    lengths = iter([3, 0])

    class Survives(Task):
        def reset(self, **keywords):
            self.length = next(lengths)
            return super().reset(**keywords)

    only = {"regimes": [{"regime_id": "a", "duration_steps": 1}]}
    score = probe(lambda observation: 1, Survives, only, steps=100)["a"]
    assert (score["episodes"], score["unfinished"], score["mean_return"]) == (1, 1, 50)


def test_every_adds_probes_within_regimes_and_held_out_ones_are_only_probed(tmp_path):
    held_out = [{"regime_id": "unseen", "scale": 3.0}]
    config = scripted("counts", probes={"every": 8, "regimes": held_out})
    trace = run_experiment(config, tmp_path).trace_path
    probes = events_of(trace, "probe")
    assert [(each["step"], each["after"], "within" in each) for each in probes] == [
        *[(0, None, False), (8, "a", True), (16, "a", True), (20, "a", False)],
        *[(28, "b", True), (36, "b", True), (40, "b", False)],
    ]
    assert {each["scores"]["unseen"]["mean_return"] for each in probes} == {15}
    assert {line["regime"] for line in steps_of(trace)} == {"a", "b"}

    shorter = config.updated({"rollout.total_steps": 30})
    run_experiment(shorter, tmp_path / "resumed")
    resumed = run_experiment(config, tmp_path / "resumed", resume=True).trace_path
    assert lines_of(resumed)[1:] == lines_of(trace)[1:]


@pytest.mark.parametrize(
    ("regime", "problem"),
    [
        ({"regime_id": "c", "scal": 2}, "Did you mean 'scale'"),
        ({"regime_id": "a"}, "never trained on"),
        ({"regime_id": "c", "alias_of": "a"}, "never trained on"),
        ({"regime_id": "c", "simulator": "CartPole-v1"}, "length"),
    ],
)
def test_a_mistake_in_a_held_out_regime_is_found_before_the_first_step(tmp_path, regime, problem):
    with pytest.raises(InvalidInput, match=rf"probes\.regimes\[0\].*{problem}"):
        run_experiment(scripted(probes={"regimes": [regime]}), tmp_path)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_run_with_no_schedule_is_probed_as_one_regime(tmp_path):
    assert last_scores(scripted(regime=None), tmp_path)["default"]["mean_return"] == 5


@pytest.mark.parametrize("worlds", [1, 3])
def test_memory_starts_anew_with_each_episode_in_training_probes_and_frozen(tmp_path, worlds):
    config = scripted("counts", length=7, rollout__num_envs=worlds)
    trace = run_experiment(config, tmp_path).trace_path
    frozen = config.updated({"algorithm": {"name": "frozen", "params": {"policy": str(trace)}}})
    run_experiment(frozen.updated({"rollout.total_steps": 10}), tmp_path / "frozen")
    for each in (trace, run_experiment(frozen, tmp_path / "frozen", resume=True).trace_path):
        assert {line["reward"] for line in steps_of(each)} == {1}
        scores = [it for line in events_of(each, "probe") for it in line["scores"].values()]
        assert {score["mean_return"] for score in scores} == {7}

    policy = load_policy(trace)
    policy.on_episode_start()
    assert [policy.act(0, {"age": age}) for age in (0, 1, 5)] == [1, 1, 0]


def test_probes_and_frozen_runs_sample_unless_greedy(tmp_path):
    config = scripted(length=40).updated({"algorithm": PPO, "rollout.total_steps": 8})
    trace = run_experiment(config, tmp_path).trace_path
    assert 0.4 < events_of(trace, "probe")[-1]["scores"]["a"]["mean_reward"] < 0.6
    greedy = last_scores(config.updated({"probes.greedy": True}), tmp_path / "greedy")
    assert greedy["a"]["mean_reward"] in (0, 1)

    policy = load_policy(trace)
    assert len({int(policy.act(0)) for _ in range(40)}) == 1
    assert len({int(policy.act(0, sample=True)) for _ in range(40)}) == 2

    def rewards(folder, steps=40, seed=0, **params):
        frozen = {"name": "frozen", "params": {"policy": str(trace), **params}}
        changes = {"algorithm": frozen, "regime": None, "rollout.total_steps": steps}
        again = config.updated(changes | {"run.seed": seed, "probes": None})
        result = run_experiment(again, tmp_path / folder, resume=True)
        return [line["reward"] for line in steps_of(result.trace_path)]

    assert len(set(rewards("a", greedy=True))) == 1
    assert rewards("b", steps=13) == rewards("c")[:13]
    assert rewards("b") == rewards("c") != rewards("d", seed=1)


def test_a_batch_of_probes_is_the_same_by_every_route_and_after_a_resume(tmp_path):
    regimes = schedule(("a", 16, {}), ("b", 16, {"length": 2.0}), ("c", 16, {"gravity": 2.0}))
    wrappers = ["gymnasium.wrappers:NormalizeObservation"]
    probes = []
    for route, stops in ("id", [48]), ("launch", [20, 48]):
        for steps in stops:
            config = document("CartPole-v1", route, steps, regime=regimes, probes={})
            changes = {"algorithm": PPO, "env.wrappers": wrappers, "rollout.auto_reset": True}
            result = run_experiment(config.updated(changes), tmp_path / route, resume=True)
        probes.append(events_of(result.trace_path, "probe"))
    assert probes[0] == probes[1]
    assert {score["episodes"] for score in probes[0][-1]["scores"].values()} == {10}


def test_a_policy_that_never_changes_gets_the_same_scores_at_every_probe(tmp_path):
    trace = run_experiment(scripted("random"), tmp_path).trace_path
    first, *later = (each["scores"] for each in events_of(trace, "probe"))
    assert later == [first] * 2


def test_a_batch_of_probes_takes_one_more_session_of_a_server(tmp_path):
    with worldbridge.serve(f"{SCRIPTED}:Task", max_sessions=2) as server:
        config = scripted(regime=None, rollout__num_envs=2)
        config = config.updated({"env": {"address": server.address, "workers": 1}})
        result = run_experiment(config, tmp_path)
    assert "restarts" not in events_of(result.trace_path, "end")[0]
    assert events_of(result.trace_path, "probe")[-1]["scores"]["default"]["episodes"] == 10


@pytest.mark.parametrize(
    ("route", "wrappers", "worlds"),
    [("id", [], 1), ("launch", [], 2), ("address", [], 1), ("address", [f"{SCRIPTED}:Keeping"], 2)],
)
def test_each_score_has_new_worlds_in_the_processes_of_the_last(tmp_path, route, wrappers, worlds):
    """Each world and wrapper pays for all the steps it has seen."""
    log = tmp_path / "processes"
    with worldbridge.serve(f"{SCRIPTED}:Keeps", log=str(log)) as server:
        own = {route: f"{SCRIPTED}:Keeps", "kwargs": {"log": str(log)}}
        env = {"address": server.address} if route == "address" else own
        config = scripted(probes={"every": 8, "episodes": 2}, rollout__num_envs=worlds)
        result = run_experiment(config.updated({"env": env | {"wrappers": wrappers}}), tmp_path)
    scores = [
        it for line in events_of(result.trace_path, "probe") for it in line["scores"].values()
    ]
    mean = 5.5 if worlds == 1 else 3
    assert {score["mean_reward"] for score in scores} == {mean}
    assert {score["paid"]["mean_reward"] for score in scores if wrappers} <= {2 * mean}
    assert len(set(log.read_text().split())) <= 2 * worlds + 1


def test_a_world_with_a_time_limit_is_probed_for_whole_episodes_without_auto_reset(tmp_path):
    config = document("MountainCar-v0", kwargs={"max_episode_steps": 1100}, probes={"episodes": 2})
    score = last_scores(config, tmp_path)["default"]
    assert (score["episodes"], score["mean_return"]) == (2, -1100)


def test_an_end_that_only_a_trained_policy_reaches_is_found(tmp_path):
    settings = {"regime": None, "rollout__total_steps": 1600, "probes": {"episodes": 2}}
    config = scripted("Knows", "FarGoal", length=1500, **settings)
    probes = events_of(run_experiment(config, tmp_path).trace_path, "probe")
    scores = [each["scores"]["default"] for each in probes]
    assert [(each["episodes"], each["mean_return"]) for each in scores] == [(0, 0), (2, 1)]


@pytest.mark.parametrize("worlds", [1, 2])
def test_a_learner_can_tell_an_aliass_original_at_each_shift_and_step(tmp_path, worlds):
    regimes = schedule(("a", 8, {}), ("b", 8, {}), ("a2", 24, {"alias_of": "a"}))
    config = scripted("FollowsRegimes", regime=regimes, probes=None, rollout__num_envs=worlds)
    steps = steps_of(run_experiment(config, tmp_path).trace_path)
    # The first action of a regime answers the last step of the one before.
    assert {line["step"] for line in steps if not line["reward"]} == {8, 16}


def test_ones_own_loop_probes_whole_episodes_and_clears_the_policys_memory():
    only = {"regimes": [{"regime_id": "a", "duration_steps": 1}]}
    policy = Counts(None, None, 0)
    score = probe(policy.act, lambda: gym.wrappers.TimeLimit(Task(0), 1100), only, episodes=2)["a"]
    assert (score["episodes"], score["mean_return"]) == (2, 1100)


def test_a_released_run_keeps_its_own_probes_when_it_is_resumed(tmp_path):
    stored = ROOT / "tests" / "cases" / "format_1"
    shutil.copytree(stored, tmp_path / "stored")
    for steps in (26, 28):
        config = ExperimentConfig.from_file(stored / "experiment.yaml")
        longer = config.updated({"rollout.total_steps": steps})
        trace = run_experiment(longer, tmp_path, resume=True).trace_path
    assert lines_of(trace)[0]["config"]["probes"] == {"steps": 4}
    before, after = (events_of(each, "probe")[-1] for each in (stored / "seed-0.jsonl", trace))
    assert after["scores"]["calm"]["mean_reward"] == pytest.approx(
        before["scores"]["calm"]["mean_reward"]
    )
