"""Two of worldbridge's peers: Gymnasium's AsyncVectorEnv, and dm_env_rpc."""

import contextlib
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from dm_env_rpc.v1 import (
    connection,
    dm_env_adaptor,
    dm_env_rpc_pb2_grpc,
    spec_manager,
    tensor_utils,
)
from dm_env_rpc.v1 import dm_env_rpc_pb2 as pb
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.vector.utils import batch_space

from benchmarks.timing import actions_of
from benchmarks.workloads import WORLDS


def async_vector_env(make, count, shared_memory=True):
    # A plain fork would copy this process's gRPC threads.
    multiprocessing.set_forkserver_preload(
        ["gymnasium.envs.classic_control", "benchmarks.workloads"]
    )
    return AsyncVectorEnv([make] * count, shared_memory=shared_memory, context="forkserver")


def _serve(name, count, host):
    """Serve the worlds over dm_env_rpc until standard input ends."""
    make, batched = WORLDS[name], count > 1
    env = SyncVectorEnv([make] * count) if batched else make()
    env.reset(seed=0)

    def spec(name, dtype, shape):
        data_type = tensor_utils.np_type_to_data_type(np.dtype(dtype))
        return pb.TensorSpec(name=name, dtype=data_type, shape=shape)

    space = env.observation_space
    outputs = {1: spec("obs", space.dtype, space.shape)}
    if batched:  # The protocol has one reward and one state, so a batch uses observations.
        outputs[2] = spec("rewards", np.float64, (count,))
        outputs[3] = spec("terminated", np.bool_, (count,))
        outputs[4] = spec("truncated", np.bool_, (count,))
    else:
        outputs[2] = spec("reward", np.float64, ())
    inputs = {1: spec("action", env.action_space.dtype, env.action_space.shape)}
    specs = pb.ActionObservationSpecs(actions=inputs, observations=outputs)
    action_manager = spec_manager.SpecManager(inputs)
    observation_manager = spec_manager.SpecManager(outputs)

    def step(request, response, running):
        if running:
            action = action_manager.unpack(request.actions)["action"]
            obs, reward, terminated, truncated, _ = env.step(action)
        else:  # The first step of a sequence ignores its actions.
            obs, _ = env.reset()
            reward = np.zeros(count) if batched else 0.0
            terminated = truncated = np.zeros(count, np.bool_) if batched else False
        response.state = pb.RUNNING
        if batched:
            values = {"rewards": reward, "terminated": terminated, "truncated": truncated}
        else:
            values = {"reward": reward}
            if terminated or truncated:
                response.state = pb.TERMINATED if terminated else pb.INTERRUPTED
        packed = observation_manager.pack({"obs": obs, **values})
        for uid in request.requested_observations:
            response.observations[uid].CopyFrom(packed[uid])
        return bool(response.state == pb.RUNNING)

    class Servicer(dm_env_rpc_pb2_grpc.EnvironmentServicer):
        def Process(self, requests, context):
            running = False
            for request in requests:
                response = pb.EnvironmentResponse()
                kind = request.WhichOneof("payload")
                try:
                    if kind == "step":
                        running = step(request.step, response.step, running)
                    elif kind in ("join_world", "reset"):
                        running = False
                        getattr(response, kind).specs.CopyFrom(specs)
                    else:
                        getattr(response, kind).SetInParent()
                except Exception as error:
                    response.error.message = str(error)
                yield response

    server = grpc.server(ThreadPoolExecutor(max_workers=1))
    dm_env_rpc_pb2_grpc.add_EnvironmentServicer_to_server(Servicer(), server)
    port = server.add_insecure_port(f"{host}:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(0).wait()


@contextlib.contextmanager
def dm_env_rpc_stepper(name, count, host="127.0.0.1", prefix=()):
    """`prefix` runs the server where it has the address `host`."""
    space = WORLDS[name]().action_space
    command = [*prefix, sys.executable, "-m", __spec__.name, name, str(count), host]
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
        grpc.insecure_channel(f"{host}:{int(server.stdout.readline())}", options) as channel,
    ):
        env = dm_env_adaptor.join_world(connection.Connection(channel), "world", {})
        source = actions_of(batch_space(space, count) if count > 1 else space)
        env.reset()

        def step():
            # Stepping past the end is dm_env's cheapest reset: one round trip.
            return 0 if env.step({"action": next(source)}).first() else count

        yield step
        env.close()


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
