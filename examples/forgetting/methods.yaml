# Plain PPO beside five continual methods, each with its default settings, over five seeds.
env: {id: "examples.forgetting.rooms:Rooms"}
algorithm:
  name: ppo
  params:
    learning_rate: 1.0e-3
    n_steps: 64
    batch_size: 128
    n_epochs: 8
    gamma: 0.9
    ent_coef: 0.01
rollout: {num_envs: 8, window_steps: 256, total_steps: 6144, auto_reset: true}
regime:
  params:
    schedule:
      order: cycle
      regimes:
        - {regime_id: north, duration_steps: 1024, room: 0}
        - {regime_id: west, duration_steps: 1024, room: 1}
        - {regime_id: east, duration_steps: 1024, room: 2}
probes: {steps: 320}
run:
  name: forgetting
  seeds: [0, 1, 2, 3, 4]
  grid:
    algorithm.params.method: [none, ewc, l2_init, shrink_and_perturb, rehearsal, reset]
