"""Convolution, its transpose and its patches, at any rank."""

from __future__ import annotations

from collections.abc import Callable

from frontends.caffe.ops.base import Weights, translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error


def _per_axis(name: str, listed: Ints, sides: tuple[int | None, int | None], rank: int, default: int | None) -> Ints:
    """A setting that is listed once or for each axis, or given by sides, of which one that is left out is 0."""
    if sides != (None, None):
        if listed or rank != 2:
            raise Error(f"its {name}_h and {name}_w need a 2-D input, and exclude any other {name}")
        listed = (sides[0] or 0, sides[1] or 0)
    listed = listed or (() if default is None else (default,))
    if len(listed) not in (1, rank) or min(listed, default=0) < 0:
        raise Error(f"its {name} must be one size, or one for each of the {rank} axes, not {list(listed)}")
    return listed * rank if len(listed) == 1 else listed


@translator("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution", "Im2col")
def convolution(
    *bottoms: Value,
    num_output: int = 0,
    bias_term: bool = True,
    group: int = 1,
    axis: int = 1,
    kernel_size: Ints = (),
    kernel_h: int | None = None,
    kernel_w: int | None = None,
    stride: Ints = (),
    stride_h: int | None = None,
    stride_w: int | None = None,
    pad: Ints = (),
    pad_h: int | None = None,
    pad_w: int | None = None,
    dilation: Ints = (),
    weights: Weights,
    node: SourceNode,
) -> list[Value]:
    """Each bottom goes through the same filter. The axes before `axis` all count as the batch."""
    first = ops.of_one_shape(bottoms)[0]
    axis = position(axis, first.rank)
    rank = first.rank - axis - 1
    window = ops.window(
        _per_axis("kernel", kernel_size, (kernel_h, kernel_w), rank, None),
        _per_axis("stride", stride, (stride_h, stride_w), rank, 1),
        _per_axis("dilation", dilation, (None, None), rank, 1),
        _per_axis("pad", pad, (pad_h, pad_w), rank, 0),
    )
    layout = ops.Layout.channels_first(rank + 2)
    if node.op == "Im2col":
        return [_batched(first, axis, lambda x: _columns(x, window, layout))]
    group = num_output if node.op == "ConvolutionDepthwise" else group
    if num_output < 1 or group < 1 or num_output % group:
        raise Error(f"its `num_output`, {num_output}, must be a positive multiple of its `group`, {group}")
    channels, is_transposed = ops.length(first, axis), node.op == "Deconvolution"
    maps = [channels, num_output // group] if is_transposed else [num_output, channels // group]
    filter = weights.take([*maps, *window.size], "weight_filler")
    bias = weights.take([num_output], "bias_filler", 0) if bias_term else None
    slide = ops.convolution_transpose if is_transposed else ops.convolution

    def layer(x: Value) -> Value:
        return ops.scale_and_shift(slide(x, filter, window, layout, layout, group), None, bias, 1)

    return [_batched(x, axis, layer) for x in ops.of_one_shape(bottoms)]


def _batched(x: Value, axis: int, layer: Callable[[Value], Value]) -> Value:
    if axis == 1:
        return layer(x)
    y = layer(ops.merge_axes(x, 0, axis))
    return ops.reshape(y, [*ops.lengths(x)[:axis], *ops.lengths(y)[1:]])


def _columns(x: Value, window: ops.Window, layout: ops.Layout) -> Value:
    cells = ops.merge_axes(ops.patches(x, window, layout.spatial), x.rank, x.rank + window.rank)
    return ops.merge_axes(ops.moveaxis(cells, -1, 2), 1, 3)
