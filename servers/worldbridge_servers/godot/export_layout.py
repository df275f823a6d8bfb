"""A policy as the bytes that addons/worldbridge/policy/policy.gd reads."""

import json
import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecNormalize

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import Leaf, find_choices, find_leaves
from worldbridge.train.learners.normalizer import FixedNormalizer, RunningNormalizer
from worldbridge_servers.godot.export_network import find_layers

FORMAT = 2


@dataclass(frozen=True)
class Trained:
    """A network and what stood between it and the world."""

    policy: BasePolicy
    observation_space: Space[Any]
    action_space: Space[Any]
    # Whether its actions went through an ActionAdapter.
    adapted: bool
    # A VecNormalize, the Normalizer of one of our learners, or None.
    normalizer: Any


def encode_policy(trained: Trained) -> bytes:
    layers = find_layers(trained.policy)
    observed = list(find_leaves(trained.observation_space, "observation"))
    acted = list(find_leaves(trained.action_space, "action"))
    normalization = _normalization(trained.normalizer, observed)
    network_space = trained.policy.action_space
    continuous = isinstance(network_space, spaces.Box)
    layout = {
        "observations": {
            "leaves": [_observed_leaf(leaf) for leaf in observed],
            "normalized": len(normalization),
            "asinh": isinstance(trained.normalizer, FixedNormalizer),
        },
        "layers": [
            {
                "inputs": layer.weights.shape[1],
                "outputs": layer.weights.shape[0],
                "activation": layer.activation,
            }
            for layer in layers
        ],
        "actions": {
            "leaves": [_acted_leaf(leaf) for leaf in acted],
            "joint": isinstance(network_space, spaces.Discrete) and len(acted) > 1,
            "unit_range": continuous and (trained.adapted or trained.policy.squash_output),
        },
    }
    arrays = [array.astype("<f4") for layer in layers for array in (layer.weights, layer.biases)]
    if not all(np.isfinite(array).all() for array in arrays):
        raise InvalidInput("this policy's weights hold NaN or infinity: its training diverged.")
    text = json.dumps(layout, ensure_ascii=False).encode()
    numbers = b"".join(array.tobytes() for array in (normalization.astype("<f8"), *arrays))
    return struct.pack("<I", len(text)) + text + numbers


def _normalization(normalizer: Any, leaves: list[Leaf]) -> NDArray[Any]:
    """A row of mean, scale and limit for each input, or no rows."""
    if isinstance(normalizer, FixedNormalizer | RunningNormalizer):
        scale = 1 / normalizer.scale.astype(np.float64)
        return np.stack(np.broadcast_arrays(normalizer.centre, scale, normalizer.limit), 1)
    if not isinstance(normalizer, VecNormalize) or not normalizer.norm_obs:
        return np.empty((0, 3))

    def rows(moments: Any) -> NDArray[Any]:
        scale = 1 / np.sqrt(moments.var.ravel() + normalizer.epsilon)
        return np.stack(np.broadcast_arrays(moments.mean.ravel(), scale, normalizer.clip_obs), 1)

    if not isinstance(normalizer.obs_rms, dict):
        return rows(normalizer.obs_rms)
    return np.concatenate(
        [
            rows(normalizer.obs_rms[leaf.path[0]])
            if leaf.path[0] in normalizer.obs_rms
            else np.tile((0, 1, np.inf), (spaces.flatdim(leaf.space), 1))
            for leaf in leaves
        ]
    )


def _observed_leaf(leaf: Leaf) -> dict[str, Any]:
    plain = {"path": leaf.path, "size": math.prod(leaf.shape), "n": 0}
    if (choices := find_choices(leaf.space)) is None:
        return plain
    if np.ptp(choices.counts) or np.ptp(choices.starts):
        raise _no_agent_has("observation", leaf)
    return plain | {"n": int(choices.counts[0]), "start": int(choices.starts[0])}


def _acted_leaf(leaf: Leaf) -> dict[str, Any]:
    space = leaf.space
    if not all(isinstance(key, str) for key in leaf.path):
        raise _no_agent_has("action", leaf)
    if isinstance(space, spaces.Discrete) and space.start == 0:
        return _observed_leaf(leaf)
    if not isinstance(space, spaces.Box) or space.low.dtype.kind != "f":
        raise _no_agent_has("action", leaf)
    if np.ptp(space.low) or np.ptp(space.high):
        raise _no_agent_has("action", leaf)
    return _observed_leaf(leaf) | {"low": float(space.low.min()), "high": float(space.high.max())}


def _no_agent_has(role: str, leaf: Leaf) -> InvalidInput:
    return InvalidInput(
        f"this policy's {role}{leaf.name} is {leaf.space}, which no RLAgent has. "
        "Export a policy that was trained on the Godot scene."
    )
