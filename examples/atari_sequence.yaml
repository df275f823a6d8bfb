# Three Atari games from pixels, one after another, with 2 million steps of each. It needs
# `pip install ale-py opencv-python-headless`, and a GPU if it is to take hours and not days.
env:
  launch: ale_py:ALE/Pong-v5
  # The games must share their spaces, so each gets all 18 actions. The wrapper skips the frames.
  kwargs: {full_action_space: true, frameskip: 1}
  wrappers:
    - gymnasium.wrappers:AtariPreprocessing
    - {name: gymnasium.wrappers:FrameStackObservation, kwargs: {stack_size: 4}}
    - {name: gymnasium.wrappers:ClipReward, kwargs: {min_reward: -1, max_reward: 1}}
algorithm:
  name: ppo
  params:
    learning_rate: 2.5e-4
    n_steps: 128
    batch_size: 256
    n_epochs: 4
    clip_range: 0.1
    ent_coef: 0.01
    normalize_rewards: false
rollout: {num_envs: 8, total_steps: 750000, window_steps: 1024, auto_reset: true}
regime:
  params:
    schedule:
      regimes:
        - {regime_id: pong, duration_steps: 250000, simulator: "ale_py:ALE/Pong-v5"}
        - {regime_id: breakout, duration_steps: 250000, simulator: "ale_py:ALE/Breakout-v5"}
        - {regime_id: invaders, duration_steps: 250000, simulator: "ale_py:ALE/SpaceInvaders-v5"}
probes: {every: 62500}
run: {name: atari}
