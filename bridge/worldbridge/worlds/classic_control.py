"""The attributes of Gymnasium's classic-control envs that change their physics in place.

Only attributes that a test shows to have an effect, and that leave the spaces alone, are listed.
"""

from collections.abc import Mapping
from typing import Any

from worldbridge.protocol.errors import InvalidInput

_ATTRIBUTES = {
    "CartPoleEnv": ("gravity", "masscart", "masspole", "length", "force_mag", "tau"),
    "PendulumEnv": ("g", "m", "l", "dt"),
    "MountainCarEnv": ("force", "gravity", "goal_position", "goal_velocity"),
    "Continuous_MountainCarEnv": ("power", "goal_position", "goal_velocity"),
    "AcrobotEnv": (
        *("LINK_LENGTH_1", "LINK_MASS_1", "LINK_MASS_2", "LINK_COM_POS_1", "LINK_COM_POS_2"),
        *("LINK_MOI", "dt", "torque_noise_max"),
    ),
}
_POSITIVE = {"masscart", "masspole", "length", "tau", "m", "l", "dt", "LINK_MOI"}


def read_physics(env: Any) -> dict[str, float]:
    """The listed attributes of an unwrapped env. A subclass may ignore them, so it has none."""
    if not type(env).__module__.startswith("gymnasium.envs.classic_control."):
        return {}
    return {name: float(getattr(env, name)) for name in _ATTRIBUTES.get(type(env).__name__, ())}


def check_physics(values: Mapping[str, float]) -> None:
    for name, value in values.items():
        if not (0 if name in _POSITIVE else float("-inf")) < value < float("inf"):
            wanted = "above 0" if name in _POSITIVE else "finite"
            raise InvalidInput(f"the parameter {name!r} must be {wanted}, not {value}.")


def write_physics(env: Any, values: Mapping[str, float]) -> None:
    for name, value in values.items():
        setattr(env, name, value)
    if "masspole" in values:
        env.total_mass = env.masspole + env.masscart
        env.polemass_length = env.masspole * env.length
