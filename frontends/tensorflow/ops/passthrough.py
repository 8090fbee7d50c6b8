"""Operators that hand their operand on. What some of them check or print on the way changes no result."""

from __future__ import annotations

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.tensors import Shape
from ngcore import ops
from ngcore.errors import ShapeError
from ngcore.graph import Value


@translator("Identity", "RefIdentity", "Snapshot", "DeepCopy", "GuaranteeConst")
@translator("CheckNumerics", "CheckNumericsV2", ignore=["message"])
@translator("PlaceholderWithDefault", ignore=["dtype", "shape"])
def identity(x: Value) -> Value:
    return x


@translator("StopGradient")
def stop_gradient(x: Value) -> Value:
    return ops.stop_gradient(x)


@translator("PreventGradient", ignore=["message"])
def prevent_gradient(x: Value) -> Value:
    return ops.forbid_gradient(x)


@translator("IdentityN")
def identities(*values: Value) -> list[Value]:
    return list(values)


@translator("Print", ignore=["message", "first_n", "summarize"])
def print_(x: Value, *printed: Value) -> Value:
    return x


@translator("EnsureShape")
def ensure_shape(x: Value, *, shape: Shape | None = None) -> Value:
    if shape is None:
        return x
    if len(shape) != x.rank:
        raise ShapeError(f"it expects shape {list(shape)}, not {list(x.axes)}")
    lengths = [
        own if stated is None else ops.require_equal(stated, own, "it expects an axis of length {}, not {}")
        for stated, own in zip(shape, ops.lengths(x), strict=True)
    ]
    return ops.reshape(x, lengths)
