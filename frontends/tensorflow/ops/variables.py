"""Reads and writes. The reader has replaced each variable by its value at that point, and a write yields the next."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.operands import not_negative
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.axes import differ
from ngcore.errors import ShapeError
from ngcore.graph import Value

_NO_EFFECT = ("dtype", "use_locking", "validate_shape")


@translator("ReadVariableOp", "Assign", "AssignVariableOp", ignore=_NO_EFFECT)
def same_value(value: Value) -> Value:
    return value


def _update(combine: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    def translate(variable: Value, change: Value) -> Value:
        if variable.rank != change.rank or any(map(differ, variable.shape, change.shape)):
            raise ShapeError(f"a variable of {list(variable.axes)} cannot be updated by {list(change.axes)}")
        return combine(variable, change)

    return translate


translator("AssignAdd", "AssignAddVariableOp", ignore=_NO_EFFECT)(_update(ops.add))
translator("AssignSub", "AssignSubVariableOp", ignore=_NO_EFFECT)(_update(ops.subtract))


@translator("ResourceGather", ignore=["dtype", "validate_indices"])
def resource_gather(variable: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    batch_dims += indices.rank if batch_dims < 0 else 0
    return ops.take(variable, not_negative(indices), batch_dims, batch_dims)
