"""A learner's policy at work outside training."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.train.learners.compute import make_generator
from worldbridge.train.learners.inputs import MEMORY

if TYPE_CHECKING:
    from worldbridge.train.learners.learner import Learner


class Actor:
    """Acts for several worlds at once, with memory and random numbers of its own.

    Args:
        learner: Whose present weights it uses. It changes nothing there.
        rows: The number of worlds.
        sample: Draw actions as in training. Otherwise take the most likely ones.
        seed: Of those draws.
    """

    def __init__(self, learner: "Learner", rows: int, sample: bool, seed: int) -> None:
        self._learner, self.sample = learner, sample
        self._random = make_generator(seed)
        self._memory = np.zeros((rows, learner.network.memory_size), np.float32)

    def __call__(
        self, observations: Any, infos: Sequence[Mapping[str, Any]], starting: NDArray[np.bool_]
    ) -> Any:
        """The actions for a batch of observations, both as a vector env has them.

        Args:
            observations: One for each world.
            infos: Each world's `info`, which may have an `action_mask`.
            starting: True for each world whose episode begins with this observation.
        """
        self.forget(starting)
        return self._learner.actions.to_world(*self.decide(observations, infos))

    def forget(self, worlds: NDArray[np.bool_] | slice) -> None:
        """Clear the memory of these worlds."""
        self._memory[worlds] = 0

    def decide(self, observations: Any, infos: Sequence[Mapping[str, Any]]) -> tuple[Any, Any]:
        """The network's actions, and the mask that goes with them."""
        learner = self._learner
        inputs = learner.observations.to_inputs(observations)
        allowed = learner.masks.of_worlds(observations, infos)
        if self._memory.size:
            inputs[MEMORY] = self._memory
        with learner.computing():
            outputs, _, memory = learner.network.run(learner.normalizer(inputs))
        if memory is not None:
            self._memory = memory
        random = self._random if self.sample else None
        return learner.distribution.act(outputs, allowed, random), allowed

    def get_state(self) -> dict[str, Any]:
        return {"random": self._random.bit_generator.state, "memory": self._memory.copy()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._random.bit_generator.state = state["random"]
        self._memory = np.array(state["memory"], np.float32).reshape(self._memory.shape)
