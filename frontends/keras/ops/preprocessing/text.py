"""TextVectorization: standardising, splitting, joining into n-grams, and looking up."""

from __future__ import annotations

import string
from typing import Any, Literal

from frontends.keras.config.layers import Layer
from frontends.keras.ops.functions import name_of
from frontends.keras.ops.preprocessing.categories import Mode, counted
from frontends.keras.ops.preprocessing.vocabularies import ENTRIES, Vocabulary, stored_weights
from frontends.keras.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import segments, text
from ngcore.ops.ragged import Ragged, longest
from ngcore.support.dtypes import INT64, STRING
from ngcore.support.errors import ShapeError, Unsupported
from ngcore.support.limits import require_parts

# Listed one by one, so that it can be exported.
_PUNCTUATION = ("[" + "".join(f"\\{mark}" for mark in string.punctuation) + "]").encode()


def _choice(what: str, stated: Any, *choices: str) -> str:
    if stated is not None and stated not in choices:
        raise Unsupported(
            f"its {what} is the function {name_of(stated)!r:.60}, whose code is not in the file",
            "Supply TextVectorization with operators=, or feed its result with --feed (inputs=).",
        )
    return stated or ""


def _tokens(x: Value, split: str) -> Ragged:
    if not split:
        return Ragged.of_matrix(x if x.rank == 2 else x[None])
    lines = x if x.rank == 1 else ops.with_length(x, 1, 1, "a row has {} strings to split, and may have {}")[:, 0]
    return Ragged(*(text.split(lines) if split == "whitespace" else text.find_all(lines, rb"(?s).")))


@translator("TextVectorization", weights=stored_weights, autocast=False, ignore=ENTRIES)
def text_vectorization(
    x: Value,
    *,
    standardize: Any = None,
    split: Any = None,
    ngrams: Any = None,
    output_mode: Mode = "int",
    output_sequence_length: int | None = None,
    ragged: Literal[False] = False,
    encoding: Literal["utf-8", "utf8", "UTF-8"] = "utf-8",
    weights: Any,
    layer: Layer,
) -> Value:
    if x.dtype != STRING or x.rank not in (1, 2):
        raise ShapeError(f"it takes a vector or a matrix of strings, not {x.type}")
    steps = _choice("standardize", standardize, "lower", "strip_punctuation", "lower_and_strip_punctuation")
    x = text.change_case(x) if "lower" in steps else x
    x = text.replace(x, _PUNCTUATION, b"") if "strip" in steps else x
    tokens, sizes = _tokens(x, _choice("split", split, "whitespace", "character"))
    if ngrams is not None:
        require_parts(ngrams if isinstance(ngrams, int) else len(ngrams))
        tokens, sizes = text.ngrams(tokens, sizes, range(1, ngrams + 1) if isinstance(ngrams, int) else ngrams)
    vocabulary = Vocabulary(layer, STRING, output_mode, mask="", unknown="[UNK]")
    indices, rows, count = vocabulary.indices(tokens), segments.lengths_to_ids(sizes), ops.length(sizes, 0)
    if output_mode == "int":
        width = longest(sizes) if output_sequence_length is None else ops.cast(output_sequence_length, INT64)
        kept = Ragged(indices, sizes).where(segments.places_in_segments(sizes) < width)
        y = segments.pack_segments(kept.values, kept.sizes, width)
    else:
        y = vocabulary.finished(
            counted(rows, indices, [count, vocabulary.depth], output_mode), weights.get("idf_weights")
        )
    return y if split or x.rank == 2 else y[0]
