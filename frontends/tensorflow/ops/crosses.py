"""Feature crosses: in each row, every combination of one value from each feature, as a hash or as joined text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse, thirds
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.ops.ragged import Ragged, crossed, sizes_of, splits_of
from ngcore.ops.text.hashing import UINT64
from ngcore.support.dtypes import INT64, STRING, DType, limits
from ngcore.support.errors import Error

_SEPARATOR = b"_X_"
_TYPES = ("sparse_types", "dense_types")


def _features(operands: Sequence[Value], sparse_count: int) -> list[Ragged]:
    """The sparse ones come first, and the rest are dense."""
    sparse, dense = thirds(operands[: 3 * sparse_count]), operands[3 * sparse_count :]
    if any(len(x.shape) != 2 for x in sparse) or any(x.rank != 2 for x in dense):
        raise Error("each feature must be a matrix")
    return [*(x.rows() for x in sparse), *map(Ragged.of_matrix, dense)]


def _joined(features: Sequence[Ragged], separator: bytes) -> Ragged:
    words = [Ragged(x if x.dtype == STRING else text.format_numbers(x), sizes) for x, sizes in features]
    chosen, counts = crossed(words)
    return Ragged(text.join(chosen, separator), counts)


def _hash(x: Value) -> Value:
    return text.fingerprint(x) if x.dtype == STRING else ops.cast(x, UINT64)


def _combined(hashes: Sequence[Ragged], buckets: int, key: int | None = None) -> Ragged:
    if buckets < 0:
        raise Error(f"it cannot have {buckets} buckets")
    chosen, counts = crossed(hashes)
    start = [] if key is None else [ops.constant(key % 2**64, UINT64)]
    return Ragged(text.bucket(reduce(text.combine_hashes, start + chosen), buckets or limits(INT64).max), counts)


def _cross(features: Sequence[Ragged], hashed: bool, buckets: int, key: int) -> Ragged:
    if not hashed:
        return _joined(features, _SEPARATOR)
    return _combined([Ragged(_hash(x), sizes) for x, sizes in features], buckets, key)


@translator("SparseCross", ignore=[*_TYPES, "out_type", "internal_type"])
def sparse_cross(*operands: Value, N: int, hashed_output: bool, num_buckets: int, hash_key: int) -> list[Value]:
    return Sparse.of_rows(_cross(_features(operands, N), hashed_output, num_buckets, hash_key)).results()


@translator("SparseCrossV2", ignore=_TYPES)
def sparse_cross_as_text(*operands: Value, N: int) -> list[Value]:
    return Sparse.of_rows(_joined(_features(operands[:-1], N), ops.known(operands[-1]).item())).results()


@translator("SparseCrossHashed", ignore=_TYPES)
def sparse_cross_hashed(*operands: Value, N: int) -> list[Value]:
    buckets, is_strong, salt = (ops.known(each).tolist() for each in operands[-3:])

    def hashed(x: Value, is_sparse: bool) -> Value:
        if x.dtype != STRING:
            if not (is_sparse or is_strong):
                return _hash(x)
            # TensorFlow hashes only the first four bytes of an integer.
            x = text.hash_input(ops.cast(x, np.uint32))
        return text.sip_hash(x, tuple(salt)) if is_strong else text.fingerprint(x)

    features = enumerate(_features(operands[:-3], N))
    return Sparse.of_rows(_combined([Ragged(hashed(x, i < N), sizes) for i, (x, sizes) in features], buckets)).results()


@translator(
    "RaggedCross",
    ignore=["ragged_values_types", "ragged_splits_types", "sparse_values_types", "dense_types", "out_values_type"],
)
def ragged_cross(
    *operands: Value,
    Nsparse: int,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: DType,
) -> list[Value]:
    """`input_order` has an R, an S or a D for each ragged, sparse or dense feature."""
    count = input_order.count("R")
    pairs = zip(operands[:count], operands[count : 2 * count], strict=True)
    ragged = [Ragged(ops.with_rank(x, "its values", 1), sizes_of(splits, ops.length(x, 0))) for x, splits in pairs]
    others = _features(operands[2 * count :], Nsparse)
    kinds = {"R": ragged, "S": others[:Nsparse], "D": others[Nsparse:]}
    values, sizes = _cross([kinds[kind].pop(0) for kind in input_order], hashed_output, num_buckets, hash_key)
    return [values, ops.cast(splits_of(sizes), out_row_splits_type)]
