import select
import signal
import socket
import subprocess
import sys
import textwrap
import threading

import psutil
import pytest

import worldbridge
from tests import network
from tests.plain_server import plain_server
from tests.processes import all_end, served, started


def test_a_cut_network_ends_both_sides_while_a_paused_client_keeps_its_session(require):
    """One test, since both take the keepalive's 25 seconds."""
    require(network.is_available(), "root, iproute2 and /dev/net/tun")
    source = textwrap.dedent("""
        import sys, worldbridge
        env = worldbridge.connect(sys.argv[1], lane=sys.argv[2], timeout=200)
        print(env.lane, env.reset()[1]["pid"])
        input()
        try:
            print(env.step(0)[0])
        except worldbridge.BridgeError as error:
            print(type(error).__name__, error)
    """)

    def client(prefix, address, lane):
        command = [*prefix, sys.executable, "-uc", source, address, lane]
        return started(command, stdin=subprocess.PIPE)

    listen = f"{network.SERVER_HOST}:0"
    with (
        network.Network() as net,
        served("tests.worlds:Troubled", "--insecure", listen=listen, prefix=net.server) as (_, at),
        client(net.server, at, "grpc") as paused,
        client(net.client, at, "auto") as distant,
    ):
        paused.stdout.readline()
        paused.send_signal(signal.SIGSTOP)
        lane, worker = distant.stdout.readline().split()
        assert lane == "grpc"
        net.is_cut = True
        assert distant.communicate("\n")[0].startswith("ConnectionFailed lost the server")
        assert all_end([int(worker)])
        paused.send_signal(signal.SIGCONT)
        assert paused.communicate("\n")[0] == "[1.]\n"


def test_a_dead_tunnel_frees_its_session_while_idle_ones_live_on():
    """One test, since all three take 45 seconds."""
    is_cut = threading.Event()

    def tunnel(entrance, address):
        host, port = address.split(":")
        with entrance.accept()[0] as near, socket.create_connection((host, port)) as far:
            while not is_cut.is_set():
                for end in select.select([near, far], [], [], 0.05)[0]:
                    (far if end is near else near).sendall(end.recv(65536))
            while far.recv(65536):  # Its near end goes on taking what the server sends.
                pass

    with (
        worldbridge.serve("tests.worlds:Troubled") as server,
        plain_server() as stock,
        socket.create_server(("127.0.0.1", 0)) as entrance,
        worldbridge.connect(server.address, lane="grpc") as idle,
        worldbridge.connect(stock) as on_default_rules,
    ):
        threading.Thread(target=tunnel, args=(entrance, server.address), daemon=True).start()
        idle.reset()
        on_default_rules.reset()
        behind = worldbridge.connect(
            f"127.0.0.1:{entrance.getsockname()[1]}", lane="grpc", timeout=1
        )
        worker = psutil.Process(behind.reset()[1]["pid"])
        is_cut.set()
        worker.wait(120)
        assert (idle.step(0)[1], on_default_rules.step(0)[1]) == (1, 1)
        with pytest.raises(worldbridge.BridgeError):
            behind.step(0)
