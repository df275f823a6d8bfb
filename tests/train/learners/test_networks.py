"""Memory, a user's own features, and devices."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from tests.train.experiments import events_of, steps_of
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
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train import ExperimentConfig, load_policy, run_experiment
from worldbridge.train.learners import DQN, PPO, SAC


class Recall(gym.Env):
    """Shows one of three signs at the start, and pays 1 for naming it five blank steps later."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.steps = int(self.np_random.integers(3)), 0
        return self.sign, {}

    def step(self, action):
        self.steps += 1
        is_over = self.steps == 6
        return 3 + (self.steps >= 5), float(is_over and action == self.sign), is_over, False, {}


def document(world, params, steps, num_envs=1, **sections):
    rollout = {"total_steps": steps, "num_envs": num_envs, "auto_reset": True}
    sections |= {"env": {"id": f"{__file__}:{world}"}, "rollout": rollout}
    sections.setdefault("algorithm", {"name": "ppo", "params": params})
    return ExperimentConfig.from_yaml(json.dumps(sections))


@pytest.mark.parametrize(("memory", "least", "most"), [("lstm", 0.95, 1), ("none", 0.15, 0.55)])
def test_only_memory_solves_a_task_that_needs_it(memory, least, most, tmp_path):
    params = {"memory": memory, "n_steps": 32, "batch_size": 256, "learning_rate": 5e-3}
    params |= {"final_learning_rate": 0}
    schedule = {"params": {"schedule": {"regimes": [{"regime_id": "a", "duration_steps": 640}]}}}
    config = document("Recall", params, 640, 16, regime=schedule, probes={"episodes": 60})
    result = run_experiment(config, tmp_path)
    probed = events_of(result.trace_path, "probe")[-1]["scores"]["a"]["mean_return"]
    frozen = {"name": "frozen", "params": {"policy": str(result.trace_path)}}
    again = run_experiment(document("Recall", {}, 120, 4, algorithm=frozen), tmp_path / "frozen")
    policy, world, right = load_policy(result.trace_path), Recall(), 0
    for seed in range(60):
        observation, is_over = world.reset(seed=seed)[0], False
        policy.on_episode_start()
        while not is_over:
            observation, reward, is_over, *_ = world.step(policy.act(observation))
        right += reward
    for score in (result.mean_return, probed, again.mean_return, right / 60):
        assert least <= score <= most


@pytest.mark.parametrize("batch_size", [7, 20, 64])
def test_minibatches_of_any_size_replay_the_memory_that_the_policy_acted_with(batch_size):
    params = {"learning_rate": 0.01, "final_learning_rate": 0, "decay_steps": 900, "n_epochs": 3}
    spaces = Recall.observation_space, Recall.action_space
    learner = PPO(*spaces, 0, memory="lstm", n_steps=25, batch_size=batch_size, **params)
    env = OngoingBatch(Recall, 3)
    assert learner.learn(env, 100)["approx_kl"] > 1e-6
    assert learner.learn(env, 250)["approx_kl"] < 1e-10  # The weights have come to rest.


class Parts(nn.Module):
    """Reads each part of a nested observation by its name."""

    def __init__(self, space, width=16):
        super().__init__()
        assert set(space) == {"target/0", "target/1", "body/grounded"}
        self.layers = nn.Sequential(nn.Linear(5, width), nn.BatchNorm1d(width), nn.Dropout(0.05))
        nn.init.constant_(self.layers[0].bias, 0.25)

    def forward(self, parts):
        centred = (parts["target/1"] - 15) / 3
        return self.layers(torch.cat([parts["target/0"], centred, parts["body/grounded"]], dim=1))


class Grid(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.space, self.layer = space, nn.Conv2d(space.shape[0], 2, 2)

    def forward(self, pictures):
        self.seen = pictures
        return self.layer(pictures).flatten(1)


@pytest.mark.parametrize(
    ("kind", "actions", "steps", "params"),
    [
        (PPO, CHOICES, 96, {"n_steps": 16, "n_epochs": 4, "batch_size": 128}),
        (DQN, CHOICES, 300, {"train_freq": 1, "batch_size": 64}),
        (SAC, MIXED, 200, {"ent_coef": 0.01, "batch_size": 64}),
    ],
)
def test_any_learner_trains_a_users_features_and_one_seed_gives_one_result(
    kind, actions, steps, params
):
    features = {"name": f"{__file__}:Parts", "kwargs": {"width": 24}}
    params |= {"gamma": 0, "learning_rate": 1e-2, "net_arch": [32], "features": features}
    first, second = (kind(NESTED, actions, 0, **params) for _ in "12")
    biases = [weight for name, weight in first.weights.items() if "layers.0.bias" in name]
    assert biases[0].tolist() == [0.25] * 24
    for learner in first, second:
        learner.learn(OngoingBatch(partial(Imitate, actions), 8), steps)
    assert mean_reward(first.act, Imitate(actions)) > 0.85
    assert same_weights(first.model, second.model)


def test_features_get_a_small_picture_as_stable_baselines3_would_give_it():
    space = spaces.Box(0, 255, (7, 7, 3), np.uint8)
    learner = PPO(space, spaces.Discrete(2), 0, features=f"{__file__}:Grid")
    learner.act(picture := space.sample())
    grid = learner.model.policy.features_extractor.module
    assert grid.space == spaces.Box(0, 255, (3, 7, 7), np.uint8)
    assert grid.seen[0].numpy(force=True) == pytest.approx(picture.transpose(2, 0, 1) / 255)


class Unusual(nn.Sequential):
    """Computes the same whatever its `habit`, each of which users' modules have."""

    def __init__(self, space, habit=None):
        super().__init__(nn.Conv2d(3, 2, 6, stride=6), nn.Flatten())
        self.habit = habit
        if habit == "channels last":
            self.to(memory_format=torch.channels_last)
        self.requires_grad_(habit != "frozen")

    def forward(self, pictures):
        if self.habit == "moves its weights":
            self[0].weight.data = self[0].weight.data.clone()
        return super().forward(pictures)


def unusual_weights(habit, **params):
    """Before training and a shift, and after."""
    world, features = Brightness(), {"name": f"{__file__}:Unusual", "kwargs": {"habit": habit}}
    learner = PPO(
        world.observation_space, world.action_space, 0, n_steps=16, features=features, **params
    )
    weight = learner.model.policy.features_extractor.module[0].weight
    before = weight.clone()
    learner.learn(Ongoing(world), 16)
    learner.on_shift("next")
    return before, weight


@pytest.mark.parametrize("habit", ["channels last", "moves its weights"])
def test_features_learn_the_same_however_their_weights_are_stored(habit):
    before, after = unusual_weights(habit)
    assert (after - before).abs().max() > 1e-3
    torch.testing.assert_close(after, unusual_weights(None)[1])


def test_frozen_features_are_not_shrunk_at_a_shift():
    assert torch.equal(*unusual_weights("frozen", method="shrink_and_perturb"))


class Reader(nn.GRU):
    """Fails where cuDNN would."""

    def __init__(self, space):
        super().__init__(1, 4, batch_first=True)

    def forward(self, numbers):
        assert self.training or not (torch.is_grad_enabled() and torch.backends.cudnn.enabled)
        return super().forward(numbers[:, :, None])[0][:, -1]


@pytest.mark.parametrize("method", ["ewc", "rehearsal"])
def test_recurrent_features_are_not_differentiated_by_cudnn_outside_training(method):
    params = {"n_steps": 8, "n_epochs": 1, "method": method, "features": f"{__file__}:Reader"}
    learner, env = (
        PPO(Recall.observation_space, Recall.action_space, 0, **params),
        Ongoing(Recall()),
    )
    learner.learn(env, 8)
    learner.on_shift("next")
    assert learner.learn(env, 8)["approx_kl"] >= 0


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (f"{__file__}:Gird", "has no 'Gird'. Did you mean 'Grid'"),
        (f"{__file__}:Grid", "do not work on Box"),
        ({"name": f"{__file__}:Grid", "kwargs": {"size": 1}}, "unexpected keyword argument 'size'"),
        ("torch.nn:Identity", "Return one row of numbers for each"),
        ("builtins:str", "it is no torch.nn.Module"),
        ({"class": "a:B"}, "'features' is module:Class, or a mapping"),
    ],
)
def test_features_that_cannot_work_are_refused_before_training(features, message):
    with pytest.raises(InvalidInput, match=message):
        PPO(spaces.Box(0, 1, (1, 1)), spaces.Discrete(2), 0, features=features)


def test_a_checkpoint_does_not_choose_which_features_are_imported(tmp_path):
    name = "torch.nn:Identity"
    trace = run_experiment(document("Recall", {"features": name}, 8), tmp_path).trace_path
    with pytest.raises(InvalidInput, match=f"may not choose code.*features='{name}'"):
        load_policy(trace)
    assert load_policy(trace, features=name).act(0) in range(3)
    frozen = {"name": "frozen", "params": {"policy": str(trace), "features": name}}
    assert (
        run_experiment(document("Recall", {}, 8, algorithm=frozen), tmp_path / "again").steps == 8
    )


@pytest.mark.parametrize("params", [{}, {"n_steps": 8}])
def test_a_run_may_be_resumed_on_another_device(params, tmp_path):
    run_experiment(document("Recall", params, 12), tmp_path)
    longer = document("Recall", params | {"device": "CPU"}, 24)
    assert len(steps_of(run_experiment(longer, tmp_path, resume=True).trace_path)) == 24


def test_learning_rate_falls_over_the_whole_run_unless_told_otherwise(tmp_path):
    params = {"learning_rate": 0.01, "final_learning_rate": 0.002, "n_steps": 10}
    config = document("Recall", params, 40, 2).updated({"rollout.window_steps": 10})
    rates = [each["learning_rate"] for each in run_experiment(config, tmp_path).window_metrics]
    assert rates == pytest.approx([0.008, 0.006, 0.004, 0.002])
