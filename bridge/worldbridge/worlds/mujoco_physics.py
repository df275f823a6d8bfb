"""The physics of Gymnasium's MuJoCo envs, as parameters that change in place."""

import math
from typing import Any

from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.parameters import ParameterSource

# The arrays of the model that each factor multiplies.
_SCALED = {
    "mass": ("body_mass", "body_inertia"),
    "friction": ("geom_friction", "pair_friction", "dof_frictionloss"),
    "damping": ("dof_damping", "tendon_damping"),
}


class MujocoPhysics(ParameterSource):
    """`gravity` in m/s² downward, and `mass`, `friction` and `damping` as factors of the model's.

    An env that is not one of Gymnasium's MuJoCo envs has none of them.
    """

    def __init__(self, env: Any) -> None:
        if not type(env).__module__.startswith("gymnasium.envs.mujoco."):
            super().__init__(env, {})
            return
        model = env.model
        gravity = 0.0 - float(model.opt.gravity[2])
        super().__init__(env, {"gravity": gravity} | dict.fromkeys(_SCALED, 1.0))
        names = [name for arrays in _SCALED.values() for name in arrays]
        self._original = {name: getattr(model, name).copy() for name in names}
        self._viscosity, self._applied = model.opt.viscosity, dict(self.starting)
        self._scratch: Any = None

    def check(self, values: dict[str, Any]) -> dict[str, Any]:
        for name, value in values.items():
            is_allowed = 0 < value < math.inf or (value == 0 and name != "mass")
            if not is_allowed and value != self.starting[name]:
                unit = "m/s² downward" if name == "gravity" else "a factor of the model's own"
                least = "above 0" if name == "mass" else "from 0"
                raise InvalidInput(f"the parameter {name!r} is {unit}, {least}, not {value}.")
        return values

    def apply(self, values: dict[str, Any]) -> None:
        # Only what changes, since a wrapper may have set the rest itself.
        for name, value in values.items():
            if value != self._applied[name]:
                self._set(name, value)
                self._applied[name] = value

    def _set(self, name: str, value: float) -> None:
        import mujoco

        model = self.layer.model
        for array in _SCALED.get(name, ()):
            getattr(model, array)[:] = self._original[array] * value
        if name == "gravity":
            model.opt.gravity[2] = -value
        elif name == "damping":
            model.opt.viscosity = self._viscosity * value  # Swimmer has no other.
        elif name == "mass":
            # This works out what follows from the masses, and overwrites the state it is given.
            self._scratch = self._scratch or mujoco.MjData(model)
            mujoco.mj_setConst(model, self._scratch)
