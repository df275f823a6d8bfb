"""What a step costs between two network namespaces: 100 Mbit/s, with 5 ms of delay each way."""

import contextlib
import statistics
import subprocess
import sys
import time

import worldbridge
from benchmarks.peers import dm_env_rpc_stepper
from benchmarks.timing import pool_stepper, print_row, side_by_side, vector_stepper
from tests import network
from tests.processes import served

DELAY, BITS_A_SECOND = 0.005, 100e6


def main():
    if not network.is_available():
        print("Left out: it needs root, iproute2 and /dev/net/tun.")
        return
    with network.Network(DELAY, BITS_A_SECOND) as net:
        subprocess.run([*net.client, sys.executable, "-m", __spec__.name, *net.server], check=True)


def run_client(server_prefix):
    def serving(world):
        listen = f"{network.SERVER_HOST}:0"
        return served(world, "--insecure", listen=listen, prefix=server_prefix)

    with serving("CartPole-v1") as (_, address):
        time_steps(address)
    print()
    with serving("ale_py:ALE/Breakout-v5") as (_, address):
        time_frames(address, server_prefix)


def time_frames(address, server_prefix):
    with contextlib.ExitStack() as stack:

        def connected(**options):
            envs = worldbridge.connect_vector(address, 16, **options)
            return stack.enter_context(contextlib.closing(envs))

        peer = dm_env_rpc_stepper("Breakout", 16, network.SERVER_HOST, server_prefix)
        steppers = {
            "dm_env_rpc": stack.enter_context(peer),
            "worldbridge": vector_stepper(connected()),
            "as a pool of 8 at a time": pool_stepper(connected(batch_size=8)),
            "with `compression=False`": vector_stepper(connected(compression=False)),
        }
        rates = side_by_side(steppers, seconds=0.6)
    print_row("16 Breakouts", "world steps/s", "ratio", is_header=True)
    for label, rate in rates.items():
        print_row(label, rate, f"{rate / rates['dm_env_rpc']:.2f}x")


def time_steps(address):
    modes = ("NextStep", "SameStep")
    print_row("CartPoles, 10 ms round trip", "next-step autoreset", "same-step", is_header=True)
    for count in (1, 64, 256):
        print_row(count, *(f"{1000 * seconds_a_step(address, count, m):.1f} ms" for m in modes))


def seconds_a_step(address, count, mode):
    with contextlib.closing(
        worldbridge.connect_vector(address, count, autoreset_mode=mode)
    ) as envs:
        envs.reset(seed=0)
        durations = []
        for _ in range(100):
            actions, began = envs.action_space.sample(), time.perf_counter()
            envs.step(actions)
            durations.append(time.perf_counter() - began)
    return statistics.mean(durations)


if __name__ == "__main__":
    run_client(sys.argv[1:]) if sys.argv[1:] else main()
