"""The part of an env, wrapped or batched, that changes its worlds and saves them."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.parameters import Configured
from worldbridge.worlds.local import find_configurable, layers

AnyEnv = gym.Env[Any, Any] | VectorEnv[Any, Any, Any]


class Controls(Protocol):
    @property
    def has_state(self) -> bool: ...
    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured: ...
    def get_state(self) -> Any: ...
    def set_state(self, state: Any) -> None: ...


def find_controls(env: AnyEnv) -> Controls | None:
    """The controls of `env`, if it has any."""
    if isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
        return _BatchControls(env.unwrapped)
    controls: Controls | None = find_configurable(env)
    return controls


def require_unrecorded(env: AnyEnv, wrapper: str) -> None:
    """Refuse an env whose trace would miss what `wrapper` is about to change."""
    for layer in layers(env):
        if hasattr(type(layer), "writes_trace"):
            raise InvalidInput(
                f"this env is already Recorded, so its trace would miss what {wrapper} changes. "
                f"Put Recorded outermost: Recorded({wrapper}(env, ...), path)."
            )
    for world in layer.envs if isinstance(layer, SyncVectorEnv) else ():
        require_unrecorded(world, wrapper)


class _BatchControls:
    """The controls of all the worlds in one of Gymnasium's own vector envs."""

    def __init__(self, env: SyncVectorEnv[Any, Any] | AsyncVectorEnv[Any, Any]) -> None:
        self._env = env

    @property
    def has_state(self) -> bool:
        return isinstance(self._env, SyncVectorEnv) and all(self._env.get_attr("has_state"))

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        answer: Configured = self._env.call("configure", parameters, check_only=check_only)[0]
        return answer

    def get_state(self) -> list[Any]:
        return list(self._env.call("get_state"))

    def set_state(self, state: Sequence[Any]) -> None:
        assert isinstance(self._env, SyncVectorEnv)
        for world, own in zip(self._env.envs, state, strict=True):
            world.get_wrapper_attr("set_state")(own)
