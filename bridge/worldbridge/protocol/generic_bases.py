"""Gymnasium's classes that take type arguments only in its later versions."""

from typing import TYPE_CHECKING, Any

from gymnasium.vector import VectorEnv

if TYPE_CHECKING:
    AnyVectorEnv = VectorEnv[Any, Any, Any]
else:
    AnyVectorEnv = VectorEnv
