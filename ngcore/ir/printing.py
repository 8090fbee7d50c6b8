"""A graph as a readable program. A graph prints itself with this, so the protocols state what is read of one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, Protocol

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX
from ngcore.support.dtypes import short_name
from ngcore.support.errors import printable

_INLINE_SIZE = 8
_SHOWN_ELSEWHERE = ("type", "labels", "branches", "test", "body", "complaint")


class _Value(Protocol):
    name: str
    type: TensorType


class _Graph(Protocol):
    @property
    def inputs(self) -> Sequence[_Value]: ...
    @property
    def outputs(self) -> Sequence[_Value]: ...
    @property
    def nodes(self) -> Sequence[_Node]: ...


class _Node(Protocol):
    @property
    def primitive(self) -> object: ...
    @property
    def inputs(self) -> Sequence[_Value]: ...
    @property
    def outputs(self) -> Sequence[_Value]: ...
    @property
    def attributes(self) -> Mapping[str, Any]: ...
    @property
    def subgraphs(self) -> Sequence[_Graph]: ...


def format_graph(graph: _Graph) -> str:
    return "\n".join(_Printer().lines("graph", graph))


class _Printer:
    def __init__(self) -> None:
        self._labels: dict[_Value, str] = {}
        self._taken: Counter[str] = Counter()

    def _declare(self, value: _Value) -> str:
        stem = printable(value.name) or "%"
        count = self._taken[stem]
        self._labels[value] = f"%{count}" if stem == "%" else f"{stem}#{count}" if count else stem
        self._taken[stem] += 1
        return f"{self._labels[value]}: {value.type}"

    def lines(self, title: str, graph: _Graph) -> list[str]:
        head, body = f"{title}({', '.join(map(self._declare, graph.inputs))}):", []
        for node in graph.nodes:
            (result,) = node.outputs
            if result in self._labels:  # a weight that an enclosing graph has declared
                continue
            if (array := node.attributes.get("array")) is None:  # only a constant has one
                arguments = [self._labels[value] for value in node.inputs] + _format_attributes(node)
                body.append(f"{self._declare(result)} = {node.primitive}({', '.join(arguments)})")
                body += [f"  {line}" for subgraph in node.subgraphs for line in self.lines("graph", subgraph)]
            elif not result.name and array.dtype != BOX and array.size <= _INLINE_SIZE:
                self._labels[result] = np.array2string(array, separator=", ").replace("\n", "")
            else:
                body.append(f"{self._declare(result)} = constant")
        body.append(f"return {', '.join(self._labels[value] for value in graph.outputs)}")
        return [head, *(f"  {line}" for line in body)]


def _format_attributes(node: _Node) -> list[str]:
    shown = {name: value for name, value in node.attributes.items() if name not in _SHOWN_ELSEWHERE}
    return [_format_attribute(name, value) for name, value in shown.items() if value is not None]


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
