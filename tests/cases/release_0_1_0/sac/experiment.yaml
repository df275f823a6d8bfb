env: {id: Pendulum-v1, wrappers: ["gymnasium.wrappers:FlattenObservation"]}
algorithm: {name: sac, params: {net_arch: [4], learning_starts: 8, batch_size: 4, buffer_size: 64}}
rollout: {total_steps: 20, window_steps: 8, auto_reset: true}
run: {name: sac}
