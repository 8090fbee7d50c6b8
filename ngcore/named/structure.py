"""Adding, dropping, renaming, reordering, slicing and flattening axes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ngcore import ops
from ngcore.ir.axes import Axis, differ
from ngcore.ir.axes import position as position_in
from ngcore.ir.graph import Value
from ngcore.named.tensor import (
    AxisKey,
    AxisKeys,
    Parts,
    Tensor,
    check_lengths,
    derived,
    lined_up,
    place,
    places,
    relabelled,
)
from ngcore.support.errors import ShapeError


def cast_axes(x: Tensor | Value, axes: Iterable[Axis]) -> Tensor:
    """Give `x` other axes of the same lengths, by position. This also names a positional value."""
    return Tensor(ops.label(x.value, list(axes)))


def axes_with_order(x: Tensor, axes: AxisKeys) -> Tensor:
    """Transpose `x` so that its axes come in this order."""
    return derived(ops.transpose(x.value, places(x, axes)), x)


def broadcast(x: Tensor, axes: Iterable[Axis] | Tensor) -> Tensor:
    """Repeat and reorder `x` to have exactly these axes, or those of another tensor."""
    target = axes.axes if isinstance(axes, Tensor) else tuple(axes)
    names = [axis.name for axis in target]
    if dropped := [axis for axis in x.axes if axis.name not in names]:
        raise ShapeError(f"cannot broadcast {list(x.axes)} to {list(target)}, which lacks {dropped}")
    check_lengths([*(axis for axis in x.axes if axis.length != 1), *target])
    own = dict(zip(x.axes, ops.lengths(x.value), strict=True))
    if isinstance(axes, Tensor):
        sizes = ops.lengths(axes.value)
    else:
        sizes = [own[axis] if axis in own else ops.axis_length(axis) for axis in target]
    return derived(relabelled(ops.broadcast_to(lined_up(x, names), sizes), target), x)


def expand_dims(x: Tensor, axis: Axis, position: int = 0) -> Tensor:
    """Insert a new axis at `position`, repeating `x` along it."""
    at = position_in(position, len(x.axes) + 1)
    if any(own.name == axis.name for own in x.axes):
        raise ShapeError(f"{list(x.axes)} already has an axis named {axis.name!r}")
    return broadcast(x, [*x.axes[:at], axis, *x.axes[at:]])


def squeeze(x: Tensor, axes: AxisKeys | None = None) -> Tensor:
    """Drop these axes, which must have length 1; by default, all those whose length is fixed at 1."""
    dropped = [i for i, size in enumerate(x.shape) if size == 1] if axes is None else places(x, axes)
    return derived(ops.squeeze(x.value, dropped), x)


def tensor_slice(x: Tensor, slices: Sequence[slice | int], axes: Iterable[Axis] | None = None) -> Tensor:
    """Slice or index each axis in turn, and optionally give the result new axes."""
    result = x[tuple(slices)]
    return result if axes is None else cast_axes(result, axes)


def slice_along_axis(x: Tensor, axis: AxisKey, index: int | slice) -> Tensor:
    """Slice one axis. An integer drops it."""
    return x[{axis: index}]


def concatenate(tensors: Sequence[Tensor], axis: AxisKey) -> Tensor:
    """Join tensors that have the same axes, in any order, along one of them."""
    if not tensors:
        raise ShapeError("there is nothing to concatenate")
    joined = tensors[0].axis(axis).name
    check_lengths(each for x in tensors for each in x.axes if each.name != joined)
    parts = [axes_with_order(x, tensors[0].axes).value for x in tensors]
    return derived(ops.concatenate(parts, place(tensors[0], axis)), *tensors)


def flatten_at(x: Tensor, position: int) -> Tensor:
    """Merge the axes before `position` into one, and the rest into another. `unflatten` undoes it.

    A merged axis is named for its parts, as in "H*W". At either end there is only one.
    """
    if not 0 <= position <= len(x.axes):
        raise ShapeError(f"cannot flatten {list(x.axes)} at position {position}")
    every = tuple(zip(x.axes, ops.lengths(x.value), strict=True))
    groups = [group for group in (every[:position], every[position:]) if group]
    axes = [group[0][0] if len(group) == 1 else Axis("*".join(axis.name for axis, _ in group)) for group in groups]
    merged = ops.reshape(x.value, [ops.product(size for _, size in group) for group in groups])
    record = {axis.name: _leaves(x, group) for axis, group in zip(axes, groups, strict=True)}
    return Tensor(relabelled(merged, axes), {name: parts for name, parts in record.items() if len(parts) > 1})


def _leaves(x: Tensor, group: Parts) -> Parts:
    return tuple(leaf for axis, size in group for leaf in x._flattened.get(axis.name, [(axis, size)]))


def unflatten(x: Tensor, axis: AxisKey | None = None, into: Iterable[Axis] | None = None) -> Tensor:
    """Split the axes that `flatten_at` merged, or just `axis`. With `into`, split any `axis` into those."""
    splits = x._flattened
    if axis is not None:
        own = x.axis(axis)
        if into is None and own.name not in splits:
            raise ShapeError(f"axis {own} was not made by `flatten_at`", "Say what to split it `into`.")
        splits = {own.name: splits[own.name] if into is None else tuple((a, ops.axis_length(a)) for a in into)}
        if isinstance(total := ops.product(size for _, size in splits[own.name]), int) and differ(total, own.length):
            raise ShapeError(f"axis {own} cannot be split into {[part for part, _ in splits[own.name]]}")
    elif into is not None:
        raise ShapeError("`into` needs the axis to split")
    every = zip(x.axes, ops.lengths(x.value), strict=True)
    parts = [part for own, size in every for part in splits.get(own.name, [(own, size)])]
    return derived(relabelled(ops.reshape(x.value, [size for _, size in parts]), (own for own, _ in parts)), x)
