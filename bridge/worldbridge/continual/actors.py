"""A policy at work on several worlds at once, as probes and frozen runs need it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray

from worldbridge.continual.batch import Batch
from worldbridge.protocol.layouts import stack

Act = Callable[[Any, Any], Any]
"""Gives the action for one world's observation and `info`."""


class Actor(Protocol):
    """A policy with memory and random numbers of its own, for a fixed number of worlds."""

    def __call__(
        self, observations: Any, infos: Sequence[Mapping[str, Any]], starting: NDArray[np.bool_]
    ) -> Any:
        """The actions, batched like `observations`. `starting` marks each episode's first."""


def takes_info(act: Callable[..., Any]) -> bool:
    """Whether `act` has a parameter named `info`, or needs a second argument."""
    parameters = _parameters(act)
    needed = [
        each
        for each in parameters.values()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]
    return "info" in parameters or len(needed) > 1


def with_info(act: Callable[..., Any], sample: bool) -> Act:
    """`act`, given `info` and `sample` only if it takes them."""
    parameters = _parameters(act)
    keywords = {"sample": sample} if "sample" in parameters else {}
    if "info" in parameters:
        return lambda observation, info: act(observation, info=info, **keywords)
    if takes_info(act):
        return lambda observation, info: act(observation, info, **keywords)
    return lambda observation, info: act(observation, **keywords)


def _parameters(act: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(act).parameters
    except ValueError:  # Compiled code may have no signature.
        return {}


class RowActor:
    """An `Actor` made of policies that take one world's observation.

    Args:
        policies: For each world, its `act` and what clears its memory, if it has any.
        spaces: One world's observation space and action space.
    """

    def __init__(
        self,
        policies: Sequence[tuple[Act, Callable[[], Any] | None]],
        spaces: tuple[Space[Any], Space[Any]],
    ) -> None:
        self._policies, self._spaces = policies, spaces

    def __call__(
        self, observations: Any, infos: Sequence[Mapping[str, Any]], starting: NDArray[np.bool_]
    ) -> Any:
        space = batch_space(self._spaces[0], len(self._policies))
        rows = list(iterate(space, observations))
        return stack(self._spaces[1], self.act_on_rows(rows, infos, starting))

    def act_on_rows(
        self, rows: Sequence[Any], infos: Sequence[Mapping[str, Any]], starting: NDArray[np.bool_]
    ) -> list[Any]:
        """Each world's action, for its observation exactly as the world gave it."""
        actions = []
        for row, (act, on_episode_start) in enumerate(self._policies):
            if on_episode_start and starting[row]:
                on_episode_start()
            actions.append(act(rows[row], infos[row]))
        return actions


def acting_on(batch: Batch, actor: Actor) -> Callable[[Any, Any, NDArray[np.bool_]], Any]:
    """`actor` for the observations, `info` and actions of `batch`, in the env's own form."""
    rows, infos = batch.rows, batch.info_rows
    if isinstance(actor, RowActor):
        act = actor.act_on_rows
        return lambda seen, info, starting: batch.stack(act(rows(seen), infos(info), starting))
    if batch.is_vector:
        return lambda seen, info, starting: actor(seen, infos(info), starting)
    actions = batch_space(batch.action_space, 1)

    def act_alone(seen: Any, info: Any, starting: NDArray[np.bool_]) -> Any:
        batched = actor(stack(batch.observation_space, [seen]), [info], starting)
        return next(iterate(actions, batched))

    return act_alone
