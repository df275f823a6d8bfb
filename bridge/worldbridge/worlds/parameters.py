"""Where a world's parameters come from, and how each kind is changed."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.values import same
from worldbridge.worlds.interface import own_attribute


class ParameterSource:
    """Some of a world's parameters, which belong to one of its layers."""

    def __init__(self, layer: Any, starting: Mapping[str, Any]) -> None:
        self.layer = layer
        self.starting = copy.deepcopy(dict(starting))
        self.names = set(starting)
        """Those that reach this layer. One further out may have taken the others."""

    def select(self, complete: Mapping[str, Any]) -> dict[str, Any]:
        """This layer's whole set of values, out of the world's."""
        return self.starting | {name: complete[name] for name in self.names if name in complete}

    def check(self, values: dict[str, Any]) -> dict[str, Any]:
        """`values` in their canonical form. Raises `InvalidInput`, and changes nothing."""
        if check := own_attribute(self.layer, "check_parameters"):
            try:
                return dict(check(values) or values)
            except ValueError as error:
                raise InvalidInput(str(error)) from error
        return values

    def apply(self, values: dict[str, Any]) -> None:
        """Make the changes that happen in place."""


class OwnConfigure(ParameterSource):
    """An env or a wrapper that has `parameters` and `configure`."""

    def __init__(self, layer: Any, spaces_of: Callable[[Any], Any], name: str) -> None:
        super().__init__(layer, layer.parameters)
        self._spaces_of, self._name = spaces_of, name

    def apply(self, values: dict[str, Any]) -> None:
        before = self._spaces_of(self.layer)
        self.layer.configure(copy.deepcopy(values))
        require_same_spaces(self._name, before, self._spaces_of(self.layer))


class Keywords(ParameterSource):
    """Keywords of the factory or of a wrapper. A change builds the world again.

    Args:
        layer: The layer whose `check_parameters` judges them.
        starting: Their first values.
        position: 0 for the factory, and from 1 for the wrappers.
        declared: The layer lists them in `parameters`.
    """

    def __init__(
        self, layer: Any, starting: Mapping[str, Any], position: int, declared: bool
    ) -> None:
        super().__init__(layer, starting)
        self.position, self.declared = position, declared

    def to_pass(self, values: dict[str, Any], first: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords to build with. `first` has the values of the first build."""
        changed = {k: v for k, v in values.items() if not same(v, first.get(k, v))}
        # One declared parameter's default may follow another, so all of those are passed.
        return values if changed and self.declared else changed


def require_same_spaces(simulator: str, before: Any, after: Any) -> None:
    if before != after:
        raise InvalidInput(
            f"these parameters would change {simulator}'s spaces from {before} to {after}. "
            "Spaces are fixed while a world lives: start another world for that."
        )
