"""Small operations that have no kernel, built from those that have. Any of them would send a whole loop to NumPy.

A form may hold only for usual operands. It then `require`s that of them, and other trips are taken as written.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import TypeAlias

from ngcore import ops
from ngcore.ir.assumptions import at_least
from ngcore.ir.graph import Node, Primitive, Value
from ngcore.ops.gathering import SCATTER
from ngcore.ops.reductions import ARGMAX, ARGMIN
from ngcore.ops.shapes import align
from ngcore.support.dtypes import BOOL, FLOAT32, INT64

# It takes truths of any shape, of which all must hold.
Require: TypeAlias = Callable[[Value], None]

_EXACT_IN_FLOAT32 = 2**24
# Beyond so many elements, NumPy's own operation saves more than a trip in Python costs.
_SMALL = 2**16


def all_of(truths: Value) -> Value:
    if math.prod(truths.shape) == 1:
        return ops.reshape(truths, [])
    return ops.min(ops.reshape(ops.cast(truths, FLOAT32), [-1])) > 0


def _reduced(require: Require, node: Node, x: Value) -> Value | None:
    """Over all the axes at once, or of whole numbers along rows."""
    primitive, axes, dtype = node.primitive, node.attributes["axes"], node.outputs[0].dtype
    is_total = len(axes) == x.rank
    if not x.rank or not (is_total or axes == (x.rank - 1,)):
        return None
    is_whole = x.dtype.kind in "biu" and primitive is not ops.mean and (primitive is not ops.sum or dtype.itemsize >= 4)
    if not is_whole and (x.dtype != FLOAT32 or len(axes) == 1):
        return None
    rows = ops.cast(ops.reshape(x, [-1]) if is_total else x, FLOAT32)
    if is_whole and x.dtype != BOOL:
        require((ops.sum if primitive is ops.sum else ops.max)(ops.absolute(rows), -1) < _EXACT_IN_FLOAT32)
    y = ops.cast(primitive(rows, axes=(rows.rank - 1,), keepdims=False), dtype)
    return ops.expand_dims(y, axes) if node.attributes["keepdims"] else y


def _place_of_extreme(require: Require, node: Node, x: Value) -> Value | None:
    axis = node.attributes["axis"]
    if x.dtype != FLOAT32:
        return None
    rows = ops.moveaxis(x, axis, -1)
    extreme = (ops.max if node.primitive is ARGMAX else ops.min)(rows, -1, keepdims=True)
    places = ops.cast(ops.arange(0, ops.length(rows, -1)), FLOAT32)
    first = ops.min(ops.where(ops.equal(rows, extreme), places, _SMALL), -1)
    # Nothing equals NaN.
    require(first < _SMALL)
    y = ops.cast(first, INT64)
    return ops.expand_dims(y, [axis]) if node.attributes["keepdims"] else y


def _written_at_one_place(require: Require, node: Node, x: Value, updates: Value, *indices: Value) -> Value | None:
    if node.attributes["combine"] != "replace" or not indices or any(math.prod(i.shape) != 1 for i in indices):
        return None
    matches = []
    for axis, given in enumerate(indices):
        index, size = ops.cast(ops.reshape(given, []), INT64), ops.cast(ops.length(x, axis), INT64)
        require((index >= -size) & (index < size))
        matches.append(align(ops.equal(ops.arange(0, size), ops.where(index < 0, index + size, index)), axis, x.rank))
    return ops.where(reduce(ops.bitwise_and, matches), ops.reshape(updates, ops.lengths(x)[len(indices) :]), x)


_FORMS: dict[Primitive, Callable[..., Value | None]] = {
    **dict.fromkeys([ops.sum, ops.mean, ops.max, ops.min], _reduced),
    **dict.fromkeys([ARGMAX, ARGMIN], _place_of_extreme),
    SCATTER: _written_at_one_place,
}


def in_kernel_form(y: Value, require: Require) -> Value:
    """The same value, by way of its node's form if that has one."""
    node, form = y.node, _FORMS.get(y.node.primitive)
    if form is None or node.is_static or y.entries is not None or not all(x.type.is_settled for x in node.inputs):
        return y
    is_small = at_least(size := math.prod(node.inputs[0].shape), 1) and at_least(_SMALL, size)
    return y if not is_small or (other := form(require, node, *node.inputs)) is None else other
