"""What a model takes."""

from __future__ import annotations

from typing import Any

from frontends.common.specs import TensorSpec
from frontends.keras.config.connections import wiring_of
from frontends.keras.config.layers import MODELS, Layer, dtype_named
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import FLOAT32
from ngcore.support.errors import Error, Unsupported, located


def inputs_of(model: Layer) -> dict[str, TensorSpec]:
    if not model.inner:
        raise Error("the model has no layers")
    if model.class_name == "Functional":
        layers = {layer.name: layer for layer in model.inner}
        names = [reference.layer for reference in wiring_of(model).inputs]
        if missing := [name for name in names if name not in layers]:
            raise Error(f"its input {missing[0]!r} is not among its layers")
        return {name: _spec(layers[name]) for name in names}
    first = model.inner[0]
    if first.class_name == "InputLayer":
        return {first.name: _spec(first)}
    if first.class_name == "Merge":
        return {name: spec for branch in first.inner for name, spec in inputs_of(branch).items()}
    spec = next(iter(inputs_of(first).values())) if first.class_name in MODELS else _spec(first)
    # A Sequential that was built by its first call.
    built = model.config.get("build_input_shape") or (model.entry.get("build_config") or {}).get("input_shape")
    if spec.axes is None and built:
        spec = _with_shape(spec, [None, *built[1:]])
    return {f"{first.name}_input": spec}


def _spec(layer: Layer) -> TensorSpec:
    with located(layer):
        if layer.config.get("ragged"):
            raise Unsupported("a ragged input is not supported")
        is_typed = layer.class_name == "InputLayer" or not layer.policy.startswith("mixed_")
        spec = TensorSpec(dtype_named(layer.policy) if is_typed else FLOAT32)
        shape = layer.config.get("batch_shape", layer.config.get("batch_input_shape"))
        return spec if shape is None else _with_shape(spec, shape)


def _with_shape(spec: TensorSpec, shape: Any) -> TensorSpec:
    is_shape = isinstance(shape, list | tuple) and all(n is None or (type(n) is int and 0 <= n < 2**62) for n in shape)
    if not is_shape:
        raise Error(f"{shape!r:.80} is not a shape")
    return TensorSpec(spec.dtype, unnamed(shape))
