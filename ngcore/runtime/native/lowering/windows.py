"""What the calls for convolutions and for pools share."""

from __future__ import annotations

from collections.abc import Callable

from ngcore import ops
from ngcore.kernels import Geometry
from ngcore.runtime.native.views import View
from ngcore.support.dtypes import Ints

KERNEL_RANKS = (1, 2, 3)


def in_rows_of(width: int) -> Callable[[View], bool]:
    return lambda view: view.pitch(width) is not None


def geometry(batch: int, source: Ints, window: ops.Window) -> Geometry:
    target = tuple(window.count_on(axis, size) for axis, size in enumerate(source))
    before = tuple(front for front, _ in window.pads(source))
    return Geometry(batch, source, target, window.size, window.stride, window.dilation, before)


def describe(geometry: Geometry, window: ops.Window) -> str:
    """The window with the padding that its cells really reach, however its framework put it."""
    reach = zip(geometry.before, geometry.source, geometry.target, window.stride, window.extent, strict=True)
    pads = [(front, max((m - 1) * stride + extent - front - n, 0)) for front, n, m, stride, extent in reach]
    return str(ops.window(window.size, window.stride, window.dilation, pads))
