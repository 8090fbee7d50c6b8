"""Reading a Keras model from any of its containers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frontends.common.driver import Driver
from frontends.common.nodes import input_port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.keras.config.layers import MODELS, Layer, parse_layer
from frontends.keras.config.releases import Release, release_of
from frontends.keras.config.values import decoded
from frontends.keras.files.containers import Saved, open_saved
from frontends.keras.network.building import NetworkBuilder
from frontends.keras.network.inputs import inputs_of
from frontends.keras.network.source import KerasSource
from frontends.keras.network.weights import assign_weights
from frontends.keras.ops import REGISTRY
from frontends.keras.ops.calls import Call, Tensor
from frontends.keras.ops.operator_names import operator_of
from ngcore.ir.axes import unnamed
from ngcore.support.errors import Error, Unsupported


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    if signature is not None:
        raise Error("a Keras model has no signatures")
    saved = open_saved(path, weights)
    with _well_formed():
        model = _model(saved)
        source = KerasSource("keras", f"{model.release}, {saved.container}", Driver(REGISTRY))
        source.weights_path = str(saved.found) if saved.found else None
        source.environments = _environments(model.release, saved)
        source.weights = assign_weights(model, saved)
        source.tensors |= source.weights
        source.nodes += [port.node for port in source.weights.values()]
        _connect(model, source)
    return source


@contextmanager
def _well_formed() -> Iterator[None]:
    """A configuration has no schema, so any of its entries may be missing or of another type."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise Error(f"its configuration is not one that Keras writes: {problem:.200}") from error


def _environments(release: Release, saved: Saved) -> list[str]:
    """Keras 3 loads many older files, but gives some of their layers another meaning."""
    if release.major == 3:
        return ["tensorflow"]
    # TensorFlow 1.15 has the defaults of the old `keras` package, but comes without a YAML parser.
    if release.is_multi_backend and saved.container != "YAML":
        return ["tensorflow1", "keras2"]
    return ["keras2", "tensorflow1"] if release.version < (2, 3) and saved.container != "YAML" else ["keras2"]


def _model(saved: Saved) -> Layer:
    config = decoded(saved.config)
    model = parse_layer(config, release_of(saved.writer, config))
    if model.class_name not in MODELS:
        raise Unsupported(
            f"the model is of the class {model.class_name!r}, whose computation is Python code and is not in the file",
            "In Keras, `model.export(folder)` writes a SavedModel, which ngimport reads.",
        )
    _fill_in_layouts(model)
    return model


def _fill_in_layouts(model: Layer) -> None:
    """Some early layers leave their layout to the user's settings, which the model's other layers show."""
    if model.release.version < (2, 1):
        images = [layer for layer in model.walk() if layer.class_name.endswith(("2D", "3D"))]
        stated = {layer.config["data_format"] for layer in images if "data_format" in layer.config}
        for layer in images:
            if "data_format" not in layer.config and "Dropout" not in layer.class_name:
                if len(stated) != 1:
                    raise Unsupported(f"{layer}: the file does not say whether its channels are first or last")
                layer.config["data_format"] = min(stated)


def _takes_any_batch(model: Layer) -> bool:
    """tf.keras and Keras 3 do not hold a feed to the stated batch, which is often just that of the first call.

    State has that batch, though, and a function may have been given it as a constant.
    """
    is_bound = (each.config.get("stateful") or "." in operator_of(each) for each in model.walk())
    return not model.release.is_multi_backend and not any(is_bound)


def _connect(model: Layer, source: KerasSource) -> None:
    for name, spec in inputs_of(model).items():
        if spec.shape and spec.shape[0] and _takes_any_batch(model):
            spec = TensorSpec(spec.dtype, unnamed([None, *spec.shape[1:]]))
        source.inputs[name] = source.tensors[name] = port = input_port(name)
        source.declared[port] = spec
        source.nodes.append(port.node)
    batch = next((spec.shape[0] for spec in source.declared.values() if spec.shape and spec.shape[0]), None)
    builder = NetworkBuilder(source, batch)
    call = Call(builder, "", model, [list(map(Tensor, source.inputs.values()))])
    for name, tensor in builder.functional(call) if model.class_name == "Functional" else builder.sequential(call):
        # A model may list one tensor twice.
        while name in source.outputs:
            name += "_"
        source.outputs[name] = tensor.port
