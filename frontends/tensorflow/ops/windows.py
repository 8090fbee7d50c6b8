"""TensorFlow's way of describing a sliding window: an entry for every axis, the batch and the channels included."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError

DataFormat: TypeAlias = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]
Padding: TypeAlias = Literal["SAME", "VALID", "EXPLICIT"]


def layout_of(x: Value, data_format: DataFormat | None) -> ops.Layout:
    """Without a format the channels come last, at any rank."""
    if data_format and len(data_format) != x.rank:
        raise ShapeError(f"the format {data_format} needs an input of rank {len(data_format)}, not {list(x.axes)}")
    return ops.Layout.parse(data_format) if data_format else ops.Layout.channels_last(x.rank)


def whole_window(
    size: Sequence[int], strides: Ints, padding: Padding, explicit_paddings: Ints = (), dilations: Ints = ()
) -> ops.Window:
    """The window over every axis."""
    if bool(explicit_paddings) != (padding == "EXPLICIT") or min(explicit_paddings, default=0) < 0:
        raise ShapeError(f"padding {padding} cannot have the explicit paddings {list(explicit_paddings)}")
    pairs = list(zip(explicit_paddings[::2], explicit_paddings[1::2], strict=True))
    return ops.window(size, strides, dilations or 1, ops.Same() if padding == "SAME" else pairs or 0)


def acts_on(window: ops.Window, axis: int) -> bool:
    return window.size[axis] > 1 or window.stride[axis] > 1 or window.pads_on(axis, 1) != (0, 0)


def spatial_window(
    layout: ops.Layout,
    size: Sequence[int],
    strides: Ints,
    padding: Padding,
    explicit_paddings: Ints = (),
    dilations: Ints = (),
) -> ops.Window:
    """The window of an operator that only slides in space, where it has that `size`."""
    if len(size) != len(layout.spatial):
        raise ShapeError(f"a {len(size)}-D window does not fit an input of rank {len(layout.order)}")
    spatial = dict(zip(layout.spatial, size, strict=True))
    sizes = [spatial.get(axis, 1) for axis in range(len(layout.order))]
    window = whole_window(sizes, strides, padding, explicit_paddings, dilations)
    if acts_on(window, layout.batch) or acts_on(window, layout.channel):
        raise ShapeError(f"it cannot stride or pad along the batch or the channels of {layout}")
    return window.select(layout.spatial)
