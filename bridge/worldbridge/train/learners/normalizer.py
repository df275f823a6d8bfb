"""Brings observations and rewards to sizes that a network learns well from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.running_mean_std import RunningMeanStd

from worldbridge.train.learners.inputs import VECTOR, Inputs
from worldbridge.train.learners.returns import discounted_sums

CLIP = 10.0
_EPSILON = 1e-8
_CALIBRATION_ROWS = 4096
_LARGEST_LEFT_ALONE = 10
_LIMIT_IF_LEFT_ALONE = 4


class Normalizer:
    """Leaves observations as they are. Its subclasses map the vector, and never a picture."""

    kind = "none"
    wants_data = False
    """Whether `fit` would change anything."""

    def __call__(self, inputs: Inputs) -> Inputs:
        return inputs

    def fit(self, inputs: Inputs) -> None:
        """Take note of the observations since the last update, just before the next."""

    def get_state(self) -> dict[str, Any]:
        return {"kind": self.kind}

    def set_state(self, state: dict[str, Any]) -> None:
        pass


class FixedNormalizer(Normalizer):
    """Maps each number x to `limit * asinh((x - centre) / scale / limit)`, fixed before learning.

    Since the map never changes afterwards, it cannot change what a policy does in an earlier
    regime. It is nearly linear up to `limit` and logarithmic beyond, so a number that leaves its
    first range stays small enough to learn from, and is still told apart from its neighbours.
    """

    kind = "fixed"
    wants_data = True

    def __init__(self, width: int) -> None:
        self._set(np.zeros(width), np.ones(width), np.ones(width))

    def __call__(self, inputs: Inputs) -> Inputs:
        vector = inputs[VECTOR] - self.centre
        vector *= self._factor
        np.arcsinh(vector, out=vector)
        vector *= self.limit
        return inputs | {VECTOR: vector}

    def fit(self, inputs: Inputs) -> None:
        if not self.wants_data:
            return
        rows = inputs[VECTOR]
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _CALIBRATION_ROWS), dtype=int)]
        median = np.median(rows, axis=0)
        distances = np.abs(rows - median)
        usual = np.quantile(distances, 0.9, axis=0)
        has_moved = usual > 1e-6 * np.maximum(np.abs(median), 1e-2)
        # A number that has seldom moved shows no scale, and is left as it is unless it is large.
        # Centred on zero, it would leave a learned habit whole when it comes to move at a shift.
        is_small = ~has_moved & (np.abs(median) <= _LARGEST_LEFT_ALONE)
        self._set(
            np.where(has_moved, median, np.where(is_small, 0, median - np.sign(median))),
            np.where(has_moved, usual, np.maximum(distances.max(axis=0), 1)),
            np.where(is_small, _LIMIT_IF_LEFT_ALONE, 1),
        )
        self.wants_data = False

    def get_state(self) -> dict[str, Any]:
        state = {"map": (self.centre, self.scale, self.limit), "wants_data": self.wants_data}
        return super().get_state() | state

    def set_state(self, state: dict[str, Any]) -> None:
        self._set(*state["map"])
        self.wants_data = state["wants_data"]

    def _set(self, *columns: NDArray[Any]) -> None:
        self.centre, self.scale, self.limit = (each.astype(np.float32) for each in columns)
        self._factor = 1 / (self.scale * self.limit)


class RunningNormalizer(Normalizer):
    """Standardises by all the observations so far and clips, as VecNormalize does."""

    kind = "running"
    limit = CLIP
    wants_data = True

    def __init__(self, width: int) -> None:
        self._moments = RunningMeanStd(shape=(width,))

    @property
    def centre(self) -> NDArray[Any]:
        return self._moments.mean

    @property
    def scale(self) -> NDArray[Any]:
        return _deviation(self._moments)

    def __call__(self, inputs: Inputs) -> Inputs:
        scaled = (inputs[VECTOR] - self.centre) / self.scale
        return inputs | {VECTOR: scaled.clip(-self.limit, self.limit).astype(np.float32)}

    def fit(self, inputs: Inputs) -> None:
        self._moments.update(inputs[VECTOR].astype(np.float64))

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"moments": _get_moments(self._moments)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._moments.mean, self._moments.var, self._moments.count = state["moments"]


def make_normalizer(kind: str, width: int) -> Normalizer:
    """The normaliser of this kind, for a vector of `width` numbers."""
    if kind == "none" or not width:
        return Normalizer()
    return {"fixed": FixedNormalizer, "running": RunningNormalizer}[kind](width)


class RewardScaler:
    """Divides rewards by the deviation of the discounted returns so far, as VecNormalize does."""

    def __init__(self, gamma: float, is_used: bool) -> None:
        self._gamma, self.is_used = gamma, is_used
        self._moments = RunningMeanStd()
        self._returns: Any = 0.0

    @property
    def scale(self) -> float:
        return float(_deviation(self._moments)) if self.is_used else 1.0

    def __call__(self, rewards: NDArray[Any]) -> NDArray[Any]:
        return (rewards / self.scale).clip(-CLIP, CLIP) if self.is_used else rewards

    def fit(self, rewards: NDArray[Any], ended: NDArray[np.bool_]) -> None:
        """Take note of further steps. Both arrays are indexed by step and then by world."""
        if self.is_used:
            terms, kept = rewards.astype(np.float64), self._gamma * ~ended
            terms[0] += self._gamma * self._returns
            returns = discounted_sums(terms[::-1], np.roll(kept, 1, axis=0)[::-1])
            self._moments.update(returns.ravel())
            self._returns = np.where(ended[-1], 0.0, returns[0])

    def get_state(self) -> dict[str, Any]:
        return {"moments": _get_moments(self._moments), "returns": self._returns}

    def set_state(self, state: dict[str, Any]) -> None:
        self._moments.mean, self._moments.var, self._moments.count = state["moments"]
        self._returns = state["returns"]


def _deviation(moments: RunningMeanStd) -> NDArray[Any]:
    deviation: NDArray[Any] = np.sqrt(moments.var + _EPSILON)
    return deviation


def _get_moments(moments: RunningMeanStd) -> tuple[Any, Any, float]:
    return moments.mean, moments.var, moments.count
