"""Measurements of a network on a batch of observations."""

import numpy as np
import torch
from torch import Tensor

from worldbridge.train.learners.distributions import Distribution
from worldbridge.train.learners.inputs import MASK, Inputs, chunks, count_rows
from worldbridge.train.learners.network import Array, Network
from worldbridge.train.learners.optimizer import Adam


def effective_rank(features: Array) -> float:
    """Roy and Vetterli (2007): the exponential of the entropy of the singular values' shares."""
    singular_values = torch.linalg.svdvals(torch.from_numpy(features))
    return float(torch.special.entr(singular_values / singular_values.sum()).sum().exp())


def fisher_information(
    network: Network,
    distribution: Distribution,
    optimizer: Adam,
    inputs: Inputs,
    random: np.random.Generator,
) -> list[Tensor]:
    """Its diagonal for each of the optimiser's weights, with actions drawn from the network."""
    total = torch.zeros_like(optimizer.gradient)
    # One at a time: a batch would give the square of the mean, not the mean of the squares.
    for row in chunks(inputs, 1):
        optimizer.zero_grad()
        outputs, _, backward = network.differentiate(row, training=False)
        backward(distribution.sampled_gradient(outputs, row.get(MASK), random))
        total.addcmul_(optimizer.gradient, optimizer.gradient, value=1 / count_rows(inputs))
    return optimizer.by_weight(total)
