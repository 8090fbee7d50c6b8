"""A Keras model's tensors, layers and state."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.source import Effects, Source, SourceLayer
from frontends.keras.config.layers import MODELS, Layer
from frontends.keras.ops.calls import Tensor
from frontends.keras.ops.operator_names import operator_of


@dataclass(eq=False, repr=False, kw_only=True)
class KerasSource(Source):
    # The new value of each of the `variables`.
    writes: dict[str, Port] = field(default_factory=dict)
    # The outermost call that a node is part of, apart from those of models.
    calls: dict[SourceNode, SourceLayer] = field(default_factory=dict)

    def add_call(
        self, name: str, layer: Layer, nodes: Sequence[SourceNode], results: Sequence[tuple[str, Tensor]]
    ) -> None:
        self.tensors |= {each: tensor.port for each, tensor in results}
        if layer.class_name not in MODELS:
            # No recording has a mask, so it is computed as part of whatever reads it.
            own = [node for node in nodes if node.op not in (INPUT, WEIGHT) and not node.op.endswith(".mask")]
            self.calls |= dict.fromkeys(own, SourceLayer(name, operator_of(layer), own))

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        return Effects(writes=self.writes)

    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        return list({self.calls[node].name: self.calls[node] for node in nodes if node in self.calls}.values())
