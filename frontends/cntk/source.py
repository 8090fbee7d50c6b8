"""A CNTK model's tensors and layers, by the names that its users know."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from frontends.cntk.functions import Functions
from frontends.cntk.layers import layers_of
from frontends.common.cut import Cut
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source, SourceLayer
from frontends.common.specs import TensorSpec
from ngcore.ir.lengths import Symbol
from ngcore.runtime.executable import REFERENCE
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error, listing


@dataclass(eq=False, repr=False, kw_only=True)
class CntkSource(Source):
    functions: Functions
    # Every uid and name, with a uid for each tensor that goes by it.
    spellings: dict[str, dict[Port, str]] = field(default_factory=dict)

    def find(self, name: str) -> Port | None:
        meant = self.spellings.get(name, {})
        if len(meant) > 1 and name not in self.inputs and name not in self.outputs:
            raise Error(f"{len(meant)} tensors are called {name!r}", f"Choose by uid: {listing(meant.values())}.")
        return next(iter(meant)) if len(meant) == 1 else None

    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        needed = set(nodes)
        return [layer for layer in layers_of(self.functions) if not needed.isdisjoint(layer.nodes)]

    def recorded_port(self, key: str) -> Port | None:
        """A key is a uid, or a name that only one result outside the blocks has, and then a full stop."""
        name = key.removesuffix(".")
        meant = self.spellings.get(name, {})
        return self._outermost.get(name) or next((port for port, uid in meant.items() if uid == name), None)

    def spec_of(self, port: Port) -> TensorSpec:
        """Files hold no type for an inner tensor, but it follows from the inputs unless an operator is unsupported."""
        if port not in self.declared:
            try:
                cut = Cut(self, REFERENCE, self.inputs, {port.node.name: port}, self.declared)
                result = self.driver.leave(cut.general().values[port])
            except Error:
                return TensorSpec()
            axes = (axis if isinstance(axis.length, int) else axis.resized(Symbol()) for axis in result.axes)
            self.declared[port] = TensorSpec(result.dtype, tuple(axes))
        return self.declared[port]

    @cached_property
    def _outermost(self) -> dict[str, Port]:
        return self.functions.by_name(self.functions.outermost_results())
