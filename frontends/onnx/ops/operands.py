"""Reading the small tensors that ONNX passes for lengths, bounds and other settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from frontends.onnx.tensors import StoredTensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Size
from ngcore.ops.entries import entries, entry
from ngcore.support.errors import Error, ShapeError

_Item = TypeVar("_Item")


def scalar(x: Value) -> Value:
    """Exporters write one number with either rank 0 or rank 1."""
    return ops.reshape(x, [])


def stored(attribute: object) -> Value:
    if not isinstance(attribute, StoredTensor):
        raise Error(f"its value must be a tensor, not {attribute!r:.80}")
    return ops.constant(attribute.array())


def sizes_in(vector: Value) -> list[Size]:
    """The elements of an integer vector: an integer for each that is known, and a scalar for the others."""
    vector = ops.int_vector(vector)
    return [known if isinstance(known, int) else vector[i] for i, known in enumerate(entries(vector))]


def size_in(x: Value) -> Size:
    return sizes_in(scalar(x))[0]


def is_length_of(size: Size, x: Value, axis: int) -> bool:
    """Whether `size` is sure to be the length of that axis, even if neither is known."""
    return entry(size) == x.shape[axis]


def stated(x: Value | None) -> Value | None:
    """An empty tensor stands in for an input that an older opset did not allow to be left out."""
    return None if x is None or 0 in ops.known_shape(x) else x


def unstretched(y: Value, x: Value, what: str) -> Value:
    """`y`, checked to have the shape of `x`: some operands broadcast to another, which must not broadcast to them."""
    if y.rank != x.rank:
        raise ShapeError(f"{what} has more axes than {list(x.axes)}")
    for axis, size in enumerate(ops.lengths(x)):
        y = ops.with_length(y, axis, size, f"{what} has length {{}} where {{}} is expected")
    return y


def begins_and_ends(name: str, items: Sequence[_Item], rank: int) -> tuple[Sequence[_Item], Sequence[_Item]]:
    """ONNX lists every axis's beginning first, and then every end."""
    if len(items) != 2 * rank:
        raise ShapeError(f"{name!r} has {len(items)} entries, and {rank} axes need {2 * rank}")
    return items[:rank], items[rank:]
