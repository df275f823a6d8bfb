"""What a network's outputs mean: the actions that they choose, and the gradients of losses.

Gradients here are by the outputs, in closed form. The network carries them back to its weights, so
each loss is written once, whether NumPy or torch runs the network.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Allowed = NDArray[np.bool_] | None

# A logit this low has a probability of exactly zero, and unlike minus infinity, zero times it is 0.
_RULED_OUT = np.float32(-1e30)
_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2


class Distribution(ABC):
    """Outputs have a row for each observation, as does the mask `allowed` if there is one."""

    @abstractmethod
    def act(self, outputs: Array, allowed: Allowed, random: Generator | None) -> Array:
        """Actions drawn as in training, or without `random` the most likely ones."""

    @abstractmethod
    def sampled_gradient(self, outputs: Array, allowed: Allowed, random: Generator) -> Array:
        """The gradient of one draw's log-likelihood, whose mean square is Fisher information."""

    @abstractmethod
    def cloning_gradient(self, outputs: Array, allowed: Allowed, earlier: Array) -> Array:
        """The gradient of each row's divergence KL(earlier outputs || these)."""


class Evaluation(NamedTuple):
    """The log-probability of each action, and the entropy of its distribution."""

    log_probs: Array
    entropies: Array
    gradient: Callable[[Array, float], Array]
    """Of `(weights * log_probs + entropy_weight * entropies).sum()`, given those two."""


class Stochastic(Distribution):
    """A distribution that gives each action a probability."""

    @abstractmethod
    def evaluate(self, outputs: Array, allowed: Allowed, actions: Array) -> Evaluation: ...

    def sampled_gradient(self, outputs: Array, allowed: Allowed, random: Generator) -> Array:
        evaluation = self.evaluate(outputs, allowed, self.act(outputs, allowed, random))
        return evaluation.gradient(np.ones(len(outputs), np.float32), 0)


class Categorical(Stochastic):
    """Independent choices with `counts` options each. The outputs are the options' logits."""

    def __init__(self, counts: Sequence[int]) -> None:
        self._options = np.arange(max(counts))
        self._exists = self._options < np.array(counts)[:, None]
        self._is_even = bool(self._exists.all())
        self._ones = np.ones((max(counts), 1), np.float32)

    def act(self, outputs: Array, allowed: Allowed, random: Generator | None) -> Array:
        logits = self._by_choice(outputs, allowed)
        if random is not None:
            logits = logits + random.gumbel(size=logits.shape)
        actions: Array = logits.argmax(axis=2)
        return actions

    def evaluate(self, outputs: Array, allowed: Allowed, actions: Array) -> Evaluation:
        log_probs, probs = self._probabilities(outputs, allowed)
        taken = actions[:, :, None] == self._options
        entropies = -self._sum(probs * log_probs)

        def gradient(weights: Array, entropy_weight: float) -> Array:
            by_logits = (taken - probs) * weights[:, None, None]
            if entropy_weight:
                by_logits -= entropy_weight * probs * (log_probs + entropies)
            return self._as_outputs(by_logits)

        of_actions = log_probs[taken].reshape(len(outputs), -1).sum(axis=1)
        return Evaluation(of_actions, entropies.sum(axis=(1, 2)), gradient)

    def cloning_gradient(self, outputs: Array, allowed: Allowed, earlier: Array) -> Array:
        now, then = (self._probabilities(each, allowed)[1] for each in (outputs, earlier))
        return self._as_outputs(now - then)

    def _probabilities(self, outputs: Array, allowed: Allowed) -> tuple[Array, Array]:
        logits = self._by_choice(outputs, allowed)
        logits = logits - logits.max(axis=2, keepdims=True)
        probs = np.exp(logits)
        total = self._sum(probs)
        return logits - np.log(total), probs / total

    def _sum(self, table: Array) -> Array:
        """Over each choice's options. A product is far quicker than `sum` along a short axis."""
        sums: Array = table.reshape(-1, len(self._options)).dot(self._ones)
        return sums.reshape(len(table), -1, 1)

    def _by_choice(self, outputs: Array, allowed: Allowed) -> Array:
        """The logits by row, choice and option."""
        if allowed is not None:
            outputs = np.where(allowed, outputs, _RULED_OUT)
        if self._is_even:
            return outputs.reshape(-1, *self._exists.shape)
        table = np.full((len(outputs), *self._exists.shape), _RULED_OUT)
        table[:, self._exists] = outputs
        return table

    def _as_outputs(self, table: Array) -> Array:
        return table.reshape(len(table), -1) if self._is_even else table[:, self._exists]


class Gaussian(Stochastic):
    """Independent normal numbers. The outputs are their means, and then their log deviations."""

    def act(self, outputs: Array, allowed: Allowed, random: Generator | None) -> Array:
        mean, log_std = _halves(outputs)
        if random is None:
            return mean
        drawn: Array = mean + np.exp(log_std) * random.standard_normal(mean.shape, np.float32)
        return drawn

    def evaluate(self, outputs: Array, allowed: Allowed, actions: Array) -> Evaluation:
        mean, log_std = _halves(outputs)
        inverse_std = np.exp(-log_std)
        z = (actions - mean) * inverse_std
        squares, width = z * z, mean.shape[1]
        ones = np.ones(width, np.float32)
        log_scale = log_std.dot(ones) + width * _LOG_ROOT_2_PI

        def gradient(weights: Array, entropy_weight: float) -> Array:
            column = weights[:, None]
            by_log_std = (squares - 1) * column + entropy_weight
            return np.concatenate([z * inverse_std * column, by_log_std], axis=1)

        return Evaluation(squares.dot(ones) * -0.5 - log_scale, log_scale + width / 2, gradient)

    def cloning_gradient(self, outputs: Array, allowed: Allowed, earlier: Array) -> Array:
        (mean, log_std), (mean_then, log_std_then) = _halves(outputs), _halves(earlier)
        precision, error = np.exp(-2 * log_std), mean - mean_then
        by_log_std = 1 - (np.exp(2 * log_std_then) + error * error) * precision
        return np.concatenate([error * precision, by_log_std], axis=1)


class SquashedGaussian(Gaussian):
    """A Gaussian through tanh, which changes neither its divergences nor its Fisher information."""

    def act(self, outputs: Array, allowed: Allowed, random: Generator | None) -> Array:
        squashed: Array = np.tanh(super().act(outputs, allowed, random))
        return squashed

    def sampled_gradient(self, outputs: Array, allowed: Allowed, random: Generator) -> Array:
        return Gaussian().sampled_gradient(outputs, allowed, random)


class EpsilonGreedy(Distribution):
    """The outputs are a value for each combination of choices that have `counts` options each.

    Q-learning fits values by least squares, so they count as the means of unit Gaussians.

    Args:
        counts: The number of options of each choice.
        epsilon: Gives the share of actions that are now drawn at random.
    """

    def __init__(self, counts: Sequence[int], epsilon: Callable[[], float]) -> None:
        options = np.indices(counts).reshape(len(counts), -1).T
        self._flags_of_combinations = options + np.cumsum(counts) - counts
        self._epsilon = epsilon

    def act(self, outputs: Array, allowed: Allowed, random: Generator | None) -> Array:
        if (
            random is not None
            and (exploring := random.random(len(outputs)) < self._epsilon()).any()
        ):
            outputs = np.where(exploring[:, None], random.random(outputs.shape), outputs)
        actions: Array = self.only_allowed(outputs, allowed, -np.inf).argmax(axis=1)
        return actions

    def only_allowed(self, outputs: Array, allowed: Allowed, otherwise: float) -> Array:
        """The outputs, with `otherwise` for each combination that has an option ruled out."""
        if allowed is None:
            return outputs
        return np.where(allowed[:, self._flags_of_combinations].all(axis=2), outputs, otherwise)

    def sampled_gradient(self, outputs: Array, allowed: Allowed, random: Generator) -> Array:
        return self.only_allowed(random.standard_normal(outputs.shape, np.float32), allowed, 0)

    def cloning_gradient(self, outputs: Array, allowed: Allowed, earlier: Array) -> Array:
        return self.only_allowed(outputs - earlier, allowed, 0)


def _halves(outputs: Array) -> tuple[Array, Array]:
    width = outputs.shape[1] // 2
    return outputs[:, :width], outputs[:, width:]
