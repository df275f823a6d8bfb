import json
import pickle
import random
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import worldbridge
from worldbridge.continual import Recorded, Rewarded, Scheduled, probe
from worldbridge.evaluate import score_traces
from worldbridge.protocol.errors import InvalidInput


def regimes(*listed, **options):
    named = [{"regime_id": name, "duration_steps": steps, **more} for name, steps, more in listed]
    return {"regimes": named, **options}


def walk(env, steps):
    """The gravity in force for each step, and the step's info."""
    env.reset(seed=0)
    for step in range(steps):
        gravity = env.unwrapped.gravity
        _, _, terminated, truncated, info = env.step(step % 2)
        yield gravity, info
        if terminated or truncated:
            env.reset()


def cartpoles(mode, kind="sync"):
    return gym.make_vec("CartPole-v1", 3, kind, {"autoreset_mode": mode})


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


MOON = regimes(("earth", 3, {}), ("moon", 2, {"gravity": 1.6}), ("home", 1, {"alias_of": "earth"}))
LAKES = regimes(("dry", 2, {"is_slippery": False}), ("icy", 2, {"is_slippery": True}))


def test_a_plain_gymnasium_env_really_shifts_and_comes_back():
    seen = [(g, info["regime"]) for g, info in walk(Scheduled(gym.make("CartPole-v1"), MOON), 7)]
    assert seen == [(9.8, "earth")] * 3 + [(1.6, "moon")] * 2 + [(9.8, "home")] * 2


def test_a_cycle_repeats():
    env = Scheduled(gym.make("CartPole-v1"), MOON | {"order": "cycle"})
    assert [gravity for gravity, _ in walk(env, 60)] == [9.8, 9.8, 9.8, 1.6, 1.6, 9.8] * 10


def test_random_switching_is_seeded_and_always_switches():
    def order(seed):
        schedule = regimes(*((name, 1, {}) for name in "abc"), order="random", seed=seed)
        env = Scheduled(gym.make("CartPole-v1"), schedule)
        return "".join(info["regime"] for _, info in walk(env, 60))

    assert order(1) == order(1) != order(2)
    assert {order(1)[at : at + 2] for at in range(59)} == {"ab", "ac", "ba", "bc", "ca", "cb"}


@pytest.mark.parametrize(
    ("drift", "expected"),
    [
        ({"ramp": [10, 18]}, [10, 12, 14, 16, 18, 18, 18]),
        ({"ramp": [10, 18], "every": 2}, [10, 10, 14, 14, 18, 18, 18]),
        ({"sine": [5, 15], "period": 4}, [10, 15, 10, 5, 10, 15, 10]),
    ],
)
def test_a_parameter_drifts_and_the_trace_records_what_was_applied(tmp_path, drift, expected):
    schedule = regimes(("a", 5, {"gravity": drift}))
    with Recorded(Scheduled(gym.make("CartPole-v1"), schedule), tmp_path / "t.jsonl") as env:
        in_force = [gravity for gravity, _ in walk(env, 7)]
    assert in_force == pytest.approx(expected)
    applied = {s["step"]: s["applied"]["gravity"] for s in read(env.trace_path) if "applied" in s}
    assert applied == {n: g for n, g in enumerate(in_force) if n == 0 or g != in_force[n - 1]}


def test_a_parameter_that_rebuilds_the_world_cannot_drift():
    with pytest.raises(InvalidInput, match="success_rate: this parameter cannot drift"):
        Scheduled(gym.make("FrozenLake-v1"), regimes(("a", 5, {"success_rate": {"ramp": [0, 1]}})))


def test_a_rebuilding_shift_truncates_and_must_be_followed_by_a_reset():
    env = Scheduled(gym.make("FrozenLake-v1"), LAKES)
    env.reset(seed=0)
    assert [env.step(2)[:4] for _ in range(2)] == [(1, 0, False, False), (2, 0, False, True)]
    with pytest.raises(InvalidInput, match="call reset"):
        env.step(2)
    env.reset()
    assert env.step(2)[4]["prob"] == pytest.approx(1 / 3)


def test_a_same_step_batch_keeps_the_old_worlds_final_observations():
    lakes = gym.make_vec("FrozenLake-v1", 2, "sync", {"autoreset_mode": AutoresetMode.SAME_STEP})
    envs = Scheduled(lakes, LAKES)
    envs.reset(seed=0)
    envs.step(np.array([2, 2]))
    observations, _, terminated, truncated, info = envs.step(np.array([2, 1]))
    assert (terminated.tolist(), truncated.tolist()) == ([False, True], [True, True])
    assert (info["final_obs"].tolist(), observations.tolist()) == ([2, 5], [0, 0])
    assert envs.step(np.array([0, 0]))[4]["prob"] == pytest.approx([1 / 3] * 2)


def test_a_batch_shifts_together_and_each_world_gets_its_own_lines(tmp_path):
    envs = Recorded(Scheduled(cartpoles(AutoresetMode.SAME_STEP), MOON), tmp_path / "t.jsonl")
    envs.reset(seed=0)
    ended = [envs.step(np.array([0, 1, step % 2]))[2].tolist() for step in range(14)]
    envs.close()
    steps = [line for line in read(envs.trace_path) if "env" in line]
    assert [line["terminated"] for line in steps] == sum(ended, [])  # noqa: RUF017
    assert [line["regime"] for line in steps] == ["earth"] * 9 + ["moon"] * 6 + ["home"] * 27
    assert [line["episode"] for line in steps[-3:]] == [1, 1, 0]


def test_a_batch_that_cannot_be_configured_is_refused():
    envs = cartpoles(AutoresetMode.SAME_STEP, "async")
    with pytest.raises(InvalidInput, match="cannot change its worlds"):
        Scheduled(envs, MOON)
    envs.close()


def test_an_env_takes_only_one_schedule():
    with pytest.raises(InvalidInput, match="already has a schedule"):
        Scheduled(Scheduled(gym.make("CartPole-v1"), MOON), MOON)


@pytest.mark.filterwarnings("ignore")
def test_a_scheduled_env_passes_gymnasiums_checker():
    schedule = regimes(("earth", 1000, {}), ("moon", 2, {}))
    check_env(Scheduled(gym.make("CartPole-v1"), schedule), skip_render_check=True)


def test_a_script_that_never_closes_its_env_still_gets_its_whole_trace(tmp_path):
    script = (
        "import gymnasium; from worldbridge.continual import Recorded\n"
        "env = Recorded(gymnasium.make('CartPole-v1'), 't.jsonl', name='mine', seed=3)\n"
        "env.reset(); env.step(0); env.reset(); env.step(0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    header, *steps = read(tmp_path / "t.jsonl")
    assert header["config"]["run"] == {"name": "mine", "seed": 3}
    assert [(line["step"], line["episode"]) for line in steps] == [(0, 0), (1, 1)]


def test_ones_own_loop_can_probe_without_touching_its_random_numbers():
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    schedule = regimes(("short", 1, {"length": 0.1}), ("long", 1, {"length": 5.0}))

    def act(observation):
        return (random.getrandbits(1) + np.random.randint(2)) % 2

    scores = probe(act, lambda: gym.make("CartPole-v1"), schedule, steps=400)
    assert scores["long"]["mean_return"] > 2 * scores["short"]["mean_return"]
    assert scores == probe(act, lambda: gym.make("CartPole-v1"), schedule, steps=400)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


@pytest.mark.parametrize(("wrapper", "setting"), [(Scheduled, MOON), (Rewarded, {"pay": 2})])
def test_a_wrapper_whose_changes_the_trace_would_miss_is_refused(tmp_path, wrapper, setting):
    def recorded():
        return gym.Wrapper(Recorded(gym.make("CartPole-v1"), tmp_path / "trace.jsonl"))

    batch = Recorded(cartpoles(AutoresetMode.SAME_STEP), tmp_path / "batch.jsonl")
    each = gym.vector.SyncVectorEnv([recorded], autoreset_mode=AutoresetMode.SAME_STEP)
    for env in (recorded(), batch, each):
        with pytest.raises(InvalidInput, match=rf"Recorded\({wrapper.__name__}\(env"):
            wrapper(env, setting)
        env.close()


def test_an_integer_parameter_is_said_to_be_unable_to_drift():
    env = gym.make("CartPole-v1")
    env.unwrapped.parameters = {"goal": 6}
    with pytest.raises(InvalidInput, match=r"goal.*drift needs a real-valued parameter"):
        Scheduled(env, regimes(("a", 5, {"goal": {"ramp": [0, 4]}})))


def test_each_wrapper_is_its_own_class_around_either_kind_of_env(tmp_path):
    for make, kind in [
        (lambda: gym.make("CartPole-v1"), gym.Wrapper),
        (lambda: cartpoles(AutoresetMode.NEXT_STEP), gym.vector.VectorWrapper),
    ]:
        for wrapper, setting in [
            (Scheduled, MOON),
            (Rewarded, {"a": 1}),
            (Recorded, tmp_path / "t"),
        ]:
            with wrapper(make(), setting) as env:
                assert (isinstance(env, wrapper), isinstance(env, kind)) == (True, True)
                assert isinstance(env, gym.Env) == (kind is gym.Wrapper)


def test_a_scheduled_env_can_be_copied_and_made_again_from_its_spec():
    env = Scheduled(gym.make("CartPole-v1"), regimes(("a", 1, {}), ("b", 1, {})))
    assert [info["regime"] for _, info in walk(gym.make(env.spec), 2)] == ["a", "b"]
    assert pickle.loads(pickle.dumps(type(env))) is type(env)


def test_a_launched_batch_is_scheduled_and_recorded_with_every_default(tmp_path):
    schedule = regimes(("earth", 40, {}), ("heavy", 40, {"gravity": 30.0}))
    launched = worldbridge.launch_vector("CartPole-v1", 3)
    with Recorded(Scheduled(launched, schedule), tmp_path / "t.jsonl", name="t") as envs:
        envs.reset(seed=0)
        results = [envs.step(np.zeros(3, int)) for _ in range(80)]
        assert launched.get_data(["gravity"]) == [{"gravity": 30}] * 3
    assert [result[4]["regime"][0] for result in results] == ["earth"] * 40 + ["heavy"] * 40
    for world in range(3):
        lines = [line for line in read(envs.trace_path) if line.get("env") == world]
        # CartPole pays 1 for each step, and nothing for one that is spent on a reset.
        assert [line["step"] for line in lines] == list(
            range(int(sum(r[1][world] for r in results)))
        )
        assert {line["reward"] for line in lines} == {1}
    assert score_traces(envs.trace_path).warnings == []


def test_a_next_step_batch_spends_a_step_on_the_reset_that_rebuilds_it():
    envs = Scheduled(gym.make_vec("FrozenLake-v1", 2, "sync"), LAKES)
    envs.reset(seed=0)
    results = [envs.step(np.array([2, 2])) for _ in range(4)]
    assert [(r[0].tolist(), r[3].tolist()) for r in results[1:3]] == [
        ([2, 2], [True, True]),
        ([0, 0], [False, False]),
    ]
    assert results[3][4]["prob"] == pytest.approx([1 / 3] * 2)


def test_a_world_that_ends_with_its_regime_is_recorded_under_that_regime(tmp_path):
    def make():
        return Scheduled(gym.wrappers.TimeLimit(gym.make("CartPole-v1"), 3), MOON)

    batch = gym.vector.SyncVectorEnv([make] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
    with Recorded(batch, tmp_path / "t.jsonl") as envs:
        envs.reset(seed=0)
        for _ in range(4):
            envs.step(np.zeros(2, int))
    labels = [line["regime"] for line in read(envs.trace_path) if "env" in line]
    assert labels == ["earth"] * 6 + ["moon"] * 2


RECORDING = """import os, sys, gymnasium
from worldbridge.continual import Recorded
env = Recorded(gymnasium.make("Pendulum-v1"), "t.jsonl", name="mine", seed=0)
def train(steps, ending):
    env.reset()
    for _ in range(steps):
        env.step([0.0])
    env.recorder.trace.flush()
    ending()
def fail(error):
    raise error
"""


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("with env: train(5, lambda: fail(ValueError()))", "failed"),
        ("with env: train(5, lambda: fail(KeyboardInterrupt()))", "interrupted"),
        ("with env: train(5, lambda: sys.exit(3))", "failed"),
        ("try: train(5, lambda: 1 / 0)\nfinally: env.close()", "failed"),
        ("try: train(5, lambda: env.step(None))\nexcept Exception: pass\nenv.close()", "failed"),
        ("train(5, lambda: 1 / 0)", "failed"),
        ("train(5, lambda: os._exit(9))", None),
    ],
)
def test_a_recording_that_was_cut_short_says_so_and_displaces_no_whole_one(
    tmp_path, script, status
):
    for body in ("with env: train(50, sys.exit)", script):
        subprocess.run([sys.executable, "-c", RECORDING + body], cwd=tmp_path, capture_output=True)
    assert read(tmp_path / "t.jsonl")[-1]["status"] == "finished"
    assert read(tmp_path / "t-2.jsonl")[-1].get("status") == status
    columns = {each.title: each.runs[0].steps for each in score_traces(tmp_path).columns}
    assert columns == {"mine": 50, "mine (ended early)": 5}
