"""Reading the weights off a value that is a sum of products with static matrices."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.entries import entries
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import CONCATENATE, RESHAPE, TRANSPOSE
from ngcore.ops.slicing import SLICE

_ALL = (0, ops.END, 1)


class NotAffine(Exception):
    """The value is made in some other way."""


def _width(x: Value) -> int:
    if not x.rank or not isinstance(width := x.shape[-1], int):
        raise NotAffine
    return width


def _as_row(x: Value, width: int) -> Value:
    """A static value that is the same for every row, as a vector."""
    if not x.is_static or any(size != 1 for size in x.shape[:-1]) or x.shape[-1:] not in ((), (1,), (width,)):
        raise NotAffine
    return ops.broadcast_to(ops.reshape(x, [-1]), [width])


def _static_last(x: Value) -> tuple[Value, Value]:
    first, second = x.node.inputs
    return (second, first) if first.is_static else (first, second)


class Affine:
    """A matrix of `width` columns as a bias, plus the `sources` times weights, plus `seen` times a vector."""

    def __init__(self, y: Value, width: int, sources: Iterable[Value], seen: Value | None = None) -> None:
        self._sources, self._seen, self._width = set(sources), seen, width
        self.matrices: dict[Value, Value] = {}
        # For a source that is added as it is, the columns that are.
        self.columns: dict[Value, slice] = {}
        self.bias = ops.full([width], 0, y.dtype)
        self.peephole: Value | None = None
        terms = [(y, 0, width)]
        while terms:
            terms += self._add(*terms.pop())

    def take_matrix(self, source: Value) -> Value:
        """Take the weights of `source` out of `matrices`."""
        if source not in self.matrices:
            raise NotAffine
        return self.matrices.pop(source)

    def _add(self, term: Value, start: int, whole: int) -> list[tuple[Value, int, int]]:
        """Take in the columns from `start` on of a term that should have `whole`, or return the terms that it sums."""
        primitive, inputs, stop = term.node.primitive, term.node.inputs, start + self._width
        if term.is_static:
            self.bias += _as_row(term, whole)[start:stop]
        elif term.rank != 2 or _width(term) != whole or term in self.columns:
            raise NotAffine
        elif term in self._sources:
            self.columns[term] = slice(start, stop)
        elif primitive is ops.add:
            return [(each, start, whole) for each in inputs]
        elif primitive is SLICE:
            return [(inputs[0], start + _first_column(term), _width(inputs[0]))]
        elif primitive is MATMUL and inputs[1].is_static:
            self._add_product(inputs[0], inputs[1][:, start:stop])
        elif primitive is ops.multiply and _static_last(term)[0] is self._seen and self.peephole is None:
            self.peephole = _as_row(_static_last(term)[1], self._width)
        else:
            raise NotAffine
        return []

    def _add_product(self, x: Value, matrix: Value) -> None:
        if x in self._sources and x not in self.matrices:
            self.matrices[x] = matrix
        elif x.node.primitive is CONCATENATE and x.node.attributes["axis"] == 1:
            for part in x.node.inputs:
                self._add_product(part, matrix[: _width(part)])
                matrix = matrix[_width(part) :]
        else:
            raise NotAffine


def _first_column(part: Value) -> int:
    """Where a slice starts that keeps every row, and columns that are side by side."""
    whole, *settings = part.node.inputs
    bounds = dict(zip(part.node.attributes["axes"], zip(*map(entries, settings), strict=True), strict=True))
    start, _, step = bounds.pop(part.rank - 1, _ALL)
    if set(bounds.values()) - {_ALL} or step != 1 or not isinstance(start, int):
        raise NotAffine
    return range(_width(whole))[start:].start


class Product(NamedTuple):
    """`x @ weights + bias`."""

    x: Value
    weights: Value
    bias: Value
    # Equal for two products if their `x` are, though each builds its own.
    route: tuple[Hashable, ...]


def as_product(y: Value) -> Product:
    """Since it was made, a product's rows may have been moved and some of its columns dropped."""
    node, primitive, width = y.node, y.node.primitive, _width(y)
    if primitive is MATMUL and node.inputs[1].is_static and node.inputs[1].rank == 2:
        x, weights = node.inputs
        return Product(x, weights, ops.full([width], 0, y.dtype), (id(x),))
    if primitive is ops.add and _static_last(y)[0].shape == y.shape:
        inner = as_product(_static_last(y)[0])
        return inner._replace(bias=inner.bias + _as_row(_static_last(y)[1], width))
    if primitive not in (RESHAPE, SLICE, TRANSPOSE):
        raise NotAffine
    inner, (operand, *settings) = as_product(node.inputs[0]), node.inputs
    if primitive is SLICE and y.rank - 1 in node.attributes["axes"]:
        columns = slice(first := _first_column(y), first + width)
        return inner._replace(weights=inner.weights[:, columns], bias=inner.bias[columns])
    if _width(operand) != width or node.attributes.get("order", [y.rank - 1])[-1] != y.rank - 1:
        raise NotAffine
    move: Hashable = (primitive, *map(id, settings), *node.attributes.values())
    if primitive is RESHAPE:
        move, settings = y.shape[:-1], [ops.concatenate([settings[0][:-1], ops.int_vector([_width(inner.x)])])]
    return inner._replace(x=node.primitive(inner.x, *settings, **node.attributes), route=(*inner.route, move))
