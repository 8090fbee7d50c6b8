"""Strings: editing, splitting, joining, numbers and hashes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from frontends.tensorflow.ops.operands import INT32
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.ops.complex_numbers import to_pairs
from ngcore.ops.ragged import Ragged, sizes_of, splits_of
from ngcore.ops.text.hashing import UINT64
from ngcore.ops.text.summaries import summary
from ngcore.support.dtypes import BOOL, FLOAT32, INT64, STRING, DType, Ints, is_integer
from ngcore.support.errors import Error, ShapeError

Unit: TypeAlias = Literal["BYTE", "UTF8_CHAR"]
_MURMUR_SEED = 0xDECAFCAFFE


def _literal(content: bytes) -> Value:
    return ops.constant(content, STRING)


def _case(upper: bool) -> Callable[..., Value]:
    def translate(x: Value, *, encoding: Literal["", "utf-8"] = "") -> Value:
        # TensorFlow hands its Unicode library a C string, which ends at the first NUL.
        return text.change_case(text.replace(x, rb"\x00\C*", b"") if encoding else x, upper, unicode=bool(encoding))

    return translate


translator("StringLower")(_case(upper=False))
translator("StringUpper")(_case(upper=True))
translator("StringStrip")(text.strip)
translator("DecodeBase64")(text.decode_base64)


@translator("EncodeBase64")
def encode_base64(x: Value, *, pad: bool = False) -> Value:
    return text.encode_base64(x, pad)


@translator("StringLength")
def length(x: Value, *, unit: Unit = "BYTE") -> Value:
    return ops.cast(text.string_length(x, unit != "BYTE"), INT32)


@translator("Substr")
def substring(x: Value, start: Value, count: Value, *, unit: Unit = "BYTE") -> Value:
    start, count = ops.of_one_shape([start, count], "its positions and lengths")
    if unit == "BYTE":
        return text.substring(x, start, count)
    # In characters, a negative length takes none of them, and must not lead beyond the front.
    start = ops.where((start < 0) & (count < 0), start + count, start)
    return text.substring(x, start, ops.maximum(count, 0), in_characters=True)


@translator("RegexReplace", "StaticRegexReplace")
def regex_replace(x: Value, pattern: bytes, rewrite: bytes, *, replace_global: bool = True) -> Value:
    return text.replace(x, pattern, rewrite, replace_global)


@translator("RegexFullMatch", "StaticRegexFullMatch")
def regex_full_match(x: Value, pattern: bytes) -> Value:
    return text.full_match(x, pattern)


@translator("StringSplit")
def split_on_any(x: Value, delimiter: bytes, *, skip_empty: bool = True) -> list[Value]:
    pieces = text.split_on_any(ops.with_rank(x, "its input", 1), delimiter, keep_empty=not skip_empty)
    return Sparse.of_rows(Ragged(*pieces)).results()


@translator("StringSplitV2")
def split(x: Value, sep: bytes, *, maxsplit: int = -1) -> list[Value]:
    return Sparse.of_rows(Ragged(*text.split(ops.with_rank(x, "its input", 1), sep, max(maxsplit, -1)))).results()


@translator("StringJoin")
def join(*parts: Value, separator: bytes = b"") -> Value:
    """Only scalars are broadcast."""
    shaped = [x for x in parts if x.rank]
    checked = iter(ops.of_one_shape(shaped) if shaped else ())
    return text.join([next(checked) if x.rank else x for x in parts] or [_literal(b"")], separator)


@translator("ReduceJoin")
def reduce_join(x: Value, axes: Ints, *, keep_dims: bool = False, separator: bytes = b"") -> Value:
    # The first of TensorFlow's axes varies fastest.
    return text.join_along(x, axes[::-1], separator, keep_dims)


@translator("StringNGrams")
def ngrams(
    tokens: Value,
    splits: Value,
    *,
    separator: bytes,
    ngram_widths: Ints,
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
    Tsplits: DType = INT64,
) -> list[Value]:
    total = ops.length(ops.with_rank(tokens, "its tokens", 1), 0)
    pads = (left_pad, right_pad)
    values, counts = text.ngrams(
        tokens, sizes_of(splits, total), ngram_widths, separator, pad_width, pads, preserve_short_sequences
    )
    if pad_width:
        # A batch without any token has no n-grams, not even of padding.
        counts = ops.where(ops.cast(total, INT64) > 0, counts, 0)
        values = values[: ops.sum(counts)]
    return [values, ops.cast(splits_of(counts), Tsplits)]


@translator("StringToNumber")
def to_number(x: Value, *, out_type: DType = FLOAT32) -> Value:
    return text.parse_numbers(x, out_type)


@translator("AsString")
def as_string(
    x: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: Literal["", " ", "+", "-", "0", "#"] = "",
) -> Value:
    is_exact = x.dtype == BOOL or is_integer(x.dtype)
    if (scientific and shortest) or (is_exact and (scientific or shortest or precision >= 0)):
        raise Error(f"its precision and notation do not suit {x.dtype}")
    if x.dtype == BOOL:
        return ops.where(x, _literal(b"true"), _literal(b"false"))
    if x.dtype == STRING and width <= 0:
        return x
    letter = "s" if x.dtype == STRING else "d" if is_exact else "g" if shortest else "e" if scientific else "f"
    flag = "" if x.dtype.kind == "u" and fill in ("+", " ") else fill
    conversion = f"%{flag}{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}{letter}"
    if x.dtype.kind != "c":
        return text.format_numbers(x, conversion)
    return _literal(b"(") + text.join_along(text.format_numbers(to_pairs(x), conversion), [-1], b",") + _literal(b")")


@translator("StringFormat")
def string_format(*tensors: Value, template: bytes = b"%s", placeholder: bytes = b"%s", summarize: int = 3) -> Value:
    first, *others = template.split(placeholder)
    if len(others) != len(tensors):
        raise Error(f"its template has {len(others)} placeholders for {len(tensors)} inputs")
    rest = [part for x, after in zip(tensors, others, strict=True) for part in (summary(x, summarize), _literal(after))]
    return text.join([_literal(first), *rest])


@translator("StringToHashBucket")
def hash_bucket(x: Value, *, num_buckets: int) -> Value:
    return text.bucket(text.murmur_hash(x, _MURMUR_SEED), num_buckets)


@translator("StringToHashBucketFast")
def fast_hash_bucket(x: Value, *, num_buckets: int) -> Value:
    return text.bucket(text.fingerprint(x), num_buckets)


@translator("StringToHashBucketStrong")
def strong_hash_bucket(x: Value, *, num_buckets: int, key: Ints) -> Value:
    return text.bucket(text.sip_hash(x, key), num_buckets)


@translator("Fingerprint")
def fingerprint(x: Value, method: Literal["farmhash64"]) -> Value:
    """The eight bytes of a hash for each row. A row of several strings is hashed by way of their hashes."""
    if not x.rank:
        raise ShapeError("its input must not be a scalar")
    rows = text.fingerprint(ops.as_matrix(x, 1)) if x.dtype == STRING else x
    hashes = text.fingerprint(text.hash_input(rows))
    if x.dtype == STRING:
        only = ops.sum(rows, 1)
        hashes = ops.where(ops.cast(ops.length(rows, 1), INT64) == 1, only, hashes)
    return ops.cast(ops.right_shift(hashes[:, None], ops.constant(np.arange(0, 64, 8), UINT64)), np.uint8)
