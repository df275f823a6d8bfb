"""DQN and SAC, which learn from a replay buffer."""

from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.utils import polyak_update
from torch import Tensor, nn

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import ActionAdapter
from worldbridge.train.learners.buffers import get_rows, set_rows
from worldbridge.train.learners.learner import Learner
from worldbridge.train.learners.params import DQNParams, ReplayParams, SACParams
from worldbridge.train.learners.stream import Transitions, parts

FIELDS = ("observations", "next_observations", "actions", "rewards", "dones")


class ReplayLearner(Learner):
    params: ReplayParams

    def _make_buffer(self, worlds: int) -> None:
        model = self.model
        model.replay_buffer = model.replay_buffer_class(
            self.params.buffer_size,
            model.observation_space,
            model.action_space,
            device=model.device,
            n_envs=worlds,
            handle_timeout_termination=False,
        )
        # The buffer holds what the world gave, and normalises it as it is drawn.
        model._vec_normalize_env = self.normalizer

    def _remember(self, step: Transitions, actions: NDArray[Any]) -> bool:
        self.model.replay_buffer.add(
            self._current, step.final_obs, actions, step.rewards, step.terminated, []
        )
        due = self._transitions // len(actions) % self.params.train_freq == 0
        return due and self._transitions > self.params.learning_starts

    def _update(self) -> None:
        self.model.train(self.params.gradient_steps, self.params.batch_size)

    def _get_experience(self) -> dict[str, Any]:
        return {"replay": get_rows(self.model.replay_buffer, FIELDS)}

    def _set_experience(self, state: dict[str, Any]) -> None:
        set_rows(self.model.replay_buffer, state["replay"])


class DQN(ReplayLearner):
    """Deep Q-learning, for actions that are all choices."""

    params_type = DQNParams
    params: DQNParams

    def sampled_log_likelihood(self, observation: Any) -> Tensor:
        # Q-learning fits values by least squares, as one would the mean of a unit Gaussian.
        values = self.model.q_net(observation)
        drawn = values.detach() + torch.randn_like(values)
        likelihood: Tensor = -((values - drawn) ** 2).sum() / 2
        return likelihood

    def _adapt_actions(self, space: Space[Any]) -> ActionAdapter:
        actions = ActionAdapter(space, joint=True)
        if not isinstance(actions.space, spaces.Discrete):
            raise InvalidInput(f"dqn only makes choices, and {space} has a Box. Use ppo or sac.")
        return actions

    def _construct(self, **keywords: Any) -> Any:
        chosen = self.params.for_library("buffer_size", "exploration_steps")
        return stable_baselines3.DQN(**keywords, **chosen, buffer_size=1)

    def _output_layer(self) -> nn.Module:
        layer: nn.Module = self.model.q_net.q_net[-1]
        return layer

    def _explore(self, normalized: Any) -> NDArray[Any]:
        params, random = self.params, self._random.numpy
        rate = np.interp(
            self._transitions,
            (0, params.exploration_steps),
            (params.exploration_initial_eps, params.exploration_final_eps),
        )
        self.model.logger.record("exploration_rate", rate)
        best = self.model.q_net(self._tensor(normalized)).argmax(dim=1).numpy()
        exploring = random.random(len(best)) < rate
        exploring |= self._transitions < params.learning_starts
        drawn = random.randint(self.model.action_space.n, size=len(best), dtype=np.int64)
        return np.where(exploring, drawn, best)

    def _remember(self, step: Transitions, actions: NDArray[Any]) -> bool:
        model = self.model
        if self._transitions % self.params.target_update_interval < len(actions):
            polyak_update(model.q_net.parameters(), model.q_net_target.parameters(), model.tau)
        return super()._remember(step, actions)


class SAC(ReplayLearner):
    """Soft actor-critic, for actions with a continuous part."""

    params_type = SACParams
    params: SACParams

    def sampled_log_likelihood(self, observation: Any) -> Tensor:
        # The squashing that follows has no weights, so it adds nothing to the gradient.
        mean, log_std, _ = self.model.actor.get_action_dist_params(observation)
        gaussian: Any = torch.distributions.Normal(mean, log_std.exp())
        likelihood: Tensor = gaussian.log_prob(gaussian.sample()).sum()
        return likelihood

    def _adapt_actions(self, space: Space[Any]) -> ActionAdapter:
        actions = ActionAdapter(space)
        if not isinstance(actions.space, spaces.Box):
            raise InvalidInput(f"sac needs a Box among its actions, not {space}. Use ppo or dqn.")
        return actions

    def _construct(self, **keywords: Any) -> Any:
        chosen = self.params.for_library("buffer_size")
        if chosen["target_entropy"] == "auto":
            chosen["target_entropy"] = -spaces.flatdim(self.actions.space)
        return stable_baselines3.SAC(**keywords, **chosen, buffer_size=1)

    def _output_layer(self) -> nn.Module:
        layer: nn.Module = self.model.actor.mu
        return layer

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        model = self.model
        optimizers = [model.actor.optimizer, model.critic.optimizer, model.ent_coef_optimizer]
        return [optimizer for optimizer in optimizers if optimizer is not None]

    def _explore(self, normalized: Any) -> NDArray[Any]:
        if self._transitions < self.params.learning_starts:
            shape = len(parts(normalized)[0]), *self.model.action_space.shape
            return self._random.numpy.uniform(-1, 1, shape).astype(np.float32)
        return np.asarray(self.model.actor(self._tensor(normalized)).numpy())

    def _get_experience(self) -> dict[str, Any]:
        return super()._get_experience() | {"log_ent_coef": self.model.log_ent_coef}

    def _set_experience(self, state: dict[str, Any]) -> None:
        super()._set_experience(state)
        if self.model.log_ent_coef is not None:
            self.model.log_ent_coef.data.copy_(torch.from_numpy(state["log_ent_coef"]))
