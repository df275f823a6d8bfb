"""Requests for several sessions that arrive on one stream: the schema's `Together`."""

import contextlib
import secrets
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from worldbridge.protocol.errors import InvalidInput, SimulatorDied, SimulatorError
from worldbridge.protocol.failures import error_response
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES, too_large
from worldbridge.server.supervision import Worker

_SECONDS_BETWEEN_CHECKS = 0.1


class WorkerDirectory:
    """The workers of a server's open sessions, by the keys that only their clients were given."""

    def __init__(self) -> None:
        self.server_id = secrets.token_bytes(16)
        self._workers: dict[bytes, Worker] = {}

    @contextlib.contextmanager
    def listing(self, worker: Worker) -> Iterator[bytes]:
        """Gives a new key, which finds this worker for the length of the block."""
        key = secrets.token_bytes(16)
        self._workers[key] = worker
        try:
            yield key
        finally:
            del self._workers[key]

    def exchange(self, data: bytes, own: Worker) -> bytes:
        """Answer a serialized request with `together`, from the session of the worker `own`."""
        try:
            together = pb.Request.FromString(data).together
            workers = [self._workers[key] for key in together.session_keys]
        except (DecodeError, KeyError):
            return error_response(InvalidInput("`together` takes the keys of open sessions."))
        taken: list[Worker] = []
        try:
            for worker in workers:
                if worker.in_use.acquire(False):
                    taken.append(worker)
            if own not in taken or not len(taken) == len(workers) == len(together.requests):
                return error_response(
                    InvalidInput("`together` takes a request for each of some idle sessions.")
                )
            for worker, request in zip(workers, together.requests, strict=True):
                worker.send(request)
            responses = [_receive(worker, workers) for worker in workers]
        except SimulatorDied as death:
            # The others' responses would go unread, and be taken for the next.
            for worker in workers:
                worker.abandon()
            return error_response(death)
        finally:
            for worker in taken:
                worker.in_use.release()
        answer = pb.Response(together=pb.Responses(responses=responses)).SerializeToString()
        if len(answer) > MAX_MESSAGE_BYTES:
            return error_response(SimulatorError(too_large("a message", len(answer))))
        return answer


def _receive(worker: Worker, workers: list[Worker]) -> bytes:
    while (response := worker.receive(_SECONDS_BETWEEN_CHECKS)) is None:
        for other in workers:
            other.require_alive()
    return response
