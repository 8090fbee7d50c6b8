"""Convolution, its transpose, and its unshared form. A filter has the order of its input."""

from __future__ import annotations

from typing import Literal

from frontends.caffe2.ops.base import Order, layout_of, translator
from frontends.caffe2.ops.windows import EXPLICIT, LegacyPad, kernel_of, spelt, stated_pads, window_of
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error


@translator("Conv", "Conv1D", "Conv2D", "Conv3D", "ConvRelu")
def conv(
    x: Value,
    filter: Value,
    bias: Value | None = None,
    /,
    *,
    order: Order = "NCHW",
    group: int = 1,
    legacy_pad: LegacyPad = 0,
    global_pooling: Literal[0] = 0,
    activation: Literal["identity", "Relu"] = "identity",
    node: SourceNode,
) -> Value:
    layout = layout_of(x, order)
    window = window_of(node.attributes, layout, legacy_pad)
    y = ops.scale_and_shift(ops.convolution(x, filter, window, layout, layout, group), None, bias, layout.channel)
    # The activation is NNPACK's, which leaves other orders and dilations to the plain operator.
    fused = activation == "Relu" and order == "NCHW" and window.dilation == (1, 1)
    if node.op == "ConvRelu":
        return ops.thresholded_relu(y, 0)  # Unlike Relu, it makes 0 of a NaN.
    return ops.relu(y) if fused else y


@translator("ConvTranspose")
def conv_transpose(
    x: Value,
    filter: Value,
    bias: Value | None = None,
    /,
    *,
    order: Order = "NCHW",
    group: int = 1,
    legacy_pad: Literal[0, 1, 2] = 0,
    node: SourceNode,
) -> Value:
    """Caffe2 reads no dilation here, and takes both legacy rules for no padding."""
    layout = layout_of(x, order)
    kernel = kernel_of(node.attributes, layout)
    pads = stated_pads(node.attributes if legacy_pad == EXPLICIT else {}, len(kernel))
    extra = spelt(node.attributes, "adj") or (0,) * len(kernel)
    padding = [(before, after - cells) for (before, after), cells in zip(pads, extra, strict=True)]
    window = ops.window(kernel, spelt(node.attributes, "stride") or 1, 1, padding)
    if any(not 0 <= cells < stride for cells, stride in zip(extra, window.stride, strict=True)):
        raise Error(f"its adj {list(extra)} must be below its stride {list(window.stride)}, or the result is undefined")
    return ops.scale_and_shift(
        ops.convolution_transpose(x, filter, window, layout, layout, group), None, bias, layout.channel
    )


@translator("LC", "LC1D", "LC2D", "LC3D")
def locally_connected(
    x: Value,
    filter: Value,
    bias: Value | None = None,
    /,
    *,
    order: Order = "NCHW",
    group: Literal[1] = 1,
    legacy_pad: LegacyPad = 0,
    global_pooling: Literal[0] = 0,
    node: SourceNode,
) -> Value:
    """A convolution with a filter and a bias for each place of the output; their leading axes are the places."""
    layout = layout_of(x, order)
    places, cells = ([(kind, axis) for axis in layout.spatial] for kind in ("place", "cell"))

    def ordered(first: str, channel: str, spatial: list[tuple[str, int]]) -> list[object]:
        return [first, channel, *spatial] if order == "NCHW" else [first, *spatial, channel]

    patches = ops.patches(x, window_of(node.attributes, layout, legacy_pad), layout.spatial)
    for place, axis in enumerate(layout.spatial):
        patches = ops.with_length(
            patches, axis, ops.length(filter, place), "there are {} output positions, but filters for {}"
        )
    operands = [(patches, [*ordered("n", "c", places), *cells]), (filter, [*places, *ordered("m", "c", cells)])]
    y = ops.contract(operands, ordered("n", "m", places))
    return y if bias is None else y + (ops.moveaxis(bias, -1, 0) if order == "NCHW" else bias)
