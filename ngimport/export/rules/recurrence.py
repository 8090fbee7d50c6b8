"""LSTM, GRU and RNN. A layer that they cannot state, such as one with a projection, is expanded into a Scan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ir.graph import Value, placeholder
from ngcore.ir.matching import scalar
from ngcore.ops.creation import ARANGE
from ngcore.ops.recurrence import RECURRENT, Activation, Cell
from ngcore.ops.shapes import BROADCAST, EXPAND_DIMS, RESHAPE, TRANSPOSE
from ngcore.support.dtypes import FLOAT32, INT64, working_dtype
from ngimport.export.rules.activations import recognise
from ngimport.export.selection.operators import operator, results, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

_ACTIVATIONS = ("Relu", "Tanh", "Sigmoid", "LeakyRelu", "ThresholdedRelu", "HardSigmoid", "Elu", "Softsign", "Softplus")


class _Form(NamedTuple):
    operator: str
    # For each of ONNX's blocks of gates, its place in the cell's weights.
    blocks: list[int]
    activations: Sequence[Activation]
    attributes: dict[str, Any]


def _form(cell: Cell) -> _Form | None:
    if isinstance(cell, ops.PlainCell):
        return _Form("RNN", [0], [cell.activation], {})
    if isinstance(cell, ops.GRUCell):
        attributes = {"linear_before_reset": cell.reset_after or None}
        return _Form("GRU", list(map(cell.order.index, "urc")), [cell.gate, cell.candidate], attributes)
    if cell.cell_clip is not None or cell.recalled:
        return None
    activations = [cell.gate, cell.candidate, cell.output]
    return _Form("LSTM", list(map(cell.order.index, "iofc")), activations, {"input_forget": cell.coupled or None})


def _activation_attributes(functions: Sequence[Activation], opset: int) -> dict[str, Any] | None:
    x, names, parameters = placeholder(tensor(FLOAT32)), [], []
    for function in functions:
        found = recognise(function(x), opset)
        if found is None or found[0] not in _ACTIVATIONS or found[1] is not x:
            return None
        names.append(found[0])
        parameters.append(found[2])
    lists = {
        f"activation_{key}": [each[key] for each in parameters if key in each] or None for key in ("alpha", "beta")
    }
    return {"activations": names, **lists}


def _marks_prefixes(mask: Value) -> bool:
    """Whether it is made by comparing the steps' numbers with a length for each sequence."""
    time = 0
    if mask.node.primitive is TRANSPOSE:
        mask, time = mask.node.inputs[0], 1
    if mask.node.primitive is not ops.less:
        return False
    steps, ends = mask.node.inputs
    along = [(1,) * (2 - each.rank) + each.shape for each in (steps, ends)]
    if steps.node.primitive is EXPAND_DIMS:
        steps = steps.node.inputs[0]
    counts_up = steps.node.primitive is ARANGE and scalar(steps.node.inputs[2]) == 1
    return counts_up and along[0][1 - time] == 1 and along[1][time] == 1


def _is_zeros(x: Value) -> bool:
    while x.node.primitive in (BROADCAST, RESHAPE):
        x = x.node.inputs[0]
    return scalar(x) == 0


def _weights(named: Mapping[str, Value], cell: Cell, blocks: Sequence[int], units: int) -> list[Value]:
    """W, R and B."""
    order = ops.constant((np.array(blocks)[:, None] * units + np.arange(units)).ravel())
    zeros = ops.full([len(blocks) * units], 0, named["state"].dtype)
    biases = [ops.take(named[name], order) if name in named else zeros for name in ("input_bias", "state_bias")]
    if isinstance(cell, ops.LSTMCell) and cell.forget_bias:
        biases[0] += np.repeat([0, 0, cell.forget_bias, 0], units)
    matrices = [ops.take(ops.transpose(named[name]), order) for name in ("input", "state")]
    return [each[None] for each in (*matrices, ops.concatenate(biases))]


def _guarded(x: Value, name: str, has_lengths: bool) -> Value:
    """onnxruntime aborts the process on an LSTM or GRU with an empty batch, and on a GRU with no steps or lengths.

    A Reshape cannot work out a length beside an empty axis, so this one raises an error first. It copies nothing.
    """
    fatal = {"RNN": (), "LSTM": (1,), "GRU": (1,) if has_lengths else (0, 1)}[name]
    if all(differ(x.shape[axis], 0) for axis in fatal):
        return x
    return operator("Reshape", [x, ops.constant([0, 0, -1] if 0 in fatal else [-1, 0, 0])], x.type)


@rule(RECURRENT)
def recurrent(site: Site, x: Value, *operands: Value, given: Sequence[str], cell: Cell, reverse: bool) -> Value | None:
    named, form = dict(zip(given, operands, strict=True)), _form(cell)
    mask, units = named.pop("mask", None), named["state"].shape[0]
    if form is None or "projection" in named or working_dtype(x.dtype) != FLOAT32 or not isinstance(units, int):
        return None
    activations = _activation_attributes(form.activations, site.opset)
    if activations is None or (mask is not None and not _marks_prefixes(mask)):
        return None
    named = {name: ops.cast(value, FLOAT32) for name, value in named.items()}
    states = "hc" if form.operator == "LSTM" else "h"
    starts = {k for k in states if k in named and not _is_zeros(named[k])}
    initial = [ops.broadcast_to(named[k], [ops.length(x, 1), units]) if k in starts else None for k in states]
    lengths = None if mask is None else ops.sum(ops.cast(mask, np.int32), 0)
    guarded = _guarded(ops.widened(x), form.operator, has_lengths=lengths is not None)
    inputs = [guarded, *_weights(named, cell, form.blocks, units), lengths]
    inputs += [None if state is None else state[None] for state in initial]
    if "peepholes" in named:
        inputs.append(ops.reshape(ops.take(named["peepholes"], ops.int_vector([0, 2, 1])), [1, 3 * units]))
    steps, batch = x.shape[:2]
    types = [tensor(FLOAT32, steps, 1, batch, units), *[tensor(FLOAT32, 1, batch, units)] * len(states)]
    settings = {
        "hidden_size": units,
        "direction": "reverse" if reverse else None,
        "clip": cell.clip and float(cell.clip),
    }
    y, *stacked = results(form.operator, inputs, types, **settings, **activations, **form.attributes)
    final = [ops.squeeze(state, 0) for state in stacked]
    if lengths is not None or not (isinstance(steps, int) and steps):
        # onnxruntime gives an empty sequence zeros for its initial state, or leaves an LSTM's cell unwritten.
        has_run = (ops.cast(ops.length(x, 0), INT64) if lengths is None else lengths[:, None]) > 0
        for place, old in enumerate(initial):
            if old is not None or (states[place] == "c" and lengths is None):
                final[place] = ops.where(has_run, final[place], 0 if old is None else old)
    return ops.pack(*(ops.cast(each, x.dtype) for each in (ops.squeeze(y, 1), *final)))
