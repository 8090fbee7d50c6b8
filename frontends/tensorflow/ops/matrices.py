"""Matrix products, diagonals and bands."""

from __future__ import annotations

from typing import Literal

from frontends.tensorflow.ops.operands import real, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import ShapeError

# Hints that a product is part of a gradient.
_HINTS = ("grad_a", "grad_b", "grad_x", "grad_y")


@translator("MatMul", ignore=_HINTS)
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    if a.rank != 2 or b.rank != 2:
        raise ShapeError(f"it multiplies matrices, not {list(a.axes)} and {list(b.axes)}")
    return ops.matmul(ops.transpose(a) if transpose_a else a, ops.transpose(b) if transpose_b else b)


@translator("BatchMatMul", ignore=_HINTS)
def paired_batch_matmul(a: Value, b: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    """Only its successors broadcast."""
    if a.rank != b.rank:
        raise ShapeError(f"its operands must have the same rank, but are {list(a.axes)} and {list(b.axes)}")
    for axis in range(a.rank - 2):
        a = ops.with_length(a, axis, ops.length(b, axis), "its batch dimensions differ: {} and {}")
    return batch_matmul(a, b, adj_x=adj_x, adj_y=adj_y)


@translator("BatchMatMulV2", "BatchMatMulV3", ignore=_HINTS)
def batch_matmul(a: Value, b: Value, *, adj_x: bool = False, adj_y: bool = False, Tout: DType | None = None) -> Value:
    if min(a.rank, b.rank) < 2:
        raise ShapeError(f"it multiplies batches of matrices, not {list(a.axes)} and {list(b.axes)}")
    if Tout is not None:
        a, b = ops.cast(a, Tout), ops.cast(b, Tout)
    return ops.matmul(ops.swapaxes(real(a), -2, -1) if adj_x else a, ops.swapaxes(real(b), -2, -1) if adj_y else b)


@translator("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    return ops.einsum(equation, *operands)


@translator("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(x: Value, num_lower: Value, num_upper: Value) -> Value:
    """A negative count keeps that whole triangle."""
    below, above = (ops.where(count < 0, ops.END, ops.cast(count, INT64)) for count in (num_lower, num_upper))
    fitting = (
        ops.at_least(ops.length(x, axis), size(count), "a matrix with {} rows or columns has no diagonal {}")
        for axis, count in ((-2, num_lower), (-1, num_upper))
    )
    return ops.after(ops.band(x, -below, above), *fitting)


@translator("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2", "MatrixDiagV3", ignore=["align"])
def matrix_diag(
    diagonal: Value, k: Literal[0] = 0, num_rows: int = -1, num_cols: int = -1, padding_value: Value | None = None
) -> Value:
    """The main diagonal only, for which alignment plays no part."""
    rows, columns = (ops.length(diagonal, -1) if count == -1 else count for count in (num_rows, num_cols))
    fill = ops.cast(0, diagonal.dtype) if padding_value is None else padding_value
    return matrix_set_diag(ops.full([*ops.lengths(diagonal)[:-1], rows, columns], fill), diagonal)


@translator("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", ignore=["align"])
def matrix_set_diag(x: Value, diagonal: Value, k: Literal[0] = 0) -> Value:
    *stack, rows, columns = ops.lengths(x)
    for axis, count in enumerate(stack):
        diagonal = ops.with_length(diagonal, axis, count, "there are {} diagonals for {} matrices")
    count = ops.require_equal(ops.length(diagonal, -1), _diagonal_length(x), "a diagonal has length {}, not {}")
    by_row = ops.pad(diagonal, [0], [rows - count], axes=[-1])[..., None]
    return ops.where(ops.eye(rows, columns, dtype=bool), by_row, x)


@translator("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", ignore=["align"])
def matrix_diag_part(x: Value, k: Literal[0] = 0, padding_value: Value | None = None) -> Value:
    count = _diagonal_length(x)
    return ops.einsum("...ii->...i", x[..., :count, :count])


def _diagonal_length(x: Value) -> ops.Size:
    return size(ops.minimum(ops.cast(ops.length(x, -2), INT64), ops.length(x, -1)))


@translator("Diag")
def diag(diagonal: Value) -> Value:
    return ops.reshape(matrix_diag(ops.reshape(diagonal, [-1])), ops.lengths(diagonal) * 2)


@translator("DiagPart")
def diag_part(x: Value) -> Value:
    half = x.rank // 2
    return ops.contract([(x, [*range(half), *range(half)])], range(half))
