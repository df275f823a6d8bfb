"""`worldbridge godot watch`: a trained policy, playing in a window."""

import contextlib
import math
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

import worldbridge
from worldbridge.protocol.errors import InvalidInput, SimulatorDied
from worldbridge.train import load_policy
from worldbridge_servers.godot.project import Project


def watch_run(run: Path, project: Project, scene: str | None, episodes: int | None) -> None:
    """Play until the window is closed, or for so many episodes."""
    policy = load_policy(run)
    trained_with = policy.config["env"].get("kwargs") or {}
    # A checkpoint never chooses code, so its other settings, such as `godot`, are left out.
    settings = {"scene": scene or trained_with.get("scene"), "observe": trained_with.get("observe")}
    envs = worldbridge.launch_vector(
        f"godot:{project.folder}", per_agent=True, window=True, kwargs=settings
    )
    with contextlib.closing(envs):
        spaces = envs.single_observation_space, envs.single_action_space
        if spaces != (policy.observation_space, policy.action_space):
            raise InvalidInput(
                f"{run} maps {policy.observation_space} to {policy.action_space}, but the scene "
                f"now has {spaces[0]} and {spaces[1]}. Train it again."
            )
        returns, played = np.zeros(envs.num_envs), 0
        observations, _ = envs.reset()
        while played < (episodes or math.inf):
            actions = [policy.act(each) for each in iterate(envs.observation_space, observations)]
            empty: Any = create_empty_array(spaces[1], envs.num_envs)
            batch = concatenate(spaces[1], actions, empty)
            try:
                observations, rewards, terminated, truncated, _ = envs.step(batch)
            except SimulatorDied as ending:
                if "exited with code 0" in str(ending):
                    return
                raise
            returns += rewards
            for row in np.flatnonzero(terminated | truncated):
                played += 1
                print(f"episode {played}: return {returns[row]:.3f}", flush=True)
                returns[row] = 0
