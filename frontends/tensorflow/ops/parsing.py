"""tf.Example and tf.SequenceExample. The six operators differ in where they keep their keys, and in having a batch."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.records.examples import KINDS, ExampleCodec
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.decoding.records import Field, Parsed, parse_records
from ngcore.ops.ragged import longest, splits_of
from ngcore.ops.segments import lengths_to_ids, places_in_segments
from ngcore.support.dtypes import DType
from ngcore.support.errors import ShapeError, Unsupported
from ngcore.support.strings import to_str

_Keys = tuple[str, ...]
_List = Sequence[Any]
# These repeat the lengths of the lists of types.
_COUNTS = ["Nsparse", "Ndense", "num_sparse"]
_COUNTS += [f"N{side}_{layout}" for side in ("context", "feature_list") for layout in ("sparse", "dense")]


class _Group(NamedTuple):
    """The features of a record, or its feature lists."""

    sparse: list[Field]
    dense: list[Field]
    ragged: list[Field]
    # For each dense feature, and for each ragged one.
    fills: list[Value | None]
    split_types: _List = ()


def _keys(*operands: Value) -> _Keys:
    return tuple(to_str(key) for operand in operands for key in ops.known(operand).ravel())


def _field(key: str, dtype: DType, shape: Any, steps: Any, required: bool = False) -> Field:
    if dtype not in KINDS or None in (shape or ()):
        raise Unsupported(f"feature {key!r} cannot have dtype {dtype} and shape {shape}")
    return Field(key, dtype, shape, steps, required)


def _uneven(keys: _Keys, dtypes: _List, steps: str = "none") -> list[Field]:
    return [_field(key, dtype, None, steps) for key, dtype in zip(keys, dtypes, strict=True)]


def _features(
    keys: Sequence[_Keys],
    defaults: Sequence[Value],
    shapes: _List,
    sparse: _List,
    ragged: _List = (),
    splits: _List = (),
) -> _Group:
    """`keys` are the sparse, the dense and the ragged ones."""
    dense, fills = [], list[Value | None]()
    for key, default, shape in zip(keys[1], defaults, shapes, strict=True):
        size = math.prod(ops.known_shape(default))
        is_packed = shape[:1] == (None,)
        shape = shape[is_packed:]
        dense.append(_field(key, default.dtype, shape, "packed" if is_packed else "none", not (size or is_packed)))
        if is_packed and size != 1:
            raise ShapeError(f"feature {key!r} needs one value to pad with, and has {size}")
        fills.append(ops.reshape(default, [] if is_packed else shape) if size else None)
    return _Group(_uneven(keys[0], sparse), dense, _uneven(keys[2], ragged), fills, splits)


def _feature_lists(
    keys: Sequence[_Keys],
    optional: Collection[str],
    dtypes: _List,
    shapes: _List,
    sparse: _List,
    ragged: _List = (),
    splits: _List = (),
) -> _Group:
    typed = zip(keys[1], dtypes, shapes, strict=True)
    dense = [_field(key, dtype, shape, "listed", key not in optional) for key, dtype, shape in typed]
    uneven = _uneven(keys[0], sparse, "listed"), _uneven(keys[2], ragged, "listed")
    return _Group(uneven[0], dense, uneven[1], [None] * len(dense), splits)


def _sparse(parsed: Parsed, is_listed: bool, is_single: bool) -> tuple[Value, Value, Value]:
    rows, counts = lengths_to_ids(parsed.counts), [parsed.steps] * is_listed + [parsed.counts]
    outer = [lengths_to_ids(parsed.steps), places_in_segments(parsed.steps)] if is_listed else []
    places = [*([ops.take(each, rows) for each in outer] or [rows]), places_in_segments(parsed.counts)]
    shape = [ops.length(parsed.steps, 0), *map(longest, counts)]
    return ops.stack(places[is_single:], 1), parsed.values, ops.int_vector(shape[is_single:])


def _results(group: _Group, parsed: Iterator[Parsed], is_listed: bool, is_single: bool, lengths: bool) -> list[Value]:
    sparse, dense, ragged = (list(islice(parsed, len(fields))) for fields in group[:3])
    results = [
        part for parts in zip(*(_sparse(x, is_listed, is_single) for x in sparse), strict=True) for part in parts
    ]
    columns = [x.values for x in dense] + [x.steps for x in dense if is_listed and lengths]
    results += [ops.squeeze(column, 0) if is_single else column for column in columns]
    results += [x.values for x in ragged]
    typed = list(zip(ragged, group.split_types, strict=True))
    results += [ops.cast(splits_of(x.steps), dtype) for x, dtype in typed if is_listed]
    return results + [ops.cast(splits_of(x.counts), dtype) for x, dtype in typed]


def _parse(records: Value, *groups: _Group, lengths: bool = True) -> list[Value]:
    """The results in TensorFlow's order. A second group is that of the feature lists."""
    fields = [field for group in groups for part in group[:3] for field in part]
    fills = [x for group in groups for x in (*[None] * len(group.sparse), *group.fills, *[None] * len(group.ragged))]
    codec = ExampleCodec("Example" if len(groups) == 1 else "SequenceExample")
    parsed = iter(parse_records(records if records.rank else records[None], codec, fields, fills))
    return [
        x for place, group in enumerate(groups) for x in _results(group, parsed, place > 0, not records.rank, lengths)
    ]


def _batch(records: Value) -> Value:
    return ops.with_rank(records, "the batch of records", 1)


def _single(record: Value) -> Value:
    return ops.with_rank(record, "the record", 0)


@translator("ParseExample", ignore=[*_COUNTS, "Tdense"])
def parse_example(
    records: Value, names: Value, *others: Value, sparse_types: _List = (), dense_shapes: _List = ()
) -> list[Value]:
    first, second = len(sparse_types), len(sparse_types) + len(dense_shapes)
    keys = _keys(*others[:first]), _keys(*others[first:second]), ()
    return _parse(_batch(records), _features(keys, others[second:], dense_shapes, sparse_types))


@translator("ParseExampleV2", ignore=[*_COUNTS, "Tdense"])
def parse_example_v2(
    records: Value,
    names: Value,
    *others: Value,
    sparse_types: _List = (),
    dense_shapes: _List = (),
    ragged_value_types: _List = (),
    ragged_split_types: _List = (),
) -> list[Value]:
    types = sparse_types, ragged_value_types, ragged_split_types
    return _parse(records, _features([_keys(each) for each in others[:3]], others[3:], dense_shapes, *types))


@translator("ParseSingleExample", ignore=[*_COUNTS, "Tdense"])
def parse_single_example(
    record: Value,
    *defaults: Value,
    sparse_keys: _Keys = (),
    dense_keys: _Keys = (),
    sparse_types: _List = (),
    dense_shapes: _List = (),
) -> list[Value]:
    return _parse(_single(record), _features((sparse_keys, dense_keys, ()), defaults, dense_shapes, sparse_types))


@translator("ParseSingleSequenceExample", ignore=[*_COUNTS, "Tcontext_dense"])
def parse_single_sequence_example(
    record: Value,
    optional: Value,
    *others: Value,
    context_sparse_types: _List = (),
    context_dense_shapes: _List = (),
    feature_list_sparse_types: _List = (),
    feature_list_dense_types: _List = (),
    feature_list_dense_shapes: _List = (),
) -> list[Value]:
    rest = iter(others)
    lists = context_sparse_types, context_dense_shapes, feature_list_sparse_types, feature_list_dense_types
    keys = [_keys(*islice(rest, len(each))) for each in lists]
    context = _features((*keys[:2], ()), list(rest)[:-1], context_dense_shapes, context_sparse_types)
    types = feature_list_dense_types, feature_list_dense_shapes, feature_list_sparse_types
    return _parse(_single(record), context, _feature_lists((*keys[2:], ()), _keys(optional), *types), lengths=False)


@translator("ParseSequenceExample", ignore=[*_COUNTS, "Tcontext_dense"])
def parse_sequence_example(
    records: Value,
    names: Value,
    *defaults: Value,
    feature_list_dense_missing_assumed_empty: _Keys = (),
    context_sparse_keys: _Keys = (),
    context_dense_keys: _Keys = (),
    feature_list_sparse_keys: _Keys = (),
    feature_list_dense_keys: _Keys = (),
    context_sparse_types: _List = (),
    context_dense_shapes: _List = (),
    feature_list_sparse_types: _List = (),
    feature_list_dense_types: _List = (),
    feature_list_dense_shapes: _List = (),
) -> list[Value]:
    keys = context_sparse_keys, context_dense_keys, (), feature_list_sparse_keys, feature_list_dense_keys, ()
    context = _features(keys[:3], defaults, context_dense_shapes, context_sparse_types)
    types = feature_list_dense_types, feature_list_dense_shapes, feature_list_sparse_types
    return _parse(_batch(records), context, _feature_lists(keys[3:], feature_list_dense_missing_assumed_empty, *types))


@translator("ParseSequenceExampleV2", ignore=[*_COUNTS, "Tcontext_dense"])
def parse_sequence_example_v2(
    records: Value,
    names: Value,
    *others: Value,
    context_sparse_types: _List = (),
    context_dense_shapes: _List = (),
    context_ragged_value_types: _List = (),
    context_ragged_split_types: _List = (),
    feature_list_sparse_types: _List = (),
    feature_list_dense_types: _List = (),
    feature_list_dense_shapes: _List = (),
    feature_list_ragged_value_types: _List = (),
    feature_list_ragged_split_types: _List = (),
) -> list[Value]:
    keys = [_keys(each) for each in others[:6]]
    optional = [key for key, may_lack in zip(keys[4], ops.known(others[6]).ravel(), strict=True) if may_lack]
    ragged = context_ragged_value_types, context_ragged_split_types
    context = _features(keys[:3], others[7:], context_dense_shapes, context_sparse_types, *ragged)
    types = feature_list_dense_types, feature_list_dense_shapes, feature_list_sparse_types
    ragged = feature_list_ragged_value_types, feature_list_ragged_split_types
    return _parse(records, context, _feature_lists(keys[3:], optional, *types, *ragged))
