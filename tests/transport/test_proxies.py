"""Sessions through a real nginx, with the settings that the manual gives."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest

import worldbridge
from tests.processes import ROOT, eventually, script, started

TOKEN = "let me in"
# The timeouts that the manual overrides are 1 second here, so that a pause can be short.
MAIN_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    grpc_read_timeout 1s;
    client_body_timeout 1s;
    send_timeout 1s;
    include worldbridge.conf;
}
"""
PAUSE_SECONDS = 2


class Camera(gym.Env):
    """Takes actions of 100 kB, and fills a frame of 8 MB with the first byte of each."""

    action_space = gym.spaces.Box(0, 255, (100_000,), np.uint8)

    def __init__(self):
        self.observation_space = gym.spaces.Box(0, 255, (8_000_000,), np.uint8)

    def reset(self, *, seed=None, options=None):
        if options:
            os.kill(options["suspend"], signal.SIGSTOP)
        return np.zeros(self.observation_space.shape, np.uint8), {}

    def step(self, action):
        return np.full(self.observation_space.shape, action[0]), 0.0, False, False, {}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def proxy(tmp_path, require):
    """The keywords that connect to a server behind nginx."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    require(nginx, "nginx")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    command += " -subj /CN=nginx -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    manual = (ROOT / "docs/security.md").read_text(encoding="utf-8")
    (site,) = re.findall(r"```nginx\n(.*?)```", manual, re.DOTALL)

    with worldbridge.serve(Camera, token=TOKEN) as server:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        address = f"127.0.0.1:{port}"
        site = site.replace("127.0.0.1:50443", address).replace("127.0.0.1:50051", server.address)
        (tmp_path / "worldbridge.conf").write_text(site)
        (tmp_path / "nginx.conf").write_text(MAIN_CONFIG)
        with started([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]):
            assert eventually(lambda: is_listening(port))
            trusted = str(tmp_path / "cert.pem")
            yield {"address": address, "token": TOKEN, "tls": trusted, "lane": "grpc"}


def test_a_session_through_nginx_outlasts_its_size_limit_and_its_timeouts(proxy):
    with worldbridge.connect(**proxy) as env:
        env.reset()
        for value in range(15):
            observation, *_ = env.step(np.full(env.action_space.shape, value, np.uint8))
            assert (observation == value).all()
        time.sleep(PAUSE_SECONDS)
        assert not env.reset()[0].any()


def test_a_client_that_is_suspended_in_mid_call_keeps_its_session_through_nginx(proxy):
    source = f"""
        import os, worldbridge
        with worldbridge.connect(**{proxy}) as env:
            print(env.reset(options={{"suspend": os.getpid()}})[0].size)
    """
    with script(source) as client:
        assert eventually(lambda: psutil.Process(client.pid).status() == psutil.STATUS_STOPPED)
        time.sleep(PAUSE_SECONDS)
        client.send_signal(signal.SIGCONT)
        assert client.stdout.read() == "8000000\n"


def test_nginx_passes_on_a_vector_envs_sessions_and_the_refusal_of_a_token(proxy):
    with pytest.raises(worldbridge.ConnectionFailed, match="refused the token"):
        worldbridge.connect(**proxy | {"token": "another"})
    with contextlib.closing(worldbridge.connect_vector(**proxy, num_envs=2, workers=2)) as envs:
        envs.reset()
        actions = envs.action_space.sample()
        assert (envs.step(actions)[0] == actions[:, :1]).all()
