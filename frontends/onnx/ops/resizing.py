"""Resize and Upsample: how long each axis becomes, and where each of its cells looks.

The coordinates are worked out in float32 and in onnxruntime's order of operations, since at a tie the
rounding decides which cell is the nearest.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Literal

from frontends.onnx.ops.integer_resizing import bilinear
from frontends.onnx.ops.operands import begins_and_ends, is_length_of, sizes_in, stated
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import positions
from ngcore.ir.graph import Value
from ngcore.ops import Interpolation
from ngcore.ops.resizing import not_vanishing
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, Ints, is_float
from ngcore.support.errors import ShapeError, Unsupported
from ngcore.support.records import record

Mode = Literal["nearest", "linear", "cubic"]
NearestMode = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
AspectPolicy = Literal["stretch", "not_larger", "not_smaller"]
Transformation = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]


@record
class Stretch:
    """What happens to one axis, in float32 scalars."""

    old: Value
    new: Value
    scale: Value
    # The part of the axis that tf_crop_and_resize takes, as fractions of it.
    start: Value | float = 0.0
    end: Value | float = 1.0


def _half_pixel(cell: Value, axis: Stretch) -> Value:
    return (cell + 0.5) / axis.scale - 0.5


def _half_pixel_symmetric(cell: Value, axis: Stretch) -> Value:
    offset = axis.old / 2 * (1 - axis.new / (axis.scale * axis.old))
    # onnxruntime takes this one step in float64.
    offset, cell, scale = (ops.cast(each, FLOAT64) for each in (offset, cell, axis.scale))
    return ops.cast(offset + (cell + 0.5) / scale - 0.5, FLOAT32)


def _unless_unscaled(place: Value, cell: Value, axis: Stretch) -> Value:
    """onnxruntime leaves an axis of scale 1 alone, even where the formula would shift or crop it."""
    return ops.where(axis.scale == 1, cell, place)


def _half_pixel_for_nn(cell: Value, axis: Stretch) -> Value:
    return _unless_unscaled((cell + 0.5) / axis.scale, cell, axis)


def _crop_and_resize(cell: Value, axis: Stretch) -> Value:
    last = axis.old - 1
    spread = axis.start * last + cell * (axis.end - axis.start) * last / (axis.new - 1)
    return _unless_unscaled(ops.where(axis.new > 1, spread, 0.5 * (axis.start + axis.end) * last), cell, axis)


COORDINATES: dict[Transformation, Callable[[Value, Stretch], Value]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": lambda cell, axis: ops.where(axis.new > 1, _half_pixel(cell, axis), 0),
    "tf_half_pixel_for_nn": _half_pixel_for_nn,
    "align_corners": lambda cell, axis: cell * (axis.old - 1) / ops.maximum(axis.new - 1, 1),
    "asymmetric": lambda cell, axis: cell / axis.scale,
    "tf_crop_and_resize": _crop_and_resize,
}

# By rank, where an image's height and width may lie.
_IMAGE_AXES = {2: [(0, 1)], 4: [(2, 3), (1, 2)]}

# How near to halfway between two cells onnxruntime still sees a tie.
_TIE = 1e-6


def _past_halfway(place: Value) -> Value:
    return place - ops.floor(place) - 0.5


ROUNDINGS: dict[NearestMode, Callable[[Value], Value]] = {
    "round_prefer_floor": lambda place: ops.floor(place) + ops.cast(_past_halfway(place) > _TIE, FLOAT32),
    "round_prefer_ceil": lambda place: ops.floor(place) + ops.cast(_past_halfway(place) >= -_TIE, FLOAT32),
    "floor": ops.floor,
    "ceil": ops.ceil,
}


@translator("Upsample", "Resize")
def upsample(x: Value, scales: Value, *, mode: Literal["nearest", "linear"] = "nearest") -> Value:
    stretches = _by_scales(x, positions(None, x.rank), scales)
    places = _coordinates(stretches, "asymmetric")
    if mode == "nearest":
        # The specification is silent here; onnxruntime rounds up on an axis that shrinks.
        places = {axis: ops.where(stretches[axis].scale < 1, ops.ceil(at), at) for axis, at in places.items()}
    grid = ops.Grid("asymmetric") if ops.are_whole(scales) else None
    return _sample(x, stretches, places, Interpolation(mode, grid=grid))


@translator("Resize", since=11)
def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    antialias: bool = False,
    axes: Ints = (),
    coordinate_transformation_mode: Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: AspectPolicy = "stretch",
    mode: Mode = "nearest",
    nearest_mode: NearestMode = "round_prefer_floor",
) -> Value:
    axes, scales, sizes = positions(axes or None, x.rank), stated(scales), stated(sizes)
    if scales is not None and sizes is None:
        stretches = _by_scales(x, axes, scales, antialias)
    elif sizes is not None and scales is None:
        stretches = _by_sizes(x, axes, sizes, keep_aspect_ratio_policy, antialias)
    else:
        raise ShapeError("it needs either scales or sizes")
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    if crops:
        stretches = _cropped(axes, stretches, roi)
    places = _coordinates(stretches, coordinate_transformation_mode)
    keeps_cells = sizes is not None and keep_aspect_ratio_policy == "stretch"
    grid = None
    match coordinate_transformation_mode:
        case "asymmetric" | "half_pixel" | "align_corners" | "pytorch_half_pixel" as spacing:
            if keeps_cells or (scales is not None and (spacing == "align_corners" or ops.are_whole(scales))):
                grid = ops.Grid(spacing, nearest_mode)
    if mode == "nearest":
        cells = {axis: ROUNDINGS[nearest_mode](at) for axis, at in places.items()}
        y = _sample(x, stretches, cells, Interpolation(mode, grid=grid), keeps_cells=keeps_cells)
    else:
        interpolation = Interpolation(mode, cubic_coeff_a, exclude_outside, grid=grid)
        y = _sample(x, stretches, places, interpolation, antialias, keeps_cells)
    for axis, at in places.items() if crops else ():
        outside = ops.align((at < 0) | (at > stretches[axis].old - 1), axis, x.rank)
        y = ops.where(outside, ops.cast(ops.as_value(extrapolation_value), x.dtype), y)
    return y


def _length(x: Value, axis: int) -> Value:
    return ops.cast(ops.length(x, axis), FLOAT32)


def _copying(stretches: dict[int, Stretch], antialias: bool) -> dict[int, Stretch]:
    """Whatever the scales, onnxruntime copies a tensor that keeps its shape, and antialiases no axis that does."""
    kept = {axis: each.new == each.old for axis, each in stretches.items()}
    copied = kept if antialias else dict.fromkeys(kept, reduce(ops.bitwise_and, kept.values()))
    return {axis: replace(each, scale=ops.where(copied[axis], 1, each.scale)) for axis, each in stretches.items()}


def _by_scales(x: Value, axes: Ints, scales: Value, antialias: bool = False) -> dict[int, Stretch]:
    """The axes that change."""
    if ops.known_shape(scales) != (len(axes),):
        raise ShapeError(f"it needs a scale for each of {len(axes)} axes, and has {list(scales.axes)}")
    scales, stretches = ops.cast(scales, FLOAT32), {}
    # Of scales that are computed, only these comparisons become facts, so that one graph serves all sizes.
    if not ops.known(scales > 0).all():
        raise ShapeError(f"its scales must be positive, and are {ops.known(scales).tolist()}")
    for index in ops.known(scales != 1).nonzero()[0].tolist():
        old, scale = _length(x, axes[index]), scales[index]
        stretches[axes[index]] = Stretch(old, ops.floor(old * scale), scale)
    return _copying(stretches, antialias) if ops.known((scales > 1) & (scales < 2)).any() else stretches


def _by_sizes(x: Value, axes: Ints, sizes: Value, policy: AspectPolicy, antialias: bool) -> dict[int, Stretch]:
    """The axes that may change."""
    if len(wanted := sizes_in(sizes)) != len(axes):
        raise ShapeError(f"it needs a size for each of {len(axes)} axes, and has {len(wanted)}")
    stretches = {}
    for axis, size in zip(axes, wanted, strict=True):
        if policy != "stretch" or not is_length_of(size, x, axis):
            old, new = _length(x, axis), ops.cast(size, FLOAT32)
            stretches[axis] = Stretch(old, new, new / old)
    if policy == "stretch":
        return stretches
    scale = reduce(ops.minimum if policy == "not_larger" else ops.maximum, (each.scale for each in stretches.values()))
    alike = {axis: Stretch(each.old, ops.floor(scale * each.old + 0.5), scale) for axis, each in stretches.items()}
    return _copying(alike, antialias)


def _cropped(axes: Ints, stretches: dict[int, Stretch], roi: Value | None) -> dict[int, Stretch]:
    if roi is None:
        raise ShapeError("tf_crop_and_resize needs a region of interest")
    bounds = [ops.cast(roi, FLOAT32)[i] for i in ops.known_indices(roi, 0)]
    regions = zip(axes, *begins_and_ends("roi", bounds, len(axes)), strict=True)
    return {axis: replace(stretches[axis], start=start, end=end) for axis, start, end in regions if axis in stretches}


def _coordinates(stretches: dict[int, Stretch], transformation: Transformation) -> dict[int, Value]:
    formula = COORDINATES[transformation]
    return {axis: formula(ops.cell_numbers(ops.cast(each.new, INT64)), each) for axis, each in stretches.items()}


def _sample(
    x: Value,
    stretches: dict[int, Stretch],
    places: dict[int, Value],
    interpolation: Interpolation,
    antialias: bool = False,
    keeps_cells: bool = False,
) -> Value:
    if not places:
        return x
    if interpolation.method == "nearest" or is_float(x.dtype):
        widths = {axis: ops.maximum(1 / each.scale, 1) for axis, each in stretches.items()} if antialias else None
        return ops.resize(x, places, interpolation, widths, keeps_cells)
    if interpolation.method == "linear" and not antialias:
        for axes in _IMAGE_AXES.get(x.rank, ()):
            if all(ops.known(each.scale == 1) for axis, each in stretches.items() if axis not in axes):
                if keeps_cells:
                    places = {axis: not_vanishing(at, ops.length(x, axis)) for axis, at in places.items()}
                return bilinear(x, places, axes, fixed_point=axes == (1, 2) and x.dtype.itemsize == 1)
    raise Unsupported(
        f"{'antialiased ' * antialias}{interpolation} resizing of {x.type} is not supported",
        "ONNX does not specify the rounding. Integers are resized as nearest, or as linear over an image's two axes.",
    )
