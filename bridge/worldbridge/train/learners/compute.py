"""Where a learner computes, and what it holds still so that one seed gives one result."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import ObservationAdapter
from worldbridge.train.learners.params import Params

# Below this many weights between its hidden layers, a network learns sooner on one CPU core.
FEWEST_WEIGHTS_FOR_GPU = 2**16
_BLAS = ThreadpoolController().select(user_api="blas")


def choose_device(
    params: Params, observations: ObservationAdapter, widths: list[int]
) -> torch.device:
    """The device that `params` names. `auto` is a GPU if there is one and it would be faster.

    Args:
        params: The learner's.
        observations: Tells whether there are pictures.
        widths: Of the hidden layers.
    """
    if params.device == "auto":
        weights = sum(a * b for a, b in itertools.pairwise(widths))
        gains = observations.images or params.features or weights >= FEWEST_WEIGHTS_FOR_GPU
        name = "cuda" if gains and torch.cuda.is_available() else "cpu"
    else:
        name = params.device
    device = torch.device(name)
    if device.type == "cpu":
        return device
    if (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InvalidInput(
            f"the device is {name}, but torch {torch.__version__} sees {count} GPUs. Set device "
            "to auto, or install a CUDA build of torch."
        )
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def make_generator(seed: Any) -> np.random.Generator:
    """A generator whose state is an array, where the default's has integers too long to store."""
    return np.random.Generator(np.random.SFC64(seed))


@contextmanager
def repeatable_sums(threads: int, device: torch.device) -> Iterator[None]:
    """Fix the order of sums, which depends on the number of threads and on cuDNN's choices."""
    with ExitStack() as restoring:
        restoring.enter_context(_BLAS.limit(limits=threads))
        restoring.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        if device.type == "cuda":
            restoring.enter_context(torch.backends.cudnn.flags(enabled=True, deterministic=True))
        yield


@contextmanager
def seeded_torch(random: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Have torch's global generators follow `random`, and leave them as they were."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()  # type: ignore[no-untyped-call]
        generators.append(torch.cuda.default_generators[device.index])
    with ExitStack() as restoring:
        seed = int(random.integers(2**63))
        for generator in generators:
            restoring.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield
