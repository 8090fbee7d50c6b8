"""Convolutions and products of 8-bit codes, with the nodes that turn their sums into floats or codes."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Node, Value, constant, static_value
from ngcore.ir.lengths import Length
from ngcore.ir.matching import scalar
from ngcore.kernels import (
    CODES,
    MOST_DEPTHWISE_CELLS,
    IntegerFilter,
    IntegerLayer,
    Requantization,
    Scaling,
    Slabs,
    pack_integer_filter,
)
from ngcore.ops.elementwise import CAST
from ngcore.ops.quantization.fixed_point import Multiplier
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION, INTEGER_MATMUL
from ngcore.ops.quantization.requantization import REQUANTIZE
from ngcore.passes.weight_folding import channel_vector
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.lowering.epilogues import FusedNodes
from ngcore.runtime.native.lowering.windows import KERNEL_RANKS, ONE_CELL, describe, geometry, in_rows_of
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import View, is_held
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array, extremes
from ngcore.support.records import record

# In fixed point, the kernel shifts only to the right. Every framework's rounding is then the same.
_LARGEST_MULTIPLIER = 1 - 2.0**-24


def suits_integer_kernels(node: Node) -> bool:
    x, w, x_zero, w_zero = node.inputs
    if node.is_static or x_zero.rank or w_zero.rank > 1 or not (w.is_static and w_zero.is_static and is_held(w)):
        return False
    if x.dtype not in CODES or w.dtype not in CODES:
        return False
    if node.primitive is INTEGER_MATMUL:
        return w.rank == 2 and x.rank >= 1
    window, groups, filter = (node.attributes[name] for name in ("window", "groups", "filter"))
    # Groups of one input have a kernel only where they are plainly depthwise.
    is_depthwise = w.shape[filter.batch] == groups and math.prod(window.size) <= MOST_DEPTHWISE_CELLS
    return window.rank in KERNEL_RANKS and (groups == 1 or w.shape[filter.channel] != 1 or is_depthwise)


def ends_a_layer(node: Node) -> bool:
    """Whether a kernel can requantise so, as it stores its sums."""
    sums, multiplier, zero_point = node.inputs
    parameters = [multiplier]
    if sums.node.primitive is ops.add:
        sums, bias = sums.node.inputs
        parameters.append(bias)
    if sums.node.primitive is CAST and sums.dtype == FLOAT32 and node.attributes["rounding"] == "float":
        (sums,) = sums.node.inputs
    layer = sums.node
    if layer.primitive not in (INTEGER_CONVOLUTION, INTEGER_MATMUL) or not suits_integer_kernels(layer):
        return False
    back = 1 if layer.primitive is INTEGER_MATMUL else sums.rank - layer.attributes["layout"].channel
    if not all(x.is_static and x.rank <= sums.rank and _varies_only(x, sums, back) for x in parameters):
        return False
    if node.attributes["dtype"] not in CODES or node.attributes["rounding"] == "q15" or scalar(zero_point) is None:
        return False
    multipliers, is_fixed_point = static_value(multiplier), node.attributes["rounding"] not in ("float", "double")
    limit = _LARGEST_MULTIPLIER if is_fixed_point else np.inf
    return zero_point.rank <= sums.rank and bool(((multipliers >= 0) & (multipliers < limit)).all())


def _varies_only(parameter: Value, sums: Value, back: int) -> bool:
    """Along the axis that is so far from the end."""
    return all(n == 1 or (i == back and n == sums.shape[-back]) for i, n in enumerate(parameter.shape[::-1], start=1))


@record
class _Finish:
    """The nodes after a layer's own that its kernel takes, and their last `result`."""

    result: Value
    nodes: tuple[Node, ...] = ()
    bias: Value | None = None
    requantization: Requantization | None = None
    scale: Value | None = None
    floats: FusedNodes | None = None


def _only_reader(value: Value, schedule: Schedule) -> Node | None:
    reader, *others = schedule.consumers[value]
    is_free = reader and not others and reader not in schedule.claimed and reader.outputs[0].shape == value.shape
    return reader if is_free else None


def _other_operand(node: Node, known: Value) -> Value:
    return node.inputs[node.inputs[0] is known]


def _finish(sums: Value, schedule: Schedule) -> _Finish:
    finish, node = _Finish(sums), _only_reader(sums, schedule)
    if node and (bias := _bias(node, sums)) is not None:
        finish, node = _Finish(node.outputs[0], (node,), bias), _only_reader(node.outputs[0], schedule)
    if not node or node.primitive is not CAST or node.outputs[0].dtype != FLOAT32:
        return _to_codes(finish, node, None, schedule) or finish
    in_floats = replace(finish, result=node.outputs[0], nodes=(*finish.nodes, node))
    later, bias = _only_reader(in_floats.result, schedule), None
    if later and (bias := _bias(later, in_floats.result)) is not None:
        in_floats = replace(finish, result=later.outputs[0], nodes=(*in_floats.nodes, later))
        later = _only_reader(in_floats.result, schedule)
    return _to_codes(in_floats, later, bias, schedule) or _to_floats(finish, node, schedule)


def _bias(node: Node, sums: Value) -> Value | None:
    return channel_vector(_other_operand(node, sums), sums) if node.primitive is ops.add else None


def _to_codes(finish: _Finish, requantize: Node | None, offsets: Value | None, schedule: Schedule) -> _Finish | None:
    if not requantize or requantize.primitive is not REQUANTIZE or requantize.inputs[0] is not finish.result:
        return None
    (sums, multiplier, zero_point), (y,) = requantize.inputs, requantize.outputs
    if (vector := channel_vector(multiplier, sums)) is None:
        return None
    rounding = requantize.attributes["rounding"]
    multipliers = static_value(vector)
    if rounding not in ("float", "double"):
        fraction, exponent = Multiplier.of(constant(multipliers.astype(FLOAT64)))
        multipliers = static_value(ops.stack([fraction, -exponent])).astype(np.int32)
    (low, high), nodes = map(int, extremes(y.dtype)), [requantize]
    while (node := _only_reader(y, schedule)) and node.primitive in (ops.maximum, ops.minimum):
        if (bound := scalar(_other_operand(node, y))) is None or not low <= bound <= high:
            break
        low, high = (int(bound), high) if node.primitive is ops.maximum else (low, int(bound))
        nodes, y = [*nodes, node], node.outputs[0]
    requantization = Requantization(
        multipliers, static_value(zero_point).item(), low, high, None if offsets is None else static_value(offsets)
    )
    return replace(finish, result=y, nodes=(*finish.nodes, *nodes), requantization=requantization)


def _to_floats(finish: _Finish, cast: Node, schedule: Schedule) -> _Finish:
    (y,), nodes, scale = cast.outputs, [cast], constant(np.float32(1))
    if (node := _only_reader(y, schedule)) and node.primitive is ops.multiply:
        factor = _other_operand(node, y)
        if is_held(factor) and set(factor.shape[:-1]) <= {1}:
            y, nodes, scale = node.outputs[0], [cast, node], factor
    floats = FusedNodes(y).grown(schedule.consumers, schedule.claimed)
    return replace(
        finish, result=floats.result, nodes=(*finish.nodes, *nodes, *floats.nodes), scale=scale, floats=floats
    )


def integer_layer(node: Node, schedule: Schedule) -> bool:
    (x, w, x_zero, w_zero), (sums,), is_matrix = node.inputs, node.outputs, node.primitive is INTEGER_MATMUL
    if is_matrix:
        windows, groups, details = geometry(1, (math.prod(x.shape[:-1]),), ONE_CELL), 1, [f"inner={x.shape[-1]}"]
    elif node.attributes["layout"] == node.attributes["filter"] == ops.Layout.channels_last(x.rank):
        windows, groups = geometry(x.shape[0], x.shape[1:-1], node.attributes["window"]), node.attributes["groups"]
        details = [describe(windows, node.attributes["window"]), f"groups={groups}" * (groups > 1)]
    else:
        return False
    finish, inputs, outputs, zeros = _finish(sums, schedule), x.shape[-1], sums.shape[-1], static_value(w_zero)

    def pack(weights: Array, instruction_set: str, slabs: Slabs) -> IntegerFilter:
        return pack_integer_filter(
            weights.T[:, None] if is_matrix else weights, zeros, groups, instruction_set, slabs=slabs
        )

    def add_call() -> None:
        source, zero = schedule.operand(x, in_rows_of(inputs)), schedule.view(x_zero)
        scale = (
            None if finish.scale is None else _by_channel(schedule.operand(finish.scale, View.has_dense_rows), outputs)
        )
        residual = finish.floats.residual_view(schedule) if finish.floats else None
        target = schedule.target(finish.result, in_rows_of(outputs))

        def emit(assembler: Assembler) -> None:
            filter = assembler.packed_by(w, (is_matrix, groups, zeros.tobytes()), pack)
            scaling = (
                scale
                and finish.floats
                and Scaling(assembler.strided(scale), finish.floats.epilogue(assembler, residual))
            )
            bias = None if finish.bias is None else static_value(finish.bias)
            layer = IntegerLayer(windows, filter, assembler.dense(zero), bias, scaling or finish.requantization)
            assembler.program.integer_layer(assembler.region(source, inputs), assembler.region(target, outputs), layer)

        ending = "requantize" if finish.requantization else "scale" if scale else ""
        detail = ", ".join(
            filter(None, [*details, "bias" * (finish.bias is not None), ending, str(finish.floats or "")])
        )
        flops = 2 * w.type.least_size * windows.target_pixels
        task = Task.of("integer_dense" if is_matrix else "integer_convolution", finish.result, detail, flops)
        reads = [view for view in (source, zero, scale, residual) if view]
        schedule.work.append(KernelCall(task, node.origin, reads, [target], emit, residual))

    schedule.claim([node, *finish.nodes], add_call)
    return True


def _by_channel(factor: View, channels: Length) -> View:
    return factor._replace(shape=factor.shape[-1:], strides=factor.strides[-1:]).broadcast((channels,))
