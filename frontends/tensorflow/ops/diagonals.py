"""The diagonals and bands of matrices."""

from __future__ import annotations

from typing import Literal, TypeAlias

from frontends.common.nodes import SourceNode
from frontends.tensorflow.ops.operands import size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.linear_algebra.diagonals import Band, packed_band, with_band
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.errors import ShapeError
from ngcore.support.strings import zero_of

# To which end of their rows the short diagonals are moved: those above the main one, and then those below.
Alignment: TypeAlias = Literal["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]


@translator("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(x: Value, num_lower: Value, num_upper: Value) -> Value:
    """A negative count keeps that whole triangle."""
    below, above = (ops.where(count < 0, ops.END, ops.cast(count, INT64)) for count in (num_lower, num_upper))
    fitting = (
        ops.at_least(ops.length(x, axis), size(count), "a matrix with {} rows or columns has no diagonal {}")
        for axis, count in ((-2, num_lower), (-1, num_upper))
    )
    return ops.after(ops.band(x, -below, above), *fitting)


def _band(k: Ints, align: Alignment | None, node: SourceNode) -> Band:
    """Only the third versions have `align`, and their default is not what the second versions do."""
    if len(k) not in (1, 2) or k[0] > k[-1]:
        raise ShapeError(f"{list(k)} is not one diagonal, or the lowest and the highest of a band")
    above, below = (align or ("RIGHT_LEFT" if node.op.endswith("V3") else "LEFT_LEFT")).split("_")
    return Band(k[0], k[-1], above == "RIGHT", below == "RIGHT")


def _fitting(x: Value, band: Band) -> Value:
    """`x`, checked to have all those diagonals. Even an empty matrix has the main one."""
    checks = (
        ops.at_least(
            ops.length(x, axis), abs(k) + 1, f"a matrix with {{}} {what} has no diagonal {k}, which needs {{}}"
        )
        for axis, what, k in ((-2, "rows", min(band.lowest, 0)), (-1, "columns", max(band.highest, 0)))
        if k
    )
    return ops.after(x, *checks)


def _with_diagonals(x: Value, band: Band, diagonals: Value) -> Value:
    """One diagonal alone has no axis that counts them."""
    diagonals = ops.expand_dims(diagonals, -2) if band.count == 1 else diagonals
    ops.with_rank(diagonals, "the diagonals", x.rank)
    for axis, count in enumerate(ops.lengths(x)[:-2]):
        diagonals = ops.with_length(diagonals, axis, count, "there are {} diagonals for {} matrices")
    return with_band(x, band, diagonals)


@translator("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(
    diagonals: Value,
    k: Ints = (0,),
    num_rows: int = -1,
    num_cols: int = -1,
    padding_value: Value | None = None,
    *,
    align: Alignment | None = None,
    node: SourceNode,
) -> Value:
    """A length of -1 is the least that holds the diagonals. With neither length, the matrices are square."""
    band, longest = _band(k, align, node), ops.length(diagonals, -1)
    above, below = max(band.lowest, 0), -min(band.highest, 0)
    if num_rows == num_cols == -1:
        above = below = max(above, below)
    shape = [longest + below if num_rows == -1 else num_rows, longest + above if num_cols == -1 else num_cols]
    fill = ops.cast(0, diagonals.dtype) if padding_value is None else padding_value
    stack = ops.lengths(diagonals)[: -1 if band.count == 1 else -2]
    return _with_diagonals(ops.full([*stack, *shape], fill), band, diagonals)


@translator("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(
    x: Value, diagonals: Value, k: Ints = (0,), *, align: Alignment | None = None, node: SourceNode
) -> Value:
    band = _band(k, align, node)
    return _with_diagonals(_fitting(x, band), band, diagonals)


@translator("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(
    x: Value, k: Ints = (0,), padding_value: Value | None = None, *, align: Alignment | None = None, node: SourceNode
) -> Value:
    band = _band(k, align, node)
    packed = packed_band(_fitting(x, band), band, ops.cast(0, x.dtype) if padding_value is None else padding_value)
    return ops.squeeze(packed, -2) if band.count == 1 else packed


@translator("Diag")
def diag(diagonal: Value) -> Value:
    row = ops.reshape(diagonal, [-1])
    count = ops.length(row, 0)
    zero = ops.constant(zero_of(row.dtype))
    return ops.reshape(ops.where(ops.eye(count, count, dtype=bool), row, zero), ops.lengths(diagonal) * 2)


@translator("DiagPart")
def diag_part(x: Value) -> Value:
    half = x.rank // 2
    return ops.contract([(x, [*range(half), *range(half)])], range(half))
