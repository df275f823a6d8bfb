"""The mapping between a world's spaces and the few that Stable-Baselines3 takes.

Everything here works on batches: each array has one row per world.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.inputs import VECTOR, Inputs

# The three convolutions of Stable-Baselines3's image network leave nothing of a smaller picture.
SMALLEST_IMAGE = 36
MOST_JOINT_ACTIONS = 4096
NUMERIC_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class Leaf:
    """A space that holds no others, and the keys that lead to it."""

    path: tuple[str | int, ...]
    space: Space[Any]

    @property
    def name(self) -> str:
        return "".join(f"[{key!r}]" for key in self.path)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape or ()

    def pick(self, value: Any) -> NDArray[Any]:
        for key in self.path:
            value = value[key]
        return np.asarray(value)


@dataclass(frozen=True)
class Choices:
    """For each element of a leaf, how many whole numbers it can be and the first of them."""

    counts: NDArray[np.int64]
    starts: NDArray[np.int64]


def find_leaves(space: Space[Any], role: str, path: tuple[str | int, ...] = ()) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, child in children:
            yield from find_leaves(child, role, (*path, key))
        return
    leaf = Leaf(path, space)
    if not isinstance(space, NUMERIC_SPACES):
        raise InvalidInput(
            f"{role}{leaf.name} is a {type(space).__name__} space, and a network needs a fixed "
            "number of numbers. Add a wrapper that encodes it or leaves it out."
        )
    yield leaf


def find_choices(space: Space[Any]) -> Choices | None:
    """The choices of a Discrete or MultiDiscrete space, or None for any other."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return None
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return Choices(np.ravel(counts).astype(np.int64), np.ravel(space.start).astype(np.int64))


class ObservationAdapter:
    """Joins an observation's leaves into one float32 vector, with choices one-hot.

    Pictures stay apart, channels first, for a convolutional network.

    Args:
        world_space: The observation space of one world.
        small_pictures: Also take as a picture whatever Stable-Baselines3 would, however small.
    """

    def __init__(self, world_space: Space[Any], *, small_pictures: bool = False) -> None:
        self.world_space = world_space
        leaves = list(find_leaves(world_space, "observation"))
        if not leaves:
            raise InvalidInput(f"the observation space {world_space} holds nothing to learn from.")
        self.images = {
            f"image{index}": leaf
            for index, leaf in enumerate(leaves)
            if is_image(leaf.space) or (small_pictures and is_image_space(leaf.space))
        }
        self.leaves = [leaf for leaf in leaves if leaf not in self.images.values()]
        self._columns = [
            (leaf, math.prod(leaf.shape), find_choices(leaf.space)) for leaf in self.leaves
        ]
        parts: dict[str, Space[Any]] = {
            key: spaces.Box(0, 255, _channels_first(np.empty((0, *leaf.shape))).shape[1:], np.uint8)
            for key, leaf in self.images.items()
        }
        self.width = sum(spaces.flatdim(leaf.space) for leaf in self.leaves)
        if self.leaves:
            parts[VECTOR] = spaces.Box(-np.inf, np.inf, (self.width,), np.float32)
        self.keys = list(parts)
        self.space = spaces.Dict(parts) if len(parts) > 1 else next(iter(parts.values()))

    @property
    def policy(self) -> str:
        """The name of the Stable-Baselines3 policy that takes these observations."""
        if isinstance(self.space, spaces.Dict):
            return "MultiInputPolicy"
        return "CnnPolicy" if self.images else "MlpPolicy"

    def to_inputs(self, batch: Any) -> Inputs:
        """Map a batch of the world's observations, or a single one, to new arrays by `keys`."""
        parts = {
            key: _channels_first(leaf.pick(batch).reshape(-1, *leaf.shape)).copy()
            for key, leaf in self.images.items()
        }
        if self.leaves:
            columns = [
                _to_columns(leaf.pick(batch).reshape(-1, width), choices)
                for leaf, width, choices in self._columns
            ]
            vector = parts[VECTOR] = np.concatenate(columns, axis=1, dtype=np.float32)
            if np.count_nonzero(np.isfinite(vector)) < vector.size:
                name = next(
                    leaf.name
                    for leaf, values in zip(self.leaves, columns, strict=True)
                    if not np.isfinite(values.astype(np.float32)).all()
                )
                raise InvalidInput(
                    f"observation{name} holds NaN or infinity, which would ruin a network. "
                    "Have the world, or a wrapper, give finite numbers."
                )
        return parts

    def to_network(self, batch: Any) -> Any:
        """Map a batch of the world's observations to a batch in `space`."""
        parts = self.to_inputs(batch)
        return parts if len(parts) > 1 else parts.popitem()[1]

    def one_to_network(self, observation: Any) -> Any:
        """Map a single observation, which has no batch axis."""
        batch = self.to_network(observation)
        return {k: v[0] for k, v in batch.items()} if isinstance(batch, dict) else batch[0]


class ActionAdapter:
    """Turns a network's flat action into the world's.

    Choices alone become a MultiDiscrete, or with `joint` one Discrete of all their combinations.
    Anything with a continuous part becomes a Box from -1 to 1, in which a continuous element is
    stretched to its bounds and a choice has one score per option, of which the highest wins.
    """

    def __init__(self, world_space: Space[Any], *, joint: bool = False) -> None:
        self.world_space = world_space
        self.leaves = list(find_leaves(world_space, "action"))
        if not self.leaves:
            raise InvalidInput(f"the action space {world_space} holds nothing to choose.")
        self.choices = [_action_choices(leaf) for leaf in self.leaves]
        self.counts = [int(n) for each in self.choices if each is not None for n in each.counts]
        continuous = sum(
            math.prod(leaf.shape)
            for leaf, choices in zip(self.leaves, self.choices, strict=True)
            if choices is None
        )
        self.space: Space[Any]
        if continuous:
            self.space = spaces.Box(-1, 1, (continuous + sum(self.counts),), np.float32)
        elif len(self.counts) > 1 and not joint:
            self.space = spaces.MultiDiscrete(self.counts)
        elif len(self.counts) == 1 or math.prod(self.counts) <= MOST_JOINT_ACTIONS:
            self.space = spaces.Discrete(math.prod(self.counts))
        else:
            raise InvalidInput(
                f"{world_space} has more than {MOST_JOINT_ACTIONS} combinations, and each would "
                "need a value of its own. Use ppo, which makes each choice apart."
            )
        self._is_plain = isinstance(world_space, spaces.Discrete) and world_space.start == 0
        # Which of a Box's elements are the scores of options.
        self._scores = np.repeat(
            [each is not None for each in self.choices],
            [
                math.prod(leaf.shape) if each is None else each.counts.sum()
                for leaf, each in zip(self.leaves, self.choices, strict=True)
            ],
        )

    def to_world(self, batch: NDArray[Any], allowed: NDArray[np.bool_] | None = None) -> Any:
        """Map a batch of actions in `space` to a batch of the world's.

        Args:
            batch: The network's actions.
            allowed: A flag for each option of each choice. No score wins for one that is false.
        """
        if self._is_plain:
            return np.asarray(batch, self.world_space.dtype).reshape(-1)
        return _nest(self.world_space, iter(self._to_leaves(batch, allowed)))

    def one_to_world(self, action: Any, allowed: NDArray[np.bool_] | None = None) -> Any:
        """Map a single action, which has no batch axis."""
        if self._is_plain:
            return self.to_world(action)[0]
        values = zip(self.leaves, self._to_leaves(np.asarray(action)[None], allowed), strict=True)
        # A Box's sample is an array even when it has no axes.
        first = (v[0, ...] if isinstance(leaf.space, spaces.Box) else v[0] for leaf, v in values)
        return _nest(self.world_space, first)

    def _to_leaves(
        self, batch: NDArray[Any], allowed: NDArray[np.bool_] | None
    ) -> list[NDArray[Any]]:
        rows = np.asarray(batch).reshape(len(batch), -1)
        if isinstance(self.space, spaces.Box):
            rows = np.minimum(np.maximum(rows, -1), 1)
            if allowed is not None:
                rows[:, self._scores] = np.where(allowed, rows[:, self._scores], -np.inf)
        elif isinstance(self.space, spaces.Discrete) and len(self.counts) > 1:
            rows = np.stack(np.unravel_index(rows[:, 0], self.counts), axis=1)
        values = []
        for leaf, choices in zip(self.leaves, self.choices, strict=True):
            if choices is None:
                width = math.prod(leaf.shape)
                value = _stretch(rows[:, :width], leaf.space)
            elif isinstance(self.space, spaces.Box):
                width = int(choices.counts.sum())
                scores = np.split(rows[:, :width], np.cumsum(choices.counts)[:-1], axis=1)
                value = np.stack([each.argmax(axis=1) for each in scores], axis=1) + choices.starts
            else:
                width = len(choices.counts)
                value = rows[:, :width] + choices.starts
            values.append(value.astype(leaf.space.dtype).reshape(len(rows), *leaf.shape))
            rows = rows[:, width:]
        return values


def is_image(space: Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) < 2:
        return False
    shape = _channels_first(np.empty((0, *space.shape))).shape[1:]
    return len(shape) == 3 and min(shape[1:]) >= SMALLEST_IMAGE


def _channels_first(batch: NDArray[Any]) -> NDArray[Any]:
    """Grey, colour or stacked frames as (world, channel, height, width)."""
    if batch.ndim == 3:
        return batch[:, None]
    if batch.ndim == 5:
        _, frames, height, width, colours = batch.shape
        return np.moveaxis(batch, 4, 2).reshape(len(batch), frames * colours, height, width)
    return np.moveaxis(batch, -1, 1) if batch.shape[-1] < batch.shape[1] else batch


def _to_columns(rows: NDArray[Any], choices: Choices | None) -> NDArray[Any]:
    if choices is None:
        return rows
    options = rows - choices.starts
    if ((options < 0) | (options >= choices.counts)).any():
        raise InvalidInput(f"the world gave an observation outside its own space: {rows.tolist()}.")
    one_hot = np.zeros((len(rows), choices.counts.sum()), np.float32)
    np.put_along_axis(one_hot, options + np.cumsum(choices.counts) - choices.counts, 1, axis=1)
    return one_hot


def _action_choices(leaf: Leaf) -> Choices | None:
    space = leaf.space
    if isinstance(space, spaces.MultiBinary):
        size = math.prod(leaf.shape)
        return Choices(np.full(size, 2), np.zeros(size, np.int64))
    if isinstance(space, spaces.Box) and not space.is_bounded():
        raise InvalidInput(
            f"action{leaf.name} is {space}, and a learner needs finite bounds to explore within. "
            "Give the space a low and a high."
        )
    return find_choices(space)


def _stretch(rows: NDArray[Any], box: Space[Any]) -> NDArray[Any]:
    assert isinstance(box, spaces.Box)
    low, high = box.low.ravel().astype(np.float64), box.high.ravel().astype(np.float64)
    value = np.minimum(low + (rows.astype(np.float64) + 1) * (high - low) / 2, high)
    stretched: NDArray[Any] = value if box.low.dtype.kind == "f" else np.floor(value + 0.5)
    return stretched


def _nest(space: Space[Any], values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nest(child, values) for key, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nest(child, values) for child in space.spaces)
    return next(values)
