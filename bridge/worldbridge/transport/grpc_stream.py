"""The client's end of a gRPC `Session` stream, with a deadline on every call."""

import math
import os
import queue
import socket
import threading
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import grpc

from worldbridge.protocol import wire
from worldbridge.protocol.errors import ConnectionFailed, InvalidInput, ProtocolError
from worldbridge.transport.channels import (
    SERVICE,
    TOKEN_VARIABLE,
    find_token,
    grpc_options,
    is_loopback,
    split_address,
)
from worldbridge.transport.heartbeats import HEARTBEAT_SECONDS, HeartbeatCount
from worldbridge.transport.waiting import poller

Tls = bool | str | os.PathLike[str]

FORKED = (
    "this process was forked while a worldbridge session was open, and gRPC cannot survive that. "
    "Start it with the 'spawn' or 'forkserver' method (AsyncVectorEnv(..., context='spawn')), "
    "close other envs before forking, or use worldbridge.launch_vector."
)
_CLIENT_OPTIONS = [
    # By gRPC's default rules, a server drops an idle client that pings within five minutes.
    *grpc_options(seconds_between_pings=360),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
]
_LONGEST_GRACE_SECONDS = 5.0
# A response, and after it the news of a death.
_MOST_UNREAD = 2
_open_streams: "weakref.WeakSet[GrpcTransport]" = weakref.WeakSet()
_grpc_is_broken = threading.Event()


@dataclass(frozen=True)
class Endpoint:
    """A server, and how to be let in. `tls` is True, or the file of a certificate to trust."""

    address: str
    token: str | None = field(default=None, repr=False)
    tls: Tls = False

    def open_channel(self) -> tuple[grpc.Channel, tuple[tuple[str, str], ...]]:
        """A channel, and the metadata for calls on it."""
        if _grpc_is_broken.is_set():
            raise ConnectionFailed(FORKED)
        is_private = is_loopback(split_address(self.address)[0]) or self.tls
        if self.token and not is_private:
            raise InvalidInput(
                f"a token would reach {self.address} unencrypted. Pass tls=True, or the file of "
                "the server's certificate."
            )
        token = find_token(self.token) if is_private else ""
        metadata = (("authorization", f"Bearer {token}"),) if token else ()
        target, options = f"dns:///{self.address}", _CLIENT_OPTIONS
        if not self.tls:
            return grpc.insecure_channel(target, options), metadata
        try:
            trusted = None if self.tls is True else Path(self.tls).read_bytes()
        except OSError as error:
            raise InvalidInput(f"cannot read the certificate: {error}") from None
        if trusted is not None and b"BEGIN CERTIFICATE" not in trusted:
            raise InvalidInput(f"{self.tls} is not a PEM certificate. A client needs no key.")
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(trusted), options), metadata

    def explain(self, error: Any, was_connected: bool) -> ConnectionFailed:
        """A gRPC failure in a user's words."""
        code, details = error.code(), error.details() or ""
        if code == grpc.StatusCode.UNAUTHENTICATED:
            advice = f"Pass the right token= or set {TOKEN_VARIABLE}."
            return ConnectionFailed(f"the server at {self.address} refused the token. {advice}")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return ConnectionFailed(f"the server at {self.address} does not offer {SERVICE}.")
        if was_connected:
            return ConnectionFailed(f"lost the server at {self.address}: {details}")
        if "refused" in details.lower():
            return ConnectionFailed(
                f"nobody is listening on {self.address}. Start a server there with "
                "`worldbridge serve WORLD`, or check the address."
            )
        advice = "Check the address, and that both ends agree on TLS."
        if self.tls:
            advice += (
                " The certificate must name this host, and a self-signed one must be trusted: "
                "pass its file as tls= or --trust."
            )
        return ConnectionFailed(f"cannot reach {self.address}: {details.rstrip('.')}. {advice}")


class GrpcTransport:
    """Carries serialized requests and responses. A timeout under `shortest` costs a wake-up.

    Only `receive` can wait for a response, until `read_ahead` is called.
    """

    socket: socket.socket

    def __init__(self, endpoint: Endpoint, shortest: float) -> None:
        self._endpoint = endpoint
        self._channel, metadata = endpoint.open_channel()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        session: Any = self._channel.stream_stream(f"/{SERVICE}/Session")
        self._responses = session(iter(self._requests.get, None), metadata=metadata)
        self._was_connected = self._timed_out = self._has_ended = False
        self._due: float | None = None
        self._shortest, self._is_closed, self._wake = shortest, False, threading.Event()
        self.heartbeats = HeartbeatCount()
        self._next_heartbeat = math.inf
        self._arrived: queue.SimpleQueue[bytes | Exception] | None = None
        _open_streams.add(self)
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, parts: Sequence[Any], timeout: float | None = None) -> None:
        (request,) = parts
        self._requests.put(request)

    def receive(self, timeout: float) -> bytes:
        """The next response. Raises `TimeoutError` or `ConnectionFailed`."""
        self._due = monotonic() + timeout
        if timeout < self._shortest:
            self._wake.set()
        try:
            if self._arrived is None:
                return self._read()
            self.socket.recv(1)
            if isinstance(response := self._arrived.get(), Exception):
                self._arrived.put(response)
                raise response
            return response
        finally:
            self._due = None

    def read_ahead(self) -> None:
        """Take responses on a thread, so that this stream can be waited for beside others."""
        self.socket, waker = socket.socketpair()
        self._arrived, self._poll = queue.SimpleQueue(), poller([self.socket])
        threading.Thread(target=self._read_all, args=[self._arrived, waker], daemon=True).start()

    def wait(self, timeout: float) -> bool:
        return bool(self._poll(1000 * timeout))

    def expect_wakeup(self) -> bool:
        return False

    def take_wakeup(self) -> bool:
        return True

    def has_hung_up(self) -> bool:
        return self._has_ended

    def start_heartbeats(self) -> None:
        self.heartbeats.advance()
        self._next_heartbeat = monotonic() + HEARTBEAT_SECONDS
        self._wake.set()

    def shut_down(self) -> None:
        """Say that no request follows, so that the server lets the worlds close in peace."""
        self._requests.put(None)

    def close(self) -> None:
        self.shut_down()
        self._is_closed = True
        self._wake.set()
        self.heartbeats.close()
        self._responses.cancel()
        self._channel.close()
        if self._arrived:
            self.socket.close()
        _open_streams.discard(self)

    def _read(self) -> bytes:
        try:
            response: bytes = next(self._responses)
        except grpc.RpcError as error:
            if self._timed_out:
                raise TimeoutError from None
            raise self._endpoint.explain(error, self._was_connected) from None
        except StopIteration:
            address = self._endpoint.address
            raise ConnectionFailed(f"the server at {address} ended the session.") from None
        self._was_connected = True
        return response

    def _read_all(self, arrived: "queue.SimpleQueue[bytes | Exception]", waker: Any) -> None:
        with waker:  # Its closing is the last wake-up.
            try:
                while arrived.qsize() <= _MOST_UNREAD:
                    arrived.put(self._read())
                    waker.send(b"\0")
                raise ProtocolError("it sent responses that nobody asked for")
            except Exception as error:
                arrived.put(error)
                self._has_ended = True

    def _watch(self) -> None:
        while not self._is_closed:
            now, due = monotonic(), self._due
            if now >= self._next_heartbeat:
                self.heartbeats.advance()
                self._requests.put(wire.HEARTBEAT)
                self._next_heartbeat = now + HEARTBEAT_SECONDS
            if due is not None and now >= due:
                # If this process was suspended, the response has been waiting for it all along.
                time.sleep(min(0.1 + now - due, _LONGEST_GRACE_SECONDS))
                if self._due == due:
                    self._timed_out = True
                    self._responses.cancel()
                    break
            else:
                # A call that starts during a sleep is due after it, so no step has to wake this.
                until = min(now + self._shortest, due or math.inf, self._next_heartbeat)
                self._wake.wait(until - now)
                self._wake.clear()
        self.heartbeats.close()


def _note_fork() -> None:
    if _open_streams:
        _grpc_is_broken.set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
