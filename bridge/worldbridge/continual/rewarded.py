"""Rewards as a weighted sum of a world's reward components."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import gymnasium as gym

from worldbridge.continual.batch import Step
from worldbridge.continual.wrapper import BatchWrapper, require_unrecorded
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.worlds.own_reward import BOUNDS, WORLD_REWARD

_ALL_HIDDEN = (*BOUNDS, WORLD_REWARD)


class RewardTerms:
    """Replaces each step's rewards.

    Args:
        weights: A weight for each component. One that is left out weighs 0.
        metadata: The env's, which may list its `reward_components`.
    """

    def __init__(self, weights: Mapping[str, float], metadata: Mapping[str, Any]) -> None:
        self._weights = dict(weights)
        self._is_checked = False
        self._change_reward = any(weight != 1 for weight in weights.values())
        if "reward_components" in metadata:
            self._check(metadata["reward_components"])

    def process(self, step: Step) -> None:
        rewards = list(step.rewards)
        for world, info in enumerate(step.infos):
            if not (step.resetting and step.resetting[world]):
                own = info.get(WORLD_REWARD, rewards[world])
                rewards[world] = self._reward(info.get("reward_components", {}), own)
        # The terms say what the task's reward is, so it is theirs that is scored.
        step.rewards, step.hidden = rewards, _ALL_HIDDEN if self._change_reward else (WORLD_REWARD,)

    def get_state(self) -> dict[str, bool]:
        return {"is_checked": self._is_checked, "change_reward": self._change_reward}

    def set_state(self, state: Mapping[str, bool]) -> None:
        self._is_checked, self._change_reward = state["is_checked"], state["change_reward"]

    def _reward(self, components: Mapping[str, float], own: Any) -> float:
        if not self._is_checked:
            self._check(components)
        reward = math.fsum(
            weight * components.get(name, 0.0) for name, weight in self._weights.items() if weight
        )
        if not (
            self._change_reward or math.isclose(reward, float(own), rel_tol=1e-6, abs_tol=1e-9)
        ):
            self._change_reward = True
        return reward

    def _check(self, components: Collection[str]) -> None:
        if not components:
            raise InvalidInput(
                "reward terms need a world that reports info['reward_components'], and this one "
                "does not. Leave them out to pay the world's own reward."
            )
        for name in self._weights:
            if name not in components:
                hint = suggest(name, components)
                raise InvalidInput(f"the world has no reward component {name!r}. {hint}")
        self._change_reward |= any(name not in self._weights for name in components)
        self._is_checked = True


class Rewarded(BatchWrapper, gym.utils.RecordConstructorArgs):
    """Pays `terms[name] * info["reward_components"][name]`, summed.

    Args:
        env: An env or a vector env.
        terms: A weight for each component. One that is left out weighs 0.

    Raises:
        InvalidInput: The world lacks a term: at once if its `metadata` lists `reward_components`,
            or else at the first step.
    """

    def __init__(self, env: Any, terms: Mapping[str, float]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, terms=terms)
        require_unrecorded(env, "Rewarded")
        super().__init__(env, ["reward_components", WORLD_REWARD])
        self._terms = RewardTerms(terms, env.metadata)

    def step(self, action: Any) -> Any:
        self._terms.process(step := self.batch.step(action))
        return self.batch.result(step)

    def get_state(self) -> dict[str, bool]:
        return self._terms.get_state()

    def set_state(self, state: Mapping[str, bool]) -> None:
        self._terms.set_state(state)
