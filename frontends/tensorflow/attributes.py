"""A node's attributes as Python values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from frontends.tensorflow.tensors import dtype_or_name, shape_of
from ngcore.support.strings import to_str


@dataclass(frozen=True)
class FunctionReference:
    """Not a tuple, which among attributes is a shape."""

    name: str
    attributes: dict[str, Any]


def read_attributes(protos: Mapping[str, Any], bindings: Mapping[str, Any]) -> dict[str, Any]:
    """`bindings` are the attributes of the call whose function the node is in, which the node may refer to.

    A tensor stays a message until it is needed. Names that start with an underscore are notes for TensorFlow's
    runtime, such as placements and cached shapes, and are dropped.
    """
    converters: dict[str, Callable[[Any], Any]] = {
        "s": to_str,
        "type": dtype_or_name,
        "shape": shape_of,
        "placeholder": bindings.get,
        "func": lambda function: FunctionReference(function.name, read_attributes(function.attr, bindings)),
    }

    def convert(kind: str, stored: Any) -> Any:
        if kind == "list":
            return [convert(field.name, item) for field, items in stored.ListFields() for item in items]
        return converters[kind](stored) if kind in converters else stored

    return {
        name: convert(kind, getattr(proto, kind))
        for name, proto in sorted(protos.items())
        if not name.startswith("_") and (kind := proto.WhichOneof("value"))
    }
