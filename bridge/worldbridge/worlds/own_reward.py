"""Reports a world's own reward and episodes from beneath the wrappers that change them.

`step` is replaced on the instances. A further wrapper would come between a wrapper and the env
whose attributes it reads, and would change what a saved state has to match.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from worldbridge.worlds.interface import layers

WORLD_REWARD = "world_reward"
"""The key of `info` for the world's own reward, on a step that pays the learner another."""
LIFE_LOST = "life_lost"
"""The key of `info` that marks an episode's end which is not the end of the game."""
BOUNDS = ("upper_bound", "reference_reward")
"""These are in the units of the world's own reward, so they say nothing of another."""


def report_own_reward(wrapped: Sequence[Any], is_world: Sequence[bool]) -> None:
    """Have the outermost env add `WORLD_REWARD` and `LIFE_LOST` to its `info`.

    Args:
        wrapped: An env, and then what each wrapper made of the one before.
        is_world: For each wrapper, whether what it does to the reward counts as the world's.
    """
    top = wrapped[-1]
    lives = next((layer for layer in layers(top) if "was_real_done" in vars(layer)), None)
    if lives is not None or is_world:
        pairs = [pair for pair, counts in zip(pairwise(wrapped), is_world, strict=True) if counts]
        parts = [(_log(inner), _log(outer)) for inner, outer in pairs]
        base = _log(wrapped[0])
        reporting = vars(top)["step"] = _Reporting(top.step, base, parts, lives)
        if lives is not None:
            vars(lives)["reset"] = partial(reporting.reset_lives, lives.reset)


class _Log:
    """A layer's `step`, and the rewards and `info` of its calls since it was cleared."""

    def __init__(self, step: Callable[[Any], Any]) -> None:
        self._step = step
        self.reward = self.own = 0.0
        """These differ if the layer is a served world with wrappers of its own."""
        self.infos: list[Any] = []

    def __call__(self, action: Any) -> Any:
        result = self._step(action)
        self.reward += float(result[1])
        self.own += float(result[4].get(WORLD_REWARD, result[1]))
        self.infos.append(result[4])
        return result


def _log(layer: Any) -> _Log:
    # A remote env outlives its wrappers, and keeps the log that it has.
    if not isinstance(log := vars(layer).get("step"), _Log):
        log = vars(layer)["step"] = _Log(layer.step)
    return log


class _Reporting:
    """The outermost `step`."""

    def __init__(
        self, step: Callable[[Any], Any], base: _Log, parts: list[tuple[_Log, _Log]], lives: Any
    ) -> None:
        self._step, self._base, self._parts, self._lives = step, base, parts, lives
        self._logs = [base, *(log for pair in parts for log in pair)]
        self._game_goes_on = False

    def __call__(self, action: Any) -> Any:
        if not self._game_goes_on:
            self._clear()
        observation, reward, terminated, truncated, info = self._step(action)
        own, infos = self._base.own, self._base.infos
        for inner, outer in self._parts:
            own = outer.reward if own == inner.reward else own + outer.reward - inner.reward
        if own != reward or WORLD_REWARD in info:
            info = {**info, WORLD_REWARD: own}
        for key in BOUNDS if len(infos) > 1 else ():  # A wrapper repeated the action.
            if key in info:
                info = {**info, key: sum(each.get(key, 0.0) for each in infos)}
        has_lives = self._lives and not self._lives.was_real_done
        self._game_goes_on = has_lives and terminated and not truncated
        if self._game_goes_on:
            info = {**info, LIFE_LOST: True}
            self._clear()  # The wrapper's reset takes a step, which counts with the next.
        return observation, reward, terminated, truncated, info

    def reset_lives(self, reset: Callable[..., Any], **keywords: Any) -> Any:
        """The `reset` of an `EpisodicLifeEnv`, which is to go on with a game only after a life."""
        if keywords.get("seed") is not None or not self._game_goes_on:
            self._lives.was_real_done, self._game_goes_on = True, False
        return reset(**keywords)

    def _clear(self) -> None:
        for log in self._logs:
            log.reward, log.own, log.infos = 0.0, 0.0, []
