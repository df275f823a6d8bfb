# Three MiniGrid tasks, one after another, with PPO's default settings. It needs `pip install minigrid`.
env:
  id: minigrid:MiniGrid-DoorKey-5x5-v0
  wrappers: [minigrid.wrappers:OneHotPartialObsWrapper, minigrid.wrappers:ImgObsWrapper]
algorithm: ppo
rollout: {num_envs: 8, total_steps: 18432, window_steps: 256, auto_reset: true}
regime:
  params:
    schedule:
      regimes:
        - {regime_id: door, duration_steps: 6144, simulator: "minigrid:MiniGrid-DoorKey-5x5-v0"}
        - {regime_id: lava, duration_steps: 6144, simulator: "minigrid:MiniGrid-LavaGapS5-v0"}
        - {regime_id: empty, duration_steps: 6144, simulator: "minigrid:MiniGrid-Empty-Random-6x6-v0"}
probes: {every: 2048}
run: {name: minigrid}
