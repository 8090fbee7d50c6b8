"""Matrix products and determinants."""

from __future__ import annotations

from frontends.common.nodes import SourceNode
from frontends.onnx.ops.operands import unstretched
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT64, is_integer
from ngcore.support.errors import ShapeError


@translator("MatMul")
def matmul(a: Value, b: Value) -> Value:
    return ops.matmul(a, b)


@translator("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    return ops.einsum(equation, *operands)


@translator("Det")
def det(x: Value) -> Value:
    from ngcore.ops.determinants import determinant  # slow to import, and seldom needed

    return determinant(x)


@translator("Gemm")
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
    node: SourceNode,
) -> Value:
    if b.rank != 2 or (a.rank != 2 and node.version < 29):
        raise ShapeError(f"it needs matrices, not {list(a.axes)} and {list(b.axes)}")
    left, right = ops.widened(a), ops.widened(b)
    y = ops.matmul(
        ops.swapaxes(left, -2, -1) if transA and a.rank > 1 else left, ops.transpose(right) if transB else right
    )
    if is_integer(a.dtype) and not (alpha.is_integer() and beta.is_integer()):
        y = ops.cast(y, FLOAT64)
    y = _scaled(y, alpha)
    if c is not None and beta != 0:
        y = unstretched(y + _scaled(ops.cast(c, y.dtype), beta), y, "C")
    return ops.cast(y, a.dtype)


def _scaled(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor
