"""The attributes and methods of one remote world, as those of its env."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worldbridge.client.remote import Remote
from worldbridge.protocol.errors import InvalidInput, MissingAttribute
from worldbridge.protocol.values import is_value
from worldbridge.worlds.attributes import Action, Layer

# What a remote env has beyond Gymnasium's names. A world may have its own of each.
_ADDED = {"lane", "num_worlds", "parameters", "simulator", "sources"}
_MIRRORED = {"action_space", "metadata", "observation_space"}


class Forwarding(Remote):
    """Passes to the world every name that the env does not have itself."""

    _is_open = False
    """Until this is set, the env is still making its own attributes."""

    def has_wrapper_attr(self, name: str) -> bool:
        """Whether the world or one of its wrappers has this attribute, and offers it."""
        return self._is_own(name) or self._world_has(name)

    def get_wrapper_attr(self, name: str) -> Any:
        """A copy of the outermost attribute of this name, or a function that calls that method."""
        if self._is_own(name) and not (name in _ADDED and self._world_has(name)):
            return getattr(self, name)
        return self._get(name, Layer.OUTERMOST)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Set the outermost attribute of this name. With `force`, make it if there is none."""
        if name in _ADDED and self._world_has(name):
            return self._set(name, value, Layer.OUTERMOST, force)
        if self._is_own(name):
            if name in _MIRRORED and self._world_has(name):
                self._set(name, value, Layer.OUTERMOST, force)
            setattr(self, name, value)
            return True
        if not is_value(value, python=True):
            raise InvalidInput(
                f"{name!r} cannot be set to a {type(value).__name__}, which cannot be sent to "
                f"{self.simulator}. Set it within the factory, or in a wrapper."
            )
        return self._set(name, value, Layer.OUTERMOST, force)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not self._is_open or self._worlds.is_closed:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._get(name, Layer.INNERMOST)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_open and name == "render_mode":
            self._set(name, value, Layer.INNERMOST, force=True)
        if not self._is_open or self._has_here(name):
            object.__setattr__(self, name, value)
        else:
            self._set(name, value, Layer.INNERMOST, force=True)

    def _is_own(self, name: str) -> bool:
        return not name.startswith("_") and self._has_here(name)

    def _has_here(self, name: str) -> bool:
        return name in vars(self) or hasattr(type(self), name)

    def _world_has(self, name: str) -> bool:
        return bool(self._use(Action.HAS, name, Layer.OUTERMOST))

    def _get(self, name: str, layer: Layer) -> Any:
        value = self._use(Action.GET, name, layer)
        if isinstance(value, np.ndarray):
            value.flags.writeable = False  # Writing to this copy would change nothing there.
        return value

    def _set(self, name: str, value: Any, layer: Layer, force: bool) -> bool:
        if is_value(value, python=True) or self._world_has(name):
            try:
                return bool(self._use(Action.SET, name, layer, (value, force)))
            except MissingAttribute:
                if not force:
                    raise
        # The caller's own, such as a logger. This refuses it if the world has one to differ from.
        self._use(Action.SET, name, layer, (None, False))
        object.__setattr__(self, name, value)
        return True

    def _use(self, action: Action, name: str, layer: Layer, arguments: Sequence[Any] = ()) -> Any:
        return self.use_attributes([0], action, name, layer, [arguments])[0]

    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        self._worlds.new_spaces = b""
        answers = super().use_attributes(worlds, action, name, layer, arguments)
        if self._worlds.new_spaces:
            self._follow_spaces(self._worlds.new_spaces)
        return answers

    def _follow_spaces(self, serialized: bytes) -> None:
        raise NotImplementedError
