"""Crop, whose offsets CNTK can work out from the windows that lead to its two inputs."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.ir.graph import Node, Value, ancestors
from ngcore.ops.activations import SOFTMAX
from ngcore.ops.convolutions import CONVOLUTION, CONVOLUTION_TRANSPOSE
from ngcore.ops.normalization import BATCH_NORM
from ngcore.ops.pooling import POOLS
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError

# In the order of the `offset` attribute.
_WIDTH_AND_HEIGHT = (-1, -2)


class _Placement(NamedTuple):
    """Along one axis, cell `i` of a tensor lies over cell `scale * i + shift` of another."""

    scale: Fraction = Fraction(1)
    shift: Fraction = Fraction(0)

    def then(self, other: _Placement) -> _Placement:
        return _Placement(other.scale * self.scale, other.scale * self.shift + other.shift)

    def inverse(self) -> _Placement:
        return _Placement(1 / self.scale, -self.shift / self.scale)


def _centres(node: Node, image: Value, axis: int) -> _Placement:
    """Where the node's windows lie on the image that they slide over."""
    window = node.attributes["window"]
    if window.rank < -axis:
        return _Placement()
    before, _ = window.pads_on(axis, ops.known_length(image, axis))
    return _Placement(Fraction(window.stride[axis]), Fraction((window.size[axis] - 1) // 2 - before))


def _operand_placements(node: Node, axis: int) -> dict[Value, _Placement]:
    """How a node's result lies over its operands. A node that loses track of that gives none."""
    primitive = node.primitive
    if primitive is CONVOLUTION or primitive in POOLS:
        return {node.inputs[0]: _centres(node, node.inputs[0], axis)}
    if primitive is CONVOLUTION_TRANSPOSE:
        return {node.inputs[0]: _centres(node, node.outputs[0], axis).inverse()}
    if primitive is SLICE:
        starts = dict(zip(node.attributes["axes"], ops.known(node.inputs[1]).tolist(), strict=True))
        return {node.inputs[0]: _Placement(shift=Fraction(starts.get(node.inputs[0].rank + axis, 0)))}
    if primitive.elementwise or primitive in (BATCH_NORM, SOFTMAX):
        return dict.fromkeys(node.inputs, _Placement())
    return {}


def _placements(x: Value, axis: int) -> dict[Value, _Placement]:
    """How `x` lies over each image that it is computed from, the nearest first."""
    found = {x: _Placement()}
    for node in reversed(ancestors([x], stop=lambda value: value.is_static)):
        if own := found.get(node.outputs[0]):
            for operand, placement in _operand_placements(node, axis).items():
                if not operand.is_static:
                    found.setdefault(operand, own.then(placement))
    return found


def _automatic_offset(x: Value, like: Value, equivalent: list[Value], axis: int) -> int:
    """Line the two up over a common ancestor, or over the two ancestors that the file calls `equivalent`."""
    of_x, of_like = _placements(x, axis), _placements(like, axis)
    pairs = [equivalent] if equivalent else []
    for behind_x, behind_like in (*([value, value] for value in of_like), *pairs):
        if behind_x in of_x and behind_like in of_like:
            scale, shift = of_like[behind_like].then(of_x[behind_x].inverse())
            if scale != 1 or shift < 0:
                raise ShapeError("its second input does not lie within its first, at the same scale")
            return int(shift)
    raise ShapeError("it has no offsets, and its inputs have no common ancestor to work them out from")


@translator("Crop")
def crop(x: Variable, like: Variable, *equivalent: Variable, offset: Ints = ()) -> Variable:
    """The part of `x` with the height and width of `like` that starts at `offset`, which is (column, row)."""
    y, ancestry = x.value, [each.value for each in equivalent]
    starts = offset or [_automatic_offset(y, like.value, ancestry, axis) for axis in _WIDTH_AND_HEIGHT]
    for axis, start in zip(_WIDTH_AND_HEIGHT, starts, strict=True):
        size, room = ops.length(like.value, axis), ops.length(y, axis) - start
        fitting = min(size, room) if isinstance(size, int) and isinstance(room, int) else ops.minimum(size, room)
        y = ops.slice_axis(
            y, axis, start, start + ops.require_equal(size, fitting, "it needs {} elements, but has only {} left")
        )
    return x.holding(y)
