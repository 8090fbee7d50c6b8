"""The calls that move elements from one view to another."""

from __future__ import annotations

from ngcore.ir.assumptions import estimate
from ngcore.ir.graph import Value
from ngcore.kernels import Operation
from ngcore.ops.shapes import inverse
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.views import View
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import FLOAT32

_COPY = [Operation("copy", (0,))]


def copies(value: Value, source: View, target: View) -> list[KernelCall]:
    """`value` is what the source holds, for the sake of profiles and errors."""
    if source.is_contiguous() or source.strides[-1] == 0 or not estimate(source.size):
        return [_copy(value, source, target)]
    # Of two axes with one stride in the sample, the one of length 1 is the inner.
    in_memory = sorted(
        range(len(source.shape)), key=lambda i: (-estimate(source.strides[i]), -estimate(source.shape[i]))
    )
    stored = source.transposed(in_memory)
    if stored.is_contiguous() and target.is_contiguous():
        order = inverse(in_memory)

        def transpose(assembler: Assembler) -> None:
            assembler.program.transpose(assembler.dense(stored), assembler.dense(target), stored.shape, order)

        task = Task.of("transpose", value, f"order={list(order)}")
        return [KernelCall(task, value.node.origin, [source], [target], transpose)]
    if not source.has_dense_rows() and stored.has_dense_rows():
        # Gathering against the grain is slower than two passes with it.
        halfway = View.fresh(source.shape if stored.is_contiguous() else stored.shape, source.dtype)
        if stored.is_contiguous():
            return [*copies(value, source, halfway), _copy(value, halfway, target)]
        return [_copy(value, stored, halfway), *copies(value, halfway.transposed(inverse(in_memory)), target)]
    return [_copy(value, source, target)]


def _copy(value: Value, source: View, target: View) -> KernelCall:
    def emit(assembler: Assembler) -> None:
        x, y = assembler.strided(source), assembler.strided(target)
        assembler.program.formula(target.shape, [x], _COPY, {1: y}, of_integers=source.dtype != FLOAT32)

    return KernelCall(Task.of("copy", value), value.node.origin, [source], [target], emit)
