"""Where a value's elements lie. Transposes, slices, broadcasts and most reshapes only change that description.

Lengths may be expressions. Those are equal only if they are sure to be, so a test that cannot tell says no.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ngcore.ir.assumptions import are_equal, are_sampled, at_least, estimate
from ngcore.ir.graph import Node, Primitive, Value
from ngcore.ir.lengths import Length, exact_quotient
from ngcore.kernels import DTYPES, Lengths
from ngcore.ops.entries import entries, entry
from ngcore.ops.gathering import TAKE
from ngcore.ops.shapes import BROADCAST, TRANSPOSE
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import FLOAT32, DType

# The most axes that the kernels can walk whatever their strides.
STRIDED_RANK = 5


def is_held(value: Value) -> bool:
    """Whether a kernel can hold it: of a dtype that they have, of a shape that the plan knows, and not empty."""
    if (shape := value.type.fixed_shape) is not None:
        return value.dtype in DTYPES and 0 not in shape
    return value.dtype in DTYPES and value.type.is_settled and all(at_least(n, 1) for n in value.shape)


def is_dense(value: Value) -> bool:
    """The same, and float32."""
    return value.dtype == FLOAT32 and is_held(value)


def is_known(value: Value) -> bool:
    """Whether its elements follow from the weights or from the inputs' lengths."""
    return value.is_static or (value.entries is not None and are_sampled(value.entries.flat))


def are_alike(shape: Lengths, other: Lengths) -> bool:
    """Whether two shapes that broadcast are equal, if only by what their operands' type rules have assumed."""
    if shape == other or len(shape) != len(other) or not are_sampled([*shape, *other]):
        return shape == other
    return list(map(estimate, shape)) == list(map(estimate, other)) and all(map(are_equal, shape, other))


def _quotient(top: Length, bottom: Length) -> Length | None:
    if isinstance(top, int) and isinstance(bottom, int):
        return None if top % bottom else top // bottom
    return exact_quotient(top, bottom)


def _row_major(shape: Lengths) -> Lengths:
    strides: list[Length] = [1]
    for length in shape[:0:-1]:
        strides.append(strides[-1] * length)
    return tuple(strides[::-1][: len(shape)])


@dataclass(eq=False)
class Buffer:
    """So many bytes of the arena."""

    size: Length


class View(NamedTuple):
    """Counted in elements. A base that is a value is an array from outside the arena, in row-major order."""

    base: Buffer | Value
    offset: Length
    shape: Lengths
    strides: Lengths
    dtype: DType

    @staticmethod
    def whole(value: Value) -> View:
        return View(value, 0, value.shape, _row_major(value.shape), value.dtype)

    @staticmethod
    def fresh(shape: Lengths, dtype: DType = FLOAT32) -> View:
        return View(Buffer(math.prod(shape) * dtype.itemsize), 0, shape, _row_major(shape), dtype)

    @property
    def size(self) -> Length:
        return math.prod(self.shape)

    def is_contiguous(self) -> bool:
        dense: Length = 1
        for length, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if length != 1 and stride != dense:
                return False
            dense *= length
        return True

    def fills_buffer(self) -> bool:
        return (
            isinstance(self.base, Buffer) and self.base.size == self.size * self.dtype.itemsize and self.is_contiguous()
        )

    def has_dense_rows(self) -> bool:
        return not self.shape or self.shape[-1] == 1 or self.strides[-1] == 1

    def pitch(self, width: Length) -> Length | None:
        """The distance between rows, if the elements are evenly spaced, dense rows of `width`."""
        if self.is_contiguous():
            return width
        matrix = None if (rows := _quotient(self.size, width)) is None else self.reshaped((rows, width))
        if matrix is None or not matrix.has_dense_rows():
            return None
        return matrix.strides[0] if at_least(matrix.strides[0], width) else None

    def transposed(self, order: Iterable[int]) -> View:
        order = tuple(order)
        return self._with(tuple([self.shape[i] for i in order]), tuple([self.strides[i] for i in order]))

    def sliced(self, axis: int, start: Length, count: Length, step: Length = 1) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step if count != 1 else 0
        return View(self.base, self.offset + start * self.strides[axis], tuple(shape), tuple(strides), self.dtype)

    def broadcast(self, shape: Lengths) -> View:
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        axes = zip(self.shape, self.strides, shape[added:], strict=True)
        strides = [0 if _stretches(own, wanted) else stride for own, stride, wanted in axes]
        return self._with(shape, (*[0] * added, *strides))

    def reshaped(self, shape: Lengths) -> View | None:
        """None if that would take a copy."""
        if self.is_contiguous():
            return self._with(shape, _row_major(shape))
        axes = [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] != 1]
        strides: list[Length] = []
        # So many evenly spaced cells are not yet dealt out.
        left: Length = 1
        stride: Length = 0
        for length in reversed(shape):
            while (rest := _quotient(left, length)) is None:
                if not axes or (left != 1 and axes[-1][1] != left * stride):
                    return None
                old_length, old_stride = axes.pop()
                left, stride = left * old_length, stride if left != 1 else old_stride
            strides.append(stride)
            left, stride = rest, stride * length
        return None if axes or left != 1 else self._with(shape, tuple(reversed(strides)))

    def _with(self, shape: Lengths, strides: Lengths) -> View:
        return View(self.base, self.offset, shape, strides, self.dtype)


def _stretches(own: Length, wanted: Length) -> bool:
    if own == 1 or (own != wanted and estimate(own) != estimate(wanted)):
        return are_equal(own, 1)
    return not are_equal(own, wanted)


def _slice(node: Node, x: View) -> View | None:
    starts, _, steps = map(entries, node.inputs[1:])
    for axis, start, step in zip(node.attributes["axes"], starts, steps, strict=True):
        if not at_least(step, 1):
            return None
        first = start if at_least(start, 0) else 0 if not at_least(x.shape[axis], -start) else x.shape[axis] + start
        x = x.sliced(axis, first, node.outputs[0].shape[axis], step)
    return x


def _take(node: Node, x: View) -> View | None:
    axis, indices = node.attributes["axis"], node.inputs[1]
    if indices.rank:
        return None
    index = index if at_least(index := entry(indices), 0) else x.shape[axis] + index
    # NumPy's step has the message for an index that is out of range.
    if not (at_least(index, 0) and at_least(x.shape[axis], index + 1)):
        return None
    return x.sliced(axis, index, 1).reshaped(node.outputs[0].shape)


# From the view of a node's first operand to that of its result, if there is one. The other operands are known.
VIEWS: dict[Primitive, Callable[[Node, View], View | None]] = {
    TRANSPOSE: lambda node, x: x.transposed(node.attributes["order"]),
    BROADCAST: lambda node, x: x.broadcast(node.outputs[0].shape),
    SLICE: _slice,
    TAKE: _take,
}
