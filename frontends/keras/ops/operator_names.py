"""The operator that a layer's node has. A layer that only wraps a function goes by that function."""

from __future__ import annotations

from frontends.keras.config.layers import Layer
from frontends.keras.ops.registry import REGISTRY


def is_operation(layer: Layer) -> bool:
    """Whether it is one of `keras.ops`, some of which have a layer's name. An .h5 file does not name the module."""
    if "module" in layer.entry:
        return ".ops." in f"{layer.entry['module']}." and not layer.is_custom
    is_bare = layer.release.major >= 3 and "trainable" not in layer.config
    return is_bare and REGISTRY.for_layer(layer, f"ops.{layer.class_name}") is not None


def operator_of(layer: Layer) -> str:
    if layer.class_name in ("TFOpLambda", "SlicingOpLambda"):
        return f"tf.{layer.config.get('function')}"
    if layer.class_name in ("InstanceProperty", "InstanceMethod"):
        return f"tf.Tensor.{layer.config.get('attr_name')}"
    if layer.class_name == "ClassMethod":
        return f"tf.{layer.config.get('cls_symbol')}.{layer.config.get('method_name')}"
    return f"ops.{layer.class_name}" if is_operation(layer) else layer.class_name
