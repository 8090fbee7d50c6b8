"""Several values as one, and a value that may be absent."""

from __future__ import annotations

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import Maybe, OptionalType, Several, TupleType, box, loosened, type_of, unbox
from ngcore.ir.graph import Primitive, Value, constant, passed_on
from ngcore.support.dtypes import BOOL, Array
from ngcore.support.errors import Error, ShapeError

PACK = Primitive(
    "pack",
    lambda *items: TupleType(tuple(x.type for x in items)),
    lambda *items: box(Several(items)),
    derivative=lambda grads, y, *items: grads,
)


def _item(packed: Value, *, index: int) -> Value:
    return packed.node.inputs[index] if packed.node.primitive is PACK else ITEM.build(packed, index=index)


ITEM: Primitive = Primitive(
    "item",
    lambda x, *, index: x.type.items[index],
    lambda x, *, index: unbox(x).items[index],
    simplify=_item,
    derivative=lambda grad, y, x, *, index: [tuple(grad if i == index else None for i in range(len(x.type.items)))],
)


def pack(*items: Value) -> Value:
    """How an operation with several results returns them as one."""
    return PACK(*items)


def unpack(packed: Value) -> list[Value]:
    if not isinstance(packed.type, TupleType):
        raise ShapeError(f"expected a tuple, not {packed.type}")
    return [ITEM(packed, index=index) for index in range(len(packed.type.items))]


def _item_type(optional: Value) -> TensorType:
    if not isinstance(optional.type, OptionalType):
        raise ShapeError(f"expected an optional value, not {optional.type}")
    return optional.type.item


def _present_item(optional: Array) -> Array:
    item: Array | None = unbox(optional).item
    if item is None:
        raise Error("the optional value is absent")
    return item


# The derivative by an optional value is that by its item.
SOME = Primitive(
    "some", lambda x: OptionalType(x.type), lambda x: box(Maybe(OptionalType(type_of(x)), x)), derivative=passed_on
)
IS_PRESENT = Primitive("is_present", lambda x: TensorType(BOOL, ()), lambda x: unbox(x).item is not None)
PRESENT_ITEM = Primitive("present_item", _item_type, _present_item, derivative=passed_on)


def some(x: Value) -> Value:
    return SOME(x)


def absent(item: TensorType) -> Value:
    """An optional value of this type that is not there."""
    return constant(box(Maybe(OptionalType(loosened(item)), None)))


def is_present(optional: Value) -> Value:
    _item_type(optional)
    return IS_PRESENT(optional)


def present_item(optional: Value) -> Value:
    return PRESENT_ITEM(optional)
