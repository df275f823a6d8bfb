"""What the runner asks of a learner, and the names that learners go by."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar, overload

import gymnasium as gym
import pydantic
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from worldbridge.continual.sections import ConfigError, first_error, whole_as_int
from worldbridge.protocol.errors import InvalidInput, suggest


class Algorithm(Protocol):
    """A learner, made as `Class(observation_space, action_space, seed, **params)`.

    The spaces are those of one world. These are optional:

    - `save(folder)` and `load(folder)` write and read all that the learner needs to go on, without
      pickle. `load` is called on a new learner, which it changes in place. The folder is gone once
      either returns.
    - `on_shift(regime)` is called between two windows, before a new regime's first step. A
      learner whose params decide whether it needs this sets `wants_shifts = False` when not.
    """

    def learn(self, env: Any, steps: int) -> Mapping[str, Any]:
        """Call `env.step` `steps` times, learn, and return the window's figures.

        `env.reset()` starts an episode only where the last one has ended. Otherwise it returns the
        current observation, so every window can begin with it.
        """

    def act(self, observation: Any) -> Any:
        """The policy's action for one world's observation."""


class StepwiseAlgorithm(ABC):
    """Turns `act`, `observe` and `update` into `learn`, for one world or a batch."""

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], seed: int
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.seed = seed

    @abstractmethod
    def act(self, observation: Any) -> Any:
        """The action for one world's observation."""

    def observe(  # noqa: B027
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Take note of one world's step."""

    def update(self) -> Mapping[str, Any]:
        """Learn from the window that has just ended, and return its figures."""
        return {}

    def learn(self, env: Any, steps: int) -> Mapping[str, Any]:
        if isinstance(env, VectorEnv):
            self._step_batch(env, steps)
        else:
            self._step_world(env, steps)
        return self.update()

    def _step_world(self, env: gym.Env[Any, Any], steps: int) -> None:
        act, step, observe = self.act, env.step, self.observe
        terminated = truncated = True
        for _ in range(steps):
            if terminated or truncated:
                observation, _ = env.reset()
            action = act(observation)
            following, reward, terminated, truncated, _ = step(action)
            observe(observation, action, float(reward), following, terminated, truncated)
            observation = following

    def _step_batch(self, env: VectorEnv[Any, Any, Any], steps: int) -> None:
        space = env.single_action_space
        rows = list(iterate(env.observation_space, env.reset()[0]))
        for _ in range(steps):
            actions = [self.act(row) for row in rows]
            empty: Any = create_empty_array(space, env.num_envs)
            batch = concatenate(space, actions, empty)
            observations, rewards, terminated, truncated, info = env.step(batch)
            following = list(iterate(env.observation_space, observations))
            outcomes = zip(rewards.tolist(), terminated.tolist(), truncated.tolist(), strict=True)
            for world, (reward, ended, cut) in enumerate(outcomes):
                reached = info["final_obs"][world] if ended or cut else following[world]
                self.observe(rows[world], actions[world], reward, reached, ended, cut)
            rows = following


AlgorithmFactory = Callable[..., Algorithm]
Factory = TypeVar("Factory", bound=AlgorithmFactory)

# The built-in ones are named by path, so that torch is imported only for a run that uses it.
_registry: dict[str, AlgorithmFactory | str] = {
    "random": "worldbridge.train.baselines:RandomActions",
    "discrete_hill_climbing": "worldbridge.train.baselines:DiscreteHillClimbing",
    "frozen": "worldbridge.train.policy:Frozen",
    "ppo": "worldbridge.train.learners:PPO",
    "dqn": "worldbridge.train.learners:DQN",
    "sac": "worldbridge.train.learners:SAC",
}


@overload
def register_algorithm(name: str) -> Callable[[Factory], Factory]: ...
@overload
def register_algorithm(name: str, factory: Factory) -> Factory: ...
def register_algorithm(name: str, factory: Any = None) -> Any:
    """Let documents use `factory` as `algorithm.name`. With only a name, this is a decorator."""
    if factory is None:
        return lambda decorated: register_algorithm(name, decorated)
    if isinstance(_registry.get(name), str):
        raise InvalidInput(f"{name!r} is a built-in algorithm. Register yours under another name.")
    _registry[name] = factory
    return factory


def find_algorithm(name: str) -> AlgorithmFactory:
    """The built-in or registered algorithm of this name."""
    if name not in _registry:
        raise InvalidInput(
            f"there is no algorithm {name!r}. {suggest(name, _registry)} "
            "One of your own needs its --plugin, or the form module:Class."
        )
    entry = _registry[name]
    factory: AlgorithmFactory = resolve_name(entry) if isinstance(entry, str) else entry
    return factory


def check_params(factory: AlgorithmFactory, name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """`params`, checked against the names and the plain types in `factory`'s signature."""
    checked = dict(params)
    declared = list(inspect.signature(factory).parameters.values())[3:]
    named = {p.name: p for p in declared if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in declared)
    for key, value in params.items():
        if key not in named and not takes_any:
            hint = suggest(key, [*named, "seed"])
            raise ConfigError(f"{name} has no parameter {key!r}. {hint}", (key,))
        if key in named and named[key].annotation in _PLAIN_TYPES:
            try:
                adapter = pydantic.TypeAdapter(named[key].annotation)
                checked[key] = adapter.validate_python(whole_as_int(value), strict=True)
            except pydantic.ValidationError as error:
                raise ConfigError(first_error(error).problem, (key,)) from None
    for key, parameter in named.items():
        if parameter.default is parameter.empty and key not in params:
            raise InvalidInput(f"{name} needs the parameter {key!r}.")
    return checked


_PLAIN_TYPES = [form for kind in (bool, int, float, str) for form in (kind, kind | None)]


def wants_shifts(learner: Algorithm) -> bool:
    """Whether the learner is to be told of shifts."""
    return hasattr(learner, "on_shift") and bool(getattr(learner, "wants_shifts", True))


def can_save(learner: Algorithm) -> bool:
    return hasattr(learner, "save") and hasattr(learner, "load")


def load_in_place(learner: Any, folder: Path) -> None:
    """Call `load`, refusing one that makes another learner and leaves this one untrained."""
    if isinstance(inspect.getattr_static(learner, "load", None), classmethod | staticmethod):
        fault = "is a class or static method"
    elif (loaded := learner.load(folder)) is not None and loaded is not learner:
        fault = f"returns a new {type(loaded).__name__}"
    else:
        return
    raise InvalidInput(
        f"{type(learner).__name__}.load {fault}, so probes and resumed runs would get an untrained "
        "learner. Write load(self, folder) to change self and return nothing, as in "
        "self.model = PPO.load(folder / 'model')."
    )
