"""The attributes that describe a sliding window, which convolutions and pools share."""

from __future__ import annotations

from typing import Literal

from frontends.onnx.ops.operands import begins_and_ends
from ngcore import ops
from ngcore.dtypes import Ints
from ngcore.errors import ShapeError
from ngcore.graph import Value
from ngcore.ops import Padding, Pads, RoundUp, Same, Window

# Some exporters write an empty string for NOTSET.
AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""]


def spatial_axes(x: Value) -> range:
    if x.rank < 3:
        raise ShapeError(f"its input needs a batch axis, a channel axis and spatial axes, and is {list(x.axes)}")
    return range(2, x.rank)


def stated_pads(pads: Ints, rank: int) -> tuple[Pads, ...]:
    if min(pads, default=0) < 0:
        raise ShapeError(f"'pads' cannot be negative, and is {list(pads)}")
    return tuple(zip(*begins_and_ends("pads", pads or (0, 0) * rank, rank), strict=True))


def window(
    size: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: AutoPad = "NOTSET", ceil_mode: bool = False
) -> Window:
    padding: tuple[Padding, ...] = stated_pads(pads, len(size))
    if auto_pad in ("NOTSET", ""):
        padding = tuple(RoundUp(*each) for each in stated_pads(pads, len(size))) if ceil_mode else padding
    elif any(pads):
        raise ShapeError(f"it has both pads {list(pads)} and auto_pad {auto_pad}")
    elif auto_pad != "VALID":
        padding = (Same(odd_cell_first=auto_pad == "SAME_LOWER"),) * len(size)
    return ops.window(size, strides or 1, dilations or 1, padding)


def filter_size(w: Value, kernel_shape: Ints) -> Ints:
    return kernel_shape or tuple(ops.known_length(w, axis) for axis in range(2, w.rank))
