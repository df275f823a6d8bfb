"""The remote worlds behind one env, and the calls that every kind of env shares."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, cast

from worldbridge.client.group import SessionGroup
from worldbridge.client.session import Reply, Session
from worldbridge.protocol.errors import (
    InvalidInput,
    ProtocolError,
)
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.parameters import Configured, complete_parameters
from worldbridge.protocol.values import decode_value, encode_value
from worldbridge.worlds.attributes import Action, Layer


class RemoteWorlds(SessionGroup):
    """Sessions with one simulator, and what can be asked of their worlds between steps."""

    new_spaces = b""
    """From the last call that was neither a step nor a reset, if it changed them."""

    def configure(self, parameters: Mapping[str, Any], check_only: bool) -> Configured:
        complete_parameters(parameters, read_map(self.description.parameters), self.name)
        encoded = encode_value(dict(parameters), "the parameters")
        replies = self._configure(pb.Configure(parameters=encoded, check_only=check_only))
        answers, sizes = [], [session.worlds for session in self.sessions]
        for reply, size in zip(replies, sizes, strict=True):
            masks = decode_value(reply.action_masks) if reply.action_masks else []
            if type(masks) is not list or len(masks) not in (0, size):
                raise ProtocolError(f"{self.name} must give an action mask for each world, or none")
            answers.append(Configured(read_map(reply.applied), reply.needs_reset, masks))
        return Configured.join(answers, sizes)

    def remake_world(self) -> bool:
        return all(each.remade for each in self._configure(pb.Configure(remake=True)))

    def get_data(self, keys: Sequence[str]) -> list[dict[str, Any]]:
        if isinstance(keys, str) or not all(isinstance(key, str) for key in keys):
            raise InvalidInput(f"get_data takes a list of names, such as ['score'], not {keys!r}.")
        return self._values("get_data", lambda _: pb.Request(get_data=pb.GetData(keys=keys)))

    def render(self) -> list[Any]:
        if self.options.render_mode is None and not self.description.python:
            return [None] * self.count
        return self._values("render", lambda _: pb.Request(render=pb.Render()))

    def get_state(self, part: pb.StatePart = pb.STATE_PART_UNSPECIFIED) -> list[Any]:
        return self._values("get_state", lambda _: pb.Request(get_state=pb.GetState(part=part)))

    def set_state(
        self,
        states: Sequence[Any],
        part: pb.StatePart = pb.STATE_PART_UNSPECIFIED,
        frozen: bool = False,
    ) -> list[str]:
        """Returns the names of what the states lacked."""
        if len(states) != self.count:
            raise InvalidInput(f"set_state takes a state for each of the {self.count} worlds.")
        rest = iter(states)

        def request(session: Session) -> pb.Request:
            own = [next(rest) for _ in range(session.worlds)]
            encoded = encode_value(own, "the state", self.description.python)
            return pb.Request(set_state=pb.SetState(states=encoded, part=part, frozen=frozen))

        answers = [each for each in self._values("set_state", request) if isinstance(each, list)]
        return list(dict.fromkeys(str(name) for names in answers for name in names))

    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        """The answer of each of these worlds, in this order."""
        requests, places, first = {}, {}, 0
        for session in self.sessions:
            if own := [
                at for at, world in enumerate(worlds) if 0 <= world - first < session.worlds
            ]:
                given = encode_value([arguments[at] for at in own], f"what {name!r} is given", True)
                request = pb.UseAttribute(
                    name=name,
                    action=cast("Any", action),
                    layer=cast("Any", layer),
                    worlds=[worlds[at] - first for at in own],
                    arguments=given,
                )
                requests[session], places[session] = pb.Request(use_attribute=request), own
            first += session.worlds
        answers = self._exchange(name, requests, lambda session: len(places[session]))
        order = [at for own in places.values() for at in own]
        return [answer for _, answer in sorted(zip(order, answers, strict=True), key=itemgetter(0))]

    def _configure(self, call: pb.Configure) -> list[pb.Configured]:
        request = pb.Request(configure=call).SerializeToString()
        self.scatter(dict.fromkeys(self.sessions, request), "configure")
        return self.gather(self.sessions, "configured", lambda _, reply: reply[0].configured)

    def _values(self, call: str, request: Callable[[Session], pb.Request]) -> list[Any]:
        requests = {session: request(session) for session in self.sessions}
        return self._exchange(call, requests, lambda session: session.worlds)

    def _exchange(
        self, call: str, requests: Mapping[Session, pb.Request], count: Callable[[Session], int]
    ) -> list[Any]:
        def read(session: Session, reply: Reply) -> list[Any]:
            values, self.new_spaces = decode_value(reply[0].values), reply[0].spaces
            if type(values) is not list or len(values) != count(session):
                raise ProtocolError(
                    f"{session.name} must answer {call} with an item for each world"
                )
            return values

        self.scatter({each: requests[each].SerializeToString() for each in requests}, call)
        return [value for values in self.gather(requests, "values", read) for value in values]


def read_map(data: bytes) -> dict[str, Any]:
    value = decode_value(data) if data else {}
    if type(value) is not dict:
        raise ProtocolError(f"expected a map, not a {type(value).__name__}")
    return value
