"""Whole runs on one CPU thread and on a GPU, from which `device: auto` has its rule.

python -m benchmarks.devices
"""

import json
import tempfile
from pathlib import Path

import torch

from benchmarks.timing import print_row
from worldbridge.train import ExperimentConfig, run_experiment

ATARI = ExperimentConfig.from_file(Path(__file__).parents[1] / "examples/atari_sequence.yaml")
CARTPOLE, PENDULUM = {"launch": "CartPole-v1"}, {"launch": "Pendulum-v1"}
# The env, the algorithm, its params, the number of worlds, and the steps in each.
WORK = {
    "PPO, 64x64": (CARTPOLE, "ppo", {}, 8, 2048),
    "PPO, 256x256": (CARTPOLE, "ppo", {"net_arch": [256, 256]}, 8, 2048),
    "PPO, 512x512": (CARTPOLE, "ppo", {"net_arch": [512, 512]}, 8, 1024),
    "PPO with memory": (CARTPOLE, "ppo", {"memory": "lstm"}, 8, 512),
    "DQN, 512x512": (CARTPOLE, "dqn", {"net_arch": [512, 512]}, 1, 8192),
    "SAC, 256x256": (PENDULUM, "sac", {}, 1, 1024),
    "PPO on Pong's pixels": (ATARI.env.model_dump(), "ppo", ATARI.algorithm.params, 8, 512),
}


def steps_a_second(env, name, params, worlds, steps):
    document = {
        "env": env,
        "algorithm": {"name": name, "params": params},
        "rollout": {"num_envs": worlds, "total_steps": steps, "auto_reset": True},
    }
    with tempfile.TemporaryDirectory() as folder:
        result = run_experiment(ExperimentConfig.from_yaml(json.dumps(document)), folder)
    return worlds * steps / result.seconds


def main():
    if not torch.cuda.is_available():
        print("There is no GPU here.")
        return
    steps_a_second(CARTPOLE, "ppo", {"device": "cuda", "n_steps": 2}, 1, 2)  # Starts CUDA.
    print_row("steps/s", "cpu", torch.cuda.get_device_name(), is_header=True)
    for label, (env, name, params, *size) in WORK.items():
        rates = [steps_a_second(env, name, params | {"device": d}, *size) for d in ("cpu", "cuda")]
        print_row(label, *rates)


if __name__ == "__main__":
    main()
