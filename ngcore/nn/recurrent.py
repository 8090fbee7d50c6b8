"""Layers that carry a state along the axis with the role SEQUENCE."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from ngcore import ops
from ngcore.ir.axes import Axis, Role
from ngcore.ir.graph import Value
from ngcore.named import arithmetic
from ngcore.named.structure import axes_with_order, cast_axes
from ngcore.named.tensor import Tensor, check_has_axes, lined_up, relabelled
from ngcore.named.variables import Initial
from ngcore.nn.initializers import GLOROT, as_matrix
from ngcore.nn.layer import Layer, Transform, checked_step
from ngcore.nn.roles import apart_from, feature_axes, one_output_axis, weighted, with_role
from ngcore.ops.bounds import within
from ngcore.ops.recurrence import Cell
from ngcore.support.dtypes import INT64, Array, DType, Ints, is_integer
from ngcore.support.errors import Error, ShapeError

_Direction: TypeAlias = Literal["forward", "backward", "both"]
_Join: TypeAlias = Literal["concatenate", "sum"]

_PASSES = {"forward": ["forward"], "backward": ["backward"], "both": ["forward", "backward"]}


@dataclass(frozen=True, eq=False)
class _ByPosition:
    """An activation as a cell calls it, on [batch, units]. The exporter tries it on a scalar, to recognise it."""

    activation: Transform

    def __call__(self, x: Value) -> Value:
        axes = [Axis("N", Role.BATCH), Axis("C", Role.CHANNEL)] if x.rank else []
        return self.activation(cast_axes(x, axes)).value


def _mask(lengths: Value, steps: ops.Size) -> Value:
    if not is_integer(lengths.dtype):
        raise ShapeError(f"the lengths must be integers, not {lengths.dtype}")
    complaint = "{} of the lengths are negative, or longer than the sequence axis"
    return ops.sequence_mask(within(ops.cast(lengths, INT64), steps, complaint), steps)


class _Recurrence(Layer):
    _GATES: ClassVar[int]
    _cell: Cell

    def __init__(
        self,
        output: int | Axis,
        *,
        direction: _Direction = "forward",
        join: _Join = "concatenate",
        last: bool = False,
        init: Initial = GLOROT,
        state_init: Initial = GLOROT,
        name: str = "",
    ) -> None:
        super().__init__(name)
        if direction not in _PASSES:
            raise Error(f"a direction is 'forward', 'backward' or 'both', not {direction!r}")
        if join not in ("concatenate", "sum"):
            raise Error(f"two directions are joined by 'concatenate' or 'sum', not {join!r}")
        self._output, self._passes, self._join, self._last = output, _PASSES[direction], join, last
        self._init, self._state_init = init, state_init

    def forward(self, x: Tensor, lengths: Tensor | None = None, initial: Tensor | None = None) -> Tensor:
        """`lengths` counts each sequence's steps, after which the output is 0. `initial` is the first h."""
        time, batch, features = x.axis(Role.SEQUENCE), with_role(x, Role.BATCH), weighted(feature_axes(x))
        units = one_output_axis(self._output, x, features)
        ordered = axes_with_order(x, [time, *batch, *features]).value
        steps, *batch_sizes = ops.lengths(ordered)[: 1 + len(batch)]
        rows = ops.merge_axes(ops.merge_axes(ordered, 1, 1 + len(batch)), 2, 2 + len(features))

        def for_each_sequence(given: Tensor, what: str, *more: Axis) -> Value:
            """`given` on the one batch axis of `rows`, and `more` axes."""
            axes, sizes = [*batch, *more], [*batch_sizes, *map(ops.axis_length, more)]
            check_has_axes(axes, given, what)
            spread = ops.broadcast_to(lined_up(given, [axis.name for axis in axes]), sizes)
            return ops.merge_axes(spread, 0, len(batch))

        mask = None if lengths is None else _mask(for_each_sequence(lengths, "`lengths`"), steps)
        first = [] if initial is None else [for_each_sequence(initial, "the initial state", units)]

        results = []
        for direction in self._passes:
            weights = self._weights(direction, features, units, x.dtype)
            every, final, *_ = ops.recurrent(rows, self._cell, weights, first, mask, reverse=direction == "backward")
            results.append(final if self._last else every)
        y = ops.concatenate(results, -1) if self._join == "concatenate" else sum(results[1:], results[0])

        leading, sizes = (batch, batch_sizes) if self._last else ([time, *batch], [steps, *batch_sizes])
        result = Tensor(relabelled(ops.reshape(y, [*sizes, ops.length(y, -1)]), [*leading, units]))
        return axes_with_order(result, [*(axis for axis in x.axes if axis in leading), units])

    def _weights(self, direction: str, features: list[Axis], units: Axis, dtype: DType) -> ops.CellWeights:
        assert isinstance(units.length, int)
        (gates,) = apart_from([Axis("gates", length=self._GATES * units.length)], [*features, units])
        into = self.variable(f"{direction}/weights", as_matrix(self._init, features), [*features, gates], dtype)
        state = self.variable(f"{direction}/state_weights", self._state_init, [units, gates], dtype)
        bias = self.variable(f"{direction}/bias", self._first_bias, [gates], dtype)
        # A later use may bring its features in another order than the first.
        matrix = ops.as_matrix(axes_with_order(into, [*features, gates]).value, len(features))
        return ops.CellWeights(matrix, state.value, bias.value)

    def _first_bias(self, shape: Ints) -> Array:
        return np.zeros(shape)


class Recurrent(_Recurrence):
    """h = activation(x · weights + h · state_weights + bias), for each step or only the `last`.

    In "both" directions there are two sets of weights, whose results `join`.
    """

    _GATES = 1

    def __init__(
        self,
        output: int | Axis,
        *,
        activation: Transform = arithmetic.tanh,
        direction: _Direction = "forward",
        join: _Join = "concatenate",
        last: bool = False,
        init: Initial = GLOROT,
        state_init: Initial = GLOROT,
        name: str = "",
    ) -> None:
        super().__init__(output, direction=direction, join=join, last=last, init=init, state_init=state_init, name=name)
        self._cell = ops.PlainCell(_ByPosition(checked_step(activation)))


class LSTM(_Recurrence):
    """Like `Recurrent`, with a memory cell. Its gates lie in the order input, forget, candidate, output."""

    _GATES = 4
    _cell = ops.LSTMCell("ifco")

    def _first_bias(self, shape: Ints) -> Array:
        # A forget gate that starts open lets the first gradients reach far back.
        return np.repeat([0.0, 1.0, 0.0, 0.0], shape[0] // self._GATES)
