"""What every world offers between steps, in this process or another, alone or in a batch."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

from worldbridge.protocol.parameters import Configured

WrapperState = list[tuple[str, dict[str, Any]]]
"""For each wrapper of one world, from the outside in: its class's name, and what it keeps."""


class World(ABC):
    """The parameters, data and state of a world and its wrappers, or of a batch of them."""

    parameters: dict[str, Any]
    """Each parameter's starting value."""
    data_keys: tuple[str, ...]
    """The keys that `get_data` is known to offer."""
    simulator: str
    """The simulator's name."""

    num_worlds = 1
    reopen: Callable[[], Any] | None = None
    """Opens a like one, for a world that came from `launch`, `connect` or their kin."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """As with Gymnasium's `EzPickle`, a copy is made anew, and has none of this one's state."""
        return (_call, (self.reopen,)) if self.reopen else super().__reduce_ex__(protocol)

    @property
    @abstractmethod
    def has_state(self) -> bool:
        """Whether `get_state` and `set_state` work."""

    @property
    @abstractmethod
    def sources(self) -> dict[str, str]:
        """A digest of each of the user's files that define the world, by the file's name."""

    @abstractmethod
    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        """Set the parameters. One that is left out goes back to its starting value.

        Args:
            parameters: A value for each name to set.
            check_only: Give the same answer, but change nothing.

        Raises:
            InvalidInput: A name, type or value is refused. Nothing has changed.
        """

    def remake_world(self) -> bool:
        """Close the world and make it anew, in the process that it has. A reset must follow.

        Returns:
            False if its simulator cannot, as a game cannot. Open another in its place.
        """
        return False

    @abstractmethod
    def get_data(self, keys: Sequence[str]) -> Any:
        """A dict with these keys, or a list of them from a batch. No world advances."""

    @abstractmethod
    def get_state(self) -> Any:
        """All that steps have changed, or a list of that from a batch. Parameters are not in it."""

    @abstractmethod
    def set_state(self, state: Any) -> list[str]:
        """Restore what `get_state` gave, and return the names of any parts that it lacks."""

    @abstractmethod
    def get_wrapper_states(self) -> list[WrapperState]:
        """For each world, what its wrappers keep from one episode to the next.

        Every world has this, with or without `has_state`.
        """

    @abstractmethod
    def set_wrapper_states(self, states: Sequence[WrapperState], frozen: bool = False) -> None:
        """Give each world's wrappers the entries of their names. A reset must follow.

        Args:
            states: One for each world. Entries that match no wrapper are ignored.
            frozen: Stop the wrappers from updating their running statistics.
        """


def _call(function: Callable[[], Any]) -> Any:
    return function()


def layers(env: Any) -> Iterator[Any]:
    """An env's wrappers from the outside in, then the env itself."""
    yield env
    while env is not env.unwrapped:
        # PettingZoo's conversions have their own name for it.
        env = vars(env).get("env", vars(env).get("aec_env", env.unwrapped))
        yield env


def find_world(env: Any) -> World | None:
    """The outermost layer of `env` that is a `World`, if any is."""
    return next((layer for layer in layers(env) if isinstance(layer, World)), None)


def own_attribute(layer: Any, name: str) -> Any:
    """An attribute of this layer, or None. Some wrappers would pass the question inwards."""
    return None if inspect.getattr_static(layer, name, None) is None else getattr(layer, name)
