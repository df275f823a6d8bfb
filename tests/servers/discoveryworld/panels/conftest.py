"""A scripted model behind a real HTTP server, and the `panel` commands in this process."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from worldbridge_servers.discoveryworld.panels.commands import app


class ScriptedModel(ThreadingHTTPServer):
    """`script(request)` gives text, an action to put in a fence, (status, body) or None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys = [], []
        self.prompt_tokens = None  # By default, a token for every four characters.
        self.stopping = threading.Event()

    def says(self, *replies):
        """These in turn, and then the last one for ever."""
        waiting = list(replies)
        self.script = lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    @property
    def prompts(self):
        return [request["messages"][0]["content"] for request in self.requests]

    def handle_error(self, *_):
        """A client that has timed out is gone when its answer comes."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        reply = self.server.script(request)
        if isinstance(reply, dict):
            reply = f"```json\n{json.dumps(reply)}\n"
        if isinstance(reply, str):
            tokens = self.server.prompt_tokens or len(request["messages"][0]["content"]) // 4
            usage = {"prompt_tokens": tokens, "completion_tokens": 100}
            reply = 200, {"choices": [{"message": {"content": reply}}], "usage": usage}
        if reply is None:
            return  # The connection drops.
        body = json.dumps(reply[1]).encode()
        self.send_response(reply[0])
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_model(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("WORLDBRIDGE_JUDGE_API_KEY", raising=False)
    servers = []

    def start():
        servers.append(ScriptedModel())
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.stopping.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def model(start_model):
    return start_model()


@pytest.fixture(scope="session")
def panel():
    def command(*words):
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    return command


@pytest.fixture
def run(panel, model, tmp_path):
    """Run ReAct on the scripted model, and give the results by panel."""

    def command(*words):
        where = ["--base-url", model.url, "--output-dir", tmp_path / "out"]
        done = panel("run", *words, "--model", "scripted", "--no-frames", "--jobs", 1, *where)
        results = {p.stem: json.loads(p.read_text()) for p in (tmp_path / "out").rglob("*.json")}
        assert done.exit_code == any(result["scores"] is None for result in results.values())
        return results

    return command
