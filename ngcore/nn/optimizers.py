"""Optimisers: from gradients to the assignments that make one step of training."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from ngcore.named import arithmetic
from ngcore.named.arithmetic import cast, maximum, minimum, sqrt
from ngcore.named.tensor import Tensor
from ngcore.named.variables import Assignment, Variable, assign, persistent
from ngcore.nn.learning_rates import Rate, fixed_rate
from ngcore.nn.settings import require_fraction, require_not_negative, require_positive
from ngcore.support.dtypes import FLOAT64, working_dtype
from ngcore.support.errors import Error

# Makes a slot, which is what an optimiser remembers about one variable and starts at 0, from the slot's name and
# the function that gives its next value. Returns that next value.
_Remember = Callable[[str, Callable[[Tensor], Tensor]], Tensor]


@dataclass(frozen=True)
class Optimizer(ABC):
    """What the optimisers share. They hold settings and no state, so one may serve several trainers.

    Each element of a gradient is limited to ±`clip_value`, and then all gradients together to the Euclidean norm
    `clip_norm`. Apart from its gradient, a variable loses the part `rate * weight_decay` of itself in each step.
    """

    rate: float | Rate
    _: KW_ONLY
    weight_decay: float = 0.0
    clip_value: float | None = None
    clip_norm: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.rate):
            require_not_negative(rate=self.rate)
        require_not_negative(weight_decay=self.weight_decay)
        limits = {"clip_value": self.clip_value, "clip_norm": self.clip_norm}
        require_positive(**{name: limit for name, limit in limits.items() if limit is not None})

    @abstractmethod
    def _direction(self, gradient: Tensor, remember: _Remember, steps: Tensor) -> Tensor:
        """What a variable loses at a rate of 1. `steps` counts this one too, in float64."""


@dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    """Gradient descent, with `momentum` in its plain form or in Nesterov's."""

    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(momentum=self.momentum)
        if self.nesterov and not self.momentum:
            raise Error("nesterov needs a momentum above 0")

    def _direction(self, gradient: Tensor, remember: _Remember, steps: Tensor) -> Tensor:
        if not self.momentum:
            return gradient
        velocity = remember("velocity", lambda old: float(self.momentum) * old + gradient)
        return gradient + float(self.momentum) * velocity if self.nesterov else velocity


@dataclass(frozen=True, kw_only=True)
class RMSProp(Optimizer):
    """Divides each gradient by its recent root mean square, of which each step keeps the fraction `decay`."""

    decay: float = 0.99
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(decay=self.decay)
        require_positive(epsilon=self.epsilon)

    def _direction(self, gradient: Tensor, remember: _Remember, steps: Tensor) -> Tensor:
        mean_square = remember("mean_square", _moving_towards(gradient * gradient, self.decay))
        return gradient / (sqrt(mean_square) + float(self.epsilon))


@dataclass(frozen=True, kw_only=True)
class Adagrad(Optimizer):
    """Divides each gradient by the root of the sum of all its squares so far."""

    epsilon: float = 1e-10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(epsilon=self.epsilon)

    def _direction(self, gradient: Tensor, remember: _Remember, steps: Tensor) -> Tensor:
        sum_of_squares = remember("sum_of_squares", lambda old: old + gradient * gradient)
        return gradient / (sqrt(sum_of_squares) + float(self.epsilon))


@dataclass(frozen=True, kw_only=True)
class Adam(Optimizer):
    """Divides each gradient's recent mean by its recent root mean square. With `weight_decay`, this is AdamW."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(beta1=self.beta1, beta2=self.beta2)
        require_positive(epsilon=self.epsilon)

    def _direction(self, gradient: Tensor, remember: _Remember, steps: Tensor) -> Tensor:
        def average(slot: str, latest: Tensor, decay: float) -> Tensor:
            # The zero that it started from still has the weight decay ** steps.
            correction = cast(1 / (1 - float(decay) ** steps), latest.dtype)
            return remember(slot, _moving_towards(latest, decay)) * correction

        mean = average("mean", gradient, self.beta1)
        return mean / (sqrt(average("mean_square", gradient * gradient, self.beta2)) + float(self.epsilon))


def _moving_towards(latest: Tensor, decay: float) -> Callable[[Tensor], Tensor]:
    return lambda old: float(decay) * old + (1 - float(decay)) * latest


def descent(
    optimizer: Optimizer, variables: Mapping[str, Variable], gradients: Sequence[Tensor], iteration: Tensor
) -> tuple[list[Assignment], list[Assignment]]:
    """The assignments to `variables`, and those to the optimiser's slots, which are named after them."""
    rate = _rate_at(optimizer.rate, iteration)
    steps = cast(iteration + 1, FLOAT64)
    # In float16, a squared gradient and epsilon would both round to 0.
    widened = [cast(gradient, working_dtype(gradient.dtype)) for gradient in gradients]
    slots: list[Assignment] = []

    def moved(name: str, variable: Variable, gradient: Tensor) -> Assignment:
        def remember(slot_name: str, advance: Callable[[Tensor], Tensor]) -> Tensor:
            slot = persistent(0, variable.axes, gradient.dtype).named(f"{name}/{slot_name}")
            slots.append(assign(slot, advance(slot)))
            return slots[-1].value

        old, direction = cast(variable, gradient.dtype), optimizer._direction(gradient, remember, steps)
        if optimizer.weight_decay:
            direction = direction + float(optimizer.weight_decay) * old
        return assign(variable, cast(old - cast(rate, old.dtype) * direction, variable.dtype))

    return list(map(moved, variables, variables.values(), _clipped(optimizer, widened))), slots


def _rate_at(rate: float | Rate, iteration: Tensor) -> Tensor:
    value = (rate if callable(rate) else fixed_rate(rate))(iteration)
    if not isinstance(value, Tensor) or value.axes:
        raise Error(f"a learning rate must build a tensor without axes from the iteration, not {value!r}")
    return value


def _clipped(optimizer: Optimizer, gradients: list[Tensor]) -> list[Tensor]:
    if limit := optimizer.clip_value:
        gradients = [minimum(maximum(gradient, -float(limit)), float(limit)) for gradient in gradients]
    if limit := optimizer.clip_norm:
        # Gradients that need clipping most are those whose squares would overflow float32.
        first, *others = (arithmetic.sum(cast(gradient, FLOAT64) ** 2) for gradient in gradients)
        scale = float(limit) / maximum(sqrt(sum(others, first)), float(limit))
        gradients = [gradient * cast(scale, gradient.dtype) for gradient in gradients]
    return gradients
