"""Observations of earlier regimes, and the outputs that the policy is to keep giving for them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from worldbridge.train.learners.distributions import Distribution
from worldbridge.train.learners.inputs import MASK, Inputs, Table, chunks, count_rows, join, take
from worldbridge.train.learners.network import Network

_OUTPUTS = "outputs"
_ROWS_AT_A_TIME = 512


class RehearsalMemory:
    """A reservoir of the present regime's observations, and a sample from each earlier regime.

    Args:
        size: The most rows in the reservoir, and in all the earlier samples together.
        network: The policy's.
        distribution: Of its outputs.
        normalize: Turns stored observations into the network's.
        random: The learner's generator.
    """

    def __init__(
        self,
        size: int,
        network: Network,
        distribution: Distribution,
        normalize: Callable[[Inputs], Inputs],
        random: np.random.Generator,
    ) -> None:
        self._network, self._distribution = network, distribution
        self._normalize, self._random = normalize, random
        self._reservoir, self._seen = Table(size), 0
        self._samples: dict[str, Inputs] = {}
        self._rehearsed: tuple[str | None, Inputs] | None = None

    def see(self, inputs: Inputs) -> None:
        """Keep each observation of this regime with the same chance: Vitter's algorithm R."""
        counts = self._seen + 1 + np.arange(count_rows(inputs))
        capacity, self._seen = self._reservoir.capacity, int(counts[-1])
        drawn = (self._random.random(len(counts)) * counts).astype(np.int64)
        slots = np.where(counts <= capacity, counts - 1, drawn)
        if (kept := slots < capacity).any():
            self._reservoir.put(slots[kept], take(inputs, kept), min(self._seen, capacity))

    def end_regime(self, regime: str | None) -> None:
        """Label the reservoir with the present outputs, in place of an earlier visit's sample."""
        if not self._seen:
            return
        rows = self._reservoir.take(self._random.permutation(self._reservoir.size))
        batches = chunks(rows, _ROWS_AT_A_TIME)
        outputs = [self._network.run(self._normalize(batch)).outputs for batch in batches]
        self._samples[regime or f"#{len(self._samples)}"] = rows | {
            _OUTPUTS: np.concatenate(outputs)
        }
        share = np.arange(max(1, self._reservoir.capacity // len(self._samples)))
        self._samples = {
            name: take(rows, share[: count_rows(rows)]) for name, rows in self._samples.items()
        }
        self._reservoir.set_state({})
        self._seen, self._rehearsed = 0, None

    def add_gradient(self, regime: str | None, batch_size: int, strength: float) -> None:
        """Add that of `strength` times the mean divergence, on a batch from the other regimes."""
        if self._rehearsed is None or self._rehearsed[0] != regime:
            # The present regime's old outputs would hold back further learning in it.
            others = [rows for name, rows in self._samples.items() if name != regime]
            self._rehearsed = regime, join(others)
        if rehearsed := self._rehearsed[1]:
            batch = take(rehearsed, self._random.integers(count_rows(rehearsed), size=batch_size))
            earlier = batch.pop(_OUTPUTS)
            now = self._network.differentiate(self._normalize(batch), training=False)
            gradient = self._distribution.cloning_gradient(now.outputs, batch.get(MASK), earlier)
            now.backward(gradient * (strength / batch_size))

    def get_state(self) -> dict[str, Any]:
        reservoir = self._reservoir.get_state()
        return {"reservoir": reservoir, "seen": self._seen, "samples": self._samples}

    def set_state(self, state: dict[str, Any]) -> None:
        self._reservoir.set_state(state["reservoir"])
        self._seen, self._samples, self._rehearsed = state["seen"], state["samples"], None
