"""Convolution and pooling, with the layout read off the axes.

`stride`, `dilation` and `padding` are each one setting for all of the window's axes, or a mapping from
axes to settings. A padding is a count for both ends, a (before, after) pair that may be negative,
"same" or "valid".
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from ngcore import ops
from ngcore.ir.axes import SPATIAL_ROLES, Axis, Role, differ
from ngcore.ir.graph import Value
from ngcore.named.tensor import AxisKey, Tensor, derived, place, places, relabelled
from ngcore.support.errors import ShapeError

Steps: TypeAlias = int | Mapping[AxisKey, int]
_Pad: TypeAlias = int | tuple[int, int] | Literal["same", "valid"]
Padding: TypeAlias = _Pad | Mapping[AxisKey, _Pad]

SLIDING_ROLES = (Role.SEQUENCE, *SPATIAL_ROLES)
_NAMED_PADDINGS: dict[str, ops.Padding] = {"same": ops.Same(), "valid": (0, 0)}


def _per_axis(x: Tensor, axes: Sequence[int], setting: Any, defaults: Sequence[Any]) -> list[Any]:
    if not isinstance(setting, Mapping):
        return list(defaults) if setting is None else [setting] * len(axes)
    given = dict(zip(places(x, setting), setting.values(), strict=True))
    if strays := [x.axes[i] for i in given if i not in axes]:
        raise ShapeError(f"the window does not slide along {strays}")
    return [given.get(axis, default) for axis, default in zip(axes, defaults, strict=True)]


def _window(
    x: Tensor, axes: Sequence[int], size: Sequence[int], stride: Sequence[int], dilation: Steps, padding: Padding
) -> ops.Window:
    pads = _per_axis(x, axes, padding, [0] * len(axes))
    if any(isinstance(pad, str) and pad not in _NAMED_PADDINGS for pad in pads):
        raise ShapeError(f"a padding is a count, a pair of counts, 'same' or 'valid', not {padding!r}")
    dilations = _per_axis(x, axes, dilation, [1] * len(axes))
    for what, steps in (("stride", stride), ("dilation", dilations)):
        if strays := [step for step in steps if isinstance(step, Sequence)]:
            raise ShapeError(f"a {what} is a positive integer, or a mapping from axes to those, not {strays[0]!r}")
    return ops.window(size, stride, dilations, [_NAMED_PADDINGS[pad] if isinstance(pad, str) else pad for pad in pads])


def _check_channels(channel: Axis, spanned: Axis, groups: int) -> None:
    if isinstance(spanned.length, int) and differ(channel.length, spanned.length * groups):
        expected = f"length {spanned.length} in the filter" + (f" for each of {groups} groups" if groups != 1 else "")
        raise ShapeError(f"axis {channel.name!r} has length {channel.length} in the input and {expected}")


def _with_one_batch_axis(
    x: Value, batch: Sequence[int], channel: int, spatial: Sequence[int]
) -> tuple[Value, ops.Layout, Callable[[Value], Value]]:
    """`x` as the primitive takes it, its layout, and the way to give a result the `batch` axes back."""
    if len(batch) == 1:
        return x, ops.Layout(batch[0], channel, tuple(spatial)), lambda y: y
    order = [*batch, *spatial, channel]

    def restored(y: Value) -> Value:
        sizes = [*(ops.length(x, i) for i in batch), *ops.lengths(y)[1:]]
        return ops.transpose(ops.reshape(y, sizes), ops.inverse(order))

    merged = ops.merge_axes(ops.transpose(x, order), 0, len(batch))
    return merged, ops.Layout.channels_last(merged.rank), restored


def _convolve(
    x: Tensor, w: Tensor, stride: Steps, dilation: Steps, padding: Padding, groups: int, transposed: bool
) -> Tensor:
    channel = place(x, Role.CHANNEL)
    shared = place(w, x.axes[channel])
    cells = [i for i, axis in enumerate(w.axes) if axis.role in SLIDING_ROLES]
    spatial = [place(x, w.axes[i].role) for i in cells]
    maps = [i for i in range(len(w.axes)) if i != shared and i not in cells]
    batch = [i for i in range(len(x.axes)) if i != channel and i not in spatial]
    if len(maps) != 1 or not cells:
        raise ShapeError(
            f"cannot convolve {list(x.axes)} with {list(w.axes)}",
            "The filter needs the input's channel axis, one new axis, and axes whose roles say where it slides.",
        )
    _check_channels(x.axes[channel], w.axes[shared], 1 if transposed else groups)
    size = [ops.known_length(w.value, i) for i in cells]
    window = _window(x, spatial, size, _per_axis(x, spatial, stride, [1] * len(cells)), dilation, padding)
    value, layout, restored = _with_one_batch_axis(x.value, batch, channel, spatial)
    if transposed:
        # "same" undoes a convolution that divided each length by its stride.
        lengths = [
            ops.length(value, axis) * step
            if callable(pads)
            else (ops.length(value, axis) - 1) * step + span - sum(pads)
            for axis, step, span, pads in zip(layout.spatial, window.stride, window.extent, window.padding, strict=True)
        ]
        filter = ops.Layout(shared, maps[0], tuple(cells))
        y = ops.convolution_transpose(value, w.value, window, layout, filter, groups, lengths)
    else:
        y = ops.convolution(value, w.value, window, layout, ops.Layout(maps[0], shared, tuple(cells)), groups)
    axes = [Axis(w.axes[maps[0]].name, Role.CHANNEL) if i == channel else axis for i, axis in enumerate(x.axes)]
    return derived(relabelled(restored(y), axes), x)


def convolution(
    x: Tensor, w: Tensor, *, stride: Steps = 1, dilation: Steps = 1, padding: Padding = 0, groups: int = 1
) -> Tensor:
    """Slide the filter `w` along the axes of `x` that have the same roles as its own.

    `w` also has an axis named like the channel axis of `x`, as long as one group, and one further axis,
    which becomes the result's channel axis. The axes of both may come in any order.
    """
    return _convolve(x, w, stride, dilation, padding, groups, transposed=False)


def convolution_transpose(
    x: Tensor, w: Tensor, *, stride: Steps = 1, dilation: Steps = 1, padding: Padding = 0, groups: int = 1
) -> Tensor:
    """The adjoint of `convolution` with the same filter. Padding crops the result."""
    return _convolve(x, w, stride, dilation, padding, groups, transposed=True)


def _pooling_window(
    x: Tensor, size: Mapping[AxisKey, int], stride: Steps | None, dilation: Steps, padding: Padding
) -> tuple[ops.Window, list[int]]:
    axes, sizes = places(x, size), list(size.values())
    return _window(x, axes, sizes, _per_axis(x, axes, stride, sizes), dilation, padding), axes


def max_pool(
    x: Tensor, size: Mapping[AxisKey, int], *, stride: Steps | None = None, dilation: Steps = 1, padding: Padding = 0
) -> Tensor:
    """`size` says which axes to pool, the channels included. The stride defaults to the size."""
    return derived(ops.max_pool(x.value, *_pooling_window(x, size, stride, dilation, padding)), x)


def average_pool(
    x: Tensor,
    size: Mapping[AxisKey, int],
    *,
    stride: Steps | None = None,
    dilation: Steps = 1,
    padding: Padding = 0,
    count_padding: bool = False,
) -> Tensor:
    window, axes = _pooling_window(x, size, stride, dilation, padding)
    return derived(ops.average_pool(x.value, window, axes, "window" if count_padding else "input"), x)


def lp_pool(
    x: Tensor,
    size: Mapping[AxisKey, int],
    *,
    p: float = 2,
    stride: Steps | None = None,
    dilation: Steps = 1,
    padding: Padding = 0,
) -> Tensor:
    """(Σ|x|^p)^(1/p) over each window."""
    return derived(ops.lp_pool(x.value, *_pooling_window(x, size, stride, dilation, padding), p), x)
