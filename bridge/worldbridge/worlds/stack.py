"""One build of a world: an env inside its wrappers, with its parameters and its state."""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.tracebacks import users_traceback
from worldbridge.protocol.values import is_value
from worldbridge.worlds.action_masks import report_action_masks
from worldbridge.worlds.classic_control import AttributeTable
from worldbridge.worlds.interface import World, layers, own_attribute
from worldbridge.worlds.loading import Factory
from worldbridge.worlds.mujoco_physics import MujocoPhysics
from worldbridge.worlds.own_reward import report_own_reward
from worldbridge.worlds.parameters import Keywords, OwnConfigure, ParameterSource
from worldbridge.worlds.randomness import PROCESS, Generators, constructing, using
from worldbridge.worlds.spec import name_of, seeding_worlds
from worldbridge.worlds.state import StackState

Changes = dict[int, dict[str, Any]]
"""Keywords that differ from the first build's: the factory's at 0, and each wrapper's from 1."""

_BUILDING_ENV, _BUILDING_WRAPPERS = 1, 2


class WrapperRefused(InvalidInput):
    """A wrapper cannot be built as it was given. `index` says which, from the innermost."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


@dataclass(frozen=True)
class WorldFactory:
    """Builds a world with its wrappers, as often as its parameters require."""

    name: str
    make: Factory
    """Makes the env, given the keywords that are to change."""
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    wrappers: Sequence[tuple[Factory, Mapping[str, Any]]] = ()
    exposed: Collection[str] | None = None
    """Keywords and attributes can be paths or secrets. If this is given, only these are offered."""
    seed: int | None = None
    """Of what the constructors draw from the global generators. Every build draws the same."""
    is_isolated: bool = False
    """The world has global generators of its own."""
    takes_render_mode: bool = True

    def offers(self, name: str) -> bool:
        return self.exposed is None or name in self.exposed

    def build(self, changes: Changes, around: "Stack | None" = None) -> "Stack":
        """A new stack. With `around`, only the wrappers are new, and the env is that stack's."""
        with seeding_worlds([] if self.seed is None else [self.seed]), ExitStack() as on_failure:
            if around:
                base, generators = around.base, around.generators
            else:
                generators = self._generators(_BUILDING_ENV)
                with using(generators), constructing(generators):
                    base = _checked(self.make(**changes.get(0, {})), self.name)
                on_failure.callback(base.close)
                if isinstance(base, gym.Env) and isinstance(
                    shared := vars(type(base.unwrapped)).get("action_space"), gym.Space
                ):
                    # On the class, its generator would be shared with the other worlds here.
                    vars(base.unwrapped).setdefault("action_space", copy.deepcopy(shared))
            wrapped, of_wrappers = [base], self._generators(_BUILDING_WRAPPERS)
            with using(of_wrappers), constructing(of_wrappers):
                for index, (wrapper, keywords) in enumerate(self.wrappers):
                    keywords = {**keywords, **changes.get(index + 1, {})}
                    wrapped.append(_wrap(wrapped[-1], wrapper, keywords, index))
            if generators and of_wrappers:
                generators.inherit(of_wrappers)
            if self.seed is not None and isinstance(wrapped[-1], gym.Env):  # Only within a run.
                pairs = itertools.pairwise(wrapped)
                report_own_reward(wrapped, [_brings_parameters(*pair) for pair in pairs])
                report_action_masks(wrapped[-1])
            stack = Stack(self, wrapped, changes, generators if self.is_isolated else None)
            on_failure.pop_all()
        return stack

    def _generators(self, purpose: int) -> Generators | None:
        if self.seed is not None:
            return Generators((self.seed, purpose))
        if not self.is_isolated:
            return None
        generators = Generators(None)
        if purpose == _BUILDING_ENV:
            generators.inherit(PROCESS)  # Its module may have seeded them as it was imported.
        return generators


class Stack:
    """An env and its wrappers.

    Args:
        factory: What it was built from.
        wrapped: The factory's env, and then what each wrapper made of the one before.
        changes: The keywords that it was built with.
        generators: Its `np.random` and `random`, if it has its own.
    """

    def __init__(
        self,
        factory: WorldFactory,
        wrapped: Sequence[Any],
        changes: Changes,
        generators: Generators | None,
    ) -> None:
        self.base, self.env = wrapped[0], wrapped[-1]
        self.changes, self.generators = changes, generators
        self.layers: list[Any] = []
        """From the outside in, down to the env or to a `World`, which answers for the rest."""
        for layer in layers(self.env):
            self.layers.append(layer)
            if isinstance(layer, World):
                break
        self.inner: World | None = layer if isinstance(layer, World) else None
        self.table = AttributeTable(layer)
        self.ambiguous: set[str] = set()
        """Names that one of the factory's wrappers shares with something inside it."""
        self.parameter_sources = self._find_sources(factory, wrapped)
        """From the inside out."""
        self.state = StackState(self.layers, list(self.table.written))

    def close(self, but_not_base: bool = False) -> None:
        with using(self.generators), ExitStack() as restoring:
            if but_not_base:
                self.base.close = lambda: None
                restoring.callback(delattr, self.base, "close")
            self.env.close()

    def _find_sources(self, factory: WorldFactory, wrapped: Sequence[Any]) -> list[ParameterSource]:
        env, sources = self.layers[-1], list[ParameterSource]()
        if self.inner is None and not _declares(env):
            keywords = {
                name: value
                for name, value in factory.keywords.items()
                if factory.offers(name) and is_value(value)
            }
            sources += [Keywords(env, keywords, 0, declared=False), self.table, MujocoPhysics(env)]
        taken = {name for source in sources for name in source.names}
        taken |= set(self.inner.parameters if self.inner else ())
        position, tops = 0, [id(each) for each in wrapped]
        for layer in reversed(self.layers):
            if layer is not self.inner and _declares(layer):
                if own_attribute(layer, "configure"):
                    sources.append(OwnConfigure(layer, spaces_of, factory.name))
                else:
                    sources.append(Keywords(layer, layer.parameters, position, declared=True))
                self.ambiguous |= taken & sources[-1].names if position else set()
                taken |= sources[-1].names
            position += tops.count(id(layer))
        # Within a factory, the outermost layer that has a name is the one that gets it.
        claimed = set(self.ambiguous)
        for source in reversed(sources):
            source.names -= claimed
            claimed |= source.names
        return sources


def spaces_of(env: Any) -> Any:
    """A Gymnasium env's two spaces, or those of each of a PettingZoo env's agents."""
    if isinstance(env, gym.Env):
        return env.observation_space, env.action_space
    return [(env.observation_space(name), env.action_space(name)) for name in env.possible_agents]


def _declares(layer: Any) -> bool:
    return isinstance(own_attribute(layer, "parameters"), Mapping)


def _brings_parameters(inner: Any, outer: Any) -> bool:
    added = itertools.takewhile(lambda layer: layer is not inner, layers(outer))
    return any(_declares(layer) and layer.parameters for layer in added)


def _wrap(env: Any, wrapper: Callable[..., Any], keywords: Mapping[str, Any], index: int) -> Any:
    name = f"the wrapper {name_of(wrapper)}"
    try:
        return _checked(wrapper(env, **keywords), name)
    except (TypeError, ValueError, AssertionError) as error:
        message = f"{name} cannot be built: {str(error) or type(error).__name__}"
        has_frames = error.__traceback__ and error.__traceback__.tb_next
        if has_frames and not isinstance(error, InvalidInput):
            message += f"\n\n{users_traceback(error).rstrip()}"
        raise WrapperRefused(message, index) from error


def _checked(env: Any, maker: str) -> Any:
    if not (isinstance(env, gym.Env) or hasattr(env, "possible_agents")):
        if any(kind.__module__.startswith("pettingzoo.") for kind in type(env).__mro__):
            raise InvalidInput(
                f"{maker} made a PettingZoo env with no possible_agents, and spaces are agreed "
                "before the first reset. List there every agent that can ever appear."
            )
        raise InvalidInput(f"{maker} made {env!r}, which is not a Gymnasium or PettingZoo env.")
    return env
