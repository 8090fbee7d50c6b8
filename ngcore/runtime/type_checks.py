"""Telling when a NumPy step whose lengths depend on data can do without its type rule, which takes longer than it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ngcore.ir.axes import array_type
from ngcore.ir.graph import Node, placeholder
from ngcore.support import limits
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error

_REMEMBERED_SHAPES = 16


class PassedShapes:
    """Shapes that settle one node's type. With those it is like any node whose lengths the plan knows."""

    def __init__(self) -> None:
        self._result_bytes: dict[tuple[Ints, ...], int] = {}
        self._needs_contents = False

    def cover(self, node: Node, arrays: Sequence[Array]) -> bool:
        """If not, the type rule must see the arrays, and has the message for whatever is wrong."""
        if self._needs_contents:
            return False
        shapes = tuple([array.shape for array in arrays])
        if (size := self._result_bytes.get(shapes)) is None:
            if (size := self._bytes_of_result(node, arrays)) is None:
                return False
            if len(self._result_bytes) >= _REMEMBERED_SHAPES:
                self._result_bytes.clear()
            self._result_bytes[shapes] = size
        return size <= limits.current().tensor

    def _bytes_of_result(self, node: Node, arrays: Sequence[Array]) -> int | None:
        dtype = node.outputs[0].dtype
        if node.subgraphs or dtype.hasobject or any(array.dtype.hasobject for array in arrays):
            self._needs_contents = True
            return None
        try:
            if node.primitive.elementwise:  # whose dtypes have passed already
                return limits.declared_bytes(np.broadcast(*arrays).shape, dtype.itemsize)
            pairs = zip(node.inputs, arrays, strict=True)
            operands = (x if x.array is not None else placeholder(array_type(x.dtype, own.shape)) for x, own in pairs)
            type = node.primitive.infer(*operands, **node.attributes)
        except (Error, IndexError, ValueError, TypeError, OverflowError, RuntimeError):
            return None
        self._needs_contents = type.fixed_shape is None
        return None if self._needs_contents else type.least_bytes
