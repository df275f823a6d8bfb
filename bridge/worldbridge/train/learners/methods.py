"""Continual-learning methods. Each fits any of the learners."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Protocol

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from worldbridge.train.learners.rehearsal import RehearsalMemory


class Penalty:
    """A sum of terms `stiffness / 2 * (weight - anchor)**2`, as if added to the learner's loss.

    However many terms there are, their gradient is `slope * weight - offset`.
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
        for name, (slope, offset) in terms.items():
            device = self._weights[name].device
            self.terms[name] = slope.to(device), offset.to(device)

    def add_gradient(self, names: Collection[str]) -> None:
        """Add to the gradients of these weights."""
        for name, (slope, offset) in self.terms.items():
            if name in names:
                weight: Any = self._weights[name]
                weight.grad.addcmul_(slope, weight.detach()).sub_(offset)


class Learner(Protocol):
    """What a method may use of its learner."""

    model: Any
    penalty: Penalty
    rehearsal: RehearsalMemory | None
    regime: str | None

    @property
    def weights(self) -> dict[str, Tensor]: ...
    def fisher_information(self) -> dict[str, Tensor]: ...
    def start_rehearsing(self, size: int) -> None: ...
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

    def add_gradient(self, learner: Learner) -> None:
        """Called before each step of the policy's optimiser."""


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
        for name, information in learner.fisher_information().items():
            learner.penalty.hold(name, self.strength * information)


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
                if weight.requires_grad:  # A frozen layer could never learn its weights back.
                    weight.mul_(self.shrink).add_(noise, alpha=self.perturb)
        learner.weights_replaced()


class Rehearsal(Method):
    """Clones earlier outputs, as CLEAR (Rolnick et al., 2019) and ClonEx (Wolczyk et al., 2022).

    When a regime ends, a uniform sample of its observations is kept with the policy's outputs for
    them. From then on, the loss has `strength` times the mean of KL(those outputs || the present
    ones) over `batch_size` of them. The regimes have equal shares of `size` observations.
    """

    wants_shifts = True
    name: Literal["rehearsal"] = "rehearsal"
    strength: NonNegativeFloat = 1.0
    size: PositiveInt = 5_000
    batch_size: PositiveInt = 64

    def start(self, learner: Learner) -> None:
        learner.start_rehearsing(self.size)

    def on_shift(self, learner: Learner) -> None:
        assert learner.rehearsal
        learner.rehearsal.end_regime(learner.regime)

    def add_gradient(self, learner: Learner) -> None:
        assert learner.rehearsal
        learner.rehearsal.add_gradient(learner.regime, self.batch_size, self.strength)


class Reset(Method):
    """The baseline that carries nothing over: each regime is learned by a new learner."""

    wants_shifts = True
    name: Literal["reset"] = "reset"

    def on_shift(self, learner: Learner) -> None:
        learner.start_over()
