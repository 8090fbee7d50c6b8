"""A model's graph for one set of inputs, run node by node so that any tensor can be replaced."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from ngcore import ops
from ngcore.ir.graph import PLACEHOLDER, Bodies, Graph, Node, Value, ancestors, depends_on_data, evaluate, static_value
from ngcore.ops.checks import AFTER
from ngcore.ops.elementwise import CAST
from ngcore.ops.pooling import MAX_POOL
from ngcore.ops.quantization.linear import DEQUANTIZE
from ngcore.ops.shapes import TRANSPOSE
from ngcore.passes.simplification import bind_symbols, lengths_of, specialize
from ngcore.runtime.executable import choose_compiler
from ngcore.support.dtypes import FLOAT32, Array, is_float
from ngcore.support.errors import Error
from ngimport.comparison.partners.grids import Grid, grids_of, grids_read
from ngimport.comparison.partners.jitter import rounded_values

# A tensor that could not be computed is None, and so is all that needs it.
Arrays = dict[Value, Array | None]


class Trace:
    def __init__(self, graph: Graph, arrays: Sequence[Array], named: Mapping[str, Value], max_iterations: int) -> None:
        """The `named` values are followed into the graph for these arrays, where arithmetic on shapes is settled."""
        whole = Graph(graph.inputs, [*named.values(), *graph.outputs])
        self.graph = specialize(bind_symbols(whole), list(map(lengths_of, arrays)))
        self.named = dict(zip(named, self.graph.outputs, strict=False))
        self.nodes = [node for node in self.graph.nodes if not node.is_static]
        # In the order in which they are computed.
        self.values = [*self.graph.inputs, *(node.outputs[0] for node in self.nodes)]
        self.places = {value: place for place, value in enumerate(self.values)}
        self.arrays: Arrays = dict(zip(self.graph.inputs, arrays, strict=True))
        self.grids = grids_of(self.nodes)
        self.rounded = rounded_values(self.graph.nodes)
        self._compiler = choose_compiler("numpy", max_iterations=max_iterations)
        self._bodies: dict[Node, Bodies] = {}

    def computed(self, node: Node, operands: Sequence[Array | None]) -> Array | None:
        given = [x for x in operands if x is not None]
        if len(given) < len(operands):
            return None
        if node.subgraphs and node not in self._bodies:
            compiled = {body: self._compiler.compile(body) for body in node.subgraphs}
            self._bodies[node] = Bodies(compiled, self._compiler.max_iterations)
        try:
            return evaluate(node, given, depends_on_data(node), self._bodies.get(node))
        except Error:  # a replaced tensor may fail a check, or change a length
            return None

    def array(self, value: Value) -> Array | None:
        return static_value(value) if value.is_static else self.arrays.get(value)

    def run(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.arrays[node.outputs[0]] = self.computed(node, list(map(self.array, node.inputs)))

    def rerun(
        self, nodes: Iterable[Node], changed: Arrays, disturb: Callable[[Value, Array], Array] | None = None
    ) -> Arrays:
        """Add to `changed` the results of those nodes that it affects, or of all if each is to be disturbed."""
        for node in nodes:
            (y,) = node.outputs
            if y not in changed and (disturb or any(x in changed for x in node.inputs)):
                result = self.computed(node, [changed[x] if x in changed else self.array(x) for x in node.inputs])
                changed[y] = disturb(y, result) if disturb and result is not None else result
        return changed

    def leading_to(self, value: Value, stop: Callable[[Value], bool]) -> list[Node]:
        """The nodes that compute it, with those that compute their weights."""
        if value.node.primitive is PLACEHOLDER:
            return []
        return [*ancestors(value.node.inputs, lambda x: x.node.primitive is PLACEHOLDER or stop(x)), value.node]

    def assume_grid(self, value: Value, grid: Grid | None) -> None:
        while grid and value not in self.grids:
            self.grids[value] = grid
            value = value.node.inputs[0] if self.is_alias(value) else value

    def is_real(self, value: Value) -> bool:
        return is_float(value.dtype) or value in self.grids

    def real(self, value: Value, array: Array) -> Array:
        """What the array stands for, in floats that NumPy can compute with."""
        if value in self.grids:
            return self.grids[value].decoded(array)
        return array.astype(FLOAT32) if is_float(array.dtype) and array.itemsize < 4 else array

    def stored(self, value: Value, real: Array) -> Array:
        return self.grids[value].encoded(real) if value in self.grids else real.astype(value.dtype, copy=False)

    def is_narrow(self, value: Value) -> bool:
        return value in self.grids or (is_float(value.dtype) and value.dtype.itemsize < 4)

    def is_alias(self, value: Value) -> bool:
        """Whether it stands for the very numbers of its first operand, in some order."""
        node = value.node
        if (x := next(iter(node.inputs), None)) is None or x.is_static:
            return False
        if node.primitive is DEQUANTIZE:
            return x in self.grids and dict(grids_read(node))[x] == self.grids[x]
        if node.primitive is CAST:
            return is_float(x.dtype) and is_float(value.dtype) and x.dtype.itemsize <= value.dtype.itemsize
        return node.primitive.reshapes or node.primitive in (TRANSPOSE, AFTER)

    def root(self, value: Value) -> Value:
        while self.is_alias(value):
            value = value.node.inputs[0]
        return value

    def clamp_after(self, value: Value) -> tuple[float, float]:
        """The bounds beyond which its elements make no difference."""
        bounds = {ops.maximum: -math.inf, ops.minimum: math.inf}
        while len(readers := self._consumers.get(value, [])) == 1 and (node := readers[0]):
            limits = [static_value(x) for x in node.inputs if x.is_static]
            if node.primitive in bounds and len(limits) == 1 and limits[0].size == 1:
                bounds[node.primitive] = float(limits[0].item())
            elif not (node.primitive is MAX_POOL or self.is_alias(node.outputs[0])):
                break
            (value,) = node.outputs
        return bounds[ops.maximum], bounds[ops.minimum]

    def follows(self, value: Value, earlier: Value) -> bool:
        """Whether it is `earlier`, or is computed from it."""
        return bool(self._lineages[value] >> self.places[earlier] & 1)

    @cached_property
    def _lineages(self) -> dict[Value, int]:
        lineages: dict[Value, int] = {}
        for place, value in enumerate(self.values):
            lineages[value] = 1 << place
            for x in value.node.inputs:
                lineages[value] |= lineages.get(x, 0)
        return lineages

    @cached_property
    def readers(self) -> dict[Value, list[Value]]:
        return {x: [node.outputs[0] for node in nodes if node] for x, nodes in self._consumers.items()}

    @cached_property
    def _consumers(self) -> dict[Value, list[Node | None]]:
        return self.graph.consumers()

    @property
    def coarseness(self) -> int:
        """0 for full floats, 1 with 16-bit floats, and 2 with codes."""
        return max(
            (1 if is_float(value.dtype) and value.dtype.itemsize == 2 else 2 for value in self.rounded), default=0
        )


def is_product(node: Node) -> bool:
    """Whether it mixes its input with a matrix or a filter, after which a wrong input cannot give the right result."""
    has_matrix = any(x.is_static and x.rank > 1 and np.prod(x.type.fixed_shape or 0) > 1 for x in node.inputs)
    return not node.is_static and (bool(node.subgraphs) or (has_matrix and not node.primitive.elementwise))
