"""What both ends of a gRPC connection agree on: names, addresses and options."""

import ipaddress
import os

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES

SERVICE = "worldbridge.v1.Simulator"
TOKEN_VARIABLE = "WORLDBRIDGE_TOKEN"


def grpc_options(seconds_between_pings: int) -> list[tuple[str, int]]:
    return [
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        # Pings give TCP something to deliver, and TCP gives up when the other machine acknowledges
        # nothing for the timeout. The other *process* need never answer: it may be paused.
        ("grpc.keepalive_time_ms", 1000 * seconds_between_pings),
        ("grpc.keepalive_timeout_ms", 20_000),
        ("grpc.http2.ping_timeout_ms", 2**31 - 1),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.max_ping_strikes", 0),
    ]


def split_address(address: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT`."""
    host, _, port = str(address).rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
        raise InvalidInput(f"an address is HOST:PORT, such as 127.0.0.1:50051, not {address!r}.")
    return host, int(port)


def find_token(given: str | None) -> str:
    """The token given, or else the environment's, or else an empty one."""
    token = (given or os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput("a token is one line of printable ASCII, saved as UTF-8.")
    return token


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
