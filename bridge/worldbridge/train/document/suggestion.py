"""A first experiment document for a world, chosen from its spaces."""

import io
import math
import re
from collections.abc import Mapping
from typing import Any

from gymnasium import Space, spaces
from ruamel.yaml import YAML

from worldbridge.train.learners.adapter import NUMERIC_SPACES, find_leaves, is_image

_WORLDS = 8
_GAMES = 4  # Each is a process of its own.
_GAMES_OF_SEVERAL_AGENTS = 2
_PICTURE_SIDE = 84
_ATARI = re.compile(r"(ale_py:|ALE/)")
_HEADING = (
    "# Chosen from the world's spaces. `worldbridge run --config` takes it, changed or not.\n"
)
_PARAMS = {
    "pictures": {"learning_rate": 2.5e-4, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01}
    | {"n_steps": 128, "clip_range": 0.1},
    "choices": {"learning_rate": 1e-3, "batch_size": 256, "n_epochs": 10, "ent_coef": 0.01},
    "numbers": {"learning_rate": 5e-4, "batch_size": 128, "n_epochs": 10, "log_std_init": -0.5},
}


def suggest_document(
    env: Mapping[str, Any],
    observation_space: Space[Any],
    action_space: Space[Any],
    agents: int | None,
    steps: int,
    run: Mapping[str, Any],
) -> str:
    """The YAML of a document that trains PPO on one world.

    Args:
        env: The part of the `env` section that reaches the world.
        observation_space: Of the world, or of each of its agents.
        action_space: Likewise.
        agents: How many share a multi-agent world, or None.
        steps: To take, over all the worlds or agents together.
        run: The `run` section.
    """
    env, name = dict(env), env.get("launch", "")
    if name.startswith("godot:"):
        worlds = _GAMES_OF_SEVERAL_AGENTS if agents else _GAMES
    else:
        worlds = 1 if agents or "address" in env or name.startswith("attach:") else _WORLDS
    wrappers, observation_space = _wrappers(observation_space, bool(_ATARI.match(name)))
    if agents:
        env["per_agent"] = True
    elif wrappers:
        env["wrappers"] = wrappers
        if wrappers[0]["name"].endswith("AtariPreprocessing"):
            env["kwargs"] = {**env.get("kwargs", {}), "frameskip": 1}
    has_pictures = any(
        is_image(leaf.space) for leaf in find_leaves(observation_space, "observation")
    )
    has_numbers = any(
        isinstance(leaf.space, spaces.Box) for leaf in find_leaves(action_space, "action")
    )
    params = _PARAMS["pictures" if has_pictures else "numbers" if has_numbers else "choices"]
    rollout = {"num_envs": worlds, "total_steps": math.ceil(steps / (worlds * (agents or 1)))}
    document = {
        "env": env,
        "algorithm": {"name": "ppo", "params": params},
        "rollout": rollout | {"window_steps": 256, "auto_reset": True},
        "run": dict(run),
    }
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style = None
    yaml.dump(document, text)
    return _HEADING + text.getvalue()


def _wrappers(space: Space[Any], is_atari: bool) -> tuple[list[dict[str, Any]], Space[Any]]:
    """Those that suit the observations, and the part of the space that they keep."""
    # A picture with its colours first, stacked, would no longer be taken for one.
    if is_image(space) and space.shape and space.shape[2:] in ((), (1,), (3,), (4,)):
        stack = _wrapper("FrameStackObservation", stack_size=4)
        if is_atari:
            return [
                _wrapper("AtariPreprocessing"),
                stack,
                _wrapper("ClipReward", min_reward=-1, max_reward=1),
            ], space
        is_large = min(space.shape[:2]) > _PICTURE_SIDE and space.shape[2:] in ((), (1,), (3,))
        resize = _wrapper("ResizeObservation", shape=(_PICTURE_SIDE, _PICTURE_SIDE))
        return [resize] * is_large + [stack], space
    if isinstance(space, spaces.Dict):
        kept = {key: part for key, part in space.items() if _is_numeric(part)}
        if 0 < len(kept) < len(space):
            return [_wrapper("FilterObservation", filter_keys=list(kept))], spaces.Dict(kept)
    return [], space


def _wrapper(name: str, **kwargs: Any) -> dict[str, Any]:
    return {"name": f"gymnasium.wrappers:{name}"} | ({"kwargs": kwargs} if kwargs else {})


def _is_numeric(space: Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(_is_numeric, space.values() if isinstance(space, spaces.Dict) else space))
    return isinstance(space, NUMERIC_SPACES)
