"""How long it takes to start and to notice a death, and what an idle session costs."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import time

import psutil

import worldbridge
from benchmarks.timing import print_row

IDLE_SECONDS = 5
COMMANDS = {
    "`worldbridge --help`": ["-m", "worldbridge", "--help"],
    '`launch("CartPole-v1")`, from a new interpreter to its first observation and out again': [
        *("-c", "import worldbridge; worldbridge.launch('CartPole-v1').reset()")
    ],
    "the same with `launch_vector` and 64 worlds": [
        *("-c", "import worldbridge; worldbridge.launch_vector('CartPole-v1', 64).reset()")
    ],
    "the same with `gymnasium.make`, in-process": [
        *("-c", "import gymnasium; gymnasium.make('CartPole-v1').reset()")
    ],
}


def seconds_to_run(arguments):
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def seconds_to_notice_death(lane):
    with worldbridge.launch("CartPole-v1", lane=lane) as env:
        env.reset()
        family = psutil.Process().children(recursive=True)
        (worker,) = (each for each in family if "worldbridge.server.worker" in each.cmdline())
        began = time.perf_counter()
        os.kill(worker.pid, signal.SIGKILL)
        with contextlib.suppress(worldbridge.SimulatorDied):
            while True:
                env.reset()
        return time.perf_counter() - began


def idle_share(env):
    """The share of a core that the client, the server and the workers use between them."""
    with contextlib.closing(env):
        env.reset()
        env.step(env.action_space.sample())
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        time.sleep(1)
        before = sum(sum(each.cpu_times()[:2]) for each in family)
        time.sleep(IDLE_SECONDS)
        return (sum(sum(each.cpu_times()[:2]) for each in family) - before) / IDLE_SECONDS


def main():
    print_row("what", "measured", is_header=True)
    for label, arguments in COMMANDS.items():
        print_row(label, f"{statistics.median(seconds_to_run(arguments) for _ in range(5)):.2f} s")
    for lane in ("local", "grpc"):
        seconds = max(seconds_to_notice_death(lane) for _ in range(3))
        print_row(
            f"from `kill -9` of the worker to `SimulatorDied`, {lane} lane", f"{seconds:.3f} s"
        )
    share = idle_share(worldbridge.launch("CartPole-v1"))
    print_row("an idle session, all its processes", f"{share:.1%} of a core")
    share = idle_share(worldbridge.launch_vector("CartPole-v1", 64))
    print_row("an idle batch of 64 worlds", f"{share:.1%} of a core")


if __name__ == "__main__":
    main()
