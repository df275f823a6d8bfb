"""The algorithm `frozen`."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from worldbridge.continual.actors import Actor, acting_on, with_info
from worldbridge.continual.batch import Batch
from worldbridge.continual.scratch import scratch_folder
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.values import decode_value, encode_value
from worldbridge.train.algorithms.acting import actor_of, copies_for
from worldbridge.train.algorithms.interface import each_step, starting_episodes
from worldbridge.train.policy import load_policy
from worldbridge.worlds.interface import WrapperState

_ACTOR = "frozen.actor"


class Frozen:
    """Runs the saved policy of another run, and learns nothing.

    Args:
        observation_space: Must be the one that the policy was trained on.
        action_space: Likewise.
        seed: Of the actions that it samples.
        policy: The run, as for `load_policy`.
        features: The `module:Class` of its `features`, if it was trained with a network of yours.
        greedy: Take the most likely action, where training sampled one.
    """

    ignores_windows = True

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        seed: int,
        policy: str,
        features: str | None = None,
        greedy: bool = False,
    ) -> None:
        saved = load_policy(policy, features=features)
        self._spaces = observation_space, action_space
        if (saved.observation_space, saved.action_space) != self._spaces:
            raise InvalidInput(
                f"{policy} maps {saved.observation_space} to {saved.action_space}, but this env "
                f"has {observation_space} and {action_space}."
            )
        self._name, self.wrapper_state = policy, saved.wrapper_state
        self._seed, self._greedy, self._make_learner = seed, greedy, saved.make_learner
        self._use(_without_experience(saved.learner))
        self._has_actor = hasattr(self._policy, "make_actor")
        if self._has_actor:
            self.make_actor = self._make_actor
        self._actor: Any = None
        self._copies: list[Any] = []
        self._loaded: Any = None
        """The actor's state from `load`, until `learn` says how many worlds there are."""

    def check_wrappers(self, present: WrapperState) -> None:
        """Refuse an env that would not normalise observations as in the policy's training."""
        name = "NormalizeObservation"
        if name in dict(self.wrapper_state) and name not in dict(present):
            raise InvalidInput(
                f"{self._name} was trained behind {name}, which this env lacks. Give it the same "
                "env.wrappers."
            )

    def learn(self, env: Any, steps: int) -> Mapping[str, Any]:
        batch = Batch.of(env)
        observations, _ = batch.reset()
        starting = np.array(starting_episodes(env, batch.size))
        act, nobody = acting_on(batch, self._actor or self._start(batch.size)), starting & False
        for _ in each_step(env, steps):
            observations, _, _, _, ended = batch.advance(act(observations, batch.info, starting))
            starting = np.isin(range(batch.size), list(ended)) if ended else nobody
        return {}

    def act(self, observation: Any, info: Any = None, *, sample: bool = False) -> Any:
        return self._acts[sample and not self._greedy](observation, info or {})

    def copy_policy(self) -> Self:
        """The policy as it was saved, with generators of its own."""
        twin = copy.copy(self)
        twin._use(copies_for(1, self._copy, self._seed + 1)[0])
        return twin

    def save(self, folder: Path) -> None:
        self._policy.save(folder)
        for row, each in enumerate(self._copies):
            (folder / f"frozen.{row}").mkdir()
            each.save(folder / f"frozen.{row}")
        state = self._actor.get_state() if self._has_actor and self._actor else self._loaded
        own = {"greedy": self._greedy, "actor": state, "copies": len(self._copies)}
        (folder / _ACTOR).write_bytes(encode_value(own, "the actor's state", python=True))

    def load(self, folder: Path) -> None:
        self._policy.load(folder)
        if not (folder / _ACTOR).exists():  # From 0.1.0, whose frozen runs sampled nothing.
            self._greedy, self._copies = True, [self._policy]
            return
        own = decode_value((folder / _ACTOR).read_bytes())
        self._greedy, self._loaded = own["greedy"], own["actor"]
        self._copies = [_without_experience(self._make_learner()) for _ in range(own["copies"])]
        for row, each in enumerate(self._copies):
            each.load(folder / f"frozen.{row}")

    def _use(self, policy: Any) -> None:
        self._policy = policy
        self._acts = {sample: with_info(policy.act, sample) for sample in (False, True)}
        self.on_episode_start = getattr(policy, "on_episode_start", None)

    def _copy(self) -> Any:
        # The other run may have gone on since this one began, and `load` restored what it was.
        twin = _without_experience(self._make_learner())
        with scratch_folder() as folder:
            self._policy.save(folder)
            twin.load(folder)
        return twin

    def _make_actor(self, rows: int, *, sample: bool, seed: int) -> Actor:
        actor: Actor = self._policy.make_actor(rows, sample=sample and not self._greedy, seed=seed)
        return actor

    def _start(self, rows: int) -> Any:
        if self._has_actor:
            self._actor, self._copies = self._make_actor(rows, sample=True, seed=self._seed), []
            if self._loaded is not None:
                self._actor.set_state(self._loaded)
        else:
            self._copies = self._copies or copies_for(rows, self._copy, self._seed)
            self._actor = actor_of(self._copies, rows, self._spaces, not self._greedy)
        return self._actor


def _without_experience(learner: Any) -> Any:
    return learner.copy_policy() if hasattr(learner, "copy_policy") else learner
