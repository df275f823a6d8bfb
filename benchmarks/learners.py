"""Whole runs of `worldbridge run` beside Stable-Baselines3: how fast, and how well per step.

    python -m benchmarks.learners [learning] [WORK ...]

Each run is a process of its own, timed from its start to its exit.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

ROUNDS = 3
SEEDS = range(5)
BATCHES = ("DummyVecEnv", "SubprocVecEnv")


@dataclass(frozen=True)
class Work:
    world: str
    algorithm: str
    worlds: int
    steps: int
    """Over all the worlds."""
    params: dict = field(default_factory=dict)
    wrappers: tuple = ()


WORK = {
    "ppo-cartpole": Work("CartPole-v1", "ppo", 1, 65_536),
    "ppo-16-cartpoles": Work(
        "CartPole-v1", "ppo", 16, 524_288, {"n_steps": 128, "batch_size": 512, "n_epochs": 4}
    ),
    "dqn-cartpole": Work("CartPole-v1", "dqn", 1, 65_536, {"target_update_interval": 1000}),
    "ppo-8-hoppers": Work("Hopper-v5", "ppo", 8, 98_304, {"n_steps": 256}),
    "ppo-8-minigrids": Work(
        "minigrid:MiniGrid-Empty-Random-6x6-v0",
        "ppo",
        8,
        65_536,
        {"n_steps": 256},
        ("minigrid.wrappers:ImgObsWrapper", "gymnasium.wrappers:FlattenObservation"),
    ),
}


def with_worldbridge(name: str, seed: int) -> tuple[float, float]:
    """The seconds that a run takes, and the mean return of all its episodes."""
    work = WORK[name]
    document = {
        "env": {"launch": work.world, "wrappers": work.wrappers},
        "algorithm": {"name": work.algorithm, "params": work.params},
        "rollout": {
            "num_envs": work.worlds,
            "total_steps": work.steps // work.worlds,
            "auto_reset": True,
        },
        "run": {"seed": seed, "trace_path": "trace.jsonl"},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.yaml").write_text(json.dumps(document))
        seconds, _ = timed("-m", "worldbridge", "run", "--config", "run.yaml", cwd=folder)
        [trace] = Path(folder).rglob("trace.jsonl")
        running, returns = [0.0] * work.worlds, []
        for line in map(json.loads, trace.read_text().splitlines()[1:]):
            if "event" not in line:
                world = line.get("env", 0)
                running[world] += line["reward"]
                if line.get("terminated") or line.get("truncated"):
                    returns.append(running[world])
                    running[world] = 0.0
    return seconds, statistics.fmean(returns)


def with_peer(name: str, seed: int, batch: str, normalized: bool = False) -> tuple[float, float]:
    arguments = json.dumps([name, seed, batch, normalized])
    seconds, output = timed("-m", "benchmarks.learners", "peer", arguments)
    return seconds, float(output.split()[-1])


def train_peer(name: str, seed: int, batch: str, normalized: bool) -> None:
    import gymnasium as gym
    import stable_baselines3
    import torch
    from stable_baselines3.common import vec_env

    work = WORK[name]

    def make():
        env = gym.make(work.world)
        for wrapper in work.wrappers:
            env = resolve_name(wrapper)(env)
        return env

    torch.set_num_threads(1)  # Its fastest setting for networks of this size.
    env = vec_env.VecMonitor(getattr(vec_env, batch)([make] * work.worlds))
    env = vec_env.VecNormalize(env) if normalized else env
    params = work.params | {"stats_window_size": work.steps}
    if work.algorithm == "dqn":
        params |= {"buffer_size": 100_000, "exploration_fraction": 10_000 / work.steps}
    kind = getattr(stable_baselines3, work.algorithm.upper())
    model = kind("MlpPolicy", env, seed=seed, device="cpu", **params).learn(work.steps)
    env.close()
    print(statistics.fmean(episode["r"] for episode in model.ep_info_buffer))


def timed(*arguments: str, cwd: str | None = None) -> tuple[float, str]:
    began = time.perf_counter()
    output = subprocess.check_output([sys.executable, *arguments], cwd=cwd, text=True)
    return time.perf_counter() - began, output


def speed(names: list[str]) -> None:
    from benchmarks.timing import print_row

    print_row("steps/s of a whole run", "worldbridge", "SB3", "on", "ratio", is_header=True)
    for name in names:
        # One world gains nothing from a process. Only the first round's winner is run again.
        batches = BATCHES[: WORK[name].worlds]
        first, batch = min((with_peer(name, 0, each)[0], each) for each in batches)
        ours, theirs = [with_worldbridge(name, 0)[0]], [first]
        for seed in range(1, ROUNDS):
            theirs.append(with_peer(name, seed, batch)[0])
            ours.append(with_worldbridge(name, seed)[0])
        rates = [WORK[name].steps / statistics.median(each) for each in (ours, theirs)]
        print_row(name, *rates, batch, f"{rates[0] / rates[1]:.2f}x")


def learning(names: list[str]) -> None:
    from benchmarks.timing import print_row

    def summary(runs: list) -> str:
        returns = [run.result()[1] for run in runs]
        return f"{statistics.fmean(returns):.3g} ± {statistics.stdev(returns):.2g}"

    print_row("mean return in training", "worldbridge", "SB3", "with VecNormalize", is_header=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name in names:
            ours = [pool.submit(with_worldbridge, name, seed) for seed in SEEDS]
            theirs = [
                [pool.submit(with_peer, name, seed, BATCHES[0], normalized) for seed in SEEDS]
                for normalized in (False, True)[: 1 + (WORK[name].algorithm == "ppo")]
            ]
            print_row(name, *map(summary, [ours, *theirs]))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["peer", arguments]:
            train_peer(*json.loads(arguments))
        case ["learning", *chosen]:
            learning(chosen or list(WORK))
        case chosen:
            speed(chosen or list(WORK))
