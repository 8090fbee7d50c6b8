"""What CNTK's translators work on: a graph value that knows its dynamic axes.

CNTK's operators see one sample at a time, be it a member of a batch or a step of a sequence. So the batch
and sequence axes are folded into one axis of samples, and a network with a sequence axis has the same
nodes as one without.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from frontends.cntk.dictionary import StoredAxis
from frontends.cntk.dynamic_axes import leading_axes
from frontends.cntk.sequences import Sequences
from ngcore import ops
from ngcore.ir.axes import Role, differ
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length
from ngcore.ops import Size
from ngcore.ops.sparse_rows import SparseRows
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError


@dataclass(frozen=True, eq=False, repr=False)
class Variable:
    # The samples, if `batched`, and then the static axes in NumPy's order.
    value: Value
    batched: bool = False
    sequences: Sequences | None = None
    # `value` as it entered, if it is a weight. For a derivative, that is an input of the graph.
    weight: Value | None = None
    # The nonzeros of `value` as it entered, if it was fed sparse.
    entries: SparseRows | None = None

    @staticmethod
    def folded(value: Value, dynamic_rank: int, lengths: Value | None = None) -> Variable:
        """From the user's layout, which starts with that many of the batch and sequence axes."""
        if dynamic_rank < 2:
            return Variable(_with_roles(value, dynamic_rank), batched=bool(dynamic_rank))
        return Variable.along(Sequences(ops.length(value, 0), ops.length(value, 1), lengths), value)

    @staticmethod
    def along(sequences: Sequences, value: Value) -> Variable:
        """From [count, steps, ...]."""
        return Variable(_with_roles(ops.merge_axes(value, 0, 2), 1), True, sequences)

    def unfolded(self) -> Value:
        if not self.sequences:
            return _with_roles(self.value, self.first)
        return _with_roles(ops.reshape(self.value, [self.sequences.count, self.sequences.steps, *self.sizes]), 2)

    @property
    def timeline(self) -> Sequences:
        """`sequences`, for the operators that cannot do without."""
        if not self.sequences:
            raise ShapeError(f"its input {self} has no sequence axis")
        return self.sequences

    @property
    def is_constant(self) -> bool:
        return self.value.is_static or self.value is self.weight

    @property
    def sparse(self) -> SparseRows | None:
        return self.entries if self.entries and self.entries.dense is self.value else None

    @property
    def first(self) -> int:
        """Where in `value` the static axes start."""
        return int(self.batched)

    @property
    def rank(self) -> int:
        """As in CNTK, ranks and shapes count the static axes alone."""
        return self.value.rank - self.first

    @property
    def shape(self) -> tuple[Length, ...]:
        return self.value.shape[self.first :]

    @property
    def sizes(self) -> list[Size]:
        return ops.lengths(self.value)[self.first :]

    @property
    def static_axes(self) -> Ints:
        return tuple(range(self.first, self.value.rank))

    @property
    def vector_axes(self) -> Ints:
        """What softmax and its like take for one vector: a whole sample or, without a batch, only the last axis."""
        return self.static_axes if self.batched else self.static_axes[-1:]

    @property
    def vectors(self) -> Value:
        """A matrix with one such vector in each row."""
        return ops.as_matrix(self.value, self.value.rank - len(self.vector_axes))

    @property
    def samples(self) -> Value:
        """The value with an axis of samples in any case."""
        return self.value if self.batched else ops.expand_dims(self.value, 0)

    def padded_with(self, fill: float) -> Variable:
        if not self.sequences or self.sequences.ragged is None:
            return self
        real = ops.align(ops.merge_axes(self.sequences.mask, 0, 2), 0, self.value.rank)
        return self.holding(ops.where(real, self.value, fill))

    def not_empty(self) -> Variable:
        """For what combines the samples of a batch, which CNTK does only if there are any."""
        count = ops.length(self.value, 0) if self.batched else 1
        return self.holding(ops.after(self.value, ops.at_least(count, 1, "the batch is empty")))

    def without_padding(self) -> Variable:
        """The real samples, as a plain batch of one at least."""
        if not self.sequences or self.sequences.ragged is None:
            return Variable(self.not_empty().value, self.batched)
        return Variable(ops.compress(self.value, ops.merge_axes(self.sequences.mask, 0, 2)), batched=True)

    def at(self, times: Value) -> Value:
        """[count, any, ...]: the steps of each sequence that `times` [count, any] lists."""
        return ops.take(self.value, self.timeline.rows(times))

    def reversed(self) -> Variable:
        """Each sequence from its own end to its start."""
        own = self.timeline
        if own.ragged is None:
            return Variable.along(own, ops.flip(self.unfolded(), 1))
        return Variable.along(own, self.at(ops.maximum(own.ragged[:, None] - 1 - own.times, 0)))

    def position(self, axis: StoredAxis) -> int:
        """Where a static axis is in `value`."""
        if (stored := axis.stored_position(self.rank)) >= self.rank:
            raise ShapeError(f"its axis is out of range for {self}")
        return self.value.rank - 1 - stored

    def holding(self, value: Value) -> Variable:
        """Another value on the same dynamic axes."""
        return replace(self, value=value)

    def holding_samples(self, samples: Value) -> Variable:
        """The way back from `samples`."""
        return self.holding(samples if self.batched else ops.squeeze(samples, 0))

    def reshaped(self, sizes: Sequence[Size]) -> Variable:
        return self.holding(ops.reshape(self.value, [*ops.lengths(self.value)[: self.first], *sizes]))

    def with_rank(self, rank: int) -> Variable:
        """Put static axes of length 1 in front until there are at least `rank`."""
        return self.holding(ops.expand_dims(self.value, range(self.first, self.first + rank - self.rank)))

    def __repr__(self) -> str:
        return repr(self.value.type)


def _with_roles(value: Value, dynamic_rank: int) -> Value:
    # A dynamic axis that has been unpacked is a static axis like any other.
    static = (
        replace(axis, name="", role=Role.NONE) if axis.role in (Role.BATCH, Role.SEQUENCE) else axis
        for axis in value.axes[dynamic_rank:]
    )
    return ops.label(value, [*leading_axes(dynamic_rank), *static])


def agreeing(*operands: Variable) -> list[Variable]:
    """The operands in one dtype, which for constants is that of what they meet, and on the same dynamic axes."""
    if len({x.sequences is None for x in operands if x.batched}) > 1:
        raise ShapeError("only some of its inputs have a sequence axis")
    computed = [x.value.dtype for x in operands if not x.is_constant]
    dtype = computed[0] if computed else max((x.value.dtype for x in operands), key=lambda each: each.itemsize)
    return [x.holding(ops.cast(x.value, dtype)) if x.is_constant else x for x in operands]


def widest(operands: Sequence[Variable]) -> Variable:
    """The operand whose dynamic axes a result has."""
    result = max(operands, key=lambda x: x.batched)
    for x in operands:
        if result.sequences and x.sequences:
            result = replace(result, sequences=result.sequences.matching(x.sequences))
    return result


def aligned(*operands: Variable) -> list[Value]:
    """Values that broadcast in NumPy as the variables do in CNTK, where missing axes go behind the samples."""
    rank = max(x.rank for x in operands)
    return [(x.with_rank(rank) if x.batched else x).value for x in agreeing(*operands)]


def paired_vectors(*operands: Variable) -> list[Value]:
    """Each operand's `vectors`, for the operators that take two of the same size and do not broadcast."""
    matrices = [x.vectors for x in agreeing(*operands)]
    if any(differ(matrix.shape[1], matrices[0].shape[1]) for matrix in matrices):
        raise ShapeError(f"its inputs {' and '.join(map(str, operands))} differ in size")
    return matrices
