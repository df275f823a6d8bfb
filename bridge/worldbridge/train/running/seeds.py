"""Independent seeds for the parts of a run."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    WORLD = 0
    LEARNER = 1
    PROBE = 2
    GLOBAL = 3
    BUILDING = 4


def derive_seed(seed: int, purpose: Purpose, *which: int) -> int:
    """A seed of 31 bits, which any simulator can take. Adding an index would repeat seeds."""
    sequence = np.random.SeedSequence(seed, spawn_key=(purpose, *which))
    return int(sequence.generate_state(1)[0]) >> 1
