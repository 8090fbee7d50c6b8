"""Reads and writes. The reader has replaced each variable by its value at that point, and a write yields the next."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.gathering import IndexPolicy, scatter_tuples
from frontends.tensorflow.ops.operands import not_negative
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.slicing import strided_slice
from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError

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


_SCATTERS: dict[str, tuple[ops.Combine, Callable[[Value], Value]]] = {
    "Update": ("replace", same_value),
    "Add": ("add", same_value),
    "Sub": ("add", ops.negative),
    "Mul": ("multiply", same_value),
    "Min": ("minimum", same_value),
    "Max": ("maximum", same_value),
}


def _scatter_rows(combine: ops.Combine, prepared: Callable[[Value], Value]) -> Callable[..., Value]:
    def translate(variable: Value, indices: Value, updates: Value) -> Value:
        rows = ops.broadcast_to(prepared(updates), [*ops.lengths(indices), *ops.lengths(variable)[1:]])
        return ops.scatter(variable, [not_negative(indices)], rows, combine)

    return translate


def _scatter_cells(combine: ops.Combine, prepared: Callable[[Value], Value]) -> Callable[..., Value]:
    def translate(variable: Value, indices: Value, updates: Value, *, bad_indices_policy: IndexPolicy = "") -> Value:
        return scatter_tuples(variable, indices, prepared(updates), combine)

    return translate


for _name, _meaning in _SCATTERS.items():
    translator(f"Scatter{_name}", f"ResourceScatter{_name}", ignore=_NO_EFFECT)(_scatter_rows(*_meaning))
    if _name != "Mul":
        translator(f"ScatterNd{_name}", f"ResourceScatterNd{_name}", ignore=_NO_EFFECT)(_scatter_cells(*_meaning))


@translator("ScatterDiv", "ResourceScatterDiv", ignore=_NO_EFFECT)
def scatter_divide(variable: Value, indices: Value, updates: Value) -> Value:
    return variable / _scatter_rows("multiply", same_value)(ops.full_like(variable, 1), indices, updates)


@translator("StridedSliceAssign", "ResourceStridedSliceAssign", "TensorStridedSliceUpdate")
def assign_slice(variable: Value, begin: Value, end: Value, strides: Ints, new: Value, **masks: int) -> Value:
    """The same subscript on the cells' numbers tells which of them are written."""
    shape = ops.lengths(variable)
    cells = strided_slice(ops.reshape(ops.arange(0, ops.product(shape)), shape), begin, end, strides, **masks)
    flat = ops.merge_axes(variable, 0, variable.rank)
    return ops.reshape(ops.scatter(flat, [cells], ops.broadcast_to(new, ops.lengths(cells))), shape)


@translator("ResourceGather", ignore=["dtype", "validate_indices"])
def resource_gather(variable: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    batch_dims += indices.rank if batch_dims < 0 else 0
    return ops.take(variable, not_negative(indices), batch_dims, batch_dims)
