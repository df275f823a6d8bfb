# A Hopper whose physics shifts and drifts in mid-episode. It needs `pip install "gymnasium[mujoco]"`.
env: {launch: Hopper-v5}
algorithm: ppo
rollout: {num_envs: 8, total_steps: 100000, window_steps: 1024, auto_reset: true}
regime:
  params:
    schedule:
      regimes:
        - {regime_id: earth, duration_steps: 40000}
        - {regime_id: mars, duration_steps: 15000, gravity: 3.71}
        - {regime_id: loaded, duration_steps: 15000, mass: {ramp: [1.0, 1.5]}}
        - {regime_id: icy, duration_steps: 15000, friction: 0.3}
        - {regime_id: stiff, duration_steps: 15000, damping: {sine: [1.0, 5.0], period: 5000}}
probes: {episodes: 10}
run: {name: mujoco}
