"""The registry that each family of operators adds to. The rarer families are imported when a node needs one."""

from __future__ import annotations

from functools import cache

from frontends.common.nodes import SourceNode
from frontends.common.translators import Translator
from frontends.onnx.half_precision import WideningRegistry
from ngcore.support.importing import import_all

COMMON_FAMILIES = (
    *("activations", "control", "convolutions", "creation", "elementwise", "indexing", "normalization", "pooling"),
    *("products", "quantization", "random", "reductions", "resizing", "shapes"),
)
# From this opset on, no other family translates an operator of those.
COMMON_SINCE = 9


@cache
def _import_all_families() -> None:
    import_all("frontends.onnx.ops")


class _OnDemand(WideningRegistry):
    _common: frozenset[str] = frozenset()

    def mark_common(self) -> None:
        self._common = frozenset(self._translators)

    def find(self, node: SourceNode) -> Translator | None:
        if node.op not in self._common or node.version < COMMON_SINCE:
            _import_all_families()
        return super().find(node)

    def operators(self) -> list[str]:
        _import_all_families()
        return super().operators()


# Before opset 7, these told a runtime which buffers it could reuse and which results it could skip.
REGISTRY = _OnDemand(ignored=("consumed_inputs", "output_sequence").__contains__)
translator = REGISTRY.translator
