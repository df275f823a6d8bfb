"""Fully connected networks on the CPU, run in NumPy on views of torch's weights and gradients.

At the usual sizes, torch spends most of its time in dispatching calls and in recording them for
autograd. This is several times as fast, and the weights stay those of the Stable-Baselines3 policy.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

from worldbridge.train.learners.inputs import VECTOR, Inputs
from worldbridge.train.learners.network import Array, Modules, Network, Pass, Result


def make_network(modules: Modules) -> Network:
    """The fastest way to run these modules."""
    is_dense = type(modules.extractor) is FlattenExtractor and not modules.lstms
    is_dense &= all(type(each) in (nn.Linear, nn.Tanh, nn.ReLU) for each in modules.actor)
    is_on_cpu = next(modules.actor[-1].parameters()).is_cpu
    return DenseNetwork(modules) if is_dense and is_on_cpu else Network(modules)


class DenseNetwork(Network):
    """A `Network` of linear layers with tanh or ReLU between them."""

    def __init__(self, modules: Modules) -> None:
        super().__init__(modules)
        self._actor = _Layers(modules.actor)
        self._critic = _Layers(modules.critic) if modules.critic else None
        self._log_std, self._log_std_gradient = _views(modules.log_std)

    def run(self, inputs: Inputs) -> Result:
        rows = inputs[VECTOR]
        values = self._critic.forward(rows)[-1][:, 0] if self._critic else None
        return Result(self._with_log_std(self._actor.forward(rows)[-1]), values, None)

    def differentiate(
        self, inputs: Inputs, *, training: bool, starts: NDArray[np.bool_] | None = None
    ) -> Pass:
        actor, critic = self._actor, self._critic
        of_actor = actor.forward(inputs[VECTOR])
        of_critic = critic.forward(inputs[VECTOR]) if critic else []

        def backward(by_outputs: Array, by_values: Array | None = None) -> None:
            if self._log_std is not None:
                width = len(self._log_std)
                self._log_std_gradient += by_outputs[:, width:].sum(axis=0)
                by_outputs = by_outputs[:, :width]
            actor.backward(of_actor, by_outputs)
            if critic and by_values is not None:
                critic.backward(of_critic, by_values[:, None])

        values = of_critic[-1][:, 0] if critic else None
        return Pass(self._with_log_std(of_actor[-1]), values, backward)

    def upload(self, inputs: Inputs) -> Inputs:
        return inputs

    def _with_log_std(self, means: Array) -> Array:
        if self._log_std is None:
            return means
        width = len(self._log_std)
        outputs = np.empty((len(means), 2 * width), np.float32)
        outputs[:, :width], outputs[:, width:] = means, self._log_std
        return outputs


class _Layers:
    """Linear layers, with one kind of activation after each but the last."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        linear = [each for each in modules if isinstance(each, nn.Linear)]
        self._layers = [(*_views(each.weight), *_views(each.bias)) for each in linear]
        self._forward = [(weight.T, bias) for weight, _, bias, _ in self._layers]
        self._is_tanh = any(isinstance(each, nn.Tanh) for each in modules)

    def forward(self, rows: Array) -> list[Array]:
        """What each layer is given, and then what the last one gives."""
        activations = [rows]
        for weight, bias in self._forward:
            if len(activations) > 1:
                np.tanh(rows, out=rows) if self._is_tanh else np.maximum(rows, 0, out=rows)
            rows = rows.dot(weight)
            rows += bias
            activations.append(rows)
        return activations

    def backward(self, activations: list[Array], gradient: Array) -> None:
        ones = np.ones(len(gradient), np.float32)
        for index in reversed(range(len(self._layers))):
            weight, by_weight, _, by_bias = self._layers[index]
            given = activations[index]
            by_weight += gradient.T.dot(given)
            by_bias += ones.dot(gradient)
            if index:
                gradient = gradient.dot(weight)
                gradient *= 1 - given * given if self._is_tanh else given > 0


def _views(weight: Any) -> tuple[Any, Any]:
    """A weight and its gradient, which an optimiser has made unless this is a target network."""
    if weight is None:
        return None, None
    return weight.detach().numpy(), None if weight.grad is None else weight.grad.numpy()
