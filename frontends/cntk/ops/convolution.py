"""Convolution and its transpose.

CNTK has no channel axis as such: the kernel slides along every static axis, and the result's first axis
holds each map at each place on the input's first. A kernel that spans that axis leaves one place, which
makes it an ordinary convolution.
"""

from __future__ import annotations

from typing import Literal

from frontends.cntk.dictionary import UNKNOWN_SHAPE
from frontends.cntk.ops.registry import translator
from frontends.cntk.ops.windows import Centred, paddings, per_axis, settled, without_first_axis
from frontends.cntk.sequences import checked
from frontends.cntk.variable import Variable, agreeing
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length, Symbol
from ngcore.ops import Layout, Size, Window
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported

# `kernelShape` repeats the filter's shape.
_WITHOUT_EFFECT = ["maxTempMemSizeInSamples", "kernelShape"]
_SAME_LENGTHS = [*_WITHOUT_EFFECT, "sharing", "groups", "outputShape", "sequential"]


@translator("Convolution", ignore=_WITHOUT_EFFECT)
def convolution(
    kernels: Variable,
    x: Variable,
    *,
    strides: Ints,
    autoPadding: Ints,
    lowerPad: Ints = (0,),
    upperPad: Ints = (0,),
    dilation: Ints = (1,),
    sharing: Ints = (True,),
    groups: int = 1,
    transpose: bool = False,
    outputShape: Ints = (0,),
    sequential: Literal[False] = False,
) -> Variable:
    if not all(sharing):
        raise Unsupported("its weights are not shared between positions (`sharing` is false)")
    kernels, x = agreeing(kernels, x)
    w = _filter(kernels, x)
    covered = x.rank - transpose
    window = ops.window(
        ops.known_shape(w)[1:],
        per_axis(strides, covered, x.rank, 1),
        per_axis(dilation, covered, x.rank, 1),
        paddings(autoPadding, lowerPad, upperPad, covered, x.rank),
    )
    if not transpose:
        return x.holding_samples(_forward(x.samples, w, window, groups))
    stated = outputShape not in ((0,), (), UNKNOWN_SHAPE)
    sizes: list[Size] = [*outputShape] if stated else _least_sizes(x, w, window)
    if len(sizes) != x.rank:
        raise ShapeError(f"the output shape {sizes} does not have the rank of the input, {x}")
    return x.holding_samples(_transposed(x.samples, w, window, groups, sizes))


@translator("ConvolutionSequenceShape", ignore=_SAME_LENGTHS)
def convolution_sequence_shape(
    kernels: Variable,
    x: Variable,
    *,
    strides: Ints,
    autoPadding: Ints,
    lowerPad: Ints = (0,),
    upperPad: Ints = (0,),
    dilation: Ints = (1,),
    transpose: Literal[False] = False,
) -> Variable:
    """How long each sequence is after a convolution that has time as its second axis, behind the channels."""
    rank = x.rank + 1
    window = ops.window(
        ops.known_shape(kernels.value)[-rank:],
        per_axis(strides, rank, rank, 1),
        per_axis(dilation, rank, rank, 1),
        paddings(autoPadding, lowerPad, upperPad, rank, rank),
    )
    padding = window.padding[1]
    spanned = 1 if callable(padding) else window.extent[1] - sum(padding)
    lengths = x.timeline.lengths
    lengths = checked(lengths, lengths < spanned, "{} sequences are shorter than its kernel")
    return Variable.folded(ops.cast((lengths - spanned) // window.stride[1] + 1, x.value.dtype)[:, None], 1)


def _filter(kernels: Variable, x: Variable) -> Value:
    """The kernels, with an axis of maps in front."""
    if kernels.batched:
        raise Unsupported("its filter has a batch axis")
    if kernels.rank > x.rank + 1:
        raise Unsupported(f"its filter {kernels} has more than one axis of output channels for the input {x}")
    if kernels.rank < x.rank or not x.rank:
        raise ShapeError(f"the filter {kernels} does not fit the input {x}")
    return kernels.with_rank(x.rank + 1).value


def _spans_channels(window: Window, channels: int, groups: int) -> bool:
    """Whether the kernel has just one place on the first axis, where it covers each cell of its group."""
    if window.rank < 2 or window.size[0] * groups != channels or window.extent[0] != window.size[0]:
        return False
    # Old files pad this axis too, with a stride that leaves only the middle place.
    return window.padding[0] == (0, 0) or (window.padding[0] == Centred() and window.stride[0] >= channels)


def _require_one_group(window: Window, channels: int, groups: int) -> None:
    if window.size[0] * groups > channels and window.padding[0] == (0, 0):
        raise ShapeError(f"the input has {channels} channels and the filter expects {window.size[0] * groups}")
    if groups != 1:
        raise ShapeError(f"{groups} groups of {window.size[0]} channels do not cover the input's {channels} exactly")


def _is_padded_more_behind(window: Window, axis: int, length: Length) -> bool:
    if window.padding[axis] != Centred() or window.extent[axis] % 2:
        return False
    stride = window.stride[axis]
    return not isinstance(length, int) or (stride < length and (length - 1) % stride % 2 == 0)


def _forward(x: Value, w: Value, window: Window, groups: int) -> Value:
    channels = ops.known_length(x, 1)
    if _spans_channels(window, channels, groups):
        if groups > 1 and any(
            _is_padded_more_behind(window, axis, x.shape[1 + axis]) for axis in range(1, window.rank)
        ):
            raise Unsupported(
                "it has groups and pads an even kernel unevenly",
                "CNTK itself miscomputes this case: it gives every group the channels of the first.",
            )
        layout = Layout.channels_first(x.rank)
        return ops.convolution(x, w, settled(without_first_axis(window), x.shape[2:]), layout, layout, groups)
    _require_one_group(window, channels, groups)
    layout = Layout.channels_first(x.rank + 1)
    y = ops.convolution(ops.expand_dims(x, 1), ops.expand_dims(w, 1), settled(window, x.shape[1:]), layout, layout)
    return ops.merge_axes(y, 1, 3)


def _least_sizes(x: Variable, w: Value, window: Window) -> list[Size]:
    """The shape that CNTK gives a transposed convolution's result when the file states none."""
    places = [ops.known_length(x.value, x.first) // ops.known_length(w, 0), *x.sizes[1:]]
    return [
        (count - 1) * stride + (1 if callable(padding) else size - sum(padding))
        for count, stride, size, padding in zip(places, window.stride, window.size, window.padding, strict=True)
    ]


def _transposed(x: Value, w: Value, window: Window, groups: int, sizes: list[Size]) -> Value:
    channels, maps = sizes[0], ops.known_length(w, 0)
    assert isinstance(channels, int)
    if ops.known_length(x, 1) % maps:
        raise ShapeError(f"the input has {x.shape[1]} channels and the filter expects {maps}")
    lengths = [size if isinstance(size, int) else Symbol() for size in sizes]
    if _spans_channels(window, channels, groups):
        layout, spatial = Layout.channels_first(x.rank), settled(without_first_axis(window), lengths[1:])
        return ops.convolution_transpose(x, w, spatial, layout, layout, groups, sizes[1:])
    _require_one_group(window, channels, groups)
    layout, x = Layout.channels_first(x.rank + 1), ops.split_axis(x, 1, [maps, -1])
    y = ops.convolution_transpose(x, ops.expand_dims(w, 1), settled(window, lengths), layout, layout, spatial=sizes)
    return ops.squeeze(y, 1)
