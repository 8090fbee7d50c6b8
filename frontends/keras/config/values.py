"""The values in a configuration, and the lists and mappings that they nest in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngcore.support.dtypes import as_dtype
from ngcore.support.errors import Error


@dataclass(frozen=True)
class Reference:
    """A result of one of the calls of a layer in the same model."""

    layer: str
    call: int
    output: int


def leaves(nested: Any) -> Iterator[Any]:
    """In Keras's order, which takes a mapping's keys sorted."""
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested, key=str)]
    elif isinstance(nested, slice):
        nested = [nested.start, nested.stop, nested.step]
    if type(nested) in (list, tuple):
        for item in nested:
            yield from leaves(item)
    else:
        yield nested


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    if isinstance(nested, dict):
        return {key: map_leaves(function, item) for key, item in nested.items()}
    if isinstance(nested, slice):
        return slice(*map_leaves(function, [nested.start, nested.stop, nested.step]))
    if type(nested) in (list, tuple):
        return type(nested)(map_leaves(function, item) for item in nested)
    return function(nested)


def _array(config: dict[str, Any]) -> Any:
    dtype = object if "str" in config["dtype"] or "bytes" in config["dtype"] else as_dtype(config["dtype"])
    return np.array(config["value"], dtype)


def _reference(config: dict[str, Any]) -> Reference:
    layer, call, output = config["keras_history"]
    return Reference(str(layer), int(call), int(output))


# By "class_name", from the "config" or the "items".
_ENCODED: dict[str, Callable[[Any], Any]] = {
    "__tuple__": lambda items: tuple(items["value"] if isinstance(items, dict) else items),
    "TensorShape": lambda items: items,
    "__ellipsis__": lambda config: ...,
    "__slice__": lambda config: slice(config["start"], config["stop"], config["step"]),
    "__bytes__": lambda config: config["value"].encode(),
    "__numpy__": _array,
    "__tensor__": _array,
    "__keras_tensor__": _reference,
}
# YAML's aliases can make a few lines stand for any number of values.
_MOST_VALUES = 20_000_000


def decoded(config: Any) -> Any:
    """With Python's and NumPy's own values in place of the mappings that stand for them in JSON."""
    left = _MOST_VALUES

    def decode(given: Any) -> Any:
        nonlocal left
        if not isinstance(given, list | dict):
            return given
        if (left := left - len(given) - 8) < 0:
            raise Error(f"its configuration holds more than {_MOST_VALUES:,} values")
        if isinstance(given, list):
            return [decode(item) for item in given]
        given = {str(key): decode(item) for key, item in given.items()}
        if given.keys() == {"type", "value"} and given["type"] == "ndarray":
            return np.array(given["value"])
        build = _ENCODED.get(kind) if isinstance(kind := given.get("class_name"), str) else None
        return build(given.get("config", given.get("items"))) if build else given

    return decode(config)
