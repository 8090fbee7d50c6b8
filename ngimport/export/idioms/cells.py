"""A scan whose step is that of an LSTM, a GRU or a plain recurrent cell, however it arranges its weights."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import matches
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.recurrence import Cell
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import FLOAT32
from ngimport.export.idioms.affine import Affine, NotAffine, Product, as_product


class _Block(NamedTuple):
    """What goes into one gate, or into the candidate."""

    summed: Value
    # What stands for h in the product with the state's weights.
    recalled: Value
    # That product, where a gate scales it before it joins the rest.
    scaled: Value | None = None
    # The cell state that a peephole may look at.
    seen: Value | None = None


class _Step(NamedTuple):
    cell: Cell
    states: list[Value]  # h, and then c
    blocks: list[_Block]


def _lstm_output(o: Value, cell: Value) -> Value:
    return ops.sigmoid(o) * ops.tanh(cell)


def _lstm_cell(c: Value, i: Value, f: Value, candidate: Value) -> Value:
    return ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(candidate)


def _gru(h: Value, update: Value, candidate: Value) -> Value:
    return ops.sigmoid(update) * h + (1 - ops.sigmoid(update)) * ops.tanh(candidate)


def _reset(h: Value, reset: Value) -> Value:
    return ops.sigmoid(reset) * h


def _steps(body: Graph, carried: int) -> Iterator[_Step]:
    """The cells that the body may be. Whether their blocks are affine remains to be seen."""
    new = dict(zip(body.inputs[:carried], body.outputs, strict=False))
    for h, c in (list(new), list(new)[::-1]) if carried == 2 else ():
        for o, cell in matches(new[h], _lstm_output):
            for old, i, f, candidate in matches(cell, _lstm_cell):
                if old is c and cell is new[c]:
                    blocks = [_Block(i, h, seen=c), _Block(f, h, seen=c), _Block(candidate, h), _Block(o, h, seen=cell)]
                    yield _Step(ops.LSTMCell("ifco"), [h, c], blocks)
    if carried != 1:
        return
    ((h, y),) = new.items()
    if y.node.primitive is ops.tanh:
        yield _Step(ops.PlainCell(), [h], [_Block(y.node.inputs[0], h)])
    for old, update, candidate in matches(y, _gru):
        for gated in (node.outputs[0] for node in body.nodes if old is h):
            for scaled, reset in matches(gated, _reset):
                gates = [_Block(update, h), _Block(reset, h)]
                if scaled is h:
                    yield _Step(ops.GRUCell(), [h], [*gates, _Block(candidate, gated)])
                elif candidate.node.primitive is ops.add and gated in set(candidate.node.inputs):
                    driven = candidate.node.inputs[candidate.node.inputs[0] is gated]
                    yield _Step(ops.GRUCell(reset_after=True), [h], [*gates, _Block(driven, h, scaled)])


def _split_first(node: Node, operands: list[Value]) -> Value:
    """Gates that are squashed together and then split, as gates that are split and then squashed."""
    if node.primitive is SLICE and (squashed := operands[0].node).primitive is ops.sigmoid:
        return ops.sigmoid(node.primitive(*squashed.inputs, *operands[1:], **node.attributes))
    return rebuild(node, operands)


def as_layer(body: Graph, operands: Sequence[Value], carried: int, scanned: int, reverse: bool) -> Value | None:
    """The scan's results, from one recurrent layer."""
    body = rewrite(body, _split_first)
    given, read = dict(zip(body.inputs, operands, strict=True)), body.consumers()
    states, new = body.inputs[:carried], dict(zip(body.inputs, body.outputs[:carried], strict=False))
    sequences = {x: given[x] for x in body.inputs[carried : carried + scanned] if x in read}
    if any(x.rank != 2 or x.dtype != FLOAT32 for x in (*states, *sequences)):
        return None
    # A step may broadcast one row of input against many of state, which a layer does not.
    if any(item.shape[0] == 1 != state.shape[0] for item in sequences for state in states):
        return None
    for step in _steps(body, carried):
        if all(y is new[step.states[0]] for y in body.outputs[carried:]):
            with suppress(NotAffine):
                x, weights = _weights(step, sequences)
                outputs, *final = ops.recurrent(
                    x, step.cell, weights, [given[each] for each in step.states], None, reverse
                )
                last = dict(zip(step.states, final, strict=True))
                return ops.pack(*(last[each] for each in states), *[outputs] * len(body.outputs[carried:]))
    return None


def _weights(step: _Step, sequences: Mapping[Value, Value]) -> tuple[Value, ops.CellWeights]:
    """The layer's input and weights."""
    units = step.states[0].shape[1]
    if not isinstance(units, int) or any(each.shape[1] != units for each in step.states):
        raise NotAffine
    zeros = ops.full([units], 0, FLOAT32)
    driving, matrices, biases, peepholes = [], [], [], []
    for block in step.blocks:
        summed = Affine(block.summed, units, [*sequences, block.recalled], block.seen)
        recalling = summed if block.scaled is None else Affine(block.scaled, units, [block.recalled])
        matrices.append(recalling.take_matrix(block.recalled))
        biases.append(zeros if recalling is summed else recalling.bias)
        if recalling is not summed and recalling.columns:
            raise NotAffine
        driving.append(_from_input(summed, sequences))
        peepholes += [] if block.seen is None else [summed.peephole]
    if len({each.route for each in driving}) > 1:
        raise NotAffine
    looks = any(each is not None for each in peepholes)
    return driving[0].x, ops.CellWeights(
        ops.concatenate([each.weights for each in driving], 1),
        ops.concatenate(matrices, 1),
        ops.concatenate([each.bias for each in driving]),
        ops.concatenate(biases),
        ops.stack([zeros if each is None else each for each in peepholes]) if looks else None,
    )


def _from_input(rest: Affine, sequences: Mapping[Value, Value]) -> Product:
    """The input's product may be in the step, or have been made for all steps at once."""
    terms = [*rest.matrices, *rest.columns]
    if len(terms) != 1 or (item := terms[0]) not in sequences:
        raise NotAffine
    if rest.matrices:
        return Product(sequences[item], rest.matrices[item], rest.bias, (id(item),))
    whole, columns = as_product(sequences[item]), rest.columns[item]
    return whole._replace(weights=whole.weights[:, columns], bias=whole.bias[columns] + rest.bias)
