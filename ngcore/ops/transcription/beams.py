"""Reading whole hypotheses out of the record of a beam search."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64


def trace_beams(tokens: Value, parents: Value, lengths: Value, fill: Value) -> Value:
    """The tokens that led to each final beam, and `fill` after its length.

    `tokens` and `parents` are [time, batch, beam], and `lengths` broadcasts to [batch, beam].
    """
    steps, batch, width = ops.lengths(tokens)
    is_running = ops.arange(0, steps)[:, None, None] < ops.cast(lengths, INT64)

    def step_back(beams: Value, own_parents: Value, running: Value) -> list[Value]:
        earlier = ops.take_along_axis(own_parents, ops.clip(beams, 0, width - 1), 1)
        return [ops.where(running, earlier, beams), beams]

    last = ops.broadcast_to(ops.arange(0, width), [batch, width])
    _, beams = ops.scan(step_back, [last], [ops.cast(parents, INT64), is_running], reverse=True)
    beams = ops.within(beams, width - 1, "{} parent ids are not those of a beam")
    return ops.where(is_running, ops.take_along_axis(tokens, beams, 2), fill)


def ended_at_first(tokens: Value, end: Value) -> Value:
    """All that follows an `end` along the first axis is `end` too."""
    return ops.where(ops.accumulate(ops.cast(tokens == end, INT64), 0) > 0, end, tokens)
