import contextlib
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import DummyVecEnv

from tests.train.learners.toys import Imitate, mean_reward
from tests.worlds import Echo
from worldbridge import launch, launch_vector
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners import ActionAdapter, ObservationAdapter, SB3VecEnv


def test_steps_equal_those_of_stable_baselines3s_own_vec_env():
    make = partial(gym.make, "CartPole-v1", max_episode_steps=15)
    ours = SB3VecEnv(SyncVectorEnv([make] * 3, autoreset_mode="SameStep"))
    theirs = DummyVecEnv([make] * 3)
    assert ours.seed(5) == theirs.seed(5)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        *got, infos = ours.step(actions)
        *expected, their_infos = theirs.step(actions)
        np.testing.assert_equal(got, expected)
        for world in np.flatnonzero(got[2]):
            np.testing.assert_equal(infos[world], their_infos[world])
            endings.add(infos[world]["TimeLimit.truncated"])
    assert endings == {True, False}


def test_a_batchs_episode_statistics_are_in_the_step_info_that_stable_baselines3_logs():
    make = partial(gym.make, "CartPole-v1", max_episode_steps=1)
    batch = SyncVectorEnv([make] * 2, autoreset_mode="SameStep")
    env = SB3VecEnv(gym.wrappers.vector.RecordEpisodeStatistics(batch))
    env.reset()
    infos = env.step(np.zeros(2, int))[3]
    assert [(info["episode"]["r"], info["episode"]["l"]) for info in infos] == [(1, 1)] * 2
    assert env.reset_infos == [{}, {}]


def test_stable_baselines3_learns_move_turn_and_jump():
    env = SB3VecEnv(SyncVectorEnv([Imitate] * 8, autoreset_mode="SameStep"))
    normalized = stable_baselines3.common.vec_env.VecNormalize(env)
    model = stable_baselines3.PPO(
        env.policy, normalized, 5e-3, n_steps=16, n_epochs=4, batch_size=128, gamma=0, seed=0
    ).learn(3000)

    def act(observation):
        vector = normalized.normalize_obs(env.observations.one_to_network(observation))
        return env.actions.one_to_world(model.predict(vector, deterministic=True)[0])

    assert mean_reward(act, Imitate()) > 0.85


def test_next_step_autoreset_is_refused_with_the_keyword_that_fixes_it():
    with pytest.raises(InvalidInput, match='autoreset_mode="SameStep"'):
        SB3VecEnv(SyncVectorEnv([Imitate]))


ACTIONS = [
    spaces.Discrete(3, start=5),
    spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, -1], [7, 2]]),
    spaces.Tuple((spaces.MultiBinary([2, 2]), spaces.Dict(a=spaces.Discrete(2)))),
    spaces.Box(np.float32([0.1, -5]), np.float32([0.3, -5])),
    spaces.Dict(
        a=spaces.Box(0, 3, (2,), np.uint8), b=spaces.Box(0, 1, ()), c=spaces.MultiBinary(2)
    ),
]


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("space", ACTIONS, ids=str)
def test_every_action_of_the_network_is_one_of_the_worlds(space, joint):
    adapter = ActionAdapter(space, joint=joint)
    adapter.space.seed(0)
    batch = np.array([adapter.space.sample() for _ in range(300)])
    if isinstance(adapter.space, spaces.Box):
        batch *= 2
    assert adapter.to_world(batch) in gym.vector.utils.batch_space(space, 300)
    actions = [adapter.one_to_world(row) for row in batch]
    assert all(action in space for action in actions)
    if not isinstance(adapter.space, spaces.Box):
        assert len(set(map(str, actions))) == np.prod(adapter.counts)


@pytest.mark.parametrize("space", ACTIONS, ids=str)
def test_observations_are_flattened_as_gymnasium_does(space):
    space.seed(0)
    observation = space.sample()
    flat = ObservationAdapter(space).one_to_network(observation)
    np.testing.assert_array_equal(flat, spaces.flatten(space, observation).astype(np.float32))


@pytest.mark.parametrize(
    ("shape", "seen_as"),
    [
        ((40, 50, 3), (3, 40, 50)),
        ((4, 40, 50), (4, 40, 50)),
        ((40, 50), (1, 40, 50)),
        ((4, 40, 50, 3), (12, 40, 50)),
        ((7, 7, 3), (147,)),
    ],
)
def test_pictures_come_channels_first_and_tiny_ones_flat(shape, seen_as):
    space = spaces.Box(0, 255, shape, np.uint8)
    adapter = ObservationAdapter(space)
    assert adapter.space.shape == seen_as
    assert adapter.one_to_network(space.sample()) in adapter.space


def test_each_launched_world_gives_its_own_info_and_answers_for_itself():
    with contextlib.closing(SB3VecEnv(launch_vector(Echo, 2, autoreset_mode="SameStep"))) as env:
        env.set_options([{"level": 1}, {"level": 1.0}])
        env.reset()
        assert [type(info["level"]) for info in env.reset_infos] == [int, float]
        env.set_attr("steps", 7, indices=1)
        env.env_method("set_state", 9, indices=[0])
        assert env.get_attr("steps") == env.env_method("get_state") == [9, 7]


def test_unflattened_it_takes_each_worlds_dict_of_actions():
    make = partial(Echo, spaces.Dict(turn=spaces.Discrete(3)))
    env = SB3VecEnv(SyncVectorEnv([make] * 2, autoreset_mode="SameStep"), flatten=False)
    env.reset()
    assert env.step([{"turn": 2}, {"turn": 1}])[0]["turn"].tolist() == [2, 1]


def test_stock_ppo_trains_on_launched_switches():
    with launch(Echo, space=spaces.MultiBinary(3)) as env:
        model = stable_baselines3.PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1)
        assert model.learn(8).num_timesteps == 8


def test_hindsight_replay_asks_the_launched_worlds_for_rewards():
    envs = launch_vector(BitFlippingEnv, 2, autoreset_mode="SameStep", n_bits=3)
    with contextlib.closing(SB3VecEnv(envs)) as env:
        hindsight = {"replay_buffer_class": stable_baselines3.HerReplayBuffer, "buffer_size": 200}
        model = stable_baselines3.DQN(env.policy, env, learning_starts=20, seed=0, **hindsight)
        rewards = model.learn(40).replay_buffer.sample(200).rewards
    assert set(rewards.flatten().tolist()) == {-1, 0}
