"""Reductions over static axes, the batch, or everything."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from frontends.cntk.dictionary import StoredAxis
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error, ShapeError, Unsupported, listing

_Reduce = Callable[[Value, Sequence[int], bool], Value]


def _flat_index(find: Callable[..., Value]) -> _Reduce:
    """Over several axes the index is row-major. Like all of CNTK's indices, it is a float."""

    def reduce(x: Value, axes: Sequence[int], keepdims: bool) -> Value:
        kept = [axis for axis in range(x.rank) if axis not in axes]
        rows = ops.merge_axes(ops.transpose(x, [*kept, *axes]), len(kept), x.rank)
        index = ops.cast(find(rows, nan_wins="if_first"), x.dtype)
        return ops.expand_dims(index, axes) if keepdims else index

    return reduce


REDUCTIONS: dict[str, _Reduce] = {
    "Sum": ops.sum,
    "Mean": ops.mean,
    "Max": ops.max,
    "Min": ops.min,
    "Prod": ops.prod,
    "LogSum": ops.logsumexp,
    "Argmax": _flat_index(ops.argmax),
    "Argmin": _flat_index(ops.argmin),
}


def _positions(x: Variable, axis: StoredAxis) -> Sequence[int]:
    if axis.is_all:
        return range(x.value.rank)
    if axis.is_batch:
        if not x.batched or x.sequences:
            raise ShapeError("to be reduced over the batch, its input must have a batch axis and no sequence axis")
        return [0]
    return x.static_axes if axis.is_all_static else [x.position(axis)]


@translator("ReduceElements")
def reduce_elements(
    x: Variable,
    *,
    reductionOpName: str,
    axis: StoredAxis | None = None,
    axisVec: list[StoredAxis] | None = None,
    reductionKeepDimensions: bool = True,
) -> Variable:
    if reductionOpName not in REDUCTIONS:
        raise Unsupported(f"the reduction is {reductionOpName!r}; the supported ones are {listing(REDUCTIONS)}")
    if not (stated := [axis] if axis else axisVec):
        raise Error("it has no axis to reduce")
    axes = sorted({position for each in stated for position in _positions(x, each)})
    reduce = REDUCTIONS[reductionOpName]
    if not x.batched or 0 not in axes:
        return x.holding(reduce(x.value, axes, reductionKeepDimensions))
    y = reduce(x.without_padding().value, axes, reductionKeepDimensions)
    # Only static axes can be kept.
    return Variable(ops.squeeze(y, 0) if reductionKeepDimensions else y)


@translator("SumAll")
def sum_all(x: Variable) -> Variable:
    return Variable(ops.sum(x.padded_with(0).not_empty().value))
