"""One description of a sliding window, for convolution, its transpose and pooling at any rank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Protocol, TypeAlias, overload

import numpy as np

from ngcore.ir.axes import SPATIAL_ROLES, Role
from ngcore.ir.constraints import falls_short, larger
from ngcore.ir.lengths import Length
from ngcore.ops.slicing import pad_array
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_within
from ngcore.support.records import value_record

Pads: TypeAlias = tuple[int, int]


class PaddingRule(Protocol):
    """Padding that depends on the axis's length. Rules are value records, so that nodes compare equal."""

    def __call__(self, length: int, extent: int, stride: int) -> Pads: ...

    def room(self, extent: int, stride: int) -> int:
        """The fixed amount of padding that leaves as many windows, at every length."""


Padding: TypeAlias = Pads | PaddingRule


def same_total(length: int, extent: int, stride: int) -> int:
    """The padding, possibly negative, that leaves exactly ceil(length / stride) windows."""
    return (-(-length // stride) - 1) * stride + extent - length


@value_record
class Same:
    """Pad for ceil(length / stride) windows, evenly, and never by a negative amount."""

    odd_cell_first: bool = False

    def __call__(self, length: Any, extent: int, stride: int) -> Pads:
        """A plan may also ask for a length that is still free."""
        total: Any = larger(same_total(length, extent, stride), 0)
        before = (total + self.odd_cell_first) // 2
        return before, total - before

    def room(self, extent: int, stride: int) -> int:
        return extent - 1

    def __repr__(self) -> str:
        return "same_lower" if self.odd_cell_first else "same"


@value_record
class RoundUp:
    """Pad as stated, then add a last window that overhangs, unless it would start beyond the input."""

    before: int = 0
    after: int = 0

    def __call__(self, length: int, extent: int, stride: int) -> Pads:
        steps = (length + self.room(extent, stride) - extent) // stride
        return self.before, steps * stride + extent - length - self.before

    def room(self, extent: int, stride: int) -> int:
        return self.before + max(min(self.after + stride, extent), self.after) - 1

    def __repr__(self) -> str:
        return f"round_up({self.before}, {self.after})"


@value_record
class Window:
    """For each axis: the cells in a window, the step between windows and between cells, and the padding."""

    size: Ints
    stride: Ints
    dilation: Ints
    padding: tuple[Padding, ...]

    def __post_init__(self) -> None:
        for name in ("stride", "dilation", "padding"):
            if len(getattr(self, name)) != len(self.size):
                raise ShapeError(f"a window of size {list(self.size)} cannot have {name} {list(getattr(self, name))}")
        for name in ("size", "stride", "dilation"):
            if min(getattr(self, name), default=1) < 1:
                raise ShapeError(f"a window's {name} must be positive, not {list(getattr(self, name))}")

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def extent(self) -> Ints:
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilation, strict=True))

    def pads_on(self, axis: int, length: int) -> Pads:
        padding = self.padding[axis]
        return padding(length, self.extent[axis], self.stride[axis]) if callable(padding) else padding

    def pads(self, lengths: Sequence[int]) -> list[Pads]:
        return [self.pads_on(axis, length) for axis, length in enumerate(lengths)]

    @overload
    def count_on(self, axis: int, length: int) -> int: ...
    @overload
    def count_on(self, axis: int, length: Length) -> Length: ...
    def count_on(self, axis: int, length: Length) -> Length:
        """How many windows fit on an axis of this length. Only an empty axis may have none."""
        pads = self.pads_on(axis, length) if isinstance(length, int) else self.padding[axis]
        extent, stride = self.extent[axis], self.stride[axis]
        count = (length + (pads.room(extent, stride) if callable(pads) else sum(pads)) - extent) // stride + 1
        if falls_short(count, int(length != 0)):
            shown = pads if callable(pads) else list(pads)
            raise ShapeError(
                f"a window that spans {extent} elements does not fit {length} elements with padding {shown}"
            )
        return count

    def counts(self, lengths: Sequence[Length]) -> list[Length]:
        return [self.count_on(axis, length) for axis, length in enumerate(lengths)]

    def select(self, axes: Sequence[int]) -> Window:
        """The window on only these of its axes, in this order."""
        return replace(self, **{name: tuple(entries[i] for i in axes) for name, entries in vars(self).items()})

    def slide(self, x: Array, axes: Sequence[int], fill: Any) -> Array:
        """A view of every window: `axes` come to count the windows, and new last axes their cells."""
        counts = {axis: self.count_on(i, x.shape[axis]) for i, axis in enumerate(axes)}
        if 0 in counts.values():
            return np.empty([*(counts.get(axis, size) for axis, size in enumerate(x.shape)), *self.size], x.dtype)
        widths = dict(zip(axes, self.pads([x.shape[axis] for axis in axes]), strict=True))
        padded = pad_array(x, [widths.get(axis, (0, 0)) for axis in range(x.ndim)], fill)
        view: Array = np.lib.stride_tricks.sliding_window_view(padded, self.extent, tuple(axes))
        strides = dict(zip(axes, self.stride, strict=True))
        steps = [strides.get(axis, 1) for axis in range(x.ndim)] + list(self.dilation)
        windows = view[tuple(slice(None, None, step) for step in steps)]
        # Its readers copy it, or at the least go through it.
        require_within("memory", "the elements of all its windows need", windows.nbytes)
        return windows

    def __str__(self) -> str:
        def brief(entries: Sequence[object]) -> str:
            return str(entries[0]) if len(set(entries)) == 1 else "x".join(map(str, entries))

        pads = [each if callable(each) or each[0] != each[1] else each[0] for each in self.padding]
        optional = (("stride", self.stride, 1), ("dilation", self.dilation, 1), ("pad", pads, 0))
        stated = [f"{name}={brief(entries)}" for name, entries, default in optional if set(entries) - {default}]
        return ", ".join([f"size={'x'.join(map(str, self.size))}", *stated])


def window(
    size: Sequence[int],
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    padding: int | PaddingRule | Sequence[int | Padding] = 0,
) -> Window:
    """A window from short forms: one number or rule serves every axis, and one number both ends of an axis."""

    def per_axis(given: Any) -> list[Any]:
        return list(given) if isinstance(given, Sequence) else [given] * len(size)

    def both_ends(given: Any) -> Padding:
        if callable(given):
            rule: PaddingRule = given
            return rule
        before, after = given if isinstance(given, Sequence) else (given, given)
        return int(before), int(after)

    sizes, strides, dilations = (tuple(map(int, per_axis(given))) for given in (size, stride, dilation))
    return Window(sizes, strides, dilations, tuple(map(both_ends, per_axis(padding))))


@value_record
class Layout:
    """Where a tensor has its batch, channel and spatial axes.

    A filter's output channels take the place of the batch, and its input channels that of the channels.
    """

    batch: int
    channel: int
    spatial: Ints

    @staticmethod
    @cache
    def channels_first(rank: int) -> Layout:
        """NCHW, or OIHW for a filter, at any rank."""
        return Layout(0, 1, tuple(range(2, rank)))

    @staticmethod
    @cache
    def channels_last(rank: int) -> Layout:
        """NHWC, or OHWI for a filter, at any rank."""
        return Layout(0, rank - 1, tuple(range(1, rank - 1)))

    @staticmethod
    def parse(letters: str) -> Layout:
        """From letters such as "NHWC" or "HWIO"."""
        plain = letters.replace("O", "N").replace("I", "C")
        if plain.count("N") != 1 or plain.count("C") != 1 or set(plain) - set("NCDHW"):
            raise ShapeError(f"{letters!r} is not a layout such as NHWC or NCHW")
        return Layout(plain.index("N"), plain.index("C"), tuple(i for i, c in enumerate(plain) if c not in "NC"))

    @property
    def order(self) -> Ints:
        """The transpose that puts the batch first and the channels last."""
        return (self.batch, *self.spatial, self.channel)

    @property
    @cache  # noqa: B019 - there are few layouts
    def roles(self) -> tuple[Role, ...]:
        """The role of each position."""
        spatial = [*[Role.NONE] * len(self.spatial), *SPATIAL_ROLES][-len(self.spatial) :] if self.spatial else []
        by_position = dict(zip(self.order, [Role.BATCH, *spatial, Role.CHANNEL], strict=True))
        return tuple(by_position[i] for i in sorted(by_position))

    def __repr__(self) -> str:
        return "".join(role.value or "_" for role in self.roles)
