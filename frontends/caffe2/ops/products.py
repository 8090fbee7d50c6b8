"""Matrix products, and distances between rows."""

from __future__ import annotations

from frontends.caffe2.ops.base import flat, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64

_LEAST_SQUARED_NORM = 1e-12


def _matrix(x: Value, axis: int, transposed: bool) -> Value:
    matrix = ops.as_matrix(x, position(axis, x.rank))
    return ops.transpose(matrix) if transposed else matrix


def _dense(x: Value, matrix: Value, bias: Value, axis: int) -> Value:
    rows = ops.merge_axes(x, position(axis, x.rank), x.rank)
    return ops.scale_and_shift(ops.matmul(rows, matrix), None, flat(bias), -1)


@translator("FC")
def fc(x: Value, weights: Value, bias: Value, *, axis: int = 1, axis_w: int = 1) -> Value:
    return _dense(x, _matrix(weights, axis_w, transposed=True), bias, axis)


@translator("FCTransposed")
def fc_transposed(x: Value, weights: Value, bias: Value, *, axis: int = 1, axis_w: int = 1) -> Value:
    return _dense(x, _matrix(weights, axis_w, transposed=False), bias, axis)


@translator("MatMul")
def matmul(
    a: Value, b: Value, *unread: Value, axis_a: int = 1, axis_b: int = 1, trans_a: bool = False, trans_b: bool = False
) -> Value:
    return ops.matmul(_matrix(a, axis_a, trans_a), _matrix(b, axis_b, trans_b))


@translator("BatchMatMul")
def batch_matmul(a: Value, b: Value, *, trans_a: bool = False, trans_b: bool = False, broadcast: bool = False) -> Value:
    """NumPy's matmul, except that two vectors give a vector of one element.

    Two stacks that differ need `broadcast`.
    """
    a, b = (ops.swapaxes(x, -1, -2) if swap and x.rank > 1 else x for x, swap in ((a, trans_a), (b, trans_b)))
    for axis in () if broadcast or min(a.rank, b.rank) < 3 else range(-max(a.rank, b.rank), -2):
        own, other = (ops.length(x, axis) if x.rank >= -axis else 1 for x in (a, b))
        a = ops.after(
            a, ops.check(ops.cast(own, INT64) == other, "its batch dimensions differ, and it has no 'broadcast'")
        )
    y = ops.matmul(a, b)
    return y if y.rank else ops.expand_dims(y, 0)


def _row_sums(x: Value) -> Value:
    """A scalar counts as one row."""
    return flat(ops.sum(x, range(1, x.rank)))


@translator("DotProduct")
def dot_product(x: Value, y: Value) -> Value:
    return _row_sums(ops.multiply(*ops.of_one_shape([x, y])))


@translator("SquaredL2Distance")
def squared_l2_distance(x: Value, y: Value) -> Value:
    return _row_sums(ops.square(ops.subtract(*ops.of_one_shape([x, y])))) / 2


@translator("L1Distance")
def l1_distance(x: Value, y: Value) -> Value:
    return _row_sums(ops.absolute(ops.subtract(*ops.of_one_shape([x, y]))))


@translator("CosineSimilarity")
def cosine_similarity(x: Value, y: Value) -> Value:
    xx, yy = (ops.maximum(dot_product(each, each), _LEAST_SQUARED_NORM) for each in (x, y))
    return dot_product(x, y) / ops.sqrt(xx * yy)
