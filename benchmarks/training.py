"""What the bridge gains in training: one PPO run from end to end, on three kinds of batch."""

import contextlib
import statistics
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import worldbridge
from benchmarks.timing import print_row
from benchmarks.workloads import WORLDS
from worldbridge.train.learners import SB3VecEnv

COUNT = 16
ROUNDS = 3
CASES = {"CartPole": 32_768, "2 ms steps": 2_048}
BATCHES = {
    "worldbridge": lambda make: SB3VecEnv(
        worldbridge.launch_vector(make, COUNT, autoreset_mode="SameStep")
    ),
    "SubprocVecEnv": lambda make: SubprocVecEnv([make] * COUNT),
    "DummyVecEnv": lambda make: DummyVecEnv([make] * COUNT),
}


def steps_a_second(env, steps):
    model = PPO("MlpPolicy", env, n_steps=128, batch_size=512, n_epochs=4, seed=0)
    began = time.perf_counter()
    model.learn(steps)
    return steps / (time.perf_counter() - began)


def main():
    torch.set_num_threads(1)
    print_row(f"PPO on {COUNT} worlds, steps/s", *BATCHES, "ratio", is_header=True)
    for name, steps in CASES.items():
        with contextlib.ExitStack() as stack:
            envs = [
                stack.enter_context(contextlib.closing(batch(WORLDS[name])))
                for batch in BATCHES.values()
            ]
            rounds = [[steps_a_second(env, steps) for env in envs] for _ in range(ROUNDS)]
        rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
        print_row(name, *rates, f"{rates[0] / max(rates[1:]):.2f}x")


if __name__ == "__main__":
    main()
