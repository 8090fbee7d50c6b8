"""The layers that `keras.applications` defines for its own models."""

from __future__ import annotations

from typing import Any, Literal

from frontends.keras.ops.registry import require_shapes, translator
from ngcore import ops
from ngcore.ir.graph import Value


# An .h5 file does not say whose a class is, so all the entries that Keras writes must be there.
@translator("LayerScale", weights=["gamma"])
def layer_scale(x: Value, *, gamma: Value, init_values: float, projection_dim: int) -> Value:
    require_shapes({"gamma": gamma}, gamma=[projection_dim])
    return x * gamma


@translator("StochasticDepth")
def stochastic_depth(x: Value, *, drop_path_rate: float, training: Literal[False] = False) -> Value:
    return x


@translator("CustomScaleLayer")
def scaled_residual(inputs: Any, *, scale: float) -> Value:
    shortcut, branch = inputs
    return ops.add(shortcut, branch * scale)
