import contextlib
import os
import queue
import socket
import subprocess

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import worldbridge
from tests.processes import eventually, run, served
from tests.worlds import Troubled
from worldbridge import ConnectionFailed, InvalidInput
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.transport.handshake import connect

SERVICE = "worldbridge.v1.Simulator"


@contextlib.contextmanager
def raw_session(address):
    """A function that sends a request as a client in any language would."""
    requests = queue.SimpleQueue()
    with grpc.insecure_channel(address) as channel:
        responses = channel.stream_stream(f"/{SERVICE}/Session")(iter(requests.get, None))

        def call(data=None, **fields):
            requests.put(pb.Request(**fields).SerializeToString() if data is None else data)
            return pb.Response.FromString(next(responses))

        yield call
        requests.put(None)


@pytest.fixture(scope="module")
def lake():
    with worldbridge.serve("FrozenLake-v1") as server:
        yield server.address


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([*command.split(), *names, *files], cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


def test_health_and_reflection_answer(lake):
    with grpc.insecure_channel(lake) as channel:
        health = health_pb2_grpc.HealthStub(channel)
        for service in ("", SERVICE):
            status = health.Check(health_pb2.HealthCheckRequest(service=service)).status
            assert status == health_pb2.HealthCheckResponse.SERVING
        schema = ProtoReflectionDescriptorDatabase(channel)
        assert SERVICE in schema.get_services()
        assert schema.FindFileContainingSymbol(SERVICE).name == "worldbridge/v1/simulator.proto"


def test_a_raw_client_gets_packed_samples_and_survives_its_mistakes(lake):
    with raw_session(lake) as call:
        assert call(open=pb.Open(protocol_version=1)).opened.description.name == "FrozenLake-v1"
        assert call(reset=pb.Reset(worlds=[pb.Reset.World()])).observations == bytes(8)
        mistakes = [
            call(b"\xff\xff"),
            call(open=pb.Open(protocol_version=1)),
            call(reset=pb.Reset(worlds=[pb.Reset.World(index=1)])),
            call(step=pb.Step(actions=b"\x01")),
            call(step=pb.Step(actions=(-1).to_bytes(8, signed=True))),
            call(step=pb.Step(verbatim_actions=b"\x91\x09")),
        ]
        assert {response.error.kind for response in mistakes} == {pb.Error.KIND_INVALID}
        assert call(step=pb.Step(actions=bytes(8))).outcome.rewards == [0]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"open": pb.Open(protocol_version=2)}, "version 2, and the server's worldbridge"),
        ({"open": pb.Open(protocol_version=0)}, "Upgrade the client"),
        ({"open": pb.Open(protocol_version=1, worlds=4097)}, "limit of 4096"),
        ({"render": pb.Render()}, "must be `open`"),
    ],
)
def test_a_session_that_cannot_open_is_told_why(lake, request_, message):
    with raw_session(lake) as call:
        assert message in call(**request_).error.message


def test_another_machine_is_offered_no_local_lane(lake):
    with raw_session(lake) as call:
        opened = call(open=pb.Open(protocol_version=1, local_host="elsewhere")).opened
        assert opened.description.name
        assert not opened.HasField("local_lane")


@pytest.mark.parametrize("frames", ["default", "tcp"])
def test_the_local_lane_admits_only_the_secrets_holder_and_only_once(
    frames, monkeypatch, worldbridge_server
):
    monkeypatch.setenv("WORLDBRIDGE_FRAMES", frames)
    with raw_session(worldbridge_server("FrozenLake-v1").address) as call:
        request = pb.Open(protocol_version=1, local_host=socket.gethostname())
        offer = call(open=request).opened.local_lane
        address = offer.socket_name or offer.port
        silent = socket.socket(socket.AF_UNIX if offer.socket_name else socket.AF_INET)
        silent.connect(f"\0{address}" if offer.socket_name else ("127.0.0.1", address))
        with silent:
            with pytest.raises(ConnectionError):
                connect(address, bytes(32), offer.greeting).receive(30)
            owner = connect(address, offer.secret, offer.greeting)
            assert owner.receive(30) == b""
            with pytest.raises(ConnectionError):
                connect(address, offer.secret, offer.greeting)
        owner.close()
        assert call(reset=pb.Reset(worlds=[pb.Reset.World()])).HasField("outcome")


def test_a_client_that_cannot_reach_the_local_lane_goes_on_over_grpc(lake):
    with raw_session(lake) as call:
        request = pb.Open(protocol_version=1, local_host=socket.gethostname())
        assert call(open=request).opened.HasField("local_lane")
        assert call(reset=pb.Reset(worlds=[pb.Reset.World()])).HasField("outcome")


def test_a_launched_server_admits_only_its_owner():
    with worldbridge.launch(Troubled) as env:
        server = psutil.Process(env.reset()[1]["pid"]).parent()
        (address,) = [each.laddr for each in server.net_connections() if each.status == "LISTEN"]
        assert address.ip.endswith("127.0.0.1")
        assert len(" ".join(server.cmdline()[1:])) < 32
        with pytest.raises(ConnectionFailed, match="refused the token"):
            worldbridge.connect(f"127.0.0.1:{address.port}")


def test_a_server_offers_only_what_its_owner_exposes(worldbridge_server):
    server = worldbridge_server(Troubled, key="hunter2", expose=["size"])
    with worldbridge.connect(server.address) as env:
        assert env.parameters == {"size": 1}
        for key in ("key", "__dict__", "pid"):
            with pytest.raises(InvalidInput, match="--expose"):
                env.get_data([key])
    with raw_session(server.address) as call:
        assert b"hunter2" not in call(open=pb.Open(protocol_version=1)).SerializeToString()
        change = pb.Configure(parameters=b"\x81\xadclosed_marker\xa1x")
        assert "no parameter 'closed_marker'" in call(configure=change).error.message


def test_a_client_cannot_choose_the_simulators_settings(lake):
    with pytest.raises(InvalidInput, match="whoever starts its server"):
        worldbridge.connect(lake, map_name="8x8")


def test_a_full_server_refuses_until_a_session_ends(worldbridge_server):
    server = worldbridge_server("FrozenLake-v1", max_sessions=1)
    with worldbridge.connect(server.address), pytest.raises(ConnectionFailed, match="limit of 1"):
        worldbridge.connect(server.address)
    with worldbridge.connect(server.address) as env:
        assert env.reset()[0] == 0


def test_beyond_loopback_needs_both_tls_and_a_token(certificate):
    tls = ["--tls-certificate", certificate[0], "--tls-key", certificate[1]]
    for options, token in [([], ""), (tls, ""), ([], "a token")]:
        environment = os.environ | {"WORLDBRIDGE_TOKEN": token}
        done = run("serve", "FrozenLake-v1", "--listen", "0.0.0.0:0", *options, env=environment)
        assert (done.returncode, "--insecure" in done.stderr) == (2, True)


def test_tls_and_a_token_let_in_only_who_has_both(certificate, tmp_path, lane, monkeypatch):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    options = ["--tls-certificate", certificate[0], "--tls-key", certificate[1]]
    with served("FrozenLake-v1", *options, "--token-file", tmp_path / "token") as (_, address):
        with worldbridge.connect(
            address, lane=lane, tls=certificate[0], token="open sesame"
        ) as env:
            assert env.reset()[0] == 0
        with pytest.raises(ConnectionFailed, match="refused the token"):
            worldbridge.connect(address, tls=certificate[0], token="open barley")
        with pytest.raises(InvalidInput, match="not a PEM certificate"):
            worldbridge.connect(address, tls=certificate[1])
        for tls in (False, True):
            with pytest.raises(ConnectionFailed, match="agree on TLS"):
                worldbridge.connect(address, tls=tls, token="open sesame")
        monkeypatch.setenv("WORLDBRIDGE_TOKEN", "open sesame")
        assert run("describe", address, "--trust", certificate[0]).returncode == 0


def test_a_token_is_never_sent_in_the_clear_to_another_machine():
    with pytest.raises(InvalidInput, match="unencrypted"):
        worldbridge.connect("simulator.invalid:50051", token="open sesame")


def test_a_session_ends_with_its_stream(lake):
    with raw_session(lake) as call:
        before = set(psutil.Process().children(recursive=True))
        call(open=pb.Open(protocol_version=1))
        (worker,) = set(psutil.Process().children(recursive=True)) - before
    assert eventually(lambda: not worker.is_running())
