"""Where a model holds Python code, which is never run or unmarshalled. It becomes a node for the user to supply."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from frontends.keras.config.layers import Layer, parse_layer
from frontends.keras.ops import REGISTRY
from frontends.keras.ops.functions import FUNCTIONS, name_of


def is_lambda(layer: Layer) -> bool:
    return layer.class_name == "Lambda"


def lambda_arguments(layer: Layer) -> dict[str, Any]:
    """What its function is called with. The rest of its config is that function."""
    return dict(layer.config.get("arguments") or {})


def without_own_activation(layer: Layer) -> tuple[Layer, Layer] | None:
    """If its activation is a layer or a user's function: the layer without it, and that as a layer of its own."""
    stated = layer.config.get("activation")
    if (name := name_of(stated)) in FUNCTIONS or not REGISTRY.for_layer(layer, layer.class_name):
        return None
    if isinstance(stated, dict) and stated.get("class_name") != "function":
        activation = parse_layer(stated, layer.release)
    else:
        activation = Layer(name, name, {}, layer.release)
    return replace(layer, config={**layer.config, "activation": "linear"}), activation
