"""Finding the element-wise nodes that a kernel can do as it stores its result."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from ngcore import ops
from ngcore.graph import Node, Value
from ngcore.passes.folding import ADD, SUBTRACT, channel_vector
from ngcore.primitive import static_value

MAXIMUM, MINIMUM = ops.maximum.primitive, ops.minimum.primitive


@dataclass(frozen=True, eq=False)
class Tail:
    """clamp(y + bias + residual, low, high): the nodes after a kernel's own, and their last `result`."""

    result: Value
    nodes: tuple[Node, ...] = ()
    bias: Value | None = None
    residual: Value | None = None
    low: float = -math.inf
    high: float = math.inf

    @property
    def is_clamped(self) -> bool:
        return (self.low, self.high) != (-math.inf, math.inf)

    def extended(self, node: Node) -> Tail | None:
        """This tail followed by `node`, which reads its result, if that is still of the same form."""
        y, (result,) = self.result, node.outputs
        if node.primitive not in (ADD, SUBTRACT, MAXIMUM, MINIMUM) or result.shape != y.shape:
            return None
        other = node.inputs[node.inputs[0] is y]
        longer = replace(self, result=result, nodes=(*self.nodes, node))
        if node.primitive in (MAXIMUM, MINIMUM):
            if not other.is_static or any(size != 1 for size in other.shape):
                return None
            bound = static_value(other).item()
            # The comparison also turns away NaN.
            if not self.low <= bound <= self.high:
                return None
            return replace(longer, low=bound) if node.primitive is MAXIMUM else replace(longer, high=bound)
        if self.is_clamped or self.residual is not None:
            return None
        vector = channel_vector(other, y)
        if vector is not None and self.bias is None and (node.primitive is ADD or node.inputs[0] is y):
            return replace(longer, bias=vector if node.primitive is ADD else -vector)
        return replace(longer, residual=other) if node.primitive is ADD and other.shape == y.shape else None

    def grown(self, consumers: Mapping[Value, list[Node | None]], taken: Container[Node]) -> Tail:
        """The longest such tail, through values that nothing else reads."""
        tail = self
        while len(readers := consumers[tail.result]) == 1 and (node := readers[0]) and node not in taken:
            if (longer := tail.extended(node)) is None:
                break
            tail = longer
        return tail

    def __str__(self) -> str:
        parts = [name for name in ("bias", "residual") if getattr(self, name) is not None]
        if self.is_clamped:
            parts.append("relu" if (self.low, self.high) == (0, math.inf) else f"clip({self.low:g}, {self.high:g})")
        return ", ".join(parts)
