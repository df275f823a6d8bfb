"""Sums over time. Arrays are indexed by step and then by world."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def discounted_sums(terms: NDArray[Any], discounts: NDArray[Any]) -> NDArray[np.float64]:
    """`sums[t] = terms[t] + discounts[t] * sums[t + 1]`, in a few passes over all the steps."""
    sums, discounts = terms.astype(np.float64), discounts.astype(np.float64)
    span = 1
    while span < len(sums):
        sums[:-span] += discounts[:-span] * sums[span:]
        discounts[:-span] *= discounts[span:]
        span *= 2
    return sums


def generalized_advantages(
    rewards: NDArray[Any],
    values: NDArray[Any],
    next_values: NDArray[Any],
    ended: NDArray[np.bool_],
    gamma: float,
    gae_lambda: float,
) -> NDArray[np.float32]:
    """Schulman et al. (2016), equation 16. `next_values` are 0 after a terminal step."""
    errors = rewards + gamma * next_values - values
    return discounted_sums(errors, gamma * gae_lambda * ~ended).astype(np.float32)
