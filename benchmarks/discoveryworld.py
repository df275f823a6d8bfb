"""DiscoveryWorld through the public client, beside the stock engine's own loop.

python -m benchmarks.discoveryworld [speed] [resets] [memory] [panels]
"""

import json
import random
import statistics
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory

import psutil

import worldbridge
from worldbridge_servers.discoveryworld import make_world
from worldbridge_servers.discoveryworld.panels.policy import RandomActions
from worldbridge_servers.discoveryworld.settings import SCENARIOS, Case

HEADLINE = [Case("Plant Nutrients", "Easy", 1), Case("Archaeology Dating", "Easy", 1)]
ALL_PAIRS = [Case(scenario, level, 1) for scenario, levels in SCENARIOS.items() for level in levels]
MODES = {"menu, features": {}, "json, text": {"actions": "json", "observations": "text"}}
STOCK_STEPS = 15

# In a process of its own, where nothing of worldbridge has been imported.
STOCK_LOOP = """
import contextlib, json, os, sys, time
case, actions = json.load(sys.stdin)
with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
    from discoveryworld.DiscoveryWorldAPI import DiscoveryWorldAPI
    api = DiscoveryWorldAPI()
    api.loadScenario(case["scenario"], case["difficulty"], case["world_seed"])
    began = time.perf_counter()
    for action in actions:
        api.getAgentObservation(0)
        api.performAgentAction(0, json.loads(action))
        api.tick()
print(len(actions) / (time.perf_counter() - began))
"""


def random_episode(case, mode):
    """A whole episode's actions, chosen beforehand so that choosing is not timed."""
    if not MODES[mode]:
        return random.Random(0).choices(range(21), k=case.step_limit)
    world, policy, actions = make_world(**vars(case), **MODES[mode]), RandomActions("0"), []
    text, _ = world.reset()
    for _ in range(case.step_limit):
        seen = world.get_data(["known_actions", "teleport_locations", "in_dialog"])
        actions.append(json.dumps(policy.choose({"ui": json.loads(text), **seen})))
        text, *_ = world.step(actions[-1])
    return actions


def served_rate(env, case, actions, episodes):
    """The median episode's steps a second, and the median reset in seconds."""
    env.unwrapped.configure(vars(case))
    rates, resets = [], []
    for _ in range(episodes):
        began = time.perf_counter()
        env.reset()
        resets.append(time.perf_counter() - began)
        began = time.perf_counter()
        for action in actions:
            env.step(action)
        rates.append(len(actions) / (time.perf_counter() - began))
    return statistics.median(rates), statistics.median(resets)


def stock_rate(case):
    given = json.dumps([vars(case), random_episode(case, "json, text")[:STOCK_STEPS]])
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-W", "ignore", "-c", STOCK_LOOP]
        return float(subprocess.check_output(command, input=given, text=True, cwd=folder))


def speed():
    print("| world | actions, observations | steps/s | stock | ratio | target | reset |")
    print("|---|---|--:|--:|--:|--:|--:|")
    stock = {}
    for mode, settings in MODES.items():
        with worldbridge.launch("discoveryworld", **settings) as env:
            actions = {case: random_episode(case, mode) for case in ALL_PAIRS}
            slowest = min(ALL_PAIRS, key=lambda case: served_rate(env, case, actions[case], 1)[0])
            for case, episodes, target in [*((c, 9, 300) for c in HEADLINE), (slowest, 3, 50)]:
                rate, reset = served_rate(env, case, actions[case], episodes)
                stock[case] = stock.get(case) or stock_rate(case)
                name = f"{case.scenario}, {case.difficulty}" + " (slowest of 35)" * (target == 50)
                print(
                    f"| {name} | {mode} | {rate:,.0f} | {stock[case]:.1f} "
                    f"| {rate / stock[case]:,.0f}x | {target}x | {reset * 1e3:.1f} ms |"
                )


def rate_with_resets(env, steps):
    """Steps a second by the clock, from the first reset on, and the mean episode's length."""
    actions, episodes = random.Random(0).choices(range(env.action_space.n), k=steps), 1
    began = time.perf_counter()
    env.reset()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
            episodes += 1
    return steps / (time.perf_counter() - began), steps / episodes


def resets():
    """What a run makes: every episode is in a new world, and its reset is counted."""
    print("| world | actions, observations | steps/s with resets | steps an episode |")
    print("|---|---|--:|--:|")
    for actions, observations in [("menu", "features"), ("notebook_menu", "notebook")]:
        settings = {"actions": actions, "observations": observations, "world_seeds": [1, 10**6]}
        for case in HEADLINE:
            with worldbridge.launch("discoveryworld", scenario=case.scenario, **settings) as env:
                env.reset(seed=0)
                rate, length = sorted(rate_with_resets(env, 5000) for _ in range(3))[1]
            mode = f"{actions}, {observations}"
            print(f"| {case.scenario}, Easy | {mode} | {rate:,.0f} | {length:.0f} |")


def memory():
    """100,000 steps and 200 resets, going round all 35 pairs."""
    rng, sizes = random.Random(0), []
    with worldbridge.launch("discoveryworld", max_steps=500) as env:
        for episode in range(200):
            env.unwrapped.configure(vars(ALL_PAIRS[episode % len(ALL_PAIRS)]))
            env.reset()
            for _ in range(500):
                env.step(rng.randrange(21))
            family = psutil.Process().children(recursive=True)
            sizes.append(max(process.memory_info().rss for process in family) / 1e6)
    peaks = ", ".join(f"{max(sizes[start : start + 50]):.0f}" for start in range(0, 200, 50))
    print(f"worker's largest resident size in each 25,000 steps: {peaks} MB (target: under 300)")


class InstantModel(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    action = json.dumps({"action": "ROTATE_CW", "thought": "Looking around. " * 20})
    body = json.dumps({"choices": [{"message": {"content": action}}]}).encode()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked_at.append(time.perf_counter())
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()
        self.wfile.write(self.body)

    def log_message(self, *_):
        pass


def panels():
    """The time from one model call to the next, with a model that answers at once."""
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for panel, frames in [
            ("plant-nutrients-easy-1", "--no-frames"),
            ("space-sick-challenge-1", "--no-frames"),
            ("plant-nutrients-easy-1", "--frames"),
        ]:
            server.asked_at = []
            with TemporaryDirectory() as folder:
                command = [sys.executable, "-m", "worldbridge", "panel", "run", panel, frames]
                command += ["--model", "instant", "--set", "limits.cost=null"]
                command += ["--base-url", f"http://127.0.0.1:{server.server_port}/v1"]
                subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            first, *_, last = server.asked_at
            turns = len(server.asked_at) - 1
            print(f"{panel} {frames}: {(last - first) / turns * 1e3:.1f} ms a turn over {turns}")
        server.shutdown()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, resets, memory, panels)}
    for name in sys.argv[1:] or parts:
        parts[name]()
