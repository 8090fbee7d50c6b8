"""Choosing between direct convolution and Winograd's, by an estimate of the cycles that each takes on one core.

The choice does not depend on the number of threads, or on which lengths came first, so results do not either.
"""

from __future__ import annotations

import math

from ngcore.ir.assumptions import roughly
from ngcore.kernels import DIRECT, WINOGRAD_TILES, Geometry, vector_widths

# For one vector at one point of a tile, on the way in or out.
_TRANSFORM_CYCLES = 3.0
# What a core gets from memory while the others ask too. Weights beyond so many floats come from there.
_FLOATS_PER_CYCLE = 1.5
_CACHED_FLOATS = 2**20
# Winograd rounds more, so it has to win clearly, and on a layer that takes some 50 microseconds at least.
_MARGIN = 0.85
_FEWEST_CYCLES = 150_000
# Free lengths beyond this all get the same choice.
_LONG_ENOUGH = 64


def choose_tile(geometry: Geometry, inputs: int, outputs: int, instruction_set: str, is_packed: bool) -> int:
    """A filter that `is_packed` beforehand costs nothing to transform."""
    if geometry.size != (3, 3) or {*geometry.stride, *geometry.dilation} != {1}:
        return DIRECT
    lanes, panel_width = vector_widths(instruction_set)
    batch, *image = (roughly(length, _LONG_ENOUGH) for length in (geometry.batch, *geometry.target))

    def product(rows: int, weights: int) -> float:
        """Two multiply-adds a cycle, unless the weights cannot come as fast."""
        return max(rows * weights / (2 * lanes), weights / _FLOATS_PER_CYCLE if weights > _CACHED_FLOATS else 0)

    def by_winograd(tile: int) -> float:
        tiles, points = batch * math.prod(-(-n // tile) for n in image), (tile + 2) ** 2
        depth, width = inputs + -inputs % lanes, outputs + -outputs % panel_width
        transformed = tiles * (depth + width) + (0 if is_packed else 2 * depth * width)
        return product(tiles, points * depth * width) + _TRANSFORM_CYCLES * points * transformed / lanes

    direct = product(batch * math.prod(image), 9 * inputs * (outputs + -outputs % lanes))
    best = min(WINOGRAD_TILES, key=by_winograd)
    return best if direct >= _FEWEST_CYCLES and by_winograd(best) < _MARGIN * direct else DIRECT
