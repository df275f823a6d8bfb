"""Wrappers are part of a world: built with it, rebuilt with it, and able to bring parameters."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

import worldbridge
from tests.train.runner_worlds import Pair
from tests.train.stacks import Bonus, Scale
from worldbridge import InvalidInput, SimulatorError
from worldbridge.continual import Scheduled
from worldbridge.protocol.values import encode_value
from worldbridge.worlds.making import make_world
from worldbridge.worlds.saved_values import to_saved
from worldbridge.worlds.spec import seeding_worlds

STICKY = {"name": "gymnasium.wrappers:StickyAction", "kwargs": {"repeat_action_probability": 0.5}}


class Pays(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, size=1, meeting=None):
        self.reward, self.meeting = 1.0, meeting

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        if self.meeting and action:
            raise RuntimeError("told to fail")
        if self.meeting:  # Returns only once another world is within its step too.
            Path(self.meeting, str(os.getpid())).touch()
            while len(list(Path(self.meeting).iterdir())) < 2:
                time.sleep(0.01)
        return 0, self.reward, False, False, {}


class Raise(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        env.unwrapped.reward = 5.0


class Where(gym.Wrapper):
    def reset(self, **keywords):
        return self.env.reset(**keywords)[0], {"pid": os.getpid()}


class Heavy(gym.Wrapper):
    parameters = {"gravity": 1.0}  # noqa: RUF012

    def configure(self, parameters):
        pass


def play(env, steps=60):
    env.action_space.seed(0)
    seen = [env.reset(seed=3)]
    for _ in range(steps):
        seen.append(env.step(env.action_space.sample()))
        if not hasattr(env, "num_envs") and (seen[-1][2] or seen[-1][3]):
            seen.append(env.reset())
    env.close()
    return [encode_value(to_saved(each[:-1])) for each in seen]


def by_hand():
    return wrappers.NormalizeObservation(wrappers.StickyAction(gym.make("CartPole-v1"), 0.5))


def test_a_wrapped_world_is_the_same_launched_served_or_wrapped_in_the_client():
    stack, expected = [STICKY, wrappers.NormalizeObservation], play(by_hand())
    assert play(worldbridge.launch("CartPole-v1", wrappers=stack)) == expected
    with worldbridge.serve("CartPole-v1", wrappers=stack[:1]) as server:
        assert play(worldbridge.connect(server.address, wrappers=stack[1:])) == expected
    with worldbridge.serve("CartPole-v1") as server:
        assert play(worldbridge.connect(server.address, wrappers=stack)) == expected


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_wrapped_batch_is_the_same_launched_or_wrapped_in_the_client(mode):
    options = {"wrappers": [STICKY, wrappers.NormalizeObservation], "autoreset_mode": mode}
    expected = play(SyncVectorEnv([by_hand] * 3, autoreset_mode=mode))
    assert play(worldbridge.launch_vector("CartPole-v1", 3, **options)) == expected
    with worldbridge.serve("CartPole-v1") as server:
        assert play(worldbridge.connect_vector(server.address, 3, **options)) == expected


def test_a_launched_batch_keeps_its_wrappers_in_its_workers():
    envs = worldbridge.launch_vector(Pays, 6, workers=2, wrappers=[Where])
    homes = set(envs.reset()[1]["pid"])
    envs.close()
    assert len(homes) == 2
    assert os.getpid() not in homes


def test_worlds_with_wrappers_in_the_client_step_side_by_side(tmp_path):
    with worldbridge.serve(Pays, meeting=str(tmp_path)) as server:
        envs = worldbridge.connect_vector(server.address, 2, wrappers=[Where], timeout=20)
        assert set(envs.reset()[1]["pid"]) == {os.getpid()}
        assert envs.step(np.zeros(2, int))[1].tolist() == [1, 1]
        with pytest.raises(SimulatorError, match="told to fail"):
            envs.step(np.array([1, 0]))
        envs.reset()
        assert envs.step(np.zeros(2, int))[1].tolist() == [1, 1]
        envs.close()


def test_atari_preprocessing_works_in_a_launch():
    name, stack = "ale_py:ALE/Pong-v5", [wrappers.AtariPreprocessing]
    launched = worldbridge.launch(name, frameskip=1, wrappers=stack)
    assert launched.observation_space.shape == (84, 84)
    assert play(launched, 20) == play(stack[0](gym.make(name, frameskip=1)), 20)


def test_a_world_of_several_agents_takes_wrappers():
    def one_step_each(env):
        env.lifetimes = dict.fromkeys("ab", 1)
        return env

    with worldbridge.launch_parallel(Pair, wrappers=[one_step_each]) as game:
        game.reset()
        assert game.step({"a": 0, "b": 0})[2] == {"a": True, "b": True}


def test_what_a_wrapper_set_up_holds_after_a_rebuild():
    env = make_world(Pays, {}, [Raise])
    env.reset()
    assert env.configure({"size": 2}).needs_reset
    env.reset()
    assert env.step(0)[1] == 5


def test_what_ones_own_wrapper_set_up_holds_after_a_scheduled_rebuild():
    regimes = [{"regime_id": f"{size}", "duration_steps": 1, "size": size} for size in (2, 3)]
    spec = gym.envs.registration.EnvSpec("Pays-v0", Pays)
    env, rewards = Scheduled(Raise(gym.make(spec)), {"regimes": regimes}), []
    for _ in regimes:
        env.reset()
        rewards.append(env.step(0)[1])
    assert rewards == [5, 5]


def test_running_statistics_outlast_a_rebuild():
    env = make_world("CartPole-v1", {}, [wrappers.NormalizeObservation])
    env.reset(seed=0)
    env.step(0)
    before = env.env
    env.configure({"sutton_barto_reward": True})
    env.reset()
    assert env.env is not before
    assert round(env.env.obs_rms.count) == 3


@pytest.mark.parametrize("in_client", [False, True])
def test_wrappers_bring_parameters_beside_the_worlds_own(in_client):
    stack = [Bonus, Scale]
    with worldbridge.serve("CartPole-v1", wrappers=[] if in_client else stack) as server:
        env = worldbridge.connect(server.address, wrappers=stack if in_client else [])
        assert env.parameters.keys() >= {"bonus", "scale", "gravity"}
        assert not env.configure({"bonus": 2, "gravity": 3}).needs_reset
        env.reset(seed=0)
        assert env.step(0)[1] == 3
        answer = env.configure({"bonus": 1, "scale": 4, "gravity": 3})
        assert (answer.needs_reset, answer.applied["gravity"]) == (True, 3)
        env.reset()
        assert env.step(0)[1] == 8
        with pytest.raises(InvalidInput, match="Did you mean 'bonus'"):
            env.configure({"bonsu": 1})
        env.close()


def test_a_name_that_a_wrapper_shares_with_its_env_is_refused_when_it_is_set():
    env = make_world("CartPole-v1", {}, [Heavy])
    env.configure({"length": 1.0})
    with pytest.raises(InvalidInput, match="both of a wrapper and of what it wraps"):
        env.configure({"gravity": 3.0})


def test_a_server_hides_the_keywords_of_a_world_that_brings_its_own_schedule():
    env = make_world("tests.train.stacks:scheduled_cartpole", exposed=())
    assert "gravity" in env.parameters
    assert "sutton_barto_reward" not in env.parameters
    with pytest.raises(InvalidInput, match="--expose"):
        env.get_data(["x_threshold"])


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (Bonus, "is a list"),
        ([3], "a wrapper is a class or function"),
        (["gymnasium.wrappers:TimeLimt"], "Did you mean 'TimeLimit'"),
        (["gymnasium.wrappers:TimeLimit"], "TimeLimit cannot be built.*max_episode_steps"),
        ([lambda env: None], "made None"),
    ],
)
def test_a_wrong_wrapper_is_refused_with_the_way_out(stack, message):
    with pytest.raises(InvalidInput, match=message):
        worldbridge.launch("CartPole-v1", wrappers=stack)


class Centre(gym.RewardWrapper):
    """A hand-written normaliser with no `get_state`, and a parameter."""

    parameters = {"offset": 0.0}  # noqa: RUF012

    def __init__(self, env):
        super().__init__(env)
        self.total, self.offset = 0.0, 0.0

    def configure(self, parameters):
        self.offset = parameters["offset"]

    def reward(self, reward):
        self.total += reward
        return self.total + self.offset


def test_a_plain_wrappers_numbers_pass_to_another_world_and_its_parameters_do_not():
    trained, probed = (make_world(Pays, {}, [Centre]) for _ in range(2))
    trained.configure({"offset": 100.0})
    trained.reset()
    assert [trained.step(0)[1] for _ in range(2)] == [101, 102]
    probed.set_wrapper_states(trained.get_wrapper_states())
    probed.reset()
    assert probed.step(0)[1] == 3


def test_what_a_constructor_draws_with_no_seed_repeats_within_a_run():
    def lake(seed):
        with seeding_worlds([seed]):
            return make_world("FrozenLake-v1", {"map_name": None}).unwrapped.desc.tolist()

    assert lake(1) == lake(1) != lake(2)
