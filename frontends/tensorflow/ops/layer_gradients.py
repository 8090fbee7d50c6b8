"""The backward steps of whole layers. Saliency maps use them at inference, and so do networks that undo a pooling."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from frontends.common.nodes import SourceNode
from frontends.tensorflow.ops.operands import before_and_after
from frontends.tensorflow.ops.registry import REGISTRY, translator
from ngcore import ops
from ngcore.autodiff.sweep import pull_back
from ngcore.ir.graph import Value
from ngcore.support.errors import Unsupported, listing

# From a forward operator and a gradient's operands, to the gradient.
_Backward = Callable[..., Value]


def _forward(op: str, node: SourceNode, *operands: Value) -> Value:
    """The operator of which `node` is the gradient. The two have the same attributes."""
    twin = SourceNode(node.name, op, [], {key: each for key, each in node.attributes.items() if key != "TInput"})
    translate = REGISTRY.find(twin)
    assert translate
    if unknown := translate.unknown_attributes(twin):
        raise Unsupported(f"it has the unsupported attribute {listing(unknown)}")
    y: Value = translate(twin, operands)[0]
    return y


def _pulled_back(grad: Value, function: Callable[[Value], Value], x: Value) -> Value:
    # A node of its own, in case `x` is another operand too.
    variable = ops.with_derivative_of(x, x)
    y = function(variable)
    grad, _ = ops.of_one_shape([grad, y], "the gradient and the result")
    (found,) = pull_back([y], [grad], [variable], boundary=[variable])
    return found if isinstance(found, Value) else ops.full_like(x, 0)


def _linear(grad: Value, function: Callable[[Value], Value], shape: ops.Sizes) -> Value:
    """A linear operator's gradient needs only the shape of its operand."""
    return _pulled_back(grad, function, ops.full(shape, 0, grad.dtype))


def _max_pool(forward: Callable[..., Value], x: Value, y: Value, grad: Value, *window: Value) -> Value:
    return _pulled_back(grad, lambda x: forward(x, *window), x)


def _average_pool(forward: Callable[..., Value], shape: Value, grad: Value) -> Value:
    return _linear(grad, forward, shape)


def _filter(forward: Callable[..., Value], x: Value, shape: Value, grad: Value) -> Value:
    return _linear(grad, partial(forward, x), shape)


def _resize(forward: Callable[..., Value], grad: Value, x: Value) -> Value:
    return ops.cast(_linear(grad, lambda x: forward(x, ops.shape_of(grad)[1:3]), ops.lengths(x)), x.dtype)


def _resize_nearest(forward: Callable[..., Value], grad: Value, size: Value) -> Value:
    batch, height, width, channels = ops.lengths(grad)
    return _linear(grad, lambda x: forward(x, ops.int_vector([height, width])), [batch, size, channels])


def _strided_slice(forward: Callable[..., Value], shape: Value, *others: Value) -> Value:
    *bounds, grad = others
    return _linear(grad, lambda x: forward(x, *bounds), shape)


def _mirror_pad(forward: Callable[..., Value], grad: Value, paddings: Value) -> Value:
    shape = [n - a - b for n, a, b in zip(ops.lengths(grad), *before_and_after(paddings), strict=True)]
    return _linear(grad, lambda x: forward(x, paddings), shape)


def _local_response_norm(forward: Callable[..., Value], grad: Value, x: Value, y: Value) -> Value:
    return _pulled_back(grad, forward, x)


# For each gradient, the operator that it belongs to.
BACKWARD: dict[str, tuple[str, _Backward]] = {
    "AvgPool3DGrad": ("AvgPool3D", _average_pool),
    "AvgPoolGrad": ("AvgPool", _average_pool),
    "Conv2DBackpropFilter": ("Conv2D", _filter),
    "Conv3DBackpropFilterV2": ("Conv3D", _filter),
    "DepthwiseConv2dNativeBackpropFilter": ("DepthwiseConv2dNative", _filter),
    "LRNGrad": ("LRN", _local_response_norm),
    "MaxPool3DGrad": ("MaxPool3D", _max_pool),
    "MaxPoolGrad": ("MaxPool", _max_pool),
    "MaxPoolGradV2": ("MaxPoolV2", _max_pool),
    "MirrorPadGrad": ("MirrorPad", _mirror_pad),
    "ResizeBicubicGrad": ("ResizeBicubic", _resize),
    "ResizeBilinearGrad": ("ResizeBilinear", _resize),
    "ResizeNearestNeighborGrad": ("ResizeNearestNeighbor", _resize_nearest),
    "StridedSliceGrad": ("StridedSlice", _strided_slice),
}


def _gradient_of(op: str, backward: _Backward) -> Callable[..., Value]:
    def translate(*operands: Value, node: SourceNode, **attributes: Any) -> Value:
        return backward(partial(_forward, op, node), *operands)

    return translate


for _op, _meaning in BACKWARD.items():
    translator(_op)(_gradient_of(*_meaning))
