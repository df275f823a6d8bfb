"""Steps in place give what messages give, and what they return stays the caller's."""

import contextlib
import itertools
import mmap
import os
import signal
import tempfile
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import worldbridge
from tests.processes import script
from tests.worlds import TROUBLE, Troubled
from worldbridge import BridgeError, SimulatorDied

LARGE = 8192


class Fickle(gym.Env):
    """Counts in an array that it reuses, in a form that its options choose for each moment.

    Its info says what type its action had, at every third step.
    """

    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, size=LARGE):
        self.observation_space = spaces.Box(0, np.inf, (size,))
        self.count, self.forms, self.moments = np.zeros(size, np.float32), [], 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if options:
            self.forms, self.moments = options["forms"], 0
        self.count[:], self.steps = self.np_random.integers(100), 0
        return self._observe(), {"fresh": True} if self.moments % 2 else {}

    def step(self, action):
        self.count += 1
        self.steps += 1
        info = {} if self.steps % 3 else {"type": str(np.asarray(action).dtype)}
        ends = self.np_random.random(2) < 0.15
        return self._observe(), np.sum(action), ends[0], bool(ends[1]), info

    def _observe(self):
        self.moments += 1
        form = self.forms[self.moments % len(self.forms)] if self.forms else "own"
        return {
            "own": self.count,
            "wide": self.count.astype(np.float64) / 3,
            "strided": np.repeat(self.count, 2)[::2],
            "complex": self.count * 1j,
            "short": self.count[:1],
        }[form]


FORMS = ["own", "own", "wide", "own", "strided"]


def actions_in_every_form(*rows):
    values = np.random.default_rng(0).uniform(-1, 1, (40, *rows, 2))
    forms = [np.float32, np.float64, np.float16, np.int8, np.ndarray.tolist, np.asfortranarray]
    return [forms[index % len(forms)](each) for index, each in enumerate(values)]


@pytest.mark.parametrize("size", [3, LARGE])
def test_one_world_gets_and_gives_each_value_in_its_own_form(size):
    def run(env):
        moments = [env.reset(seed=0, options={"forms": [*FORMS, "short", "complex"]})]
        for action in actions_in_every_form():
            observation, reward, terminated, truncated, info = env.step(action)
            moments.append((observation.copy(), float(reward), bool(terminated), truncated, info))
            if terminated or truncated:
                observation, info = env.reset()
                moments.append((observation.copy(), info))
        return moments[1:]

    with worldbridge.launch(Fickle, size=size, lane="local") as env:
        assert data_equivalence(run(env), run(Fickle(size)), exact=True)


class Copying(gym.ObservationWrapper):
    def observation(self, observation):
        return observation.copy()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_batch_is_sync_vector_envs_though_its_caller_writes_to_what_it_got(lane, mode):
    def run(envs):
        moments = [envs.reset(seed=0, options={"forms": FORMS})]
        for index, actions in enumerate(actions_in_every_form(5)):
            observations, *rest = envs.step(actions)
            moments.append((observations.copy(), *rest))
            observations[:] = -1
            if index % 4 == 0:
                moments.append(envs.reset(options={"reset_mask": np.arange(5) == index % 5}))
        return moments

    expected = run(SyncVectorEnv([lambda: Copying(Fickle())] * 5, autoreset_mode=mode))
    envs = worldbridge.launch_vector(Fickle, 5, workers=2, autoreset_mode=mode, lane=lane)
    with contextlib.closing(envs):
        assert data_equivalence(run(envs), expected, exact=True)


def test_a_batch_that_cannot_be_made_is_the_same_error_on_both_lanes(worldbridge_server):
    def errors(lane):
        envs = worldbridge.connect_vector(address, 2, workers=1, lane=lane)
        with contextlib.closing(envs):
            for trouble in ("bad_shape", "bad_info", "bad_reward", "old_gym", "raise"):
                envs.reset()
                with pytest.raises(BridgeError) as caught:
                    envs.step(np.array([0, TROUBLE[trouble]]))
                yield caught.type, str(caught.value)

    address = worldbridge_server(Troubled).address
    assert list(errors("local")) == list(errors("grpc"))


@pytest.mark.parametrize("count", [None, 3])
def test_an_observation_is_never_overwritten_while_any_part_of_it_is_held(count):
    launch = partial(worldbridge.launch_vector, num_envs=count) if count else worldbridge.launch
    holders = [lambda o: o, lambda o: o[1:].T, memoryview, lambda o: o.view(np.ma.MaskedArray)]
    chance, held = np.random.default_rng(0), {}
    with contextlib.closing(launch(Troubled, size=LARGE)) as env:
        env.reset()
        descriptors = psutil.Process().num_fds()
        for step in range(1, 400):
            observation = env.step(np.zeros(count, int) if count else 0)[0]
            assert observation.flags.writeable
            assert observation.flags.c_contiguous
            held[step] = holders[step % len(holders)](observation)
            del observation
            held = {at: each for at, each in held.items() if chance.random() < 0.85}
            assert all((np.asarray(each) == at).all() for at, each in held.items())
    del env
    assert all((np.asarray(each) == at).all() for at, each in held.items())
    assert psutil.Process().num_fds() < descriptors


def test_a_forked_child_keeps_an_observation_that_its_parent_drops():
    source = f"""
        import os, worldbridge
        env = worldbridge.launch("tests.worlds:Troubled", size={LARGE})
        observation, (reader, writer) = env.step(0)[0], os.pipe()
        if not os.fork():
            os.read(reader, 1)
            print(observation.max())
            os._exit(0)
        for _ in range(20):
            observation = env.step(0)[0]
        os.write(writer, b"!")
        os.wait()
    """
    with script(source) as user:
        assert user.stdout.read() == "1.0\n"


def test_without_copy_observations_are_views_and_the_rest_is_still_the_callers():
    with worldbridge.launch(Troubled, copy=False) as env:
        first, second = env.step(0)[0], env.step(0)[0]
        assert np.shares_memory(first, second)
        assert second == [2]
    make = partial(gym.make, "Blackjack-v1")
    envs = worldbridge.launch_vector(make, 3, vector_kwargs={"copy": False}, workers=1)
    twin, hits = SyncVectorEnv([make] * 3), np.ones(3, int)
    with contextlib.closing(envs):
        assert data_equivalence(envs.reset(seed=0), twin.reset(seed=0))
        steps, expected = ([each.step(hits) for _ in range(5)] for each in (envs, twin))
    assert data_equivalence(steps[0][0], expected[-1][0])
    assert data_equivalence([each[1:] for each in steps], [each[1:] for each in expected])


class Torn(Troubled):
    """Its third observation lies in a file that has lost its second half, so copying it crashes."""

    def step(self, action):
        observation, *rest = super().step(action)
        if observation[0] == 3:
            with tempfile.TemporaryFile(buffering=0) as file:
                file.write(observation)
                observation = np.frombuffer(mmap.mmap(file.fileno(), 0), np.float32)
                file.truncate(observation.nbytes // 2)
        return observation, *rest


@pytest.mark.parametrize("batch", [{}, {"num_envs": 1}, {"num_envs": 1, "batch_size": 1}])
def test_a_worker_that_dies_in_mid_write_yields_no_observation(batch):
    launch = worldbridge.launch_vector if batch else worldbridge.launch
    with contextlib.closing(launch(Torn, size=100_000, **batch)) as env:
        env.reset()
        action = np.zeros(1, int) if batch else 0
        before = [env.step(action)[0] for _ in range(2)]
        with pytest.raises(SimulatorDied, match="SIGBUS"):
            env.step(action)
    assert [np.unique(each).tolist() for each in before] == [[1], [2]]


@pytest.mark.parametrize(
    ("lane", "kind"),
    [*itertools.product(["local", "grpc"], ["plain", "pool", "wrapped"]), ("grpc", "large")],
)
@pytest.mark.parametrize("moment", ["in its step", "after its step"])
def test_a_death_in_a_batch_does_not_wait_for_a_slow_world(lane, kind, moment, worldbridge_server):
    options = {"pool": {"batch_size": 2}, "wrapped": {"wrappers": [gym.Wrapper]}}.get(kind, {})
    address = worldbridge_server(Troubled, size=100_000 if kind == "large" else 1).address
    envs = worldbridge.connect_vector(address, 2, workers=2, lane=lane, timeout=1000, **options)
    with contextlib.closing(envs):
        worker = int(envs.reset()[1]["pid"][1])
        threading.Timer(0.3, os.kill, [worker, signal.SIGKILL]).start()
        # The first world would sleep past the test's own time limit.
        actions = [TROUBLE["sleep"], TROUBLE["sleep" if moment == "in its step" else "fine"]]
        with pytest.raises(SimulatorDied, match="SIGKILL"):
            envs.step(np.array(actions))


def test_a_batch_may_have_sessions_with_and_without_shared_arrays(monkeypatch, worldbridge_server):
    make = partial(gym.make, "CartPole-v1", max_episode_steps=4)
    addresses = [worldbridge_server(make).address]
    monkeypatch.setenv("WORLDBRIDGE_FRAMES", "tcp")
    addresses.append(worldbridge_server(make).address)
    envs, twin = worldbridge.connect_vector(addresses, 4, workers=1), SyncVectorEnv([make] * 4)
    with contextlib.closing(envs):
        for each in (envs, twin):
            each.reset(seed=0)
        for step in range(12):
            actions = (np.arange(4, dtype=np.int32) + step) % 2
            assert data_equivalence(envs.step(actions), twin.step(actions), exact=True)


class Affinity(Troubled):
    def step(self, action):
        return *super().step(action)[:4], {"cores": len(os.sched_getaffinity(0))}


def test_a_world_is_never_stepped_while_its_worker_is_pinned():
    cores = len(os.sched_getaffinity(0))
    with contextlib.closing(worldbridge.launch_vector(Affinity, min(cores, 8))) as envs:
        envs.reset()
        for step in range(40):
            actions = np.zeros(envs.num_envs, int)
            actions[0] = TROUBLE["slow"] * (step % 10 == 0)
            assert (envs.step(actions)[-1]["cores"] == cores).all()
