import subprocess
import sys
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence

import worldbridge
from tests.plain_server import plain_server
from tests.worlds import TROUBLE, Echo, Troubled, Windy, every_space
from worldbridge import InvalidInput, SimulatorError

STOCK = [
    spec.id
    for spec in gym.registry.values()
    if str(spec.entry_point).startswith(
        ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text")
    )
]


def trajectory(env, steps=300, as_given=lambda action: action):
    env.action_space.seed(0)
    moments = [env.reset(seed=3)]
    for _ in range(steps):
        observation, reward, terminated, truncated, info = env.step(
            as_given(env.action_space.sample())
        )
        moments.append((observation, float(reward), bool(terminated), bool(truncated), info))
        if terminated or truncated:
            moments.append(env.reset())
    return moments


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("world", STOCK)
def test_a_stock_env_gives_its_in_process_trajectory_on_both_lanes(world):
    expected = trajectory(gym.make(world))
    for lane in ("local", "grpc"):
        with worldbridge.launch(world, lane=lane) as env:
            assert data_equivalence(trajectory(env), expected, exact=True)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_check_env_passes(lane, worldbridge_server, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    address = worldbridge_server("CartPole-v1").address
    with gym.make("worldbridge:worldbridge/Remote-v0", address=address, lane=lane) as env:
        assert env.unwrapped.lane == lane
        check_env(env.unwrapped)


def test_the_id_is_registered_whichever_is_imported_first():
    for modules in ("worldbridge, gymnasium", "gymnasium, worldbridge"):
        code = f"import {modules}; gymnasium.spec('worldbridge/Remote-v0')"
        assert subprocess.run([sys.executable, "-Werror", "-c", code]).returncode == 0


@pytest.mark.parametrize("frames", ["default", "tcp"])
def test_every_space_and_a_nested_info_round_trip(lane, frames, monkeypatch):
    monkeypatch.setenv("WORLDBRIDGE_FRAMES", frames)
    space = spaces.Dict(list(every_space().items()))
    info = {"b": [1, 2.5, None, (True, b"\0", np.float32(3))], "a": {7: np.eye(2, dtype=np.int8)}}
    with worldbridge.launch(Echo, space=space, lane=lane) as env:
        assert (env.action_space, list(env.action_space)) == (space, list(space))
        assert data_equivalence(env.reset(options=info)[1], info, exact=True)
        space.seed(0)
        for action in [space.sample() for _ in range(20)]:
            assert data_equivalence(env.step(action)[0], action, exact=True)


def test_ordinary_action_forms_work_as_they_do_in_process(lane):
    with worldbridge.launch("Pendulum-v1", lane=lane) as env:
        for form in (
            lambda a: a.astype(np.float64) / 3,
            lambda a: [float(a[0]) / 3],
            lambda a: [1],
        ):
            expected = trajectory(gym.make("Pendulum-v1"), 20, form)
            assert data_equivalence(trajectory(env, 20, form), expected, exact=True)


def test_a_python_world_gets_any_action_as_it_was_given(lane):
    space = spaces.Dict(turn=spaces.Discrete(3), push=spaces.Box(0, 9, (2,), np.uint8))
    good = {"turn": 1, "push": [1, 2]}
    odd = [{"turn": value} for value in (1.0, 3, -1, "1", [1], None, np.array([1]), 2**70)]
    odd += [{"push": value} for value in ([1], [[1, 2]], [1.5, 2], [1, 256], "ab", [1, [2]], 1)]
    with worldbridge.launch(Echo, space=space, lane=lane) as env:
        env.reset(seed=0)
        for action in (*(good | change for change in odd), {"turn": 1}, good | {"jump": 1}, 1):
            assert data_equivalence(env.step(action)[0], action, exact=True)
        with pytest.raises(InvalidInput, match=r"the action\['turn'\] must be"):
            env.step(good | {"turn": object()})


def test_a_wrong_action_never_reaches_a_world_in_another_language():
    with plain_server() as address, worldbridge.connect(address) as env:
        env.reset(seed=0)
        for action in (1.0, 2, -1, "1", [1], None, np.array([1]), 2**70):
            with pytest.raises(InvalidInput, match="the action must be"):
                env.step(action)
        assert env.get_data(["steps"]) == {"steps": 0}


@pytest.mark.parametrize("size", [1, 100_000])
def test_an_observation_is_the_callers_to_keep_and_change(lane, size):
    with worldbridge.launch(Troubled, size=size, lane=lane) as env:
        env.reset()
        first = env.step(0)[0]
        first += 10
        second = env.step(0)[0]
    assert (set(first), set(second)) == ({11}, {2})


def test_a_frame_of_100_megabytes_passes_and_the_limit_is_named(lane):
    space = spaces.Sequence(spaces.Text(1))
    with worldbridge.launch(Echo, space=space, lane=lane) as env:
        env.reset()
        frame = ("x" * 100_000_000,)
        assert env.step(frame)[0] == frame
        with pytest.raises(InvalidInput, match="limit of 256 MiB"):
            env.step(frame * 3)
        assert env.step(("y",))[0] == ("y",)


def test_a_world_that_fails_says_how_and_the_session_lives_on(lane):
    failures = {
        "raise": r"(?s)raised ZeroDivisionError in step: the pole fell.*worlds.py\", line \d+",
        "exit": "raised SystemExit",
        "bad_info": r"\['deep'\]\[0\]\['thing'\] is of type object",
        "old_gym": "the old Gym returns four values",
        "bad_reward": "a reward must be one number",
    }
    with worldbridge.launch(Troubled, lane=lane) as env:
        for trouble, message in failures.items():
            env.reset()
            with pytest.raises(SimulatorError, match=message):
                env.step(TROUBLE[trouble])
        env.reset()
        assert env.step(0)[0] == [1]


def test_configure_data_and_state_reach_the_world(lane):
    with worldbridge.launch(Windy, wind=1.0, lane=lane) as env:
        env.reset(seed=0)
        assert env.configure({"wind": 100.0}, check_only=True).applied["wind"] == 100
        assert env.step(0)[0] < 2
        assert not env.configure({"wind": 100}).needs_reset
        state, ahead = env.get_state(), env.step(0)[0]
        assert env.get_data(["position"]) == {"position": ahead[0]}
        assert ahead > 90
        env.set_state(state)
        assert env.step(0)[0] == ahead
        assert env.configure({}).applied == env.parameters == {"wind": 1.0, "width": 1}
        with pytest.raises(InvalidInput, match="Did you mean 'position'"):
            env.get_data(["positon"])


def test_render_gives_the_in_process_picture(lane):
    local = gym.make("CartPole-v1", render_mode="rgb_array")
    with worldbridge.launch("CartPole-v1", render_mode="rgb_array", lane=lane) as env:
        env.reset(seed=0)
        local.reset(seed=0)
        assert np.array_equal(env.render(), local.render())
        assert env.metadata["render_fps"] == 50


def test_close_waits_for_the_world_to_close(lane, tmp_path):
    env = worldbridge.launch(Troubled, closed_marker=str(tmp_path / "closed"), lane=lane)
    env.close()
    env.close()
    assert (tmp_path / "closed").exists()
    with pytest.raises(worldbridge.ConnectionFailed, match="closed"):
        env.reset()


def test_the_local_lane_works_on_a_python_built_without_memfd(monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    with worldbridge.launch(Troubled, size=100_000, lane="local") as env:
        assert env.step(0)[0].sum() == 100_000


def test_launch_takes_a_lambda_and_a_setting_named_like_its_own():
    with worldbridge.launch(lambda lane: Windy(lane), kwargs={"lane": 4.0}) as env:
        assert (env.lane, env.parameters["wind"]) == ("local", 4.0)


@pytest.mark.parametrize(
    ("world", "options", "error", "message"),
    [
        ("CartPol-v1", {}, InvalidInput, "Did you mean 'CartPole-v1'"),
        ("CartPole-v1", {"render_mode": "rgb"}, InvalidInput, "no render mode 'rgb'"),
        ("CartPole-v1", {"lane": "gprc"}, InvalidInput, "Did you mean 'grpc'"),
        ("CartPole-v1", {"timeout": None}, InvalidInput, "timeout is seconds"),
        ("CartPole-v1", {"python": "no-such-python"}, InvalidInput, "must name an interpreter"),
        (partial(Echo, threading.Lock()), {}, InvalidInput, "cannot be handed"),
        (lambda: 1 / 0, {}, SimulatorError, "raised ZeroDivisionError in open"),
        ("tests.worlds:Relay", {}, InvalidInput, "launch_parallel"),
    ],
)
def test_a_launch_that_cannot_work_says_why(world, options, error, message):
    with pytest.raises(error, match=message):
        worldbridge.launch(world, **options)


def test_an_interpreter_without_worldbridge_is_told_how_to_get_it(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(InvalidInput, match="has no worldbridge"):
        worldbridge.launch("CartPole-v1", python=tmp_path / "bin/python")
