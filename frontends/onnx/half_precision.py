"""Working float16 out in float32, as onnxruntime does on a CPU.

It has almost no float16 kernels, and drops the casts between neighbours that it widens. So a chain of operators rounds
only where it ends, and a model may rely on that: the squares in a layer norm pass float16's largest number easily.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from frontends.common.nodes import SourceNode
from frontends.common.translators import Registry, Translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.elementwise import CAST
from ngcore.support.dtypes import FLOAT32


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FLOAT16 = np.dtype(np.float16)
_CASTS = ("Cast", "CastLike")
# These go on with a chain and start none, so that a table of float16 weights is not widened for the sake of a row.
_MOVES = _names(
    "Compress Concat DepthToSpace Dropout Expand Flatten Gather GatherElements GatherND Identity Pad Reshape "
    "ReverseSequence Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze"
)
# These end a chain: they set a dtype, pass one on, or ask about its range or its bits.
_AS_STORED = _names(
    "BitCast Cast CastLike DequantizeLinear If IsInf Loop Optional OptionalGetElement QuantizeLinear Range Scan "
    "SequenceConstruct SequenceInsert SequenceMap Shape Size SplitToSequence com.microsoft.DequantizeLinear "
    "com.microsoft.QuantizeLinear"
)


def _is_half(x: Any) -> bool:
    return isinstance(x, Value) and x.dtype == _FLOAT16


def _ends_a_chain(x: Any) -> bool:
    """Whether `x` is rounded only because an operator's result is float16, and not because the model says so."""
    return _is_half(x) and x.node.primitive is CAST and getattr(x.node.origin, "op", None) not in _CASTS


def _unrounded(x: Value) -> Value:
    return ops.cast(x.node.inputs[0] if x.node.primitive is CAST else x, FLOAT32)


class _WideningTranslator(Translator):
    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        if not any(map(_is_half, operands)):
            return super().__call__(node, operands)
        if node.op in _CASTS and _ends_a_chain(operands[0]):
            return super().__call__(node, [_unrounded(operands[0]), *operands[1:]])
        as_stored = super().__call__(node, operands)
        if node.op in _AS_STORED or (node.op in _MOVES and not any(map(_ends_a_chain, operands))):
            return as_stored
        # The first translation serves only to tell which results are float16.
        wide = super().__call__(node, [_unrounded(x) if _is_half(x) else x for x in operands])
        return [ops.cast(y, _FLOAT16) if _is_half(own) else y for y, own in zip(wide, as_stored, strict=True)]


@cache
def _widening(translator: Translator) -> Translator:
    return _WideningTranslator(translator.function, translator.since, translator.ignored)


class WideningRegistry(Registry):
    def find(self, node: SourceNode) -> Translator | None:
        translator = super().find(node)
        return translator and _widening(translator)
