"""Steps a second through each interface and lane, beside the peers and the in-process limit."""

import contextlib
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import worldbridge
from benchmarks.chart import draw
from benchmarks.peers import async_vector_env, dm_env_rpc_stepper
from benchmarks.pufferlib_peer import fastest_pufferlib
from benchmarks.timing import (
    SECONDS_A_ROUND,
    actions_of,
    env_stepper,
    pool_stepper,
    print_row,
    side_by_side,
    vector_stepper,
)
from benchmarks.workloads import WORLDS, Crowd
from worldbridge.transport.processes import usable_cores

SINGLES = [
    *("CartPole", "84x84 frames", "210x160 frames", "640x480 frames", "Dict observations"),
    *("2 KB of Text", "large nested info", "continuous actions", "FrozenLake", "2 ms steps"),
]
BATCHES = [
    ("CartPole", 4),
    ("CartPole", 64),
    ("CartPole", 1024),
    *((name, 16) for name in ("84x84 frames", "210x160 frames", "Dict observations")),
    *((name, 16) for name in ("large nested info", "continuous actions", "2 ms steps")),
    *((name, 16) for name in ("Breakout", "Hopper", "MiniGrid")),
]
# AsyncVectorEnv takes a process for each world.
MOST_PEER_PROCESSES = 64
LOCAL_PEERS = ("PufferLib", "AsyncVectorEnv")


def closed_by(stack, env):
    return stack.enter_context(contextlib.closing(env))


def measure(name, count, lanes=("auto", "grpc")):
    make = WORLDS[name]
    sample = make()
    is_text = isinstance(sample.observation_space, spaces.Text)
    with contextlib.ExitStack() as stack:
        steppers = {}
        if not is_text:
            steppers["PufferLib"] = stack.enter_context(fastest_pufferlib(make, count))
        if count == 1:
            launch, stepper, local = worldbridge.launch, env_stepper, sample
        else:
            launch = partial(worldbridge.launch_vector, num_envs=count)
            stepper, local = vector_stepper, SyncVectorEnv([make] * count)
        steppers |= {lane: stepper(closed_by(stack, launch(make, lane=lane))) for lane in lanes}
        steppers["in-process"] = stepper(local)
        if count <= MOST_PEER_PROCESSES:
            # Its shared memory holds text a character at a time, so a pipe is its quicker way.
            envs = async_vector_env(make, count, shared_memory=not is_text)
            steppers["AsyncVectorEnv"] = vector_stepper(closed_by(stack, envs))
        # dm_env_rpc carries tensors, and no info.
        is_plain = isinstance(sample.observation_space, spaces.Box) and not sample.reset()[1]
        if is_plain and "grpc" in lanes:
            steppers["dm_env_rpc"] = stack.enter_context(dm_env_rpc_stepper(name, count))
        return side_by_side(steppers)


def times(rates, ours, *peers):
    """Our rate over that of the fastest of these peers that was timed."""
    fastest = max((rates[peer] for peer in peers if peer in rates), default=None)
    return fastest and rates[ours] / fastest


def shown(ratio):
    return ratio and f"{ratio:.2f}x"


def table(cases):
    """Prints the rates of each (name, count), and gives each lane's ratio by label."""
    header = ["default lane", *LOCAL_PEERS, "ratio", "gRPC lane", "dm_env_rpc", "ratio"]
    print_row("world steps/s", *header, "in-process", is_header=True)
    results = {}
    for name, count in cases:
        label, rates = name if count == 1 else f"{name}, {count:,} worlds", measure(name, count)
        local, remote = times(rates, "auto", *LOCAL_PEERS), times(rates, "grpc", "dm_env_rpc")
        print_row(
            *(label, rates["auto"], *map(rates.get, LOCAL_PEERS), shown(local)),
            *(rates["grpc"], rates.get("dm_env_rpc"), shown(remote), rates["in-process"]),
        )
        results[label] = local, remote
    return results


def single():
    return table((name, 1) for name in SINGLES)


def vector():
    return table(BATCHES)


def variants():
    """Views in place of copies, frames that the caller reads, and a pool."""
    print_row("world steps/s", "default lane", "PufferLib", "ratio", is_header=True)

    def compare(label, peer, launch, stepper, seconds=SECONDS_A_ROUND):
        with contextlib.ExitStack() as stack:
            theirs = stack.enter_context(peer)
            ours = stepper(closed_by(stack, launch()))
            rates = side_by_side({"PufferLib": theirs, "auto": ours}, seconds)
        print_row(
            label, rates["auto"], rates["PufferLib"], shown(times(rates, "auto", "PufferLib"))
        )

    make = WORLDS["640x480 frames"]
    launch = partial(worldbridge.launch, make, copy=False)
    peer = fastest_pufferlib(make, 1, copy=False)
    compare("640x480 frames, both giving views", peer, launch, env_stepper)
    for name, count in ("640x480 frames", 1), ("84x84 frames", 16):
        make = WORLDS[name]
        launch = (
            partial(worldbridge.launch_vector, num_envs=count) if count > 1 else worldbridge.launch
        )
        label = f"{name}{f', {count} worlds' * (count > 1)}, each stored once by the caller"
        compare(label, fastest_pufferlib(make, count), partial(launch, make), storing_stepper)
    # Uneven worlds take longer rounds, so that each has many resets.
    for name, count, size, seconds in [
        ("uneven worlds", 16, None, 1),
        ("uneven worlds", 16, 8, 1),
        ("CartPole", 64, 32, SECONDS_A_ROUND),
        ("84x84 frames", 16, 8, SECONDS_A_ROUND),
    ]:
        make = WORLDS[name]
        launch = partial(worldbridge.launch_vector, make, count, batch_size=size)
        peer = fastest_pufferlib(make, count, as_pool=bool(size))
        label = f"{name}, {count} " + (f"as a pool of {size} at a time" if size else "in lockstep")
        compare(label, peer, launch, pool_stepper if size else vector_stepper, seconds)


def storing_stepper(env):
    """Copies each observation once, as a rollout buffer does, and as PufferLib's stepper does."""
    actions, count = actions_of(env.action_space), getattr(env, "num_envs", 1)
    env.reset(seed=0)

    def step():
        observation, _, _, truncated, _ = env.step(next(actions))
        observation.copy()
        if truncated is True:
            env.reset()
        return count

    return step


def parallel():
    def dict_stepper(game):
        game.reset(seed=0)
        actions = dict.fromkeys(game.agents, np.int64(1))
        return lambda: bool(game.step(actions))

    print_row("16 agents, steps/s", "default lane", "gRPC lane", "in-process", is_header=True)
    interfaces = {
        "`launch_parallel`": (worldbridge.launch_parallel, dict_stepper, 1),
        "`per_agent=True`": (
            partial(worldbridge.launch_vector, per_agent=True),
            vector_stepper,
            16,
        ),
    }
    for label, (launch, stepper, rows) in interfaces.items():
        with contextlib.ExitStack() as stack:
            envs = [launch(Crowd, lane=lane) for lane in ("auto", "grpc")]
            auto, grpc = (stepper(stack.enter_context(contextlib.closing(env))) for env in envs)
            rates = side_by_side({"auto": auto, "grpc": grpc, "own": dict_stepper(Crowd())})
        print_row(label, rates["auto"] / rows, rates["grpc"] / rows, rates["own"])


def busy():
    """The default lane while other processes keep every core busy."""
    print_row("every core busy, steps/s", "default lane", *LOCAL_PEERS, "ratio", is_header=True)
    loop = [
        sys.executable,
        "-c",
        "import time\nend = time.time() + 300\nwhile time.time() < end: 0",
    ]
    with contextlib.ExitStack() as stack:
        for _ in range(usable_cores()):
            stack.callback(stack.enter_context(subprocess.Popen(loop)).kill)
        for name, count in ("CartPole", 1), ("640x480 frames", 1), ("CartPole", 16):
            rates = measure(name, count, lanes=["auto"])
            ratio = shown(times(rates, "auto", *LOCAL_PEERS))
            label = name if count == 1 else f"{name}, {count} worlds"
            print_row(label, rates["auto"], *map(rates.get, LOCAL_PEERS), ratio)


def main():
    results = single()
    print()
    results |= vector()
    for part in (variants, parallel, busy):
        print()
        part()
    draw(results, Path(__file__).parents[1] / "docs/benchmarks.png")


if __name__ == "__main__":
    main()
