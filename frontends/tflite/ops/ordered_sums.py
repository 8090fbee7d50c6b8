"""Float sums taken term by term, as the reference kernels take them.

A dynamic-range layer rounds its input to 8 bits. A last bit there can move a value by a whole step, and a deep model
grows that to several percent. So the float layers before one give up some speed to be exact.
"""

from __future__ import annotations

import math
from functools import reduce
from itertools import product

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, Ints

# Each term takes a few nodes. Converters leave only filters of under 1,024 weights in floats.
_MOST_TERMS = 256


def suits(w: Value, groups: int) -> bool:
    """Whether `convolution` takes this OHWI filter: a small one, either plain or with a group for each channel."""
    outputs, *rest = ops.known_shape(w)
    return 0 < math.prod(rest) <= _MOST_TERMS and (groups == 1 or (groups == outputs and rest[-1] == 1))


def convolution(x: Value, w: Value, window: ops.Window, groups: int) -> Value:
    cells = [_padded(x, window)]
    for axis, size, dilation, stride in zip((1, 2), window.size, window.dilation, window.stride, strict=True):
        spans = [slice(i * dilation, (i + 1 - size) * dilation or None, stride) for i in range(size)]
        cells = [cell[(*[slice(None)] * axis, span)] for cell, span in product(cells, spans)]
    if groups == 1:
        cells = [cell[..., i : i + 1] for cell, i in product(cells, range(ops.known_length(w, 3)))]
    rows = ops.transpose(ops.merge_axes(w, 1, 4))
    return reduce(ops.add, (cell * rows[i] for i, cell in enumerate(cells)))


def _padded(x: Value, window: ops.Window) -> Value:
    for axis, extent, stride, padding in zip((1, 2), window.extent, window.stride, window.padding, strict=True):
        length = ops.cast(ops.length(x, axis), INT64)
        if not callable(padding):
            x = ops.after(x, ops.check(length >= extent, f"a window that spans {extent} elements does not fit"))
        elif extent > 1:
            total = ops.maximum(-length % stride + extent - stride, 0)
            x = ops.pad(x, [total // 2], [total - total // 2], axes=[axis])
    return x


def mean(x: Value, axes: Ints, keep: bool) -> Value:
    """`axes` are sorted."""
    others = [axis for axis in range(x.rank) if axis not in axes]
    terms = ops.merge_axes(ops.transpose(x, [*axes, *others]), 0, len(axes))
    (total,) = ops.scan(lambda total, term: [total + term], [ops.full(ops.lengths(terms)[1:], 0, x.dtype)], [terms])
    y = total / ops.cast(ops.length(terms, 0), x.dtype)
    return ops.expand_dims(y, axes) if keep else y
