"""A window's padding in ONNX's terms, also where it depends on a length that is free."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ir.matching import scalar
from ngcore.ops import Pads, Window
from ngcore.ops.entries import entries, entry
from ngcore.ops.shapes import TRANSPOSE
from ngcore.ops.slicing import PAD
from ngcore.support.errors import ShapeError

Amounts = tuple[ops.Size, ops.Size]


def _settling(window: Window, axis: int) -> int:
    """A length from which on a rule repeats itself with every stride: it only looks at what is left over."""
    return window.extent[axis] + 2 * window.stride[axis]


def _table(window: Window, axis: int) -> dict[int, Pads]:
    """The padding for each length that the window fits, up to one stride beyond where the rule settles."""
    table = {}
    for length in range(1, _settling(window, axis) + window.stride[axis]):
        try:
            window.count_on(axis, length)
        except ShapeError:
            continue
        table[length] = window.pads_on(axis, length)
    return table


def _tables(x: Value, window: Window) -> list[dict[int, Pads]]:
    """For each spatial axis, the padding at the lengths that it may have."""
    return [
        {size: window.pads_on(axis, size)} if isinstance(size, int) else _table(window, axis)
        for axis, size in enumerate(x.shape[2:])
    ]


def amounts_on(window: Window, axis: int, length: ops.Size) -> Amounts:
    """The padding before and after: numbers where the length has no say, and otherwise looked up as the model runs."""
    padding = window.padding[axis]
    if not callable(padding):
        return padding
    if isinstance(length, int):
        return window.pads_on(axis, length)
    table, settled, stride = _table(window, axis), _settling(window, axis), window.stride[axis]
    row = ops.minimum(length, settled + (length - settled) % stride)
    if isinstance(left_over := entry(length) % stride, int):
        table = {size: pads for size, pads in table.items() if size % stride == left_over}

    def amount(side: int) -> ops.Size:
        if len(distinct := {pads[side] for pads in table.values()}) == 1:
            return distinct.pop()
        return ops.int_vector([table.get(n, (0, 0))[side] for n in range(settled + stride)])[row]

    return amount(0), amount(1)


def amounts(x: Value, window: Window, axes: Sequence[int]) -> list[Amounts]:
    return [amounts_on(window, place, ops.length(x, axis)) for place, axis in enumerate(axes)]


def padded(x: Value, widths: Sequence[Amounts], axes: Sequence[int], fill: ops.Operand) -> Value:
    if all(isinstance(width, int) and not width for pair in widths for width in pair):
        return x
    return ops.pad(x, [pair[0] for pair in widths], [pair[1] for pair in widths], fill=fill, axes=axes)


def _automatic(x: Value, window: Window) -> str | None:
    """The `auto_pad` that pads as the window does. Runtimes differ on dilated windows, and on those that skip cells."""
    if set(window.dilation) != {1} or any(step > size for step, size in zip(window.stride, window.size, strict=True)):
        return None
    tables = _tables(x, window)
    for name, same in (("SAME_UPPER", ops.Same()), ("SAME_LOWER", ops.Same(odd_cell_first=True))):
        rows = zip(tables, window.size, window.stride, strict=True)
        if all(pads == same(n, size, step) for table, size, step in rows for n, pads in table.items()):
            return name
    return None


def rounding_up(x: Value, window: Window) -> dict[str, Any] | None:
    """A max pool's attributes, if `ceil_mode` pads as the window does.

    Runtimes differ on a last window that starts beyond the input, so the lengths must never lead to one.
    """
    pads = []
    for axis, table in enumerate(_tables(x, window)):
        extent, stride = window.extent[axis], window.stride[axis]
        before, after = min(table.values(), default=(-1, -1))
        if not 0 <= min(before, after) <= max(before, after) < window.size[axis] or after + stride > extent:
            return None
        if any(own != (before, after + (extent - n - before - after) % stride) for n, own in table.items()):
            return None
        pads.append((before, after))
    return {"pads": pads_attribute(pads), "ceil_mode": 1}


def geometry(window: Window) -> dict[str, Any]:
    """The attributes for all but the padding."""
    optional = {"strides": window.stride, "dilations": window.dilation}
    return {"kernel_shape": window.size} | {name: each for name, each in optional.items() if set(each) != {1}}


def pads_attribute(pads: Sequence[Pads]) -> list[int] | None:
    return [pair[side] for side in (0, 1) for pair in pads] if any(map(any, pads)) else None


def stated_padding(x: Value, window: Window, is_pool: bool) -> dict[str, Any] | None:
    """The attributes that pad the channels-first `x`, if any can."""
    widths = amounts(x, window, range(2, x.rank))
    fixed = [(before, after) for before, after in widths if isinstance(before, int) and isinstance(after, int)]
    if len(fixed) < window.rank:
        return {"auto_pad": name} if (name := _automatic(x, window)) else None
    # Cells that no window reaches need not be cropped.
    for axis, (size, (before, after)) in enumerate(zip(x.shape[2:], fixed, strict=True)):
        if (
            after < 0
            and isinstance(size, int)
            and (size + before + after - window.extent[axis]) % window.stride[axis] - after < window.stride[axis]
        ):
            fixed[axis] = (before, 0)
    limits = zip(fixed, window.size, strict=True)
    if any(min(pair) < 0 or (is_pool and max(pair) >= size) for pair, size in limits):
        return None
    return {"pads": pads_attribute(fixed)}


def with_zeros_in_window(x: Value, window: Window) -> tuple[Value, Window]:
    """Take over a Pad that comes just before."""
    is_transposed = x.node.primitive is TRANSPOSE
    pad, order = (x.node.inputs[0].node, x.node.attributes["order"]) if is_transposed else (x.node, range(x.rank))
    if pad.primitive is not PAD or pad.attributes["mode"] != "constant" or scalar(pad.inputs[3]) != 0:
        return x, window
    added = dict(
        zip(map(order.index, pad.attributes["axes"]), zip(*map(entries, pad.inputs[1:3]), strict=True), strict=True)
    )
    if any(added.get(axis, (0, 0)) != (0, 0) for axis in (0, 1)):
        return x, window
    totals = []
    for axis, own in enumerate(amounts(x, window, range(2, x.rank)), start=2):
        widths = [each for each in (*own, *added.get(axis, (0, 0))) if isinstance(each, int) and each >= 0]
        if len(widths) < 4:
            return x, window
        totals.append((widths[0] + widths[2], widths[1] + widths[3]))
    return ops.transpose(pad.inputs[0], order), replace(window, padding=tuple(totals))


def cell_indices(window: Window, axis: int, padded_length: ops.Size) -> Value:
    """[windows, cells]: where each window's cells lie on the padded axis."""
    starts = ops.arange(0, padded_length - (window.extent[axis] - 1), window.stride[axis])
    return starts[:, None] + ops.arange(0, window.extent[axis], window.dilation[axis])
