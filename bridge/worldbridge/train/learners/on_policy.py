"""PPO."""

from typing import Any

import numpy as np
import stable_baselines3
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from worldbridge.train.learners.buffers import get_rows, set_rows
from worldbridge.train.learners.learner import Learner
from worldbridge.train.learners.params import PPOParams
from worldbridge.train.learners.stream import Transitions, each_part

# Unless `n_steps` is given, a rollout has this many steps in all, so that a batch of worlds
# updates as often as one world does, and enough from each world to estimate advantages.
ROLLOUT_STEPS = 2048
FEWEST_STEPS_PER_WORLD = 32
FIELDS = ("observations", "actions", "rewards", "episode_starts", "values", "log_probs")


class PPO(Learner):
    """Proximal policy optimisation, for any actions."""

    params_type = PPOParams
    params: PPOParams

    def sampled_log_likelihood(self, observation: Any) -> Tensor:
        distribution = self.model.policy.get_distribution(observation)
        likelihood: Tensor = distribution.log_prob(distribution.sample().detach()).sum()
        return likelihood

    def weights_replaced(self) -> None:
        super().weights_replaced()
        self.model.rollout_buffer.reset()

    def _construct(self, **keywords: Any) -> Any:
        keywords["policy_kwargs"]["log_std_init"] = self.params.log_std_init
        keywords["policy_kwargs"]["optimizer_kwargs"]["eps"] = 1e-5  # Its default for PPO.
        return stable_baselines3.PPO(
            **keywords, **self.params.for_library("log_std_init", "n_steps"), n_steps=1
        )

    def _output_layer(self) -> nn.Module:
        layer: nn.Module = self.model.policy.action_net
        return layer

    def _make_buffer(self, worlds: int) -> None:
        model = self.model
        model.rollout_buffer = model.rollout_buffer_class(
            self.params.n_steps or max(ROLLOUT_STEPS // worlds, FEWEST_STEPS_PER_WORLD),
            model.observation_space,
            model.action_space,
            device=model.device,
            gamma=model.gamma,
            gae_lambda=model.gae_lambda,
            n_envs=worlds,
        )
        self._starting = np.ones(worlds, bool)

    def _explore(self, normalized: Any) -> NDArray[Any]:
        actions, values, log_probs = self.model.policy(self._tensor(normalized))
        self._decision = normalized, values, log_probs
        return np.asarray(actions.numpy())

    def _remember(self, step: Transitions, actions: NDArray[Any]) -> bool:
        normalized, values, log_probs = self._decision
        rewards = self.normalizer.normalize_reward(step.rewards)
        self._add_future(rewards, step.final_obs, step.ended & ~step.terminated)
        buffer = self.model.rollout_buffer
        buffer.add(normalized, actions, rewards, self._starting, values, log_probs)
        self._starting = step.ended
        if buffer.full:
            buffer.compute_returns_and_advantage(self._value(step.next_obs), step.ended)
        return bool(buffer.full)

    def _update(self) -> None:
        self.model.train()
        self.model.rollout_buffer.reset()

    def _interrupted(self, worlds: NDArray[np.bool_]) -> None:
        buffer = self.model.rollout_buffer
        if buffer.pos:
            self._add_future(
                buffer.rewards[buffer.pos - 1], self._current, worlds & ~self._starting
            )
        self._starting = self._starting | worlds

    def _add_future(self, rewards: NDArray[Any], final_obs: Any, cut: NDArray[np.bool_]) -> None:
        """An episode that was cut short would have gone on to earn the value of where it was."""
        if cut.any():
            values = self._value(each_part(lambda rows: rows[cut], final_obs))
            rewards[cut] += self.params.gamma * values.numpy().ravel()

    def _value(self, batch: Any) -> Tensor:
        with torch.no_grad():
            tensor = self._tensor(self.normalizer.normalize_obs(batch))
            values: Tensor = self.model.policy.predict_values(tensor)
        return values

    def _get_experience(self) -> dict[str, Any]:
        if self._current is None:
            return {}
        return {"rollout": get_rows(self.model.rollout_buffer, FIELDS), "starting": self._starting}

    def _set_experience(self, state: dict[str, Any]) -> None:
        if state:
            set_rows(self.model.rollout_buffer, state["rollout"])
            self._starting = state["starting"]
