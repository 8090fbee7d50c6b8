"""OptimizedRNNStack: cuDNN's recurrent layers, with all their weights in one parameter."""

from __future__ import annotations

from typing import Literal

from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, agreeing
from ngcore import ops
from ngcore.ops.cudnn import Mode, RecurrentStack
from ngcore.support.errors import ShapeError

_MODES: dict[str, Mode] = {"lstm": "lstm", "gru": "gru", "rnnTanh": "rnn_tanh", "rnnReLU": "rnn_relu"}


@translator("OptimizedRNNStack")
def optimized_rnn_stack(
    x: Variable,
    weights: Variable,
    *,
    hiddenSize: int,
    numLayers: int,
    bidirectional: bool,
    recurrentOp: Literal["lstm", "gru", "rnnTanh", "rnnReLU"],
) -> Variable:
    x, weights = agreeing(x.with_rank(1), weights)
    if x.rank > 1 or weights.batched:
        raise ShapeError(f"it takes sequences of vectors and weights without a batch axis, not {x} and {weights}")
    if hiddenSize < 1 or not 0 < numLayers <= ops.product(ops.known_shape(weights.value)):
        raise ShapeError(f"its weights {weights} cannot make {numLayers} layers of {hiddenSize} units")
    stack = RecurrentStack(_MODES[recurrentOp], numLayers, bidirectional, ops.known_length(x.value, 1), hiddenSize)
    sequences = x.timeline
    mask = None if sequences.ragged is None else ops.transpose(sequences.mask)
    y = stack.run(ops.swapaxes(x.unfolded(), 0, 1), weights.value, mask=mask)[0]
    return Variable.along(sequences, ops.swapaxes(y, 0, 1))
