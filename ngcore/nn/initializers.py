"""Initial weights. An initialiser is any function from a shape, [*window, inputs, outputs], to an array."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ngcore.ir.axes import Axis
from ngcore.named.variables import Initial
from ngcore.nn.randomness import generator
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error

_Distribution: TypeAlias = Literal["uniform", "gaussian"]


@dataclass(frozen=True)
class Constant:
    """The same value everywhere."""

    value: float = 0.0

    def __call__(self, shape: Ints) -> Array:
        return np.full(shape, self.value)


@dataclass(frozen=True)
class Uniform:
    """Uniformly distributed between two bounds."""

    low: float = -0.05
    high: float = 0.05

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise Error(f"there are no numbers from {self.low} up to {self.high}")

    def __call__(self, shape: Ints) -> Array:
        return generator().uniform(self.low, self.high, shape)


@dataclass(frozen=True)
class Gaussian:
    """Normally distributed."""

    mean: float = 0.0
    std: float = 0.05

    def __post_init__(self) -> None:
        if not self.std >= 0:
            raise Error(f"a standard deviation cannot be {self.std}")

    def __call__(self, shape: Ints) -> Array:
        return generator().normal(self.mean, self.std, shape)


@dataclass(frozen=True)
class Glorot:
    """Variance 2 / (fan in + fan out), which suits tanh and linear layers."""

    distribution: _Distribution = "uniform"

    def __call__(self, shape: Ints) -> Array:
        return _centred(self.distribution, 2 / sum(_fans(shape)), shape)


@dataclass(frozen=True)
class Kaiming:
    """Variance 2 / fan in, which suits ReLU."""

    distribution: _Distribution = "gaussian"

    def __call__(self, shape: Ints) -> Array:
        return _centred(self.distribution, 2 / _fans(shape)[0], shape)


def _fans(shape: Ints) -> tuple[int, int]:
    """How many inputs reach one output, and how many outputs one input reaches."""
    *window, inputs, outputs = (1, 1, *shape)
    return max(math.prod(window) * inputs, 1), max(math.prod(window) * outputs, 1)


def _centred(distribution: _Distribution, variance: float, shape: Ints) -> Array:
    if distribution == "uniform":
        return Uniform(-math.sqrt(3 * variance), math.sqrt(3 * variance))(shape)
    if distribution == "gaussian":
        return Gaussian(0, math.sqrt(variance))(shape)
    raise Error(f"a distribution is 'uniform' or 'gaussian', not {distribution!r}")


def as_matrix(initial: Initial, inputs: Iterable[Axis]) -> Initial:
    """For weights that start with several `inputs`, which an initialiser would take for a window."""
    if not callable(initial) or isinstance(initial, type):
        return initial
    split = len(list(inputs))
    return lambda shape: np.reshape(initial((math.prod(shape[:split]), math.prod(shape[split:]))), shape)


GLOROT = Glorot()
