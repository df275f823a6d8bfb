"""Trained policies, read back from a run's checkpoint."""

import copy
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym

from worldbridge.continual.actors import Actor, with_info
from worldbridge.continual.scheduled import SCHEDULE_KEY, set_clock, without_clock
from worldbridge.continual.trace import checkpoint_of
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.algorithms.acting import actor_of, copies_for, has_memory
from worldbridge.train.algorithms.interface import Algorithm
from worldbridge.train.algorithms.registry import AlgorithmFactory, check_params, find_algorithm
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.secrets import REFERENCE, Secrets
from worldbridge.train.running.env_builder import EnvBuilder, import_plugins
from worldbridge.train.storage.checkpoint import Checkpoint
from worldbridge.train.storage.run_state import RunInfo
from worldbridge.train.storage.spaces import read_spaces
from worldbridge.worlds.interface import WrapperState
from worldbridge.worlds.loading import load_object

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedPolicy:
    """A run's trained learner, and what it was trained on."""

    learner: Algorithm
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    metadata: dict[str, Any]
    """Of the env that it was trained on."""
    config: dict[str, Any]
    """The document that trained it."""
    wrapper_state: WrapperState = field(repr=False)
    """The statistics of the wrappers that it saw through: the first world's, in a batch."""
    _info: RunInfo = field(repr=False)
    make_learner: Callable[[], Any] = field(repr=False)
    """Loads another learner from the checkpoint."""
    last_regime: str | None
    """The one that it was last trained in, if the run had a schedule."""

    def act(
        self, observation: Any, info: Mapping[str, Any] | None = None, sample: bool = False
    ) -> Any:
        """The most likely action for one world's observation, as `make_env` gives it.

        Args:
            observation: From `reset` or `step`.
            info: What came with it, which may hold an action mask.
            sample: Draw the action as in training.
        """
        return self._acts[sample](observation, {} if info is None else info)

    def on_episode_start(self) -> None:
        """Clear the memory of a policy that has one. Call it after each reset."""
        learner: Any = self.learner
        if has_memory(learner):
            learner.on_episode_start()

    def make_actor(self, rows: int, *, sample: bool = False, seed: int = 0) -> Actor:
        """The policy for a batch: `actor(observations, infos, starting)` gives the actions.

        Args:
            rows: How many worlds the batch has.
            sample: Draw the actions as in training.
            seed: Of those draws.
        """
        if own := getattr(self.learner, "make_actor", None):
            actor: Actor = own(rows, sample=sample, seed=seed)
            return actor
        spaces = self.observation_space, self.action_space
        return actor_of(copies_for(rows, self.make_learner, seed), rows, spaces, sample)

    @cached_property
    def _acts(self) -> dict[bool, Any]:
        return {sample: with_info(self.learner.act, sample) for sample in (False, True)}

    def make_env(
        self,
        *,
        regime: str | None = None,
        render_mode: str | None = None,
        plugins: Sequence[str] = (),
    ) -> Any:
        """One world as the policy was trained on it, with its wrappers' statistics held still.

        This imports and starts what `config["env"]` names, as running that document would.

        Args:
            regime: One to stay in. By default the schedule runs from its start.
            render_mode: As in Gymnasium.
            plugins: Those that the run needed for its world.

        Raises:
            InvalidInput: The world's spaces have changed since, or there is no such regime.
        """
        import_plugins(plugins)
        builder = EnvBuilder(ExperimentConfig.parse(self.config), plugins, Secrets())
        builder.identity.expect(self._info, may_change=True)
        env = builder.make_env(self.wrapper_state, render_mode)
        if changes := builder.identity.changes:
            logger.warning("The world has another %s than in training.", ", ".join(changes))
        try:
            if regime is not None and SCHEDULE_KEY not in env.metadata:
                raise InvalidInput(f"this run had no schedule, so it has no regime {regime!r}.")
            if regime is not None:
                set_clock(env, 0, held=regime)
        except InvalidInput:
            env.close()
            raise
        return env


def load_policy(
    run: str | PathLike[str],
    algorithm: AlgorithmFactory | None = None,
    *,
    features: str | None = None,
    device: str = "auto",
) -> SavedPolicy:
    """The latest policy of a run. Loading it runs no code that the checkpoint chooses.

    Args:
        run: Its checkpoint, its trace, or a folder that holds only it.
        algorithm: Its class, if that is neither built in nor registered.
        features: The `module:Class` of its `features`, if it was trained with a network of yours.
        device: Where `ppo`, `dqn` or `sac` is to compute, wherever it was trained.
    """
    checkpoint = Checkpoint.read(_find_checkpoint(Path(run)))
    info = checkpoint.state.info
    if info.spaces is None:
        raise InvalidInput(f"the spaces of {run} are not Gymnasium's own, and were not stored.")
    observations, actions = read_spaces(info.spaces)
    name, params = info.config["algorithm"]["name"], info.config["algorithm"]["params"]
    if algorithm is None and (":" in name or REFERENCE.search(str(params))):
        raise InvalidInput(
            f"{run} was trained by {name!r}, which needs code or secrets that a stored file may "
            "not choose. Pass a factory for it: load_policy(run, algorithm=...)."
        )
    factory = algorithm or find_algorithm(name)
    params = {key: value for key, value in params.items() if key != "seed"}
    if hasattr(factory, "params_type"):
        params |= {"device": device} | _chosen_features(run, params.get("features"), features)
    params = check_params(factory, name, params)

    def make_learner() -> Any:
        learner = factory(*copy.deepcopy((observations, actions)), info.learner_seed, **params)
        checkpoint.load_into(learner, latest=True)
        return learner

    wrappers = checkpoint.latest_wrappers
    if not wrappers and "NormalizeObservation" in str(info.config["env"].get("wrappers")):
        logger.warning("%s has format 1, which kept no statistics of NormalizeObservation.", run)
    has_schedule = "regime" in info.config or SCHEDULE_KEY in info.metadata
    state = without_clock(wrappers[0]) if wrappers else []
    return SavedPolicy(
        make_learner(),
        observations,
        actions,
        info.metadata,
        info.config,
        state,
        info,
        make_learner,
        checkpoint.state.progress.regime if has_schedule else None,
    )


def load_trusted_policy(run: str | PathLike[str]) -> SavedPolicy:
    """As `load_policy`, but importing the algorithm and the features that the run names."""
    algorithm = read_run_document(run)["algorithm"]
    name, features = algorithm["name"], algorithm["params"].get("features")
    features = features.get("name") if isinstance(features, dict) else features
    return load_policy(run, load_object(name) if ":" in name else None, features=features)


def read_run_document(run: str | PathLike[str]) -> dict[str, Any]:
    """The document that trained `run`, which is its checkpoint, its trace or its folder."""
    return Checkpoint.read(_find_checkpoint(Path(run))).state.info.config


def _chosen_features(run: str | PathLike[str], stored: Any, name: str | None) -> dict[str, Any]:
    """The stored `features`, with the class that the caller names."""
    if not stored:
        return {}
    stored = stored if isinstance(stored, dict) else {"name": stored}
    if name is None:
        raise InvalidInput(
            f"{run} was trained with features of its own, and a stored file may not choose code. "
            f"If you trust them, name them: features={stored.get('name')!r} for load_policy, or "
            "the param features for frozen."
        )
    return {"features": stored | {"name": name}}


def _find_checkpoint(run: Path) -> Path:
    if not run.is_dir():
        return checkpoint_of(run) if run.suffix == ".jsonl" else run
    found = sorted(run.rglob("*.checkpoint"))
    if len(found) != 1:
        choice = f" Name one, such as {found[0]}." if found else ""
        raise InvalidInput(f"{run} holds {len(found)} checkpoints.{choice}")
    return found[0]
