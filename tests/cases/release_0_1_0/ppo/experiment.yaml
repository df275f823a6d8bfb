env: {launch: operations}
algorithm: {name: ppo, params: {net_arch: [4], n_steps: 8, batch_size: 8, n_epochs: 1}}
rollout: {total_steps: 20, window_steps: 8, num_envs: 2}
regime:
  params:
    schedule:
      regimes:
        - {regime_id: calm, duration_steps: 12, demand: 1.0}
        - {regime_id: busy, duration_steps: 12, demand: 2.0}
run: {name: ppo}
