"""Activations with their parameters. Each is a step of a network, and what `activation=` takes."""

from __future__ import annotations

from dataclasses import dataclass

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.named import arithmetic
from ngcore.named.tensor import AxisKeys, Tensor, by_name
from ngcore.nn.layer import Transform, checked_step
from ngcore.nn.roles import channel_axes
from ngcore.support.errors import ShapeError


class _Elementwise:
    def _build(self, x: Value) -> Value:
        raise NotImplementedError

    def __call__(self, x: Tensor) -> Tensor:
        return by_name(self._build, x)


@dataclass(frozen=True)
class ReLU(_Elementwise):
    """max(x, 0), and no more than `cap`."""

    cap: float | None = None

    def _build(self, x: Value) -> Value:
        return ops.clip(x, 0, self.cap)


@dataclass(frozen=True)
class LeakyReLU(_Elementwise):
    """x, times `slope` below 0."""

    slope: float = 0.01

    def _build(self, x: Value) -> Value:
        return ops.leaky_relu(x, self.slope)


@dataclass(frozen=True)
class ELU(_Elementwise):
    """x, or alpha * (exp(x) - 1) below 0."""

    alpha: float = 1.0

    def _build(self, x: Value) -> Value:
        return ops.elu(x, self.alpha)


@dataclass(frozen=True)
class GELU(_Elementwise):
    """x times the standard normal CDF of x."""

    def _build(self, x: Value) -> Value:
        return ops.gelu(x)


@dataclass(frozen=True)
class Sigmoid(_Elementwise):
    """1 / (1 + exp(-x))."""

    def _build(self, x: Value) -> Value:
        return ops.sigmoid(x)


@dataclass(frozen=True)
class Tanh(_Elementwise):
    """The hyperbolic tangent."""

    def _build(self, x: Value) -> Value:
        return ops.tanh(x)


@dataclass(frozen=True)
class Softmax:
    """Probabilities `over` some axes: by default the channel axis, or else the axes without a role."""

    over: AxisKeys | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if not (axes := channel_axes(x, self.over)):
            raise ShapeError(f"{list(x.axes)} has no channel axis for softmax", "Say which axes it is `over`.")
        return arithmetic.softmax(x, axes)


def activated(x: Tensor, activation: Transform | None) -> Tensor:
    return x if activation is None else checked_step(activation)(x)
