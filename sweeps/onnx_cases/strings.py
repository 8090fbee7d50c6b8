"""Text: ONNX's own operators, its casts, and onnxruntime's tokeniser and hash."""

import numpy as np
from drawing import require
from onnx import TensorProto

PIECES = ["a", "b", "ab", "The", "É", "é", "ß", "Σ", "İ", "ᾳ", "日本", "7", " ", " ", "  ", ",", ";", "\t", "\n"]
NUMBERS = [
    "0",
    "1",
    "-3",
    "+7",
    " 12",
    "300",
    "1.5",
    "-.25e2",
    "2x",
    "0x1A",
    "1e50",
    "1e999",
    "INF",
    "-inf",
    "NaN",
    "0.1",
]


def _text(case, most=6):
    return "".join(case.pick(*PIECES) for _ in range(case.between(0, most)))


def _texts(case, shape, make=_text):
    return case.feed(np.array([make(case) for _ in range(int(np.prod(shape)))], object).reshape(shape))


def string_concat(case):
    shape = case.shape(0, 3)
    case.node("StringConcat", _texts(case, shape), _texts(case, case.narrowed(shape)))


def string_split(case):
    delimiter, most = case.maybe(case.pick("", " ", ",", "ab", "é")), case.maybe(case.between(0, 3))
    case.node("StringSplit", _texts(case, case.shape(0, 2)), outputs=2, delimiter=delimiter, maxsplit=most)


def regex_full_match(case):
    pattern = case.pick(".*", r"\w*", r"(?i)[a-zé ]+", r"\pL*\s?.{0,3}", "a|ab|", r"[^,;]*")
    case.node("RegexFullMatch", _texts(case, case.shape(0, 2)), pattern=pattern)


def string_normalizer(case):
    case.node(
        "StringNormalizer",
        _texts(case, [*case.pick([], [1]), case.between(1, 5)], lambda case: _text(case, 2)),
        case_change_action=case.maybe(case.pick("NONE", "LOWER", "UPPER")),
        is_case_sensitive=case.maybe(case.flag()),
        stopwords=case.maybe([each.swapcase() if case.flag() else each for each in ("", *case.rng.sample(PIECES, 12))]),
        locale=case.pick("C", "C.UTF-8"),
    )


def tokenizer(case):
    patterns = case.pick(
        {"tokenexp": case.pick(".", r"\w+", "[a-zA-Z0-9_]+", "a|ab", r"\pL\pL?", "b*", r"\b\w\w+\b")},
        {"separators": case.rng.sample([" ", ",", r"\s+", "a|ab", "é", "[;,]"], case.between(1, 3))},
        {"separators": [""]},
    )
    settings = {"mark": case.flag(), "mincharnum": case.pick(1, 1, 2, 3), "pad_value": case.pick("#", "")}
    case.node("com.microsoft.Tokenizer", _texts(case, case.shape(1, 2)), **patterns, **settings)


def tf_idf_vectorizer(case):
    case.hardship.avoid("empty")  # onnxruntime takes no batch without rows.
    tokens, dtype = case.pick((["a", "b", "é", ""], object), ([2, -1, 0, 7], "int64"), ([3, 4, 5, 6], "int32"))
    grams = [
        sorted({tuple(case.rng.choices(tokens[:3], k=n)) for _ in range(case.between(0, 3 * n))}) for n in (1, 2, 3)
    ]
    require(count := sum(map(len, grams)))
    shape, shortest = [*case.shape(0, 1), case.between(1, 12)], case.between(1, 3)
    case.node(
        "TfIdfVectorizer",
        case.feed(np.array(case.rng.choices(tokens, k=np.prod(shape)), dtype).reshape(shape)),
        mode=case.pick("TF", "IDF", "TFIDF"),
        min_gram_length=shortest,
        max_gram_length=case.between(shortest, 3),
        max_skip_count=case.pick(0, 1, 20),
        ngram_counts=[0, len(grams[0]), len(grams[0]) + 2 * len(grams[1])],
        ngram_indexes=case.rng.sample(range(count + 2), count),
        weights=case.maybe(case.values([count]).tolist()),
        **{"pool_strings" if dtype is object else "pool_int64s": [x for each in grams for gram in each for x in gram]},
    )


def murmur_hash3(case):
    shape, dtype = case.shape(0, 2), case.pick(None, None, "int32", "uint32", "int64", "uint64", "float32", "float64")
    x = case.data(shape, dtype) if dtype else _texts(case, shape)
    case.node("com.microsoft.MurmurHash3", x, seed=case.maybe(case.between(-5, 2**31)), positive=case.flag())


def cast_to_text(case):
    dtype = case.pick("float32", "float64", "float16", "int8", "uint8", "int64", "uint64", "bool")
    scale = np.array(case.pick(1, 1e-7, 1e4) if dtype.startswith("float") else 1, dtype)
    case.node("Cast", case.feed(case.values(case.shape(0, 2), dtype) * scale), to=TensorProto.STRING)


def cast_from_text(case):
    to = getattr(
        TensorProto, case.pick("FLOAT", "DOUBLE", "FLOAT16", "INT8", "UINT8", "INT32", "INT64", "UINT64", "BOOL")
    )
    case.node("Cast", _texts(case, case.shape(0, 1), lambda case: case.pick(*NUMBERS)), to=to)


FAMILIES = [
    *(string_concat, string_split, regex_full_match, string_normalizer, tokenizer, tf_idf_vectorizer),
    *(murmur_hash3, cast_to_text, cast_from_text),
]
