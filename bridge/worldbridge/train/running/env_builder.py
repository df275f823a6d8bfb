"""Makes the worlds that a document describes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from gymnasium.vector import AutoresetMode

import worldbridge
from worldbridge.continual import Regime, Rewarded, Schedule, Scheduled, SimulatorChoice
from worldbridge.continual.clock import Clock
from worldbridge.continual.rewarded import RewardTerms
from worldbridge.continual.scheduled import schedule_of
from worldbridge.continual.sections import ConfigError, within
from worldbridge.protocol.errors import ConnectionFailed, InvalidInput
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.secrets import Secrets
from worldbridge.train.running.seeds import Purpose, derive_seed
from worldbridge.train.storage.identity import Identity
from worldbridge.worlds.batch import LocalBatch
from worldbridge.worlds.interface import World, WrapperState
from worldbridge.worlds.loading import import_plugin
from worldbridge.worlds.making import make_world
from worldbridge.worlds.spec import seeding_worlds
from worldbridge.worlds.stack import WrapperRefused

_SCHEDULE = ("regime", "params", "schedule")


def import_plugins(plugins: Sequence[str]) -> None:
    """Import them as a run's workers do, so that what they draw as they load is the same."""
    with seeding_worlds([0]):
        for plugin in plugins:
            import_plugin(plugin)


class EnvBuilder:
    """The `env`, `regime` and `reward` sections of one run's document, with secrets filled in.

    Args:
        config: The document.
        plugins: For each worker to import.
        secrets: Fills in the references, and remembers their values.
    """

    def __init__(self, config: ExperimentConfig, plugins: Sequence[str], secrets: Secrets) -> None:
        self._config, self._plugins, self._secrets = config, tuple(plugins), secrets
        with within("env"):
            revealed = secrets.reveal(config.env.model_dump())
        self._wrappers = revealed.pop("wrappers")
        self._env = config.env.model_copy(update=revealed)
        self.schedule: Schedule | None = None
        if config.schedule:
            with within(*_SCHEDULE):
                revealed = secrets.reveal(config.schedule.model_dump())
            # Labels are stored with every step, so they stay as they were written.
            for regime, written in zip(revealed["regimes"], config.schedule.regimes, strict=True):
                regime.update(regime_id=written.regime_id, alias_of=written.alias_of)
            self.schedule = Schedule.parse(revealed)
        with within("probes", "regimes"):
            self.held_out = [
                Regime.parse(secrets.reveal(each.model_dump()) | {"regime_id": each.regime_id})
                for each in (config.probes and config.probes.regimes) or ()
            ]
        self.simulator = self._env.simulator
        self.identity = Identity(config, secrets)
        self._sources: dict[str, Mapping[str, str]] = {}

    def make_worlds(self, count: int) -> tuple[Any, Clock | None, RewardTerms | None]:
        """The worlds to train on, with the document's clock and reward terms for them."""
        # A batch that resets itself saves a round trip. It must not where a world may never be
        # reset, or where a shift is about to reset it anyway.
        per_agent = self._env.per_agent
        resets_itself = per_agent or (self._config.rollout.auto_reset and count > 1)
        while True:
            mode = AutoresetMode.SAME_STEP if resets_itself else AutoresetMode.DISABLED
            with _closed_on_error(self._make(count, mode)) as worlds:
                with within(*_SCHEDULE):
                    schedule = self._schedule_for(worlds)
                    clock = Clock(schedule, worlds.configure) if schedule else None
                with within("reward", "terms"):
                    reward = self._config.reward
                    terms = RewardTerms(reward.terms, worlds.metadata) if reward else None
            if per_agent or not (resets_itself and clock and clock.rebuilds):
                return worlds, clock, terms
            worlds.close()
            resets_itself = False

    def make_env(self, wrapper_state: WrapperState, render_mode: str | None = None) -> Any:
        """A new world, scheduled and rewarded, whose wrappers hold this state still."""
        with _closed_on_error(self._make(1, AutoresetMode.SAME_STEP, render_mode)) as world:
            schedule = self._schedule_for(world)
            env = Scheduled(world, schedule) if schedule else world
            # After the schedule is checked, by when every simulator of it has been made.
            if wrapper_state:
                world.set_wrapper_states([wrapper_state], frozen=True)
            return Rewarded(env, self._config.reward.terms) if self._config.reward else env

    def make_batch(self, simulator: str, count: int) -> Any:
        """New worlds of one simulator, with no schedule: one env, or a batch that resets itself."""
        try:
            return self._make(count, AutoresetMode.SAME_STEP, only=simulator)
        except ConnectionFailed as error:
            if count == 1:
                raise
            raise ConnectionFailed(
                f"{error}\nA probe opens {count} more worlds. Set probes.num_envs to open fewer."
            ) from error

    def _schedule_for(self, world: Any) -> Schedule | None:
        """The document's schedule, unless the world brings it."""
        if self.schedule is None or (own := schedule_of(world)) is None:
            return self.schedule
        if own.model_dump() != self.schedule.model_dump():
            raise InvalidInput(
                "the env has a schedule of its own, and this one differs. Keep one of the two."
            )
        return None

    def _make(
        self,
        count: int,
        mode: AutoresetMode,
        render_mode: str | None = None,
        only: str | None = None,
    ) -> Any:
        section, simulator = self._env, only or self.simulator
        seeds = [derive_seed(self._config.seed, Purpose.BUILDING, world) for world in range(count)]
        switches = not only and self.schedule and "simulator" in self.schedule.parameter_names

        def make_one(seed: int) -> Any:
            def make(name: str) -> Any:
                return self._open(name, [seed], render_mode)

            return SimulatorChoice(make, simulator) if switches else make(simulator)

        with within("env"), ExitStack() as on_failure:
            if section.per_agent:
                return self._open(simulator, seeds, render_mode, per_agent=True)
            if count == 1:
                return make_one(seeds[0])
            if section.route != "id" and not switches:
                # A server's sessions are limited, and training has its share of them.
                few = {"workers": 1} if only and section.route == "address" else {}
                return self._open(simulator, seeds, None, autoreset_mode=mode, **few)
            worlds = [on_failure.enter_context(make_one(seed)) for seed in seeds]
            batch = LocalBatch(worlds, mode, are_remote=isinstance(worlds[0].unwrapped, World))
            on_failure.pop_all()
            return batch

    def _open(
        self, simulator: str, seeds: Sequence[int], render_mode: str | None, **batch: Any
    ) -> Any:
        section = self._env
        keys = {"lane", "timeout", "python", "token", "tls"}
        options = section.model_dump(include=keys, exclude_none=True)
        options |= {"num_envs": len(seeds), "workers": section.workers} | batch if batch else {}
        options["wrappers"] = self._wrappers
        rendering: dict[str, Any] = {"render_mode": render_mode} if render_mode else {}
        world: Any
        with seeding_worlds(seeds), _placing_errors(section.route):
            if section.route == "id":
                world = make_world(simulator, section.kwargs | rendering, self._wrappers)
            elif section.route == "launch":
                launch = worldbridge.launch_vector if batch else worldbridge.launch
                kwargs = section.kwargs | rendering
                world = launch(simulator, kwargs=kwargs, plugins=self._plugins, **options)
            else:
                connect = worldbridge.connect_vector if batch else worldbridge.connect
                world = connect(simulator, **options, **rendering)
        with _closed_on_error(world):
            # The document's own simulator is not known by its address, which may change.
            key = "env" if simulator == section.simulator else self._secrets.conceal(simulator)
            # This process goes on with the code that it has loaded, whatever happens to the files.
            if section.route != "id" or key not in self._sources:
                self._sources[key] = world.sources
            self.identity.require_same(key, world, self._sources[key])
        return world


@contextmanager
def _closed_on_error(env: Any) -> Iterator[Any]:
    try:
        yield env
    except BaseException:
        env.close()
        raise


@contextmanager
def _placing_errors(route: str) -> Iterator[None]:
    try:
        yield
    except WrapperRefused as error:
        raise ConfigError(str(error), ("wrappers", error.index)) from None
    except InvalidInput:
        with within(route):
            raise
