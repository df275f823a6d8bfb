"""A batch's steps on the gRPC lane, in one message for each server and not for each session."""

from collections.abc import Mapping, Sequence

from worldbridge.client.session import Reply, Session
from worldbridge.protocol.errors import InvalidInput, ProtocolError, SimulatorError
from worldbridge.protocol.failures import error_response
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.sizes import most_packed_bytes

# Past this, copying the parts once more costs as much as their own messages would.
_MOST_BYTES = 2**19


class Together:
    """Sends a step for every one of these sessions. The first of each server carries the rest."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        by_server: dict[bytes, list[Session]] = {}
        for session in sessions:
            if session.server_id:
                by_server.setdefault(session.server_id, []).append(session)
        groups = [each for each in by_server.values() if len(each) > 1]
        self._groups = {each[0]: each for each in groups if sum(map(_size, each)) <= _MOST_BYTES}
        self._carried = {session for each in self._groups.values() for session in each}
        self._parts: dict[Session, bytes] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    def send(self, requests: Mapping[Session, bytes]) -> None:
        for session, request in requests.items():
            if group := self._groups.get(session):
                for other in group[1:]:
                    other.expect_answer("step")
                keys, own = [each.key for each in group], [requests[each] for each in group]
                together = pb.Together(session_keys=keys, requests=own)
                session.send(pb.Request(together=together).SerializeToString(), "step")
            elif session not in self._carried:
                session.send(request, "step")

    def receive(self, session: Session, expected: str, timeout: float | None) -> Reply:
        """As the session's own `receive`. Call it for each session in order."""
        if group := self._groups.get(session):
            try:
                parts = session.receive("together", timeout)[0].together.responses[:]
            except (SimulatorError, InvalidInput) as error:
                parts = [error_response(error)] * len(group)
            if len(parts) != len(group):
                raise ProtocolError(f"{session.name} must answer each of {len(group)} requests")
            self._parts.update(zip(group, parts, strict=True))
        if session in self._carried:
            return session.accept(self._parts.pop(session), expected)
        return session.receive(expected, timeout)


def _size(session: Session) -> int:
    """The most that a step's actions and observations can take."""
    spaces = [(agent.observation_space, agent.action_space) for agent in session.description.agents]
    return session.worlds * sum(most_packed_bytes(space) for pair in spaces for space in pair)
