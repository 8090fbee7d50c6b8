"""The operators on text. Where the specification leaves room, as on what white space is, these follow onnxruntime."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

import numpy as np

from frontends.onnx.ops.registry import translator
from frontends.onnx.tabular import Listed, numbers, one_list, texts
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.ops.sets import lookup
from ngcore.ops.text.murmur3 import MURMUR3
from ngcore.ops.text.ngram_counts import COUNT_NGRAMS, Vocabulary
from ngcore.ops.text.primitives import require_text
from ngcore.ops.text.tokens import CHANGE_LETTERS, SPLIT_INTO_ROWS, TOKENIZE, longest_matching
from ngcore.support.dtypes import BOOL, FLOAT32, INT64, STRING, Array, Ints
from ngcore.support.errors import Error, ShapeError, Unsupported

_MODES: dict[str, Literal["count", "weighted", "presence"]] = {"TF": "count", "TFIDF": "weighted", "IDF": "presence"}


@translator("StringConcat")
def string_concat(x: Value, y: Value) -> Value:
    return text.join([x, y])


@translator("RegexFullMatch")
def regex_full_match(x: Value, *, pattern: bytes) -> Value:
    return text.full_match(x, pattern)


@translator("StringSplit")
def string_split(x: Value, *, delimiter: bytes = b"", maxsplit: int = -1) -> list[Value]:
    return ops.unpack(SPLIT_INTO_ROWS(x, delimiter=delimiter, most=min(maxsplit, 2**31 - 1)))


@translator("StringNormalizer")
def string_normalizer(
    x: Value,
    *,
    case_change_action: Literal["NONE", "LOWER", "UPPER"] = "NONE",
    is_case_sensitive: bool = False,
    locale: str = "",
    stopwords: Listed = None,
) -> Value:
    if require_text(x).rank not in (1, 2):
        raise ShapeError(f"it takes a vector of strings, or one row of them, not {x.type}")
    if locale.lower().startswith(("tr", "az", "crh", "ku", "tt")):
        raise Unsupported(f"the locale {locale!r} changes the case of the letter I in a way that is not supported")
    words = x if x.rank == 1 else ops.with_length(x, 0, 1, "it has {} rows of strings, and takes {}")[0]
    if (unwanted := texts(stopwords=stopwords)).size:
        own, listed = words, ops.constant(unwanted)
        if not is_case_sensitive:
            own, listed = (CHANGE_LETTERS(each, upper=False, locale=locale) for each in (own, listed))
        is_kept = lookup(own, listed, ops.constant(np.zeros(len(unwanted), INT64)), 1)
        # If no word is left, one empty string is.
        marks = ops.cast(ops.concatenate([is_kept, 1 - ops.minimum(ops.sum(is_kept, keepdims=True), 1)]), BOOL)
        words = ops.compress(ops.concatenate([words, ops.constant([b""], STRING)]), marks, 0)
    if case_change_action != "NONE":
        words = CHANGE_LETTERS(words, upper=case_change_action == "UPPER", locale=locale)
    return words if x.rank == 1 else words[None]


@translator("com.microsoft.Tokenizer")
def tokenizer(
    x: Value,
    *,
    mark: bool,
    mincharnum: int,
    pad_value: bytes,
    separators: tuple[bytes, ...] = (),
    tokenexp: bytes = b"",
) -> Value:
    if x.rank not in (1, 2):
        raise ShapeError(f"it takes a vector or a matrix of strings, not {x.type}")
    if not (separators or tokenexp):
        raise Error("it needs 'separators' or 'tokenexp'")
    token = b"" if separators or tokenexp == b"." else tokenexp
    separators = () if separators == (b"",) else separators
    if mincharnum < 1 or (mincharnum > 1 and not (token or separators)):
        raise Error(f"'mincharnum' is {mincharnum}; it must be positive, and 1 where each character is a token")
    for pattern in (token, *separators):
        longest_matching(pattern)
    return TOKENIZE(x, token=token, separators=separators, shortest=mincharnum, marks=mark, fill=pad_value)


def _by_length(pool: Array, starts: Ints) -> list[Array]:
    bounds = list(enumerate(pairwise([*starts, len(pool)]), 1))
    if not starts or any(not 0 <= start <= end or (end - start) % length for length, (start, end) in bounds):
        raise Error(f"'ngram_counts' does not divide a pool of {len(pool)} tokens into whole n-grams")
    return [pool[start:end].reshape(-1, length) for length, (start, end) in bounds]


@translator("TfIdfVectorizer")
def tf_idf_vectorizer(
    x: Value,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: Ints,
    ngram_indexes: Listed,
    pool_int64s: Listed = None,
    pool_strings: Listed = None,
    weights: Listed = None,
) -> Value:
    pool = one_list("tokens", numbers(INT64, pool_int64s=pool_int64s), texts(pool_strings=pool_strings))
    ngrams, columns = _by_length(pool, ngram_counts), numbers(INT64, ngram_indexes=ngram_indexes)
    if not 1 <= min_gram_length <= max_gram_length <= len(ngrams) or max_skip_count < 0:
        raise Error(f"it cannot count {min_gram_length}- to {max_gram_length}-grams with {max_skip_count} skips")
    if len(columns) < max(sum(map(len, ngrams)), 1) or columns.min() < 0:
        raise Error("'ngram_indexes' must have a column for each n-gram, and none that is negative")
    factors = numbers(FLOAT32, weights=weights) if weights else None
    if factors is not None and len(factors) != len(columns):
        raise Error(f"it has {len(factors)} weights for {len(columns)} n-grams")
    lengths = range(min_gram_length, max_gram_length + 1)
    vocabulary = Vocabulary(ngrams, columns, factors, _MODES[mode], lengths, max_skip_count)
    counts = COUNT_NGRAMS(x if x.rank > 1 else ops.merge_axes(x[None], 0, x.rank + 1)[None], vocabulary=vocabulary)
    return counts if x.rank > 1 else counts[0]


@translator("com.microsoft.MurmurHash3")
def murmur_hash3(x: Value, *, positive: bool = True, seed: int = 0) -> Value:
    if x.dtype != STRING and (x.dtype.kind not in "iuf" or x.dtype.itemsize not in (4, 8)):
        raise ShapeError(f"it hashes strings and numbers of 32 or 64 bits, not {x.type}")
    return ops.cast(MURMUR3(x, seed=seed), np.uint32 if positive else np.int32)
