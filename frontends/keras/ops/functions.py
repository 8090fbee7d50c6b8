"""The activation functions that a configuration names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from frontends.keras.config.releases import Release
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Unsupported

Activation: TypeAlias = Callable[[Value], Value]


def linear(x: Value) -> Value:
    return x


@dataclass(frozen=True)
class HardSigmoid:
    slope: float

    def __call__(self, x: Value) -> Value:
        return ops.hard_sigmoid(x, self.slope, 0.5)


def glu(x: Value, axis: int = -1) -> Value:
    kept, gate = ops.split(x, 2, axis)
    return kept * ops.sigmoid(gate)


def sparsemax(x: Value, axis: int = -1) -> Value:
    """The nearest point whose coordinates are positive and sum to 1."""
    ordered, _ = ops.top_k(x, ops.length(x, axis), axis)
    ranks = ops.cast(ops.indices_along(x, axis) + 1, x.dtype)
    return ops.relu(x - ops.max((ops.accumulate(ordered, axis) - 1) / ranks, axis, keepdims=True))


FUNCTIONS: dict[str, Activation] = {
    "linear": linear,
    "relu": ops.relu,
    "relu6": lambda x: ops.clip(x, 0, 6),
    "leaky_relu": lambda x: ops.leaky_relu(x, 0.2),
    "elu": ops.elu,
    "celu": ops.elu,
    "selu": ops.selu,
    "gelu": ops.gelu,
    "glu": glu,
    "silu": ops.swish,
    "mish": ops.mish,
    "tanh": ops.tanh,
    "sigmoid": ops.sigmoid,
    "exponential": ops.exp,
    "softplus": ops.softplus,
    "softsign": ops.softsign,
    "softmax": ops.softmax,
    "log_softmax": ops.log_softmax,
    "sparsemax": sparsemax,
    "log_sigmoid": lambda x: -ops.softplus(-x),
    "hard_sigmoid": HardSigmoid(1 / 6),
    "sparse_sigmoid": HardSigmoid(0.5),
    "hard_silu": lambda x: x * ops.hard_sigmoid(x, 1 / 6, 0.5),
    "hard_tanh": lambda x: ops.clip(x, -1, 1),
    "hard_shrink": lambda x: ops.where(abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - ops.clip(x, -0.5, 0.5),
    "tanh_shrink": lambda x: x - ops.tanh(x),
    "sparse_plus": lambda x: ops.where(x <= -1, 0, ops.where(x < 1, ops.square(x + 1) / 4, x)),
    "squareplus": lambda x: (x + ops.sqrt(x * x + 4)) / 2,
}
# With the names of TensorFlow's own functions, which Keras 2 writes when it is given one.
_ALIASES = {
    "swish": "silu",
    "swish_f32": "silu",
    "hard_swish": "hard_silu",
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
    "exp": "exponential",
}
_BEFORE_KERAS_3 = {"hard_sigmoid": HardSigmoid(0.2)}


def name_of(stated: Any) -> str:
    """A function's name, or the class of a layer that serves as one."""
    if isinstance(stated, dict):
        is_function = stated.get("class_name") == "function"
        return name_of(stated.get("config" if is_function else "class_name"))
    return "linear" if stated is None else _ALIASES.get(str(stated), str(stated))


def activation_named(stated: Any, release: Release) -> Activation:
    name = name_of(stated)
    if name not in FUNCTIONS:
        raise Unsupported(f"the activation {name!r:.60} is not one of Keras's functions")
    return _BEFORE_KERAS_3.get(name, FUNCTIONS[name]) if release.major < 3 else FUNCTIONS[name]
