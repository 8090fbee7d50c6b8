"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from frontends.common.translators import Floats
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ir.graph import Value
from ngcore.ops.recurrence import Activation, Cell
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error, ShapeError, Unsupported, listing

Direction = Literal["forward", "reverse", "bidirectional"]
Names = tuple[str, ...]

_REVERSED: dict[Direction, tuple[bool, ...]] = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}

# Each function, and a default for each of alpha and beta that it takes. None: there is no default.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float | None, ...]]] = {
    "relu": (ops.relu, ()),
    "tanh": (ops.tanh, ()),
    "sigmoid": (ops.sigmoid, ()),
    "softsign": (ops.softsign, ()),
    "softplus": (ops.softplus, ()),
    "leakyrelu": (ops.leaky_relu, (0.01,)),
    "thresholdedrelu": (ops.thresholded_relu, (0.0,)),  # onnxruntime's; that of the operator is 1
    "elu": (ops.elu, (1.0,)),
    "hardsigmoid": (ops.hard_sigmoid, (0.2, 0.5)),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (None, None)),
    "scaledtanh": (lambda x, alpha, beta: alpha * ops.tanh(beta * x), (None, None)),
}


@dataclass(frozen=True)
class _Activation:
    name: str
    parameters: tuple[float | None, ...]

    def __call__(self, x: Value) -> Value:
        return _ACTIVATIONS[self.name][0](x, *self.parameters)


def _activations(
    names: Names, alphas: Floats, betas: Floats, defaults: Names, direction: Direction
) -> list[list[Activation]]:
    """For each direction, as many as `defaults`. Only the functions that take an alpha or a beta use one up."""
    size, directions = len(defaults), len(_REVERSED[direction])
    names, unused = names or defaults * directions, (iter(alphas), iter(betas))
    if len(names) not in (size * directions, size * 2):
        raise Error(f"it needs {size * directions} activations, and has {len(names)}")
    functions: list[Activation] = []
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise Unsupported(f"the activation {name!r} is not one of {listing(_ACTIVATIONS)}")
        parameters = tuple(map(next, unused, _ACTIVATIONS[name.lower()][1]))
        if None in parameters:
            raise Error(f"the activation {name!r} needs an alpha and a beta")
        functions.append(_Activation(name.lower(), parameters))
    return [functions[size * i : size * (i + 1)] for i in range(directions)]


class Weights(NamedTuple):
    """As ONNX stores them: by direction, with a block of rows for each gate."""

    W: Value
    R: Value
    B: Value | None
    P: Value | None = None

    def checked(self, directions: int, gates: int, hidden_size: int | None) -> Weights:
        units = ops.length(self.R, -1) if hidden_size is None else hidden_size
        rows = gates * units
        shapes = [rows, ops.length(self.W, -1)], [rows, units], [2 * rows], [3 * units]
        named = zip(self._fields, self, shapes, strict=True)
        return Weights._make(x if x is None else _shaped(name, x, [directions, *shape]) for name, x, shape in named)

    def of_direction(self, index: int) -> ops.CellWeights:
        input_bias, state_bias = (None, None) if self.B is None else ops.split(self.B[index], 2)
        # The peepholes are stored for the input, output and forget gates.
        peepholes = (
            None if self.P is None else ops.take(ops.split_axis(self.P[index], 0, [3, -1]), ops.constant([0, 2, 1]))
        )
        matrices = ops.transpose(self.W[index]), ops.transpose(self.R[index])
        return ops.CellWeights(*matrices, input_bias, state_bias, peepholes)


def _shaped(name: str, x: Value, shape: Sequence[ops.Size]) -> Value:
    if x.rank != len(shape):
        raise ShapeError(f"{name} must have rank {len(shape)}, and is {list(x.axes)}")
    for axis, size in enumerate(shape):
        x = ops.with_length(x, axis, size, f"axis {axis} of {name} has length {{}}, and {{}} is expected")
    return x


def _mask(sequence_lens: Value, x: Value) -> Value:
    lengths, steps = ops.cast(_shaped("sequence_lens", sequence_lens, [ops.length(x, 1)]), INT64), ops.length(x, 0)
    shortest = ops.require_equal(ops.minimum(ops.min(lengths), 0), 0, "a sequence has length {}, which is below {}")
    longest = ops.require_equal(ops.maximum(ops.max(lengths), steps), steps, "a sequence has length {}, and X has {}")
    # Clipping changes nothing, but makes the mask depend on the checks.
    return ops.sequence_mask(ops.clip(lengths, shortest, longest), steps)


def layer(
    x: Value,
    weights: Weights,
    sequence_lens: Value | None,
    initial: Sequence[Value | None],
    cells: Sequence[Cell],
    direction: Direction,
    batch_first: bool,
) -> list[Value]:
    if x.rank != 3:
        raise ShapeError(f"X must have rank 3, and is {list(x.axes)}")
    turned = partial(ops.swapaxes, first=0, second=int(batch_first))
    x = turned(x)
    shape = [len(cells), ops.length(x, 1), ops.length(weights.R, -1)]
    initial = [state if state is None else _shaped("the initial state", turned(state), shape) for state in initial]
    mask = None if sequence_lens is None else _mask(sequence_lens, x)
    passes = [
        ops.recurrent(x, cell, weights.of_direction(i), [s if s is None else s[i] for s in initial], mask, reverse)
        for i, (cell, reverse) in enumerate(zip(cells, _REVERSED[direction], strict=True))
    ]
    outputs, *states = zip(*passes, strict=True)
    final = [ops.stack(state) for state in states]
    # The specification is silent; onnxruntime gives an empty sequence zeros, not its initial state.
    if sequence_lens is not None:
        final = [ops.where(sequence_lens[:, None] > 0, state, 0) for state in final]
    elif any(state is not None for state in initial) and not differ(x.shape[0], 0):
        final = [ops.where(ops.cast(ops.length(x, 0), INT64) > 0, state, 0) for state in final]
    return [ops.stack([turned(y) for y in outputs], 2 if batch_first else 1), *map(turned, final)]


@translator("RNN")
def rnn(
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Names = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    layout: Literal[0, 1] = 0,
) -> list[Value]:
    functions = _activations(activations, activation_alpha, activation_beta, ("Tanh",), direction)
    cells = [ops.PlainCell(f, clip) for (f,) in functions]
    weights = Weights(w, r, b).checked(len(cells), 1, hidden_size)
    return layer(x, weights, sequence_lens, [initial_h], cells, direction, layout == 1)


@translator("GRU")
def gru(
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Names = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    layout: Literal[0, 1] = 0,
    linear_before_reset: bool = False,
) -> list[Value]:
    functions = _activations(activations, activation_alpha, activation_beta, ("Sigmoid", "Tanh"), direction)
    cells = [ops.GRUCell("urc", linear_before_reset, f, g, clip) for f, g in functions]
    weights = Weights(w, r, b).checked(len(cells), 3, hidden_size)
    return layer(x, weights, sequence_lens, [initial_h], cells, direction, layout == 1)


def lstm_cells(
    names: Names, alphas: Floats, betas: Floats, direction: Direction, coupled: bool, clip: float | None
) -> list[ops.LSTMCell]:
    functions = _activations(names, alphas, betas, ("Sigmoid", "Tanh", "Tanh"), direction)
    return [ops.LSTMCell("iofc", f, g, h, coupled=coupled, clip=clip) for f, g, h in functions]


@translator("LSTM")
def lstm(
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    p: Value | None = None,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Names = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    input_forget: bool = False,
    layout: Literal[0, 1] = 0,
) -> list[Value]:
    cells = lstm_cells(activations, activation_alpha, activation_beta, direction, input_forget, clip)
    weights = Weights(w, r, b, p).checked(len(cells), 4, hidden_size)
    return layer(x, weights, sequence_lens, [initial_h, initial_c], cells, direction, layout == 1)
