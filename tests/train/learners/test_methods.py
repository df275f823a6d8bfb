import gymnasium as gym
import numpy as np
import pytest
import torch

from tests.train.learners.toys import (
    CHOICES,
    MIXED,
    NESTED,
    Imitate,
    Ongoing,
    mean_reward,
    same_weights,
)
from worldbridge.train.algorithms.interface import wants_shifts
from worldbridge.train.learners import DQN, PPO, SAC


def penalty_gradient(learner):
    """What the learner's method adds to the gradient of a loss that has none."""
    for weight in learner.weights.values():
        weight.grad.zero_()
    learner.penalty.add_gradient(learner.weights)
    return {name: weight.grad for name, weight in learner.weights.items()}


def move(learner, distance):
    with torch.no_grad():
        for weight in learner.weights.values():
            weight += distance


@pytest.mark.parametrize(
    ("method", "told"),
    [
        ("none", 0),
        ("l2_init", 0),
        ("ewc", 1),
        ("shrink_and_perturb", 1),
        ("reset", 1),
        ("rehearsal", 1),
    ],
)
def test_learner_is_told_of_shifts_only_if_its_method_needs_them(method, told):
    assert wants_shifts(PPO(NESTED, MIXED, 0, method=method)) == told


def test_l2_init_adds_the_gradient_of_strength_times_squared_distance():
    learner = SAC(NESTED, MIXED, 0, net_arch=[8], method={"name": "l2_init", "strength": 3})
    move(learner, 0.5)
    for gradient in penalty_gradient(learner).values():
        torch.testing.assert_close(gradient, torch.full_like(gradient, 2 * 3 * 0.5))


def test_ewc_holds_weights_by_their_fisher_information_with_one_term_for_each_regime(tmp_path):
    params = {"net_arch": [4], "log_std_init": -1, "method": {"name": "ewc", "strength": 3}}
    learner, env = PPO(NESTED, MIXED, 0, **params), Ongoing(Imitate())
    # A Gaussian's Fisher information is 1 / variance for its mean and 2 for its log deviation.
    learner.learn(env, 300)
    learner.on_shift("second")
    with torch.no_grad():
        learner.weights["action_net.bias"] += 0.1
    learner.learn(env, 300)
    learner.on_shift("third")
    learner.save(tmp_path)
    learner = PPO(NESTED, MIXED, 0, **params)
    learner.load(tmp_path)
    move(learner, 0.2)
    gradient = penalty_gradient(learner)
    assert gradient["action_net.bias"].mean() == pytest.approx(3 * 7.389 * (0.3 + 0.2), rel=0.1)
    assert gradient["log_std"].mean() == pytest.approx(3 * 2 * (0.2 + 0.2), rel=0.2)
    assert not gradient["value_net.weight"].any()


@pytest.mark.parametrize(("kind", "actions"), [(PPO, CHOICES), (DQN, CHOICES), (SAC, MIXED)])
def test_ewc_keeps_any_learner_nearer_to_the_policy_that_it_had(kind, actions):
    pace = {"n_steps": 20} if kind is PPO else {"learning_starts": 20, "train_freq": 2}
    distances = []
    for method in ("none", {"name": "ewc", "strength": 1e4}):
        learner = kind(NESTED, actions, 0, net_arch=[8], batch_size=20, method=method, **pace)
        env = Ongoing(Imitate(actions))
        learner.learn(env, 40)
        learner.on_shift("second")
        bias = [w for name, w in learner.weights.items() if name.endswith("bias")][0]  # noqa: RUF015
        before = bias.detach().clone()
        learner.learn(env, 80)
        distances.append((bias - before).norm())
    assert distances[1] < distances[0] / 2


def test_shrink_and_perturb_scales_the_weights_and_adds_a_scaled_fresh_network():
    method = {"name": "shrink_and_perturb", "shrink": 0.5, "perturb": 0.1}
    learner = PPO(NESTED, MIXED, 0, method=method, n_steps=8)
    learner.learn(Ongoing(Imitate()), 5)
    name = "mlp_extractor.policy_net.2.weight"
    before = learner.weights[name].detach().clone()
    learner.on_shift("second")
    fresh = (learner.weights[name] - 0.5 * before) / 0.1
    # PPO's hidden layers start as orthogonal matrices times the root of two.
    torch.testing.assert_close(fresh @ fresh.T, 2 * torch.eye(64), atol=1e-4, rtol=0)
    assert not torch.allclose(fresh, before, atol=0.1)
    # The five steps of the old weights are dropped, so the next update is a whole rollout away.
    assert "loss" not in learner.learn(Ongoing(Imitate()), 7)
    assert "loss" in learner.learn(Ongoing(Imitate()), 1)


def test_reset_carries_over_neither_weights_nor_experience():
    learners = [DQN(NESTED, CHOICES, 0, method="reset", learning_starts=10) for _ in range(2)]
    first = learners[0].copy_policy().model
    for seed, learner in enumerate(learners):
        learner.learn(Ongoing(Imitate(CHOICES), seed), 30)
        learner.on_shift("second")
        figures = learner.learn(Ongoing(Imitate(CHOICES)), 30)
    assert same_weights(learners[0].model, learners[1].model)
    assert not same_weights(learners[0].model, first)
    assert figures["exploration_rate"] == pytest.approx(1 - 0.95 * 29 / 10_000)


class Sides(gym.Env):
    """Pays for an action with the sign of the first number, and in room 1 for a positive one."""

    observation_space = gym.spaces.Box(-1, 1, (2,))

    def __init__(self, action_space, room, sign=1):
        self.action_space, self.room = action_space, room
        self.info, self.sign = {"regime": f"room {room}"}, sign

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.choice([-1, 1])
        return np.float32([self.side, self.room / 4]), {}

    def step(self, action):
        is_right = (np.sum(action) > 0) == (self.side * self.sign > 0 or self.room == 1)
        return np.float32([self.side, self.room / 4]), float(is_right), True, False, self.info


@pytest.mark.parametrize(
    ("kind", "actions", "params"),
    [
        (PPO, gym.spaces.Discrete(2), {"n_steps": 64, "ent_coef": 0.2}),
        (PPO, gym.spaces.Box(-1, 1), {"n_steps": 64}),
        (PPO, gym.spaces.Discrete(2), {"n_steps": 64, "memory": "lstm", "ent_coef": 0.05}),
        (
            DQN,
            gym.spaces.Discrete(2),
            {
                "buffer_size": 64,
                "train_freq": 1,
                "exploration_steps": 100,
                "exploration_final_eps": 0.5,
            },
        ),
        (SAC, gym.spaces.Box(-1, 1), {"buffer_size": 64, "batch_size": 32, "ent_coef": 0.05}),
    ],
    ids=["ppo", "ppo-box", "ppo-lstm", "dqn", "sac"],
)
def test_rehearsal_keeps_what_a_plain_learner_forgets(kind, actions, params):
    scores = {}
    for method in ("none", "rehearsal"):
        learner = kind(
            Sides.observation_space,
            actions,
            0,
            net_arch=[32, 32],
            learning_rate=5e-3,
            method=method,
            **params,
        )
        learner.learn(Ongoing(Sides(actions, 0)), 640)
        learner.on_shift("room 1")
        # Values, unlike a policy, move far only if the pay does.
        pay = 5 if kind is DQN else 1
        second = gym.wrappers.TransformReward(
            Sides(actions, 1), lambda reward, pay=pay: pay * reward
        )
        learner.learn(Ongoing(second), 640)

        def act(observation, learner=learner):
            learner.on_episode_start()
            return learner.act(observation)

        scores[method] = [mean_reward(act, Sides(actions, room), 40) for room in (0, 1)]
    assert scores["rehearsal"] == [1, 1]
    assert scores["none"][0] < 0.7


def test_rehearsal_does_not_hold_a_regime_to_its_own_earlier_visit():
    actions, method = gym.spaces.Discrete(2), {"name": "rehearsal", "strength": 100}
    learner = PPO(
        Sides.observation_space,
        actions,
        0,
        n_steps=64,
        ent_coef=0.2,
        method=method,
        learning_rate=5e-3,
    )
    learner.learn(Ongoing(Sides(actions, 0)), 200)
    learner.on_shift("again")
    again = Sides(actions, 0, sign=-1)
    again.info = {"regime": "again", "alias_of": "room 0"}
    learner.learn(Ongoing(again), 600)
    assert mean_reward(learner.act, again, 40) == 1


def test_rehearsal_keeps_no_more_than_its_size_however_many_regimes_there_are():
    actions, sizes = gym.spaces.Discrete(2), []
    learner = PPO(Sides.observation_space, actions, 0, method={"name": "rehearsal", "size": 60})
    for number in range(6):
        learner.learn(Ongoing(Sides(actions, number)), 100)
        learner.on_shift("next")
        samples = learner.rehearsal.get_state()["samples"].values()
        sizes.append([len(sample["vector"]) for sample in samples])
    assert sizes == [[60 // count] * count for count in range(1, 7)]
