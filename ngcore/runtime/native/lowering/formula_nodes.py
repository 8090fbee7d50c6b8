"""Which nodes a formula can take, and the operations that each becomes.

There are two kernels. One computes in float32, which also holds truths, 16-bit floats and integers of up to 16 bits
exactly. The other computes in int64.
"""

from __future__ import annotations

from enum import Enum

import numpy as np

from ngcore import ops
from ngcore.ir.assumptions import at_least
from ngcore.ir.graph import Node, Primitive, Value, static_value
from ngcore.ir.matching import scalar
from ngcore.kernels import Operation
from ngcore.ops.creation import ARANGE
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.runtime.native.views import STRIDED_RANK, is_held, is_known
from ngcore.support.dtypes import BOOL, FLOAT32, INT64, DType


class Kernel(Enum):
    FLOATS = "floats"
    INTEGERS = "integers"


# The kernels have these under the same names.
_ARITHMETIC = {ops.negative, ops.absolute, ops.sign, ops.add, ops.subtract, ops.multiply}
_OF_FLOATS = {
    *(*_ARITHMETIC, ops.divide, ops.rint, ops.floor, ops.ceil, ops.sqrt, ops.exp, ops.log, ops.sin, ops.cos),
    *(ops.tanh, ops.sigmoid, ops.erf, ops.is_nan),
}
_BITWISE = {ops.bitwise_not, ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor}
_OF_INTEGERS = {*_ARITHMETIC, *_BITWISE, ops.left_shift, ops.right_shift}
_DIVISIONS = {ops.divide, ops.floor_divide, ops.mod}
_MIRRORED: dict[Primitive, str] = {ops.greater: "less", ops.greater_equal: "less_equal"}
# These give one of their operands, or a truth.
_CHOICES = {ops.maximum, ops.minimum, ops.less, ops.less_equal, ops.equal, ops.not_equal, WHERE, *_MIRRORED}
_ON_TRUTHS: dict[Primitive, str] = {ops.bitwise_and: "minimum", ops.bitwise_or: "maximum", ops.bitwise_xor: "not_equal"}
REDUCTIONS: dict[Primitive, str] = {ops.sum: "row_sum", ops.mean: "row_mean", ops.max: "row_max", ops.min: "row_min"}
_ALL = {*_OF_FLOATS, *_OF_INTEGERS, *_DIVISIONS, *_CHOICES, *REDUCTIONS, CAST, ARANGE, ops.power}

# Each thread holds a whole row for every temporary.
_LONGEST_ROW = 2**18


def fits_float32(dtype: DType) -> bool:
    return dtype == FLOAT32 or dtype.itemsize <= 2


def kernels_for(node: Node) -> tuple[Kernel, ...]:
    """Those that can take it, the better first."""
    primitive, (y,) = node.primitive, node.outputs
    if primitive not in _ALL or not is_held(y) or not all(x.rank <= STRIDED_RANK and is_held(x) for x in node.inputs):
        return ()
    dtype = node.inputs[-1].dtype
    is_whole = dtype.kind in "biu"
    if primitive is CAST and not (is_whole and y.dtype.kind in "biu"):
        return (Kernel.FLOATS,)
    if primitive is CAST or primitive in _CHOICES or (dtype == BOOL and primitive in _BITWISE):
        return (Kernel.FLOATS,) * (fits_float32(dtype) and fits_float32(y.dtype)) + (Kernel.INTEGERS,) * is_whole
    if dtype == FLOAT32:
        return (Kernel.FLOATS,) * (primitive in _OF_FLOATS or _reduces_rows(node) or _small_exponent(node) > 0)
    # NumPy has the message for a division by zero.
    divides = primitive in _DIVISIONS and node.inputs[1].is_static and bool((static_value(node.inputs[1]) > 0).all())
    counts = primitive is ARANGE and all(map(is_known, node.inputs))
    return (Kernel.INTEGERS,) * (dtype.kind in "iu" and (primitive in _OF_INTEGERS or divides or counts))


def _reduces_rows(node: Node) -> bool:
    x = node.inputs[0]
    is_along_rows = node.primitive in REDUCTIONS and node.attributes["axes"] == (x.rank - 1,)
    return is_along_rows and at_least(_LONGEST_ROW, x.shape[-1])


def _small_exponent(node: Node) -> int:
    exponent = scalar(node.inputs[1]) if node.primitive is ops.power else None
    return int(exponent) if exponent in (2, 3) else 0


def read_by(node: Node) -> tuple[Value, ...]:
    primitive = node.primitive
    return node.inputs[:1] if primitive is ops.power else node.inputs[::2] if primitive is ARANGE else node.inputs


def operations(node: Node, sources: list[int], number: int) -> list[Operation]:
    """`number` is the one that the first operation's result gets."""
    primitive, x, dtype = node.primitive, sources[0], node.outputs[0].dtype
    if primitive is CAST:
        is_kept = dtype == FLOAT32 or dtype.itemsize > 4 or np.can_cast(node.inputs[0].dtype, dtype)
        return [Operation("copy", (x,)) if is_kept else Operation("narrow", (x,), dtype)]
    if primitive is ops.power:
        return [Operation("multiply", (x, x)), Operation("multiply", (number, x))][: _small_exponent(node) - 1]
    if primitive is ARANGE:
        return [
            Operation("position", ()),
            Operation("multiply", (number, sources[1])),
            Operation("add", (number + 1, x)),
        ]
    if primitive is ops.is_nan:
        return [Operation("not_equal", (x, x))]
    if primitive in _MIRRORED:
        return [Operation(_MIRRORED[primitive], tuple(reversed(sources)))]
    if dtype == BOOL and primitive is ops.bitwise_not:
        return [Operation("equal", (x, x)), Operation("subtract", (number, x))]
    name = (_ON_TRUTHS if dtype == BOOL else REDUCTIONS).get(primitive, primitive.name)
    may_wrap = dtype.kind in "iu" and dtype != INT64 and primitive not in _CHOICES
    return [Operation(name, tuple(sources)), *[Operation("narrow", (number,), dtype)] * may_wrap]
