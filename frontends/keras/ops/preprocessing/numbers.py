"""Shifting and scaling."""

from __future__ import annotations

from typing import Any

from frontends.keras.config.layers import Layer
from frontends.keras.ops.calls import keep_mask
from frontends.keras.ops.operands import tensor
from frontends.keras.ops.operations.networks import EPSILON
from frontends.keras.ops.registry import Weight, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints


@translator("Rescaling", mask=lambda call: keep_mask(call) if call.layer.release.major >= 3 else None)
def rescaling(x: Value, *, scale: Any, offset: Any = 0.0, layer: Layer) -> Value:
    x, scale, offset = (tensor(each, layer.compute_dtype) for each in (x, scale, offset))
    # Keras 3 goes by its global image format, which the file does not have. Only one of the two fits, as a rule.
    if layer.release.major >= 3 and scale.rank == 1 and x.rank >= 3 and x.shape[-1] != scale.shape[0] == x.shape[-3]:
        scale = scale[:, None, None]
    return ops.add(x * scale, offset)


def _adapted(layer: Layer) -> list[Weight]:
    is_adapted = layer.config.get("mean") is None
    return [Weight(name, trainable=False) for name in ("mean", "variance", "count") if is_adapted]


@translator(
    "Normalization", weights=_adapted, mask=lambda call: keep_mask(call) if call.layer.release.major >= 3 else None
)
def normalization(x: Value, *, mean: Any, variance: Any, axis: Ints = (), invert: bool = False, layer: Layer) -> Value:
    x = ops.cast(x, layer.compute_dtype)
    kept = sorted(position(each, x.rank) for each in axis)

    def spread(given: Any) -> Value:
        """From the last of the kept axes back. It may also have all of the input's, or one too many of length 1."""
        found = tensor(given, x.dtype)
        if found.rank > len(kept):
            return ops.reshape(found, [ops.length(x, i) if i in kept else 1 for i in range(x.rank)])
        return ops.expand_dims(found, [i for i in range(x.rank) if i not in kept[len(kept) - found.rank :]])

    deviation = ops.maximum(ops.sqrt(spread(variance)), EPSILON)
    return spread(mean) + x * deviation if invert else (x - spread(mean)) / deviation
