"""Matrix products."""

from __future__ import annotations

from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.linear_algebra.matrices import adjoint
from ngcore.support.dtypes import FLOAT32, DType
from ngcore.support.errors import ShapeError

# Hints that a product is part of a gradient.
_HINTS = ("grad_a", "grad_b", "grad_x", "grad_y")


@translator("MatMul", ignore=_HINTS)
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    if a.rank != 2 or b.rank != 2:
        raise ShapeError(f"it multiplies matrices, not {list(a.axes)} and {list(b.axes)}")
    return ops.matmul(ops.transpose(a) if transpose_a else a, ops.transpose(b) if transpose_b else b)


@translator("SparseMatMul", ignore=["a_is_sparse", "b_is_sparse"])
def matmul_with_zeros(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """Its operands are dense, and may be bfloat16."""
    return matmul(ops.cast(a, FLOAT32), ops.cast(b, FLOAT32), transpose_a=transpose_a, transpose_b=transpose_b)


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
    return ops.matmul(adjoint(a) if adj_x else a, adjoint(b) if adj_y else b)


@translator("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    return ops.einsum(equation, *operands)
