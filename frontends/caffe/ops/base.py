"""The registry, and how a layer's weights reach its translator.

A translator's positional parameters are the layer's bottoms, and its keywords are the fields of the layer's own
parameters. One that has weights takes them, in the file's order, from a keyword called `weights`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from frontends.caffe.messages import Message, every, single
from frontends.caffe.nets import Layer
from frontends.caffe.roles import EXACT_FILLERS
from frontends.common.nodes import Port, SourceNode
from frontends.common.translators import Registry, Translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, Array
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_tensor
from ngcore.support.records import record

_Number = TypeVar("_Number", int, float)


@dataclass(eq=False, repr=False)
class LayerNode(SourceNode):
    """Its inputs are its bottoms, and then its weights."""

    bottom_count: int = 0
    fillers: dict[str, Any] = field(default_factory=dict)
    # The places of the weights that it may see in another shape than their owner does.
    permissive: frozenset[int] = frozenset()

    @staticmethod
    def of(layer: Layer, name: str, bottoms: list[Port], weights: list[Port]) -> LayerNode:
        node = LayerNode(name, layer.type, [*bottoms, *weights], output_count=len(layer.tops))
        for key, value in layer.settings.items():
            (node.fillers if key.endswith("filler") else node.attributes)[key] = value
        node.bottom_count = len(bottoms)
        node.permissive = frozenset(place for place, shared in enumerate(layer.sharing) if shared.is_permissive)
        return node


class Weights:
    def __init__(self, node: LayerNode, stored: Sequence[Value]) -> None:
        self._node, self.stored, self.taken = node, stored, 0

    def take(self, shape: Sequence[ops.Size], filler: str = "", default: float | None = None) -> Value:
        """The next weight. A layer that the caffemodel lacks keeps what its `filler` gave it, or else the `default`."""
        place, self.taken = self.taken, self.taken + 1
        if not self.stored:
            return self._filled(shape, self._node.fillers.get(filler), default)
        if place >= len(self.stored):
            raise Error(f"it has more weights than the {len(self.stored)} that the caffemodel holds for it")
        weight = self.stored[place]
        if place in self._node.permissive:
            return ops.reshape(weight, list(shape))
        if weight.rank != len(shape):
            weight = _with_rank(weight, shape)
        for axis, length in enumerate(shape):
            complaint = f"axis {axis} of its weight {place} has length {{}}, and its settings and input call for {{}}"
            weight = ops.with_length(weight, axis, length, complaint) if isinstance(length, int) else weight
        return weight

    def _filled(self, shape: Sequence[ops.Size], filler: Message | None, default: float | None) -> Value:
        if isinstance(filler, dict) and (kind := single(filler, "type", "constant")) in EXACT_FILLERS:
            if kind == "bilinear":
                return ops.broadcast_to(ops.constant(_bilinear(shape)), list(shape))
            return ops.full(list(shape), float([0, *every(filler, "value", int | float)][-1]), FLOAT32)
        if filler is None and default is not None:
            return ops.full(list(shape), default, FLOAT32)
        raise Error(
            "the caffemodel has no weights for a layer of this name, so Caffe would run it untrained",
            "Is the caffemodel another version's? To run the net up to this layer, use --fetch (outputs=).",
        )


def _with_rank(weight: Value, shape: Sequence[ops.Size]) -> Value:
    """Old files give every weight four axes, and converters add or drop axes of length 1."""
    spare = weight.rank - len(shape)
    if spare > 0 and set(weight.shape[:spare]) == {1}:
        return ops.squeeze(weight, range(spare))
    fixed = [length for length in shape if isinstance(length, int)]
    if len(fixed) == len(shape) and [n for n in weight.shape if n != 1] == [n for n in fixed if n != 1]:
        return ops.reshape(weight, fixed)
    raise ShapeError(f"a weight of shape {list(weight.shape)} stands where it takes one with {len(shape)} axes")


def _bilinear(shape: Sequence[ops.Size]) -> Array:
    if len(shape) != 4 or not isinstance(side := shape[3], int) or side != shape[2]:
        raise Error("the bilinear filler needs a square 2-D filter")
    require_tensor([side, side], FLOAT32.itemsize, "a filter")
    factor = math.ceil(side / 2)
    ramp = 1 - np.abs(np.arange(side, dtype=FLOAT32) / factor - (2 * factor - 1 - factor % 2) / (2 * factor))
    return np.outer(ramp, ramp)


@record
class _LayerTranslator(Translator):
    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        assert isinstance(node, LayerNode)
        weights, given = Weights(node, operands[node.bottom_count :]), copy(node)
        if self._takes("weights"):
            given.attributes = node.attributes | {"weights": weights}
        results = super().__call__(given, operands[: node.bottom_count])
        if weights.taken < len(weights.stored):
            raise Error(f"it has {weights.taken} weights, and the caffemodel holds {len(weights.stored)} for it")
        if len(results) < node.output_count:
            raise Error(f"it lists {node.output_count} tops, and makes {len(results)}")
        return results


class _LayerRegistry(Registry):
    def __init__(self) -> None:
        # The phase matters only to the layers that ask for it.
        super().__init__(ignored=lambda setting: setting in ("engine", "phase"))
        self._wrapped: dict[Translator, Translator] = {}

    def find(self, node: SourceNode) -> Translator | None:
        found = super().find(node)
        return found and self._wrapped.setdefault(found, _LayerTranslator(found.function, found.since, found.ignored))


REGISTRY = _LayerRegistry()
translator = REGISTRY.translator


def images(x: Value) -> Value:
    return ops.with_rank(x, "its input", 4)


def as_indices(numbers: Value, count: ops.Size, what: str) -> Value:
    """Every blob holds floats, also where they count."""
    return ops.within(ops.cast(numbers, INT64), count - 1, f"{{}} of its {what} are out of range")


def both_sides(
    name: str, both: _Number | None, height: _Number | None, width: _Number | None
) -> tuple[_Number, _Number] | None:
    """A setting that is given once for both axes of an image, or for each, or not at all."""
    if height is None and width is None:
        return None if both is None else (both, both)
    if both is not None or height is None or width is None:
        raise Error(f"its {name} must be given either once, or for both the height and the width")
    return height, width
