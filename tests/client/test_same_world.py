"""What works on an env in this process works on its launch, with the same values."""

import contextlib
import copy
import datetime
import enum
import pickle
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

import worldbridge
from tests.plain_server import plain_server
from tests.processes import eventually
from tests.worlds import TROUBLE, Echo, Relay, Troubled
from worldbridge import InvalidInput, SimulatorError, SimulatorTimeout


class Weather(enum.Enum):
    RAIN = "rain"


class Widening(Echo):
    """Its actions' bounds grow with each episode."""

    def __init__(self):
        super().__init__(spaces.Box(-1, 1, (1,)))

    def reset(self, **keywords):
        self.action_space = spaces.Box(-1, self.action_space.high + 1)
        return super().reset(**keywords)

    def add(self, first, second=0):
        return self.steps + first + second


class Vanishing(Relay):
    """Gives no last observation to an agent that leaves."""

    state_space = spaces.Discrete(9)

    def step(self, actions):
        observations, *rest = super().step(actions)
        return {name: observations[name] for name in self.agents}, *rest

    def state(self):
        return self.steps


def ten_steps(env):
    return [env.reset(seed=0), *(env.step(step % 2) for step in range(10))]


def test_an_attribute_that_is_set_has_its_effect(lane):
    here = gym.make("CartPole-v1")
    with worldbridge.launch("CartPole-v1", lane=lane) as there:
        for env in (here, there):
            assert env.set_wrapper_attr("gravity", 30.0)
            assert not env.set_wrapper_attr("gravty", 30.0, force=False)
            env.unwrapped.force_mag = 3.0
            assert env.has_wrapper_attr("_max_episode_steps")
            assert not env.has_wrapper_attr("gravty")
        assert data_equivalence(ten_steps(there), ten_steps(here), exact=True)
        assert np.array_equal(there.unwrapped.state, here.unwrapped.state)
        with pytest.raises(AttributeError, match="Did you mean 'gravity'"):
            there.get_wrapper_attr("gravty")
        with pytest.raises(ValueError, match="read-only"):
            there.unwrapped.state[0] = 0


def test_a_worlds_own_names_and_properties_are_its_own():
    class Road(Echo):
        lane, reads = 3, 0

        @property
        def ticket(self):
            self.reads += 1
            return self.reads

    with worldbridge.launch(Road) as env:
        assert env.set_wrapper_attr("lane", 2)
        assert (env.get_wrapper_attr("lane"), env.get_wrapper_attr("ticket")) == (2, 1)
        with pytest.raises(InvalidInput, match="within the factory"):
            env.set_wrapper_attr("hook", print)


def test_a_server_offers_only_what_it_exposes():
    with (
        worldbridge.serve(Troubled, expose=["pid"], key="hunter2", token="a" * 20) as server,
        worldbridge.connect(server.address, token="a" * 20) as env,
    ):
        assert env.set_wrapper_attr("pid", 7)
        assert env.reset()[1] == {"pid": 7}
        assert not env.has_wrapper_attr("key")
        for use in (partial(env.get_wrapper_attr, "key"), partial(setattr, env, "key", print)):
            with pytest.raises(AttributeError, match="--expose key"):
                use()
        env.note = "The world has no such attribute."
        assert env.note
        assert b"a" * 20 not in pickle.dumps(env)
        with copy.deepcopy(env) as again:
            assert again.reset()[1] != {"pid": 7}


def test_a_token_stays_out_of_the_spec():
    with worldbridge.serve("FrozenLake-v1", token="a" * 20, map_name="8x8") as server:
        remote = partial(gym.make, "worldbridge/Remote-v0", address=server.address)
        with remote(token="a" * 20) as env, gym.make(env.spec) as again:
            assert "a" * 20 not in repr(env.spec)
            assert "8x8" not in repr(env.spec)
            assert again.observation_space.n == 64


def test_a_world_in_another_language_has_no_attributes_to_pretend_with():
    with plain_server() as address, worldbridge.connect(address) as env:
        assert not env.has_wrapper_attr("speed")
        with pytest.raises(AttributeError, match="Use configure"):
            env.set_wrapper_attr("speed", 2.0)


def test_an_env_describes_itself_as_it_does_in_process(lane):
    make = partial(gym.make, "FrozenLake-v1", render_mode="ansi", max_episode_steps=7)
    here = make()
    with worldbridge.launch(make, lane=lane) as there:
        assert (there.spec, there.render_mode) == (here.spec, "ansi")
        for env in (here, there):
            env.reset(seed=2**100)
        assert (there.np_random_seed, there.render()) == (2**100, here.render())


def test_spaces_and_their_generators_are_the_worlds_present_ones(lane):
    here = Widening()
    with worldbridge.launch(Widening, lane=lane) as there:
        for seed in (0, 1):
            for env in (here, there):
                env.reset(seed=seed)
            assert there.action_space == here.action_space
            assert there.observation_space.sample() == here.observation_space.sample()
        assert there.unwrapped.add(1, second=2) == here.add(1, second=2)


def test_an_ordinary_info_arrives_as_it_was(lane):
    info = {"day": datetime.date(2020, 2, 29), "sky": Weather.RAIN, "seen": {1, 2}, "at": Path("a")}
    with worldbridge.launch(Echo, lane=lane) as env:
        assert env.reset(options=info)[1] == info
        zoned = datetime.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1)
        for value in (np.ma.array([1, 2], mask=[0, 1]), zoned, Counter("aab"), np.dtype(">i2")):
            assert repr(env.reset(options={"it": value})[1]["it"]) == repr(value)
        names = env.reset(options={"names": np.array(["ab", "c"])})[1]["names"]
        assert (names.dtype, names.tolist()) == ("<U2", ["ab", "c"])


def test_a_batch_takes_a_factory_options_and_attributes_for_each_world(lane):
    factories = [partial(gym.make, "Pendulum-v1", g=g) for g in (1.0, 5.0, 9.0)]
    here = gym.vector.SyncVectorEnv(factories)
    with contextlib.closing(worldbridge.launch_vector(factories, workers=2, lane=lane)) as there:
        seen = []
        for envs in (here, there):
            envs.set_attr("m", [1.0, 2.0, 3.0])
            first = envs.reset(seed=[4, 5, 2**70])
            step = envs.step(np.ones((3, 1), np.float32))
            seen.append([first, step, envs.get_attr("g"), envs.np_random_seed])
        assert data_equivalence(*seen, exact=True)
        there.reset_async(options=[{"x_init": 0, "y_init": 0}, None, None])
        assert [row[0] == 1 for row in there.reset_wait()[0]] == [True, False, False]


def test_a_batch_takes_the_keywords_of_make_vec():
    keywords = {
        "vectorization_mode": "async",
        "vector_kwargs": {"autoreset_mode": "SameStep", "copy": False},
        "max_episode_steps": 1,
    }
    with contextlib.closing(worldbridge.launch_vector("CartPole-v1", 2, **keywords)) as envs:
        envs.reset(seed=0)
        assert "final_obs" in envs.step([0, 0])[4]


def test_a_wait_keeps_its_own_timeout():
    with contextlib.closing(worldbridge.launch_vector(Troubled, 1)) as envs:
        envs.reset()
        envs.step_async([TROUBLE["sleep"]])
        with pytest.raises(SimulatorTimeout, match=r"0\.1 s"):
            envs.step_wait(timeout=0.1)


def test_an_agent_that_leaves_unobserved_keeps_its_reward(lane):
    here, seen = Vanishing(alike=True), []
    with worldbridge.launch_parallel(Vanishing, alike=True, lane=lane) as there:
        for env in (here, there):
            env.reset(seed=0)
            steps = [env.step(dict.fromkeys(env.agents, 2)) for _ in range(2)]
            seen.append([steps, env.state()])
        assert data_equivalence(*seen, exact=True)
        assert there.state_space == here.state_space


def test_a_scripts_own_id_can_be_launched_and_no_import_hook_is_left(tmp_path):
    script = """
import sys
import gymnasium as gym
hooks = list(sys.meta_path)
import worldbridge
assert sys.meta_path == hooks

class Mine(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(9)
    def __init__(self, start): self.start = start
    def reset(self, *, seed=None, options=None): return self.start, {}

gym.register("Mine-v0", Mine, kwargs={"start": 7})
print(worldbridge.launch("Mine-v0").reset()[0])
"""
    (tmp_path / "mine.py").write_text(script)
    assert subprocess.check_output([sys.executable, "mine.py"], cwd=tmp_path, text=True) == "7\n"


def test_a_second_thread_is_refused_and_the_first_is_unharmed(tmp_path):
    class Waiting(Echo):
        def step(self, action):
            (tmp_path / "inside").touch()
            assert eventually((tmp_path / "go").exists)
            return super().step(action)

    with worldbridge.launch(Waiting) as env:
        env.reset(seed=0)
        results = []
        first = threading.Thread(target=lambda: results.append(env.step(2)[0]))
        first.start()
        assert eventually((tmp_path / "inside").exists)
        with pytest.raises(InvalidInput, match="one thread at a time"):
            env.step(1)
        (tmp_path / "go").touch()
        first.join()
        assert (results, env.step(1)[0]) == ([2], 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: sys.breakpointhook(), "cannot stop at a breakpoint"),
        (lambda _: np.ones(2), "makes one number of a vector reward"),
    ],
)
def test_what_a_worker_cannot_do_is_named(change, message):
    wrapper = partial(gym.wrappers.TransformReward, func=change)
    with worldbridge.launch(Echo, wrappers=[wrapper]) as env:
        env.reset()
        with pytest.raises(SimulatorError, match=message):
            env.step(0)


def test_a_game_with_no_possible_agents_is_told_to_list_them():
    def make():
        from pettingzoo import ParallelEnv

        return ParallelEnv()

    with pytest.raises(InvalidInput, match="no possible_agents"):
        worldbridge.launch_parallel(make)


def test_a_constructors_failure_shows_the_users_frames_alone():
    with pytest.raises(SimulatorError) as failure:
        worldbridge.launch(lambda: {}["level"])
    assert "test_same_world.py" in failure.value.remote_traceback
    assert "worldbridge/worlds/" not in failure.value.remote_traceback
