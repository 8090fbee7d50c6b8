"""What flows backwards: the derivative of the cost by one value, which may be a tensor, a list or a tuple."""

from __future__ import annotations

from collections.abc import Iterable

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX, ListType, OptionalType, TupleType
from ngcore.ir.graph import Cotangent, Node, Value
from ngcore.ops import lists
from ngcore.support.dtypes import INT64, is_float
from ngcore.support.errors import Unsupported


def is_continuous(type: TensorType) -> bool:
    """Whether a value of this type can change by a little."""
    if isinstance(type, TupleType):
        return any(map(is_continuous, type.items))
    if isinstance(type, OptionalType):
        return is_continuous(type.item)
    dtype = type.element_dtype if isinstance(type, ListType) else type.dtype
    return is_float(dtype) or dtype.kind == "c"


def varying(nodes: Iterable[Node], variables: Iterable[Value]) -> set[Value]:
    """`variables`, and the results of `nodes` that move with them. Integers and booleans do not."""
    found = set(variables)
    for node in nodes:
        if not found.isdisjoint(node.inputs) and is_continuous(node.outputs[0].type):
            found.add(node.outputs[0])
    return found


def added(a: Cotangent, b: Cotangent) -> Cotangent:
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, tuple) or isinstance(b, tuple):
        return tuple(map(added, _items(a), _items(b)))
    return lists.ADD(a, b) if isinstance(a.type, ListType) else a + b


def _items(grad: Value | tuple[Cotangent, ...]) -> tuple[Cotangent, ...]:
    return grad if isinstance(grad, tuple) else tuple(ops.unpack(grad))


def as_value(grad: Cotangent, x: Value) -> Value:
    """The derivative by `x` as one value, with its zeros spelt out."""
    if isinstance(grad, Value):
        return grad
    if isinstance(x.type, TupleType):
        items = ops.unpack(x)
        return ops.pack(*map(as_value, grad or [None] * len(items), items))
    if isinstance(x.type, OptionalType):
        raise Unsupported(f"a gradient with respect to {x.type} cannot pass through a branch or a loop")
    return lists.unwritten_like(x) if isinstance(x.type, ListType) else ops.full_like(x, 0)


def fitted(grad: Cotangent, x: Value, stretched: bool = False) -> Cotangent:
    """What a rule gave for `x`, with the very lengths of `x`. If that may have been `stretched`, it is summed back."""
    if not isinstance(grad, Value):
        return grad
    if x.dtype == BOX:
        return _items(grad) if isinstance(grad.type, TupleType) else grad
    if grad.shape == x.shape:
        return grad
    return ops.reshape(_summed_back(grad, x) if stretched else grad, ops.lengths(x))


def _summed_back(grad: Value, x: Value) -> Value:
    extra = grad.rank - x.rank
    summed, sizes = list(range(extra)), ops.lengths(grad)[:extra]
    for axis, own in enumerate(x.shape):
        full, size = grad.shape[extra + axis], ops.length(grad, extra + axis)
        if own == full or full == 1 or (isinstance(own, int) and own != 1):
            sizes.append(size)
            continue
        summed.append(len(sizes))
        if not isinstance(own, int):
            # Only a run tells whether this length is 1. The axis splits into the copies and what was copied.
            actual = ops.cast(ops.length(x, axis), INT64)
            sizes += [ops.where(actual == 1, ops.cast(size, INT64), 1), actual]
        else:
            sizes.append(size)
    return ops.sum(ops.reshape(grad, sizes), summed)
