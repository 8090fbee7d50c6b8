"""Layers as functions over given weights. Axes line up by name and role, so any layout will do.

Once the weights are constants, the native backend runs a product or a convolution, its bias, a batch norm and
a `ReLU` or `LeakyReLU` as one step.
"""

from __future__ import annotations

from ngcore import ops
from ngcore.named import windows
from ngcore.named.arithmetic import dot
from ngcore.named.structure import axes_with_order
from ngcore.named.tensor import Tensor, check_has_axes, derived, places
from ngcore.named.windows import Padding, Steps
from ngcore.nn.activations import activated
from ngcore.nn.layer import Transform
from ngcore.support.errors import ShapeError


def finished(y: Tensor, bias: Tensor | None, activation: Transform | None) -> Tensor:
    if bias is not None:
        check_has_axes(y.axes, bias, "the bias")
        y += bias
    return activated(y, activation)


def linear(x: Tensor, weights: Tensor, bias: Tensor | None = None, *, activation: Transform | None = None) -> Tensor:
    """activation(x · weights + bias), summed over the axes that `x` and the weights share."""
    if not {axis.name for axis in x.axes} & {axis.name for axis in weights.axes}:
        raise ShapeError(f"the input {list(x.axes)} and the weights {list(weights.axes)} share no axis")
    return finished(dot(x, weights), bias, activation)


def convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Steps = 1,
    dilation: Steps = 1,
    padding: Padding = "valid",
    groups: int = 1,
    activation: Transform | None = None,
) -> Tensor:
    """activation(`ngcore.convolution` + bias)."""
    y = windows.convolution(x, weights, stride=stride, dilation=dilation, padding=padding, groups=groups)
    return finished(y, bias, activation)


def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    activation: Transform | None = None,
) -> Tensor:
    """activation((x - mean) / sqrt(variance + epsilon) * scale + bias). The four have the same axes, from `x`."""
    parameters = {"scale": scale, "bias": bias, "mean": mean, "variance": variance}
    for name, each in parameters.items():
        check_has_axes(x.axes, each, f"the {name}")
        if {axis.name for axis in each.axes} != {axis.name for axis in scale.axes}:
            raise ShapeError(f"the {name} has the axes {list(each.axes)} and the scale {list(scale.axes)}")
    # The composite wants the parameters' axes side by side. A single one stays where it is.
    own = sorted(places(x, scale.axes))
    others = [i for i in range(len(x.axes)) if i not in own]
    start = min(own, default=0)
    order = [*others[:start], *own, *others[start:]]
    scale, bias, mean, variance = (axes_with_order(each, [x.axes[i] for i in own]) for each in parameters.values())
    y = ops.batch_norm(
        ops.transpose(x.value, order), scale.value, bias.value, mean.value, variance.value, start, epsilon
    )
    return activated(derived(ops.transpose(y, ops.inverse(order)), x), activation)
