"""A configuration from its JSON or YAML."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ngcore.support.errors import Error


def from_json(text: str | bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
        return _mapping(json.loads(parsed) if isinstance(parsed, str) else parsed)
    except (ValueError, RecursionError) as error:
        raise Error(f"its JSON is damaged or cut short: {error!s:.200}") from None


def from_yaml(text: bytes) -> dict[str, Any]:
    """Keras tags tuples and NumPy's scalars as Python objects. They are read as plain data, and nothing is built."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    def plain(loader: Loader, tag: str, node: Any) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return loader.construct_scalar(node) or tag
        if isinstance(node, yaml.MappingNode):
            return loader.construct_mapping(node, deep=True)
        items = loader.construct_sequence(node, deep=True)
        if tag.endswith("multiarray.scalar"):
            return _scalar(*items)
        return items[0] if tag.endswith("Wrapper") and len(items) == 1 else items

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", plain)
    try:
        return _mapping(yaml.load(text, Loader))
    except (yaml.YAMLError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise Error(f"its YAML is damaged or cut short: {' '.join(str(error).split()):.200}") from None


def _scalar(dtype: dict[str, Any], data: bytes) -> Any:
    return np.frombuffer(data, dtype["args"][0]).item()


def _mapping(parsed: Any) -> dict[str, Any]:
    if not isinstance(parsed, dict):
        raise ValueError("it is no mapping")
    return parsed
