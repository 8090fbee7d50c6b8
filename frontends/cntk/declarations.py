"""What a file says of its tensors' axes, which translating and feeding both go by."""

from __future__ import annotations

from dataclasses import dataclass, field

from frontends.cntk.dynamic_axes import DynamicAxes
from frontends.common.nodes import Port, SourceNode
from frontends.common.specs import TensorSpec


@dataclass(eq=False, repr=False)
class Declarations:
    # The source's `declared`.
    specs: dict[Port, TensorSpec] = field(default_factory=dict)
    dynamic: dict[SourceNode, DynamicAxes] = field(default_factory=dict)
    # The dtypes and static axes that placeholders declare for inner tensors. Every cycle has one such tensor.
    on_cycles: dict[Port, TensorSpec] = field(default_factory=dict)

    def dynamic_axes(self, port: Port) -> DynamicAxes:
        return self.dynamic.get(port.node, DynamicAxes())

    def vector_width(self, port: Port) -> int | None:
        """The length of a tensor's static axis, if it has just one."""
        static = (self.specs.get(port, TensorSpec()).shape or ())[self.dynamic_axes(port).rank :]
        return static[0] if len(static) == 1 and self.dynamic_axes(port).rank else None

    def fed_axes(self, port: Port, spec: TensorSpec) -> DynamicAxes:
        """The dynamic axes of a feed, which lack the sequence axis if the caller's `input_shapes` leave it out."""
        dynamic, declared = self.dynamic_axes(port), self.specs.get(port, TensorSpec()).axes
        shortened = declared is not None and spec.axes is not None and len(spec.axes) < len(declared)
        return DynamicAxes(dynamic.batch) if shortened else dynamic
