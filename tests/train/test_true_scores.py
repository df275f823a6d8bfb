"""Scores are of whole episodes, and of the world's own reward."""

import gymnasium as gym
import numpy as np
import pytest

import worldbridge
from tests.train.experiments import document, events_of, schedule, steps_of
from tests.train.test_probes import SCRIPTED, scripted
from worldbridge.continual import Recorded, Scheduled
from worldbridge.evaluate import read_columns, read_trace, score_traces
from worldbridge.train import run_experiment, scalars

CLIP = {"name": "gymnasium.wrappers:ClipReward", "kwargs": {"max_reward": 1}}
LIVES = "stable_baselines3.common.atari_wrappers:EpisodicLifeEnv"
SCALED = schedule(("a", 20, {"scale": 4.0}), ("b", 20, {"scale": 0.5}))


@pytest.mark.parametrize(("route", "worlds"), [("id", 1), ("id", 2), ("address", 2)])
def test_a_wrapper_changes_what_is_paid_and_no_score(tmp_path, route, worlds):
    config = scripted(regime=SCALED, rollout__num_envs=worlds, probes={"steps": 5})
    plain = score_traces(run_experiment(config, tmp_path / "plain").trace_path)
    with worldbridge.serve(f"{SCRIPTED}:Task") as server:
        env = {route: server.address if route == "address" else f"{SCRIPTED}:Task"}
        result = run_experiment(config.updated({"env": env | {"wrappers": [CLIP]}}), tmp_path)
    assert {line["reward"] for line in steps_of(result.trace_path)} == {1, 0.5}
    assert score_traces(result.trace_path).metrics == plain.metrics
    assert (plain.metrics["regret"], result.mean_return) == (0, (20 + 2.5) / 2)
    assert events_of(result.trace_path, "probe")[0]["scores"]["a"]["mean_return"] == 20

    assert read_columns(result.trace_path)["probes"]["paid"][:2].tolist() == [5, 2.5]
    assert "--reward paid" in score_traces(result.trace_path).notes[0]
    paid = score_traces(result.trace_path, reward="paid")
    assert (paid.metrics["undiscounted_return"], paid.metrics["regret"]) == (30, None)
    assert [each.last_probe for each in paid.regimes(paid.columns[0])] == [5, 2.5]


@pytest.mark.parametrize(
    ("wrappers", "paid", "own", "bound"),
    [
        ([f"{SCRIPTED}:Bonus"], 4.5, 4.5, 4),
        ([f"{SCRIPTED}:Bonus", CLIP], 1, 4.5, 4),
        ([CLIP, f"{SCRIPTED}:Bonus"], 1.5, 4.5, 4),
        ([f"{SCRIPTED}:Twice"], 1, 8, 8),
    ],
)
def test_the_worlds_reward_is_followed_through_any_wrappers(tmp_path, wrappers, paid, own, bound):
    config = scripted(length=0, regime=SCALED, probes=None, env__wrappers=wrappers)
    [world] = read_trace(run_experiment(config, tmp_path).trace_path).series
    assert (world.paid[0], world.reward[0], world.upper_bound[0]) == (paid, own, bound)


def test_a_lost_life_ends_the_learners_episode_and_not_the_game(tmp_path):
    config = scripted(regime=None, env__kwargs={}, env__wrappers=[LIVES], world="Lives")
    result = run_experiment(config, tmp_path)
    # The wrapper's reset spends one of the six steps after each of two lost lives.
    assert sum(line["terminated"] for line in steps_of(result.trace_path)) == 30
    assert (result.episodes, result.mean_return) == (10, 6)
    scores = score_traces(result.trace_path, signal="episode")
    assert scores.metrics["per_configuration_reward"] == 6
    assert events_of(result.trace_path, "probe")[-1]["scores"]["default"]["mean_return"] == 6


def returns_of(result):
    returns = read_columns(result.trace_path)["episodes"]["return"].tolist()
    assert (result.episodes, result.mean_return) == (len(returns), np.mean(returns))
    return set(returns)


@pytest.mark.parametrize("stay", [5, 6], ids=["within a life", "on a lost life"])
def test_a_game_that_a_shift_or_a_break_abandoned_is_part_of_no_score(tmp_path, stay):
    other = {"simulator": f"{SCRIPTED}:LivesWithoutState"}
    regimes = schedule(("a", stay, {}), ("b", stay, other), order="cycle")
    config = scripted(regime=regimes, env__kwargs={}, env__wrappers=[LIVES], world="Lives")
    assert returns_of(run_experiment(config.updated({"probes": None}), tmp_path / "shift")) == {6}

    config = config.updated({"env.id": other["simulator"], "regime": None, "algorithm": "random"})
    run_experiment(config.updated({"rollout.total_steps": stay}), tmp_path)
    resumed = run_experiment(config, tmp_path, resume=True)
    assert events_of(resumed.trace_path, "break")[0]["world"] == "new"
    assert returns_of(resumed) == {6}


def test_a_time_limit_around_the_lives_starts_a_new_game(tmp_path):
    limit = {"name": "gymnasium.wrappers:TimeLimit", "kwargs": {"max_episode_steps": 1}}
    config = scripted(regime=None, env__kwargs={}, env__wrappers=[LIVES, limit], world="Lives")
    trace = run_experiment(config.updated({"rollout.record_info": ["age"]}), tmp_path).trace_path
    assert {line["info"]["age"] for line in steps_of(trace)} == {1}


def test_a_key_to_record_that_never_comes_is_named(tmp_path, caplog):
    run_experiment(scripted(probes=None, rollout__record_info=["age", "aeg"]), tmp_path)
    assert caplog.messages == ["record_info names 'aeg', which was in no step's info."]


def lake(duration):
    """The agent stays put, so that every whole episode is truncated after five steps."""
    changes = [{"is_slippery": False}, {"is_slippery": False, "success_rate": 0.5}]
    return [
        {"regime_id": name, "duration_steps": duration, **own}
        for name, own in zip("ab", changes, strict=True)
    ]


@pytest.mark.parametrize(("duration", "whole"), [(12, [4, 9, 16, 21]), (10, [4, 9, 14, 19])])
@pytest.mark.parametrize("worlds", [0, 2])
def test_an_episode_that_a_shift_cut_short_is_not_whole(tmp_path, duration, whole, worlds):
    keywords = {"id": "FrozenLake-v1", "max_episode_steps": 5}
    if worlds:
        env = gym.make_vec(num_envs=2, vector_kwargs={"autoreset_mode": "SameStep"}, **keywords)
    else:
        env = gym.make(**keywords)
    with Recorded(Scheduled(env, {"regimes": lake(duration)}), tmp_path / "mine.jsonl") as env:
        env.reset(seed=0)
        for _ in range(2 * duration):
            truncated = env.step(np.zeros(2, int) if worlds else 0)[3]
            if not worlds and truncated:
                env.reset()
    for world in read_trace(env.trace_path).series:
        assert np.flatnonzero(world.ended).tolist() == whole


@pytest.mark.parametrize("worlds", [1, 2])
def test_a_run_reports_its_whole_episodes_as_they_end(tmp_path, worlds):
    other = {"simulator": "gymnasium:MountainCar-v0"}
    regimes = schedule(("a", 250, {}), ("b", 250, other), ("a2", 250, {"alias_of": "a"}))
    config = document("MountainCar-v0", steps=750, regime=regimes, rollout__auto_reset=True)
    events = []
    result = run_experiment(
        config.updated({"rollout.num_envs": worlds}), tmp_path, on_event=events.append
    )
    ended = [each for each in events if each["event"] == "episode"]
    assert [(each["step"], each["regime"]) for each in ended[::worlds]] == [
        *[(200, "a"), (450, "b"), (700, "a")]
    ]
    assert scalars(ended[0]) == {"episode/return": -200, "episode/length": 200}
    assert (result.episodes, result.mean_return, result.was_rewarded) == (3 * worlds, -200, True)
    assert events[-1] == events_of(result.trace_path, "end")[0]
    metrics = score_traces(result.trace_path, signal="episode").metrics
    assert metrics["per_configuration_reward"] == -200


def test_a_result_says_if_nothing_was_paid_and_no_episode_ended(tmp_path):
    result = run_experiment(scripted(length=0, regime=None, env__kwargs__scale=0.0), tmp_path)
    assert (result.episodes, result.mean_return, result.was_rewarded) == (0, None, False)


def test_any_label_gives_a_name_that_trackers_take():
    scores = {name: {"steps": at} for at, name in enumerate(["g=20 (é)", "g=+1", "g=-1", "g++1"])}
    assert scalars({"event": "probe", "scores": scores}) == {
        "probe/g_20 _é_/steps": 0,
        "probe/g__1/steps": 1,
        "probe/g_-1/steps": 2,
        "probe/g__1_/steps": 3,
    }


def test_a_listener_that_fails_ends_the_run_and_leaves_a_whole_trace(tmp_path):
    with pytest.raises(ZeroDivisionError):
        run_experiment(scripted(probes=None), tmp_path, on_event=lambda event: 1 / 0)
    assert events_of(next(tmp_path.rglob("*.jsonl")), "end")[0]["status"] == "failed"
