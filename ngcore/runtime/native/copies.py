"""The calls that move elements from one view to another."""

from __future__ import annotations

from ngcore.ir.graph import Value
from ngcore.kernels import Operation
from ngcore.ops.shapes import inverse
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.views import View
from ngcore.runtime.plan import Task


def copies(value: Value, source: View, target: View) -> list[KernelCall]:
    """`value` is what the source holds, for the sake of profiles and errors."""
    in_memory = sorted(range(len(source.shape)), key=lambda axis: -source.strides[axis])
    stored = source.transposed(in_memory)
    if stored.is_contiguous() and target.is_contiguous() and not source.is_contiguous():
        order = inverse(in_memory)

        def transpose(assembler: Assembler) -> None:
            x, y = (assembler.region(view, view.size) for view in (stored, target))
            assembler.program.transpose(x._replace(pitch=None), y._replace(pitch=None), stored.shape, order)

        return [
            KernelCall(
                Task.of("transpose", value, f"order={list(order)}"), value.node.origin, [source], [target], transpose
            )
        ]
    if not source.has_dense_rows() and stored.has_dense_rows():
        # Gathering against the grain is slower than two passes with it.
        halfway = View.fresh(source.shape) if stored.is_contiguous() else View.fresh(stored.shape)
        if stored.is_contiguous():
            return [*copies(value, source, halfway), _copy(value, halfway, target)]
        return [_copy(value, stored, halfway), *copies(value, halfway.transposed(inverse(in_memory)), target)]
    return [_copy(value, source, target)]


def _copy(value: Value, source: View, target: View) -> KernelCall:
    def emit(assembler: Assembler) -> None:
        x, y = assembler.strided(source), assembler.strided(target)
        assembler.program.formula(source.shape, [x], [Operation("copy", (0,))], {1: y})

    return KernelCall(Task.of("copy", value), value.node.origin, [source], [target], emit)
