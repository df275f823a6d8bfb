"""Reads, sets and calls the attributes of an env and its wrappers, in one world or many."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from worldbridge.protocol.errors import InvalidInput, MissingAttribute, suggest


class Action(enum.IntEnum):
    """As the schema's `UseAttribute.Action`."""

    GET = 0
    HAS = 1
    SET = 2
    """Takes the value, and whether to create the attribute if no layer has it."""
    CALL = 3
    """Takes arguments and keywords. An attribute that is no method is just read."""
    LIST_CLASSES = 4
    """The qualified names of the wrappers' classes, and of their bases."""


class Layer(enum.IntEnum):
    """As the schema's `UseAttribute.Layer`: where to look first."""

    OUTERMOST = 0
    INNERMOST = 1
    ONLY_OUTERMOST = 2


def use_attribute(
    stack: Sequence[Any], action: Action, name: str, layer: Layer, arguments: Any
) -> Any:
    """Act on the first of a world's layers, listed from the outside in, that has the attribute."""
    if action is Action.LIST_CLASSES:
        return [class_name(kind) for each in stack[:-1] for kind in type(each).__mro__]
    order = {Layer.INNERMOST: stack[::-1], Layer.ONLY_OUTERMOST: stack[:1]}.get(layer, stack)
    holder = found = None
    for each in order:
        with suppress(AttributeError):
            found, holder = getattr(each, name), each  # Once, since a property may do work.
            break
    if action is Action.HAS:
        return holder is not None
    if action is Action.SET:
        value, may_create = arguments
        if holder is not None or may_create:
            setattr(order[0] if holder is None else holder, name, value)
        return bool(holder is not None or may_create)
    if holder is None:
        known = {key for each in stack for key in dir(each) if not key.startswith("_")}
        hint = suggest(name, known, most=0)
        raise MissingAttribute(f"{type(stack[-1]).__name__} has no attribute {name!r}. {hint}")
    return (
        found(*arguments[0], **arguments[1]) if action is Action.CALL and callable(found) else found
    )


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


class BatchAttributes(ABC):
    """The attribute methods of Gymnasium's own vector envs, and their deferred calls."""

    num_worlds: int
    infos_as_given = False
    """Each column of `info` holds objects, so that no value is cast to its neighbour's type."""

    @abstractmethod
    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        """`use_attribute` on each of these worlds, with one item of `arguments` for each."""

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each world, or read an attribute. Wrappers are searched too."""
        return self._for_all(Action.CALL, name, [(args, kwargs)] * self.num_worlds)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each world's attribute. As in Gymnasium, a method is called."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute in every world: a list or a tuple has a value for each."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_worlds
        if len(values) != self.num_worlds:
            raise InvalidInput(
                f"set_attr takes one value, or a list of {self.num_worlds}, not of {len(values)}."
            )
        self._for_all(Action.SET, name, [(value, True) for value in values])

    def call_async(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Make the call, and keep its results for `call_wait`."""
        self._called = [self.call(name, *args, **kwargs)]

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        if not vars(self).get("_called"):
            raise InvalidInput("call call_async before call_wait.")
        return self._called.pop()

    @property
    def np_random(self) -> Any:
        """Each world's generator."""
        return self.call("np_random")

    @np_random.setter
    def np_random(self, generators: Any) -> None:
        self.set_attr("np_random", generators)

    @property
    def np_random_seed(self) -> Any:
        """Each world's seed."""
        return self.call("np_random_seed")

    def _for_all(self, action: Action, name: str, arguments: Sequence[Any]) -> tuple[Any, ...]:
        worlds = range(self.num_worlds)
        return tuple(self.use_attributes(worlds, action, name, Layer.OUTERMOST, arguments))
