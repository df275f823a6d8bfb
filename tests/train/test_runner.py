import os
import re
import runpy

import numpy as np
import pytest

import worldbridge
from tests.processes import ROOT
from tests.train.experiments import (
    WORLDS,
    command,
    document,
    events_of,
    lines_of,
    schedule,
    start,
    steps_of,
)
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.train import ExperimentConfig, load_policy, register_algorithm, run_experiment
from worldbridge.train.algorithms.baselines import RandomActions

SHIFTING = schedule(("a", 7, {}), ("b", 6, {"pay": 2.0}), ("a2", 4, {"alias_of": "a"}))
REBUILDING = schedule(
    ("small", 4, {"size": 2}), ("large", 4, {"size": 3}), ("same", 4, {"size": 3})
)
HEAVY = schedule(("earth", 50, {}), ("heavy", 50, {"gravity": 40.0}))


def test_the_first_run_goes_where_its_document_says_and_is_never_overwritten(tmp_path):
    config = ExperimentConfig.from_file(ROOT / "tests/cases/first_run.yaml")
    first, second = (run_experiment(config, tmp_path) for _ in range(2))
    assert (first.steps, first.regimes) == (1200, ["calm", "windy", "calm_again"])
    assert [window["step"] for window in first.window_metrics] == list(range(200, 1201, 200))
    assert (first.trace_path.name, second.trace_path.name) == ("traces.jsonl", "traces-2.jsonl")
    assert lines_of(first.trace_path)[1:] == lines_of(second.trace_path)[1:]
    assert [line["step"] for line in steps_of(first.trace_path)] == list(range(1200))


def test_a_regime_owns_exactly_its_steps_and_the_last_one_stays(tmp_path):
    trace = run_experiment(document(regime=SHIFTING), tmp_path).trace_path
    paid = [(line["regime"], line["reward"]) for line in steps_of(trace)]
    assert paid == [("a", 1)] * 7 + [("b", 2)] * 6 + [("a2", 1)] * 7
    shifts = [(event["step"], event["applied"]) for event in events_of(trace, "shift")]
    assert shifts == [(7, {"pay": 2}), (13, {"pay": 1})]


@pytest.mark.parametrize("worlds", [1, 2])
@pytest.mark.parametrize("lifetime", [0, 4])
@pytest.mark.parametrize("auto_reset", [False, True])
def test_exactly_one_reset_follows_a_rebuilding_shift(tmp_path, worlds, lifetime, auto_reset):
    kwargs = {"lifetime": lifetime, "log": str(tmp_path / "resets")}
    config = document(
        "Rebuilt", steps=7, kwargs=kwargs, regime=REBUILDING, rollout__num_envs=worlds
    )
    result = run_experiment(config.updated({"rollout.auto_reset": auto_reset}), tmp_path)
    steps = steps_of(result.trace_path)[::worlds]
    assert [(s["reward"], s["episode"]) for s in steps] == [(2, 0)] * 4 + [(3, 1)] * 3
    assert [s["step"] for s in steps if s["truncated"]] == [3]
    assert (tmp_path / "resets").read_text().split() == ["2"] * worlds + ["3"] * worlds
    assert events_of(result.trace_path, "shift")[0]["rebuilt"]


@pytest.mark.parametrize("worlds", [1, 2])
def test_an_episode_that_ends_with_auto_reset_off_ends_the_run_and_says_why(tmp_path, worlds):
    result = run_experiment(document(kwargs={"lifetime": 8}, rollout__num_envs=worlds), tmp_path)
    assert (result.status, result.steps) == ("ended_early", 8)
    assert "auto_reset" in result.reason
    assert len(steps_of(result.trace_path)) == 8 * worlds


def test_a_learners_own_reset_close_and_overshoot_cannot_harm_the_run(tmp_path):
    result = run_experiment(document(algorithm="OwnLoop"), tmp_path)
    assert [window.get("first") for window in result.window_metrics] == [0, 6, 11, None]
    assert len(steps_of(result.trace_path)) == 20


@pytest.mark.parametrize("worlds", [1, 2])
def test_a_learner_sees_each_episodes_final_observation(tmp_path, worlds):
    config = document(steps=4, algorithm="Witness", kwargs={"lifetime": 3}).updated(
        {"rollout.auto_reset": True, "rollout.num_envs": worlds}
    )
    seen = run_experiment(config, tmp_path).window_metrics[0]["seen"]
    assert seen[::worlds] == [[0, 1], [1, 2], [2, 3], [0, 1]]


@pytest.mark.parametrize("told", [False, True])
def test_only_a_learner_that_asks_is_told_of_shifts_and_the_trace_says_which(tmp_path, told):
    config = document(algorithm="Witness", regime=SHIFTING, algorithm__params={"told": told})
    result = run_experiment(config, tmp_path)
    assert lines_of(result.trace_path)[0]["told_of_shifts"] is told
    heard = [(window["step"], len(window["shifts"])) for window in result.window_metrics]
    untold = [(5, 0), (10, 0), (15, 0), (20, 0)]
    assert heard == ([(5, 0), (7, 0), (10, 1), (13, 1), (15, 2), (20, 2)] if told else untold)


def test_no_two_seeds_or_worlds_repeat_one_another(tmp_path):
    learner_seeds, first_rewards = set(), set()
    for seed, own in [(0, 0), (0, 1), (1, 0)]:
        config = document(steps=1, algorithm="Witness", kwargs={"noise": 1}, run__seed=seed)
        config = config.updated({"algorithm.params.seed": own, "rollout.num_envs": 2})
        result = run_experiment(config, tmp_path)
        learner_seeds.add(result.window_metrics[0]["seed"])
        first_rewards |= {line["reward"] for line in steps_of(result.trace_path)}
    assert (len(learner_seeds), len(first_rewards)) == (3, 4)


@pytest.mark.parametrize("worlds", [1, 3])
def test_one_seed_gives_one_trace_in_process_launched_or_served_on_either_lane(tmp_path, worlds):
    config = document("CartPole-v1", steps=100, regime=HEAVY).updated(
        {"rollout.auto_reset": True, "rollout.num_envs": worlds}
    )
    expected = lines_of(run_experiment(config, tmp_path).trace_path)[1:]
    assert sum(line.get("terminated", False) for line in expected) > worlds
    with worldbridge.serve("CartPole-v1") as server:
        for env in ({"launch": "CartPole-v1"}, {"address": server.address, "lane": "grpc"}):
            result = run_experiment(config.updated({"env": env}), tmp_path)
            assert lines_of(result.trace_path)[1:] == expected


@pytest.mark.parametrize("worlds", [1, 2])
@pytest.mark.parametrize(
    ("terms", "reward", "bound"), [({"pay": 3}, 3, None), ({"pay": 1, "luck": 1}, 1, 9)]
)
def test_reward_terms_set_the_pay_and_drop_a_bound_they_change(
    tmp_path, worlds, terms, reward, bound
):
    config = document(kwargs={"lifetime": 3}, reward={"terms": terms}).updated(
        {"rollout.auto_reset": True, "rollout.num_envs": worlds}
    )
    steps = steps_of(run_experiment(config, tmp_path).trace_path)
    assert {(s["reward"], s.get("upper_bound")) for s in steps} == {(reward, bound)}
    assert all(s["reward_components"] == {"pay": 1, "luck": 0} for s in steps)


def test_an_unknown_reward_term_is_named_and_leaves_no_trace(tmp_path):
    with pytest.raises(InvalidInput, match=r"no reward component 'pai'\. Did you mean 'pay'"):
        run_experiment(document(reward={"terms": {"pai": 1}}), tmp_path)
    assert not list(tmp_path.rglob("*.*"))


@pytest.mark.parametrize("worlds", [1, 2])
def test_a_nan_reward_fails_the_run_and_is_never_written(tmp_path, worlds):
    config = document(kwargs={"fail_at": 3, "failure": "nan"}, rollout__num_envs=worlds)
    with pytest.raises(BridgeError, match="reward of nan at step 3"):
        run_experiment(config, tmp_path)
    trace = tmp_path / "test/seed-0.jsonl"
    assert [line["reward"] for line in steps_of(trace)] == [1] * 3 * worlds
    assert lines_of(trace)[-1]["status"] == "failed"


def test_a_secret_reaches_the_world_and_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2")
    with pytest.raises(RuntimeError, match="bad key hunter2"):
        run_experiment(
            document(kwargs={"fail_at": 3, "failure": "bad key ${env:API_KEY}"}), tmp_path
        )
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert b"hunter2" not in stored
    assert b"RuntimeError: bad key ${env:API_KEY}" in stored


def test_a_short_secret_changes_no_status_or_label(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVEL", "i")
    regime = schedule(("first", 10, {}), ("in ${env:LEVEL}", 10, {}))
    result = run_experiment(document(kwargs={"failure": "${env:LEVEL}"}, regime=regime), tmp_path)
    assert (result.status, result.regimes) == ("finished", ["first", "in ${env:LEVEL}"])
    assert {line["regime"] for line in steps_of(result.trace_path)} == set(result.regimes)
    assert events_of(result.trace_path, "shift")[0]["previous"] == "first"


def test_an_envs_own_schedule_is_used_and_another_is_refused(tmp_path):
    (tmp_path / "own_schedule.py").write_text(
        "import gymnasium\nfrom worldbridge.continual import Scheduled\n"
        "def make(schedule): return Scheduled(gymnasium.make('CartPole-v1'), schedule)"
    )
    env = {"id": "own_schedule:make", "kwargs": HEAVY["params"]}
    config = document(steps=60, env=env, rollout__auto_reset=True, probes={"steps": 5})
    plugins = [str(tmp_path / "own_schedule.py")]
    for change in ({}, {"regime": HEAVY}, {"rollout.num_envs": 2}):
        result = run_experiment(config.updated(change), tmp_path, plugins=plugins)
        assert [e["applied"] for e in events_of(result.trace_path, "shift")] == [{"gravity": 40}]
    with pytest.raises(InvalidInput, match="a schedule of its own"):
        run_experiment(config.updated({"regime": SHIFTING}), tmp_path)


def test_wrappers_apply_in_order_with_their_keywords(tmp_path):
    wrappers = [
        {"name": "gymnasium.wrappers:ClipReward", "kwargs": {"max_reward": 1.5}},
        "gymnasium.wrappers:RecordEpisodeStatistics",
    ]
    trace = run_experiment(document(regime=SHIFTING, env__wrappers=wrappers), tmp_path).trace_path
    assert {line["reward"] for line in steps_of(trace)} == {1, 1.5}


@pytest.mark.parametrize("route", ["id", "launch"])
def test_regimes_can_be_different_simulators(tmp_path, route):
    tasks = schedule(("a", 3, {}), ("b", 3, {"simulator": f"{WORLDS}:Restorable", "pay": 5.0}))
    trace = run_experiment(document(route=route, steps=6, regime=tasks), tmp_path).trace_path
    assert [(s["reward"], s["episode"]) for s in steps_of(trace)] == [(1, 0)] * 3 + [(5, 1)] * 3


def test_simulators_with_other_spaces_are_refused_before_the_first_step(tmp_path):
    tasks = schedule(("a", 3, {}), ("b", 3, {"simulator": "CartPole-v1"}))
    with pytest.raises(InvalidInput, match=r"regimes\[1\].*observation_space of CartPole-v1"):
        run_experiment(document(regime=tasks), tmp_path)


@pytest.mark.parametrize("algorithm", ["discrete_hill_climbing", "OwnLoop", "Witness"])
def test_probes_score_every_regime_at_every_shift_and_disturb_nothing(tmp_path, algorithm):
    config = document(algorithm=algorithm, kwargs={"noise": 0.1}, regime=SHIFTING)
    plain = run_experiment(config, tmp_path).trace_path
    probed = run_experiment(config.updated({"probes.steps": 4}), tmp_path).trace_path
    assert [line for line in lines_of(probed)[1:] if "scores" not in line] == lines_of(plain)[1:]
    probes = events_of(probed, "probe")
    assert [(p["step"], p["after"]) for p in probes] == [(0, None), (7, "a"), (13, "b"), (20, "a")]
    for scores in (probe["scores"] for probe in probes):
        assert {name: int(s["mean_reward"]) for name, s in scores.items()} == {"a": 1, "b": 2}


def test_the_hill_climber_learns_and_its_saved_policy_runs_again_frozen(tmp_path):
    config = document(steps=4000, algorithm="discrete_hill_climbing", kwargs={"noise": 1})
    config = config.updated({"algorithm.params.noise": 1, "rollout.window_steps": 100})
    trained = run_experiment(config, tmp_path)
    policy = load_policy(trained.trace_path.parent)
    assert np.mean([policy.act(np.zeros(1)) for _ in range(200)]) > 0.8
    frozen = {"name": "frozen", "params": {"policy": str(trained.trace_path)}}
    again = run_experiment(
        config.updated({"algorithm": frozen, "rollout.total_steps": 100}), tmp_path
    )
    assert again.window_metrics[0]["mean_reward"] > 2.25
    with pytest.raises(InvalidInput, match="but this env has"):
        run_experiment(document("CartPole-v1").updated({"algorithm": frozen}), tmp_path)


def test_a_checkpoint_never_chooses_the_code_that_loads_it(tmp_path):
    trace = run_experiment(document(algorithm="OwnLoop"), tmp_path).trace_path
    with pytest.raises(InvalidInput, match="algorithm="):
        load_policy(trace)
    assert load_policy(trace, runpy.run_path(WORLDS)["OwnLoop"]).learner.windows == 3


def test_a_registered_algorithm_runs_by_name_and_cannot_replace_a_built_in_one(tmp_path):
    register_algorithm("mine", RandomActions)
    assert run_experiment(document(algorithm="mine"), tmp_path).steps == 20
    with pytest.raises(InvalidInput, match="built-in"):
        register_algorithm("ppo", RandomActions)


def test_tensorboard_gets_each_window_and_probe(tmp_path):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    config = document(regime=SHIFTING, probes={"steps": 2}, run__tensorboard=True)
    trace = run_experiment(config, tmp_path).trace_path
    events = EventAccumulator(str(trace.with_suffix(".tensorboard"))).Reload()
    logged = [(e.step, e.tensor_proto.float_val[0]) for e in events.Tensors("mean_reward")]
    assert np.allclose(logged, [(5, 1), (10, 1.6), (15, 1.6), (20, 1)])
    assert len(events.Tensors("probe/b/mean_reward")) == 4


def test_the_command_prints_one_line_for_a_run_of_a_loose_plugin(tmp_path):
    config = ExperimentConfig.from_file(ROOT / "examples/thermostat.yaml")
    options = ("--plugin", str(ROOT / "examples/thermostat.py"), "--set", "probes=null")
    code, out, err = command(config, tmp_path, *options)
    assert (code, err) == (0, "")
    assert re.fullmatch(
        r"\[1/1\] thermostat: 3000 steps, 3 configurations, [\d.]+s -> runs.thermostat\n"
        r"\[1/1\] thermostat: no episode ended, so there is no return; -?[\d.]+ reward a step\n",
        out,
    )


def test_the_command_exits_2_on_a_mistake_with_no_traceback(tmp_path):
    code, out, err = command(document(), tmp_path, "--set", "rollout.total_step=3")
    assert (code, out) == (2, "")
    assert "Did you mean 'total_steps'?" in err
    assert "Traceback" not in err


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = os.openpty()
    with start(document(), tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        assert process.wait(60) == 0
    shown = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert b"/20" in shown


def test_like_agents_train_one_policy_unless_some_sit_out(tmp_path):
    config = document("Pair", "launch", 4, env__per_agent=True, rollout__auto_reset=True)
    steps = steps_of(run_experiment(config, tmp_path).trace_path)
    paid = [(line["env"], line["reward"], line["episode"]) for line in steps]
    assert paid == [(0, 1, 0), (1, 2, 0)] * 3 + [(0, 1, 1), (1, 2, 1)]
    with pytest.raises(InvalidInput, match="sit out"):
        run_experiment(config.updated({"env.kwargs.lifetimes": [2, 9]}), tmp_path)


def test_the_agents_of_several_worlds_train_one_policy(tmp_path):
    config = document("Pair", "launch", 4, env__per_agent=True, rollout__auto_reset=True)
    trace = run_experiment(config.updated({"rollout.num_envs": 2}), tmp_path).trace_path
    paid = [(line["env"], line["reward"]) for line in steps_of(trace)]
    assert paid == [(0, 1), (1, 2), (2, 1), (3, 2)] * 4


def test_a_batch_refuses_amounts_that_it_may_have_rounded(tmp_path):
    config = document(kwargs={"bound": 9}, rollout__num_envs=2)
    with pytest.raises(InvalidInput, match="'upper_bound' as a whole number"):
        run_experiment(config, tmp_path)
