"""A learner's state on disk: MessagePack and .npy files, so that reading it runs no code."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.values import decode_value, encode_value

FORMAT = 2
FILE_NAME = "state.msgpack"
# A larger array gets a file of its own, which spares copies of a replay buffer of gigabytes.
# In the state, the file's number then stands in for it, as the only kind of bytes there.
LARGEST_INLINE_BYTES = 2**20


def write_state(folder: Path, state: dict[str, Any]) -> None:
    numbers = itertools.count()

    def store(value: Any) -> Any:
        array = value.numpy(force=True) if isinstance(value, torch.Tensor) else value
        if array.nbytes <= LARGEST_INLINE_BYTES:
            return array
        number = next(numbers)
        np.save(folder / f"{number}.npy", array, allow_pickle=False)
        return b"%d" % number

    stored = _convert(state, (torch.Tensor, np.ndarray), store)
    (folder / FILE_NAME).write_bytes(encode_value({"format": FORMAT, **stored}))


def read_state(folder: Path) -> dict[str, Any]:
    """What `write_state` was given, with arrays in place of tensors."""
    try:
        state = decode_value((folder / FILE_NAME).read_bytes())
        if (found := state.get("format") if isinstance(state, dict) else None) in (1, FORMAT):
            return dict(_convert(state, bytes, lambda n: np.load(folder / f"{int(n)}.npy")))
    except (OSError, EOFError, ValueError, ProtocolError) as error:
        raise InvalidInput(f"the saved learner cannot be read: {error}.") from None
    raise InvalidInput(
        f"the saved learner is in format {found}, and this worldbridge reads up to {FORMAT}. "
        "Use the version of worldbridge that wrote it."
    )


def to_tensors(tree: Any) -> Any:
    return _convert(tree, np.ndarray, torch.from_numpy)


def _convert(tree: Any, kind: type | tuple[type, ...], convert: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _convert(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(_convert(value, kind, convert) for value in tree)
    return convert(tree) if isinstance(tree, kind) else tree
