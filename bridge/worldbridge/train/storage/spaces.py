"""Spaces as JSON."""

from typing import Any

import gymnasium as gym
from google.protobuf import json_format
from gymnasium.vector import VectorEnv

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.spaces import decode_space, encode_space

Spaces = tuple[gym.Space[Any], gym.Space[Any]]


def one_worlds_spaces(env: Any) -> Spaces:
    """The observation space and the action space."""
    if isinstance(env, VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space


def store_spaces(*spaces: gym.Space[Any]) -> list[Any] | None:
    """The spaces as JSON, or None for a kind of the user's own."""
    try:
        return [json_format.MessageToDict(encode_space(space)) for space in spaces]
    except InvalidInput:
        return None


def read_spaces(stored: list[Any]) -> list[gym.Space[Any]]:
    return [decode_space(json_format.ParseDict(space, pb.Space())) for space in stored]
