"""The gRPC server in front of a simulator: access, health checking and reflection."""

import contextlib
import dataclasses
import hmac
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from worldbridge.protocol.access import Access
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.server.sessions import Sessions
from worldbridge.server.simulators import Simulator
from worldbridge.transport.channels import (
    SERVICE,
    TOKEN_VARIABLE,
    find_token,
    grpc_options,
    is_loopback,
    split_address,
)

# Beyond the sessions' own, so that a full server still answers health checks and refuses quickly.
_SPARE_THREADS = 32


@contextlib.contextmanager
def serving(simulator: Simulator, access: Access, describe_first: bool) -> Iterator[str]:
    """Serve for the length of the block, and give the address.

    `describe_first` makes a world before listening, so that a broken simulator fails here.
    """
    _keep_freed_memory()
    access = dataclasses.replace(access, token=find_token(access.token))
    sessions = Sessions(simulator, access.max_sessions, is_shared=describe_first)
    threads = sessions.max_sessions + _SPARE_THREADS
    with contextlib.closing(simulator), ThreadPoolExecutor(threads) as pool:
        server = grpc.server(
            pool,
            [_handlers(sessions)],
            interceptors=[_TokenCheck(access.token)] if access.token else None,
            # By default two servers share a port in silence, and each gets half of the clients.
            options=[*grpc_options(seconds_between_pings=5), ("grpc.so_reuseport", 0)],
            maximum_concurrent_rpcs=threads,
        )
        status = health.HealthServicer()
        status.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        services = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, server)
        address = _bind(server, access)
        sessions.port = split_address(address)[1]
        if describe_first:
            sessions.describe()
        server.start()
        try:
            yield address
        finally:
            sessions.is_stopping = True
            # With no grace at all, gRPC logs a line in each client that is just leaving.
            server.stop(0.2).wait()


def _keep_freed_memory() -> None:
    # glibc hands a large message's memory back to the system and faults it in again for the next,
    # until it has once seen a larger block freed.
    bytes(24 * 2**20)


def _handlers(sessions: Sessions) -> grpc.GenericRpcHandler:
    def describe(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return sessions.describe()
        except BridgeError as error:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error)[:2000])

    methods: dict[str, Any] = {
        "Describe": grpc.unary_unary_rpc_method_handler(describe),
        "Session": grpc.stream_stream_rpc_method_handler(sessions.relay),
    }
    return grpc.method_handlers_generic_handler(SERVICE, methods)


def _bind(server: grpc.Server, access: Access) -> str:
    host, port = split_address(access.listen)
    credentials = _credentials(access)
    if not (is_loopback(host) or access.insecure or (credentials and access.token)):
        raise InvalidInput(
            f"other machines can reach {host}, so it needs TLS (--tls-certificate and --tls-key) "
            f"and a token (--token-file or {TOKEN_VARIABLE}). On a network that you trust, pass "
            "--insecure."
        )
    try:
        # gRPC logs the reason for a failure, but does not raise it.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host.strip("[]"), port), family=family).close()
        if credentials:
            return f"{host}:{server.add_secure_port(access.listen, credentials)}"
        return f"{host}:{server.add_insecure_port(access.listen)}"
    except (OSError, RuntimeError) as error:
        reason = (
            error.strerror.partition(" (")[0]
            if isinstance(error, OSError) and error.strerror
            else error
        )
        raise InvalidInput(
            f"cannot listen on {access.listen}: {reason}. "
            f"Port 0 takes a free one: --listen {host}:0"
        ) from None


def _credentials(access: Access) -> grpc.ServerCredentials | None:
    if not (access.tls_certificate or access.tls_key):
        return None
    if not (access.tls_certificate and access.tls_key):
        raise InvalidInput("TLS needs both --tls-certificate and --tls-key.")
    import ssl

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
            access.tls_certificate, access.tls_key, password=""
        )
    except OSError as error:
        raise InvalidInput(
            f"{access.tls_certificate} and {access.tls_key} are not a PEM certificate and its "
            f"unencrypted key: {error}"
        ) from None
    pair = access.tls_key.read_bytes(), access.tls_certificate.read_bytes()
    return grpc.ssl_server_credentials([pair])


class _TokenCheck(grpc.ServerInterceptor):
    """Health needs no token: probes cannot send one, and it tells them nothing more."""

    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        shown = str(dict(details.invocation_metadata).get("authorization", "")).encode()
        is_probe = details.method == f"/{health.SERVICE_NAME}/Check"
        if is_probe or hmac.compare_digest(shown, self._expected):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


def _refuse(requests: Any, context: grpc.ServicerContext) -> Any:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "this server needs its token")
