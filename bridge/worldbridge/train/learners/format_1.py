"""Turns a learner's state of format 1, which held Stable-Baselines3's buffers, into today's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from worldbridge.train.learners.compute import make_generator
from worldbridge.train.learners.inputs import VECTOR, Inputs, join
from worldbridge.train.learners.normalizer import RewardScaler, RunningNormalizer
from worldbridge.train.learners.rollout import Steps

if TYPE_CHECKING:
    from worldbridge.train.learners.learner import Learner


def upgrade(state: dict[str, Any], learner: "Learner") -> dict[str, Any]:
    """`state` in today's format. `learner` already has its weights."""
    keys, (of_observations, of_returns) = learner.observations.keys, state["normalizer"]["moments"]
    is_normalized = learner.params.normalize_observations and learner.observations.width
    upgraded = state | {
        "rehearsal": None,
        "regime": None,
        "normalizer": {"kind": "running" if is_normalized else "none", "moments": of_observations},
        "reward_scaler": {"moments": of_returns, "returns": state["normalizer"]["returns"]},
        "random": make_generator(state["random"]["numpy"][1]).bit_generator.state,
        "recent": join([_inputs(each, keys) for each in state["recent"]]),
        "current": {} if state["current"] is None else _inputs(state["current"], keys),
        "figures": {
            name.removeprefix("train/"): value
            for name, value in state["figures"].items()
            if name != "train/n_updates"
        },
    }
    experience = state["experience"]
    if "replay" in experience:
        upgraded["experience"] = experience | {"replay": _replay(experience["replay"], learner)}
    else:
        has_steps = experience and experience["rollout"]["position"]
        upgraded["experience"] = _rollout(experience, upgraded, learner) if has_steps else {}
    return upgraded


def _inputs(batch: Any, keys: list[str]) -> Inputs:
    return batch if isinstance(batch, dict) else {keys[0]: batch}


def _rows(by_step: Any) -> Any:
    """An array by step and world, or a dict of them, with those two axes as one."""
    if isinstance(by_step, dict):
        return {key: _rows(array) for key, array in by_step.items()}
    return by_step.reshape(len(by_step) * by_step.shape[1], *by_step.shape[2:])


def _replay(saved: dict[str, Any], learner: "Learner") -> dict[str, Any]:
    rows, keys = _rows(saved["arrays"]), learner.observations.keys
    actions = rows["actions"] if learner.actions.space.shape else rows["actions"][:, 0]
    results = {"actions": actions, "rewards": rows["rewards"], "terminated": rows["dones"] != 0}
    tables = _inputs(rows["observations"], keys), _inputs(rows["next_observations"], keys), results
    return {"tables": tables, "position": saved["position"] * saved["arrays"]["rewards"].shape[1]}


def _rollout(saved: dict[str, Any], state: dict[str, Any], learner: "Learner") -> dict[str, Any]:
    """Its observations and rewards were normalised, and a cut episode's value was in its reward."""
    arrays = saved["rollout"]["arrays"]
    rows = _rows(arrays)
    inputs = _inputs(rows["observations"], learner.observations.keys)
    inputs = {k: v.astype(np.float32 if k == VECTOR else np.uint8) for k, v in inputs.items()}
    outputs = learner.network.run(inputs).outputs
    if state["normalizer"]["kind"] == "running":
        normalizer = RunningNormalizer(learner.observations.width)
        normalizer.set_state(state["normalizer"])
        inputs[VECTOR] = (inputs[VECTOR] * normalizer.scale + normalizer.centre).astype(np.float32)
    scaler = RewardScaler(learner.params.gamma, learner.params.normalize_rewards)
    scaler.set_state(state["reward_scaler"])
    is_box = learner.network.modules.log_std is not None
    actions = rows["actions"].astype(np.float32 if is_box else np.int64)
    ended = np.concatenate([arrays["episode_starts"][1:].ravel(), saved["starting"]]) != 0
    rewards, no_rows = rows["rewards"] * scaler.scale, np.zeros(0, np.int64)
    return Steps(inputs, outputs, rows["values"], actions, rewards, ended, no_rows, {})._asdict()
