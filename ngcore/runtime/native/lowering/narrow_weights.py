"""Products with weights that stay narrow in memory."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Node, Value, static_value
from ngcore.kernels import BLOCK_SIZES, CODE_BITS, NarrowWeights, Slabs, pack_blocks, pack_halves
from ngcore.ops.quantization.block_weights import block_zero_points
from ngcore.passes.weight_folding import stored_halves
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.lowering.epilogues import FusedNodes
from ngcore.runtime.native.lowering.windows import in_rows_of
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import FLOAT32, Array
from ngcore.support.mapped_files import release


def half_product(node: Node, schedule: Schedule) -> bool:
    weights = node.inputs[1]
    if not weights.is_static or weights.rank != 2 or (halves := stored_halves(weights)) is None:
        return False

    def pack(matrix: Array, instruction_set: str, slabs: Slabs) -> NarrowWeights:
        return pack_halves(matrix.T, instruction_set, slabs)

    _claim(node, schedule, halves.dtype.name, lambda assembler: assembler.packed_by(halves, pack_halves, pack))
    return True


def suits_block_kernel(node: Node) -> bool:
    a, packed, *parameters = node.inputs
    (inner, columns), bits, block_size = (node.attributes[name] for name in ("shape", "bits", "block_size"))
    if bits not in CODE_BITS or block_size not in BLOCK_SIZES or inner % block_size or not inner * columns:
        return False
    sizes = (packed.type.least_size * 8 // bits, parameters[0].type.least_size * block_size)
    is_exact = packed.dtype == np.uint8 and sizes == (inner * columns,) * 2
    return is_exact and a.dtype == FLOAT32 and not node.is_static and all(x.is_static for x in node.inputs[1:])


def block_product(node: Node, schedule: Schedule) -> bool:
    _, packed, scales, *zero_points = node.inputs
    (inner, columns), bits, block_size = (node.attributes[name] for name in ("shape", "bits", "block_size"))
    shape = (columns, inner // block_size)

    def by_block(parameter: Value) -> Array:
        return static_value(ops.cast(parameter, FLOAT32)).reshape(shape)

    def pack(codes: Array, instruction_set: str, slabs: Slabs) -> NarrowWeights:
        zeros = by_block(block_zero_points(zero_points[0], packed, shape, bits)) if zero_points else None
        weights = pack_blocks(
            codes.reshape(*shape, -1), factors := by_block(scales), zeros, bits, instruction_set, slabs
        )
        release(factors)
        return weights

    use = (scales, *zero_points, shape, bits)
    _claim(node, schedule, f"{bits} bits", lambda assembler: assembler.packed_by(packed, use, pack))
    return True


def _claim(node: Node, schedule: Schedule, storage: str, weights: Callable[[Assembler], NarrowWeights]) -> None:
    x, fused = node.inputs[0], FusedNodes(node.outputs[0]).grown(schedule.consumers, schedule.claimed)
    inner, columns, rows = x.shape[-1], fused.result.shape[-1], math.prod(x.shape[:-1])

    def add_call() -> None:
        source, residual = schedule.operand(x, in_rows_of(inner)), fused.residual_view(schedule)
        target = schedule.target(fused.result, in_rows_of(columns))

        def emit(assembler: Assembler) -> None:
            x, y = assembler.region(source, inner), assembler.region(target, columns)
            assembler.program.narrow_product(x, y, rows, weights(assembler), fused.epilogue(assembler, residual))

        detail = ", ".join(filter(None, [f"inner={inner}", storage, str(fused)]))
        task, reads = (
            Task.of("dense", fused.result, detail, 2 * inner * target.size),
            [source, *filter(None, [residual])],
        )
        schedule.work.append(KernelCall(task, node.origin, reads, [target], emit, residual))

    schedule.claim([node, *fused.nodes], add_call)
