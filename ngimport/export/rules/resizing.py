"""Resize. The graph holds where each cell looks, so this finds the mode of ONNX that looks at the same places."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value, ancestors
from ngcore.ops import Interpolation
from ngcore.ops.creation import ARANGE
from ngcore.ops.resizing import RESIZE
from ngcore.support.dtypes import FLOAT32, INT64, Array, Ints
from ngimport.export.selection.probing import is_smooth, probe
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
    ranges = (node for node in ancestors([coordinates]) if node.primitive is ARANGE)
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


def _modes(samples: Sequence[tuple[Array, int]], is_nearest: bool) -> Iterator[tuple[str, str | None]]:
    roundings: list[str | None] = [*_ROUNDINGS] if is_nearest else [None]
    for mode in product(_TRANSFORMATIONS, roundings):
        if all(_agrees(found, old, *mode) for found, old in samples):
            yield mode


@rule(RESIZE)
def resize(
    site: Site, x: Value, *coordinates: Value, axes: Ints, interpolation: Interpolation, keeps_cells: bool
) -> Value | None:
    is_nearest = interpolation.method == "nearest"
    fits = is_nearest or (x.rank in _RANKS[interpolation.method] and min(axes, default=0) >= 2)
    if not fits or len(coordinates) != len(axes) or not site.can_run("Resize") or 0 in (*x.shape, *site.type.shape):
        return None
    samples, sizes, scales = [], ops.lengths(x), np.ones(x.rank, FLOAT32)
    for axis, places in zip(axes, coordinates, strict=True):
        old, sizes[axis] = ops.cast(sizes[axis], INT64), _count(places)
        if (found := probe([places, old])) is None:
            return None
        samples += [(each, int(length)) for each, length in found]
        ratios = {len(each) / int(length) for each, length in found}
        is_multiple = len(ratios) == 1 and min(ratios).is_integer() and is_smooth(ops.cast(sizes[axis], INT64))
        scales[axis] = min(ratios) if is_multiple else 0
        # At other ratios, samples cannot show that ties fall the same way for every length.
        if is_nearest and len(found) > 1 and not is_multiple:
            return None
    if (mode := next(_modes(samples, is_nearest), None)) is None:
        return None
    attributes: dict[str, Any] = {"coordinate_transformation_mode": mode[0], "nearest_mode": mode[1]}
    if interpolation.method == "cubic":
        attributes |= {"cubic_coeff_a": float(interpolation.cubic), "exclude_outside": interpolation.exclude_outside}
    absent = None if site.opset >= 13 else ops.constant([], FLOAT32)
    target = [ops.constant(scales)] if scales.all() else [absent, ops.int_vector(sizes)]
    return site.emit("Resize", x, absent, *target, mode=interpolation.method, **attributes)
