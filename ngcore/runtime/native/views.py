"""Where a value's elements lie. Transposes, slices, broadcasts and most reshapes only change that description."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ngcore.ir.graph import Node, Primitive, Value, static_value
from ngcore.ops.gathering import TAKE
from ngcore.ops.shapes import BROADCAST, TRANSPOSE
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import FLOAT32, Ints

# The most axes that the kernels can walk whatever their strides.
STRIDED_RANK = 5


def fixed(value: Value) -> Ints:
    shape = value.type.fixed_shape
    assert shape is not None
    return shape


def is_dense(value: Value) -> bool:
    """Whether a kernel can hold it: float32, of known shape and not empty."""
    return value.dtype == FLOAT32 and (shape := value.type.fixed_shape) is not None and 0 not in shape


@dataclass(eq=False)
class Buffer:
    """So many floats of the arena."""

    size: int


class View(NamedTuple):
    """Counted in floats. A base that is a value is an array from outside the arena, in row-major order."""

    base: Buffer | Value
    offset: int
    shape: Ints
    strides: Ints

    @staticmethod
    def whole(base: Buffer | Value, shape: Ints) -> View:
        return View(base, 0, shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @staticmethod
    def fresh(shape: Ints) -> View:
        return View.whole(Buffer(math.prod(shape)), shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def is_contiguous(self) -> bool:
        flat = self.reshaped((self.size,))
        return flat is not None and flat.has_dense_rows()

    def fills_buffer(self) -> bool:
        return isinstance(self.base, Buffer) and self.base.size == self.size and self.is_contiguous()

    def has_dense_rows(self) -> bool:
        return not self.shape or self.shape[-1] == 1 or self.strides[-1] == 1

    def pitch(self, width: int) -> int | None:
        """The distance between rows, if the elements are evenly spaced, dense rows of `width`."""
        matrix = self.reshaped((self.size // width, width))
        if matrix is None or not matrix.has_dense_rows():
            return None
        return width if matrix.shape[0] == 1 else matrix.strides[0] if matrix.strides[0] >= width else None

    def transposed(self, order: Iterable[int]) -> View:
        order = tuple(order)
        return View(self.base, self.offset, *(tuple(each[i] for i in order) for each in (self.shape, self.strides)))

    def sliced(self, axis: int, cells: range) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(cells), strides[axis] * cells.step if len(cells) > 1 else 0
        return View(self.base, self.offset + cells.start * self.strides[axis], tuple(shape), tuple(strides))

    def broadcast(self, shape: Ints) -> View:
        strides = (stride if length > 1 else 0 for length, stride in zip(self.shape, self.strides, strict=True))
        return View(self.base, self.offset, shape, (*[0] * (len(shape) - len(self.shape)), *strides))

    def reshaped(self, shape: Ints) -> View | None:
        """None if that would take a copy."""
        axes = [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] > 1]
        strides, left, stride = [], 1, 0  # `left` evenly spaced cells are not yet dealt out
        for length in reversed(shape):
            while left % length:
                old_length, old_stride = axes.pop()
                if left > 1 and old_stride != left * stride:
                    return None
                left, stride = left * old_length, stride if left > 1 else old_stride
            strides.append(stride)
            left, stride = left // length, stride * length
        return View(self.base, self.offset, shape, tuple(reversed(strides)))


def _slice(node: Node, x: View) -> View | None:
    bounds = (static_value(each).tolist() for each in node.inputs[1:])
    for axis, start, stop, step in zip(node.attributes["axes"], *bounds, strict=True):
        if step < 0:
            return None
        x = x.sliced(axis, range(x.shape[axis])[start:stop:step])
    return x


def _take(node: Node, x: View) -> View | None:
    axis, indices = node.attributes["axis"], node.inputs[1]
    # NumPy's step has the message for an index that is out of range.
    if indices.rank or not -x.shape[axis] <= (index := int(static_value(indices))) < x.shape[axis]:
        return None
    return x.sliced(axis, range(x.shape[axis])[index:][:1]).reshaped(fixed(node.outputs[0]))


# From the view of a node's first operand to that of its result, if there is one. The other operands are static.
VIEWS: dict[Primitive, Callable[[Node, View], View | None]] = {
    TRANSPOSE: lambda node, x: x.transposed(node.attributes["order"]),
    BROADCAST: lambda node, x: x.broadcast(fixed(node.outputs[0])),
    SLICE: _slice,
    TAKE: _take,
}
