"""The base of the wrappers that take an env or a vector env."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper

from worldbridge.continual.batch import Batch
from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.interface import layers

if TYPE_CHECKING:
    _Base = gym.Wrapper[Any, Any, Any, Any]
else:
    _Base = object


class BatchWrapper(_Base):
    """A `gymnasium.Wrapper` around an env, and a `VectorWrapper` around a vector env.

    A subclass is written once, in terms of `self.batch`.

    Args:
        env: Either kind of env.
        keys: Those of `info` that the subclass reads.
    """

    ForEnv: ClassVar[type]
    ForVectorEnv: ClassVar[type]
    env: Any

    def __init_subclass__(cls, is_variant: bool = False) -> None:
        super().__init_subclass__()
        bases = {} if is_variant else {"ForEnv": gym.Wrapper, "ForVectorEnv": VectorWrapper}
        for name, base in bases.items():
            # Named so that pickle, and Gymnasium's specs, can find it again.
            names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.{name}"}
            setattr(cls, name, type(cls.__name__, (cls, base), names, is_variant=True))

    def __new__(cls, env: Any = None, *_: Any, **__: Any) -> Self:
        if not issubclass(cls, gym.Wrapper | VectorWrapper):
            cls = cls.ForVectorEnv if isinstance(env, VectorEnv) else cls.ForEnv
        return object.__new__(cls)

    def __init__(self, env: Any, keys: Sequence[str]) -> None:
        kind: Any = VectorWrapper if isinstance(self, VectorWrapper) else gym.Wrapper
        kind.__init__(self, env)
        self.batch = Batch.of(env, keys)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        return self.batch.reset(seed=seed, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> Any:
        self.close()


def require_unrecorded(env: Any, wrapper: str) -> None:
    """Refuse an env whose trace would miss what `wrapper` is about to change."""
    for layer in layers(env):
        if hasattr(type(layer), "writes_trace"):
            raise InvalidInput(
                f"this env is already Recorded, so its trace would miss what {wrapper} changes. "
                f"Put Recorded outermost: Recorded({wrapper}(env, ...), path)."
            )
    for world in layer.envs if isinstance(layer, SyncVectorEnv) else ():
        require_unrecorded(world, wrapper)
