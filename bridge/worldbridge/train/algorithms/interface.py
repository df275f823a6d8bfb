"""What the runner asks of a learner."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from worldbridge.protocol.errors import InvalidInput


class Algorithm(Protocol):
    """A learner, made as `Class(observation_space, action_space, seed, **params)`.

    The spaces are those of one world. These are optional:

    - `save(folder)` and `load(folder)` write and read all that the learner needs to go on, without
      pickle. `load` is called on a new learner, which it changes in place. The folder is gone once
      either returns.
    - `on_shift(regime)` is called between two windows, before a new regime's first step, with an
      alias as its original. A learner whose params decide whether it needs this sets
      `wants_shifts = False` when not.
    - `on_episode_start()` clears what `act` remembers. Probes and frozen runs call it before each
      episode's first action.
    - `make_actor(rows, *, sample, seed)` gives a `continual.actors.Actor` that changes nothing
      here, and has `get_state` and `set_state`. Probes and frozen runs use it in place of `act`.
    - `copy_policy()` gives an object whose `act` is this one's and changes nothing here. Probes
      use it in place of `save` and `load`.
    - `ignores_windows` is true if where a window ends changes nothing that is learned. `learn`
      must then loop over `env.each_step(steps)`, and the run can resume from any step.
    """

    def learn(self, env: Any, steps: int) -> Mapping[str, Any]:
        """Call `env.step` `steps` times, learn, and return the window's figures.

        `env.reset()` starts an episode only where the last one has ended. Otherwise it returns the
        current observation, so every window can begin with it.
        """

    def act(self, observation: Any) -> Any:
        """The policy's action for one world's observation.

        It is given `info` if it has a parameter of that name, and likewise `sample`, which is true
        where it is to act as it does in training.
        """


def each_step(env: Any, steps: int) -> Iterable[Any]:
    """What a learner loops over. A run's env probes and stops there, before an action is drawn."""
    return env.each_step(steps) if hasattr(env, "each_step") else range(steps)


def starting_episodes(env: Any, worlds: int) -> list[bool]:
    """Which worlds begin an episode as `learn` begins. Any env but a run's has just been reset."""
    return list(env.starting) if hasattr(env, "each_step") else [True] * worlds


def generators_of(space: gym.Space[Any]) -> Iterator[np.random.BitGenerator]:
    """The generators of a space and of the spaces within it."""
    yield space.np_random.bit_generator
    for held in vars(space).values():
        parts = held.values() if isinstance(held, dict) else held
        for part in parts if isinstance(held, dict | tuple) else [held]:
            if isinstance(part, gym.Space):
                yield from generators_of(part)


def wants_shifts(learner: Algorithm) -> bool:
    """Whether the learner is to be told of shifts."""
    return hasattr(learner, "on_shift") and bool(getattr(learner, "wants_shifts", True))


def can_save(learner: Algorithm) -> bool:
    return hasattr(learner, "save") and hasattr(learner, "load")


def load_in_place(learner: Any, folder: Path) -> None:
    """Call `load`, refusing one that makes another learner and leaves this one untrained."""
    if isinstance(inspect.getattr_static(learner, "load", None), classmethod | staticmethod):
        fault = "is a class or static method"
    elif (loaded := learner.load(folder)) is not None and loaded is not learner:
        fault = f"returns a new {type(loaded).__name__}"
    else:
        return
    raise InvalidInput(
        f"{type(learner).__name__}.load {fault}, so probes and resumed runs would get an untrained "
        "learner. Write load(self, folder) to change self and return nothing, as in "
        "self.model = PPO.load(folder / 'model')."
    )
