"""What a server offers, asked without a session."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError

from worldbridge.client.episodes import Agents
from worldbridge.client.options import DEFAULT_TIMEOUT
from worldbridge.client.worlds import read_map
from worldbridge.protocol.errors import ProtocolError, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.transport.channels import SERVICE
from worldbridge.transport.grpc_stream import Endpoint


def ask_description(endpoint: Endpoint, timeout: float = DEFAULT_TIMEOUT) -> pb.Description:
    channel, metadata = endpoint.open_channel()
    with channel:
        describe: Any = channel.unary_unary(f"/{SERVICE}/Describe")
        try:
            return pb.Description.FromString(describe(b"", timeout, metadata))
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                raise SimulatorError(error.details() or "") from None
            raise endpoint.explain(error, was_connected=False) from None
        except DecodeError:
            raise ProtocolError("the description is not a message of the schema") from None


def summarize(description: pb.Description) -> list[tuple[str, str]]:
    """A description as labelled lines."""
    agents = Agents(description)
    lines = [("simulator", description.name), ("software", description.software)]
    groups: dict[tuple[Any, Any], list[str]] = {}
    for name, *layouts in zip(
        agents.names, agents.observation_layouts, agents.action_layouts, strict=True
    ):
        groups.setdefault((layouts[0], layouts[1]), []).append(name)
    for (observations, actions), names in groups.items():
        if description.multi_agent:
            lines.append(("agents", ", ".join(names)))
        lines += [("observations", str(observations.space)), ("actions", str(actions.space))]
    parameters = [f"{name}={value!r}" for name, value in read_map(description.parameters).items()]
    return [
        *lines,
        ("parameters", ", ".join(parameters) or "none"),
        ("data", ", ".join(description.data_keys) or "none"),
        ("render modes", ", ".join(description.render_modes) or "none"),
        ("state", "can be saved and restored" if description.has_state else "none"),
    ]
