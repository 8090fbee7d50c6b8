"""TensorFlow 2's tensor lists and TensorFlow 1's tensor arrays."""

from __future__ import annotations

from frontends.tensorflow.ops.operands import INT32, not_negative, size, sizes
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.tensors import Shape
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, DType

_TYPES = ("element_dtype", "shape_type", "dtype")


def _rank(element_shape: Value) -> int | None:
    """The scalar -1 stands for an unknown rank."""
    return ops.known_length(element_shape, 0) if element_shape.rank else None


def _stated_or(stated: ops.Size, own: ops.Size) -> ops.Size:
    if isinstance(stated, Value):
        return ops.where(stated < 0, ops.cast(own, INT64), stated)
    return own if stated < 0 else stated


def _new(dtype: DType, count: ops.Size, element_shape: Value) -> Value:
    return ops.new_list(dtype, count, element_shape if element_shape.rank else None)


@translator("TensorListReserve", ignore=["shape_type"])
def reserve(element_shape: Value, count: Value, *, element_dtype: DType) -> Value:
    return _new(element_dtype, count, element_shape)


@translator("EmptyTensorList", ignore=["shape_type"])
def empty(element_shape: Value, max_num_elements: Value, *, element_dtype: DType) -> Value:
    return _new(element_dtype, 0, element_shape)


@translator("TensorListFromTensor", ignore=_TYPES)
def from_tensor(x: Value, element_shape: Value) -> Value:
    for axis, stated in enumerate(sizes(element_shape) if element_shape.rank else (), start=1):
        if isinstance(stated, int) and stated >= 0:
            x = ops.with_length(x, axis, stated, "its elements have an axis of length {}, and {} is stated")
    return ops.list_unstack(x)


@translator("TensorListScatter", "TensorListScatterV2", ignore=_TYPES)
def scatter(rows: Value, indices: Value, element_shape: Value, count: Value | None = None) -> Value:
    if count is None:
        return scatter_into(ops.new_list(rows.dtype), rows, indices)
    fit = ops.check((count == -1) | (indices < count), "the indices {} do not fit a list of {}", indices, count)
    return scatter_into(ops.new_list(rows.dtype, ops.maximum(count, 0)), rows, ops.after(indices, fit))


@translator("TensorListScatterIntoExistingList", ignore=_TYPES)
def scatter_into(items: Value, rows: Value, indices: Value) -> Value:
    return ops.list_scatter(items, not_negative(indices), rows, grow=True)


@translator("TensorListSplit", ignore=_TYPES)
def split(x: Value, element_shape: Value, lengths: Value) -> Value:
    return ops.list_split(x, lengths)


@translator("TensorListLength")
def length(items: Value) -> Value:
    return ops.cast(ops.list_length(items), INT32)


@translator("TensorListResize")
def resize(items: Value, count: Value) -> Value:
    return ops.list_resize(items, count)


@translator("TensorListGetItem", ignore=_TYPES)
def get_item(items: Value, index: Value, element_shape: Value) -> Value:
    return ops.list_read(items, not_negative(index), _rank(element_shape))


@translator("TensorListSetItem", ignore=_TYPES)
def set_item(items: Value, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool = False) -> Value:
    return ops.list_write(items, not_negative(index), item, resize_if_index_out_of_bounds)


@translator("TensorListPushBack", ignore=_TYPES)
def push_back(items: Value, item: Value) -> Value:
    return ops.list_insert(items, item)


@translator("TensorListPopBack", ignore=_TYPES)
def pop_back(items: Value, element_shape: Value) -> tuple[Value, Value]:
    return ops.list_erase(items), ops.list_read(items, -1, _rank(element_shape))


@translator("TensorListGather", ignore=_TYPES)
def gather(items: Value, indices: Value, element_shape: Value) -> Value:
    rows = ops.list_gather(items, not_negative(indices), _rank(element_shape))
    if not element_shape.rank:
        return rows
    # Where no element is gathered, only this node may know what shape they would have had.
    count, *own = ops.lengths(rows)
    return ops.reshape(rows, [count, *map(_stated_or, sizes(element_shape), own)])


@translator("TensorListStack", ignore=_TYPES)
def stack(items: Value, element_shape: Value, *, num_elements: int = -1) -> Value:
    stacked = gather(items, ops.arange(0, ops.list_length(items)), element_shape)
    if num_elements == -1:
        return stacked
    return ops.with_length(stacked, 0, num_elements, "the list has {} elements, and {} are expected")


@translator("TensorListConcat", "TensorListConcatV2", ignore=[*_TYPES, "element_shape"])
def concat(items: Value, element_shape: Value | None = None, leading_dims: Value | None = None) -> tuple[Value, Value]:
    return ops.list_concatenate(items), ops.list_element_lengths(items)


# A tensor array is a handle to shared storage, and a "flow" that each write passes on to order the next access.
# Here the flow is the list itself (see array_order.py), and the handle only says whether the list may grow.
# The first two versions make no flow, so the reader gives them one (see old_containers.py).


def _versions(op: str) -> list[str]:
    return [f"TensorArray{op}{version}" for version in ("", "V2", "V3")]


def _stated(element_shape: Shape) -> Value:
    return ops.int_vector([-1 if length is None else length for length in element_shape])


@translator(*_versions(""), ignore=["clear_after_read", "identical_element_shapes", "tensor_array_name"])
def array(
    count: Value, *, dtype: DType, element_shape: Shape | None = None, dynamic_size: bool = False
) -> tuple[Value, Value]:
    shape = None if element_shape is None else _stated(element_shape)
    return ops.constant(dynamic_size), ops.new_list(dtype, size(count), shape)


@translator(*_versions("Size"))
def array_size(handle: Value, items: Value) -> Value:
    return length(items)


@translator(*_versions("Read"), ignore=_TYPES)
def array_read(handle: Value, index: Value, items: Value) -> Value:
    return ops.list_read(items, not_negative(index))


@translator(*_versions("Write"))
def array_write(grows: bool, index: Value, item: Value, items: Value) -> Value:
    return ops.list_write(items, not_negative(index), item, grows)


@translator(*_versions("Gather"), ignore=_TYPES)
def array_gather(handle: Value, indices: Value, items: Value, *, element_shape: Shape | None = None) -> Value:
    return gather(items, indices, ops.constant(-1, INT64) if element_shape is None else _stated(element_shape))


@translator(*_versions("Scatter"))
def array_scatter(grows: bool, indices: Value, rows: Value, items: Value) -> Value:
    return ops.list_scatter(items, not_negative(indices), rows, grows)


@translator(*_versions("Split"))
def array_split(handle: Value, x: Value, lengths: Value, items: Value) -> Value:
    return ops.list_resize(ops.list_split(x, lengths), ops.maximum(ops.list_length(items), ops.length(lengths, 0)))


@translator(*_versions("Concat"), ignore=[*_TYPES, "element_shape_except0"])
def array_concat(handle: Value, items: Value) -> tuple[Value, Value]:
    return concat(items)


@translator("TensorArrayPack", ignore=_TYPES)
def array_pack(handle: Value, items: Value, *, element_shape: Shape | None = None) -> Value:
    return array_gather(handle, ops.arange(0, ops.list_length(items)), items, element_shape=element_shape)


@translator("TensorArrayUnpack")
def array_unpack(grows: bool, rows: Value, items: Value) -> Value:
    return array_scatter(grows, ops.arange(0, ops.length(rows, 0)), rows, items)


# A stack's handle is the list itself, and the first result of a push or a pop is its new value (see old_containers.py).


@translator("Stack", "StackV2", ignore=["stack_name"])
def new_stack(max_size: Value | None = None, *, elem_type: DType) -> Value:
    return ops.new_list(elem_type, 0)


@translator("StackPush", "StackPushV2", ignore=["swap_memory"])
def stack_push(items: Value, item: Value) -> Value:
    return ops.list_insert(items, item)


@translator("StackPop", "StackPopV2", ignore=["elem_type"])
def stack_pop(items: Value) -> tuple[Value, Value]:
    return ops.list_erase(items), ops.list_read(items, -1)
