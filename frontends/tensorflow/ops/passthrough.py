"""Operators that hand their operand on, and the model's own checks."""

from __future__ import annotations

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.tensors import Shape
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import ShapeError


@translator("Identity", "RefIdentity", "Snapshot", "DeepCopy", "GuaranteeConst")
@translator("Copy", "CopyHost", ignore=["tensor_name", "debug_ops_spec"])
@translator("PlaceholderWithDefault", ignore=["dtype", "shape"])
def identity(x: Value) -> Value:
    return x


@translator("Assert")
def assert_(condition: Value, *shown: Value, complaint: str) -> Value:
    """The reader has made `complaint` from the node's data."""
    return ops.check(condition, f"assertion failed: {complaint}", *shown)


@translator("CheckNumerics", "CheckNumericsV2")
def check_numerics(x: Value, *, message: str = "") -> tuple[Value, Value]:
    return x, ops.check_finite(x, f"{ops.verbatim(message)}: the tensor has NaN or infinite values")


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
