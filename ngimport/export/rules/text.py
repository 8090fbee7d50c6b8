"""Text. ONNX can split at a fixed string and join two strings, and the rest is built from those where it can be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ngcore import ops
from ngcore.ir.graph import Primitive, Value
from ngcore.ops import text
from ngcore.ops.ragged import Ragged, longest
from ngcore.ops.segments import ids_to_lengths, segment_starts
from ngcore.ops.text import editing, hashing, numbers, patterns, scripts, serializing, splitting, summaries, unicode
from ngcore.ops.text.joining import JOIN_PAIRS, JOIN_SEGMENTS
from ngcore.support.dtypes import INT64, STRING, DType, is_integer
from ngcore.support.errors import Unsupported
from ngimport.export.selection.loops import counted_loop
from ngimport.export.selection.operators import element_type, operator, results, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

_LACKING: dict[str, list[Primitive]] = {
    "has no FarmHash": [hashing.FINGERPRINT],
    "has no such hash": [hashing.MURMUR_HASH, hashing.SIP_HASH, hashing.HASH_INPUT],
    "has no base64": [editing.ENCODE_BASE64, editing.DECODE_BASE64],
    "cannot measure or cut a string": [editing.STRING_LENGTH, editing.SUBSTRING, editing.STRIP],
    "cannot search a string for a regular expression": [patterns.FIND_ALL],
    "has no code points": [unicode.DECODE_UNICODE, unicode.ENCODE_CHARACTERS, scripts.SCRIPT_CODES],
    "cannot print a tensor": [summaries.SUMMARY],
    "has no tensors of ragged or sparse tensors": [serializing.SERIALIZE_SEGMENTS, serializing.DESERIALIZE_SEGMENTS],
}
# What onnxruntime's Cast reads as we do. It would also read the start of any other text.
_INTEGER = rb"\s*[-+]?\d+\s*"
_FLOAT = rb"(?i)\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan|0x[\da-f]+)\s*"


@rule(*(primitive for primitives in _LACKING.values() for primitive in primitives))
def lacking(site: Site, *operands: Value, **attributes: Any) -> Value:
    raise Unsupported("ONNX " + next(reason for reason, each in _LACKING.items() if site.node.primitive in each))


def _literal(content: bytes) -> Value:
    return ops.constant(content, STRING)


def _flat(x: Value) -> Value:
    return ops.merge_axes(x, 0, x.rank)


def _with_spare(strings: Value) -> Value:
    """These operators treat a vector without any text in ways of their own."""
    return ops.concatenate([strings, _literal(b"_")[None]])


@rule(editing.CHANGE_CASE)
def change_case(site: Site, x: Value, *, upper: bool, unicode: bool) -> Value:
    """The letters of the locale "C" are those of ASCII."""
    if unicode:
        raise Unsupported("ONNX changes the case of Unicode's letters by the machine's locale")
    spared, action = _with_spare(_flat(x)), "UPPER" if upper else "LOWER"
    changed = operator("StringNormalizer", [spared], spared.type, case_change_action=action, locale="C")
    return ops.reshape(changed[:-1], ops.lengths(x))


def _split(x: Value, separators: Sequence[bytes], most: int | None = None) -> Ragged:
    """At each of the separators in turn. Empty pieces stay, so every string has at least one."""
    pieces = _flat(x)
    owners = ops.indices_along(pieces, 0)
    for separator in separators:
        if len(separator) == 1 and not separator.isascii():
            raise Unsupported("ONNX's strings are UTF-8, and cannot be split inside a character")
        types = [tensor(STRING, None, None), tensor(INT64, None)]
        table, counts = results("StringSplit", [_with_spare(pieces)], types, delimiter=separator, maxsplit=most)
        cells = ops.argwhere(ops.indices_along(table, 1) < ops.maximum(counts[:-1, None], 1))
        rows = cells[:, 0]
        pieces, owners = ops.take(_flat(table), rows * ops.length(table, 1) + cells[:, 1]), ops.take(owners, rows)
    return Ragged(pieces, ids_to_lengths(owners, ops.product(ops.lengths(x))))


def _each_byte(delimiters: bytes) -> list[bytes]:
    return [bytes([code]) for code in sorted(set(delimiters))]


def _packed(x: Value, rows: Ragged) -> Value:
    return ops.pack(rows.values, ops.reshape(rows.sizes, ops.lengths(x)))


@rule(splitting.SPLIT)
def split(site: Site, x: Value, *, separator: bytes, most: int) -> Value:
    if separator:
        return _packed(x, _split(x, [separator], None if most < 0 else most))
    if most >= 0:
        raise Unsupported("ONNX cannot limit the number of splits at white space")
    # onnxruntime's own white space is the space alone.
    return splitting.SPLIT_ON_ANY(x, delimiters=splitting.WHITE_SPACE, keep_empty=False)


@rule(splitting.SPLIT_ON_ANY)
def split_on_any(site: Site, x: Value, *, delimiters: bytes, keep_empty: bool) -> Value:
    if not delimiters:
        raise Unsupported("ONNX cannot split a string into its bytes")
    rows = _split(x, _each_byte(delimiters))
    tested = ops.take(_flat(x), rows.coordinates()[:, 0]) if keep_empty else rows.values
    return _packed(x, rows.where(tested != _literal(b"")))


@rule(JOIN_PAIRS)
def join_pairs(site: Site, left: Value, right: Value) -> Value:
    return left + right


@rule(JOIN_SEGMENTS)
def join_segments(site: Site, pieces: Value, counts: Value, *, separator: bytes) -> Value:
    """A loop adds one piece to every string that still has one."""
    sizes = _flat(counts)
    starts, spared = segment_starts(sizes), ops.concatenate([pieces, _literal(b"")[None]])

    def piece(place: ops.Size) -> Value:
        return ops.take(spared, ops.where(sizes > place, starts + place, -1))

    def step(number: Value, joined: Value) -> list[Value]:
        return [ops.where(sizes > number + 1, text.join([joined, piece(number + 1)], separator), joined)]

    (joined,) = counted_loop(ops.maximum(longest(sizes) - 1, 0), step, [piece(0)])
    return ops.reshape(joined, ops.lengths(counts))


@rule(patterns.REPLACE)
def replace(site: Site, x: Value, *, pattern: bytes, rewrite: bytes, everywhere: bool) -> Value:
    literals = patterns.literals_of(pattern)
    if not literals or b"\\" in rewrite or (len(literals) > 1 and not everywhere):
        raise Unsupported("ONNX can replace only a fixed string, or a list of ASCII's characters, by a fixed string")
    rows = _split(x, literals, None if everywhere else 1)
    return ops.reshape(text.join_segments(*rows, rewrite), ops.lengths(x))


@rule(patterns.FULL_MATCH)
def full_match(site: Site, x: Value, *, pattern: bytes) -> Value:
    return operator("RegexFullMatch", [x], site.type, pattern=pattern)


@rule(numbers.FORMAT_NUMBERS)
def format_numbers(site: Site, x: Value, *, conversion: str) -> Value:
    if conversion != "%d":
        raise Unsupported("ONNX prints only integers in a stated way, and those without padding")
    wide = x if x.dtype.itemsize == INT64.itemsize else ops.cast(x, INT64)
    return operator("Cast", [wide], site.type, to=element_type(STRING))


@rule(numbers.PARSE_NUMBERS)
def parse_numbers(site: Site, x: Value, *, dtype: DType) -> Value:
    is_number = ops.check(text.full_match(x, _INTEGER if is_integer(dtype) else _FLOAT), "")
    wide = INT64 if is_integer(dtype) and dtype.itemsize < INT64.itemsize else dtype
    read = operator("Cast", [x], tensor(wide, *x.shape), to=element_type(wide))
    fits = [ops.check(ops.cast(ops.cast(read, dtype), wide) == read, "")] if wide != dtype else []
    return ops.after(ops.cast(read, dtype), is_number, *fits)
