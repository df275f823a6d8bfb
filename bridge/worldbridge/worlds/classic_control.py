"""The attributes of Gymnasium's classic-control envs that change their physics in place.

Only attributes that a test shows to have an effect, and that leave the spaces alone, are listed.
"""

from collections.abc import Mapping
from typing import Any

from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.parameters import ParameterSource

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
_DERIVED = {"CartPoleEnv": ("total_mass", "polemass_length")}
_POSITIVE = {"masscart", "masspole", "length", "tau", "m", "l", "dt", "LINK_MOI"}


class AttributeTable(ParameterSource):
    """The listed attributes of an unwrapped env. A subclass may ignore them, so it has none."""

    def __init__(self, env: Any) -> None:
        is_listed = type(env).__module__.startswith("gymnasium.envs.classic_control.")
        kind = type(env).__name__ if is_listed else ""
        super().__init__(
            env, {name: float(getattr(env, name)) for name in _ATTRIBUTES.get(kind, ())}
        )
        self._derived = _DERIVED.get(kind, ())
        self.written = {name: getattr(env, name) for name in (*self.starting, *self._derived)}
        """What each attribute was last set to, derived ones included."""
        self.stale: set[str] = set()
        """Attributes that the user has set since, which the next `apply` puts right."""

    def check(self, values: dict[str, Any]) -> dict[str, Any]:
        for name, value in values.items():
            if not (0 if name in _POSITIVE else float("-inf")) < value < float("inf"):
                wanted = "above 0" if name in _POSITIVE else "finite"
                raise InvalidInput(f"the parameter {name!r} must be {wanted}, not {value}.")
        return values

    def apply(self, values: dict[str, Any]) -> None:
        wanted = self.written | values
        if self._derived and wanted != self.written:
            wanted["total_mass"] = wanted["masspole"] + wanted["masscart"]
            wanted["polemass_length"] = wanted["masspole"] * wanted["length"]
        # Only what changes, since a wrapper may have set the rest itself.
        for name, value in wanted.items():
            if value != self.written[name] or name in self.stale:
                setattr(self.layer, name, value)
        self.written, self.stale = wanted, set()

    def get_state(self) -> dict[str, Any]:
        """The attributes that something else has set since, as a randomising wrapper does."""
        now = {name: getattr(self.layer, name) for name in self.written}
        return {name: value for name, value in now.items() if value != self.written[name]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        for name, value in self.written.items():
            setattr(self.layer, name, state.get(name, value))
