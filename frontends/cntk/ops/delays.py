"""PastValue and FutureValue, where they are not on a cycle. The future is the past of the reversed sequences."""

from __future__ import annotations

from frontends.cntk.ops.registry import translator
from frontends.cntk.sequences import Sequences, checked
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Size
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error


def backwards(x: Variable) -> Variable:
    return x.reversed() if x.sequences else x


def prehistory(initial: Variable, offset: int, sequences: Sequences, sizes: list[Size]) -> Value:
    """[count, min(offset, steps), *sizes]: what a delay gives until it reaches into its own sequences.

    That is `initial` at every step or, if it is a batch of sequences itself, the end of each.
    """
    initial, steps = initial.with_rank(len(sizes)), ops.minimum(ops.cast(sequences.steps, INT64), offset)
    if earlier := initial.sequences:
        lengths = earlier.lengths[:, None]
        lengths = checked(
            lengths, (lengths > 1) & (lengths < offset), "{} initial sequences are shorter than its offset"
        )
        given = initial.at(ops.maximum(lengths - offset + ops.arange(0, steps), 0))
    else:
        given = ops.expand_dims(initial.samples, 1)
    return ops.broadcast_to(given, [sequences.count, steps, *sizes])


def delayed_sizes(x: Variable, initial: Variable) -> list[Size]:
    """The static shapes of a delay's two operands broadcast against each other."""
    rank = max(x.rank, initial.rank)
    pairs = zip(x.with_rank(rank).sizes, initial.with_rank(rank).sizes, strict=True)
    return [other if isinstance(own, int) and own == 1 else own for own, other in pairs]


@translator("PastValue")
def past_value(x: Variable, initial: Variable, *, offset: int) -> Variable:
    if offset < 0:
        raise Error(f"its offset {offset} is negative")
    own, sizes = x.timeline, delayed_sizes(x, initial)
    steps = ops.broadcast_to(x.with_rank(len(sizes)).unfolded(), [own.count, own.steps, *sizes])
    joined = ops.concatenate([ops.cast(prehistory(initial, offset, own, sizes), steps.dtype), steps], 1)
    return Variable.along(own, ops.slice_axis(joined, 1, 0, own.steps))


@translator("FutureValue")
def future_value(x: Variable, initial: Variable, *, offset: int) -> Variable:
    return past_value(x.reversed(), backwards(initial), offset=offset).reversed()
