"""Arithmetic on sparse tensors."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.operands import real
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse, as_indices, flat_indices, of_one_shape, unflattened, within
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.segments import SegmentReduction, segment_reduce
from ngcore.ops.sets import DENSE_RANKS, unique
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError

_Binary = Callable[[Value, Value], Value]


def _aligned(operands: tuple[Value, ...]) -> tuple[Sparse, Sparse, Value]:
    """Both operands with the indices that either has, and zeros where one lacks a value; and where neither does."""
    a, b = Sparse.of(*operands[:3]).in_order(), Sparse.of(*operands[3:]).in_order()
    shape, cut = of_one_shape(a, b), ops.length(a.indices, 0)
    union = unique(ops.concatenate([a.indices, b.indices]), 0)
    indices = within(union.values, ops.int_vector(shape))
    zeros = ops.full([ops.length(indices, 0)], 0, a.values.dtype)
    left = Sparse(indices, ops.scatter(zeros, [union.inverse[:cut]], a.values), shape)
    return left, Sparse(indices, ops.scatter(zeros, [union.inverse[cut:]], b.values), shape), union.counts == 2


@translator("SparseAdd", ignore=["Treal"])
def add(*operands: Value) -> list[Value]:
    a, b, in_both = _aligned(operands[:-1])
    total = a._replace(values=a.values + b.values)
    return total.where(~in_both | (ops.absolute(real(total.values)) >= operands[-1])).results()


def _of_two_sparse(function: _Binary) -> Callable[..., list[Value]]:
    def translate(*operands: Value) -> list[Value]:
        a, b, _ = _aligned(operands)
        return [a.indices, function(a.values, b.values)]

    return translate


translator("SparseSparseMaximum")(_of_two_sparse(ops.maximum))
translator("SparseSparseMinimum")(_of_two_sparse(ops.minimum))


def _with_dense(function: _Binary) -> Callable[..., Value]:
    def translate(indices: Value, values: Value, shape: Value, dense: Value) -> Value:
        """Only the dense operand is broadcast."""
        x = Sparse.of(indices, values, shape).in_bounds()
        if (skipped := len(x.shape) - dense.rank) < 0:
            raise ShapeError(f"{dense.type} cannot be broadcast to a sparse tensor of rank {len(x.shape)}")
        if not dense.rank:
            return function(x.values, dense)
        own, wanted = ops.shape_of(dense), ops.int_vector(x.shape[skipped:])
        fits = ops.check((own == wanted) | (own == 1), "the shape {} cannot be broadcast to {}", own, wanted)
        places = ops.where(own == 1, 0, ops.after(x.indices, fits)[:, skipped:])
        return function(x.values, ops.gather_nd(dense, places))

    return translate


for _name, _function in {"Add": ops.add, "Mul": ops.multiply, "Div": ops.divide}.items():
    translator(f"SparseDenseCwise{_name}")(_with_dense(_function))


@translator("SparseTensorDenseAdd")
def add_to_dense(indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    x = Sparse.of(indices, values, shape).in_bounds()
    if dense.rank != len(x.shape):
        raise ShapeError(f"a sparse tensor of rank {len(x.shape)} cannot be added to {dense.type}")
    for axis, size in enumerate(x.shape):
        dense = ops.with_length(dense, axis, size, "the dense input has an axis of length {}, and the sparse one {}")
    return ops.scatter(dense, x.columns(), x.values, "add")


@translator("SparseTensorDenseMatMul")
def matmul(
    indices: Value, values: Value, shape: Value, dense: Value, *, adjoint_a: bool = False, adjoint_b: bool = False
) -> Value:
    x, dense = Sparse.of(indices, real(values), shape).in_bounds(), ops.with_rank(dense, "its dense input", 2)
    if len(x.shape) != 2:
        raise ShapeError(f"its sparse input has rank {len(x.shape)}, and must be a matrix")
    (rows, height), (columns, width) = list(zip(x.columns(), x.shape, strict=True))[:: -1 if adjoint_a else 1]
    dense = ops.with_length(ops.transpose(dense) if adjoint_b else dense, 0, width, "it has {} rows for {} columns")
    return segment_reduce(x.values[:, None] * ops.take(dense, columns), rows, "sum", height)


def _reduction(reduction: SegmentReduction, stays_sparse: bool) -> Callable[..., Value | list[Value]]:
    def translate(
        indices: Value, values: Value, shape: Value, axes: Ints, *, keep_dims: bool = False
    ) -> Value | list[Value]:
        """Only the stored values count, and a cell with none is 0."""
        x = Sparse.of(indices, values, shape)
        reduced = {position(axis, len(x.shape)) for axis in axes}
        kept = [axis for axis in range(len(x.shape)) if axis not in reduced]
        left = [1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep_dims or axis in kept]
        cells = flat_indices(x.in_bounds().indices, x.shape, kept)
        if not stays_sparse:
            return ops.reshape(segment_reduce(x.values, cells, reduction, ops.product(left)), left)
        groups = unique(cells)
        count = ops.length(groups.values, 0)
        totals = segment_reduce(x.values, groups.inverse, reduction, count)
        return Sparse(as_indices(unflattened(groups.values, left), count), totals, left).results()

    return translate


_REDUCTIONS: dict[str, SegmentReduction] = {"Sum": "sum", "Max": "max"}
for _name, _kind in _REDUCTIONS.items():
    translator(f"SparseReduce{_name}")(_reduction(_kind, stays_sparse=False))
    translator(f"SparseReduce{_name}Sparse")(_reduction(_kind, stays_sparse=True))


@translator("SparseSoftmax")
def softmax(indices: Value, values: Value, shape: Value) -> Value:
    """The result is in the order of the sorted indices."""
    x = Sparse.of(indices, values, shape).sorted()
    if len(x.shape) < 2:
        raise ShapeError(f"its input has rank {len(x.shape)}, and must have at least 2")
    groups = DENSE_RANKS(x.indices[:, :-1])
    powers = ops.exp(x.values - ops.take(segment_reduce(x.values, groups, "max"), groups))
    return powers / ops.take(segment_reduce(powers, groups, "sum"), groups)
