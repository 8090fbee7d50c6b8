"""What a layer reads off its input's axes, and the axes that it gives its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ngcore.ir.axes import SPATIAL_ROLES, Axis, Role
from ngcore.named.scopes import unused_name
from ngcore.named.structure import expand_dims
from ngcore.named.tensor import AxisKeys, Tensor, places
from ngcore.support.errors import Error, ShapeError

# A size, an axis, or several axes.
Output: TypeAlias = int | Axis | Sequence[Axis]


def with_role(x: Tensor, *roles: Role) -> list[Axis]:
    return [axis for axis in x.axes if axis.role in roles]


def feature_axes(x: Tensor, chosen: AxisKeys | None = None) -> list[Axis]:
    """The `chosen` axes, or those that make up one sample at one step: all but the batch and the sequence."""
    if chosen is not None:
        return [x.axes[i] for i in places(x, chosen)]
    return [axis for axis in x.axes if axis.role not in (Role.BATCH, Role.SEQUENCE)]


def channel_axes(x: Tensor, chosen: AxisKeys | None = None) -> list[Axis]:
    """The `chosen` axes, or the channel axis, or else the features that are not spatial."""
    if chosen is not None:
        return feature_axes(x, chosen)
    return with_role(x, Role.CHANNEL) or with_role(x, Role.NONE)


def sliding_axes(x: Tensor) -> list[Axis]:
    """Where a window slides by default: depth, height and width in that order, or else the sequence."""
    found = [axis for role in SPATIAL_ROLES for axis in with_role(x, role)] or with_role(x, Role.SEQUENCE)
    if not found:
        raise ShapeError(
            f"{list(x.axes)} has no axis for a window to slide along",
            "Give an axis the role DEPTH, HEIGHT, WIDTH or SEQUENCE.",
        )
    return found


def with_channel(x: Tensor) -> Tensor:
    """`x`, with a last axis of one channel if it has none."""
    if with_role(x, Role.CHANNEL):
        return x
    if unknown := with_role(x, Role.NONE):
        raise ShapeError(
            f"{list(x.axes)} has no channel axis, and {unknown} may be meant as one",
            "Give that axis the role CHANNEL, or BATCH.",
        )
    return expand_dims(x, Axis(_channel_name(x.axes), Role.CHANNEL, 1), -1)


def _channel_name(taken: Sequence[Axis]) -> str:
    return unused_name(Role.CHANNEL.value, [axis.name for axis in taken], "_")


def weighted(axes: Sequence[Axis]) -> list[Axis]:
    """These axes, checked to be fit for a layer's weights."""
    if free := [axis for axis in axes if not isinstance(axis.length, int)]:
        raise ShapeError(
            f"the layer would need weights along {free}, whose length is not fixed",
            "Give the axis a length, or the role BATCH or SEQUENCE.",
        )
    return list(axes)


def default_output(x: Tensor, replaced: Sequence[Axis]) -> Axis:
    """The axis that a mere size gives: the channels, under the name that they had, so that branches line up."""
    kept = [axis for axis in x.axes if axis not in replaced]
    if any(axis.role is Role.CHANNEL for axis in kept):
        return Axis(replaced[0].name, replaced[0].role) if len(replaced) == 1 else Axis(_channel_name(kept))
    old = [axis for axis in replaced if axis.role is Role.CHANNEL] or replaced
    is_named = len(old) == 1 and old[0].role in (Role.CHANNEL, Role.NONE)
    return Axis(old[0].name if is_named else _channel_name(kept), Role.CHANNEL)


def output_axes(output: Output, x: Tensor, replaced: Sequence[Axis]) -> list[Axis]:
    """The axes that take the place of the `replaced` ones."""
    if isinstance(output, int | np.integer):
        if output < 1:
            raise Error(f"a layer's output size must be positive, not {output}")
        return [default_output(x, replaced).resized(int(output))]
    axes = list(output) if isinstance(output, Sequence) else [output]
    if not all(isinstance(axis, Axis) for axis in axes):
        raise Error(f"a layer's output is a size, an axis or a list of axes, not {output!r}")
    kept = [axis.name for axis in x.axes if axis not in replaced]
    if clashes := [axis for axis in axes if axis.name in kept]:
        raise ShapeError(f"the output's axes {clashes} are named like axes of {list(x.axes)} that the layer keeps")
    return axes


def one_output_axis(output: int | Axis, x: Tensor, replaced: Sequence[Axis]) -> Axis:
    axes = weighted(output_axes(output, x, replaced))
    if len(axes) != 1:
        raise Error(f"this layer's output is a size or one axis, not {output!r}")
    return axes[0]


def apart_from(axes: Sequence[Axis], inputs: Sequence[Axis]) -> list[Axis]:
    """Output axes as the weights have them: one that is named like an input becomes, say, "C_out"."""
    taken = {axis.name for axis in inputs}
    return [Axis(f"{axis.name}_out", axis.role, axis.length) if axis.name in taken else axis for axis in axes]
