"""Which of one model's nodes in a failing stretch is at fault, where the other has folded or fused several."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ngcore.ir.axes import Role
from ngcore.ir.graph import Node, Value
from ngcore.ops.gathering import TAKE
from ngcore.support.dtypes import Array, is_float
from ngimport.comparison.partners.arrangements import tamed
from ngimport.comparison.partners.stretches import Side
from ngimport.comparison.partners.traces import is_product
from ngimport.comparison.partners.weights import Weight

_NUDGE = 0.05
_MOST_SUSPECTS = 16
# A change to a weight accounts for an error if it leaves no more than this share of its energy.
_UNEXPLAINED = 0.01
# A number for each channel is fitted only to so many values or more.
_VALUES_PER_CHANNEL = 4


def last_node(side: Side) -> Node:
    return side.trace.root(side.value).node


def node_at_fault(side: Side, rival: Side, error: Array | None, arranged: Callable[[Array], Array]) -> Node:
    """`error` is the rival's result less this side's, in the layout that `arranged` gives this side's results."""
    if lookup := _changed_lookup(side, rival):
        return lookup
    nodes = [node for node in side.nodes if not node.is_static and not side.trace.is_alias(node.outputs[0])]
    if len({node.origin for node in nodes}) <= 1:
        return nodes[0] if nodes else last_node(side)
    suspects = [weight for weight in side.weights if weight.size > 1 and not weight.is_among(rival.weights)]
    suspects.sort(key=lambda weight: (not is_product(weight.reader), -weight.size))
    if len({weight.reader.origin for weight in suspects}) > 1 and error is not None:
        return (_explaining(side, suspects[:_MOST_SUSPECTS], error, arranged) or suspects[0]).reader
    if suspects:
        return suspects[0].reader
    # With the same weights, it is an operation that the rival lacks, or one with other settings.
    theirs = {node.primitive for node in rival.nodes if not node.is_static}
    lacking = [node for node in nodes if node.primitive not in theirs]
    changed = [weight.reader for weight in side.weights if not weight.is_among(rival.weights)]
    return (lacking or changed or [node for node in nodes if is_product(node)] or nodes)[0]


def _explaining(side: Side, suspects: list[Weight], error: Array, arranged: Callable[[Array], Array]) -> Weight | None:
    """The weight whose scaling, as a whole or else channel by channel, would give this very error."""
    plain, effects = side.result({}), {}
    for weight in suspects:
        if plain is not None and isinstance(weight.held, Value) and is_float(weight.held.dtype):
            nudged = side.result({weight.held: (weight.array * (1 + _NUDGE)).astype(weight.held.dtype)})
            if nudged is not None and nudged.shape == plain.shape:
                effects[weight] = arranged(tamed(nudged) - tamed(plain))
    roles = [axis.role for axis in side.value.axes] if side.value.rank == error.ndim else []
    channels = [axis for axis, role in enumerate(roles) if role is Role.CHANNEL] or range(1, error.ndim)
    fitted = [axis for axis in channels if error.size >= _VALUES_PER_CHANNEL * error.shape[axis]]
    for axes in ([None], fitted):
        fits = {w: min((_fit(error, effect, axis) for axis in axes), default=(1, 0)) for w, effect in effects.items()}
        if (least := min((left for left, _ in fits.values()), default=1)) <= _UNEXPLAINED:
            changes = {weight: change for weight, (left, change) in fits.items() if left <= 2 * least + 1e-6}
            # Any bias explains any offset, but all save the right one by large changes. Else the first is likeliest.
            return next(weight for weight, change in changes.items() if change <= 1.3 * min(changes.values()))
    return None


def _fit(error: Array, effect: Array, axis: int | None) -> tuple[float, float]:
    """The share of the error that is left over, and how large a multiple of the effect that takes."""
    others = tuple(each for each in range(error.ndim) if each != axis)
    squares, products = (effect * effect).sum(others), (effect * error).sum(others)
    factors = products / np.where(squares > 0, squares, 1)
    return 1 - float(np.sum(factors * products)) / (float(np.vdot(error, error)) or 1), float(np.linalg.norm(factors))


def _changed_lookup(side: Side, rival: Side) -> Node | None:
    """A table that is read at fixed places, as one of positions is, where the rival's has changed."""
    ours, theirs = (
        [Weight(node, node.inputs[0]) for node in each.nodes if node.is_static and node.primitive is TAKE]
        for each in (side, rival)
    )
    return next((table.reader for table in ours if table.is_changed_in(theirs)), None)
