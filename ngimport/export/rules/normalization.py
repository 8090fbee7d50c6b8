"""Softmax and the norms. What ONNX's operators cannot take is left to each composite's expansion."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.activations import LOG_SOFTMAX, SOFTMAX
from ngcore.ops.normalization import BATCH_NORM, LOCAL_RESPONSE_NORM, STANDARDIZE
from ngcore.support.dtypes import Ints
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()


@rule(SOFTMAX, LOG_SOFTMAX)
def softmax(site: Site, x: Value, *, axes: Ints) -> Value | None:
    name = "Softmax" if site.node.primitive is SOFTMAX else "LogSoftmax"
    long = sorted(axis for axis in axes if x.shape[axis] != 1) or list(axes[:1])
    if not long or long[-1] - long[0] >= len(long):
        return None
    merged = ops.merge_axes(x, long[0], long[-1] + 1) if len(long) > 1 else x
    # Before opset 13 it works on all the axes from its own on.
    axis = long[0] if site.opset >= 13 or set(merged.shape[long[0] + 1 :]) <= {1} else merged.rank - 1
    moved = ops.moveaxis(merged, long[0], axis)
    y = ops.moveaxis(emit(name, [moved], moved.type, axis=axis), axis, long[0])
    return y if merged is x else ops.reshape(y, ops.lengths(x))


@rule(BATCH_NORM)
def batch_norm(site: Site, x: Value, *parameters: Value, axis: int, epsilon: float) -> Value | None:
    if not axis or any(each.rank != 1 or each.dtype != x.dtype for each in parameters):
        return None
    image = ops.moveaxis(x, axis, 1)
    return ops.moveaxis(emit("BatchNormalization", [image, *parameters], image.type, epsilon=epsilon), 1, axis)


def _standardized(site: Site, y: Value, scale: Value | None = None, bias: Value | None = None) -> Value | None:
    """`y * scale + bias` as one operator, where a standardisation makes `y`."""
    (x,), axes, epsilon = y.node.inputs, sorted(y.node.attributes["axes"]), y.node.attributes["epsilon"]
    if not axes or axes != list(range(axes[0], x.rank)):
        return None
    is_instance = axes[0] == 2 and x.rank > 3 and site.can_run("InstanceNormalization")
    if not is_instance and site.opset < 17:
        return None
    own = [1] if is_instance else axes
    wanted = tuple(size if axis in own else 1 for axis, size in enumerate(x.shape))
    given = [each for each in (scale, bias) if each is not None]
    if any((1,) * (x.rank - each.rank) + each.shape != wanted for each in given):
        return None
    sizes = [ops.length(x, axis) for axis in own]
    scale = ops.full(sizes, 1, x.dtype) if scale is None else ops.reshape(scale, sizes)
    bias = None if bias is None else ops.reshape(bias, sizes)
    if is_instance:
        bias = ops.full(sizes, 0, x.dtype) if bias is None else bias
        return site.emit("InstanceNormalization", x, scale, bias, epsilon=epsilon)
    return site.emit("LayerNormalization", x, scale, bias, axis=axes[0], epsilon=epsilon)


@rule(STANDARDIZE)
def standardize(site: Site, x: Value, *, axes: Ints, epsilon: float) -> Value | None:
    return _standardized(site, site.value)


@rule(ops.multiply)
def standardize_and_scale(site: Site, y: Value, scale: Value) -> Value | None:
    return _standardized(site, y, scale) if site.absorbs(y, STANDARDIZE) else None


@rule(ops.add)
def standardize_scale_and_shift(site: Site, scaled: Value, bias: Value) -> Value | None:
    if not site.absorbs(scaled, ops.multiply) or not site.absorbs(scaled.node.inputs[0], STANDARDIZE):
        return None
    y, scale = scaled.node.inputs
    return _standardized(site, y, scale, bias)


@rule(LOCAL_RESPONSE_NORM)
def local_response_norm(
    site: Site, x: Value, *, axis: int, before: int, after: int, alpha: float, beta: float, bias: float
) -> Value | None:
    # onnxruntime's LRN takes only these.
    if x.rank != 4 or not axis or before != after or min(alpha, beta) <= 0 or not site.can_run("LRN"):
        return None
    image, size = ops.moveaxis(x, axis, 1), before + 1 + after
    y = emit("LRN", [image], image.type, size=size, alpha=float(alpha * size), beta=float(beta), bias=float(bias))
    return ops.moveaxis(y, 1, axis)
