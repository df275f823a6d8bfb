"""Lets wrappers in the client draw from a remote world's generators, as they would beside it."""

from typing import Any

from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.worlds.randomness import Generators
from worldbridge.worlds.saved_values import from_saved


class SharedRandom:
    """Fetches a Python world's generators when one is first used, and sends them back after."""

    def __init__(self, worlds: RemoteWorlds) -> None:
        self._worlds, self._is_python = worlds, worlds.description.python
        self._generators: Generators | None = None
        self.np_random: Any = None
        self.seed: int | None = None
        self.is_fetched = False

    def share(self, generators: Generators) -> None:
        """Have these stand for the world's `np.random` and `random`."""
        if self._is_python:
            seeded = Generators(None)
            seeded.inherit(generators)  # As a wrapper's constructor may have done.
            self.send_back()
            self._generators, generators.before_use = generators, self.fetch
            self.fetch()
            generators.inherit(seeded)

    def fetch(self) -> None:
        if self.is_fetched or not self._is_python:
            return
        (state,) = self._worlds.get_state(pb.STATE_PART_RANDOM)
        self.is_fetched, self.seed = True, state["np_random_seed"]
        self.np_random = from_saved(state["np_random"], self.np_random)
        if self._generators and state["global"]:
            self._generators.set_state(state["global"])

    def send_back(self, is_reseeded: bool = False) -> None:
        """`is_reseeded`: a seeded reset follows, and has already been applied to them here."""
        if self.is_fetched:
            self.is_fetched = False
            state = {
                "np_random": self.np_random,
                "global": self._generators.get_state() if self._generators else None,
                "is_reseeded": is_reseeded,
            }
            self._worlds.set_state([state], pb.STATE_PART_RANDOM)
