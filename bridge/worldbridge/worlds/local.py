"""A world in this process: a Python env with its wrappers, parameters, random numbers and state."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from worldbridge.protocol.errors import InvalidInput, MissingAttribute, suggest
from worldbridge.protocol.parameters import Configured, complete_parameters
from worldbridge.protocol.values import same
from worldbridge.worlds.action_masks import ask_action_masks
from worldbridge.worlds.attributes import Action, Layer, use_attribute
from worldbridge.worlds.interface import World, WrapperState, layers, own_attribute
from worldbridge.worlds.parameters import Keywords, require_same_spaces
from worldbridge.worlds.randomness import active, using
from worldbridge.worlds.saved_values import from_saved, to_saved
from worldbridge.worlds.sources import python_sources
from worldbridge.worlds.stack import Changes, Stack, WorldFactory, spaces_of
from worldbridge.worlds.state import NOT_A_STATE

_RESETTING = 0
# What a description or a state shows to every client anyway.
_ALWAYS_READABLE = {
    *("observation_space", "action_space", "metadata", "render_mode", "render", "spec"),
    *("np_random", "np_random_seed"),
}


class LocalWorld(World):
    """What Gymnasium's and PettingZoo's envs have in common here. A rebuild replaces `env`.

    Args:
        factory: How to build it again.
        stack: Its first build.
        definitions: The factory and wrappers, whose source files say which world this is.
    """

    env: Any

    def __init__(
        self, factory: WorldFactory, stack: Stack, definitions: Sequence[Any] = ()
    ) -> None:
        self._factory, self._definitions = factory, definitions
        self._use(stack)
        self.simulator, self.takes_render_mode = factory.name, factory.takes_render_mode
        self.parameters = self._inner_parameters()
        for source in stack.parameter_sources:
            self.parameters |= copy.deepcopy(source.starting)
        declared = [own_attribute(layer, "data_keys") or () for layer in stack.layers]
        self.data_keys = tuple(dict.fromkeys(sum(map(tuple, declared), ()) + self._exposed()))
        self._given: dict[str, Any] = {}
        self._applied = copy.deepcopy(self.parameters)
        self._successor: Stack | None = None
        self._needs_rebuild = self._has_reset = self._is_frozen = False
        self._given_wrapper_state: WrapperState = []
        self._pushed_random: list[Any] | None = None
        self._set_by_hand: dict[tuple[str, Layer], Any] = {}
        self._last_seed: int | None = None
        self._rebuilds = 0

    @property
    def has_state(self) -> bool:
        return self._stack.state.has_state

    @property
    def sources(self) -> dict[str, str]:
        stack = self._stack
        held = [each for layer in layers(self.env) for each in (layer, *vars(layer).values())]
        own = python_sources(self._definitions, held)
        # A plugin's `register` may set this, and a plugin is no source, since it may hold learners.
        limits = [each._max_episode_steps for each in stack.layers if isinstance(each, TimeLimit)]
        own |= {"(its time limit)": str(limits)} if own and limits else {}
        return (stack.inner.sources if stack.inner else {}) | own

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        stack = self._stack
        with using(self._generators):
            complete = self._check(parameters)
            changes = self._changes_for(complete)
            successor = None if same(changes, stack.changes) else self._build(changes)
            try:
                answer = self._change_in_place(stack, parameters, complete, check_only)
            except BaseException:
                self._discard(successor)
                raise
        self._discard(successor if check_only else self._successor)
        if not check_only:
            self._given, self._applied, self._successor = dict(parameters), complete, successor
            # An inner world rebuilds itself, and the wrappers around it start again too.
            has_wrappers = bool(self._factory.wrappers)
            self._needs_rebuild = successor is not None or (answer.needs_reset and has_wrappers)
        needs_reset, masks = answer.needs_reset or bool(successor), answer.action_masks
        if self._has_reset and not (check_only or needs_reset):
            with using(self._generators):
                masks = ask_action_masks(stack.env) or masks
        return Configured(copy.deepcopy(answer.applied), needs_reset, masks)

    def remake_world(self) -> bool:
        stack = self._stack
        is_remote = stack.base is stack.inner
        if is_remote and not stack.base.remake_world():
            return False
        self._discard(self._successor)
        stack.close(but_not_base=is_remote)  # First, since a process may have room for only one.
        anew = self._factory.build({}, stack if is_remote else None)
        LocalWorld.__init__(self, self._factory, anew, self._definitions)
        return True

    def get_data(self, keys: Sequence[str]) -> dict[str, Any]:
        """Each key from the outermost layer whose `get_data` has it, or else from an attribute."""
        if isinstance(keys, str):
            raise InvalidInput(f"get_data takes a list of keys: write [{keys!r}].")
        data: dict[str, Any] = {}
        with using(self._generators):
            for layer in layers(self.env):
                own, declared = own_attribute(layer, "get_data"), own_attribute(layer, "data_keys")
                if own and not isinstance(layer, LocalWorld):
                    takes_any = declared is None or isinstance(layer, World)
                    asked = [k for k in keys if k not in data and (takes_any or k in declared)]
                    data |= own(asked) if asked else {}
        return {key: data[key] if key in data else self._attribute(key) for key in keys}

    def use_attribute(self, action: Action, name: str, layer: Layer, arguments: Any) -> Any:
        """Use an attribute of the env or its wrappers. What is set outlasts a rebuild."""
        is_read = action is not Action.SET and name in _ALWAYS_READABLE
        stack = [each for each in layers(self.env) if not isinstance(each, LocalWorld)]
        if not (self.offers(name) or is_read or action is Action.LIST_CLASSES):
            is_idle = action is Action.SET and not arguments[1]
            if action is Action.HAS or (is_idle and not any(hasattr(each, name) for each in stack)):
                return False
            raise MissingAttribute(
                f"the server of {self.simulator} does not offer {name!r}. Start it with "
                f"--expose {name}."
            )
        if action is Action.CALL and name == "close":
            raise InvalidInput("a world is closed with its env: call close() on that.")
        if action is Action.CALL and name == "reset":
            stack = [self]  # Which seeds and rebuilds it.
        with using(self._generators):
            answer = use_attribute(stack, action, name, layer, arguments)
        if action is Action.SET and answer:
            self._set_by_hand[name, layer] = copy.deepcopy(arguments[0])
            self._stack.table.stale.add(name)
        return answer

    def offers(self, name: str) -> bool:
        """Whether a client may use a keyword or an attribute of this name."""
        return self._factory.offers(name)

    @property
    def is_served(self) -> bool:
        return self._factory.exposed is not None

    def get_state(self) -> dict[str, Any]:
        self._require_state()
        with using(self._generators):
            state = self._stack.state.get_state()
        return state | {
            "attributes": self._stack.table.get_state(),
            "seeds": [self._last_seed, self._rebuilds],
            "random": self._generators.get_state() if self._generators else None,
        }

    def set_state(self, state: Any) -> list[str]:
        self._require_state()
        stack = self._stack
        if not (isinstance(state, Mapping) and "wrappers" in state):
            state = stack.state.upgrade(state)
        if not state.keys() >= {"env", "unsaved"}:
            raise InvalidInput(NOT_A_STATE)
        stack.table.set_state(state.get("attributes", {}))
        with using(self._generators):
            missing = stack.state.set_state(state)
        self._last_seed, self._rebuilds = state.get("seeds", (self._last_seed, self._rebuilds))
        if self._generators and state.get("random"):
            self._generators.set_state(state["random"])
        self._has_reset = True
        return missing

    def get_wrapper_states(self) -> list[WrapperState]:
        with using(self._generators):
            return [self._stack.state.get_wrapper_state()]

    def set_wrapper_states(self, states: Sequence[WrapperState], frozen: bool = False) -> None:
        (state,) = states
        with using(self._generators):
            self._stack.state.set_wrapper_state(state, frozen)
        self._given_wrapper_state = [*state, *self._given_wrapper_state]
        self._is_frozen |= frozen

    def get_random_state(self) -> dict[str, Any]:
        """The env's `np_random` and the global generators, for wrappers in another process."""
        own = getattr(self.env.unwrapped, "np_random", None)
        return {
            "np_random": to_saved(own) if isinstance(own, np.random.Generator) else None,
            "np_random_seed": getattr(self.env.unwrapped, "np_random_seed", None),
            "global": self._generators.get_state() if self._generators else None,
        }

    def set_random_state(self, state: Mapping[str, Any]) -> None:
        """Take back what `get_random_state` gave, after those wrappers have drawn from it."""
        if state["np_random"]:
            env = self.env.unwrapped
            env._np_random = from_saved(state["np_random"], env.np_random)
        if state["global"] and self._generators:
            self._generators.set_state(state["global"])
            self._pushed_random = state["global"] if state["is_reseeded"] else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._last_seed, self._rebuilds = seed, 0
        if self._needs_rebuild:
            self._rebuild()
            if seed is None and self._last_seed is not None:
                # A new world has new random numbers, and one seed must still give one run.
                self._rebuilds += 1
                seed = int(np.random.default_rng([self._last_seed, self._rebuilds]).integers(2**31))
        if seed is not None and self._generators:
            pushed, self._pushed_random = self._pushed_random, None
            if pushed:
                self._generators.set_state(pushed, unless_seeded=True)
            else:
                self._generators.reseed((int(seed), _RESETTING))
        self._has_reset = True
        outer = active.owner
        active.owner = self._generators or outer
        try:
            return self.env.reset(seed=seed, options=options)
        finally:
            active.owner = outer

    def render(self) -> Any:
        with using(self._generators):
            return self.env.render()

    def close(self) -> None:
        self._discard(self._successor)
        self._successor = None
        self._stack.close()

    def _check(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        complete = copy.deepcopy(complete_parameters(parameters, self.parameters, self.simulator))
        for name in self._stack.ambiguous & parameters.keys():
            raise InvalidInput(
                f"{name!r} is a parameter both of a wrapper and of what it wraps. Rename one."
            )
        for source in self._stack.parameter_sources:
            checked = source.check(source.select(complete))
            complete |= {name: checked[name] for name in source.names & checked.keys()}
        return complete

    def _changes_for(self, complete: dict[str, Any]) -> Changes:
        changes: Changes = {}
        for source in self._stack.parameter_sources:
            if isinstance(source, Keywords):
                own = {name: complete[name] for name in source.names if name in complete}
                if passed := source.to_pass(own, self.parameters):
                    changes.setdefault(source.position, {}).update(passed)
        return changes

    def _change_in_place(
        self, stack: Stack, given: Mapping[str, Any], complete: dict[str, Any], check_only: bool
    ) -> Configured:
        answer = self._configure_inner(stack, given, check_only)
        if not check_only:
            with stack.state.configuring():
                try:
                    for source in stack.parameter_sources:
                        source.apply(source.select(complete))
                except Exception:
                    self._configure_inner(stack, self._given, check_only=False)
                    for source in stack.parameter_sources:
                        source.apply(source.select(self._applied))
                    raise
        outer = {name for source in stack.parameter_sources for name in source.names}
        inner = {k: v for k, v in answer.applied.items() if k in complete and k not in outer}
        return Configured(complete | inner, answer.needs_reset, answer.action_masks)

    @staticmethod
    def _configure_inner(stack: Stack, given: Mapping[str, Any], check_only: bool) -> Configured:
        if stack.inner is None:
            return Configured({}, needs_reset=False)
        outer = {name for source in stack.parameter_sources for name in source.names}
        return stack.inner.configure({k: given[k] for k in given if k not in outer}, check_only)

    def _inner_parameters(self) -> dict[str, Any]:
        inner = self._stack.inner
        sources = inner._stack.parameter_sources if isinstance(inner, LocalWorld) else []
        keywords = {
            name
            for source in sources
            if isinstance(source, Keywords) and not source.declared
            for name in source.names
        }
        return {
            name: copy.deepcopy(value)
            for name, value in (inner.parameters if inner else {}).items()
            if name not in keywords or self._factory.offers(name)
        }

    def _build(self, changes: Changes) -> Stack:
        stack = self._stack
        keeps_env = stack.inner is not None and same(changes.get(0), stack.changes.get(0))
        try:
            successor = self._factory.build(changes, stack if keeps_env else None)
        except Exception as error:
            # It was built before, so the keywords are at fault. Many constructors say so by assert.
            changed = {name: value for each in changes.values() for name, value in each.items()}
            cause = str(error) or type(error).__name__
            raise InvalidInput(
                f"{self.simulator} cannot be built with {changed}: {cause}"
            ) from error
        try:
            require_same_spaces(self.simulator, self._spaces_to_keep(), spaces_of(successor.env))
        except InvalidInput:
            self._discard(successor)
            raise
        return successor

    def _spaces_to_keep(self) -> Any:
        return spaces_of(self.env)

    def _discard(self, stack: Stack | None) -> None:
        if stack is not None:
            stack.close(but_not_base=stack.base is self._stack.base)

    def _rebuild(self) -> None:
        successor = self._successor or self._build(self._stack.changes)
        self._successor, self._needs_rebuild = None, False
        self._install(successor)
        for (name, layer), value in list(self._set_by_hand.items()):
            if name not in self.parameters:
                self.use_attribute(Action.SET, name, layer, (value, True))
        with using(self._generators):
            self._change_in_place(self._stack, self._given, self._applied, check_only=False)

    def _install(self, successor: Stack) -> None:
        old, kept = self._stack, self._given_wrapper_state
        if self._has_reset:
            with using(old.generators):
                kept = old.state.get_wrapper_state(with_inner=False)
        self._use(successor)
        self._discard(old)
        with using(successor.generators):
            successor.state.set_wrapper_state(kept, self._is_frozen, with_inner=False)

    def _use(self, stack: Stack) -> None:
        self._stack, self.env, self._generators = stack, stack.env, stack.generators
        for layer in stack.layers:
            _rebuild_dict(layer)
        if stack.generators and (share := own_attribute(stack.inner, "share_generators")):
            share(stack.generators)

    def _exposed(self) -> tuple[str, ...]:
        return tuple(self._factory.exposed or ())

    def _attribute(self, key: str) -> Any:
        attributes = [name for name in dir(self.env.unwrapped) if self._factory.offers(name)]
        if key in attributes:
            return getattr(self.env.unwrapped, key)
        known = [*self.data_keys, *(name for name in attributes if not name.startswith("_"))]
        hint = " Its server offers attributes with --expose NAME." if self.is_served else ""
        raise InvalidInput(f"{self.simulator} has no data {key!r}. {suggest(key, known)}{hint}")

    def _require_state(self) -> None:
        if not self.has_state:
            raise InvalidInput(f"{self.simulator} has no get_state and set_state.")


def _rebuild_dict(layer: Any) -> None:
    # Once `vars` has been called on an object, as building a stack does, CPython 3.11 is slow at
    # its attributes: a fifth of CartPole's step. `popitem` gives the dict a table of its own, in
    # which they are quick again.
    vars(layer)["_to_pop"] = None
    vars(layer).popitem()


class LocalEnv(LocalWorld, gym.Wrapper[Any, Any, Any, Any]):
    """A Gymnasium env in this process, with the parameters, data and state of a remote one."""

    def __init__(
        self, factory: WorldFactory, stack: Stack, definitions: Sequence[Any] = ()
    ) -> None:
        gym.Wrapper.__init__(self, stack.env)
        LocalWorld.__init__(self, factory, stack, definitions)

    def _rebuild(self) -> None:
        # The caller may have seeded these, and a rebuilt world's would be new.
        self.observation_space, self.action_space = spaces_of(self)
        super()._rebuild()

    def step(self, action: Any) -> Any:
        # As `using` does, which would add a quarter to a small world's step.
        outer = active.owner
        active.owner = self._generators or outer
        try:
            return self.env.step(action)
        finally:
            active.owner = outer
