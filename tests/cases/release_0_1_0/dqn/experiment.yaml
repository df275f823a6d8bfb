env: {id: operations}
algorithm: {name: dqn, params: {net_arch: [4], learning_starts: 8, batch_size: 4, buffer_size: 64}}
rollout: {total_steps: 20, window_steps: 8}
run: {name: dqn}
