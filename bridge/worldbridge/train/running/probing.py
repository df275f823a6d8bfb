"""A run's probes: when they are due, and the worlds and actors that they use."""

import copy
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from worldbridge.continual import Regime, Rewarded, Schedule, Scheduled
from worldbridge.continual.actors import Actor
from worldbridge.continual.probes import score_regimes
from worldbridge.continual.recorder import Progress
from worldbridge.continual.rollouts import Rollout, Score
from worldbridge.continual.scheduled import schedule_of, set_clock
from worldbridge.continual.sections import ConfigError, within
from worldbridge.continual.simulator_choice import wrapper_state_for
from worldbridge.train.algorithms.acting import actor_of, copies_for, has_memory
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.running.env_builder import EnvBuilder
from worldbridge.train.running.learner_builder import LearnerBuilder
from worldbridge.train.running.seeds import Purpose, derive_seed
from worldbridge.train.storage.spaces import one_worlds_spaces
from worldbridge.worlds.interface import WrapperState
from worldbridge.worlds.randomness import own_random_numbers
from worldbridge.worlds.spec import kind_of

_MOST_WORLDS = 10
_UNSCHEDULED = {"regimes": [{"regime_id": "default", "duration_steps": 1}]}


class Due(NamedTuple):
    """Where in the schedule a probe falls."""

    after: str | None
    """The regime that was last trained on, with an alias as its original."""
    is_within: bool = False
    """It falls within a regime, and not at a shift."""


def probes_due(schedule: Schedule | None, every: int | None) -> Iterator[tuple[int, Due]]:
    """At the start, at each shift, and `every` so many steps from each of those."""
    previous = None
    for segment in (schedule or Schedule.parse(_UNSCHEDULED)).segments():
        yield segment.start, Due(previous)
        previous = segment.original.regime_id
        for step in itertools.count(segment.start + every, every) if every else ():
            if step >= segment.stop:
                break
            yield step, Due(previous, is_within=True)


def regime_before(schedule: Schedule | None, step: int) -> str:
    """The original regime of the step before this one."""
    segments = (schedule or Schedule.parse(_UNSCHEDULED)).segments()
    return next(each for each in segments if step <= each.stop).original.regime_id


class Prober:
    """Scores a learner as a document's `probes` section says.

    Args:
        config: The document.
        envs: Makes its worlds.
        learners: Copies its learner.
        worlds: The training worlds, which may bring the schedule.

    Raises:
        InvalidInput: A held-out regime has a mistake.
    """

    def __init__(
        self, config: ExperimentConfig, envs: EnvBuilder, learners: LearnerBuilder, worlds: Any
    ) -> None:
        assert config.probes is not None
        self._config, self._section = config, config.probes
        self._envs, self._learners, self._spaces = envs, learners, one_worlds_spaces(worlds)
        self._seed = derive_seed(config.seed, Purpose.PROBE)
        self._kept: dict[tuple[str, int], Any] = {}
        """Unplayed worlds, by their simulator and number, since a process is slow to start."""
        own = schedule_of(worlds)
        self._has_own_schedule = own is not None
        trained = (own or envs.schedule or Schedule.parse(_UNSCHEDULED)).originals
        if own and envs.held_out:
            raise ConfigError(
                "the env has a schedule of its own, which takes no further regime. Move the "
                "schedule into the document.",
                ("probes", "regimes"),
            )
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for index, regime in enumerate(envs.held_out):
                with within("probes", "regimes", index), own_random_numbers(self._seed):
                    self._check(regime)
            on_failure.pop_all()
        self._regimes = {each.regime_id: each for each in (*trained, *envs.held_out)}

    def score(
        self,
        learner: Any,
        wrapper_state: WrapperState,
        progress: Progress,
        before_step: Callable[[], Any],
    ) -> dict[str, Score]:
        """Score the learner's policy on every regime.

        Args:
            learner: It is left as it is.
            wrapper_state: The training world's, which the probes' wrappers hold still.
            progress: Of the run. What is found of which worlds never end is kept there.
            before_step: May raise, to stop.
        """
        most_rows, make_actor = self._actors(learner)

        def play(name: str, rollout: Rollout) -> Score:
            rows = 1 if rollout.steps else min(rollout.episodes or 1, most_rows)
            seeds = [derive_seed(self._config.seed, Purpose.PROBE, row) for row in range(1, rows)]
            worlds = self._worlds(self._regimes[name], rows, wrapper_state)
            with own_random_numbers(self._seed), worlds as env:
                return rollout.score(env, make_actor(rows), [self._seed, *seeds], before_step)

        scores = score_regimes(
            play,
            list(self._regimes),
            self._section,
            progress.endless,
            may_end=self._config.rollout.auto_reset,
            longest_seen=progress.longest_episode,
        )
        if True not in progress.endless.values():  # One world only had to find that episodes end.
            batched = {simulator for simulator, rows in self._kept if rows > 1}
            self._close(lambda key: key[0] in batched and key[1] == 1)
        return scores

    def close(self) -> None:
        self._close(lambda key: True)

    def _actors(self, learner: Any) -> tuple[int, Callable[[int], Actor]]:
        """How many worlds are played at once, and what makes an actor for them."""
        config, sample = self._config, not self._section.greedy
        # A game's every world is a process, so it gets no more than training has.
        is_game = config.env.launch and kind_of(config.env.launch)
        most = self._section.num_envs or (config.rollout.num_envs if is_game else _MOST_WORLDS)
        if hasattr(learner, "make_actor"):
            return most, lambda rows: learner.make_actor(rows, sample=sample, seed=self._seed)
        # What `copy_policy` gives may share the learner's generators.
        seed = None if hasattr(learner, "copy_policy") else self._seed
        make_copy = partial(self._learners.copy_policy, learner, self._spaces)

        def make_actor(rows: int) -> Actor:
            return actor_of(copies_for(rows, make_copy, seed), rows, self._spaces, sample)

        # Only a policy that serves a batch in training is known to keep nothing between steps.
        is_shared = config.rollout.num_envs > 1 and not has_memory(learner)
        return most if is_shared else 1, make_actor

    def _check(self, regime: Regime) -> None:
        try:
            with self._worlds(regime, 1, []) as env:
                spaces = one_worlds_spaces(env)
        except ConfigError as error:
            raise ConfigError(error.problem) from None
        if spaces != self._spaces:
            raise ConfigError(
                f"this regime's spaces are {spaces}, but those of training are {self._spaces}. "
                "Add a wrapper that makes them the same."
            )

    @contextmanager
    def _worlds(self, regime: Regime, rows: int, wrapper_state: WrapperState) -> Iterator[Any]:
        """A batch, or one world, that stays in the regime."""
        first, fields = self._envs.simulator, regime.model_dump()
        simulator = first if self._has_own_schedule else fields.pop("simulator", first)
        with self._new_worlds(simulator, rows) as worlds:
            env = worlds if self._has_own_schedule else Scheduled(worlds, {"regimes": [fields]})
            if state := wrapper_state_for(wrapper_state, simulator, first):
                worlds.set_wrapper_states([copy.deepcopy(state) for _ in range(rows)], frozen=True)
            if self._has_own_schedule:
                set_clock(worlds, 0, held=regime.regime_id)
            yield Rewarded(env, self._config.reward.terms) if self._config.reward else env

    @contextmanager
    def _new_worlds(self, simulator: str, rows: int) -> Iterator[Any]:
        """Worlds that have never been played in, since one may keep something across resets."""
        if (worlds := self._kept.pop((simulator, rows), None)) is None:
            if self._config.env.address:  # A server's sessions are limited.
                self._close(lambda key: key[0] == simulator)
            worlds = self._envs.make_batch(simulator, rows)
        with ExitStack() as closing:
            closing.callback(worlds.close)
            yield worlds
            if worlds.remake_world():
                self._kept[simulator, rows] = worlds
                closing.pop_all()

    def _close(self, is_chosen: Callable[[tuple[str, int]], Any]) -> None:
        with ExitStack() as closing:
            for key in list(filter(is_chosen, self._kept)):
                closing.callback(self._kept.pop(key).close)
