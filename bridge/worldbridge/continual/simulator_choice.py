"""A world whose parameter `simulator` says which of several simulators it is."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.parameters import Configured
from worldbridge.protocol.values import same
from worldbridge.worlds.adopted import AdoptedEnv
from worldbridge.worlds.interface import World, WrapperState
from worldbridge.worlds.saved_values import from_saved, to_saved
from worldbridge.worlds.sources import digest_secret


class SimulatorChoice(World, gym.Env[Any, Any]):
    """Lets regimes be different simulators with the same spaces, such as MiniGrid's tasks.

    A regime's other parameters go to its simulator.

    Args:
        make: Makes the env of a name. It is called once for each.
        first: The name of the one to start with.

    >>> env = SimulatorChoice(worldbridge.launch, "CartPole-v1")
    >>> env.configure({"simulator": "CartPole-v0"}).needs_reset
    True
    """

    def __init__(self, make: Callable[[str], gym.Env[Any, Any]], first: str) -> None:
        self._make, self.simulator = make, first
        self._closing = ExitStack()
        self._simulators: dict[str, Any] = {}
        self._current = self._chosen = self._simulator(first)
        self.observation_space = self._current.observation_space
        self.action_space = self._current.action_space
        self.metadata = dict(self._current.metadata)
        self.render_mode = self._current.render_mode
        self.parameters = {**self._current.parameters, "simulator": first}
        self.data_keys = self._current.data_keys
        self._started: dict[str, Any] = {}
        """Those that have been reset since the last seed, by their keys."""
        self._checked: list[dict[str, Any]] = []
        self._built_as: dict[int, int] = {}
        """For each simulator, by id, which of the checked sets of parameters it last got."""

    @property
    def has_state(self) -> bool:
        return all(env.has_state for env in self._simulators.values())

    @property
    def sources(self) -> dict[str, str]:
        return {k: v for env in self._simulators.values() for k, v in env.sources.items()}

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        own = dict(parameters)
        name = own.pop("simulator", self.simulator)
        env = self._simulator(name)
        answer = env.configure(own, check_only=check_only)
        if check_only:
            self._checked += [] if any(same(own, each) for each in self._checked) else [own]
        else:
            self._chosen = env
            self._built_as[id(env)] = self._nearest_checked(own)
        needs_reset = answer.needs_reset or env is not self._current
        return Configured({**answer.applied, "simulator": name}, needs_reset, answer.action_masks)

    def get_data(self, keys: Sequence[str]) -> Any:
        return self._current.get_data(keys)

    def get_state(self) -> dict[str, Any]:
        started = {
            # Parameters can be secrets, so they are stored as a place among those checked.
            key: (self._built_as.get(id(env), -1), env.get_state())
            for key, env in self._started.items()
        }
        return {"started": started, "np_random": to_saved(self.np_random)}

    def set_state(self, state: Any) -> list[str]:
        self._np_random = from_saved(state["np_random"])
        self._started = {key: self._simulators[key] for key in state["started"]}
        missing = []
        for key, env in self._started.items():
            built_as, saved = state["started"][key]
            if env is not self._current:
                if 0 <= built_as < len(self._checked):
                    env.configure(self._checked[built_as])
                    self._built_as[id(env)] = built_as
                env.reset(seed=0)
            missing += env.set_state(saved)
        return missing

    def get_wrapper_states(self) -> list[WrapperState]:
        each = {key: env.get_wrapper_states()[0] for key, env in self._started.items()}
        return [[*self._current.get_wrapper_states()[0], ("SimulatorChoice", each)]]

    def set_wrapper_states(self, states: Sequence[WrapperState], frozen: bool = False) -> None:
        """To be frozen, a simulator that never ran gets the state of the one that ran last."""
        (state,) = states
        each = dict(state).get("SimulatorChoice")
        for key, env in self._simulators.items():
            fallback = state if frozen or each is None else []
            env.set_wrapper_states([(each or {}).get(key, fallback)], frozen)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._started.clear()
        has_switched, self._current = self._current is not self._chosen, self._chosen
        key = next(key for key, env in self._simulators.items() if env is self._current)
        # Unseeded, a game that was left on a lost life would go on from there.
        if seed is None and (has_switched or key not in self._started):
            seed = int(self.np_random.integers(2**31))
        self._started[key] = self._current
        first: tuple[Any, dict[str, Any]] = self._current.reset(seed=seed, options=options)
        return first

    def step(self, action: Any) -> Any:
        return self._current.step(action)

    def render(self) -> Any:
        return self._current.render()

    def close(self) -> None:
        self._closing.close()

    def _nearest_checked(self, parameters: dict[str, Any]) -> int:
        """A schedule checks every regime's parameters, and only those that drift differ later."""
        matches = {
            index: sum(same(value, checked[name]) for name, value in parameters.items())
            for index, checked in enumerate(self._checked)
            if checked.keys() == parameters.keys()
        }
        return max(matches, key=matches.__getitem__, default=-1)

    def _simulator(self, name: object) -> Any:
        if not isinstance(name, str):
            raise InvalidInput(f"'simulator' takes the name of one, not {name!r}.")
        key = _key(name, self.simulator)
        if key not in self._simulators:
            env = self._closing.enter_context(self._make(name))
            for kind in ("observation_space", "action_space") if self._simulators else ():
                if getattr(env, kind) != getattr(self, kind):
                    raise InvalidInput(
                        f"the {kind} of {name} is {getattr(env, kind)}, but that of "
                        f"{self.simulator} is {getattr(self, kind)}. Add a wrapper that makes them "
                        "the same."
                    )
            self._simulators[key] = env if isinstance(env, World) else AdoptedEnv(env)
        return self._simulators[key]


def wrapper_state_for(state: WrapperState, simulator: str, first: str) -> WrapperState:
    """One simulator's part of a world's wrapper state, or else that of the one that ran last."""
    each = dict(state).get("SimulatorChoice")
    own: WrapperState = each.get(_key(simulator, first), state) if each else state
    return own


def _key(name: str, first: str) -> str:
    # States are stored under these keys, and a name may come from the environment.
    return digest_secret(name) if name != first else "first"
