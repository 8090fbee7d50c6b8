"""Layers that arrange other layers, or the axes between them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ir.lengths import Length
from ngcore.named.structure import axes_with_order, concatenate
from ngcore.named.tensor import AxisKey, Tensor, check_has_axes, relabelled
from ngcore.nn.layer import Layer, Transform, checked_step
from ngcore.nn.roles import Output, channel_axes, default_output, feature_axes, output_axes
from ngcore.support.errors import Error, ShapeError


class Sequential(Layer):
    """Layers or functions, one after another."""

    def __init__(self, *layers: Transform, name: str = "") -> None:
        super().__init__(name)
        self.layers = tuple(map(checked_step, layers))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x


class Residual(Sequential):
    """The input plus the layers' output. Where they change its axes, a `shortcut` must do so too."""

    def __init__(self, *layers: Transform, shortcut: Transform | None = None, name: str = "") -> None:
        super().__init__(*layers, name=name)
        self._shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        y = super().forward(x)
        skipped = x if self._shortcut is None else checked_step(self._shortcut)(x)
        check_has_axes(y.axes, skipped, "the shortcut")
        # The layers may have added a missing channel axis, of length 1.
        check_has_axes([*skipped.axes, *(axis for axis in y.axes if axis.length == 1)], y, "the layers' result")
        return skipped + y


class Parallel(Layer):
    """Branches on one input, whose results `join`.

    In a "sum" a branch may lack some axes of the widest, and is repeated along them. "concatenate" joins
    `along` an axis, by default the channels.
    """

    def __init__(
        self,
        *layers: Transform,
        join: Literal["concatenate", "sum"] = "concatenate",
        along: AxisKey | None = None,
        name: str = "",
    ) -> None:
        super().__init__(name)
        if not layers:
            raise Error("Parallel needs at least one branch")
        if join not in ("concatenate", "sum"):
            raise Error(f"branches are joined by 'concatenate' or 'sum', not {join!r}")
        if join == "sum" and along is not None:
            raise Error("a sum of branches is not `along` an axis")
        self.layers, self._join, self._along = tuple(map(checked_step, layers)), join, along

    def forward(self, x: Tensor) -> Tensor:
        results = [layer(x) for layer in self.layers]
        if self._join == "concatenate":
            for y in results:
                if {axis.name for axis in y.axes} != {axis.name for axis in results[0].axes}:
                    raise ShapeError(f"two branches have the axes {list(results[0].axes)} and {list(y.axes)}")
            axes = channel_axes(results[0], self._along)
            if len(axes) != 1:
                raise ShapeError(
                    f"{list(results[0].axes)} has no single channel axis", "Say which axis to join `along`."
                )
            return concatenate(results, axes[0])
        widest = max(results, key=lambda y: len(y.axes))
        for y in results:
            check_has_axes(widest.axes, y, "a branch")
        return axes_with_order(sum(results[1:], results[0]), widest.axes)


class Reshape(Layer):
    """Put `output` in the place of all axes but the batch and the sequence, reading them in the input's order.

    One of its axes may have no length, and takes what is left. By default the features become one channel axis.
    """

    def __init__(self, output: Output | None = None, *, name: str = "") -> None:
        super().__init__(name)
        self._output = output

    def forward(self, x: Tensor) -> Tensor:
        features = feature_axes(x)
        kept = [axis for axis in x.axes if axis not in features]
        outputs = output_axes(default_output(x, features) if self._output is None else self._output, x, features)
        sizes = [axis.length if isinstance(axis.length, int) else -1 for axis in outputs]
        flat = ops.merge_axes(axes_with_order(x, [*kept, *features]).value, len(kept), len(x.axes))
        if not _fills(sizes, flat.shape[-1]):
            raise ShapeError(f"the axes {features} cannot be reshaped to {outputs}")
        return Tensor(relabelled(ops.split_axis(flat, -1, sizes), [*kept, *outputs]))


def _fills(sizes: Sequence[int], total: Length) -> bool:
    """Whether `total` elements may have these lengths, of which -1 is open."""
    fixed, open_count = math.prod(size for size in sizes if size != -1), sizes.count(-1)
    if not open_count:
        return not differ(fixed, total)
    return open_count == 1 and fixed > 0 and not (isinstance(total, int) and total % fixed)
