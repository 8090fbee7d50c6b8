"""Conv and ConvTranspose, with the bias that follows them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ngcore import ops
from ngcore.ir.graph import Node, Primitive, Value
from ngcore.ops import Layout, Pads, Window
from ngcore.ops.convolutions import CONVOLUTION, CONVOLUTION_TRANSPOSE
from ngcore.ops.entries import entries, entry
from ngcore.ops.window_cells import OVERLAP_ADD
from ngimport.export.rules import windows
from ngimport.export.rules.indexing import scatter_rows
from ngimport.export.selection.layouts import first_order
from ngimport.export.selection.operators import tensor
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()


@rule(ops.add)
def with_bias(site: Site, *operands: Value) -> Value | None:
    for y, bias in (operands, operands[::-1]):
        made_by = y.node.primitive
        if made_by in _BUILDERS and site.absorbs(y, made_by) and site.can_run("Conv") and y.shape == site.type.shape:
            channel, sizes = y.node.attributes["layout"].channel, (1,) * (y.rank - bias.rank) + bias.shape
            if sizes == tuple(size if axis == channel else 1 for axis, size in enumerate(y.shape)):
                return _in_own_layout(y.node, ops.merge_axes(bias, 0, bias.rank))
    return None


@rule(CONVOLUTION, CONVOLUTION_TRANSPOSE)
def without_bias(site: Site, *operands: Value, window: Window, **attributes: object) -> Value | None:
    if site.can_run("Conv") and window.rank:
        return _in_own_layout(site.node, None)
    return None


def _in_own_layout(node: Node, bias: Value | None) -> Value:
    order, (x, w, *spatial) = first_order(node.attributes["layout"]), node.inputs
    x, w = ops.transpose(x, order), ops.transpose(w, first_order(node.attributes["filter"]))
    shape = [node.outputs[0].shape[axis] for axis in order]
    y = _BUILDERS[node.primitive](x, w, bias, node.attributes["window"], node.attributes["groups"], shape, *spatial)
    return ops.transpose(y, ops.inverse(order))


def _convolution(x: Value, w: Value, bias: Value | None, window: Window, groups: int, shape: Sequence[object]) -> Value:
    x, window = windows.with_zeros_in_window(x, window)
    if (padding := windows.stated_padding(x, window, is_pool=False)) is None:
        axes = range(2, x.rank)
        x, padding = windows.padded(x, windows.amounts(x, window, axes), axes, 0), {}
    attributes = {**windows.geometry(window), **padding, "group": groups if groups > 1 else None}
    return emit("Conv", [x, w, bias], tensor(x.dtype, *shape), **attributes)


def _crops(window: Window, axis: int, count: ops.Size, size: ops.Size) -> windows.Amounts:
    """What to cut from each end of all that `count` windows cover, to leave `size` cells."""
    before = windows.amounts_on(window, axis, size)[0]
    return before, (count - 1) * window.stride[axis] + window.extent[axis] - before - size


def _fixed_crops(window: Window, axis: int, count: ops.Size, size: ops.Size) -> Pads | None:
    """The same as numbers, if they are the same at every length."""
    before, after = map(entry, _crops(window, axis, count, size))
    return (before, after) if isinstance(before, int) and isinstance(after, int) else None


def _transposed(
    x: Value, w: Value, bias: Value | None, window: Window, groups: int, shape: Sequence[object], spatial: Value
) -> Value:
    lengths = [
        (ops.length(x, 2 + axis), size if isinstance(size, int) else spatial[axis])
        for axis, size in enumerate(entries(spatial))
    ]
    attributes = {**windows.geometry(window), "group": groups if groups > 1 else None}
    fixed = [_fixed_crops(window, axis, *pair) for axis, pair in enumerate(lengths)]
    stated = [
        pair for pair, step in zip(fixed, window.stride, strict=True) if pair and pair[0] >= 0 and pair[1] > -step
    ]
    if len(stated) == window.rank:
        pads, extra = [(before, max(after, 0)) for before, after in stated], [max(-after, 0) for _, after in stated]
        attributes |= {"pads": windows.pads_attribute(pads), "output_padding": extra if any(extra) else None}
        return emit("ConvTranspose", [x, w, bias], tensor(x.dtype, *shape), **attributes)
    whole = emit("ConvTranspose", [x, w], tensor(x.dtype, *shape[:2], *[None] * window.rank), **attributes)
    crops = [_crops(window, axis, *pair) for axis, pair in enumerate(lengths)]
    y = windows.padded(whole, [(-before, -after) for before, after in crops], range(2, x.rank), 0)
    return y if bias is None else y + ops.align(bias, 1, y.rank)


_BUILDERS: dict[Primitive, Callable[..., Value]] = {CONVOLUTION: _convolution, CONVOLUTION_TRANSPOSE: _transposed}


@rule(CONVOLUTION)
def as_product(site: Site, x: Value, w: Value, *, window: Window, layout: Layout, filter: Layout, groups: int) -> Value:
    """For the dtypes that Conv lacks."""
    x, w = ops.transpose(x, first_order(layout)), ops.transpose(w, first_order(filter))
    cells = ops.patches(ops.split_axis(x, 1, [groups, -1]), window, range(3, x.rank + 1))
    places, offsets = range(window.rank), range(window.rank, 2 * window.rank)
    operands = [
        (cells, ["n", "g", "c", *places, *offsets]),
        (ops.split_axis(w, 0, [groups, -1]), ["g", "m", "c", *offsets]),
    ]
    y = ops.merge_axes(ops.contract(operands, ["n", "g", "m", *places]), 1, 3)
    return ops.transpose(y, ops.inverse(first_order(layout)))


@rule(OVERLAP_ADD)
def overlap_add(site: Site, patches: Value, spatial: Value, *, window: Window) -> Value:
    """One axis at a time: each window's cells are added to the rows that they cover."""
    y = ops.widened(patches)
    for axis, known in enumerate(entries(spatial)):
        size = known if isinstance(known, int) else spatial[axis]
        before, after = windows.amounts_on(window, axis, size)
        # The cells of the axes before this one are gone, so its own come right after all the windows.
        leading = [1 + axis, 1 + window.rank]
        rows = ops.merge_axes(ops.transpose(y, [*leading, *(i for i in range(y.rank) if i not in leading)]), 0, 2)
        places = ops.merge_axes(windows.cell_indices(window, axis, size + before + after), 0, 2)
        zeros = ops.full([size + before + after, *ops.lengths(rows)[1:]], 0, y.dtype)
        total = windows.padded(scatter_rows(zeros, places, rows, "add", site.opset), [(-before, -after)], [0], 0)
        y = ops.moveaxis(total, 0, 1 + axis)
    return ops.cast(y, patches.dtype)
