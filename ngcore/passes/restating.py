"""Single nodes that the kernels do better in another form."""

from __future__ import annotations

from collections.abc import Callable
from operator import add, lt

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Primitive, Value
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.convolutions import CONVOLUTION_TRANSPOSE
from ngcore.ops.entries import entries
from ngcore.ops.quantization.operations import QUANTIZED_OPERATION
from ngcore.ops.shapes import inverse
from ngcore.passes.code_tables import tabulated
from ngcore.support.dtypes import FLOAT32

# Shorter rows would leave the vectors mostly empty.
_SHORTEST_ROW = 16


def _by_phases(node: Node, x: Value, w: Value, spatial: Value) -> Value | None:
    """A transposed convolution as a plain one, with output channels for each place within a stride."""
    window, layout, filter = (node.attributes[name] for name in ("window", "layout", "filter"))
    if node.attributes["groups"] > 1 or set(window.dilation) != {1} or window.rank > 2 or not w.is_static:
        return None
    taps = [size // stride for size, stride in zip(window.size, window.stride, strict=True)]
    if (
        any(map(callable, window.padding))
        or tuple(n * s for n, s in zip(taps, window.stride, strict=True)) != window.size
    ):
        return None
    fronts, image = [front for front, _ in window.padding], [x.shape[axis] for axis in layout.spatial]
    ends = zip(image, window.stride, window.size, fronts, entries(spatial), strict=True)
    backs = [(n - 1) * stride + size - front - wanted for n, stride, size, front, wanted in ends]
    if not all(isinstance(n, int) and n >= 0 for n in (*fronts, *backs)) or 0 in (*x.shape, *w.shape):
        return None
    # Where the padding can take more than there is, the slice below would hide the error.
    if any(map(lt, window.size, map(add, fronts, backs))):
        return None
    rank, last = window.rank, ops.Layout.channels_last(x.rank)
    firsts, seconds = range(1, 2 * rank, 2), range(2, 2 * rank + 1, 2)
    w = ops.transpose(w, filter.order)
    inputs, *_, outputs = ops.lengths(w)
    w = ops.reshape(w, [inputs, *(n for pair in zip(taps, window.stride, strict=True) for n in pair), outputs])
    w = ops.merge_axes(ops.transpose(ops.flip(w, firsts), [*seconds, -1, *firsts, 0]), 0, rank + 1)
    y = ops.convolution(ops.transpose(x, layout.order), w, ops.window(taps, padding=[n - 1 for n in taps]), last, last)
    batch, *places, _ = ops.lengths(y)
    y = ops.reshape(y, [batch, *places, *window.stride, outputs])
    y = ops.transpose(y, [0, *(axis + side for axis in range(1, rank + 1) for side in (0, rank)), -1])
    y = ops.reshape(y, [batch, *(n * stride for n, stride in zip(places, window.stride, strict=True)), outputs])
    y = ops.strided_slice(y, fronts, [-n if isinstance(n, int) and n else ops.END for n in backs], axes=last.spatial)
    return ops.label(ops.transpose(y, inverse(layout.order)), node.outputs[0].axes)


def _rows_first(node: Node, x: Value) -> Value | None:
    """An extreme over the last axes, by way of each row's. The formula that makes the rows can then take those."""
    axes, row = node.attributes["axes"], x.shape[-1]
    if len(axes) < 2 or axes != tuple(range(axes[0], x.rank)) or x.dtype != FLOAT32:
        return None
    if not isinstance(row, int) or row < _SHORTEST_ROW:
        return None
    extreme = ops.max if node.primitive is ops.max else ops.min
    y = extreme(ops.merge_axes(extreme(x, -1, keepdims=True), axes[0], x.rank), -1)
    return ops.expand_dims(y, axes) if node.attributes["keepdims"] else y


_Restatement = Callable[..., Value | None]
BEFORE_LAYOUT: dict[Primitive, _Restatement] = {CONVOLUTION_TRANSPOSE: _by_phases, QUANTIZED_OPERATION: tabulated}
AFTER_LAYOUT: dict[Primitive, _Restatement] = {ops.max: _rows_first, ops.min: _rows_first}


def restate(graph: Graph, forms: dict[Primitive, _Restatement]) -> Graph:
    def rule(node: Node, operands: list[Value]) -> Value:
        result = forms[node.primitive](node, *operands) if node in candidates else None
        return rebuild(node, operands) if result is None else result

    candidates = {node for node in graph.nodes if node.primitive in forms and not node.is_static}
    return rewrite(graph, rule) if candidates else graph
