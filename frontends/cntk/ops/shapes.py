"""Operators that move, cut or join elements along static axes."""

from __future__ import annotations

import math
from typing import Literal

from frontends.cntk.dictionary import FREE, INFERRED, StoredAxis
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, agreeing, widest
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import PadMode, Size
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, ShapeError

_PAD_MODES: tuple[PadMode, ...] = ("constant", "reflect", "symmetric")
# Within NumPy's limit. It keeps a damaged axis number from asking for millions of new axes.
_HIGHEST_RANK = 60


def _rank_with(rank: int, *axes: StoredAxis) -> int:
    """An axis beyond the rank is a new one, of length 1."""
    needed = max(rank, *(axis.stored_position(rank) + 1 for axis in axes))
    if needed > _HIGHEST_RANK:
        raise ShapeError(f"its axis is out of range for {rank} static axes")
    return needed


@translator("Reshape")
def reshape(
    x: Variable, *, newShape: Ints, beginAxis: StoredAxis | None = None, endAxis: StoredAxis | None = None
) -> Variable:
    """`newShape` replaces a run of axes, whose ends are counted in the file's order."""
    start = x.rank - endAxis.stored_position(x.rank) if endAxis else 0
    stop = x.rank - beginAxis.stored_position(x.rank) if beginAxis else x.rank
    stated = [length for length in newShape if length not in (INFERRED, FREE)]
    if not 0 <= start <= stop or len(newShape) > len(stated) + 1 or min(stated, default=1) < 1:
        raise ShapeError(f"cannot put {list(newShape)} in place of the static axes {start} to {stop} of {x}")
    # Worked out within one sample, or a misfit could change the size of the batch.
    total = ops.product(x.sizes[start:stop])
    new = [total // math.prod(stated) if length in (INFERRED, FREE) else length for length in newShape]
    if isinstance(total, int) and total != ops.product(new):
        raise ShapeError(f"cannot reshape {list(x.shape[start:stop])} to {list(newShape)}")
    return x.reshaped([*x.sizes[:start], *new, *x.sizes[stop:]])


@translator("Squeeze")
def squeeze(x: Variable, *, axisVec: list[StoredAxis] | None = None) -> Variable:
    if axisVec is None:
        return x.holding(ops.squeeze(x.value, [axis for axis in x.static_axes if x.value.shape[axis] == 1]))
    return x.holding(ops.squeeze(x.value, map(x.position, axisVec)))


@translator("TransposeAxes")
def transpose_axes(
    x: Variable,
    *,
    axisVec: list[StoredAxis] | None = None,
    axis1: StoredAxis | None = None,
    axis2: StoredAxis | None = None,
) -> Variable:
    if axisVec is not None:
        last = [x.position(axis) for axis in reversed(axisVec)]
        return x.holding(ops.transpose(x.value, [*range(x.value.rank - len(last)), *last]))
    if not axis1 or not axis2:
        raise Error("it has no axes to transpose")
    first, second = (-1 - axis.stored_position(x.rank) for axis in (axis1, axis2))
    return x.holding(ops.swapaxes(x.with_rank(_rank_with(x.rank, axis1, axis2)).value, first, second))


@translator("Slice")
def slice_(
    x: Variable,
    *,
    axis: StoredAxis | None = None,
    beginIndex: Ints = (),
    endIndex: Ints = (),
    sliceStrides: Ints = (),
    axisVec: list[StoredAxis] | None = None,
    beginIndexVec: Ints = (),
    endIndexVec: Ints = (),
    sliceStridesVec: Ints = (),
) -> Variable:
    """`x[begin:end][::stride]` on one axis or on several. An end of 0 is the axis's end."""
    if not (axes := [axis] if axis else axisVec):
        raise Error("it has no axis to slice")
    strides = sliceStrides or sliceStridesVec or (1,) * len(axes)
    y = x.value
    for each, begin, end, stride in zip(
        axes, beginIndex or beginIndexVec, endIndex or endIndexVec, strides, strict=True
    ):
        position = x.position(each)
        size = ops.length(y, position)
        start, stop = begin if begin >= 0 else size + begin, end if end > 0 else size + end
        bounds = ((start, 0), (stop, start), (size, stop))
        fitting = (ops.at_least(*pair, f"the slice {begin}:{end} does not fit its axis") for pair in bounds)
        y = ops.after(ops.slice_axis(y, position, begin, end or ops.END), *fitting)
        y = y[(*[slice(None)] * position, slice(None, None, None if stride == 1 else stride))]
    return x.holding(y)


@translator("Splice")
def splice(*operands: Variable, axis: StoredAxis) -> Variable:
    """Concatenation, where the operands broadcast along every other axis."""
    rank = max(x.rank for x in operands)
    result = widest(operands)
    parts = [x.with_rank(_rank_with(rank, axis)) for x in agreeing(*operands)]
    values = [x.samples if result.batched else x.value for x in parts]
    joined = values[0].rank - 1 - axis.stored_position(rank)

    def stretched(value: Value, position: int) -> Size:
        candidates = [value] if position == joined else [value, *values]
        return next((ops.length(each, position) for each in candidates if each.shape[position] != 1), 1)

    values = [ops.broadcast_to(value, [stretched(value, i) for i in range(value.rank)]) for value in values]
    return result.holding(ops.concatenate(values, joined))


@translator("Pad")
def pad(
    x: Variable, *, paddingHead: Ints, paddingFoot: Ints, paddingMode: Literal[0, 1, 2], paddingConstantValue: float = 0
) -> Variable:
    mode, before, after = _PAD_MODES[paddingMode], paddingHead[::-1], paddingFoot[::-1]
    # What CNTK gives beyond one mirror image is not defined.
    return x.holding(ops.pad(x.value, before, after, mode, paddingConstantValue, x.static_axes, mirror_once=True))
