"""The attributes that describe a sliding window, which convolutions and pools share."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from frontends.onnx.ops.operands import begins_and_ends
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Pads, RoundUp, Same, Window
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError
from ngcore.support.records import value_record

# Some exporters write an empty string for NOTSET.
AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""]


@value_record
class SameByCropping:
    """onnxruntime's SAME, which shares out a negative amount of padding too, rounding towards zero."""

    odd_cell_first: bool
    # How many unread cells it leaves at the end before it shares: none in a pool, and one in a convolution.
    slack: int

    def __call__(self, length: int, extent: int, stride: int) -> Pads:
        total = ops.same_total(length, extent, stride)
        before = int((total + self.odd_cell_first + self.slack * (total < 0)) / 2)
        return before, total - before

    def room(self, extent: int, stride: int) -> int:
        return extent - 1


def spatial_axes(x: Value) -> range:
    if x.rank < 3:
        raise ShapeError(f"its input needs a batch axis, a channel axis and spatial axes, and is {list(x.axes)}")
    return range(2, x.rank)


def stated_pads(pads: Ints, rank: int) -> tuple[Pads, ...]:
    if min(pads, default=0) < 0:
        raise ShapeError(f"'pads' cannot be negative, and is {list(pads)}")
    return tuple(zip(*begins_and_ends("pads", pads or (0, 0) * rank, rank), strict=True))


def window(
    size: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: AutoPad = "NOTSET", slack: int = 1
) -> Window:
    if any(pads) and auto_pad not in ("NOTSET", ""):
        raise ShapeError(f"it has both pads {list(pads)} and auto_pad {auto_pad}")
    sliding = ops.window(size, strides or 1, dilations or 1, stated_pads(pads, len(size)))
    if not auto_pad.startswith("SAME"):
        return sliding
    is_lower, axes = auto_pad == "SAME_LOWER", zip(sliding.stride, sliding.extent, strict=True)
    # The two rules part only where windows can leave two more cells than the slack unread.
    rules = (SameByCropping(is_lower, slack) if step > extent + slack + 1 else Same(is_lower) for step, extent in axes)
    return replace(sliding, padding=tuple(rules))


def pool_window(size: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: AutoPad, ceil_mode: bool) -> Window:
    sliding = window(size, strides, dilations, pads, auto_pad, slack=0)
    # Against the specification, onnxruntime rounds VALID up too.
    if ceil_mode and not auto_pad.startswith("SAME"):
        return replace(sliding, padding=tuple(RoundUp(*each) for each in stated_pads(pads, sliding.rank)))
    return sliding


def filter_size(w: Value, kernel_shape: Ints) -> Ints:
    return kernel_shape or tuple(ops.known_length(w, axis) for axis in range(2, w.rank))
