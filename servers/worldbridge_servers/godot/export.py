"""Writes a trained policy into a Godot project, as a resource that an RLAgent can play."""

import base64
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from worldbridge.protocol.errors import InvalidInput, needs_extra
from worldbridge.train.learners import Learner, SB3VecEnv
from worldbridge.train.policy import load_policy, read_run_document
from worldbridge_servers.godot.project import ADDON, Project

with needs_extra("learn"):
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

    from worldbridge_servers.godot.export_layout import FORMAT, Trained, encode_policy

# This is Godot 3's text format, which Godot 4 reads too.
RESOURCE_HEADER = f"""[gd_resource type="Resource" load_steps=2 format=2]

[ext_resource path="res://{ADDON}/policy/policy.gd" type="Script" id=1]

[resource]
script = ExtResource( 1 )
"""
# These change neither what a policy sees nor what its actions do, or are exported with it.
HARMLESS_WRAPPERS = {
    *("Autoreset", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit"),
    *("ClipReward", "NormalizeReward", "TransformReward", "RecordEpisodeStatistics", "RecordVideo"),
    *("AdoptedEnv", "LocalEnv", "Recorded", "Rewarded", "Scheduled"),
    *("Monitor", "VecCheckNan", "VecMonitor", "VecNormalize", "VecVideoRecorder"),
}


def export_run(
    run: str | PathLike[str],
    project: str | PathLike[str],
    name: str | None = None,
    *,
    replace: bool = False,
    ignore_wrappers: bool = False,
) -> Path:
    """Write the policy of a ppo, dqn or sac run to `project/policies/NAME.tres`.

    `run` is its checkpoint, its trace or its folder. `name` is the run's own by default.
    """
    _check_algorithm(run, read_run_document(run)["algorithm"])
    saved = load_policy(run, device="cpu")
    learner = saved.learner
    assert isinstance(learner, Learner)
    if learner.masks.has_ruled_out:
        raise _cannot_play(run, "action masks, from info['action_mask']", "use_masks: false")
    if not ignore_wrappers:
        _check_wrappers(_wrappers_of_document(saved.config))
    trained = Trained(
        learner.model.policy, saved.observation_space, saved.action_space, True, learner.normalizer
    )
    # A run of a sweep is named EXPERIMENT/KEY=VALUE.
    name = name or re.sub(r"[^\w-]+", "_", saved.config["run"]["name"])
    return _write(trained, saved.metadata, Project.at(project), name, replace)


def export_model(
    model: BaseAlgorithm,
    project: str | PathLike[str],
    name: str = "policy",
    *,
    replace: bool = False,
    ignore_wrappers: bool = False,
) -> Path:
    """Write the policy of a Stable-Baselines3 model to `project/policies/NAME.tres`.

    The normalisation, the agent's spaces and the rate of decisions are read from the model's env.
    """
    env = model.get_env()
    if env is None:
        raise InvalidInput(
            "this model has no env, so its normalisation and its rate of decisions are unknown. "
            "Load it with the env that it was trained on, VecNormalize included: load(path, env)."
        )
    if not ignore_wrappers:
        _check_wrappers(_wrappers_of_env(env))
    inner, normalizer = env.unwrapped, unwrap_vec_normalize(env)
    if isinstance(inner, SB3VecEnv):
        observations, actions = inner.observations.world_space, inner.actions.world_space
    else:
        observations, actions = inner.observation_space, inner.action_space
    is_mapped = isinstance(inner, SB3VecEnv) and inner.flattens
    trained = Trained(model.policy, observations, actions, is_mapped, normalizer)
    return _write(trained, inner.get_attr("metadata", 0)[0], Project.at(project), name, replace)


def _check_algorithm(run: str | PathLike[str], algorithm: dict[str, Any]) -> None:
    name, params = algorithm["name"], algorithm["params"]
    if name not in ("ppo", "dqn", "sac"):
        raise InvalidInput(f"{run} is a run of {name!r}. Export one of ppo, dqn or sac.")
    if params.get("features"):
        raise _cannot_play(run, "features of its own", "features: null")
    if params.get("memory") == "lstm":
        raise _cannot_play(run, "LSTM memory", "memory: none")


def _cannot_play(run: str | PathLike[str], what: str, param: str) -> InvalidInput:
    return InvalidInput(
        f"{run} was trained with {what}, which the addon cannot play. Train it again with "
        f"{param} among its algorithm.params."
    )


def _wrappers_of_document(config: dict[str, Any]) -> Iterator[str]:
    for wrapper in config["env"].get("wrappers", ()):
        yield re.split("[.:]", wrapper["name"])[-1]


def _wrappers_of_env(env: VecEnv) -> Iterator[str]:
    layer: Any = env
    while layer is not env.unwrapped:
        yield type(layer).__name__
        layer = layer.venv
    if isinstance(layer, SB3VecEnv | DummyVecEnv):
        layer = layer.envs if isinstance(layer, SB3VecEnv) else layer.envs[0]
        while layer is not layer.unwrapped:
            yield type(layer).__name__
            layer = layer.env


def _check_wrappers(names: Iterable[str]) -> None:
    if unknown := [name for name in names if name not in HARMLESS_WRAPPERS]:
        raise InvalidInput(
            f"this policy was trained through {', '.join(unknown)}, which the game will not have. "
            "If that changes neither observations nor actions, pass --ignore-wrappers "
            "(ignore_wrappers=True). Otherwise do the same in the scene and train again."
        )


def _write(
    trained: Trained, metadata: dict[str, Any], project: Project, name: str, replace: bool
) -> Path:
    project.require_addon()
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise InvalidInput(f"{name!r} cannot name a file. Give --name letters, digits, - and _.")
    # A Godot scene has a frame for each step. Another env's frame rate says nothing of the game.
    interval = 1 / metadata["render_fps"] if "repeat_action" in metadata else 0.0
    properties = (
        f"interval = {interval:.9f}\nformat = {FORMAT}\n"
        f'data = "{base64.b64encode(encode_policy(trained)).decode()}"\n'
    )
    path = project.folder / "policies" / f"{name}.tres"
    if path.exists() and not replace:
        raise InvalidInput(f"{path} exists. Pass --replace (replace=True), or another name.")
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_text(RESOURCE_HEADER + properties, newline="\n")
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}.") from None
    return path
