"""What the derivatives of convolutions and pools are made of. All of these have the batch first and the channels last.

They are composites, so that they differentiate and export through their expansions, and the kernels take them whole.
"""

from __future__ import annotations

import math

from ngcore.graph import Value
from ngcore.ops import reductions
from ngcore.ops.convolutions import overlap_add
from ngcore.ops.elementwise import cast, is_nan
from ngcore.ops.gathering import one_hot
from ngcore.ops.pooling import max_pool, patches
from ngcore.ops.products import contract
from ngcore.ops.shapes import broadcast_to, expand_dims, lengths, merge_axes, moveaxis, split_axis
from ngcore.ops.windows import Window
from ngcore.primitive import composite


def _cells(x: Value, window: Window, fill: float = 0) -> Value:
    """[batch, windows..., cells..., channel]."""
    return moveaxis(patches(x, window, range(1, x.rank - 1), fill), x.rank - 1, -1)


@composite
def filter_gradient(x: Value, gradient: Value, *, window: Window, groups: int) -> Value:
    """A convolution's derivative by its filter, as [cells..., inputs of a group, outputs]."""
    windows, cells = range(window.rank + 1), [("cell", axis) for axis in range(window.rank)]
    operands = [
        (split_axis(_cells(x, window), -1, [groups, -1]), [*windows, *cells, "group", "input"]),
        (split_axis(gradient, -1, [groups, -1]), [*windows, "group", "output"]),
    ]
    return merge_axes(contract(operands, [*cells, "input", "group", "output"]), window.rank + 1, window.rank + 3)


@composite
def spread_evenly(values: Value, spatial: Value, *, window: Window) -> Value:
    """Add each window's value to all its cells, in images of the lengths `spatial`: the adjoint of `sum_pool`."""
    *windows, channels = lengths(values)
    for_cells = expand_dims(values, range(window.rank + 1, 2 * window.rank + 1))
    return overlap_add(broadcast_to(for_cells, [*windows, *window.size, channels]), spatial, window)


@composite
def spread_to_maximum(values: Value, x: Value, *, window: Window) -> Value:
    """Add each window's value to the cell where `x` has its first maximum, as TensorFlow and CNTK do."""
    axis, spatial = window.rank + 1, lengths(x)[1:-1]

    def in_a_row(image: Value, fill: float) -> Value:
        return merge_axes(_cells(image, window, fill), axis, axis + window.rank)

    cells, is_real = in_a_row(x, 0), in_a_row(broadcast_to(cast(1, x.dtype), [1, *spatial, 1]), 0) > 0
    wins = ((cells == expand_dims(max_pool(x, window, range(1, axis)), axis)) | is_nan(cells)) & is_real
    first = reductions.argmax(cast(wins, "int32"), axis)
    given = one_hot(first, math.prod(window.size), axis, expand_dims(values, axis), 0)
    return overlap_add(split_axis(given, axis, window.size), spatial, window)
