# PPO on three tasks at once, in a new world each episode, probed on worlds that it never trains on.
env:
  id: discoveryworld
  kwargs:
    scenario: [&place "Small Skills: Pick and Place Test", Plant Nutrients, Archaeology Dating]
    world_seeds: [1, 1000]
    observations: notebook
    actions: notebook_menu
algorithm:
  name: ppo
  params:
    memory: lstm
    net_arch: [128]
    normalize_observations: false
    n_steps: 64
    batch_size: 256
    n_epochs: 4
    gamma: 0.93
    gae_lambda: 0.9
    ent_coef: 0.01
    learning_rate: 0.001
    final_learning_rate: 0.0001
rollout: {num_envs: 16, total_steps: 24576, window_steps: 1024, auto_reset: true}
probes:
  episodes: 200
  regimes:
    - {regime_id: place, scenario: [*place]}
    - {regime_id: nutrients, scenario: [Plant Nutrients]}
    - {regime_id: archaeology, scenario: [Archaeology Dating]}
    - {regime_id: place_held_out, scenario: [*place], world_seeds: &unseen [1000001, 2000000]}
    - {regime_id: nutrients_held_out, scenario: [Plant Nutrients], world_seeds: *unseen}
    - {regime_id: archaeology_held_out, scenario: [Archaeology Dating], world_seeds: *unseen}
run: {name: discoveryworld-ppo, seed: 0}
