"""What the calls for convolutions and for pools share."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from ngcore import ops
from ngcore.ir.assumptions import estimate, pinned
from ngcore.ir.lengths import Length
from ngcore.kernels import Geometry, Lengths
from ngcore.ops.windows import RoundUp, Same
from ngcore.runtime.native.views import View

KERNEL_RANKS = (1, 2, 3)
ONE_CELL = ops.window([1])


def in_rows_of(width: Length) -> Callable[[View], bool]:
    return lambda view: view.pitch(width) is not None


def geometry(batch: Length, source: Lengths, window: ops.Window) -> Geometry:
    before = tuple([front for front, _ in paddings(source, window)])
    return Geometry(batch, source, tuple(window.counts(source)), window.size, window.stride, window.dilation, before)


def paddings(source: Lengths, window: ops.Window) -> list[tuple[int, int]]:
    """They may be expressions. The rules that are particular to a framework take only integers."""
    pairs = zip(source, window.padding, strict=True)
    return window.pads([cast(int, n) if isinstance(rule, tuple | Same | RoundUp) else pinned(n) for n, rule in pairs])


def describe(geometry: Geometry, window: ops.Window) -> str:
    """The window with the padding that its cells really reach, however its framework put it."""
    fronts, sources, targets = (map(estimate, each) for each in (geometry.before, geometry.source, geometry.target))
    reach = zip(fronts, sources, targets, window.stride, window.extent, strict=True)
    pads = [(front, max((m - 1) * stride + extent - front - n, 0)) for front, n, m, stride, extent in reach]
    return str(ops.window(window.size, window.stride, window.dilation, pads))
