"""A model as a tree of layers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from frontends.common.nodes import Port
from frontends.keras.config.keras1 import upgraded
from frontends.keras.config.releases import Release
from ngcore.support.dtypes import DType, as_dtype
from ngcore.support.errors import Error, Unsupported
from ngcore.support.limits import require_within

MODELS = ("Sequential", "Functional")
_OLD_NAMES = {"Model": "Functional", "BatchNormalizationV1": "BatchNormalization"}
# The entries of a configuration that hold other layers.
_INNER = {
    "Sequential": "layers",
    "Functional": "layers",
    "Pipeline": "layers",
    "Merge": "layers",
    "StackedRNNCells": "cells",
    "RNN": "cell",
    "TimeDistributed": "layer",
    "SpectralNormalization": "layer",
    "Bidirectional": "layer",
}
_OWN_MODULE = re.compile(r"(tf_)?keras(_core)?(\..*)?|tensorflow\.python\.keras.*")


@dataclass(eq=False, repr=False)
class Layer:
    """A layer, a model, or one of Keras 3's operations. The names in `config` are those of Keras 2 and 3."""

    class_name: str
    name: str
    config: dict[str, Any]
    release: Release
    # What the file has around `config`, such as "module", "build_config" and "inbound_nodes".
    entry: dict[str, Any] = field(default_factory=dict)
    inner: list[Layer] = field(default_factory=list)
    # Its own, in the order of `get_weights`.
    weights: dict[str, Port] = field(default_factory=dict)
    # Whether they are stored in the layout of a .keras file, which has some that the .h5 layout lacks.
    is_archived: bool = False
    # Why those are not the weights that its class has.
    mismatch: str = ""
    # The files that a .keras archive has for it, such as "vocabulary.txt".
    assets: dict[str, Callable[[], memoryview]] = field(default_factory=dict)

    @property
    def is_custom(self) -> bool:
        """Whether the file says that the class is not Keras's. A user's may have the name of a built-in one."""
        if "module" not in self.entry or self.class_name in MODELS:
            return False
        return not _OWN_MODULE.fullmatch(str(self.entry["module"]))

    @property
    def policy(self) -> str:
        """Such as "float32" or "mixed_float16"."""
        stated = self.config.get("dtype") or "float32"
        if isinstance(stated, dict):
            stated = stated.get("config", {})
            stated = stated.get("name") or f"{stated.get('mode')}_from_{stated.get('source_name')}"
        return str(stated)

    @property
    def compute_dtype(self) -> DType:
        return dtype_named(self.policy.removeprefix("mixed_"))

    def walk(self) -> Iterator[Layer]:
        yield self
        for layer in self.inner:
            yield from layer.walk()

    def __repr__(self) -> str:
        return f"layer {self.name!r} ({self.class_name})"


def dtype_named(name: Any) -> DType:
    if not re.fullmatch(r"string|bool|b?float16|float(32|64)|u?int(8|16|32|64)|complex(64|128)", str(name)):
        raise Unsupported(f"the dtype or policy {name!r:.60} is not supported")
    return as_dtype(object if name == "string" else name)


def parse_layer(entry: Any, release: Release, depth: int = 0) -> Layer:
    require_within("nesting", "its layers nest to a depth of at least", depth)
    if not isinstance(entry, dict) or not isinstance(entry.get("class_name"), str):
        raise Error(f"a layer must be a mapping with a 'class_name', not {entry!r:.80}")
    class_name, config = entry["class_name"], entry.get("config", {})
    # Up to Keras 2.2.2 a Sequential's configuration is the list of its layers.
    config = {"layers": config} if isinstance(config, list) else config
    if not isinstance(config, dict):
        raise Error(f"the configuration of a {class_name} must be a mapping, not {config!r:.80}")
    class_name, config = upgraded(class_name, config, release)
    class_name = _OLD_NAMES.get(class_name, class_name)
    layer = Layer(class_name, str(entry.get("name") or config.get("name") or snake_case(class_name)), config, release)
    layer.entry = entry
    if class_name in _INNER and not layer.is_custom:
        layer.inner = [parse_layer(each, release, depth + 1) for each in _inner_entries(layer)]
    return layer


def _inner_entries(layer: Layer) -> list[Any]:
    held = layer.config.get(_INNER[layer.class_name], [])
    if layer.class_name != "Bidirectional":
        return held if isinstance(held, list) else [held]
    forward = held["config"]
    mirrored = {**held, "config": {**forward, "go_backwards": not forward.get("go_backwards")}}
    return [_directed(held, "forward_"), _directed(layer.config.get("backward_layer") or mirrored, "backward_")]


def _directed(entry: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {**entry, "name": prefix + str(entry["config"].get("name")).removeprefix(prefix)}


def snake_case(class_name: str) -> str:
    """As Keras spells a class in a default name: Conv2DTranspose is conv2d_transpose, and ReLU is re_lu."""
    words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", re.sub(r"\W+", "", class_name))
    return re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()
