"""Recurrent layers: plain, GRU and LSTM. Time is the first axis and the batch the second."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ngcore.ir.axes import Axis, Role
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops.control import scan
from ngcore.ops.creation import arange, full
from ngcore.ops.elementwise import cast, clip, sigmoid, tanh, where
from ngcore.ops.products import matmul
from ngcore.ops.shapes import Size, broadcast_to, label, length, with_length
from ngcore.ops.slicing import split
from ngcore.ops.tuples import pack, unpack
from ngcore.support.dtypes import INT64, working_dtype
from ngcore.support.errors import ShapeError
from ngcore.support.records import value_record

# It must be hashable: a function, or a value record that holds its parameters.
Activation: TypeAlias = Callable[[Value], Value]


class CellWeights(NamedTuple):
    """With H units and G gates, whose blocks of H columns lie in the order that the cell names."""

    input: Value  # [inputs, G * H]
    state: Value  # [H, G * H], or [P, G * H] behind a projection
    input_bias: Value | None = None  # [G * H]
    state_bias: Value | None = None
    peepholes: Value | None = None  # LSTM: [3, H], for the input, forget and output gates
    projection: Value | None = None  # LSTM: [H, P]


def _limited(x: Value, bound: float | None) -> Value:
    return x if bound is None else clip(x, -bound, bound)


def _from_state(h: Value, weights: Value, bias: Value | None) -> Value:
    return matmul(h, weights) if bias is None else matmul(h, weights) + bias


@value_record
class PlainCell:
    activation: Activation = tanh
    clip: float | None = None  # bounds what goes into the activation

    def step(self, driven: Value, state: Sequence[Value], weights: CellWeights) -> list[Value]:
        return [self.activation(_limited(_from_state(state[0], weights.state, weights.state_bias) + driven, self.clip))]

    def __repr__(self) -> str:
        return "plain"


@value_record
class GRUCell:
    """h' = u * h + (1 - u) * c."""

    order: str = "urc"  # of the update and reset gates and the candidate
    # Whether the reset gate scales the state's product (cuDNN, PyTorch) instead of the state.
    reset_after: bool = False
    gate: Activation = sigmoid
    candidate: Activation = tanh
    clip: float | None = None

    def step(self, driven: Value, state: Sequence[Value], weights: CellWeights) -> list[Value]:
        (h,), x = state, self._blocks(driven)
        matrices = self._blocks(weights.state)
        biases = {} if weights.state_bias is None else self._blocks(weights.state_bias)
        if self.reset_after:
            own = self._blocks(_from_state(h, weights.state, weights.state_bias))
        else:
            own = {name: _from_state(h, matrices[name], biases.get(name)) for name in "ur"}
        update, reset = (self.gate(_limited(own[name] + x[name], self.clip)) for name in "ur")
        recalled = reset * own["c"] if self.reset_after else _from_state(reset * h, matrices["c"], biases.get("c"))
        return [update * h + (1 - update) * self.candidate(_limited(recalled + x["c"], self.clip))]

    def _blocks(self, x: Value) -> dict[str, Value]:
        return dict(zip(self.order, split(x, 3, -1), strict=True))

    def __repr__(self) -> str:
        return "gru"


@value_record
class LSTMCell:
    """Its state is (h, c)."""

    order: str = "ifco"  # of the input and forget gates, the candidate and the output gate
    gate: Activation = sigmoid
    candidate: Activation = tanh
    output: Activation = tanh
    forget_bias: float = 0.0
    coupled: bool = False  # the forget gate is 1 less the input gate
    clip: float | None = None  # bounds what goes into the gates and the candidate
    cell_clip: float | None = None
    projection_clip: float | None = None
    recalled: Activation | None = None  # what h goes through before its product, such as a quantiser

    def gates(self, summed: Value, c: Value, peepholes: Value | None = None) -> dict[str, Value]:
        """From the gates' summed inputs and the old cell: "i", "f", "c" and "o", the new "cell", "squashed" and "h"."""
        given = dict(zip(self.order, split(summed, 4, -1), strict=True))
        if self.forget_bias:
            given["f"] += self.forget_bias

        def gate(name: str, seen: Value) -> Value:
            total = given[name] if peepholes is None else given[name] + peepholes["ifo".index(name)] * seen
            return self.gate(_limited(total, self.clip))

        i, candidate = gate("i", c), self.candidate(_limited(given["c"], self.clip))
        f = 1 - i if self.coupled else gate("f", c)
        cell = _limited(f * c + i * candidate, self.cell_clip)
        o, squashed = gate("o", cell), self.output(cell)
        return {"i": i, "f": f, "c": candidate, "o": o, "cell": cell, "squashed": squashed, "h": o * squashed}

    def step(self, driven: Value, state: Sequence[Value], weights: CellWeights) -> list[Value]:
        h, c = state
        h = self.recalled(h) if self.recalled else h
        new = self.gates(_from_state(h, weights.state, weights.state_bias) + driven, c, weights.peepholes)
        if weights.projection is None:
            return [new["h"], new["cell"]]
        return [_limited(matmul(new["h"], weights.projection), self.projection_clip), new["cell"]]

    def __repr__(self) -> str:
        return "lstm"


Cell: TypeAlias = PlainCell | GRUCell | LSTMCell


def sequence_mask(lengths: Value, steps: Size) -> Value:
    """[time, batch]: whether each step is within its sequence."""
    return arange(0, steps)[:, None] < cast(lengths, INT64)


def _recurrent(x: Value, *operands: Value, given: tuple[str, ...], cell: Cell, reverse: bool) -> Value:
    wide = working_dtype(x.dtype)
    named = {name: value if name == "mask" else cast(value, wide) for name, value in zip(given, operands, strict=True)}
    weights = CellWeights(**{name: named[name] for name in CellWeights._fields if name in named})
    sizes = {"h": length(weights.state, 0)}
    if isinstance(cell, LSTMCell):
        sizes["c"] = length(weights.state, 1) // 4
    batch = length(x, 1)
    initial = [
        broadcast_to(named[k], [batch, n]) if k in named else full([batch, n], 0, wide) for k, n in sizes.items()
    ]
    masks = []
    if "mask" in named:
        masks = [
            with_length(named["mask"], 1, batch, "there are lengths for {} sequences, and {} sequences")[..., None]
        ]

    def step(*values: Value) -> list[Value]:
        old, (driven, *mask) = values[: len(initial)], values[len(initial) :]
        new = cell.step(driven, old, weights)
        if not mask:
            return [*new, new[0]]
        return [*(where(mask[0], *pair) for pair in zip(new, old, strict=True)), where(mask[0], new[0], 0)]

    # The input's product does not depend on the state, so it is one large product before the loop.
    driven = _from_state(cast(x, wide), weights.input, weights.input_bias)
    *final, outputs = (cast(y, x.dtype) for y in scan(step, initial, [driven, *masks], reverse))
    roles = [axis.with_default_role(role) for axis, role in zip(x.axes, (Role.SEQUENCE, Role.BATCH), strict=False)]
    return pack(label(outputs, [*roles, Axis()]), *final)


RECURRENT = composite(_recurrent)


def recurrent(
    x: Value,
    cell: Cell,
    weights: CellWeights,
    initial: Sequence[Value | None] = (),
    mask: Value | None = None,
    reverse: bool = False,
) -> list[Value]:
    """Run a layer over x[time, batch, inputs]: the output of every step, then the last h, then an LSTM's last c.

    `initial` is h and c, zeros by default. Where `mask` [time, batch] is false the state is held and the
    output is zero, so in `reverse` each sequence starts from its own end.
    """
    if x.rank != 3:
        raise ShapeError(f"a recurrent layer takes [time, batch, inputs], not {list(x.axes)}")
    optional = {**weights._asdict(), **dict(zip("hc", initial, strict=False)), "mask": mask}
    given = {name: value for name, value in optional.items() if value is not None}
    return unpack(RECURRENT(x, *given.values(), given=tuple(given), cell=cell, reverse=bool(reverse)))
