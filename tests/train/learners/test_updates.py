"""The updates that are worked out by hand are those of Stable-Baselines3 and sb3-contrib."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import DummyVecEnv

from tests.train.learners.toys import OngoingBatch
from worldbridge.train.learners import DQN, PPO
from worldbridge.train.learners.normalizer import RewardScaler
from worldbridge.train.learners.replay import Replay

NUMBERS = spaces.Box(-3, 3, (5,))
PICTURES = spaces.Box(0, 255, (1, 36, 36), np.uint8)
WORLDS, STEPS = 3, 24


class Noise(gym.Env):
    """Random observations, rewards that depend on the action, and both kinds of ending."""

    def __init__(self, observations, actions, taken=None, masked=False):
        self.observation_space, self.action_space = observations, actions
        self.taken, self.masked = [] if taken is None else taken, masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw(), self.info

    def step(self, action):
        self.taken.append(action)
        ending, reward = self.np_random.random(), self.np_random.normal() + np.sum(action)
        return self._draw(), float(reward), ending < 0.08, ending > 0.92, self.info

    def action_masks(self):
        return self.info["action_mask"]

    def _draw(self):
        space, self.info = self.observation_space, {}
        if self.masked:
            self.info = {"action_mask": self.np_random.permutation(self.action_space.n) < 2}
        return self.np_random.uniform(space.low, space.high).astype(space.dtype)


def repeat_actions(policy, taken):
    """Have `policy` take these actions in its rollouts, with its own values and probabilities."""
    distribution = policy.action_dist
    batches = iter(np.array(taken).reshape(-1, WORLDS, *np.shape(taken[0])))
    distribution.sample = lambda: torch.as_tensor(next(batches))


@pytest.mark.parametrize(
    ("observations", "actions", "ours", "theirs"),
    [
        (NUMBERS, spaces.Discrete(3), {}, stable_baselines3.PPO),
        (NUMBERS, spaces.MultiDiscrete([2, 4]), {"activation": "relu"}, stable_baselines3.PPO),
        (NUMBERS, spaces.Box(-1, 1, (2,)), {"log_std_init": -2}, stable_baselines3.PPO),
        (NUMBERS, spaces.Discrete(3), {"target_kl": 0.002}, stable_baselines3.PPO),
        (PICTURES, spaces.Discrete(3), {"learning_rate": 1e-4}, stable_baselines3.PPO),
        (NUMBERS, spaces.Discrete(4), {}, sb3_contrib.MaskablePPO),
        (NUMBERS, spaces.Discrete(3), {"memory": "lstm"}, sb3_contrib.RecurrentPPO),
    ],
    ids=["discrete", "choices", "box", "target_kl", "pictures", "masks", "lstm"],
)
def test_ppo_learns_what_stable_baselines3_does_from_the_same_steps(
    observations, actions, ours, theirs, monkeypatch
):
    # One minibatch holds a rollout, so that their different orders do not matter.
    shared = {"n_steps": STEPS, "batch_size": STEPS * WORLDS, "n_epochs": 6, "ent_coef": 0.05}
    shared |= {"learning_rate": ours.get("learning_rate", 3e-3), "clip_range": 0.1}
    shared |= {"target_kl": ours.get("target_kl")}
    plain = {"normalize_observations": False, "normalize_rewards": False, "device": "cpu"}
    learner, taken = PPO(observations, actions, 0, **shared | plain | ours), []
    make = partial(Noise, observations, actions, masked=theirs is sb3_contrib.MaskablePPO)

    network = {"log_std_init": -2} if "log_std_init" in ours else {}
    network |= {"activation_fn": torch.nn.ReLU} if "activation" in ours else {}
    name = "CnnPolicy" if observations is PICTURES else "MlpPolicy"
    if "memory" in ours:
        name, network = "MlpLstmPolicy", {"lstm_hidden_size": 64}
        monkeypatch.setattr(np.random, "randint", lambda _: 0)  # Where it would cut a sequence.
    env = DummyVecEnv([make] * WORLDS)
    model = theirs(name, env, **shared, policy_kwargs=network, device="cpu")
    model.policy.load_state_dict(learner.model.policy.state_dict())
    first = {key: value.clone() for key, value in model.policy.state_dict().items()}

    figures = learner.learn(OngoingBatch(partial(make, taken=taken), WORLDS, seed=7), 3 * STEPS)
    env.seed(7)
    repeat_actions(model.policy, taken)
    model.learn(3 * STEPS * WORLDS)

    ended = learner.model.policy.state_dict()
    torch.testing.assert_close(ended, model.policy.state_dict(), atol=2e-4, rtol=1e-3)
    assert max((ended[key] - first[key]).abs().max() for key in first) > 1e-3
    logged = {k.removeprefix("train/"): v for k, v in model.logger.name_to_value.items()}
    for key in logged.keys() - {"n_updates"}:
        assert figures[key] == pytest.approx(logged[key], rel=0.02, abs=2e-3), key


@pytest.mark.parametrize("observations", [NUMBERS, PICTURES], ids=["numbers", "pictures"])
def test_dqn_learns_what_stable_baselines3_does_from_the_same_batches(observations, monkeypatch):
    batches, sample, actions = [], Replay.sample, spaces.Discrete(3)
    monkeypatch.setattr(
        Replay, "sample", lambda *given: batches.append(sample(*given)) or batches[-1]
    )
    shared = {"learning_rate": 1e-4, "gamma": 0.9, "max_grad_norm": 0.5, "device": "cpu"}
    learner = DQN(observations, actions, 0, learning_starts=60, **shared)
    name = "CnnPolicy" if observations is PICTURES else "MlpPolicy"
    model = stable_baselines3.DQN(name, Noise(observations, actions), buffer_size=1, **shared)
    model.policy.load_state_dict(learner.model.policy.state_dict())
    model.set_logger(Logger(None, []))
    figures = learner.learn(OngoingBatch(partial(Noise, observations, actions), WORLDS), 60)

    for inputs, next_inputs, taken, rewards, terminated in batches:
        columns = *inputs.values(), taken[:, None], *next_inputs.values()
        columns += np.float32(terminated[:, None]), rewards[:, None]
        batch = ReplayBufferSamples(*map(torch.as_tensor, columns))
        model.replay_buffer.sample = lambda *_, batch=batch, **__: batch
        model.train(1, 32)
    assert len(batches) == 10
    ended = learner.model.policy.state_dict()
    torch.testing.assert_close(ended, model.policy.state_dict(), atol=2e-5, rtol=0)
    assert figures["loss"] == pytest.approx(model.logger.name_to_value["train/loss"], rel=1e-4)


def test_rewards_are_scaled_by_the_statistics_that_vec_normalize_has():
    env = stable_baselines3.common.vec_env.VecNormalize(
        DummyVecEnv([partial(Noise, NUMBERS, spaces.Discrete(3))] * WORLDS), gamma=0.9
    )
    env.seed(0)
    env.reset()
    scaler = RewardScaler(0.9, is_used=True)
    for count in (1, 17, 40):
        steps = [(env.step([1] * WORLDS)[2], env.get_original_reward()) for _ in range(count)]
        ended, rewards = map(np.array, zip(*steps, strict=True))
        scaler.fit(rewards, ended)
        assert scaler(rewards) == pytest.approx(env.normalize_reward(rewards), rel=1e-4)
