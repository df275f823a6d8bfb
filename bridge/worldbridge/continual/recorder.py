"""Turns steps into the lines of a trace."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import UNSET, Struct

from worldbridge.continual.batch import REPORTED, Step
from worldbridge.continual.trace import TraceWriter
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.worlds.own_reward import LIFE_LOST

logger = logging.getLogger(__name__)

# Only these can hold a secret. A short one would also match within a status or a label.
_FREE_TEXT = ("reason", "applied", "figures")
_FLAGS = ("action_valid", LIFE_LOST)
_LATEST_EPISODES = 100

Event = dict[str, Any]


@dataclass
class Progress:
    """How far a trace has come."""

    episodes: list[int]
    """The number of each world's current episode."""
    running: list[bool]
    """Whether that episode has had a step."""
    steps: int = 0
    regimes: list[str] = field(default_factory=list)
    """The labels seen so far, in order of first appearance."""
    regime: str | None = None
    rebuilt: bool = False
    """The last step ended with a shift that builds the world again."""
    window_start: int = 0
    window_reward: float = 0.0
    """The sum of all rewards since `window_start`."""
    returns: list[float | None] = field(default_factory=list)
    """Of each world's episode so far, in its own reward. None if an older release began it."""
    lengths: list[int] = field(default_factory=list)
    whole_episodes: int = 0
    longest_episode: int = 0
    latest_returns: list[float] = field(default_factory=list)
    was_rewarded: bool = True
    """Some reward was not zero. A checkpoint that does not say gets the benefit of the doubt."""
    endless: dict[str, bool] = field(default_factory=dict)
    """For each regime that has been probed, whether its world was found never to end."""


class _Line(Struct, gc=False):
    """One world's step. A field that is unset is left out."""

    step: int
    regime: str
    reward: float
    terminated: bool
    truncated: bool
    episode: int
    env: Any = UNSET
    alias_of: Any = UNSET
    action_valid: Any = UNSET
    reward_components: Any = UNSET
    upper_bound: Any = UNSET
    reference_reward: Any = UNSET
    applied: Any = UNSET
    world_reward: Any = UNSET
    cut_short: Any = UNSET
    life_lost: Any = UNSET
    info: Any = UNSET


class Recorder:
    """Writes a line for each world's step, and the events between them.

    Args:
        trace: Where the lines go.
        worlds: How many step together.
        conceal: Takes secrets out of free text.
        info_keys: Those of `info` to keep in each step's line.
    """

    def __init__(
        self,
        trace: TraceWriter,
        worlds: int,
        conceal: Callable[[Any], Any] = lambda value: value,
        info_keys: Sequence[str] = (),
    ) -> None:
        self.trace, self._conceal = trace, conceal
        self.info_keys = tuple(info_keys)
        self._unseen_keys = set(info_keys)
        self.listeners: list[Callable[[Event], Any]] = []
        """Each is given every event, and one named `episode` for each whole episode."""
        self.progress = Progress(
            [0] * worlds,
            [False] * worlds,
            returns=[0.0] * worlds,
            lengths=[0] * worlds,
            was_rewarded=False,
        )
        self._ended: list[Event] = []
        self._is_batch = worlds > 1
        self._applied: Any = None
        self._plain_labels: Mapping[str, Any] | None = None
        """The last step's labels, if a clock gave them and they only name the regime."""
        self._resets = [0] * worlds
        """The steps that each world has spent on next-step autoreset, which are not its steps."""

    def event(self, name: str, **fields: Any) -> None:
        """Write a line that is not a step."""
        concealed = {key: self._conceal(fields[key]) for key in _FREE_TEXT if key in fields}
        self.trace.write(
            event := {"event": name, "step": self.progress.steps, **fields, **concealed}
        )
        self._tell(event)

    def process(self, step: Step) -> None:
        """Write one step of every world."""
        progress, shared, rewards = self.progress, step.labels, step.rewards
        if not math.isfinite(total := sum(rewards)):
            raise self._refuse(total)
        if self._is_batch and "acting" in (info := step.result[4]) and not info["acting"].all():
            raise InvalidInput(
                "some of these agents sit out steps, which a trace would score as steps that paid "
                "nothing. Record only agents that all act at every step."
            )
        labels = shared or step.infos[0]
        if labels is not self._plain_labels:
            self._take_labels(labels, is_shared=bool(shared))
        episodes, running, append = progress.episodes, progress.running, self.trace.append
        returns: list[Any] = progress.returns
        lengths = progress.lengths
        for world, info in enumerate(step.infos):
            if step.resetting and step.resetting[world]:
                self._resets[world] += 1
                continue
            terminated, truncated = bool(step.terminated[world]), bool(step.truncated[world])
            line = _Line(
                progress.steps - self._resets[world],
                (shared or info).get("regime", "default"),
                reward := float(rewards[world]),
                terminated,
                truncated,
                episodes[world],
                world if self._is_batch else UNSET,
            )
            if info or self._plain_labels is None:
                self._add_reported(line, world, step)
            append(line)
            progress.window_reward += reward
            if returns[world] is not None:
                returns[world] += reward if line.world_reward is UNSET else line.world_reward
            lengths[world] += 1
            if terminated or truncated:
                self._end_episode(line, world)
            running[world] = not (terminated or truncated)
        progress.steps += 1
        progress.was_rewarded = progress.was_rewarded or any(rewards)
        self.trace.flush_if_due()
        while self._ended:
            self._tell(self._ended.pop(0))

    def note_reset(self, worlds: Iterable[int], is_seeded: bool) -> None:
        """These worlds start an episode. A seeded one also abandons a game that had lives left."""
        progress = self.progress
        for world in worlds:
            if progress.running[world] or (is_seeded and progress.lengths[world]):
                progress.episodes[world] += 1
                progress.running[world] = False
                progress.returns[world], progress.lengths[world] = 0.0, 0

    def end(self, status: str, **fields: Any) -> None:
        """Write the last line and close the trace."""
        if not self.trace.closed:
            for key in sorted(self._unseen_keys) if status == "finished" else ():
                logger.warning("record_info names %r, which was in no step's info.", key)
            try:
                self.event("end", status=status, **fields)
            finally:
                self.trace.close()

    def end_with(self, error: BaseException) -> None:
        """End the trace as `interrupted` or `failed`."""
        status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self.end(status, reason=f"{type(error).__name__}: {error}".removesuffix(": "))

    def get_state(self) -> Progress:
        return copy.deepcopy(self.progress)

    def set_state(self, state: Progress) -> None:
        progress = self.progress = copy.deepcopy(state)
        if not progress.returns:  # Saved by 0.1.0, which kept no returns.
            progress.returns = [None if running else 0.0 for running in progress.running]
            progress.lengths = [0] * len(progress.running)
            progress.whole_episodes = sum(progress.episodes)

    def _tell(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _end_episode(self, line: _Line, world: int) -> None:
        progress = self.progress
        progress.episodes[world] += 1
        if line.life_lost is True and not progress.rebuilt:
            return
        total, length = progress.returns[world], progress.lengths[world]
        progress.returns[world], progress.lengths[world] = 0.0, 0
        if total is None or True in (line.cut_short, line.life_lost):
            return
        progress.whole_episodes += 1
        progress.longest_episode = max(progress.longest_episode, length)
        progress.latest_returns.append(total)
        del progress.latest_returns[:-_LATEST_EPISODES]
        if self.listeners:
            regime = line.alias_of or line.regime
            own = {"env": world, "regime": regime, "return": total, "length": length}
            self._ended.append({"event": "episode", "step": progress.steps + 1, **own})

    def _refuse(self, reward: float) -> BridgeError:
        reason = (
            f"the world paid a reward of {reward} at step {self.progress.steps}, which cannot be "
            "learned from or scored. The trace ends before that step."
        )
        self.end("failed", reason=reason)
        return BridgeError(reason)

    def _take_labels(self, labels: Mapping[str, Any], is_shared: bool) -> None:
        self._applied = labels.get("applied")
        if labels.get("regime", "default") != self.progress.regime and self._shift(labels):
            self._applied = None
        self.progress.rebuilt = "needs_reset" in labels
        self._plain_labels = labels if is_shared and len(labels) == 1 else None

    def _add_reported(self, line: _Line, world: int, step: Step) -> None:
        info = step.infos[world]
        line.alias_of = (step.labels or info).get("alias_of", UNSET)
        for key in REPORTED:
            if key in info and key not in step.hidden:
                setattr(line, key, bool(info[key]) if key in _FLAGS else info[key])
        if line.world_reward is not UNSET and not math.isfinite(line.world_reward):
            raise self._refuse(line.world_reward)
        if step.cut_short or "cut_short" in info:
            line.cut_short = bool(step.cut_short[world] if step.cut_short else info["cut_short"])
        if self.info_keys and (kept := {key: info[key] for key in self.info_keys if key in info}):
            line.info = self._conceal(kept)
            self._unseen_keys -= kept.keys()
        if self._applied is not None:
            line.applied, self._applied = self._conceal(self._applied), None

    def _shift(self, labels: Mapping[str, Any]) -> bool:
        progress, regime = self.progress, labels.get("regime", "default")
        previous, progress.regime = progress.regime, regime
        if regime not in progress.regimes:
            progress.regimes.append(regime)
        if previous is not None:
            told = {"alias_of": labels["alias_of"]} if "alias_of" in labels else {}
            told["applied"] = labels.get("applied", {})
            self.event("shift", regime=regime, previous=previous, **told, rebuilt=progress.rebuilt)
        return previous is not None
