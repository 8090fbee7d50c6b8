"""The operations on text that have operators of their own: in ONNX, or failing that among onnxruntime's."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.containers import TupleType
from ngcore.ir.graph import Value
from ngcore.ops.text.lenient_numbers import EIGHT_DIGITS, LEADING_NUMBER
from ngcore.ops.text.murmur3 import MURMUR3
from ngcore.ops.text.ngram_counts import COUNT_NGRAMS, Vocabulary
from ngcore.ops.text.tokens import CHANGE_LETTERS, SPLIT_INTO_ROWS, TOKENIZE
from ngcore.support.dtypes import STRING
from ngimport.export.selection.operators import element_type, operator, results
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

_MODES = {"count": "TF", "weighted": "TFIDF", "presence": "IDF"}


@rule(CHANGE_LETTERS)
def change_letters(site: Site, x: Value, *, upper: bool, locale: str) -> Value:
    action = "UPPER" if upper else "LOWER"
    return operator("StringNormalizer", [x], site.type, case_change_action=action, locale=locale or None)


@rule(SPLIT_INTO_ROWS)
def split_into_rows(site: Site, x: Value, *, delimiter: bytes, most: int) -> Value:
    assert isinstance(site.type, TupleType)
    limit = None if most < 0 else most
    return ops.pack(*results("StringSplit", [x], site.type.items, delimiter=delimiter or None, maxsplit=limit))


@rule(TOKENIZE)
def tokenize(
    site: Site, x: Value, *, token: bytes, separators: tuple[bytes, ...], shortest: int, marks: bool, fill: bytes
) -> Value:
    patterns = {"tokenexp": token} if token else {"separators": separators or [b""]}
    name = "com.microsoft.Tokenizer"
    return operator(name, [x], site.type, mark=int(marks), mincharnum=shortest, pad_value=fill, **patterns)


@rule(COUNT_NGRAMS)
def count_ngrams(site: Site, x: Value, *, vocabulary: Vocabulary) -> Value:
    pool = [token for rows in vocabulary.ngrams for token in rows.ravel().tolist()]
    return operator(
        "TfIdfVectorizer",
        [x],
        site.type,
        mode=_MODES[vocabulary.mode],
        min_gram_length=vocabulary.lengths[0],
        max_gram_length=vocabulary.lengths[-1],
        max_skip_count=vocabulary.skips,
        ngram_counts=np.cumsum([0, *(rows.size for rows in vocabulary.ngrams[:-1])]).tolist(),
        ngram_indexes=vocabulary.columns.tolist(),
        weights=None if vocabulary.weights is None else vocabulary.weights.tolist(),
        **{"pool_strings" if x.dtype == STRING else "pool_int64s": pool},
    )


@rule(MURMUR3)
def murmur3(site: Site, x: Value, *, seed: int) -> Value:
    return operator("com.microsoft.MurmurHash3", [x], site.type, seed=seed, positive=1)


@rule(LEADING_NUMBER, EIGHT_DIGITS)
def cast(site: Site, x: Value, **attributes: object) -> Value:
    return operator("Cast", [x], site.type, to=element_type(site.type.dtype))
