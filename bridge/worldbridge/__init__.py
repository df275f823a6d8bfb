"""Run any simulator in its own process and train on it as a Gymnasium env."""

from typing import TYPE_CHECKING, Any

from worldbridge.client.registration import register_with_gymnasium
from worldbridge.protocol.errors import (
    BridgeError,
    ConnectionFailed,
    InvalidInput,
    ProtocolError,
    SimulatorDied,
    SimulatorError,
    SimulatorTimeout,
)
from worldbridge.protocol.version import __version__

if TYPE_CHECKING:
    from worldbridge.client.api import (
        connect,
        connect_parallel,
        connect_vector,
        launch,
        launch_parallel,
        launch_vector,
        serve,
    )

__all__ = [
    "BridgeError",
    "ConnectionFailed",
    "InvalidInput",
    "ProtocolError",
    "SimulatorDied",
    "SimulatorError",
    "SimulatorTimeout",
    "__version__",
    "connect",
    "connect_parallel",
    "connect_vector",
    "launch",
    "launch_parallel",
    "launch_vector",
    "serve",
]


def __getattr__(name: str) -> Any:
    # Every command and worker imports this package, and most of them never open an env.
    if name not in __all__:
        raise AttributeError(f"module 'worldbridge' has no attribute {name!r}")
    from worldbridge.client import api

    return getattr(api, name)


register_with_gymnasium()
