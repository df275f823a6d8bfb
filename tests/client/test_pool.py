import collections
import contextlib
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList

import worldbridge
from tests.plain_server import plain_server
from tests.worlds import TROUBLE, Echo, Troubled, Windy, every_space
from worldbridge import InvalidInput, SimulatorDied, SimulatorError, SimulatorTimeout

WORLDS = {
    "cartpole": partial(gym.make, "CartPole-v1", max_episode_steps=6),
    "regular": lambda: Echo(spaces.Dict({name: every_space()[name] for name in ("box", "grid")})),
    "text": lambda: Echo(spaces.Tuple([every_space()["text"], spaces.Discrete(3)])),
}


def rows_of(space, results):
    """A batch's results as a tuple for each row."""
    observations, *scores, info = results
    splitter = DictInfoToList.__new__(DictInfoToList)
    splitter.env = collections.namedtuple("Batch", "num_envs")(len(scores[0]))
    infos = splitter._convert_info_to_list(info)
    return list(zip(iterate(space, observations), *scores, infos, strict=True))


def assert_own_trajectories(pool, make, mode):
    """Answers the worlds in a random order and grouping, and replays each one alone."""
    chance, space = np.random.default_rng(0), pool.single_action_space
    space.seed(0)
    taken, seen, waiting = collections.defaultdict(list), collections.defaultdict(list), []
    pool.async_reset(seed=7)
    for _ in range(60):
        results = pool.recv()
        assert len(results[-1]["env_id"]) == pool.batch_size
        for row in rows_of(pool.observation_space, results):
            waiting.append(int(row[-1].pop("env_id")))
            seen[waiting[-1]].append(row)
        chance.shuffle(waiting)
        while waiting and (pool.num_envs - len(waiting) < pool.batch_size or chance.random() < 0.6):
            count = chance.integers(1, min(len(waiting), pool.batch_size) + 1)
            ids, waiting = waiting[:count], waiting[count:]
            actions = [space.sample() for _ in ids]
            for world, action in zip(ids, actions, strict=True):
                taken[world].append(action)
            pool.send(concatenate(space, actions, create_empty_array(space, count)), ids)
    assert sorted(seen) == list(range(pool.num_envs))
    for world, rows in seen.items():
        with contextlib.closing(SyncVectorEnv([make], autoreset_mode=mode)) as twin:
            observation, info = twin.reset(seed=7 + world)
            expected = [(observation, np.zeros(1), np.zeros(1, bool), np.zeros(1, bool), info)]
            for action in taken[world][: len(rows) - 1]:
                expected.append(twin.step(concatenate(space, [action], create_empty_array(space))))
            expected = [rows_of(twin.observation_space, each)[0] for each in expected]
        assert data_equivalence(rows, expected, exact=True)


@pytest.mark.parametrize(
    ("world", "mode", "lane"),
    [
        ("cartpole", AutoresetMode.NEXT_STEP, "local"),
        ("cartpole", AutoresetMode.SAME_STEP, "local"),
        ("cartpole", AutoresetMode.NEXT_STEP, "grpc"),
        ("regular", AutoresetMode.SAME_STEP, "grpc"),
        ("regular", AutoresetMode.SAME_STEP, "local"),
        ("text", AutoresetMode.NEXT_STEP, "local"),
    ],
)
def test_each_world_has_the_trajectory_that_its_seed_gives(world, mode, lane):
    options = {"batch_size": 3, "workers": 2, "autoreset_mode": mode, "lane": lane}
    with worldbridge.launch_vector(WORLDS[world], 9, **options) as pool:
        assert_own_trajectories(pool, WORLDS[world], mode)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_server_that_knows_only_the_least_of_the_schema_makes_a_pool_too(mode):
    with (
        plain_server() as address,
        worldbridge.connect_vector(address, 4, batch_size=2, autoreset_mode=mode) as pool,
    ):
        assert_own_trajectories(pool, partial(worldbridge.connect, address), mode)


def test_the_others_go_on_while_one_world_is_stuck_until_its_deadline(lane):
    with worldbridge.launch_vector(Troubled, 3, batch_size=2, lane=lane, timeout=2) as pool:
        stuck, other = pool.reset()[1]["env_id"]
        pool.send([TROUBLE["sleep"], 0])
        served = collections.Counter()

        def step_until_it_fails():
            while True:
                served.update(pool.recv()[-1]["env_id"].tolist())
                pool.send(np.zeros(2, int))

        with pytest.raises(SimulatorTimeout, match="stuck in step after 2 s"):
            step_until_it_fails()
        assert served[stuck] == 0
        assert served[other] > 20


def test_a_death_is_raised_though_the_others_always_have_a_batch_ready(lane):
    with worldbridge.launch_vector(Troubled, 2, batch_size=1, lane=lane, timeout=1000) as pool:
        pool.reset()
        pool.send([TROUBLE["die"]])

        def step_until_it_fails():
            while True:
                pool.recv()
                pool.send([0])
                time.sleep(0.002)

        with pytest.raises(SimulatorDied, match="code 7"):
            step_until_it_fails()


def test_a_pool_says_what_is_out_of_order_and_starts_again_after_an_error():
    with worldbridge.launch_vector(Troubled, 4, batch_size=2, workers=2) as pool:
        for too_soon in (pool.recv, partial(pool.send, [0, 0])):
            with pytest.raises(InvalidInput, match="call async_reset first"):
                too_soon()
        first, second = pool.reset()[1]["env_id"], pool.recv()[-1]["env_id"]
        with pytest.raises(InvalidInput, match="only 0 have an action"):
            pool.recv()
        pool.send([0, 0], first)
        for ids in (first, second[[0, 0]], [-1, 9]):
            with pytest.raises(InvalidInput, match="worlds that recv gave"):
                pool.send([0, 0], ids)
        with pytest.raises(InvalidInput, match="list of integers"):
            pool.send([0, 0], [0.0, 1.0])
        for actions in ([0], dict.fromkeys(second.tolist(), 0)):
            with pytest.raises(InvalidInput, match="a batch of 2"):
                pool.send(actions, second)
        with pytest.raises(InvalidInput, match="no one moment"):
            pool.get_state()
        assert pool.recv()[-1]["env_id"].tolist() == first.tolist()
        with pytest.raises(SimulatorError, match="the pole fell"):
            pool.step([TROUBLE["raise"], 0], second)
        with pytest.raises(InvalidInput, match="call async_reset first"):
            pool.recv()
        assert pool.reset()[0].tolist() == [[0], [0]]
    assert pool.closed
    with pytest.raises(worldbridge.ConnectionFailed, match="closed"):
        pool.recv()


def test_after_an_error_or_a_death_a_pool_tells_of_that_and_of_nothing_stale():
    with worldbridge.launch_vector(Troubled, 2, batch_size=2, workers=2) as pool:
        pool.reset()
        pool.send([TROUBLE["raise"]] * 2)
        with pytest.raises(SimulatorError, match="the pole fell"):
            pool.recv()
        assert pool.get_attr("key") == ("secret",) * 2
        pool.reset()
        pool.send([TROUBLE["die"]], [1])
        with pytest.raises(SimulatorDied, match="code 7"):
            pool.get_attr("key")
        for call in (pool.recv, pool.async_reset, partial(pool.send, [0], [0])):
            with pytest.raises(SimulatorDied, match="code 7"):
                call()


def test_make_vec_gives_a_pool_across_servers(worldbridge_server):
    addresses = [worldbridge_server("CartPole-v1").address for _ in range(2)]
    options = {"address": addresses, "batch_size": 2, "workers": 1}
    with gym.make_vec("worldbridge:worldbridge/Remote-v0", 4, **options) as pool:
        assert_own_trajectories(pool, partial(gym.make, "CartPole-v1"), AutoresetMode.NEXT_STEP)


def test_a_call_on_every_world_comes_after_the_actions_that_were_sent():
    with worldbridge.launch_vector(Windy, 2, batch_size=1, workers=1) as pool:
        pool.reset(seed=0), pool.recv()
        pool.send([0], [1]), pool.send([0], [0])
        pool.configure({"wind": 100.0})
        positions = [each["position"] for each in pool.get_data(["position"])]
        assert [pool.recv()[0].item() for _ in range(2)] == positions[::-1]
        assert 0 < max(positions) < 1
        assert pool.step([0])[0] > 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 5}, "cannot be 5"),
        ({"batch_size": 0}, "positive integer"),
        ({"batch_size": 2, "autoreset_mode": "Disabled"}, "no disabled autoreset"),
        ({"batch_size": 2, "per_agent": True}, "no per_agent"),
    ],
)
def test_a_pool_that_cannot_be_is_refused_before_anything_starts(options, message):
    with pytest.raises(InvalidInput, match=message):
        worldbridge.launch_vector("CartPole-v1", 4, **options)
