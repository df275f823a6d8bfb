import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch
from gymnasium import spaces

from tests.train.learners.toys import (
    CHOICES,
    MIXED,
    NESTED,
    Brightness,
    Imitate,
    Ongoing,
    OngoingBatch,
    mean_reward,
    same_weights,
)
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.protocol.values import encode_value
from worldbridge.train.learners import DQN, PPO, SAC

SMALL = {"net_arch": [32], "batch_size": 32}
REPLAY = SMALL | {"learning_starts": 20, "buffer_size": 64, "normalize_observations": True}
each_learner = pytest.mark.parametrize(
    ("kind", "actions", "params"),
    [
        (PPO, MIXED, SMALL | {"n_steps": 32, "n_epochs": 2, "method": "l2_init"}),
        (PPO, CHOICES, SMALL | {"n_steps": 32, "n_epochs": 2, "memory": "lstm", "memory_size": 8}),
        (DQN, CHOICES, REPLAY | {"target_update_interval": 16, "exploration_steps": 50}),
        (SAC, MIXED, REPLAY | {"train_freq": 8}),
    ],
    ids=["ppo", "ppo-lstm", "dqn", "sac"],
)


@pytest.mark.parametrize(
    ("kind", "actions", "steps", "params"),
    [
        (PPO, MIXED, 384, {"n_steps": 16, "n_epochs": 4, "batch_size": 128}),
        (PPO, CHOICES, 96, {"n_steps": 16, "n_epochs": 4, "batch_size": 128}),
        (DQN, CHOICES, 300, {"train_freq": 1, "batch_size": 64, "normalize_observations": True}),
        (SAC, MIXED, 300, {"ent_coef": 0.01, "batch_size": 64, "normalize_observations": True}),
    ],
)
def test_learner_masters_nested_observations_and_dict_actions(kind, actions, steps, params):
    learner = kind(NESTED, actions, 0, gamma=0, learning_rate=1e-2, net_arch=[32], **params)
    assert mean_reward(learner.act, Imitate(actions)) < 0.75
    learner.learn(OngoingBatch(partial(Imitate, actions), 8), steps)
    assert mean_reward(learner.act, Imitate(actions)) > 0.9


@pytest.mark.parametrize("with_vector", [False, True])
@pytest.mark.parametrize(
    ("kind", "params"),
    [(PPO, {"n_steps": 32, "n_epochs": 4}), (DQN, {"learning_starts": 32, "buffer_size": 200})],
)
def test_learner_reads_pictures(kind, params, with_vector):
    world = Brightness(with_vector)
    learner = kind(world.observation_space, world.action_space, 0, learning_rate=3e-4, **params)
    learner.learn(Ongoing(world), 160)
    assert any(isinstance(each, torch.nn.Conv2d) for each in learner.model.policy.modules())
    assert mean_reward(learner.act, Brightness(with_vector), 20) == 1


@each_learner
def test_windows_of_any_length_teach_the_same(kind, actions, params):
    whole, pieces = (kind(NESTED, actions, 0, **params) for _ in range(2))
    whole.learn(Ongoing(Imitate(actions)), 100)
    env = Ongoing(Imitate(actions))
    for steps in (1, 30, 7, 62):
        pieces.learn(env, steps)
    assert env.steps == 100
    assert same_weights(whole.model, pieces.model)
    assert not same_weights(whole.model, kind(NESTED, actions, 0, **params).model)


@each_learner
def test_learner_loaded_in_mid_rollout_goes_on_exactly(kind, actions, params, tmp_path):
    unbroken, first = (kind(NESTED, actions, 0, **params) for _ in range(2))
    figures = unbroken.learn(OngoingBatch(partial(Imitate, actions), 2), 90)
    env = OngoingBatch(partial(Imitate, actions), 2)
    first.learn(env, 45)
    first.save(tmp_path)
    second = kind(NESTED, actions, 99, **params)
    second.load(tmp_path)
    assert mean_reward(second.act, Imitate(actions)) == mean_reward(first.act, Imitate(actions))
    assert second.learn(env, 45) == figures
    assert same_weights(second.model, unbroken.model)


@pytest.mark.parametrize(("kind", "actions"), [(DQN, spaces.Discrete(2)), (SAC, spaces.Box(0, 1))])
def test_replay_buffer_of_pictures_survives_saving(kind, actions, tmp_path):
    params = SMALL | {"learning_starts": 290, "train_freq": 4, "buffer_size": 400}
    first, second = (kind(Brightness(True).observation_space, actions, 0, **params) for _ in "12")
    first.learn(Ongoing(Brightness(True)), 300)
    first.save(tmp_path)
    second.load(tmp_path)
    assert any(tmp_path.glob("*.npy"))
    for learner in (first, second):
        learner.learn(Ongoing(Brightness(True)), 8)
    assert same_weights(first.model, second.model)


def test_ppo_resumed_in_a_new_episode_takes_the_old_one_as_cut_short():
    moved, truncated = (PPO(NESTED, MIXED, 0, n_steps=8, normalize_rewards=False) for _ in "12")
    for learner, first in (moved, Imitate()), (truncated, gym.wrappers.TimeLimit(Imitate(), 4)):
        learner.learn(Ongoing(first), 4)
        learner.learn(Ongoing(Imitate(), seed=1), 4)
    assert same_weights(moved.model, truncated.model)
    assert not same_weights(moved.model, PPO(NESTED, MIXED, 0).model)


def test_learning_rate_falls_in_a_line_and_then_stays():
    params = {"learning_rate": 1e-2, "final_learning_rate": 0, "decay_steps": 40, "n_steps": 10}
    learner, env = PPO(NESTED, MIXED, 0, **params), Ongoing(Imitate())
    rates = [learner.learn(env, 10)["learning_rate"] for _ in range(4)]
    assert rates == pytest.approx([0.0075, 0.005, 0.0025, 0])
    at_rest = learner.copy_policy()
    learner.learn(env, 20)
    assert same_weights(learner.model, at_rest.model)


def test_training_that_diverges_stops_with_an_error():
    learner = DQN(NESTED, CHOICES, 0, learning_rate=1e30, learning_starts=0)
    with (
        pytest.raises(BridgeError, match=r"diverged.*Lower learning_rate"),
        np.errstate(all="ignore"),
    ):
        learner.learn(Ongoing(Imitate(CHOICES)), 100)


@each_learner
def test_learner_neither_uses_nor_moves_the_global_random_numbers(kind, actions, params):
    def draw():
        return random.random(), np.random.rand(), torch.rand(1).item()

    learners = []
    for seed in (1, 2):
        stable_baselines3.common.utils.set_random_seed(seed)
        undisturbed = draw()
        stable_baselines3.common.utils.set_random_seed(seed)
        learners.append(kind(NESTED, actions, 0, **params))
        learners[-1].learn(Ongoing(Imitate(actions)), 40)
        assert draw() == undisturbed
    assert same_weights(learners[0].model, learners[1].model)


def test_effective_rank_is_that_of_the_last_hidden_layer():
    learner = PPO(NESTED, MIXED, 0, net_arch=[16, 8])
    env = Ongoing(Imitate())
    assert "effective_rank" not in learner.learn(env, 7)
    assert 2 < learner.learn(env, 50)["effective_rank"] < 8
    with torch.no_grad():
        learner.model.policy.mlp_extractor.policy_net[2].weight[:] = 0.1
    assert learner.learn(env, 1)["effective_rank"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "observations", "actions", "params", "message"),
    [
        (PPO, NESTED, MIXED, {"learning_rat": 1}, "Did you mean 'learning_rate'"),
        (PPO, NESTED, MIXED, {"gamma": 2}, "'gamma' should be less than or equal to 1, not 2"),
        (PPO, NESTED, MIXED, {"method": {"strength": 1}}, "Choose from 'none', 'ewc'"),
        (PPO, NESTED, MIXED, {"method": "l2init"}, "Did you mean 'l2_init'"),
        (PPO, NESTED, MIXED, {"method": {"name": "ewc", "strenght": 1}}, "mean 'strength'"),
        (PPO, NESTED, MIXED, {"method": {"name": "ewc", "strength": -1}}, "'method.strength'"),
        (
            PPO,
            spaces.Dict(mission=spaces.Text(9)),
            MIXED,
            {},
            r"observation\['mission'\] is a Text",
        ),
        (PPO, NESTED, spaces.Box(-np.inf, 1), {}, "finite bounds"),
        (PPO, NESTED, MIXED, {"memory_size": 8}, "needs 'memory: lstm'"),
        (PPO, NESTED, MIXED, {"normalize_observations": "fixed"}, "true, false or running"),
        (PPO, NESTED, MIXED, {"device": "gpu"}, "'device' is auto, cpu, cuda or cuda:NUMBER"),
        (PPO, NESTED, MIXED, {"device": "cuda:64"}, "sees . GPUs. Set device to auto"),
        (PPO, NESTED, MIXED, {"decay_steps": 5}, "needs a 'final_learning_rate'"),
        (PPO, NESTED, MIXED, {"memory": "gru"}, "'memory' should be 'none' or 'lstm'"),
        (DQN, NESTED, CHOICES, {"memory": "lstm"}, "dqn has no parameter 'memory'"),
        (DQN, NESTED, MIXED, {}, "Use ppo or sac"),
        (DQN, NESTED, spaces.MultiBinary(40), {}, "more than 4096 combinations"),
        (SAC, NESTED, CHOICES, {}, "Use ppo or dqn"),
    ],
)
def test_mistake_is_refused_with_a_way_out(kind, observations, actions, params, message):
    with pytest.raises(InvalidInput, match=message):
        kind(observations, actions, 0, **params)


def test_nan_observation_is_refused_by_name():
    observation = {"target": (0, np.array([np.nan])), "body": {"grounded": np.array([1])}}
    with pytest.raises(InvalidInput, match=r"observation\['target'\]\[1\] holds NaN"):
        PPO(NESTED, MIXED, 0).act(observation)


def test_saved_learner_that_does_not_fit_is_refused(tmp_path):
    PPO(NESTED, MIXED, 0, net_arch=[4]).save(tmp_path)
    learner = PPO(NESTED, MIXED, 0)
    with pytest.raises(InvalidInput, match="does not fit this ppo"):
        learner.load(tmp_path)
    (saved,) = tmp_path.iterdir()
    saved.write_bytes(saved.read_bytes()[:100])
    with pytest.raises(InvalidInput, match="cannot be read"):
        learner.load(tmp_path)
    saved.write_bytes(encode_value({"format": 3}))
    with pytest.raises(InvalidInput, match="in format 3"):
        learner.load(tmp_path)


@pytest.mark.parametrize(
    "params",
    [{"learning_rate": True}, {"net_arch": [True]}, {"method": {"name": "ewc", "strength": True}}],
)
def test_true_is_not_taken_for_a_number(params):
    with pytest.raises(InvalidInput, match=f"{next(iter(params))}' takes no true or false"):
        PPO(spaces.Discrete(2), spaces.Discrete(2), 0, normalize_rewards=True, **params)


def test_batch_that_resets_a_step_late_is_refused():
    envs = gym.make_vec("CartPole-v1", 2, "sync")
    with pytest.raises(InvalidInput, match='autoreset_mode="SameStep"'):
        PPO(envs.single_observation_space, envs.single_action_space, 0).learn(envs, 1)
