"""Worlds in this process as one vector env."""

import copy
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces.utils import is_space_dtype_shape_equiv
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.generic_bases import AnyVectorEnv
from worldbridge.protocol.layouts import stack
from worldbridge.protocol.parameters import Configured
from worldbridge.worlds.attributes import Action, BatchAttributes, Layer
from worldbridge.worlds.infos import merge_infos
from worldbridge.worlds.interface import World, WrapperState
from worldbridge.worlds.overlap import overlapped
from worldbridge.worlds.saved_values import from_saved, to_saved

Seeds = int | Sequence[int | None] | None
Options = dict[str, Any] | Sequence[dict[str, Any] | None] | None
Row = tuple[Any, Any, Any, Any, dict[str, Any]]


class LocalBatch(BatchAttributes, World, AnyVectorEnv):
    """A vector env with `SyncVectorEnv`'s results, whose worlds are each a `World`.

    Args:
        worlds: Gymnasium envs with the same spaces. The batch closes them.
        mode: When a world whose episode has ended is reset.
        are_remote: They wrap worlds in other processes, which are then to step side by side.
    """

    def __init__(self, worlds: Sequence[Any], mode: AutoresetMode, are_remote: bool) -> None:
        self.envs, first = list(worlds), worlds[0]
        self.num_envs = self.num_worlds = len(worlds)
        self.autoreset_mode = mode
        self.single_observation_space = first.observation_space
        self.single_action_space = first.action_space
        require_like_spaces(worlds)
        self.observation_space = batch_space(first.observation_space, self.num_envs)
        self.action_space = batch_space(first.action_space, self.num_envs)
        self.metadata = {**first.metadata, "autoreset_mode": mode}
        self.render_mode = first.render_mode
        self.parameters, self.data_keys = first.parameters, first.data_keys
        self.simulator = first.simulator
        self._run = overlapped if are_remote else _in_turn
        self._observations: list[Any] = [None] * self.num_envs
        self._ended = [False] * self.num_envs
        self._has_started = False
        self._pending: tuple[str, Callable[[], Any]] | None = None

    def reset(self, *, seed: Seeds = None, options: Options = None) -> Any:
        seeds = spread_seeds(seed, self.num_envs)
        rows, each = rows_to_reset(options, self.num_envs, self._has_started)
        starts = self._run(
            [partial(self.envs[r].reset, seed=seeds[r], options=copy.copy(each[r])) for r in rows]
        )
        for row, (observation, _) in zip(rows, starts, strict=True):
            self._observations[row], self._ended[row] = observation, False
        self._has_started = True
        infos = merge_infos(rows, [info for _, info in starts], self.num_envs, self.infos_as_given)
        return stack(self.single_observation_space, self._observations), infos

    def step(self, actions: Any) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], Any]:
        if not self._has_started:
            raise InvalidInput("call reset before step, and again after a step that failed.")
        if self.autoreset_mode is AutoresetMode.DISABLED and True in self._ended:
            raise InvalidInput(
                f"world {self._ended.index(True)} has ended: reset it, with reset_mask."
            )
        if len(each := list(iterate(self.action_space, actions))) != self.num_envs:
            raise InvalidInput(f"the actions must be a batch of {self.num_envs}.")
        self._has_started = False
        rows = self._run([partial(self._step, row, action) for row, action in enumerate(each)])
        self._has_started = True
        observations, rewards, terminated, truncated, infos = zip(*rows, strict=True)
        self._observations = list(observations)
        return (
            stack(self.single_observation_space, self._observations),
            np.array(rewards, np.float64),
            np.array(terminated, np.bool_),
            np.array(truncated, np.bool_),
            merge_infos(range(self.num_envs), infos, self.num_envs, self.infos_as_given)
            if any(infos)
            else {},
        )

    def step_async(self, actions: Any) -> None:
        """Keep the actions for `step_wait`. The wrappers run here, so nothing starts before it."""
        self._pending = "step", partial(self.step, actions)

    def step_wait(self, timeout: float | None = None) -> Any:
        return self._finish("step", timeout)

    def reset_async(self, seed: Seeds = None, options: Options = None) -> None:
        self._pending = "reset", partial(self.reset, seed=seed, options=options)

    def reset_wait(self, timeout: float | None = None) -> Any:
        return self._finish("reset", timeout)

    def _finish(self, call: str, timeout: float | None) -> Any:
        if self._pending is None or self._pending[0] != call:
            raise InvalidInput(f"call {call}_async before {call}_wait.")
        if timeout is not None:
            raise InvalidInput(
                f"these worlds' wrappers run within {call}_wait, so it has no timeout of its own. "
                "Give timeout= when you open the batch."
            )
        (_, finish), self._pending = self._pending, None
        return finish()

    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        pairs = zip(worlds, arguments, strict=True)
        return [self.envs[row].use_attribute(action, name, layer, own) for row, own in pairs]

    def render(self) -> tuple[Any, ...]:
        return tuple(world.render() for world in self.envs)

    def close_extras(self, **kwargs: Any) -> None:
        with ExitStack() as closing:
            for world in reversed(self.envs):
                closing.callback(world.close)

    @property
    def has_state(self) -> bool:
        return all(world.has_state for world in self.envs)

    @property
    def sources(self) -> dict[str, str]:
        return dict(self.envs[0].sources)

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        asked = self.envs[:1] if check_only else self.envs
        return Configured.join([world.configure(parameters, check_only) for world in asked])

    def remake_world(self) -> bool:
        self._has_started = False
        return all(world.remake_world() for world in self.envs)

    def get_data(self, keys: Sequence[str]) -> list[dict[str, Any]]:
        return [world.get_data(keys) for world in self.envs]

    def get_state(self) -> list[Any]:
        rows = zip(self.envs, self._ended, self._observations, strict=True)
        return [{"world": world.get_state(), "row": to_saved(row)} for world, *row in rows]

    def set_state(self, state: Any) -> list[str]:
        if not isinstance(state, list) or len(state) != self.num_envs:
            raise InvalidInput(f"set_state takes a state for each of the {self.num_envs} worlds.")
        missing = []
        for row, saved in enumerate(state):
            # Format 1 kept only the worlds' own states.
            if isinstance(saved, dict) and "row" in saved:
                self._ended[row], self._observations[row] = from_saved(saved["row"])
                saved = saved["world"]
            missing += self.envs[row].set_state(saved)
        return list(dict.fromkeys(missing))

    def get_wrapper_states(self) -> list[WrapperState]:
        return [state for world in self.envs for state in world.get_wrapper_states()]

    def set_wrapper_states(self, states: Sequence[WrapperState], frozen: bool = False) -> None:
        for world, state in zip(self.envs, states, strict=True):
            world.set_wrapper_states([state], frozen)

    def _step(self, row: int, action: Any) -> Row:
        world = self.envs[row]
        if self._ended[row]:
            observation, info = world.reset()
            self._ended[row] = False
            return observation, 0.0, False, False, info
        observation, reward, terminated, truncated, info = world.step(action)
        if (terminated or truncated) and self.autoreset_mode is AutoresetMode.SAME_STEP:
            # Copied, since a world may reuse its observation's array for the next episode.
            final = {"final_obs": copy.deepcopy(observation), "final_info": info}
            observation, info = world.reset()
            info = final | info
        else:
            self._ended[row] = bool(terminated or truncated)
        return observation, reward, terminated, truncated, info


def _in_turn(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    return [call() for call in calls]


def require_like_spaces(worlds: Sequence[Any], but_for_bounds: bool = False) -> None:
    first = worlds[0]
    for world in worlds[1:]:
        observations = world.observation_space, first.observation_space
        fits = is_space_dtype_shape_equiv if but_for_bounds else operator.eq
        if world.action_space != first.action_space or not fits(*observations):
            raise InvalidInput(
                f"{first.simulator} makes worlds whose spaces differ, so it has no batch. If only "
                "the bounds of their observations do, pass observation_mode='different'."
            )


def spread_seeds(seed: Seeds, worlds: int) -> list[int | None]:
    """A seed for each world: an integer gives world i that plus i."""
    if seed is None:
        return [None] * worlds
    if isinstance(seed, int | numbers.Integral):
        return [int(seed) + index for index in range(worlds)]
    if not hasattr(seed, "__len__") or len(seed) != worlds:
        raise InvalidInput(f"seed is an integer or a list of {worlds}, not {seed!r}.")
    return list(seed)


def rows_to_reset(options: Options, worlds: int, has_started: bool) -> tuple[list[int], list[Any]]:
    """The worlds that `options["reset_mask"]` chooses, and each world's options."""
    if isinstance(options, list | tuple):
        if len(options) != worlds:
            raise InvalidInput(
                f"options is a dict, or a list with one for each of {worlds} worlds."
            )
        return list(range(worlds)), list(options)
    if not isinstance(options, Mapping) or "reset_mask" not in options:
        return list(range(worlds)), [options] * worlds
    options = dict(options)
    mask = options.pop("reset_mask")
    is_mask = isinstance(mask, np.ndarray) and mask.dtype == np.bool_
    if not (is_mask and mask.shape == (worlds,) and mask.any()):
        raise InvalidInput(f"reset_mask is an array of {worlds} bools, not all false.")
    if not (has_started or mask.all()):
        raise InvalidInput("every world needs a reset now: leave out reset_mask.")
    return np.flatnonzero(mask).tolist(), [options] * worlds
