"""Gymnasium's registry: the id `worldbridge/Remote-v0`, and a script's ids in its workers."""

import dataclasses
import pickle
import sys
import warnings
from contextlib import suppress
from functools import reduce
from typing import Any

REMOTE_ID = "worldbridge/Remote-v0"


def register_remote() -> None:
    import gymnasium

    if REMOTE_ID not in gymnasium.registry:
        gymnasium.register(
            REMOTE_ID,
            entry_point="worldbridge:connect",
            vector_entry_point="worldbridge:connect_vector",
            # The world has its own, in the worker.
            order_enforce=False,
            disable_env_checker=True,
        )


def pickle_registry(world: object) -> dict[str, bytes]:
    """The specs that `world` may need: its own if it is an id, and all if it is code."""
    from worldbridge.worlds import pickling

    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    names = [world] if isinstance(world, str) and world in registry else list(registry)
    pickled = {}
    for name in (
        () if isinstance(world, str) and ":" not in world and world not in registry else names
    ):
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            pickled[name] = pickling.pickled(_with_own_code(registry[name]))
    return pickled


def add_to_registry(pickled: dict[str, bytes], replace: bool) -> None:
    """Register what `pickle_registry` gave. One that cannot be loaded here is left out."""
    import gymnasium

    # A package registers its ids again when a world first imports it.
    warnings.filterwarnings("ignore", ".*Overriding environment .* already in registry")
    for name, data in pickled.items():
        if replace or name not in gymnasium.registry:
            with suppress(ImportError, AttributeError):
                gymnasium.registry[name] = pickle.loads(data)  # From our own parent.


def _with_own_code(spec: Any) -> Any:
    """A worker has another `__main__`, so a class that is named there goes with its spec."""
    module, _, name = str(spec.entry_point).partition(":")
    if module != "__main__":
        return spec
    return dataclasses.replace(
        spec, entry_point=reduce(getattr, name.split("."), sys.modules[module])
    )
