"""Not computing the pixels that a stride throws away, on a graph whose channels are last and whose lengths are known.

Where an image is read only by 1x1 windows with one stride, as between the stages of the original ResNet, that stride
moves up through element-wise nodes and 1x1 convolutions, and into the first larger window above them.
"""

from __future__ import annotations

from dataclasses import replace

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.pooling import MAX_POOL
from ngcore.passes.weight_folding import is_laid_out
from ngcore.support.dtypes import Ints


def push_strides_up(graph: Graph) -> Graph:
    if not any(_is_pointwise(node) and max(node.attributes["window"].stride) > 1 for node in graph.nodes):
        return graph
    thinned = _thinned(graph)

    def rule(node: Node, operands: list[Value]) -> Value:
        (x, *_), stride = node.inputs or [None], thinned.get(node.outputs[0])
        if x in thinned and _is_pointwise(node):
            return _with_window(node, operands, ops.window([1] * (operands[0].rank - 2)))
        if stride is None:
            return rebuild(node, operands)
        if node.primitive.elementwise:
            pairs = zip(node.inputs, operands, strict=True)
            return rebuild(node, [new if old in thinned else _subsampled(new, stride) for old, new in pairs])
        # A padding rule would answer otherwise for the longer stride.
        window, image = node.attributes["window"], _image(operands[0])
        return _with_window(
            node, operands, replace(window, stride=_stride(node, stride), padding=tuple(window.pads(image)))
        )

    return rewrite(graph, rule) if thinned else graph


def _thinned(graph: Graph) -> dict[Value, Ints]:
    """The values of which only every so-manyth pixel need be made."""
    wanted: dict[Value, set[Ints | None]] = {value: {None} for value in graph.outputs}
    thinned: dict[Value, Ints] = {}
    for node in reversed(graph.nodes):
        (y,) = node.outputs
        stride, *others = wanted[y]
        can_thin = _has_window(node) or (node.primitive.elementwise and y.type.is_settled and bool(_image(y)))
        if stride and max(stride) > 1 and not others and can_thin and not node.is_static:
            thinned[y] = stride
        for index, x in enumerate(node.inputs):
            passed = None
            if index == 0 and _is_pointwise(node):
                passed = _stride(node, thinned.get(y))
            elif node.primitive.elementwise and x.shape == y.shape:
                passed = thinned.get(y)
            wanted.setdefault(x, set()).add(passed)
    return thinned


def _image(x: Value) -> Ints:
    """Empty unless its lengths are all known."""
    image = tuple(length for length in x.shape[1:-1] if isinstance(length, int))
    return image if len(image) == x.rank - 2 else ()


def _has_window(node: Node) -> bool:
    spatial = tuple(range(1, node.outputs[0].rank - 1))
    is_windowed = is_laid_out(node) or (node.primitive is MAX_POOL and node.attributes["axes"] == spatial)
    return is_windowed and bool(_image(node.inputs[0]))


def _is_pointwise(node: Node) -> bool:
    """Whether it reads the pixels 0, stride, 2 * stride and so on, and nothing else."""
    if not _has_window(node) or set((window := node.attributes["window"]).size) != {1}:
        return False
    image = _image(node.inputs[0])
    counts = tuple(-(-length // stride) for length, stride in zip(image, window.stride, strict=True))
    return not any(before for before, _ in window.pads(image)) and counts == _image(node.outputs[0])


def _stride(node: Node, further: Ints | None) -> Ints:
    own: Ints = node.attributes["window"].stride
    return own if further is None else tuple(a * b for a, b in zip(own, further, strict=True))


def _with_window(node: Node, operands: list[Value], window: ops.Window) -> Value:
    if node.primitive is MAX_POOL and node.attributes["floor"] is None and window == ops.window([1] * window.rank):
        return operands[0]
    return node.primitive(*operands, **{**node.attributes, "window": window})


def _subsampled(x: Value, stride: Ints) -> Value:
    """`x` broadcasts against an image, so it may lack leading axes."""
    steps = {axis: step for axis, step in zip(range(-len(stride) - 1, -1), stride, strict=True) if -axis <= x.rank}
    steps = {axis: step for axis, step in steps.items() if x.shape[axis] != 1}
    return ops.strided_slice(x, [0] * len(steps), [ops.END] * len(steps), list(steps.values()), steps) if steps else x
