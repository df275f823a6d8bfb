"""Requests for several sessions, some worlds or shared arrays, as another client may send them."""

import contextlib
import queue
import struct

import grpc

from tests.worlds import Troubled
from worldbridge.protocol.generated import simulator_pb2 as pb

STEP = pb.Request(step=pb.Step(actions=struct.pack("<q", 0))).SerializeToString()


@contextlib.contextmanager
def session(address):
    """Gives a function that makes a request, and the session's `Opened`."""
    requests = queue.SimpleQueue()

    def ask(**call):
        requests.put(pb.Request(**call).SerializeToString())
        return pb.Response.FromString(next(responses))

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        method = channel.stream_stream("/worldbridge.v1.Simulator/Session")
        responses = method(iter(requests.get, None))
        try:
            yield ask, ask(open={"protocol_version": 1}).opened
        finally:
            requests.put(None)


def test_a_request_at_fault_is_refused_and_steps_no_world(worldbridge_server):
    address = worldbridge_server(Troubled).address
    with session(address) as (ask, first), session(address) as (_, second):
        own, other = first.session_key, second.session_key
        assert first.server_id == second.server_id
        faults = [
            {"together": {"session_keys": keys, "requests": [STEP] * count}}
            for keys, count in [([own, bytes(16)], 2), ([own, own], 2), ([other], 1), ([own], 2)]
        ]
        faults += [{"use_arrays": {"rows": 1}}, {"step": {"in_place": {}}}]
        faults += [{"step": {"worlds": [1]}}, {"reset": {"worlds": [{}], "in_place": True}}]
        assert [ask(**call).error.kind for call in faults] == [pb.Error.KIND_INVALID] * len(faults)
        answer = ask(together={"session_keys": [other, own], "requests": [STEP] * 2})
        seen = [pb.Response.FromString(each).observations for each in answer.together.responses]
        assert seen == [struct.pack("<f", 1)] * 2
