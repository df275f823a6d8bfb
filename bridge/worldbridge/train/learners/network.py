"""Runs the modules of a Stable-Baselines3 policy forward and backward, with arrays in and out."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import Tensor, nn

from worldbridge.train.learners.inputs import MASK, MEMORY, Inputs

Array = NDArray[Any]


@dataclass(frozen=True)
class Modules:
    """The parts of a policy. Its actor and its critic both start from the extractor's features."""

    space: spaces.Space[Any]
    extractor: nn.Module
    actor: Sequence[nn.Module]
    critic: Sequence[nn.Module] = ()
    log_std: Tensor | None = None
    """Follows the actor's means in every row of the outputs."""
    lstms: Sequence[nn.LSTM] = ()
    """One before the actor and one before the critic, or none."""


class Result(NamedTuple):
    """What a network gives for a batch of inputs."""

    outputs: Array
    """For a `Distribution`."""
    values: Any
    """The critic's, or None without one."""
    memory: Any
    """The recurrent state after these inputs, or None without one."""


class Pass(NamedTuple):
    """A result that can be learned from."""

    outputs: Array
    values: Any
    backward: Callable[..., None]
    """Given a loss's gradient by the outputs, and perhaps by the values, adds to the weights'."""


class Network:
    """Runs any modules, in torch, on the device that they are on."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.device = next(modules.actor[-1].parameters()).device
        self.memory_size = sum(2 * lstm.hidden_size for lstm in modules.lstms)
        modules.extractor.eval()

    def run(self, inputs: Inputs) -> Result:
        """The result for independent rows."""
        with torch.no_grad():
            outputs, values, memory, _ = self._forward(inputs, None)
        return Result(*map(_to_array, (outputs, values, memory)))

    def differentiate(
        self, inputs: Inputs, *, training: bool, starts: NDArray[np.bool_] | None = None
    ) -> Pass:
        """A pass for learning.

        Args:
            inputs: The rows.
            training: Whether dropout and batch normalisation are to act as in training.
            starts: For memory: a row where this is false follows the row before it in time.
        """
        extractor = self.modules.extractor
        with torch.enable_grad(), ExitStack() as restoring:
            restoring.callback(extractor.train, extractor.training)
            extractor.train(training)
            if not training and any(isinstance(each, nn.RNNBase) for each in extractor.modules()):
                # cuDNN differentiates an RNN only in training mode.
                restoring.enter_context(torch.backends.cudnn.flags(enabled=False))
            outputs, values, _, _ = self._forward(inputs, starts)

        def backward(*gradients: Array) -> None:
            tensors = [self._tensor(each).float() for each in gradients]
            torch.autograd.backward([outputs, values][: len(tensors)], tensors)

        return Pass(_to_array(outputs), _to_array(values), backward)

    def last_hidden(self, inputs: Inputs) -> Array:
        """What the actor's output layer is given."""
        with torch.no_grad():
            hidden: Array = _to_array(self._forward(inputs, None)[3])
        return hidden

    def upload(self, inputs: Inputs) -> Inputs:
        """`inputs` where the network is, for one that is to pass over them several times."""
        return {key: rows if key == MASK else self._tensor(rows) for key, rows in inputs.items()}

    def observations(self, inputs: Inputs) -> Any:
        """The observations alone, as Stable-Baselines3 takes them."""
        parts = {k: self._tensor(rows) for k, rows in inputs.items() if k not in (MASK, MEMORY)}
        return parts if isinstance(self.modules.space, spaces.Dict) else parts.popitem()[1]

    def _forward(self, inputs: Inputs, starts: NDArray[np.bool_] | None) -> tuple[Any, ...]:
        modules = self.modules
        features = modules.extractor(preprocess_obs(self.observations(inputs), modules.space))
        of_actor, of_critic, memory = features, features, None
        if modules.lstms:
            of_actor, of_critic, memory = self._remember(features, inputs[MEMORY], starts)
        hidden = _through(modules.actor[:-1], of_actor)
        outputs = modules.actor[-1](hidden)
        if modules.log_std is not None:
            outputs = torch.cat([outputs, modules.log_std.expand_as(outputs)], dim=1)
        values = _through(modules.critic, of_critic)[:, 0] if modules.critic else None
        return outputs, values, memory, hidden

    def _remember(
        self, features: Tensor, memory: Any, starts: NDArray[np.bool_] | None
    ) -> tuple[Tensor, ...]:
        """Each LSTM's outputs, and the state that follows sequences of equal length."""
        memory = self._tensor(memory)
        place: Any = 0
        if starts is None:
            padded = features[None]
        else:
            firsts, sequence = np.flatnonzero(starts), np.cumsum(starts) - 1
            time = np.arange(len(starts)) - firsts[sequence]
            memory, place = memory[firsts], (self._tensor(time), self._tensor(sequence))
            padded = features.new_zeros((time.max() + 1, len(firsts), features.shape[1]))
            padded = padded.index_put(place, features)
        before = [state.contiguous() for state in memory[None].chunk(4, dim=2)]
        of_actor, actors_state = self.modules.lstms[0](padded, (before[0], before[1]))
        of_critic, critics_state = self.modules.lstms[1](padded, (before[2], before[3]))
        return of_actor[place], of_critic[place], torch.cat(actors_state + critics_state, dim=2)[0]

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def _through(layers: Sequence[nn.Module], tensor: Tensor) -> Tensor:
    for layer in layers:
        tensor = layer(tensor)
    return tensor


def _to_array(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.numpy(force=True)
