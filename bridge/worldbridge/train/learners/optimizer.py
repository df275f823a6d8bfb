"""torch's Adam, over gradients that keep their place in memory."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from worldbridge.protocol.errors import BridgeError

_STATE = ("exp_avg", "exp_avg_sq", "step")


class Adam:
    """What Stable-Baselines3 needs of `torch.optim.Adam`, with gradient clipping.

    All gradients are views of one vector, so that clearing or clipping them is one call, and NumPy
    can write to them. Being no `torch.optim.Optimizer` also spares the second that it takes to
    import torch's compiler.
    """

    def __init__(
        self, weights: Iterable[Tensor], lr: float, eps: float = 1e-8, max_norm: float = math.inf
    ) -> None:
        self.weights, self._eps, self._max_norm = list(weights), eps, max_norm
        self.param_groups = [{"lr": lr}]
        self.before_step: Callable[[], None] = lambda: None
        """May add to the gradients, before they are clipped."""

    def restart(self) -> None:
        """Forget all earlier steps. Call it first once the weights are on their device."""
        if self.weights[0].grad is None:
            self.gradient = self.weights[0].new_zeros(sum(map(torch.numel, self.weights)))
            for weight, part in zip(self.weights, self.by_weight(self.gradient), strict=True):
                # The fused step pairs a weight with its gradient by their order in memory.
                weight.data, weight.grad = weight.data.contiguous(), part
        self._gradients: list[Any] = [weight.grad for weight in self.weights]
        self._state = {
            name: [each.new_zeros(() if name == "step" else each.shape) for each in self.weights]
            for name in _STATE
        }

    def by_weight(self, vector: Tensor) -> list[Tensor]:
        """Views of a vector like `gradient`, in the shape of each weight."""
        parts = torch.split(vector, [weight.numel() for weight in self.weights])
        return [part.view_as(weight) for part, weight in zip(parts, self.weights, strict=True)]

    def zero_grad(self) -> None:
        self.gradient.zero_()

    def step(self) -> None:
        self.before_step()
        norm = math.sqrt(self.gradient.dot(self.gradient).item())
        if not math.isfinite(norm):
            raise BridgeError(
                "training has diverged: a gradient is not finite. Lower learning_rate, or turn on "
                "normalize_observations and normalize_rewards."
            )
        if (shrink := self._max_norm / (norm + 1e-6)) < 1:
            self.gradient.mul_(shrink)
        means, squares, steps = self._state.values()
        # On the weights themselves: a user's module may move their data, as cuDNN's RNNs do.
        with torch.no_grad():
            adam(
                *(self.weights, self._gradients, means, squares, [], steps),
                lr=self.param_groups[0]["lr"],
                eps=self._eps,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
                fused=True,
            )

    def state_dict(self) -> dict[str, Any]:
        """In the layout of `torch.optim.Adam`."""
        rows = zip(*self._state.values(), strict=True)
        return {"state": {n: dict(zip(_STATE, row, strict=True)) for n, row in enumerate(rows)}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.restart()
        for index, row in saved["state"].items():
            for name in _STATE:
                self._state[name][index].copy_(torch.as_tensor(row[name]))
