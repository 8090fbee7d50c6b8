"""Operations on strings, which are `bytes`. A vocabulary is a table for `ngcore.ops.sets.lookup`."""

from ngcore.ops.text.editing import change_case, decode_base64, encode_base64, string_length, strip, substring
from ngcore.ops.text.hashing import bucket, combine_hashes, fingerprint, hash_input, murmur_hash, sip_hash
from ngcore.ops.text.joining import join, join_along, join_segments, ngrams
from ngcore.ops.text.numbers import format_numbers, parse_numbers
from ngcore.ops.text.patterns import find_all, full_match, replace
from ngcore.ops.text.splitting import split, split_on_any
from ngcore.ops.text.unicode import decode_unicode, encode_unicode

__all__ = [
    "bucket",
    "change_case",
    "combine_hashes",
    "decode_base64",
    "decode_unicode",
    "encode_base64",
    "encode_unicode",
    "find_all",
    "fingerprint",
    "format_numbers",
    "full_match",
    "hash_input",
    "join",
    "join_along",
    "join_segments",
    "murmur_hash",
    "ngrams",
    "parse_numbers",
    "replace",
    "sip_hash",
    "split",
    "split_on_any",
    "string_length",
    "strip",
    "substring",
]
