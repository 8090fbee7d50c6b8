"""Finding the element-wise nodes that a kernel can do as it stores its result."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from ngcore import ops
from ngcore.ir.graph import Node, Value, static_value
from ngcore.ir.matching import matches, scalar
from ngcore.kernels import Epilogue
from ngcore.ops.elementwise import WHERE
from ngcore.passes.weight_folding import channel_vector
from ngcore.runtime.native.kernel_calls import Assembler
from ngcore.runtime.native.lowering.windows import in_rows_of
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import View, are_alike
from ngcore.support.records import record


@record
class FusedNodes:
    """The nodes after a kernel's own that make up an `Epilogue`, and their last `result`."""

    result: Value
    nodes: tuple[Node, ...] = ()
    bias: Value | None = None
    residual: Value | None = None
    low: float = -math.inf
    high: float = math.inf
    slope: float = 1

    @property
    def is_clamped(self) -> bool:
        return (self.low, self.high) != (-math.inf, math.inf)

    def extended(self, node: Node) -> FusedNodes | None:
        """These followed by `node`, which reads its result, if that is still of the same form."""
        y, (result,) = self.result, node.outputs
        if node.primitive not in (ops.add, ops.subtract, ops.maximum, ops.minimum) or not are_alike(
            result.shape, y.shape
        ):
            return None
        other = node.inputs[node.inputs[0] is y]
        longer = replace(self, result=result, nodes=(*self.nodes, node))
        if node.primitive in (ops.maximum, ops.minimum):
            # The comparison also turns away NaN.
            if (bound := scalar(other)) is None or not self.low <= bound <= self.high:
                return None
            return replace(longer, low=bound) if node.primitive is ops.maximum else replace(longer, high=bound)
        if self.is_clamped or self.slope != 1 or self.residual is not None:
            return None
        vector = channel_vector(other, y)
        if vector is not None and self.bias is None and (node.primitive is ops.add or node.inputs[0] is y):
            return replace(longer, bias=vector if node.primitive is ops.add else -vector)
        return (
            replace(longer, residual=other) if node.primitive is ops.add and are_alike(other.shape, y.shape) else None
        )

    def leaking(self, nodes: Sequence[Node], consumers: Mapping[Value, list[Node | None]]) -> FusedNodes | None:
        """These followed by the three readers of its result y, if they are where(y > 0, y, y * slope)."""
        y, choice = self.result, next((node for node in nodes if node.primitive is WHERE), None)
        if choice is None or self.is_clamped or self.slope != 1 or choice.outputs[0].shape != y.shape:
            return None
        test, product = choice.inputs[0].node, choice.inputs[2].node
        slope = next((scalar(slope) for x, slope in matches(choice.outputs[0], ops.leaky_relu) if x is y), None)
        if slope is None or math.isnan(slope) or {choice, test, product} != set(nodes):
            return None
        if any(len(consumers[node.outputs[0]]) > 1 for node in (test, product)):
            return None
        return replace(self, result=choice.outputs[0], nodes=(*self.nodes, test, product, choice), slope=slope)

    def grown(self, consumers: Mapping[Value, list[Node | None]], taken: Container[Node]) -> FusedNodes:
        """The longest such run, through values that nothing else reads."""
        fused = self
        while True:
            readers = consumers[fused.result]
            free = [node for node in readers[:3] if node and node not in taken]
            if len(free) != len(readers):
                return fused
            if not (longer := fused.extended(free[0]) if len(free) == 1 else fused.leaking(free, consumers)):
                return fused
            fused = longer

    def residual_view(self, schedule: Schedule) -> View | None:
        return None if self.residual is None else schedule.operand(self.residual, in_rows_of(self.result.shape[-1]))

    def epilogue(self, assembler: Assembler, residual: View | None) -> Epilogue:
        bias, added = None if self.bias is None else static_value(self.bias), residual
        return Epilogue(bias, added and assembler.region(added, self.result.shape[-1]), self.low, self.high, self.slope)

    def __str__(self) -> str:
        parts = [name for name in ("bias", "residual") if getattr(self, name) is not None]
        if self.slope != 1:
            parts.append(f"leaky_relu({self.slope:g})")
        if self.is_clamped:
            parts.append("relu" if (self.low, self.high) == (0, math.inf) else f"clip({self.low:g}, {self.high:g})")
        return ", ".join(parts)
