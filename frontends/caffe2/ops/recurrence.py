"""RecurrentNetwork, and the units that its step nets end in. Time is the first axis and the batch the second."""

from __future__ import annotations

from collections import Counter

import numpy as np

from frontends.caffe2.blobs import Blob, Unset, tensor_in
from frontends.caffe2.nesting import Link, RecurrentNetwork
from frontends.caffe2.ops.base import flat, translator
from frontends.common.driver import Body
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error, ShapeError, Unsupported
from ngcore.support.limits import require_parts


def _written_links(wiring: RecurrentNetwork) -> dict[str, Link]:
    """Each state's link that the step net writes, in the order of the step's results.

    The rows before that link's offset are the state's past, and a step may read no others.
    """
    step = wiring.step
    for blob, count in Counter(link.inner for link in wiring.links).items():
        if count > 1:
            raise Unsupported(f"blob {blob!r} of its step net has several links")
    for use in wiring.shared_uses:
        if use.blob in step.writes:
            raise Unsupported(f"its step net updates {use.blob!r}, which is not one of its recurrent states")
    written: dict[str, Link] = {}
    for link in wiring.links:
        if link.offset < 0 or link.window < 1:
            raise Error(f"the link of {link.inner!r} has offset {link.offset} and window {link.window}")
        if link.inner in step.writes:
            if link.buffer not in wiring.states or link.buffer in written or not link.offset or link.window > 1:
                raise Unsupported(f"its step net writes {link.inner!r}, which is not the next row of a state")
            written[link.buffer] = link
    for state in wiring.states.keys() - written.keys():
        raise Error(f"its step net never writes the state {state!r}")
    for link in wiring.links:
        is_read = link.inner in step.outside_reads and link.buffer in written
        if is_read and link.offset + link.window > written[link.buffer].offset:
            raise Error(f"its step net is a cycle, not a recurrence: it reads {link.inner!r} before any step writes it")
    return written


def _first_rows(initial: Value, count: int, batch: ops.Size) -> Value:
    """[count, batch, size], from that, from [batch, size], or from [size] for every sequence."""
    if not 1 <= initial.rank <= 3:
        raise ShapeError(f"an initial state has one to three axes, not {list(initial.axes)}")
    if initial.rank == 1:
        initial = ops.broadcast_to(initial, [batch, ops.length(initial, 0)])
    rows = initial if initial.rank == 3 else initial[None]
    rows = ops.with_length(rows, 1, batch, "an initial state is for {} sequences, and there are {}")
    return ops.with_length(rows, 0, count, "an initial state has {} rows, and its links require {}")


def _windows(sequence: Value, link: Link, steps: ops.Size) -> Value:
    """[steps, window, ...]: what the link shows at each step."""
    complaint = f"the sequence {link.buffer!r} lasts for {{}} steps, and there are {{}}"
    require_parts(link.window)
    starts = range(link.offset, link.offset + link.window)
    return ops.stack([ops.with_length(sequence[start : start + steps], 0, steps, complaint) for start in starts], 1)


@translator("RecurrentNetwork")
def recurrent_network(*operands: Blob, blobs: list[str], step: Body, wiring: RecurrentNetwork) -> list[Blob]:
    """One step for each row of the first input. A state is carried as the rows that a step can still see."""
    outer, written = dict(zip(blobs, operands, strict=True)), _written_links(wiring)
    if (first := tensor_in(operands[0])).rank < 2:
        raise ShapeError(f"its first input must be [time, batch, ...], not {list(first.axes)}")
    steps, batch = ops.lengths(first)[:2]
    initial = [_first_rows(tensor_in(outer[wiring.states[name]]), link.offset, batch) for name, link in written.items()]
    read = [link for link in wiring.links if link.inner in wiring.step.outside_reads]
    scanned = [link for link in read if link.buffer not in written]

    def advance(*values: Value) -> list[Value]:
        past, (time, *rows) = dict(zip(written, values, strict=False)), values[len(written) :]
        scope = outer | {wiring.timestep: time} | {link.inner: row for link, row in zip(scanned, rows, strict=True)}
        scope |= {x.inner: past[x.buffer][x.offset : x.offset + x.window] for x in read if x.buffer in written}
        results = step(*(scope[blob] for blob in wiring.step.outside_reads))
        # A result lands in the buffer's memory, whatever its own shape.
        pairs = [
            (old, ops.reshape(tensor_in(new), [1, *ops.lengths(old)[1:]]))
            for old, new in zip(past.values(), results, strict=True)
        ]
        carried = [new if old.shape[0] == 1 else ops.concatenate([old[1:], new]) for old, new in pairs]
        return [*carried, *(ops.squeeze(new, 0) for _, new in pairs)]

    times = ops.cast(ops.arange(0, steps), np.int32)[:, None]
    results = ops.scan(advance, initial, [times, *(_windows(tensor_in(outer[x.buffer]), x, steps) for x in scanned)])

    def rows_from(buffer: str, offset: int) -> Value:
        if buffer not in written:
            return tensor_in(outer[buffer])[offset:]
        index, known = list(written).index(buffer), written[buffer].offset
        last, new = results[index], results[len(written) + index]
        if -known <= offset < 0:
            return last[offset:]
        return new if offset == known else ops.concatenate([initial[index], new])[offset:]

    return [*(rows_from(alias.buffer, alias.offset) for alias in wiring.aliases), Unset("a list of workspaces")]


def _gates_for(state: Value, gates: Value, count: int) -> Value:
    if state.rank != 3 or gates.rank != 3:
        raise ShapeError(f"its state and gates must be [1, batch, size], not {list(state.axes)} and {list(gates.axes)}")
    gates = ops.with_length(gates, 0, 1, "its gates are for {} steps, and it takes {}")
    gates = ops.with_length(gates, 1, ops.length(state, 1), "its gates are for {} sequences and its state for {}")
    return ops.with_length(gates, 2, count * ops.length(state, 2), "it has {} gates, and its state requires {}")


def _within_lengths(new: Value, old: Value, timing: tuple[Value, ...], has_lengths: bool, drop_states: bool) -> Value:
    """Past the end of its sequence, a state is held or dropped. `timing` is the lengths, if any, and the step."""
    if len(timing) != 1 + has_lengths:
        raise Error(
            f"after its gates it takes {'the lengths and ' * has_lengths}the timestep, not {len(timing)} inputs"
        )
    if not has_lengths:
        return new
    lengths = ops.with_length(flat(timing[0]), 0, ops.length(old, 1), "there are {} lengths for {} sequences")
    return ops.where(flat(timing[1])[:1] < lengths[:, None], new, 0 if drop_states else old)


@translator("LSTMUnit")
def lstm_unit(
    h: Value,
    c: Value,
    gates: Value,
    *timing: Value,
    forget_bias: float = 0,
    sequence_lengths: bool = True,
    drop_states: bool = False,
) -> list[Value]:
    new = ops.LSTMCell("ifoc", forget_bias=forget_bias).gates(_gates_for(c, gates, 4), c)
    pairs = (new["h"], ops.reshape(h, ops.lengths(c))), (new["cell"], c)
    return [_within_lengths(*pair, timing, sequence_lengths, drop_states) for pair in pairs]


@translator("GRUUnit")
def gru_unit(h: Value, gates: Value, *timing: Value, sequence_lengths: bool = True, drop_states: bool = False) -> Value:
    """The step net has applied the reset gate, which comes first."""
    _, update, candidate = ops.split(_gates_for(h, gates, 3), 3, 2)
    kept = ops.sigmoid(update)
    return _within_lengths(h * kept + ops.tanh(candidate) * (1 - kept), h, timing, sequence_lengths, drop_states)
