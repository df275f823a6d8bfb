import copy

import pytest
import torch

from tests.train.learners.toys import CHOICES, MIXED, NESTED, Imitate, Ongoing, same_weights
from worldbridge.train.algorithms.interface import wants_shifts
from worldbridge.train.learners import DQN, PPO, SAC


def penalty_gradient(learner):
    """What the learner's method adds to the gradient of a loss that has none."""
    learner.model.policy.zero_grad()
    sum(0 * weight.sum() for weight in learner.weights.values()).backward()
    return {name: weight.grad for name, weight in learner.weights.items()}


def move(learner, distance):
    with torch.no_grad():
        for weight in learner.weights.values():
            weight += distance


@pytest.mark.parametrize(
    ("method", "told"),
    [("none", 0), ("l2_init", 0), ("ewc", 1), ("shrink_and_perturb", 1), ("reset", 1)],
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
    learner = PPO(NESTED, MIXED, 0, method=method)
    learner.learn(Ongoing(Imitate()), 5)
    name = "mlp_extractor.policy_net.2.weight"
    before = learner.weights[name].detach().clone()
    learner.on_shift("second")
    fresh = (learner.weights[name] - 0.5 * before) / 0.1
    # PPO's hidden layers start as orthogonal matrices times the root of two.
    torch.testing.assert_close(fresh @ fresh.T, 2 * torch.eye(64), atol=1e-4, rtol=0)
    assert not torch.allclose(fresh, before, atol=0.1)
    assert learner.model.rollout_buffer.size() == 0


def test_reset_carries_over_neither_weights_nor_experience():
    learners = [DQN(NESTED, CHOICES, 0, method="reset", learning_starts=10) for _ in range(2)]
    first = copy.deepcopy(learners[0].model)
    for seed, learner in enumerate(learners):
        learner.learn(Ongoing(Imitate(CHOICES), seed), 30)
        learner.on_shift("second")
        figures = learner.learn(Ongoing(Imitate(CHOICES)), 30)
    assert same_weights(learners[0].model, learners[1].model)
    assert not same_weights(learners[0].model, first)
    assert figures["exploration_rate"] == pytest.approx(1 - 0.95 * 29 / 10_000)
