"""Reading and writing cells by index."""

from __future__ import annotations

from typing import Any, Literal

from frontends.keras.ops.operands import along, dtype_of, function, size, sizes, tensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, INT64


def _entry(item: Any) -> Any:
    """Keras 2 writes a slice as a mapping."""
    item = slice(item["start"], item["stop"], item["step"]) if isinstance(item, dict) else item
    if not isinstance(item, slice):
        return item if item is None or item is ... else size(item)
    start, stop, step = (None if each is None else size(each) for each in (item.start, item.stop, item.step))
    return slice(start, stop, int(ops.known(step)) if isinstance(step, Value) else step)


def masked(x: Value, mask: Value, axis: int = 0) -> Value:
    """The cells where `mask`, which spans the axes from `axis` on, is true."""
    return ops.compress(ops.merge_axes(x, axis, axis + mask.rank), ops.reshape(mask, [-1]), axis)


@function("GetItem", "__operators__.getitem")
def get_item(x: Value, key: Any = None, *, slice_spec: Any = None) -> Value:
    key = slice_spec if key is None else key
    if isinstance(key, Value) and key.dtype == BOOL:
        return masked(x, key)
    return x[tuple(map(_entry, key if isinstance(key, list | tuple) else [key]))]


@function("Take")
def take(x: Any, indices: Any, axis: int | None = None) -> Value:
    x, axis = along(tensor(x), axis)
    return ops.take(x, tensor(indices, INT64), axis)


@function("TakeAlongAxis")
def take_along_axis(x: Value, indices: Any, axis: int | None = None) -> Value:
    """The other axes of the two broadcast."""
    (x, axis), indices = along(x, axis), along(tensor(indices, INT64), axis)[0]
    return ops.pick(x, [indices if each == axis % x.rank else ops.indices_along(x, each) for each in range(x.rank)])


@function("Slice")
def slice_(x: Value, start_indices: Any, shape: Any) -> Value:
    """A count of -1 takes the rest of its axis."""
    for axis, start, count in zip(range(x.rank), sizes(start_indices), sizes(shape), strict=True):
        x = ops.after(x, ops.at_least(start, 0, "a slice starts at {}, and the least is {}"))
        if isinstance(count, int) and count == -1:
            x = ops.slice_axis(x, axis, start)
        else:
            part = ops.slice_axis(x, axis, start, start + count)
            x = ops.with_length(part, axis, count, "only {} elements are left for a slice of {}")
    return x


@function("SliceUpdate")
def slice_update(x: Value, start_indices: Any, updates: Value) -> Value:
    places = [start + ops.indices_along(updates, axis) for axis, start in enumerate(sizes(start_indices))]
    return ops.scatter(x, places, ops.cast(updates, x.dtype))


def index_tuples(indices: Any) -> list[Value]:
    return ops.index_columns(ops.not_negative(tensor(indices, INT64), "an index is {}, and must be at least 0"))


@function("ScatterUpdate", "tensor_scatter_nd_update")
def scatter_update(x: Any, indices: Any, updates: Any) -> Value:
    x = tensor(x)
    return ops.scatter(x, index_tuples(indices), tensor(updates, x.dtype))


@function("Scatter")
def scatter(indices: Any, values: Any, shape: Any) -> Value:
    values = tensor(values)
    return ops.scatter(ops.full(sizes(shape), 0, values.dtype), index_tuples(indices), values, "add")


@function("OneHot")
def one_hot(
    x: Value, num_classes: int, axis: int = -1, dtype: str = "float32", sparse: Literal[False] = False
) -> Value:
    return ops.cast(ops.one_hot(ops.cast(x, INT64), num_classes, axis), dtype_of(dtype))


@function("MultiHot")
def multi_hot(
    x: Value, num_classes: int, axis: int = -1, dtype: str = "float32", sparse: Literal[False] = False
) -> Value:
    return ops.max(one_hot(x, num_classes, axis, dtype), int(x.rank > 1))
