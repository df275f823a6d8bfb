"""Makes the env and the learner that a document describes."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

import worldbridge
from worldbridge.continual import Rewarded, Schedule, Scheduled, SimulatorChoice
from worldbridge.continual.controls import AnyEnv
from worldbridge.continual.probes import own_random_numbers
from worldbridge.continual.scheduled import find_clocks
from worldbridge.continual.sections import ConfigError, whole_as_int, within
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.algorithm import (
    Algorithm,
    AlgorithmFactory,
    can_save,
    check_params,
    find_algorithm,
    load_in_place,
)
from worldbridge.train.config import ExperimentConfig
from worldbridge.train.identity import KnownWorlds
from worldbridge.train.secrets import Secrets
from worldbridge.train.seeds import Purpose, derive_seed
from worldbridge.worlds.loading import load_object, make_world

Spaces = tuple[gym.Space[Any], gym.Space[Any]]


def spaces_of(env: AnyEnv) -> Spaces:
    """The observation and action spaces of one world."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


class Assembly:
    """One run's document with its secrets filled in, ready to make the run's parts."""

    def __init__(self, config: ExperimentConfig, plugins: Sequence[str]) -> None:
        self.secrets = Secrets()
        self.known_worlds = KnownWorlds()
        self._plugins = tuple(plugins)
        self._env = config.env.model_copy(
            update=self._reveal(config.env.model_dump(exclude={"wrappers"}), "env")
        )
        self._wrappers = self._reveal(config.env.model_dump()["wrappers"], "env", "wrappers")
        self._schedule: Schedule | None = None
        if config.schedule:
            revealed = self._reveal(config.schedule.model_dump(), *_SCHEDULE)
            # Labels are stored with every step, so they stay as they were written.
            for regime, written in zip(revealed["regimes"], config.schedule.regimes, strict=True):
                regime.update(regime_id=written.regime_id, alias_of=written.alias_of)
            self._schedule = Schedule.parse(revealed)
        self._config = config
        with within("algorithm", "name"):
            name = config.algorithm.name
            self._factory: AlgorithmFactory = (load_object if ":" in name else find_algorithm)(name)
        params = self._reveal(config.algorithm.params, "algorithm", "params")
        with within("algorithm", "params"):
            own_seed = whole_as_int(params.pop("seed", None) or 0)
            if type(own_seed) is not int or own_seed < 0:
                raise ConfigError(f"should be a whole number from 0, not {own_seed!r}.", ("seed",))
            self._params = check_params(self._factory, name, params)
        self.learner_seed = derive_seed(config.seed, Purpose.LEARNER, own_seed)

    def make_learner(self, spaces: Spaces) -> Algorithm:
        observation_space, action_space = copy.deepcopy(spaces)
        action_space.seed(self.learner_seed)
        with within("algorithm", "params"), _refusing(ValueError):
            return self._factory(observation_space, action_space, self.learner_seed, **self._params)

    def copy_learner(self, learner: Any, spaces: Spaces) -> Any:
        """A learner whose `act` cannot use up the real one's random numbers."""
        if not can_save(learner):
            return copy.deepcopy(learner)
        twin = self.make_learner(spaces)
        with TemporaryDirectory() as folder:
            learner.save(Path(folder))
            load_in_place(twin, Path(folder))
        return twin

    def check_loading(self, learner: Algorithm, spaces: Spaces) -> None:
        """Meet a `load` that loads nothing now, and not once there is training to lose."""
        if can_save(learner):
            with own_random_numbers(0):
                self.copy_learner(learner, spaces)

    def make_env(self, worlds: int = 1) -> Any:
        """The scheduled and rewarded env: one world, or a batch."""
        if worlds == 1 and not self._env.per_agent:
            return self._complete(self._make_one())
        # A batch that resets itself saves a round trip. It must not where a world may never be
        # reset, or where a shift is about to reset it anyway.
        if self._config.rollout.auto_reset or self._env.per_agent:
            env = self._complete(self._make_batch(worlds, AutoresetMode.SAME_STEP))
            if self._env.per_agent or not any(clock.rebuilds for clock in find_clocks(env)):
                return env
            env.close()
        return self._complete(self._make_batch(worlds, AutoresetMode.DISABLED))

    def _complete(self, env: Any) -> Any:
        with ExitStack() as on_failure:
            on_failure.callback(env.close)
            with within(*_SCHEDULE):
                env = self._scheduled(env)
            if self._config.reward:
                with within("reward", "terms"):
                    env = Rewarded(env, self._config.reward.terms)
            if self._config.probes and not find_clocks(env):
                raise ConfigError("probes score each regime, so they need a schedule.", ("probes",))
            on_failure.pop_all()
        return env

    def _scheduled(self, env: Any) -> Any:
        if self._schedule is None:
            return env
        if not (clocks := find_clocks(env)):
            return Scheduled(env, self._schedule)
        if clocks[0].schedule.model_dump() != self._schedule.model_dump():
            raise InvalidInput(
                "the env has a schedule of its own, and this one differs. Keep one of the two."
            )
        return env

    @property
    def _switches_simulators(self) -> bool:
        return self._schedule is not None and "simulator" in self._schedule.parameter_names

    def _make_one(self) -> gym.Env[Any, Any]:
        with within("env"):
            if self._switches_simulators:
                return SimulatorChoice(self._make_wrapped, self._env.simulator)
            return self._make_wrapped(self._env.simulator)

    def _make_batch(self, worlds: int, mode: AutoresetMode) -> Any:
        section = self._env
        if section.per_agent:
            if worlds > 1:
                raise ConfigError("per_agent gives a row for each agent.", ("rollout", "num_envs"))
            with within("env"):
                return self._open_remote(section.simulator, per_agent=True)
        if section.route != "id" and not self._wrappers and not self._switches_simulators:
            with within("env"):
                return self._open_remote(section.simulator, worlds, autoreset_mode=mode)
        with ExitStack() as on_failure:
            made = [on_failure.enter_context(self._make_one()) for _ in range(worlds)]
            batch = SyncVectorEnv([partial(_same, world) for world in made], autoreset_mode=mode)
            on_failure.pop_all()
        return batch

    def _make_wrapped(self, simulator: str) -> gym.Env[Any, Any]:
        with ExitStack() as on_failure:
            with within(self._env.route):
                if self._env.route == "id":
                    made = make_world(simulator, self._env.kwargs)
                    env: gym.Env[Any, Any] = self._recognised(simulator, made)
                else:
                    env = self._open_remote(simulator)
            on_failure.callback(env.close)
            for index, wrapper in enumerate(self._wrappers):
                with within("wrappers", index), _refusing(TypeError):
                    env = load_object(wrapper["name"])(env, **wrapper["kwargs"])
            on_failure.pop_all()
        return env

    def _open_remote(self, simulator: str, *worlds: int, **batch: Any) -> Any:
        keys = {"lane", "timeout", "python", "token", "tls"}
        options = self._env.model_dump(include=keys, exclude_none=True) | batch
        opener: Any
        if self._env.route == "launch":
            opener = worldbridge.launch_vector if batch else worldbridge.launch
            options |= {"kwargs": self._env.kwargs, "plugins": self._plugins}
        else:
            opener = worldbridge.connect_vector if batch else worldbridge.connect
        return self._recognised(simulator, opener(simulator, *worlds, **options))

    def _recognised(self, simulator: str, env: Any) -> Any:
        # The document's own simulator is not known by its address, which may change.
        key = "env" if simulator == self._env.simulator else self.secrets.conceal(simulator)
        with ExitStack() as on_failure:
            on_failure.callback(env.close)
            self.known_worlds.require_same(key, env, spaces_of(env))
            on_failure.pop_all()
        return env

    def _reveal(self, settings: Any, *place: str) -> Any:
        with within(*place):
            return self.secrets.reveal(settings)


_SCHEDULE = ("regime", "params", "schedule")


def _same(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    return env


@contextmanager
def _refusing(kind: type[Exception]) -> Iterator[None]:
    """Take this kind of exception from a constructor as its refusal of the document's settings."""
    try:
        yield
    except InvalidInput:
        raise
    except kind as error:
        raise InvalidInput(str(error)) from error
