"""Opening a remote env again: for a copy, a pickle, or `gymnasium.make` on its spec."""

import dataclasses
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gymnasium.envs.registration import EnvSpec, WrapperSpec
from gymnasium.error import Error

from worldbridge.protocol.descriptions import SPEC_FIELDS
from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.values import same
from worldbridge.worlds.pickling import pickled

_KEPT_APART = "(kept apart)"
_tokens: dict[str, str] = {}
"""By address. They stay in this process, so that no spec or pickle holds one."""


@dataclass(frozen=True)
class Reopen:
    """A call of `launch`, `connect` or one of their kin, to be made again."""

    function: Callable[..., Any]
    target: Any
    options: dict[str, Any] = field(repr=False)
    fixed: dict[str, Any] = field(default_factory=dict, repr=False)
    """Keywords that a call may repeat, since the world has them already."""

    @classmethod
    def of(cls, function: Callable[..., Any], target: Any, options: dict[str, Any]) -> "Reopen":
        if function.__name__.startswith("connect") and options.get("token"):
            _tokens[str(target)] = options["token"]
            options = options | {"token": _KEPT_APART}
        return cls(function, target, options)

    def keywords(self) -> dict[str, Any]:
        has_token = self.options.get("token") == _KEPT_APART
        return self.options | ({"token": _tokens.get(str(self.target))} if has_token else {})

    def __call__(self, **keywords: Any) -> Any:
        options = self.keywords()
        for name, value in keywords.items():
            if name == "render_mode":
                options[name] = value
            elif name not in self.fixed or not same(value, self.fixed[name]):
                raise InvalidInput(
                    f"this spec opens a remote world again, and cannot change its {name!r}. Use "
                    "launch, or configure."
                )
        return self.function(self.target, **options)

    def __deepcopy__(self, memo: object) -> "Reopen":
        return self

    def __reduce__(self) -> Any:
        return _unpickled, (pickled(list(vars(self).values())),)


def _unpickled(data: bytes) -> Reopen:
    return Reopen(*pickle.loads(data))  # From the caller's own pickle.


def make_spec(described: Any, reopen: Reopen | None, is_ours: bool) -> EnvSpec | None:
    """The spec that a worker described.

    Args:
        described: From `describe_spec`.
        reopen: What `gymnasium.make` is to call, unless the world can be made in this process.
        is_ours: We launched it with this interpreter. No other server chooses what is imported.
    """
    if described is None:
        return None
    try:
        fields = {name: described[name] for name in SPEC_FIELDS} | {"kwargs": described["kwargs"]}
        if is_ours and "to_make" in described:
            wrappers = tuple(WrapperSpec(*each) for each in described["wrappers"])
            return EnvSpec(**fields, **described["to_make"], additional_wrappers=wrappers)
        entry = reopen and dataclasses.replace(reopen, fixed=dict(described["kwargs"]))
        return EnvSpec(**fields, entry_point=entry, order_enforce=False, disable_env_checker=True)
    except (KeyError, TypeError, ValueError, Error):
        raise ProtocolError("a description's spec is malformed") from None


def without_token(spec: EnvSpec, reopen: Reopen | None) -> EnvSpec:
    """The spec that `gymnasium.make` gives an env of `worldbridge/Remote-v0`, less its token."""
    if not spec.kwargs.get("token"):
        return spec
    kwargs = {name: value for name, value in spec.kwargs.items() if name != "token"}
    entry = reopen and dataclasses.replace(reopen, fixed=kwargs)
    return dataclasses.replace(spec, kwargs=kwargs, entry_point=entry)
