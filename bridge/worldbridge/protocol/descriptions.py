"""What a Python env says of itself beyond the schema: its spec, and its spaces' generators."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gymnasium import Space, spaces
from gymnasium.envs.registration import EnvSpec

from worldbridge.protocol.values import is_value

SPEC_FIELDS = ("id", "reward_threshold", "nondeterministic", "max_episode_steps")
_TO_MAKE = ("entry_point", "order_enforce", "disable_env_checker", "vector_entry_point")


def subspaces(space: Space[Any]) -> Iterator[Space[Any]]:
    """A space, and then every space within it."""
    yield space
    inner: Any = ()
    if isinstance(space, spaces.Dict):
        inner = space.values()
    elif isinstance(space, spaces.Tuple | spaces.OneOf):
        inner = space.spaces
    elif isinstance(space, spaces.Sequence):
        inner = [space.feature_space]
    elif isinstance(space, spaces.Graph):
        inner = [each for each in (space.node_space, space.edge_space) if each is not None]
    for each in inner:
        yield from subspaces(each)


def generators_in(pairs: Sequence[Sequence[Space[Any]]]) -> list[Any]:
    """The generator of each space within these, or None for one that has made none yet."""
    return [part._np_random for pair in pairs for space in pair for part in subspaces(space)]


def give_generators(pairs: Sequence[Sequence[Space[Any]]], generators: Sequence[Any]) -> None:
    """Hand out what `generators_in` gave for like spaces. None leaves a space's own."""
    parts = (part for pair in pairs for space in pair for part in subspaces(space))
    for part, generator in zip(parts, generators, strict=False):
        if generator is not None:
            part._np_random = generator


def describe_spec(spec: EnvSpec | None, offers: Callable[[str], bool] | None) -> Any:
    """An env's spec as a value.

    Args:
        spec: The env's.
        offers: On a shared server, which keywords a client may see. It then gets no entry point.
    """
    if not isinstance(spec, EnvSpec):
        return None
    kwargs = {
        name: value
        for name, value in spec.kwargs.items()
        if is_value(value, python=True)
        and (offers is None or offers(name) or name == "render_mode")
    }
    described = {name: getattr(spec, name) for name in SPEC_FIELDS} | {"kwargs": kwargs}
    entry = spec.entry_point
    if offers is None and isinstance(entry, str) and len(kwargs) == len(spec.kwargs):
        described["to_make"] = {
            name: value for name in _TO_MAKE if not callable(value := getattr(spec, name))
        }
        described["wrappers"] = [
            (each.name, each.entry_point, each.kwargs if is_value(each.kwargs, True) else None)
            for each in spec.additional_wrappers
        ]
    return described
