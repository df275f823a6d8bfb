"""DQN and SAC, which learn from a replay buffer."""

from typing import Any, ClassVar

import numpy as np
import stable_baselines3
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN
from torch import Tensor, nn

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import ActionAdapter
from worldbridge.train.learners.compute import seeded_torch
from worldbridge.train.learners.dense import make_network
from worldbridge.train.learners.distributions import EpsilonGreedy, SquashedGaussian
from worldbridge.train.learners.inputs import MASK, Inputs, count_rows
from worldbridge.train.learners.learner import Learner
from worldbridge.train.learners.network import Modules
from worldbridge.train.learners.optimizer import Adam
from worldbridge.train.learners.params import DQNParams, ReplayParams, SACParams
from worldbridge.train.learners.replay import Replay, Sample
from worldbridge.train.learners.stream import Transitions


class ReplayLearner(Learner):
    params: ReplayParams

    def start_over(self) -> None:
        self._replay = Replay(self.params.buffer_size, 1)
        super().start_over()

    def _begin_experience(self, worlds: int) -> None:
        self._replay = Replay(self.params.buffer_size, worlds)

    def _remember(self, inputs: Inputs, actions: NDArray[Any], step: Transitions) -> bool:
        params, worlds = self.params, len(actions)
        self._replay.add(inputs, actions, step)
        if self._reward_scaler.is_used:
            ended = [world in step.ends for world in range(worlds)]
            self._reward_scaler.fit(np.array([step.rewards]), np.array([ended]))
        is_due = self._transitions // worlds % params.train_freq == 0
        if not is_due or self._transitions <= params.learning_starts:
            return False
        if self.normalizer.wants_data:
            since_last = params.train_freq * worlds
            is_first = self._transitions - since_last <= params.learning_starts
            count = self._transitions if is_first else since_last
            self.normalizer.fit(self._replay.latest_inputs(count))
        return True

    def _sample(self) -> Sample:
        """A batch as the networks take it. The buffer holds what the world gave."""
        inputs, next_inputs, actions, rewards, terminated = self._replay.sample(
            self.params.batch_size, self._random
        )
        normalized = self.normalizer(inputs), self.normalizer(next_inputs)
        return Sample(*normalized, actions, self._reward_scaler(rewards), terminated)

    def _get_experience(self) -> dict[str, Any]:
        return {"replay": self._replay.get_state()}

    def _set_experience(self, state: dict[str, Any]) -> None:
        self._replay.set_state(state["replay"])


class DQN(ReplayLearner):
    """Deep Q-learning, for actions that are all choices.

    Its update is Stable-Baselines3's, with the loss's gradient worked out by hand, and with the
    best next value taken over allowed actions alone.
    """

    params_type = DQNParams
    params: DQNParams
    distribution: EpsilonGreedy

    def start_over(self) -> None:
        self.distribution = EpsilonGreedy(self.actions.counts, self._exploration_rate)
        super().start_over()
        self._target = make_network(_modules_of(self.model.q_net_target))

    def _adapt_actions(self, space: Space[Any]) -> ActionAdapter:
        actions = ActionAdapter(space, joint=True)
        if not isinstance(actions.space, spaces.Discrete):
            raise InvalidInput(f"dqn only makes choices, and {space} has a Box. Use ppo or sac.")
        return actions

    def _construct(self, policy: str, **keywords: Any) -> Any:
        keywords["policy_kwargs"]["optimizer_kwargs"] = {"max_norm": self.params.max_grad_norm}
        return stable_baselines3.DQN(policy, **keywords, buffer_size=1)

    def _find_modules(self) -> Modules:
        return _modules_of(self.model.q_net)

    def _exploration_rate(self) -> float:
        params, done = self.params, self._transitions
        if done < params.learning_starts:
            return 1.0
        start, end = params.exploration_initial_eps, params.exploration_final_eps
        return start + (end - start) * min(done / params.exploration_steps, 1)

    def _explore(self, inputs: Inputs) -> NDArray[Any]:
        self._figures["exploration_rate"] = self._exploration_rate()
        values = self.network.run(self.normalizer(inputs)).outputs
        return self.distribution.act(values, inputs.get(MASK), self._random)

    def _remember(self, inputs: Inputs, actions: NDArray[Any], step: Transitions) -> bool:
        model, params = self.model, self.params
        if self._transitions % params.target_update_interval < len(actions):
            polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), params.tau)
            polyak_update(model.batch_norm_stats, model.batch_norm_stats_target, 1.0)
        return super()._remember(inputs, actions, step)

    def _update(self) -> None:
        steps = self.params.gradient_steps
        with self._seeding_dropout():
            self._figures["loss"] = (
                sum(self._learn_from(self._sample()) for _ in range(steps)) / steps
            )

    def _learn_from(self, batch: Sample) -> float:
        """Take a step of the optimiser, and return the Huber loss before it."""
        optimizer, rows = self._optimizers[0], np.arange(len(batch.actions))
        next_values = self._target.run(batch.next_inputs).outputs
        best = self.distribution.act(next_values, batch.next_inputs.get(MASK), None)
        future = np.where(batch.terminated, 0, self.params.gamma * next_values[rows, best])
        values, _, backward = self.network.differentiate(batch.inputs, training=True)
        errors = values[rows, batch.actions] - (batch.rewards + future)
        slopes = np.minimum(np.maximum(errors, -1), 1)
        gradient = np.zeros_like(values)
        gradient[rows, batch.actions] = slopes / len(rows)
        optimizer.zero_grad()
        backward(gradient)
        optimizer.step()
        return float(slopes.dot(errors - slopes / 2)) / len(rows)


def _modules_of(q_net: Any) -> Modules:
    return Modules(q_net.observation_space, q_net.features_extractor, [*q_net.q_net])


class SAC(ReplayLearner):
    """Soft actor-critic, for actions with a continuous part. Its update is Stable-Baselines3's."""

    params_type = SACParams
    default_widths: ClassVar[list[int]] = [256, 256]
    params: SACParams
    distribution = SquashedGaussian()

    def sample(self, batch_size: int, env: None) -> ReplayBufferSamples:
        """A batch, as Stable-Baselines3's update asks its replay buffer for one."""
        batch = self._sample()
        actions, terminated, rewards = (
            torch.as_tensor(column, dtype=torch.float32, device=self.device).reshape(batch_size, -1)
            for column in (batch.actions, batch.terminated, batch.rewards)
        )
        before, after = map(self.network.observations, (batch.inputs, batch.next_inputs))
        return ReplayBufferSamples(before, actions, after, terminated, rewards)

    def _adapt_actions(self, space: Space[Any]) -> ActionAdapter:
        actions = ActionAdapter(space)
        if not isinstance(actions.space, spaces.Box):
            raise InvalidInput(f"sac needs a Box among its actions, not {space}. Use ppo or dqn.")
        return actions

    def _construct(self, policy: str, **keywords: Any) -> Any:
        chosen = self.params.model_dump(include={"gamma", "tau", "ent_coef", "target_entropy"})
        if chosen["target_entropy"] == "auto":
            chosen["target_entropy"] = -spaces.flatdim(self.actions.space)
        return stable_baselines3.SAC(policy, **keywords, **chosen, buffer_size=1)

    def _find_optimizers(self) -> list[Adam]:
        model = self.model
        if model.log_ent_coef is None:
            return [model.actor.optimizer, model.critic.optimizer]
        model.ent_coef_optimizer = Adam([model.log_ent_coef], self.params.learning_rate)
        return [model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer]

    def _find_modules(self) -> Modules:
        actor = self.model.actor
        layers = [*actor.latent_pi, _MeanAndLogStd(actor)]
        return Modules(actor.observation_space, actor.features_extractor, layers)

    def _explore(self, inputs: Inputs) -> NDArray[Any]:
        if self._transitions < self.params.learning_starts:
            shape = count_rows(inputs), *self.model.action_space.shape
            return self._random.uniform(-1, 1, shape).astype(np.float32)
        outputs = self.network.run(self.normalizer(inputs)).outputs
        return self.distribution.act(outputs, None, self._random)

    def _update(self) -> None:
        model = self.model
        model.replay_buffer, model.lr_schedule = self, lambda _: self._figures["learning_rate"]
        with seeded_torch(self._random, self.device):
            model.train(self.params.gradient_steps, self.params.batch_size)
        model.policy.set_training_mode(False)
        for name, value in model.logger.name_to_value.items():
            if name != "train/n_updates":
                self._figures[name.removeprefix("train/")] = value

    def _get_experience(self) -> dict[str, Any]:
        return super()._get_experience() | {"log_ent_coef": self.model.log_ent_coef}

    def _set_experience(self, state: dict[str, Any]) -> None:
        super()._set_experience(state)
        if self.model.log_ent_coef is not None:
            self.model.log_ent_coef.data.copy_(torch.from_numpy(state["log_ent_coef"]))


class _MeanAndLogStd(nn.Module):
    """The two output layers of SAC's actor, as one."""

    def __init__(self, actor: Any) -> None:
        super().__init__()
        self.mean, self.log_std = actor.mu, actor.log_std

    def forward(self, hidden: Tensor) -> Tensor:
        log_std = self.log_std(hidden).clamp(LOG_STD_MIN, LOG_STD_MAX)
        return torch.cat([self.mean(hidden), log_std], dim=1)
