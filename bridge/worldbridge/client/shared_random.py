"""Lets wrappers in the client draw from a remote world's generators, as they would beside it."""

from typing import Any

from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.worlds.randomness import Generators
from worldbridge.worlds.saved_values import from_saved, to_saved


class SharedRandom:
    """Fetches the generators when a wrapper first uses one, and returns them before the next call.

    Args:
        env: The env whose `np_random` stands for the world's.
        worlds: Its one world.
    """

    def __init__(self, env: Any, worlds: RemoteWorlds) -> None:
        self._env, self._worlds = env, worlds
        self._generators: Generators | None = None
        self.is_borrowed = False

    def share(self, generators: Generators) -> None:
        """Have these stand for the world's `np.random` and `random`."""
        if self._worlds.description.has_state_parts:
            self._generators, generators.before_use = generators, self.borrow

    def borrow(self) -> None:
        if self.is_borrowed or not self._worlds.description.has_state_parts:
            return
        (state,) = self._worlds.get_state(pb.STATE_PART_RANDOM)
        self.is_borrowed = True
        if state["np_random"]:
            self._env._np_random = from_saved(state["np_random"], self._env._np_random)
        if self._generators and state["global"]:
            self._generators.set_state(state["global"])

    def give_back(self, is_reseeded: bool = False) -> None:
        """`is_reseeded`: a seeded reset follows, and has already been applied to them here."""
        if self.is_borrowed:
            self.is_borrowed = False
            state = {
                "np_random": to_saved(self._env._np_random),
                "global": self._generators.get_state() if self._generators else None,
                "is_reseeded": is_reseeded,
            }
            self._worlds.set_state([state], pb.STATE_PART_RANDOM)
