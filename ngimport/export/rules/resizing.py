"""Resize. The graph holds where each cell looks, so this finds the mode of ONNX that looks at the same places.

Where lengths are free there are no places to compare, and the mode is the grid that the frontend has stated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value, ancestors, static_value
from ngcore.ir.lengths import Length, exact_quotient
from ngcore.ops import Interpolation
from ngcore.ops.creation import ARANGE
from ngcore.ops.resizing import RESIZE
from ngcore.support.dtypes import FLOAT32, Array, Ints
from ngimport.export.idioms.stacked_lists import counts_up
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

# From the cells' numbers, the old length and the new.
_TRANSFORMATIONS: dict[str, Callable[[Array, Any, Any], Array]] = {
    "asymmetric": lambda cells, old, new: cells / (new / old),
    "half_pixel": lambda cells, old, new: (cells + 0.5) / (new / old) - 0.5,
    "align_corners": lambda cells, old, new: cells * (old - 1) / max(new - 1, 1),
    "pytorch_half_pixel": lambda cells, old, new: ((cells + 0.5) / (new / old) - 0.5) * (new > 1),
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "ceil": np.ceil,
}
# The ranks at which onnxruntime interpolates a channels-first image.
_RANKS = {"linear": (3, 4, 5), "cubic": (4,)}


def _count(coordinates: Value) -> ops.Size:
    """How many coordinates there are, without working them out."""
    if isinstance(size := coordinates.shape[0], int):
        return size
    ranges = (node for node in ancestors([coordinates]) if node.primitive is ARANGE and counts_up(node.outputs[0]))
    return next((node.inputs[1] for node in ranges if node.outputs[0].shape == (size,)), ops.length(coordinates, 0))


def _agrees(found: Array, old: int, transformation: str, rounding: str | None) -> bool:
    formula = _TRANSFORMATIONS[transformation]
    if not len(found):
        return True
    # A runtime may work in either precision, and at a tie that decides which cell is the nearest.
    places = [
        formula(np.arange(len(found), dtype=each), each(old), each(len(found))) for each in (np.float32, np.float64)
    ]
    if rounding is None:
        return bool(np.allclose(found, places[1], rtol=1e-6, atol=1e-6))
    cells = np.clip(np.floor(found), 0, old - 1)
    return all(np.array_equal(cells, np.clip(_ROUNDINGS[rounding](each), 0, old - 1)) for each in places)


def _whole_ratio(new: Length, old: Length) -> int:
    """How many new cells each old one has, at every length; 0 if there is no such number."""
    ratio = exact_quotient(new, old)
    return ratio if isinstance(ratio, int) else 0


def _modes(places: Value, old: Length, interpolation: Interpolation) -> list[tuple[str, str | None]]:
    """Those that look at these places along one axis."""
    is_nearest = interpolation.method == "nearest"
    if places.is_static and isinstance(old, int):
        modes: Iterable[tuple[str, str | None]] = product(_TRANSFORMATIONS, _ROUNDINGS if is_nearest else [None])
        return [mode for mode in modes if _agrees(static_value(places), old, *mode)]
    if not (grid := interpolation.grid):
        return []
    if not is_nearest:
        return [(grid.spacing, None)]
    # Rounding decides a tie. None falls short at a whole ratio whose inverse float32 holds to a quarter of a step.
    ratio = _whole_ratio(places.shape[0], old)
    return [grid] if ratio and float(np.float32(1 / ratio)) * ratio >= 1 - 2**-25 else []


@rule(RESIZE)
def resize(
    site: Site, x: Value, *coordinates: Value, axes: Ints, interpolation: Interpolation, keeps_cells: bool
) -> Value | None:
    is_nearest = interpolation.method == "nearest"
    fits = is_nearest or (x.rank in _RANKS[interpolation.method] and min(axes, default=0) >= 2)
    if not fits or len(coordinates) != len(axes) or not site.can_run("Resize") or 0 in (*x.shape, *site.type.shape):
        return None
    sizes, scales, modes = ops.lengths(x), np.ones(x.rank, FLOAT32), []
    for axis, places in zip(axes, coordinates, strict=True):
        sizes[axis], scales[axis] = _count(places), _whole_ratio(places.shape[0], x.shape[axis])
        modes.append(_modes(places, x.shape[axis], interpolation))
    if not (mode := next((mode for each in modes for mode in each if all(mode in own for own in modes)), None)):
        return None
    attributes: dict[str, Any] = {"coordinate_transformation_mode": mode[0], "nearest_mode": mode[1]}
    if interpolation.method == "cubic":
        attributes |= {"cubic_coeff_a": float(interpolation.cubic), "exclude_outside": interpolation.exclude_outside}
    absent = None if site.opset >= 13 else ops.constant([], FLOAT32)
    target = [ops.constant(scales)] if scales.all() else [absent, ops.int_vector(sizes)]
    return site.emit("Resize", x, absent, *target, mode=interpolation.method, **attributes)
