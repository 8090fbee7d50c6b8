"""Sparse inputs, in every form that they are fed."""

import csv

import numpy as np
import pytest
from scipy.sparse import csr_array

import ngimport
from tests.frontends.cntk.files import STEPS, counting

WORDS = 1000
TABLE = np.sin(counting(WORDS, 3))
SENTENCES = [[7, 912, 3], [40, 2]]
# A running sum of the words' rows.
EXPECTED = [TABLE[sentence].cumsum(0) for sentence in SENTENCES]


def one_hot(ids):
    return np.eye(WORDS, dtype="f")[ids]


@pytest.fixture
def tagger(net):
    rows = net.op("Times", net.constant(TABLE, "table"), net.input([WORDS], "words", STEPS, sparse=True))
    state = net.placeholder([3], dynamic=STEPS)
    total = net.op("Plus", net.op("PastValue", state, net.constant(0), offset=1), rows, name="total")
    return net.save(net.close(state, total))


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "words.ctf"
    path.write_text("".join(f"{i} |words {word}:1\n" for i, words in enumerate(SENTENCES) for word in words))
    return path


def assert_tagged(results):
    for ours, expected in zip(results, EXPECTED, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize(
    "form", [list, np.uint16, one_hot, lambda ids: csr_array(one_hot(ids))], ids=["list", "ids", "dense", "scipy"]
)
def test_each_form_gives_the_same(tagger, form, backend):
    assert_tagged(ngimport.load(tagger, backend=backend)([form(sentence) for sentence in SENTENCES]))


def test_forms_may_be_mixed_and_ids_may_be_one_array(tagger):
    model = ngimport.load(tagger)
    assert_tagged(model([SENTENCES[0], one_hot(SENTENCES[1])]))
    np.testing.assert_allclose(model(np.array(SENTENCES[:1])), EXPECTED[:1], atol=1e-5)


def test_no_dense_row_is_made(tagger, tmp_path):
    (path := tmp_path / "long.ctf").write_text("".join(f"0 |words {i % WORDS}:1\n" for i in range(3000)))
    model = ngimport.load(tagger)
    before = ngimport.set_limits(tensor=2**20)  # the dense input would take 12 MB
    try:
        assert len(model.run(ngimport.read_feeds(model, path))["total"][0]) == 3000
    finally:
        ngimport.set_limits(**before)


@pytest.mark.parametrize("stray", [-1, WORDS])
def test_an_id_out_of_range_is_refused(tagger, stray):
    with pytest.raises(ngimport.Error, match=f"the id {stray}, and the ids of this input are 0 to 999"):
        ngimport.load(tagger)([[1, stray]])


def test_weighted_rows_through_a_product_and_through_another_operator(net, backend):
    x = net.input([WORDS], sparse=True)
    model = net.load(net.op("Times", net.constant(TABLE), x, name="y"), net.op("Tanh", x, name="z"), backend=backend)
    bags = one_hot([[1, 5], [9, 9], [0, 2]]).sum(1) * np.float32([[2], [0], [0.5]])
    results = model.run({"x": csr_array(bags)})
    np.testing.assert_allclose(results["y"], bags @ TABLE, atol=1e-5)
    np.testing.assert_allclose(results["z"], np.tanh(bags), atol=1e-6)


def test_the_gradient_of_the_table_counts_each_words_later_steps(tagger):
    expected = np.zeros_like(TABLE)
    for sentence in SENTENCES:
        expected[sentence] = np.arange(len(sentence), 0, -1)[:, None]
    found = ngimport.load(tagger).gradients({"words": SENTENCES}, "total", ["table"])
    np.testing.assert_allclose(found["table"], expected)


def test_a_job_ranks_each_step(tagger, tmp_path):
    with pytest.warns(UserWarning, match="1 of the 3 items"):
        sentences = [SENTENCES[0], [WORDS], SENTENCES[1]]
        ngimport.load(tagger).run_batches(sentences, tmp_path / "tags.csv", top=2, labels=["a", "b", "c"])
    rows = list(csv.DictReader((tmp_path / "tags.csv").read_text("utf-8-sig").splitlines()))
    assert [row["row"] + row["step"] for row in rows] == ["00", "01", "02", "1", "20", "21"]
    assert "the id 1000" in rows.pop(3)["error"]
    for row, scores in zip(rows, np.concatenate(EXPECTED), strict=True):
        assert [row["label_1"], row["label_2"]] == ["abc"[place] for place in np.argsort(-scores)[:2]]
        assert float(row["score_1"]) == pytest.approx(scores.max(), abs=1e-5)


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("ids", [False, True])
def test_a_converted_file(tagger, text, tmp_path, ids, ragged):
    onnxruntime = pytest.importorskip("onnxruntime")
    feeds = ngimport.read_feeds(tagger, text)
    path = tmp_path / "tagger.onnx"
    assert ngimport.convert(tagger, path, feeds, ids=ids, ragged=ragged).verified
    given = {"words": np.array(SENTENCES[:1]) if ids else one_hot(SENTENCES[:1])}
    (total,) = onnxruntime.InferenceSession(path).run(None, given | ({"words_lengths": [3]} if ragged else {}))
    np.testing.assert_allclose(total, EXPECTED[:1], atol=1e-5)


def test_rows_that_are_not_one_hot_do_not_verify_a_file_of_ids(tagger, tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(ngimport.Error, match="not one-hot"):
        ngimport.convert(tagger, tmp_path / "tagger.onnx", {"words": [2 * one_hot([1, 2])]}, ids=True)
    assert ngimport.convert(tagger, tmp_path / "tagger.onnx", ids=True).verified
