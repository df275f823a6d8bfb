"""DiscoveryWorld as a simulator: the authors' engine, made fast, quiet and repeatable."""

from typing import Any


def make_world(**settings: Any) -> Any:
    """A Gymnasium env, or a PettingZoo `ParallelEnv` when `agents` is more than 1.

    The keywords are the fields of `settings.Cases` and `settings.Settings`.
    """
    from worldbridge.protocol.errors import needs_extra
    from worldbridge_servers.discoveryworld.settings import read_settings

    chosen = read_settings(settings)
    with needs_extra("discoveryworld"):
        from worldbridge_servers.discoveryworld.env import DiscoveryWorldEnv
    if chosen.agents == 1:
        return DiscoveryWorldEnv(chosen)
    with needs_extra("multiagent"):
        from worldbridge_servers.discoveryworld.parallel import DiscoveryWorldParallelEnv
    return DiscoveryWorldParallelEnv(chosen)
