"""Sets. The last axis of a dense or sparse tensor holds the members of one, and the other axes number the sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from frontends.tensorflow.ops.operands import INT32
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse, flat_indices, unflattened
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.ragged import Ragged, longest
from ngcore.ops.segments import ids_to_lengths, lengths_to_ids, places_in_segments
from ngcore.ops.sets import DENSE_RANKS, Unique, unique
from ngcore.support.errors import ShapeError

Operation: TypeAlias = Literal["a-b", "b-a", "intersection", "union"]
_KEPT: dict[Operation, Callable[[Value, Value], Value]] = {
    "a-b": lambda in_a, in_b: ~in_b,
    "b-a": lambda in_a, in_b: ~in_a,
    "intersection": ops.bitwise_and,
    "union": ops.bitwise_or,
}


class _Sets(NamedTuple):
    # For each member, the number of its set in row-major order.
    owners: Value
    members: Value
    shape: list[ops.Size]


def _leading(shape: list[ops.Size]) -> list[ops.Size]:
    if len(shape) < 2:
        raise ShapeError(f"sets need a rank of at least 2, not {len(shape)}")
    return shape[:-1]


def _sets(operands: tuple[Value, ...]) -> _Sets:
    if len(operands) == 1:
        shape, rows = _leading(ops.lengths(operands[0])), Ragged.of_matrix(ops.as_matrix(operands[0], -1))
        return _Sets(lengths_to_ids(rows.sizes), rows.values, shape)
    x = Sparse.of(*operands).in_bounds()
    shape = _leading(x.shape)
    # Even where it does not validate them, TensorFlow takes each set's members to be together.
    return _Sets(ops.in_order(flat_indices(x.indices, shape, range(len(shape)))), x.values, shape)


def _validated(operands: tuple[Value, ...], validate: bool) -> tuple[Value, ...]:
    return (Sparse.of(*operands).in_order().indices, *operands[1:]) if validate and len(operands) > 1 else operands


def _distinct(owners: Value, members: Value) -> Unique:
    return unique(owners * ops.length(members, 0) + DENSE_RANKS(members[:, None]))


def _operation(first_operands: int) -> Callable[..., list[Value]]:
    def translate(*operands: Value, set_operation: Operation, validate_indices: bool = True) -> list[Value]:
        a, b = (_sets(_validated(x, validate_indices)) for x in (operands[:first_operands], operands[first_operands:]))
        left, right = ops.of_one_shape([ops.int_vector(a.shape), ops.int_vector(b.shape)], "the inputs' shapes")
        fits = ops.check(left == right, "its inputs have sets of the shapes {} and {}", left, right)
        owners, members = ops.concatenate([a.owners, b.owners]), ops.concatenate([a.members, b.members])
        pairs, cut = _distinct(ops.after(owners, fits), members), ops.length(a.owners, 0)
        in_a = pairs.first < cut
        in_b = ids_to_lengths(pairs.inverse[cut:], ops.length(pairs.first, 0)) > 0
        kept = ops.compress(pairs.first, _KEPT[set_operation](in_a, in_b))
        counts = ids_to_lengths(owners := ops.take(owners, kept))
        indices = ops.stack([*unflattened(owners, a.shape), places_in_segments(counts)], 1)
        return Sparse(indices, ops.take(members, kept), [*a.shape, longest(counts)]).results()

    return translate


translator("DenseToDenseSetOperation", "DenseToSparseSetOperation")(_operation(1))
translator("SparseToSparseSetOperation")(_operation(3))


@translator("SetSize")
def set_size(indices: Value, values: Value, shape: Value, *, validate_indices: bool = True) -> Value:
    owners, members, lengths = _sets(_validated((indices, values, shape), validate_indices))
    counts = ids_to_lengths(ops.take(owners, _distinct(owners, members).first), ops.product(lengths))
    return ops.cast(ops.reshape(counts, lengths), INT32)
