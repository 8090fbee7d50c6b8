"""How a functional model's layers are called on each other's results, from either way of writing that down."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from frontends.keras.config.layers import MODELS, Layer
from frontends.keras.config.values import Reference, leaves, map_leaves
from ngcore.support.errors import Error, located

_CONSTANT = "_CONSTANT_VALUE"
# Their first argument is written as it was passed, and not as a list.
_KEEP_STRUCTURE = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", "ClassMethod")


@dataclass(eq=False)
class Connection:
    """One call of a layer. Its arguments hold `Reference`s."""

    layer: Layer
    index: int
    arguments: list[Any]
    keywords: dict[str, Any]

    @property
    def references(self) -> Iterator[Reference]:
        return references_in([self.arguments, self.keywords])


@dataclass(frozen=True)
class Wiring:
    # By a layer's name and the number of the call.
    connections: dict[tuple[str, int], Connection]
    inputs: list[Reference]
    outputs: list[Reference]

    @property
    def references(self) -> list[Reference]:
        return [*self.outputs, *(read for each in self.connections.values() for read in each.references)]


def references_in(nested: Any) -> Iterator[Reference]:
    return (leaf for leaf in leaves(nested) if isinstance(leaf, Reference))


def wiring_of(model: Layer) -> Wiring:
    connections = {}
    for layer in model.inner:
        with located(layer):
            for index, node in enumerate(layer.entry.get("inbound_nodes", [])):
                connections[layer.name, index] = Connection(layer, index, *_arguments(layer, node))
    inputs, outputs = (
        list(references_in(_with_references(model.config.get(key)))) for key in ("input_layers", "output_layers")
    )
    if not outputs:
        raise Error("it lists no outputs")
    return _renumbered(model, Wiring(connections, inputs, outputs))


def _is_tensor(item: Any) -> bool:
    """[layer, call, output], and the keywords too if it is in the first argument."""
    if type(item) not in (list, tuple) or len(item) not in (3, 4) or not isinstance(item[0], str):
        return False
    return item[0] == _CONSTANT or (type(item[1]) is int and type(item[2]) is int)


def _with_references(nested: Any, keywords: dict[str, Any] | None = None) -> Any:
    if _is_tensor(nested):
        if keywords is not None and len(nested) == 4:
            keywords.update({name: _with_references(item) for name, item in (nested[3] or {}).items()})
        return nested[2] if nested[0] == _CONSTANT else Reference(*nested[:3])
    if isinstance(nested, dict):
        return {key: _with_references(item, keywords) for key, item in nested.items()}
    if type(nested) in (list, tuple):
        return type(nested)(_with_references(item, keywords) for item in nested)
    return nested


def _arguments(layer: Layer, node: Any) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and node.keys() == {"args", "kwargs"}:
        return list(node["args"]), dict(node["kwargs"])
    keywords: dict[str, Any] = {}
    first = _with_references(node, keywords)
    if layer.class_name not in _KEEP_STRUCTURE and isinstance(first, list) and len(items := list(leaves(first))) == 1:
        first = items[0]
    return [first], keywords


def _renumbered(model: Layer, wiring: Wiring) -> Wiring:
    """Some releases count the making of a nested model as its first call.

    Every call that a file lists is read by something, so the highest number shows whether they start at 1.
    """
    nested = {layer.name: layer for layer in model.inner if layer.class_name in MODELS}
    read = [reference for connection in wiring.connections.values() for reference in connection.references]
    # Keras 3 counts it in the outputs alone.
    read += wiring.outputs if model.release.major < 3 else []
    late = {each.layer for each in read if each.layer in nested and (each.layer, each.call) not in wiring.connections}
    functional = {name for name, layer in nested.items() if layer.class_name == "Functional"}

    def renumbered(leaf: Any, names: set[str] = late) -> Any:
        return replace(leaf, call=leaf.call - 1) if isinstance(leaf, Reference) and leaf.layer in names else leaf

    for each in wiring.connections.values() if late else ():
        each.arguments, each.keywords = map_leaves(renumbered, [each.arguments, each.keywords])
    outputs = [renumbered(output, late if model.release.major < 3 else functional) for output in wiring.outputs]
    return replace(wiring, outputs=outputs)
