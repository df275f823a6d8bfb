"""Run any simulator in its own process and train on it as a Gymnasium env."""

import os
import sys
from typing import TYPE_CHECKING, Any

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
from worldbridge.worlds.registration import register_remote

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


def _is_own_command() -> bool:
    is_module = sys.argv[:1] == ["-m"] and {"worldbridge", "worldbridge.server"} & {*sys.orig_argv}
    program = os.path.basename(sys.argv[0]) if sys.argv else ""  # noqa: PTH119
    return bool(is_module) or program.removesuffix(".exe") == "worldbridge"


# Gymnasium takes longer to import than a command's help or a server's start may. Those register the
# id if they come to load a world.
if not _is_own_command():
    register_remote()
