"""Layers that make one tensor of several.

Up to Keras 3.3 a step is kept only if every input keeps it. From 3.4 on, it is kept if any does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Literal, TypeAlias

from frontends.keras.config.layers import Layer
from frontends.keras.config.releases import Release
from frontends.keras.ops.calls import Call, Tensor, masks_of, tensors_in
from frontends.keras.ops.normalization import unit_length
from frontends.keras.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, Ints
from ngcore.support.errors import ShapeError, Unsupported

Masks: TypeAlias = Sequence[Value | None]

_ANY_KEEPS = (3, 4)
_COMBINED: dict[str, Callable[[Value, Value], Value]] = {
    "Add": ops.add,
    "Average": ops.add,
    "Subtract": ops.subtract,
    "Multiply": ops.multiply,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
}
_OLD_MODES = {"sum": "Add", "ave": "Average", "mul": "Multiply", "max": "Maximum"}


def _listed(inputs: Any) -> list[Any]:
    return list(inputs) if isinstance(inputs, list | tuple) else [inputs]


def _aligned(inputs: Any) -> list[Value]:
    """An input of a lower rank gets its new axes after the batch."""
    rank = max(x.rank for x in _listed(inputs))
    return [ops.expand_dims(x, range(1, 1 + rank - x.rank)) for x in _listed(inputs)]


def _combined(kind: str, inputs: Sequence[Value]) -> Value:
    if kind == "Subtract" and len(inputs) != 2:
        raise ShapeError(f"it takes 2 inputs, not {len(inputs)}")
    total = reduce(_COMBINED[kind], inputs)
    return total / len(inputs) if kind == "Average" else total


def _merged_mask(call: Call) -> Tensor | None:
    masks, any_keeps = tensors_in(masks_of(call.first)), call.layer.release.version >= _ANY_KEEPS
    if not masks or (any_keeps and len(masks) < len(tensors_in(call.first))):
        return None
    return masks[0] if len(set(masks)) == 1 else call.step("Merge.mask", masks, any_keeps=any_keeps)


@translator("Merge.mask")
def merge_masks(masks: list[Value], *, any_keeps: bool) -> Value:
    return reduce(ops.bitwise_or if any_keeps else ops.bitwise_and, masks)


@translator(*_COMBINED, mask=_merged_mask)
def merge(inputs: Any, *, layer: Layer) -> Value:
    return _combined(layer.class_name, _aligned(inputs))


@translator("Multiply", "Maximum", "Minimum", since=304, mask=_merged_mask)
def merge_unmasked(inputs: Any, *, inputs_mask: Masks = (), layer: Layer) -> Value:
    """A masked step of one input leaves the result to the others."""
    xs = _aligned(inputs)
    if not inputs_mask:
        return _combined(layer.class_name, xs)
    # An input that gains an axis is a new tensor, without its mask.
    masks = [
        None if mask is None or x.rank != given.rank else mask[..., None]
        for x, given, mask in zip(xs, _listed(inputs), _listed(inputs_mask), strict=True)
    ]
    if layer.class_name == "Multiply":
        y = _combined("Multiply", [x if m is None else ops.where(m, x, 1) for x, m in zip(xs, masks, strict=True)])
        present = [mask for mask in masks if mask is not None]
        zeroes = len(present) == len(masks) and layer.release.version >= (3, 16)
        return ops.where(reduce(ops.bitwise_or, present), y, 0) if zeroes else y
    y, kept = xs[0], masks[0]
    for x, mask in zip(xs[1:], masks[1:], strict=True):
        x = x if mask is None else ops.where(mask, x, y)
        y = _COMBINED[layer.class_name](y if kept is None else ops.where(kept, y, x), x)
        kept = None if kept is None or mask is None else kept | mask
    return y


def _concatenated_mask(call: Call) -> Tensor | None:
    if not tensors_in(masks := masks_of(call.first)):
        return None
    axis = call.layer.config.get("axis", call.layer.config.get("concat_axis"))
    return call.step("Concatenate.mask", call.first, masks, axis=axis)


@translator("Concatenate.mask")
def concatenate_masks(inputs: Any, masks: Any, *, axis: int = -1, release: Release) -> Value:
    any_keeps = release.version >= _ANY_KEEPS

    def by_step(x: Value, mask: Value | None) -> Value:
        if mask is None:
            return ops.full(ops.lengths(x)[:-1], True, BOOL)
        return mask if mask.rank < x.rank else (ops.max if any_keeps else ops.min)(mask, -1)

    steps = list(map(by_step, _listed(inputs), _listed(masks)))
    if (axis := position(axis, steps[0].rank + 1)) < steps[0].rank:
        return ops.concatenate(steps, axis)
    return merge_masks(steps, any_keeps=any_keeps)


@translator("Concatenate", mask=_concatenated_mask)
def concatenate(inputs: Any, *, axis: int = -1) -> Value:
    return ops.concatenate(_listed(inputs), axis)


@translator("Dot")
def dot(inputs: list[Value], *, axes: Ints, normalize: bool = False, release: Release) -> Value:
    """For each item, the sum over one axis of each input. The other axes of the first come before the second's."""
    x, y = inputs
    a, b = position(axes[0], x.rank), position(axes[-1], y.rank)
    if 0 in (a, b):
        raise ShapeError("it cannot sum over the batch")
    if normalize:
        x, y = unit_length(x, (a,)), unit_length(y, (b,))
    x = ops.with_length(x, a, ops.length(y, b), "the summed axes have the lengths {} and {}")
    if max(x.rank, y.rank) > 3 and release.version < (2, 2, 5):
        if x.rank != y.rank or release.backend != "tensorflow":
            raise Unsupported(f"{release} has no settled meaning for inputs of the ranks {x.rank} and {y.rank}")
        # These releases take all but the last two axes for the batch.
        return ops.matmul(
            x if a == x.rank - 1 else ops.swapaxes(x, -1, -2), y if b < y.rank - 1 else ops.swapaxes(y, -1, -2)
        )
    left, right = (
        [0, *("sum" if i == n else (side, i) for i in range(1, z.rank))] for side, z, n in (("x", x, a), ("y", y, b))
    )
    result = ops.contract([(x, left), (y, right)], [label for label in (*left, *right[1:]) if label != "sum"])
    return result[:, None] if result.rank == 1 else result


def _old_merge_mask(call: Call) -> Tensor | None:
    mode = call.layer.config.get("mode")
    return None if mode in ("dot", "cos") else (_concatenated_mask if mode == "concat" else _merged_mask)(call)


@translator(
    "Merge",
    mask=_old_merge_mask,
    ignore=["layers", "mode_type", "output_shape", "output_shape_type", "output_mask_type", "arguments"],
)
def old_merge(
    inputs: list[Value],
    *,
    mode: Literal["sum", "ave", "mul", "max", "concat", "dot", "cos"],
    concat_axis: int = -1,
    dot_axes: Ints = (-1,),
    release: Release,
) -> Value:
    """Keras 1's one layer for all of these."""
    if mode in _OLD_MODES:
        return _combined(_OLD_MODES[mode], inputs)
    if mode == "concat":
        return ops.concatenate(inputs, concat_axis)
    x, y = inputs
    product = dot(inputs, axes=dot_axes, release=release)
    if mode == "dot":
        return product
    xx, yy = (dot(pair, axes=dot_axes, release=release) for pair in ([x, x], [y, y]))
    return (product / ops.maximum(ops.sqrt(xx * yy), 1e-7))[:, None]
