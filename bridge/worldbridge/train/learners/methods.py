"""Continual-learning methods. Each fits any of the learners."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Protocol

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat
from torch import Tensor


class Penalty:
    """A sum of terms `stiffness / 2 * (weight - anchor)**2`, as if added to the learner's loss.

    However many terms there are, their gradient is `slope * weight - offset`. It joins the loss's
    own during the backward pass, and so before the gradient is clipped.
    """

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._weights = weights
        self.terms: dict[str, tuple[Tensor, Tensor]] = {}

    def hold(self, name: str, stiffness: Tensor) -> None:
        """Add a term that is anchored where the weight is now."""
        slope, offset = self.terms.get(name, (0, 0))
        anchor = self._weights[name].detach()
        self.restore({name: (slope + stiffness, offset + stiffness * anchor)})

    def restore(self, terms: Mapping[str, tuple[Tensor, Tensor]]) -> None:
        for name in terms.keys() - self.terms.keys():
            weight: Any = self._weights[name]
            weight.register_post_accumulate_grad_hook(partial(self._add_gradient, name))
        self.terms |= terms

    def _add_gradient(self, name: str, weight: Tensor) -> None:
        slope, offset = self.terms[name]
        assert weight.grad is not None
        weight.grad += slope * weight.detach() - offset


class Learner(Protocol):
    """What a method may use of its learner."""

    model: Any
    penalty: Penalty

    @property
    def weights(self) -> dict[str, Tensor]: ...
    def recent_observations(self) -> list[Any]: ...
    def sampled_log_likelihood(self, observation: Any) -> Tensor: ...
    def make_model(self) -> Any: ...
    def weights_replaced(self) -> None: ...
    def start_over(self) -> None: ...


class Method(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    wants_shifts: ClassVar[bool] = False

    def start(self, learner: Learner) -> None:
        """Called with the learner's first weights."""

    def on_shift(self, learner: Learner) -> None:
        """Called before a new regime's first step, if `wants_shifts`."""


class Plain(Method):
    """The learner goes on as it is."""

    name: Literal["none"] = "none"


class EWC(Method):
    """Elastic weight consolidation: Kirkpatrick et al. (2017), equation 3.

    Each regime that ends adds `strength / 2 * F * (weight - weight then)**2` to the loss, where F
    is the diagonal of the policy's Fisher information on that regime's last observations.
    """

    wants_shifts = True
    name: Literal["ewc"] = "ewc"
    strength: NonNegativeFloat = 100.0

    def on_shift(self, learner: Learner) -> None:
        for name, information in self._fisher_information(learner).items():
            learner.penalty.hold(name, self.strength * information)

    @staticmethod
    def _fisher_information(learner: Learner) -> dict[str, Tensor]:
        weights = learner.weights
        samples = learner.recent_observations()
        information: dict[str, Tensor] = {}
        # One at a time: a batch would give the square of the mean, not the mean of the squares.
        for observation in samples:
            likelihood = learner.sampled_log_likelihood(observation)
            gradients = torch.autograd.grad(likelihood, list(weights.values()), allow_unused=True)
            for name, gradient in zip(weights, gradients, strict=True):
                if gradient is not None:
                    information[name] = information.get(name, 0) + gradient**2 / len(samples)
        return information


class L2Init(Method):
    """Kumar, Marklund and Van Roy (2023), section 3: adds `strength * |weights - first|**2`."""

    name: Literal["l2_init"] = "l2_init"
    strength: NonNegativeFloat = 1e-3

    def start(self, learner: Learner) -> None:
        for name in learner.weights:
            learner.penalty.hold(name, torch.tensor(2 * self.strength))


class ShrinkAndPerturb(Method):
    """Ash and Adams (2020): at a shift, weights become `shrink * weights + perturb * fresh`.

    The fresh weights are those of a newly initialised network, as in the authors' code.
    """

    wants_shifts = True
    name: Literal["shrink_and_perturb"] = "shrink_and_perturb"
    shrink: Annotated[float, Field(ge=0, le=1)] = 0.4
    perturb: NonNegativeFloat = 0.1

    def on_shift(self, learner: Learner) -> None:
        old, fresh = learner.model.policy, learner.make_model().policy
        with torch.no_grad():
            for weight, noise in zip(old.parameters(), fresh.parameters(), strict=True):
                weight.mul_(self.shrink).add_(noise, alpha=self.perturb)
        learner.weights_replaced()


class Reset(Method):
    """The baseline that carries nothing over: each regime is learned by a new learner."""

    wants_shifts = True
    name: Literal["reset"] = "reset"

    def on_shift(self, learner: Learner) -> None:
        learner.start_over()
