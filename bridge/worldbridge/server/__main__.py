"""The server behind `launch` and `serve()`. It lives as long as its standard input is open."""

import os
import pickle
import signal
import sys

from worldbridge.protocol.errors import BridgeError


def main() -> None:
    # The owner reads the address from standard output, so nothing else may write there.
    with os.fdopen(os.dup(1), "wb", buffering=0) as to_owner:
        os.dup2(2, 1)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        # From our own parent, through a pipe that nobody else holds.
        spec, access, describe_first = pickle.load(sys.stdin.buffer)
        try:
            from worldbridge.server.simulators import find_simulator

            simulator = find_simulator(spec)
            # Imported after the first worker has started, so that the two load side by side.
            from worldbridge.server.grpc_server import serving

            with serving(simulator, access, describe_first) as address:
                pickle.dump(address, to_owner)
                sys.stdin.buffer.read()
        except BridgeError as error:
            pickle.dump(error, to_owner)


if __name__ == "__main__":
    main()
