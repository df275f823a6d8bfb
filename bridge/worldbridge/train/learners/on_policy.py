"""PPO. Its update is Stable-Baselines3's, with the loss's gradient worked out by hand."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import stable_baselines3
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.utils import explained_variance

from worldbridge.train.learners.distributions import Categorical, Gaussian, Stochastic
from worldbridge.train.learners.inputs import MASK, MEMORY, Inputs, chunks, take
from worldbridge.train.learners.learner import Learner
from worldbridge.train.learners.network import Array, Modules
from worldbridge.train.learners.params import PPOParams
from worldbridge.train.learners.returns import generalized_advantages
from worldbridge.train.learners.rollout import Rollout, Steps
from worldbridge.train.learners.stream import Transitions

# Unless `n_steps` is given, a rollout has this many steps in all, so that a batch of worlds
# updates as often as one world does, and enough from each world to estimate advantages.
ROLLOUT_STEPS = 2048
FEWEST_STEPS_PER_WORLD = 32
_ROWS_AT_A_TIME = 512


class _Losses(NamedTuple):
    """Of each row of a minibatch."""

    log_ratios: Array
    objectives: Array
    errors: Array
    entropies: Array


class PPO(Learner):
    """Proximal policy optimisation, for any actions."""

    params_type = PPOParams
    params: PPOParams
    distribution: Stochastic

    def start_over(self) -> None:
        is_box = isinstance(self.actions.space, spaces.Box)
        self.distribution = Gaussian() if is_box else Categorical(self.actions.counts)
        self._rollout = Rollout(1)
        super().start_over()

    def weights_replaced(self) -> None:
        super().weights_replaced()
        self._rollout = Rollout(self._rollout.worlds)

    def _construct(self, policy: str, **keywords: Any) -> Any:
        params = self.params
        keywords["policy_kwargs"] |= {
            "log_std_init": params.log_std_init,
            "optimizer_kwargs": {"eps": 1e-5, "max_norm": params.max_grad_norm},
        }
        if params.memory == "lstm":
            from sb3_contrib import RecurrentPPO

            keywords["policy_kwargs"]["lstm_hidden_size"] = params.memory_size
            return RecurrentPPO(policy.replace("Policy", "LstmPolicy"), **keywords, n_steps=1)
        return stable_baselines3.PPO(policy, **keywords, n_steps=1)

    def _find_modules(self) -> Modules:
        policy = self.model.policy
        return Modules(
            policy.observation_space,
            policy.features_extractor,
            actor=[*policy.mlp_extractor.policy_net, policy.action_net],
            critic=[*policy.mlp_extractor.value_net, policy.value_net],
            log_std=getattr(policy, "log_std", None),
            lstms=[policy.lstm_actor, policy.lstm_critic] if self.params.memory == "lstm" else [],
        )

    # Collecting

    def _begin_experience(self, worlds: int) -> None:
        self._rollout = Rollout(worlds)
        self._n_steps = self.params.n_steps or max(ROLLOUT_STEPS // worlds, FEWEST_STEPS_PER_WORLD)

    def _explore(self, inputs: Inputs) -> NDArray[Any]:
        self._result = self.network.run(self.normalizer(inputs))
        return self.distribution.act(self._result.outputs, inputs.get(MASK), self._random)

    def _remember(self, inputs: Inputs, actions: NDArray[Any], step: Transitions) -> bool:
        outputs, values, memory = self._result
        self._rollout.steps.append((inputs, outputs, values, actions, step.rewards))
        if memory is not None:
            step.next_inputs[MEMORY] = memory
        for world, cut_at in step.ends.items():
            if memory is not None:
                cut_at = cut_at and cut_at | {MEMORY: memory[[world]]}
                memory[world] = 0
            self._rollout.end_episode(world, cut_at)
        return len(self._rollout.steps) >= self._n_steps

    def _interrupted(self, worlds: NDArray[np.bool_]) -> None:
        for world in np.flatnonzero(worlds).tolist():
            self._rollout.end_episode(world, take(self._current, slice(world, world + 1)))

    def _get_experience(self) -> dict[str, Any]:
        return self._rollout.get_state()

    def _set_experience(self, state: dict[str, Any]) -> None:
        self._rollout.set_state(state)

    # Learning

    def _update(self) -> None:
        params, steps = self.params, self._rollout.joined()
        advantages = self._advantages(steps)
        self._rollout = Rollout(self._rollout.worlds)
        returns = advantages + steps.values
        taken = self.distribution.evaluate(steps.outputs, steps.inputs.get(MASK), steps.actions)
        self.normalizer.fit(steps.inputs)
        inputs = self.network.upload(self.normalizer(steps.inputs))
        columns = steps.actions, taken.log_probs, advantages, returns
        epochs: list[list[_Losses]] = []
        has_stopped = False
        with self._seeding_dropout():
            while len(epochs) < params.n_epochs and not has_stopped:
                epochs.append([])
                for rows, starts in self._minibatches(steps.ended):
                    batch = [column[rows] for column in columns]
                    losses, has_stopped = self._learn_from(take(inputs, rows), starts, *batch)
                    epochs[-1].append(losses)
                    if has_stopped:
                        break
        self._figures |= self._summarize(epochs)
        self._figures["explained_variance"] = explained_variance(steps.values, returns)

    def _advantages(self, steps: Steps) -> Array:
        by_step = (-1, self._rollout.worlds)
        rewards, ended = steps.rewards.reshape(by_step), steps.ended.reshape(by_step)
        self._reward_scaler.fit(rewards, ended)
        next_values = np.concatenate([steps.values[by_step[1] :], self._values(self._current)])
        next_values[steps.ended] = 0
        if steps.cut_inputs:
            # An episode that was cut short would have gone on to earn the value of where it was.
            next_values[steps.cut_rows] = self._values(steps.cut_inputs)
        return generalized_advantages(
            self._reward_scaler(rewards),
            steps.values.reshape(by_step),
            next_values.reshape(by_step),
            ended,
            self.params.gamma,
            self.params.gae_lambda,
        ).ravel()

    def _values(self, inputs: Inputs) -> Array:
        batches = chunks(self.normalizer(inputs), _ROWS_AT_A_TIME)
        return np.concatenate([self.network.run(batch).values for batch in batches])

    def _minibatches(self, ended: NDArray[np.bool_]) -> Iterator[tuple[Array, Array | None]]:
        """Each one's rows. With memory, also which of them start a run of consecutive steps."""
        size, worlds = self.params.batch_size, self._rollout.worlds
        if not self.network.memory_size:
            order = self._random.permutation(len(ended))
            yield from ((order[first : first + size], None) for first in range(0, len(ended), size))
            return
        by_world = np.arange(len(ended)).reshape(-1, worlds).T
        starts = np.roll(ended[by_world], 1, axis=1)
        starts[:, ::size] = True
        sequence = np.cumsum(starts) - 1
        order = np.argsort(self._random.permutation(sequence[-1] + 1)[sequence], kind="stable")
        rows, starts = by_world.ravel()[order], starts.ravel()[order]
        starts[::size] = True
        for first in range(0, len(ended), size):
            yield rows[first : first + size], starts[first : first + size]

    def _learn_from(
        self,
        inputs: Inputs,
        starts: Array | None,
        actions: Array,
        old_log_probs: Array,
        advantages: Array,
        returns: Array,
    ) -> tuple[_Losses, bool]:
        """Take a step of the optimiser, unless the policy is past `target_kl`, and say if it is."""
        params, optimizer, count = self.params, self._optimizers[0], len(actions)
        outputs, values, backward = self.network.differentiate(inputs, training=True, starts=starts)
        log_probs, entropies, gradient = self.distribution.evaluate(
            outputs, inputs.get(MASK), actions
        )
        if count > 1:
            advantages = advantages - advantages.sum() / count
            advantages /= math.sqrt(advantages.dot(advantages) / (count - 1)) + 1e-8
        log_ratios = log_probs - old_log_probs
        ratios = np.exp(log_ratios)
        unclipped = advantages * ratios
        clipped = np.minimum(np.maximum(ratios, 1 - params.clip_range), 1 + params.clip_range)
        objectives, errors = np.minimum(unclipped, advantages * clipped), values - returns
        losses = _Losses(log_ratios, objectives, errors, entropies)
        if params.target_kl and _approx_kl(log_ratios) > 1.5 * params.target_kl:
            return losses, True
        # Where the clipped objective is the lesser, the policy has no further effect on it.
        by_log_probs = unclipped * (objectives == unclipped) * (-1 / count)
        optimizer.zero_grad()
        backward(
            gradient(by_log_probs, -params.ent_coef / count), errors * (2 * params.vf_coef / count)
        )
        optimizer.step()
        return losses, False

    def _summarize(self, epochs: list[list[_Losses]]) -> dict[str, Any]:
        """The figures that Stable-Baselines3 logs, under its names."""
        params, last = self.params, epochs[-1][-1]
        batches = [losses for epoch in epochs for losses in epoch]
        every = _Losses(*map(np.concatenate, zip(*batches, strict=True)))
        figures = {
            "entropy_loss": -every.entropies.mean(),
            "policy_gradient_loss": -every.objectives.mean(),
            "value_loss": np.square(every.errors).mean(),
            "approx_kl": _approx_kl(np.concatenate([each.log_ratios for each in epochs[-1]])),
            "clip_fraction": (np.abs(np.expm1(every.log_ratios)) > params.clip_range).mean(),
            "loss": (
                params.vf_coef * np.square(last.errors)
                - last.objectives
                - params.ent_coef * last.entropies
            ).mean(),
            "clip_range": params.clip_range,
        }
        if (log_std := self.network.modules.log_std) is not None:
            figures["std"] = log_std.exp().mean().item()
        return figures


def _approx_kl(log_ratios: Array) -> float:
    return float((np.expm1(log_ratios) - log_ratios).mean())
