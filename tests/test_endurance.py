"""Long use and random abuse. These are the short forms: `make endurance` runs them in full."""

import collections
import contextlib
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import data_equivalence

import worldbridge
from tests.processes import all_end, eventually, family, script
from tests.worlds import TROUBLE, Troubled
from worldbridge import ConnectionFailed, SimulatorDied, SimulatorTimeout

IN_FULL = bool(os.environ.get("WORLDBRIDGE_ENDURANCE"))
FAULTS = 500 if IN_FULL else 12
CLIENTS, SECONDS = (64, 600) if IN_FULL else (3, 2)
SESSIONS, STEPS = (2000, 5_000_000) if IN_FULL else (6, 6000)

KINDS = ["single", "batch", "pool"]

VICTIM = """
    import os
    from tests.test_endurance import opened
    env, _, step = opened({kind!r}, lane={lane!r}, size={size})
    print(os.getpid())
    while True:
        step(0)
"""


def opened(kind, **options):
    """An env, its workers' ids, and a function that steps it and gives observations by world."""
    if kind == "single":
        env = worldbridge.launch(Troubled, **options)
        return env, [env.reset()[1]["pid"]], lambda action: {0: env.step(action)[0]}
    if kind == "batch":
        envs = worldbridge.launch_vector(Troubled, 3, workers=2, **options)
        pids = envs.reset()[1]["pid"].tolist()
        return envs, pids, lambda action: dict(enumerate(envs.step(np.array([0, 0, action]))[0]))
    pool = worldbridge.launch_vector(Troubled, 4, batch_size=2, workers=2, **options)
    pool.async_reset()
    starts = [pool.recv()[-1] for _ in range(2)]
    pool.send([0, 0], starts[0]["env_id"])

    def step(action):
        observations, *_, info = pool.step(np.array([0, action]))
        return dict(zip(info["env_id"].tolist(), observations, strict=True))

    return pool, [int(pid) for info in starts for pid in info["pid"]], step


def suffer_one_fault(seed):
    chance = random.Random(seed)
    lane, size = chance.choice(["local", "local", "grpc"]), chance.choice([1, 50_000])
    target = chance.choice(["worker", "worker", "world", "server", "client"])
    kind = KINDS[seed % len(KINDS)]
    if target == "client":
        with script(VICTIM.format(kind=kind, lane=lane, size=size)) as client:
            processes = family(int(client.stdout.readline()))
            time.sleep(chance.uniform(0, 0.05))
            client.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
            assert all_end(processes), seed
        return
    env, pids, step = opened(kind, lane=lane, size=size, timeout=2)
    with contextlib.closing(env):
        worker = psutil.Process(chance.choice(pids))
        processes, action = family(worker.ppid()), chance.choice([0, TROUBLE["slow"]])
        endings = [signal.SIGKILL, signal.SIGTERM, signal.SIGABRT, signal.SIGSTOP]
        # The local lane does not need a stopped server, so that would be no fault.
        ending = chance.choice(endings[: 3 if (target, lane) == ("server", "local") else 4])
        trouble, trouble_at = chance.choice(["die", "crash", "wedge"]), chance.randrange(20)
        if target != "world":
            victim = worker if target == "worker" else processes[0]
            threading.Timer(chance.uniform(0, 0.1), victim.send_signal, [ending]).start()
        is_stuck = trouble == "wedge" if target == "world" else ending == signal.SIGSTOP
        counts, kept = collections.Counter(), collections.deque(maxlen=chance.choice([1, 30]))

        def step_until_it_fails():
            for count in range(10**6):
                is_due = target == "world" and count == trouble_at
                for world, observation in step(TROUBLE[trouble] if is_due else action).items():
                    counts[world] += 1
                    assert (observation == counts[world]).all(), seed
                    kept.append((observation, counts[world]))
                time.sleep(chance.choice([0, 0, 0.01]))

        with pytest.raises(SimulatorTimeout if is_stuck else (SimulatorDied, ConnectionFailed)):
            step_until_it_fails()
    assert all_end(processes), seed
    assert all((observation == count).all() for observation, count in kept), seed


def test_random_faults_give_no_hang_no_leftover_and_no_wrong_observation():
    worldbridge.launch(Troubled).close()
    descriptors = psutil.Process().num_fds()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(suffer_one_fault, range(FAULTS)))
    # gRPC keeps a few of its own for each thread that has used it.
    assert eventually(lambda: psutil.Process().num_fds() <= descriptors + 8)


def footprint(server):
    process = psutil.Process(server.process.pid)
    return process.memory_info().rss / 2**20, process.num_fds()


def assert_flat(early, late):
    print(f"\nserver: {early[0]:.0f} -> {late[0]:.0f} MiB, {early[1]} -> {late[1]} descriptors")
    assert late[0] < early[0] + 10
    assert late[1] <= early[1] + 8


def test_many_clients_get_their_own_trajectories_while_others_come_and_die(worldbridge_server):
    server, stop = worldbridge_server("CartPole-v1"), threading.Event()

    def follow_twin(seed, env):
        twin, steps = gym.make("CartPole-v1"), 0
        assert data_equivalence(env.reset(seed=seed), twin.reset(seed=seed), exact=True)
        while not stop.is_set():
            action, steps = steps * seed % 7 % 2, steps + 1
            expected = twin.step(action)
            assert data_equivalence(env.step(action), expected, exact=True)
            if expected[2] or expected[3]:
                assert data_equivalence(env.reset(), twin.reset(), exact=True)
        return steps

    def come_and_die(seconds):
        source = (
            f"import worldbridge; e = worldbridge.connect({server.address!r}); print(e.reset())"
        )
        due = time.monotonic() + seconds
        while time.monotonic() < due:
            with script(f"{source}\nwhile True: e.reset()") as stranger:
                assert stranger.stdout.readline()
        sessions = psutil.Process(server.process.pid).children
        assert eventually(lambda: len(sessions()) == CLIENTS + 1)  # With the reaper.
        return footprint(server)

    with contextlib.ExitStack() as stack:
        lanes = [("local", "grpc")[index % 2] for index in range(CLIENTS)]
        envs = [stack.enter_context(worldbridge.connect(server.address, lane=x)) for x in lanes]
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        stack.callback(stop.set)
        steps = pool.map(follow_twin, range(CLIENTS), envs)
        assert_flat(come_and_die(SECONDS * 0.2), come_and_die(SECONDS * 0.8))
        stop.set()
        steps = list(steps)
    print(f"{sum(steps):,} steps, and at least {min(steps):,} by each client")
    assert min(steps) > 0


def test_a_server_stays_flat_over_many_sessions_and_steps(worldbridge_server):
    server = worldbridge_server("FrozenLake-v1")

    def hold_session(index):
        # Only the gRPC lane's steps pass through the server, and they take ten times as long.
        lane = "grpc" if index % 5 == 0 else "local"
        with worldbridge.connect(server.address, lane=lane) as env:
            env.reset(seed=index)
            for _ in range(STEPS // SESSIONS):
                env.step(0)

    def footprint_after(indices):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(hold_session, indices))
        return footprint(server)

    warm = max(SESSIONS // 10, 2)
    assert_flat(footprint_after(range(warm)), footprint_after(range(warm, SESSIONS)))
