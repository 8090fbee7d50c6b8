"""Attention."""

from __future__ import annotations

from ngcore.ir.graph import Node
from ngcore.kernels import AttentionSizes, Scoring
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import View, is_held
from ngcore.runtime.plan import Task


def attention(node: Node, schedule: Schedule) -> bool:
    (queries, keys, values, *mask), (y,) = node.inputs, node.outputs
    if not all(map(is_held, node.inputs)):
        return False
    (*stack, rows, width), depth, length = y.shape, queries.shape[-1], values.shape[-2]
    columns = schedule.view(keys).broadcast((*stack, depth, length))
    operands = [
        schedule.operand(queries, View.has_dense_rows).broadcast((*stack, rows, depth)),
        columns.transposed([*range(len(stack)), -1, -2]),
        schedule.operand(values, View.has_dense_rows).broadcast((*stack, length, width)),
        *(schedule.view(each).broadcast((*stack, rows, length)) for each in mask),
    ]
    target = schedule.target(y, View.has_dense_rows)
    sizes, scoring = AttentionSizes(rows, length, depth, width), Scoring(**node.attributes)

    def emit(assembler: Assembler) -> None:
        sources = list(map(assembler.strided, operands))
        assembler.program.attention(sources, assembler.strided(target), tuple(stack), sizes, scoring)

    task = Task.of("attention", y, "mask" * len(mask), 2 * length * (operands[0].size + target.size))
    schedule.work.append(KernelCall(task, node.origin, operands, [target], emit))
    return True
