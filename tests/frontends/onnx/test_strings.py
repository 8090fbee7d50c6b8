"""The operators on text."""

import numpy as np
import pytest
from onnx import TensorProto

import ngimport
from tests.frontends.onnx.builders import run

MICROSOFT = {"domain": "com.microsoft"}


def texts(*items):
    return np.array(items, object)


def test_splitting_pads_the_rows_and_counts_them():
    pieces, counts = run("StringSplit", texts(" a  b c ", ""), outputs=2, maxsplit=1)
    assert (pieces.tolist(), counts.tolist()) == ([["a", "b c"], ["", ""]], [2, 0])


def test_a_change_of_case_keeps_letters_one_for_one():
    assert run("StringNormalizer", texts("Éß", "the"), case_change_action="UPPER", stopwords=["THE"]).tolist() == ["Éß"]
    assert run("StringNormalizer", texts("ΣΑΣ"), case_change_action="LOWER").tolist() == ["σασ"]  # noqa: RUF001
    assert run("StringNormalizer", texts("ÉA"), case_change_action="LOWER", locale="C").tolist() == ["Éa"]
    assert run("StringNormalizer", texts(["the"]), stopwords=["the"]).tolist() == [[""]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"tokenexp": "a|ab"}, [["ab", "a"], ["#", "#"]]),
        ({"separators": [",", " "], "mincharnum": 2}, [["ab", "éa"], ["#", "#"]]),
        ({"tokenexp": "b", "mark": 1}, [["\2", "b", "\3"], ["\2", "\3", "#"]]),
    ],
)
def test_tokenizer(settings, expected):
    settings = {"mark": 0, "mincharnum": 1, "pad_value": "#"} | settings
    assert run("Tokenizer", texts("ab,é éa", ""), **settings, **MICROSOFT).tolist() == expected


@pytest.mark.parametrize(("mode", "expected"), [("TF", [2, 0, 3]), ("IDF", [100, 0, 10]), ("TFIDF", [200, 0, 30])])
def test_ngrams_with_a_skip(mode, expected):
    """The pair (a, b) occurs once side by side and once with a token between."""
    vocabulary = {"pool_strings": ["a", "a", "b"], "ngram_counts": [0, 1], "ngram_indexes": [2, 0]}
    settings = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1, "weights": [10.0, 100.0]}
    assert run("TfIdfVectorizer", texts(*"aabxa"), mode=mode, **vocabulary, **settings).tolist() == expected


def test_murmur_hash_is_scikit_learns():
    murmur = pytest.importorskip("sklearn.utils").murmurhash3_32
    words = ["", "a", "abcd", "héllo, world"]
    assert run("MurmurHash3", texts(*words), seed=7, positive=0, **MICROSOFT).tolist() == [murmur(x, 7) for x in words]
    assert run("MurmurHash3", np.int32([-5]), **MICROSOFT).tolist() == [murmur(-5, positive=True)]


def test_casts_between_text_and_numbers():
    assert run("Cast", np.array([1 / 3, 1e20, -np.inf]), to=TensorProto.STRING).tolist() == [
        "0.33333333",
        "1e+20",
        "-INF",
    ]
    assert run("Cast", texts(" 1.5e1x", "0x10"), to=TensorProto.FLOAT).tolist() == [15, 16]
    assert run("Cast", texts("-7.9"), to=TensorProto.INT32).tolist() == [-7]
    for text, to in (("x", TensorProto.FLOAT), ("1e999", TensorProto.DOUBLE), ("9" * 19, TensorProto.INT64)):
        with pytest.raises(ngimport.Error, match=text):
            run("Cast", texts(text), to=to)
