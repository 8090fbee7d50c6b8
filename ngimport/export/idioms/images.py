"""Image layers that TensorFlow builds from reshapes, which would put transposes inside a network."""

from __future__ import annotations

from dataclasses import replace

from ngcore import ops
from ngcore.ir.graph import Primitive, Value, originating, static_value
from ngcore.ir.matching import scalar
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.shapes import BROADCAST, EXPAND_DIMS, RESHAPE, SQUEEZE, TRANSPOSE
from ngcore.ops.slicing import PAD
from ngcore.support.dtypes import Ints, is_float


def _operand(y: Value | None, primitive: Primitive) -> Value | None:
    return y.node.inputs[0] if y is not None and y.node.primitive is primitive else None


def _regrouped(y: Value | None, axis: int, old: int, new: int) -> Value | None:
    """The operand, if `y` makes `new` axes of `old` ones from `axis` on, and leaves the others alone."""
    if y is None or (x := _operand(y, RESHAPE)) is None or x.rank - old != y.rank - new:
        return None
    return x if (x.shape[:axis], x.shape[axis + old :]) == (y.shape[:axis], y.shape[axis + new :]) else None


def _cells_first(count: int, rank: int) -> tuple[int, ...]:
    """From [batch, blocks, cells, blocks, cells, ..., rest] to [cells..., batch, blocks..., rest]."""
    return (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank))


def _from_batch(y: Value, count: int) -> tuple[Value, Ints] | None:
    """The operand and the block, if `y` moves cells from the batch to its first `count` spatial axes."""
    spread: Value | None = y
    for axis in range(count, 0, -1):
        spread = _regrouped(spread, axis, 2, 1)
    if spread is None or (cells := _operand(spread, TRANSPOSE)) is None:
        return None
    block = tuple(size for size in cells.shape[:count] if isinstance(size, int))
    if len(block) < count or ops.inverse(spread.node.attributes["order"]) != _cells_first(count, cells.rank):
        return None
    return None if (x := _regrouped(cells, 0, 1, count + 1)) is None else (x, block)


def _to_batch(y: Value, block: Ints) -> Value | None:
    """The operand, if `y` moves the cells of each such block to the batch."""
    cells = _regrouped(y, 0, len(block) + 1, 1)
    if cells is None or (x := _operand(cells, TRANSPOSE)) is None or cells.shape[: len(block)] != block:
        return None
    found = x if cells.node.attributes["order"] == _cells_first(len(block), x.rank) else None
    for axis in range(1, len(block) + 1):
        found = _regrouped(found, axis, 1, 2)
    return found


def _is_dense(window: ops.Window) -> bool:
    """Whether it stops at every place where it fits, and at no other."""
    return set(window.stride) == {1} and set(window.padding) == {(0, 0)}


def atrous_convolution(y: Value) -> Value | None:
    """SpaceToBatchND, a plain convolution and BatchToSpaceND are one dilated convolution."""
    if y.rank < 3 or (found := _from_batch(y, y.rank - 2)) is None:
        return None
    convolved, block = found
    # A convolution over one axis is given another before it, of length 1.
    added = (1,) if _has_unit_axis(convolved, SQUEEZE) else ()
    node = convolved.node.inputs[0].node if added else convolved.node
    if node.primitive is not CONVOLUTION or (added and not _has_unit_axis(node.inputs[0], EXPAND_DIMS)):
        return None
    (folded, w), window = node.inputs, node.attributes["window"]
    is_plain = _is_dense(window) and set(window.dilation) == {1}
    if not is_plain or node.attributes["layout"] != ops.Layout.channels_last(folded.rank):
        return None
    if (x := _to_batch(folded.node.inputs[0] if added else folded, block)) is None:
        return None
    with originating(node.origin):
        attributes = {**node.attributes, "window": replace(window, dilation=(*added, *block))}
        return ops.squeeze(node.primitive(ops.expand_dims(x, added), w, **attributes), added)


def _has_unit_axis(y: Value, primitive: Primitive) -> bool:
    return y.node.primitive is primitive and y.node.attributes["axes"] == (1,)


def _zeros_added(y: Value) -> dict[int, tuple[int, int]] | None:
    """Before and after, for each axis, if `y` pads with fixed numbers of zeros."""
    node = y.node
    if node.primitive is not PAD or node.attributes["mode"] != "constant" or scalar(node.inputs[3]) != 0:
        return None
    if not node.inputs[1].is_static or not node.inputs[2].is_static:
        return None
    before, after = (static_value(each).tolist() for each in node.inputs[1:3])
    return dict(zip(node.attributes["axes"], zip(before, after, strict=True), strict=True))


def cropped_convolution(y: Value) -> Value | None:
    """An atrous convolution is padded to whole blocks, and cropped afterwards. Padding less does the same."""
    node = y.node.inputs[0].node
    if node.primitive is not CONVOLUTION or not _is_dense(node.attributes["window"]):
        return None
    (padded, w), axes = node.inputs, node.attributes["layout"].spatial
    crops, pads = _zeros_added(y), _zeros_added(padded)
    if crops is None or pads is None or not crops.keys() == pads.keys() == set(axes):
        return None
    before, after = ([pads[axis][side] + crops[axis][side] for axis in axes] for side in (0, 1))
    if min(before + after) < 0 or max(map(max, crops.values())) > 0:
        return None
    with originating(node.origin):
        return node.primitive(ops.pad(padded.node.inputs[0], before, after, axes=axes), w, **node.attributes)


def _repeated(y: Value) -> tuple[Value, int, int] | None:
    """The operand, the axis and the count, if `y` repeats each cell along one axis."""
    copies = y
    while copies.node.primitive.reshapes:
        copies = copies.node.inputs[0]
    if (single := _operand(copies, BROADCAST)) is None or single.rank != copies.rank:
        return None
    x, grown = single, [place for place, size in enumerate(copies.shape) if size != single.shape[place]]
    while x.node.primitive.reshapes and x.rank != y.rank:
        x = x.node.inputs[0]
    if x.rank != y.rank or len(grown) != 1 or not isinstance(count := copies.shape[grown[0]], int):
        return None
    axes = [axis for axis, size in enumerate(y.shape) if size != x.shape[axis]]
    if len(axes) != 1 or not count:
        return None
    inner, own = ([size for size in shape if size != 1] for shape in (single.shape[grown[0] :], x.shape[axes[0] + 1 :]))
    return (x, axes[0], count) if inner == own else None


def upsampling(y: Value) -> Value | None:
    """Keras's UpSampling2D repeats the rows and then the columns."""
    if y.rank != 4 or not is_float(y.dtype) or not (columns := _repeated(y)) or not (rows := _repeated(columns[0])):
        return None
    x, counts = rows[0], dict([rows[1:], columns[1:]])
    if len(counts) != 2:
        return None
    places = {axis: ops.cell_numbers(count * ops.length(x, axis)) / count for axis, count in counts.items()}
    return ops.resize(x, places, ops.Interpolation("nearest", grid=ops.Grid("asymmetric")))


def dense_after_flattening(y: Value) -> Value | None:
    """Reordering the weights' rows spares a transpose back to channels last."""
    flat, w = y.node.inputs
    if not w.is_static or w.rank != 2 or flat.rank != 2 or (image := _operand(flat, RESHAPE)) is None:
        return None
    sizes = [size for size in image.shape[1:] if isinstance(size, int) and size]
    if (x := _operand(image, TRANSPOSE)) is None or len(sizes) != image.rank - 1 or ops.product(sizes) != w.shape[0]:
        return None
    if (order := image.node.attributes["order"])[0]:
        return None
    rows = ops.transpose(ops.split_axis(w, 0, sizes), [*(axis - 1 for axis in ops.inverse(order)[1:]), len(sizes)])
    with originating(flat.node.origin):
        flat = ops.merge_axes(x, 1, x.rank)
    return ops.matmul(flat, ops.merge_axes(rows, 0, len(sizes)))
