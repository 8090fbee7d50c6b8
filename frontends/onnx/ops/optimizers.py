"""One step of an optimiser, from the domain ai.onnx.preview.training.

After the rate and the number of earlier steps come all the weights, then all their gradients, then each kind of state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error

_DOMAIN = "ai.onnx.preview.training"


def _each(
    update: Callable[..., Sequence[Value]], rate: Value, steps: Value, tensors: Sequence[Value], kinds: int
) -> list[Value]:
    if not tensors or len(tensors) % kinds:
        raise Error(f"it takes {kinds} tensors for each weight, and has {len(tensors)}")
    count = len(tensors) // kinds
    updated = [
        update(*(ops.cast(scalar(each), tensors[place].dtype) for each in (rate, steps)), *tensors[place::count])
        for place in range(count)
    ]
    return [each for kind in zip(*updated, strict=True) for each in kind]


@translator(f"{_DOMAIN}.Momentum")
def momentum(
    r: Value,
    t: Value,
    *tensors: Value,
    alpha: float,
    beta: float,
    mode: Literal["standard", "nesterov"],
    norm_coefficient: float,
) -> list[Value]:
    def update(rate: Value, steps: Value, x: Value, gradient: Value, velocity: Value) -> list[Value]:
        gradient = gradient + norm_coefficient * x
        velocity = alpha * velocity + ops.where(steps > 0, beta * gradient, gradient)
        return [x - rate * (gradient + alpha * velocity if mode == "nesterov" else velocity), velocity]

    return _each(update, r, t, tensors, 3)


@translator(f"{_DOMAIN}.Adagrad")
def adagrad(
    r: Value, t: Value, *tensors: Value, decay_factor: float = 0, epsilon: float = 1e-6, norm_coefficient: float = 0
) -> list[Value]:
    def update(rate: Value, steps: Value, x: Value, gradient: Value, squares: Value) -> list[Value]:
        gradient = gradient + norm_coefficient * x
        squares = squares + gradient * gradient
        return [x - rate / (1 + steps * decay_factor) * gradient / (ops.sqrt(squares) + epsilon), squares]

    return _each(update, r, t, tensors, 3)


@translator(f"{_DOMAIN}.Adam")
def adam(
    r: Value,
    t: Value,
    *tensors: Value,
    alpha: float = 0.9,
    beta: float = 0.999,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0,
    norm_coefficient_post: float = 0,
) -> list[Value]:
    def update(rate: Value, steps: Value, x: Value, gradient: Value, mean: Value, squares: Value) -> list[Value]:
        gradient = gradient + norm_coefficient * x
        mean, squares = alpha * mean + (1 - alpha) * gradient, beta * squares + (1 - beta) * gradient * gradient
        rate = ops.where(steps > 0, rate * ops.sqrt(1 - ops.power(beta, steps)) / (1 - ops.power(alpha, steps)), rate)
        return [(1 - norm_coefficient_post) * (x - rate * mean / (ops.sqrt(squares) + epsilon)), mean, squares]

    return _each(update, r, t, tensors, 4)
