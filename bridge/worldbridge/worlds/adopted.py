"""A world made of an env that the caller has already built and wrapped."""

import copy
import itertools
from contextlib import closing
from typing import Any

import gymnasium as gym

from worldbridge.protocol.values import is_value, same
from worldbridge.worlds.interface import find_world, layers, own_attribute
from worldbridge.worlds.loading import keywords_of
from worldbridge.worlds.local import LocalEnv
from worldbridge.worlds.spec import WORLD_SEEDS
from worldbridge.worlds.stack import Stack, WorldFactory, spaces_of

_ABSENT = object()


class AdoptedEnv(LocalEnv):
    """Rebuilds an env from its spec, beneath the caller's own wrappers, which stay as they are.

    What they or the caller set on the env before its first reset is set on each later one too.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        kind, spec = type(env.unwrapped), env.unwrapped.spec

        def make(**changed: Any) -> Any:
            return gym.make(spec, **changed).unwrapped if spec else kind(**changed)

        factory = WorldFactory(
            spec.id if spec else kind.__name__,
            make,
            keywords_of(kind, spec.kwargs) if spec else {},
            seed=next(iter(WORLD_SEEDS.get()), None),
        )
        super().__init__(factory, Stack(factory, [env], {}, None))
        self._set_up: dict[str, Any] | None = None
        self._as_made: dict[str, Any] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._set_up is None:
            self._set_up = _plain_attributes(self.env.unwrapped)
            for name in self._stack.table.written:
                self._set_up[name] = self.parameters.get(name, self._set_up.get(name))
        return super().reset(seed=seed, options=options)

    def remake_world(self) -> bool:
        return False  # The caller built its wrappers.

    def _spaces_to_keep(self) -> Any:
        return spaces_of(self.env.unwrapped)

    def _install(self, successor: Stack) -> None:
        if self._as_made is None:
            with closing(self._factory.build({})) as twin:
                self._as_made = _plain_attributes(twin.env)
        new = _plain_attributes(successor.env)
        for name, value in (self._set_up or {}).items():
            made = self._as_made.get(name, _ABSENT)
            # An attribute that follows the changed keywords is left to them.
            if not same(value, made) and same(new.get(name, _ABSENT), made):
                setattr(successor.env, name, copy.deepcopy(value))
        holder = list(layers(self))[-2]
        holder.env.close()
        holder.env = successor.env
        self._use(Stack(self._factory, [self.env], successor.changes, None))


def adopt(env: Any) -> Any:
    """`env` as a `World`, unless one inside it already answers for all its parameters."""
    world = find_world(env)
    outside = itertools.takewhile(lambda layer: layer is not world, layers(env))
    if world and not any(own_attribute(layer, "parameters") for layer in outside):
        return env
    return AdoptedEnv(env)


def _plain_attributes(env: Any) -> dict[str, Any]:
    return {name: copy.deepcopy(value) for name, value in vars(env).items() if is_value(value)}
