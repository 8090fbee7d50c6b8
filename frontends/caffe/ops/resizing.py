"""The forks' layers that enlarge or shrink an image."""

from __future__ import annotations

from frontends.caffe.ops.base import as_indices, both_sides, images, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32
from ngcore.support.errors import Error

_SPATIAL = (2, 3)
_NEAREST = ops.Interpolation("nearest", grid=ops.Grid("asymmetric"))
_CORNER_TO_CORNER = ops.Interpolation("linear", grid=ops.Grid("align_corners"))


@translator("Interp")
def interp(
    x: Value,
    like: Value | None = None,
    /,
    *,
    height: int | None = None,
    width: int | None = None,
    zoom_factor: int | None = None,
    shrink_factor: int | None = None,
    pad_beg: int = 0,
    pad_end: int = 0,
) -> Value:
    """DeepLab's and PSPNet's bilinear resize. The factors apply to the gaps between cells, and the padding crops."""
    x, sizes = images(x), both_sides("size", None, height, width)
    factors = [factor for factor in (zoom_factor, shrink_factor) if factor is not None]
    if pad_beg > 0 or pad_end > 0 or min([*factors, *(sizes or ())], default=1) < 1:
        raise Error("its sizes and factors must be positive, and its padding must not be")
    # The forks and OpenCV disagree on which of them would win.
    if bool(factors) + bool(sizes) + (like is not None) != 1:
        raise Error("it takes just one of a height and width, factors, or a second bottom")
    coordinates = {}
    for side, axis in enumerate(_SPATIAL):
        x = ops.slice_axis(x, axis, -pad_beg, pad_end or ops.END) if pad_beg or pad_end else x
        old = ops.length(x, axis)
        new = (old - 1) // (shrink_factor or 1) * (zoom_factor or 1) + 1
        new = sizes[side] if sizes else new if like is None else ops.length(images(like), axis)
        step = ops.cast(old - 1, FLOAT32) / ops.maximum(ops.cast(new - 1, FLOAT32), 1)
        coordinates[axis] = ops.cell_numbers(new) * step
    return ops.resize(x, coordinates, _CORNER_TO_CORNER)


@translator("Upsample")
def upsample(
    x: Value,
    places: Value | None = None,
    /,
    *,
    scale: int | None = None,
    scale_h: int | None = None,
    scale_w: int | None = None,
    pad_out_h: bool = False,
    pad_out_w: bool = False,
    upsample_h: int | None = None,
    upsample_w: int | None = None,
) -> Value:
    """Two forks use this name. YOLO's repeats each cell, and SegNet's puts it where a max pool had found it."""
    x, scales = images(x), both_sides("scale", scale, scale_h, scale_w)
    stated = both_sides("size", None, upsample_h, upsample_w)
    if min([*(scales or ()), *(stated or ())], default=1) < 1:
        raise Error("its scale and size must be positive")
    if places is None:
        if not scales or stated or pad_out_h or pad_out_w:
            raise Error("with one bottom, it takes a scale and nothing else")
        factors = zip(_SPATIAL, scales, strict=True)
        return ops.resize(x, {axis: ops.cell_numbers(ops.length(x, axis) * n) / n for axis, n in factors}, _NEAREST)
    sides = zip(_SPATIAL, scales or (2, 2), (pad_out_h, pad_out_w), strict=True)
    return _unpooled(x, places, [*(stated or (ops.length(x, axis) * n - int(short) for axis, n, short in sides))])


def _unpooled(x: Value, places: Value, sides: list[ops.Size]) -> Value:
    x, places = ops.of_one_shape([x, places])
    rows, area = ops.as_matrix(x, 2), ops.product(sides)
    indices = ops.indices_with(rows, as_indices(ops.as_matrix(places, 2), area, "places"), 1)
    spread = ops.scatter(ops.full([ops.length(rows, 0), area], 0, x.dtype), indices, rows)
    return ops.reshape(spread, [*ops.lengths(x)[:2], *sides])
