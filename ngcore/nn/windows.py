"""Layers that slide a window. They find the spatial axes by role, in any order, and keep that order.

A `size` is one number for all spatial axes (or for the sequence, if there are none), or a mapping from axes to
numbers. `stride`, `dilation` and `padding` are as for `ngcore.convolution`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

from ngcore.ir.axes import Axis, Role
from ngcore.named import arithmetic, windows
from ngcore.named.structure import cast_axes
from ngcore.named.tensor import AxisKey, Tensor
from ngcore.named.variables import Initial
from ngcore.named.windows import SLIDING_ROLES, Padding, Steps
from ngcore.nn.functional import finished
from ngcore.nn.initializers import GLOROT
from ngcore.nn.layer import Layer, Transform
from ngcore.nn.roles import apart_from, channel_axes, one_output_axis, sliding_axes, weighted, with_channel
from ngcore.nn.settings import require_count
from ngcore.support.errors import Error, ShapeError


def _window_sizes(x: Tensor, size: Steps) -> Mapping[AxisKey, int]:
    sizes: Mapping[AxisKey, int] = size if isinstance(size, Mapping) else dict.fromkeys(sliding_axes(x), size)
    if not all(isinstance(count, int | np.integer) and count > 0 for count in sizes.values()):
        raise Error(f"a window's size is a positive integer, or a mapping from axes to those, not {size!r}")
    return sizes


class _Filtering(Layer):
    def __init__(
        self,
        output: int | Axis,
        size: Steps,
        *,
        stride: Steps = 1,
        dilation: Steps = 1,
        padding: Padding = "valid",
        groups: int = 1,
        activation: Transform | None = None,
        init: Initial = GLOROT,
        bias_init: Initial | None = 0.0,
        name: str = "",
    ) -> None:
        super().__init__(name)
        require_count(1, groups=groups)
        self._output, self._size, self._groups = output, size, int(groups)
        self._window = {"stride": stride, "dilation": dilation, "padding": padding}
        self._activation, self._init, self._bias_init = activation, init, bias_init

    def _filter(self, x: Tensor, transposed: bool) -> Tensor:
        x = with_channel(x)
        (channel,) = weighted([x.axis(Role.CHANNEL)])
        cells = [x.axis(key).resized(int(count)) for key, count in _window_sizes(x, self._size).items()]
        if strays := [axis.name for axis in cells if axis.role not in SLIDING_ROLES]:
            raise ShapeError(f"a filter cannot slide along {strays}", "It needs a spatial or a sequence axis.")
        output = one_output_axis(self._output, x, [channel])
        output = Axis(output.name, Role.CHANNEL, output.length)
        (maps,) = apart_from([output], x.axes)
        # The filter spans one group of the channels that it reads, which a transpose writes.
        some_channels, some_maps = self._per_group(channel), self._per_group(maps)
        axes = [*cells, channel, some_maps] if transposed else [*cells, some_channels, maps]
        slide: Callable[..., Tensor] = windows.convolution_transpose if transposed else windows.convolution
        y = slide(x, self.variable("weights", self._init, axes, x.dtype), groups=self._groups, **self._window)
        y = cast_axes(y, [output if axis.role is Role.CHANNEL else axis for axis in y.axes])
        bias = None if self._bias_init is None else self.variable("bias", self._bias_init, [output], x.dtype)
        return finished(y, bias, self._activation)

    def _per_group(self, axis: Axis) -> Axis:
        assert isinstance(axis.length, int)
        if axis.length % self._groups:
            raise ShapeError(f"axis {axis} cannot be split into {self._groups} groups")
        return axis.resized(axis.length // self._groups)


class Convolution(_Filtering):
    """Filters of `size` that give `output` channels, then a bias unless `bias_init` is None, then the activation."""

    def forward(self, x: Tensor) -> Tensor:
        return self._filter(x, transposed=False)


class Deconvolution(_Filtering):
    """A transposed `Convolution`: the stride enlarges the image, and padding crops it. "same" gives length × stride."""

    def forward(self, x: Tensor) -> Tensor:
        return self._filter(x, transposed=True)


class Pooling(Layer):
    """The maximum or the average of each window. The stride defaults to the size.

    Without a `size` the window is the whole image, and the spatial axes are dropped.
    """

    def __init__(
        self,
        size: Steps | None = None,
        kind: Literal["max", "average"] = "max",
        *,
        stride: Steps | None = None,
        padding: Padding = "valid",
        name: str = "",
    ) -> None:
        super().__init__(name)
        if kind not in ("max", "average"):
            raise Error(f"pooling is 'max' or 'average', not {kind!r}")
        if size is None and (stride, padding) != (None, "valid"):
            raise Error("pooling with a stride or padding needs a size")
        self._size, self._is_max, self._stride, self._padding = size, kind == "max", stride, padding

    def forward(self, x: Tensor) -> Tensor:
        # Unlike a filter, a pool need not know which of the other axes are channels.
        x = x if channel_axes(x) else with_channel(x)
        if self._size is None:
            return (arithmetic.max if self._is_max else arithmetic.mean)(x, sliding_axes(x))
        pool = windows.max_pool if self._is_max else windows.average_pool
        return pool(x, _window_sizes(x, self._size), stride=self._stride, padding=self._padding)
