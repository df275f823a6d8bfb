"""All that a run needs in order to go on, but for what its learner saves."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from worldbridge.continual.recorder import Progress


@dataclass(frozen=True)
class RunInfo:
    """What stays the same throughout a run."""

    config: dict[str, Any]
    started: str
    """As in the trace's header, which ties the two files together."""
    learner_seed: int
    has_learner: bool
    """The algorithm has `save` and `load`."""
    spaces: list[Any] | None
    metadata: dict[str, Any]
    """The env's."""
    identity: dict[str, dict[str, str]]
    """For each simulator, a digest of each thing that makes it the world that it is."""
    identity_format: int = 2


@dataclass(frozen=True)
class Episode:
    """The episodes under way."""

    state: Any
    """From the worlds' `get_state`, with their wrappers, random numbers and rebuild seeds."""
    observation: Any
    info: Any
    unsaved: list[str] = field(default_factory=list)
    """Entries of `info` that cannot be stored."""


@dataclass(frozen=True)
class Live:
    """The state that holds arrays, and so is not stored as JSON."""

    episode: Episode | None
    """None where the worlds have no state, or an episode has ended that no other may follow."""
    wrappers: list[Any]
    """For each world, what its wrappers keep across episodes. Empty if that is unknown."""
    generators: dict[str, Any] | None
    """The learner's global generators, and those of the spaces that it was given."""

    def with_text(self, change: Callable[[Any], Any]) -> "Live":
        """With `change` applied to all that may hold a world's text."""
        wrappers = [[(name, change(saved)) for name, saved in each] for each in self.wrappers]
        episode = self.episode
        if episode:
            changed = change([episode.state, episode.observation, episode.info])
            episode = Episode(changed[0], changed[1], changed[2], episode.unsaved)
        return replace(self, episode=episode, wrappers=wrappers)


@dataclass(frozen=True)
class RunState:
    info: RunInfo
    progress: Progress
    """Its `steps` are the schedule's clock too."""
    trace_bytes: int
    """The size of the trace after its header."""
    probes_done: int
    shifts_told: int
    reward_terms: dict[str, bool] | None
    live: Live
