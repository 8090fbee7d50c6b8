"""A graph as a readable program."""

from __future__ import annotations

from collections import Counter
from enum import Enum
from typing import Any

import numpy as np

from ngcore.dtypes import short_name
from ngcore.graph import Graph, Node, Value
from ngcore.primitive import CONSTANT

_INLINE_SIZE = 8


def printable(text: str) -> str:
    """Escape control characters, which a name from a file could otherwise send to a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def format_graph(graph: Graph) -> str:
    labels: dict[Value, str] = {}
    taken: Counter[str] = Counter()

    def declare(value: Value) -> str:
        stem = printable(value.name) or "%"
        labels[value] = stem + (f"{taken[stem]}" if stem == "%" else f"#{taken[stem]}" if taken[stem] else "")
        taken[stem] += 1
        return f"{labels[value]}: {value.type}"

    lines = [f"graph({', '.join(map(declare, graph.inputs))}):"]
    for node in graph.nodes:
        (result,) = node.outputs
        if node.primitive is not CONSTANT:
            arguments = [labels[value] for value in node.inputs] + format_attributes(node)
            lines.append(f"  {declare(result)} = {node.primitive.name}({', '.join(arguments)})")
        elif not result.name and node.attributes["array"].size <= _INLINE_SIZE:
            labels[result] = np.array2string(node.attributes["array"], separator=", ").replace("\n", "")
        else:
            lines.append(f"  {declare(result)} = constant")
    lines.append(f"  return {', '.join(labels[value] for value in graph.outputs)}")
    return "\n".join(lines)


def format_attributes(node: Node) -> list[str]:
    return [_format_attribute(name, value) for name, value in node.attributes.items() if value is not None]


def _format_attribute(name: str, value: Any) -> str:
    if name == "window":
        return str(value)
    if isinstance(value, np.dtype):
        value = short_name(value)
    elif isinstance(value, Enum):
        value = value.name.lower()
    elif isinstance(value, float):
        value = f"{value:g}"
    return f"{name}={list(value) if type(value) is tuple else getattr(value, '__name__', value)}"
