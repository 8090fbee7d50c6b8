"""Which files are CNTK's, and what is said of those that hold no readable model."""

import numpy as np
import pytest

import ngimport
from frontends.cntk.recognition import recognises
from tests.frontends.cntk.files import Axis, counting, encode


@pytest.fixture
def saved(net):
    x = net.placeholder()
    product = net.op("Times", net.constant(counting(3, 2)), x, outputRank=1)
    return net.save(net.op("Splice", *[net.block(product, {x: net.input([3])})] * 2, axis=Axis(0)))


def test_a_model_is_recognised_from_its_first_bytes(saved):
    assert recognises(saved, memoryview(saved.read_bytes()[:32]))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x08\x01\x12\x10\x0a\x07\x22\x05serve\x12\x00",  # a SavedModel
        b"\x08\x02\x12\x07pytorch\x1a\x030.2",  # early ONNX
        b"\x0a\x04name\x12\x06\x0a\x04type",  # a Caffe2 net
        b"ktnc is not enough",
        b"version: 2\ntype: root\n",
    ],
)
def test_other_files_are_not_recognised(tmp_path, data):
    assert not recognises(tmp_path / "file", memoryview(data))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("net.dnn.ckp", encode({"Version": 1, "Learners": []}), r"(?s)trainer's state.*'net\.dnn'"),
        ("renamed", encode({"Learners": []}), r"(?s)trainer's state.*without '\.ckp'"),
        ("net.cntk", b"command = train\ntrain = {\n  BrainScriptNetworkBuilder = {}\n}\n", "training configuration"),
    ],
)
def test_files_that_are_no_readable_model_are_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(tmp_path / name)


def test_the_layout_for_large_files(net):
    product = net.op("Times", net.constant(counting(3, 2), "w"), net.input([3]))
    path = net.save_large(net.op("Plus", product, net.constant([100, 200], dtype="float64")))
    model = ngimport.load(path)
    assert model([[1, 0, 1]]).tolist() == [[106, 208]]
    assert model.weights["w"].tolist() == counting(3, 2).tolist()


def test_a_truncated_large_file_is_called_so(net):
    path = net.save_large(net.op("Negate", net.constant([1, 2])))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ngimport.Error, match="truncated or damaged"):
        ngimport.load(path)


def test_weights_and_signatures_are_refused(saved):
    with pytest.raises(ngimport.Error, match="holds its own weights"):
        ngimport.load(saved, weights=saved)
    with pytest.raises(ngimport.Error, match="no signatures"):
        ngimport.load(saved, signature="serving_default")


def test_a_truncated_file_is_called_so(saved):
    data = saved.read_bytes()
    for length in range(20, len(data), 37):
        saved.write_bytes(data[:length])
        with pytest.raises(ngimport.Error, match="truncated or damaged"):
            ngimport.load(saved)


def test_a_changed_byte_raises_nothing_but_our_error(saved):
    data, random, refused = saved.read_bytes(), np.random.default_rng(0), 0
    for place in random.integers(len(data), size=300):
        saved.write_bytes(data[:place] + random.bytes(1) + data[place + 1 :])
        try:
            ngimport.load(saved, backend="numpy")(counting(1, 3))
        except ngimport.Error:
            refused += 1
    assert refused


def test_a_missing_variable_is_named(net):
    with pytest.raises(ngimport.Error, match="'Input99', which it does not hold"):
        net.load(net.op("Tanh", "Input99"))


def test_a_block_that_is_its_own_argument_is_refused(net):
    x = net.placeholder()
    with pytest.raises(ngimport.Error, match="defined as itself"):
        net.load(net.block(net.op("Tanh", x), {x: x}))


def test_an_axis_of_the_wrong_type_is_refused(net):
    with pytest.raises(ngimport.Error, match="'axis' is missing or of the wrong type"):
        net.apply("Splice", [[1]], [[2]], axis=0)


def test_integer_weights_are_refused(net):
    with pytest.raises(ngimport.Error, match=r"weight 'q'.*data type 5"):
        net.apply("Plus", [[1]], net.constant([1], "q", "int8"))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_weights_keep_their_dtype_and_are_in_numpys_order(net, dtype):
    model = net.load(net.op("Negate", net.constant(counting(2, 3), "w", dtype)))
    np.testing.assert_array_equal(model.weights["w"], counting(2, 3).astype(dtype), strict=True)
