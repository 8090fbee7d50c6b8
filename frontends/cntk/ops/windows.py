"""CNTK's windows: its per-axis attributes and its two rules for padding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ngcore.ir.lengths import Length
from ngcore.ops import Padding, Pads, Window
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError

_Entry = TypeVar("_Entry")


def _steps(room: int, stride: int, round_up: bool) -> int:
    return -(-room // stride) if round_up else room // stride


@dataclass(frozen=True)
class Centred:
    """Automatic padding: the windows' centres are spread evenly about the middle of the input.

    That is not TensorFlow's SAME, and with a stride longer than the window the padding in front can be negative.
    """

    round_up: bool = False

    def __call__(self, length: int, extent: int, stride: int) -> Pads:
        span = _steps(length - 1, stride, self.round_up) * stride
        # Rounding up can leave a negative number of spare cells, which C++ halves towards zero.
        before = (extent - 1) // 2 - math.trunc((length - 1 - span) / 2)
        return before, max(span + extent - length - before, 0)

    def room(self, extent: int, stride: int) -> int:
        return extent - 1 + (stride - 1) * self.round_up

    def __repr__(self) -> str:
        return "centred_round_up" if self.round_up else "centred"


@dataclass(frozen=True)
class Overhanging:
    """`ceilOutDim`: a last window takes whatever cells are left, even if it then starts beyond the input."""

    before: int = 0
    after: int = 0

    def __call__(self, length: int, extent: int, stride: int) -> Pads:
        span = max(_steps(length + self.before + self.after - extent, stride, round_up=True), 0) * stride
        overhang = span + extent - length - self.before
        # A window larger than the input is an error, not an overhang.
        return self.before, overhang if span else self.after

    def room(self, extent: int, stride: int) -> int:
        return self.before + self.after + stride - 1

    def __repr__(self) -> str:
        return f"overhanging({self.before}, {self.after})"


def per_axis(given: Sequence[_Entry], covered: int, rank: int, default: _Entry) -> list[_Entry]:
    """An attribute for each of `rank` axes, of which the window was stated for the last `covered`.

    A short list repeats its first entry over those, and the axes before them get `default`.
    """
    if not 0 < len(given) <= rank:
        raise ShapeError(f"the attribute {list(given)} does not fit {rank} static axes")
    entries = [given[0]] * (covered - len(given)) + list(given)
    return [default] * (rank - len(entries)) + entries


def paddings(
    automatic: Ints, before: Ints, after: Ints, covered: int, rank: int, round_up: bool = False
) -> list[Padding]:
    """From `autoPadding`, `lowerPad` and `upperPad`. The first is a list, and so still in the file's order."""
    columns = (per_axis(given, covered, rank, 0) for given in (automatic[::-1], before, after))
    return [
        Centred(round_up) if auto else Overhanging(low, high) if round_up else (low, high)
        for auto, low, high in zip(*columns, strict=True)
    ]


def settled(window: Window, lengths: Sequence[Length]) -> Window:
    """The same window with numbers for its rules, wherever a free length has no say in them."""

    def padding(axis: int, length: Length) -> Padding:
        if isinstance(length, int):
            return window.pads_on(axis, length)
        return window.pads_on(axis, window.extent[axis]) if window.stride[axis] == 1 else window.padding[axis]

    return replace(window, padding=tuple(padding(axis, length) for axis, length in enumerate(lengths)))


def without_first_axis(window: Window) -> Window:
    return window.select(range(1, window.rank))
