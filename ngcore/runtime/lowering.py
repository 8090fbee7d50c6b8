"""Which nodes the kernels take, and in what form. All the rest stays with NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ngcore import ops
from ngcore.dtypes import FLOAT32, Array, Ints
from ngcore.graph import Node, Value
from ngcore.kernels import Epilogue, Geometry, PackedFilter, Program, Region
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.pooling import AVERAGE_POOL, MAX_POOL, POOLS, SUM_POOL, divisors
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import CONCATENATE, RESHAPES, TRANSPOSE
from ngcore.passes.folding import MULTIPLY, channel_vector, is_laid_out
from ngcore.primitive import Primitive, static_value
from ngcore.runtime.fusion import Tail
from ngcore.runtime.plan import Task

_KERNEL_RANKS = (1, 2, 3)
# The pooling kernel sums in float32, so longer reductions go to NumPy, which sums in float64.
_LONGEST_SUM = 4096


class Assembler(Protocol):
    """What a call needs in order to add itself to a program."""

    @property
    def program(self) -> Program: ...

    def region(self, value: Value) -> Region: ...

    def packed(self, weights: Value, groups: int, as_filter: Callable[[Array], Array]) -> PackedFilter: ...


@dataclass(frozen=True, eq=False)
class Call:
    """Kernel steps that write one result, with a task for each."""

    nodes: Sequence[Node]  # those that it stands for, in order
    reads: Sequence[Value]
    tasks: Sequence[Task]
    emit: Callable[[Assembler], None]

    @property
    def result(self) -> Value:
        return self.nodes[-1].outputs[0]


@dataclass(frozen=True)
class Surroundings:
    consumers: Mapping[Value, list[Node | None]]
    taken: Container[Node]  # by earlier calls
    in_arena: Container[Value]


def fixed(value: Value) -> Ints:
    shape = value.type.fixed_shape
    assert shape is not None
    return shape


def is_dense(value: Value) -> bool:
    """Whether a kernel can hold it: float32, of known shape and not empty."""
    return value.dtype == FLOAT32 and (shape := value.type.fixed_shape) is not None and 0 not in shape


def keeps_memory_order(node: Node) -> bool:
    """Whether the result is the first operand's memory under another shape."""
    if node.primitive is TRANSPOSE:
        moved = [axis for axis in node.attributes["order"] if node.inputs[0].shape[axis] != 1]
        return moved == sorted(moved)
    return node.primitive in RESHAPES and is_dense(node.outputs[0]) and all(x.is_static for x in node.inputs[1:])


def lower(node: Node, around: Surroundings) -> Call | None:
    if not all(map(is_dense, (*node.inputs, *node.outputs))):
        return None
    return _RULES.get(node.primitive, _arithmetic)(node, around)


def _epilogue(tail: Tail, assembler: Assembler) -> Epilogue:
    bias = None if tail.bias is None else static_value(tail.bias)
    return Epilogue(bias, None if tail.residual is None else assembler.region(tail.residual), tail.low, tail.high)


def _fused_call(
    nodes: Sequence[Node], x: Value, tail: Tail, name: str, detail: str, flops: int, emit: Callable[[Assembler], None]
) -> Call:
    detail = ", ".join(filter(None, [detail, str(tail)]))
    reads = [x] if tail.residual is None else [x, tail.residual]
    return Call([*nodes, *tail.nodes], reads, [Task(name, tail.result, True, detail, flops)], emit)


def _geometry(batch: int, source: Ints, target: Ints, window: ops.Window) -> Geometry:
    before = tuple(front for front, _ in window.pads(source))
    return Geometry(batch, source, target, window.size, window.stride, window.dilation, before)


def _describe(source: Ints, target: Ints, window: ops.Window) -> str:
    """The window with the padding that its cells really reach, however its framework put it."""
    reach = zip(window.pads(source), source, target, window.stride, window.extent, strict=True)
    pads = [(front, max((m - 1) * stride + extent - front - n, 0)) for (front, _), n, m, stride, extent in reach]
    return str(ops.window(window.size, window.stride, window.dilation, pads))


def _convolution(node: Node, around: Surroundings) -> Call | None:
    (x, w), (y,), window, groups = node.inputs, node.outputs, node.attributes["window"], node.attributes["groups"]
    if not is_laid_out(node) or not w.is_static or window.rank not in _KERNEL_RANKS:
        return None
    tail = Tail(y).grown(around.consumers, around.taken)
    source, target = fixed(x)[1:-1], fixed(y)[1:-1]

    def emit(assembler: Assembler) -> None:
        assembler.program.convolution(
            assembler.region(x),
            assembler.region(tail.result),
            _geometry(fixed(x)[0], source, target, window),
            assembler.packed(w, groups, np.asarray),
            _epilogue(tail, assembler),
        )

    detail = _describe(source, target, window) + (f", groups={groups}" if groups > 1 else "")
    flops = 2 * math.prod(fixed(y)) * math.prod(fixed(w)[1:])
    return _fused_call([node], x, tail, "convolution", detail, flops, emit)


def _columns_as_filter(matrix: Array) -> Array:
    return matrix.reshape(matrix.shape[-2:]).T[:, None, :]


def _dense(node: Node, around: Surroundings) -> Call:
    """A product with weights is a 1x1 convolution along the rows."""
    (x, weights), (y,) = node.inputs, node.outputs
    rows, inner = math.prod(fixed(y)[:-1]), fixed(x)[-1]
    tail = Tail(y).grown(around.consumers, around.taken)

    def emit(assembler: Assembler) -> None:
        assembler.program.convolution(
            assembler.region(x),
            assembler.region(tail.result),
            _geometry(1, (rows,), (rows,), ops.window([1])),
            assembler.packed(weights, 1, _columns_as_filter),
            _epilogue(tail, assembler),
        )

    return _fused_call([node], x, tail, "dense", f"inner={inner}", 2 * inner * math.prod(fixed(y)), emit)


def _matrix_offsets(x: Value, batch: Sequence[int]) -> Array:
    """Where each matrix of the broadcast batch starts in `x`."""
    *own, rows, columns = fixed(x)
    return np.broadcast_to(np.arange(math.prod(own)).reshape(own) * rows * columns, batch).reshape(-1)


def _matmul(node: Node, around: Surroundings) -> Call:
    (a, b), (y,) = node.inputs, node.outputs
    if b.is_static and math.prod(fixed(b)[:-2]) == 1:
        return _dense(node, around)
    (*batch, rows, columns), inner = fixed(y), fixed(a)[-1]
    offsets = np.stack([_matrix_offsets(x, batch) for x in (a, b, y)], axis=1)
    # The kernel steps evenly through a batch, so a partly broadcast one goes a row at a time.
    run = len(offsets) if not np.diff(offsets, 2, axis=0).any() else next(n for n in reversed(batch) if n > 1)
    a_step, b_step, _ = offsets[min(1, run - 1)].tolist()
    starts = offsets[::run].tolist()

    def emit(assembler: Assembler) -> None:
        whole = [assembler.region(x) for x in (a, b, y)]
        for start in starts:
            left, right, result = (Region(each.buffer, each.offset + at) for each, at in zip(whole, start, strict=True))
            assembler.program.matmul(left, right, result, run, rows, inner, columns, a_step=a_step, b_step=b_step)

    task = Task("matmul", y, True, f"inner={inner}", 2 * run * rows * inner * columns)
    return Call([node], [a, b], [task] * len(starts), emit)


def _pool_call(node: Node, kind: Primitive, window: ops.Window, source: Ints, start: int, stop: int) -> Call:
    """Pool the axes `start` to `stop - 1`, seen as an image of shape `source`; all after them are channels."""
    (x,), (y,) = node.inputs, node.outputs
    target = tuple(window.count_on(axis, size) for axis, size in enumerate(source))

    def emit(assembler: Assembler) -> None:
        counts = None
        if kind is AVERAGE_POOL:
            counts = divisors(window, source, node.attributes.get("counted", "input")).astype(FLOAT32)
        elif kind is SUM_POOL:
            counts = np.ones(target, FLOAT32)
        geometry = _geometry(math.prod(fixed(x)[:start]), source, target, window)
        assembler.program.pool(assembler.region(x), assembler.region(y), geometry, math.prod(fixed(x)[stop:]), counts)

    return Call([node], [x], [Task(kind.name, y, True, _describe(source, target, window))], emit)


def _span(axes: Ints, rank: int) -> tuple[int, int] | None:
    """The range of `axes`, if they are side by side, in order, and leave a last axis for the vectors to run along."""
    start, stop = axes[0], axes[0] + len(axes)
    return (start, stop) if axes == tuple(range(start, stop)) and stop < rank else None


def _pool(node: Node, around: Surroundings) -> Call | None:
    (x,), window = node.inputs, node.attributes["window"]
    if window.rank not in _KERNEL_RANKS or not (span := _span(node.attributes["axes"], x.rank)):
        return None
    if node.primitive is not MAX_POOL and math.prod(window.size) > _LONGEST_SUM:
        return None
    return _pool_call(node, node.primitive, window, fixed(x)[slice(*span)], *span)


_REDUCTION_POOLS = {ops.mean.primitive: AVERAGE_POOL, ops.sum.primitive: SUM_POOL, ops.max.primitive: MAX_POOL}


def _reduction(node: Node, around: Surroundings) -> Call | None:
    (x,) = node.inputs
    if x not in around.in_arena or not (span := _span(tuple(sorted(node.attributes["axes"])), x.rank)):
        return None
    if (cells := math.prod(fixed(x)[slice(*span)])) > _LONGEST_SUM:
        return None
    return _pool_call(node, _REDUCTION_POOLS[node.primitive], ops.window([cells]), (cells,), *span)


def _transpose(node: Node, around: Surroundings) -> Call | None:
    (x,), (y,), order = node.inputs, node.outputs, node.attributes["order"]
    if keeps_memory_order(node):
        return None

    def emit(assembler: Assembler) -> None:
        assembler.program.transpose(assembler.region(x), assembler.region(y), fixed(x), order)

    return Call([node], [x], [Task("transpose", y, True, f"order={list(order)}")], emit)


def _concatenate(node: Node, around: Surroundings) -> Call | None:
    (y,), axis = node.outputs, node.attributes["axis"]
    if not any(part in around.in_arena for part in node.inputs):
        return None
    rows, pitch = math.prod(fixed(y)[:axis]), math.prod(fixed(y)[axis:])

    def emit(assembler: Assembler) -> None:
        buffer, offset, _ = assembler.region(y)
        for part in node.inputs:
            width = math.prod(fixed(part)[axis:])
            assembler.program.affine(assembler.region(part), Region(buffer, offset, pitch), rows, width)
            offset += width

    return Call([node], node.inputs, [Task("concatenate", y, True, f"part={part.type}") for part in node.inputs], emit)


def _arithmetic(node: Node, around: Surroundings) -> Call | None:
    """A scale, bias, sum or clamp between kernels, which would otherwise split their one call in two."""
    (y,) = node.outputs
    x = next((value for value in node.inputs if value in around.in_arena and value.shape == y.shape), None)
    if x is None or not x.rank:
        return None
    scale = channel_vector(node.inputs[node.inputs[0] is x], x) if node.primitive is MULTIPLY else None
    start = Tail(x).extended(node) if scale is None else Tail(y, (node,))
    if start is None:
        return None
    tail, size = start.grown(around.consumers, around.taken), math.prod(fixed(x))
    # With nothing that varies by channel, one long row keeps every vector lane busy.
    channels = size if scale is None and tail.bias is None else fixed(x)[-1]

    def emit(assembler: Assembler) -> None:
        assembler.program.affine(
            assembler.region(x),
            assembler.region(tail.result),
            size // channels,
            channels,
            None if scale is None else static_value(scale),
            _epilogue(tail, assembler),
        )

    return _fused_call([], x, tail, "affine", "" if scale is None else "scale", 0, emit)


_RULES: dict[Primitive, Callable[[Node, Surroundings], Call | None]] = {
    CONVOLUTION: _convolution,
    MATMUL: _matmul,
    TRANSPOSE: _transpose,
    CONCATENATE: _concatenate,
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys(_REDUCTION_POOLS, _reduction),
}
