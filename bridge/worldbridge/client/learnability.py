"""Checks for what lets a simulator run, yet spoils training on it."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from worldbridge.client.trial import SEED, Doubtful, Failed, Moment, Trial, same
from worldbridge.client.worlds import read_map

COMPARED_STEPS = 200
_SURVEYED_STEPS = 1200
_STEPS_OF_A_START = 8
_PLAYED_EPISODES = 8
# Enough that a value which often differs by chance is not taken for a fixed one.
_SEEDED_STARTS = 100
_LARGEST_LISTED_ARRAY = 1024


def seeding(trial: Trial) -> str:
    first = trial.play(steps=COMPARED_STEPS)
    is_godot = "godot" in read_map(trial.description.metadata)
    for earlier in trial.first_episodes:
        if place := _first_difference(trial, earlier, first):
            causes = "randomize(), a RandomNumberGenerator" if is_godot else "a generator"
            raise Failed(
                f"one seed gave two episodes in two new sessions, from {place}. Look for {causes} "
                "that the seed does not reach, or a use of the clock."
            )
    trial.play(steps=COMPARED_STEPS, seed=SEED + 1)
    if place := _first_difference(trial, first, trial.play(steps=COMPARED_STEPS)):
        homes = "an autoload, a static variable or a resource" if is_godot else "the world"
        raise Failed(
            f"one seed gave two episodes in one session, from {place}. State outlives a reset: "
            f"look for it in {homes}, and put it back in reset."
        )
    return "one seed gives one episode, whatever came before it"


def resets(trial: Trial) -> str:
    """Training resets with no seed. What every seed starts alike must start so then as well."""
    seeded = _start(trial, SEED)
    differing = {key: np.zeros(value.shape, int) for key, value in seeded.items()}
    for episode in range(_PLAYED_EPISODES):
        trial.reset(None, action_seed=episode)
        for _ in itertools.takewhile(lambda _: not trial.is_over, range(COMPARED_STEPS)):
            trial.step()
        for key, value in _start(trial, None).items():
            if key in seeded:
                differing[key] += _differs(value, seeded[key])
    suspects = {key: count >= _PLAYED_EPISODES // 2 for key, count in differing.items()}
    for seed in range(SEED + 1, SEED + _SEEDED_STARTS):
        if not (suspects := {key: mask for key, mask in suspects.items() if mask.any()}):
            break
        other = _start(trial, seed)
        for key, mask in suspects.items():
            mask &= key in other and ~_differs(other[key], seeded[key])
    for (step, name), mask in suspects.items():
        for index in np.flatnonzero(mask)[:1]:
            raise Failed(
                f"state outlives a reset: {name}[{index}] is {_short(seeded[step, name][index])} "
                f"{_when(step)} under every seed, but not once an episode has been played. Put it "
                "back in reset."
            )
    return "an episode leaves nothing in the next one's first observations"


def observations(trial: Trial) -> str:
    first: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    for moment in _survey(trial):
        for name, value in trial.values(moment).items():
            is_equal = ~_differs(value, first.setdefault(name, value), tolerance=0)
            fixed[name] = fixed.get(name, True) & is_equal
        if not (listed := _list_fixed(fixed)):
            return "every part of the observation changes"
    if all(mask.all() for mask in fixed.values()):
        raise Failed(f"the observation never changed in {_SURVEYED_STEPS} random steps")
    raise Doubtful(f"in {_SURVEYED_STEPS} random steps, these never changed: {listed}")


def rewards(trial: Trial) -> str:
    for step, moment in enumerate(_survey(trial)):
        if any(moment["rewards"]):
            return f"a reward was paid within {step} random step{'s' * (step != 1)}"
    raise Doubtful(
        f"no reward was paid in {_SURVEYED_STEPS} random steps. Is it rare, or never paid?"
    )


def _survey(trial: Trial) -> Iterator[Moment]:
    """Random play, over several episodes even if none ends."""
    steps = 0
    for episode in itertools.count():
        yield trial.reset(SEED + episode, action_seed=episode)
        for _ in range(_SURVEYED_STEPS // 3):
            if steps == _SURVEYED_STEPS:
                return
            steps += 1
            yield trial.step()
            if trial.is_over:
                break


def _start(trial: Trial, seed: int | None) -> dict[tuple[int, str], Any]:
    episode = trial.play(steps=_STEPS_OF_A_START, seed=seed)
    return {
        (step, name): value
        for step, moment in enumerate(episode)
        for name, value in trial.values(moment).items()
    }


def _differs(value: Any, other: Any, tolerance: float = 1e-3) -> Any:
    """For each element of `other`. The tolerance is for physics, which a reset does not rewind."""
    if value.shape != other.shape:
        return np.ones(other.shape, bool)
    if other.dtype.kind == "f":
        return ~np.isclose(value, other, tolerance, tolerance, equal_nan=True)
    return value != other


def _first_difference(trial: Trial, first: list[Moment], second: list[Moment]) -> str:
    for step, (one, other) in enumerate(zip(first, second, strict=False)):
        if same(one, other):
            continue
        values = trial.values(other)
        for name, value in trial.values(one).items():
            for index in np.flatnonzero(_differs(values.get(name, value), value, 0))[:1]:
                return f"{name}[{index}] {_when(step)}"
        return f"the reward or the end {_when(step)}"
    return ""


def _list_fixed(fixed: dict[str, Any]) -> str:
    """A picture counts only as a whole. Of like agents, one in which a value changes is enough."""
    merged: dict[tuple[str, int], Any] = {}
    for name, mask in fixed.items():
        key = (name.rpartition("'s ")[2], mask.size)
        merged[key] = merged.get(key, True) & mask
    parts = []
    for (name, size), mask in merged.items():
        if size and mask.all():
            parts.append(name)
        elif mask.any() and size <= _LARGEST_LISTED_ARRAY:
            indices = np.flatnonzero(mask).tolist()
            more = f" and {len(indices) - 12} more" if len(indices) > 12 else ""
            parts.append(f"{name}{indices[:12]}{more}")
    return ", ".join(parts)


def _when(step: int) -> str:
    return f"at step {step}" if step else "at the reset"


def _short(value: Any) -> str:
    return f"{value:g}" if isinstance(value, np.floating) else str(value)[:40]
