"""`keras.ops` and TensorFlow's functions, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ngimport
from tests.frontends.keras.one_call import run

X = np.arange(12, dtype=np.float32).reshape(2, 2, 3) - 4
IDS = np.int32([[1, 2], [3, 0]])
BACKWARDS = {"start": None, "stop": None, "step": -1}


@pytest.mark.parametrize(
    ("kind", "config", "arguments", "keywords", "expected"),
    [
        ("ops.Subtract", {}, [1, X], {}, 1 - X),
        ("ops.Add", {}, [IDS, 0.5], {}, np.float32(IDS + 0.5)),
        ("ops.TrueDivide", {}, [IDS, 2], {}, np.float32(IDS / 2)),
        ("tf.math.truediv", {}, [IDS], {"y": 2}, IDS / 2),
        ("ops.Sum", {"axis": [1]}, [X > 0], {}, np.int32((X > 0).sum(1))),
        ("ops.Argmax", {"axis": -1}, [X], {}, np.int32(X.argmax(-1))),
        ("tf.math.argmax", {}, [X], {}, X.argmax(0)),
        ("ops.Average", {"axis": 1}, [X], {"weights": [1, 3]}, (X[:, 0] + 3 * X[:, 1]) / 4),
        ("ops.Median", {"axis": 1}, [X], {}, np.median(X, 1)),
        ("ops.Moveaxis", {"source": 2, "destination": 1}, [X], {}, np.moveaxis(X, 2, 1)),
        ("ops.Repeat", {"repeats": 2, "axis": -1}, [X], {}, np.repeat(X, 2, -1)),
        ("ops.GetItem", {}, [X, [{"class_name": "__ellipsis__"}, -1]], {}, X[..., -1]),
        ("tf.__operators__.getitem", {}, [X], {"slice_spec": [BACKWARDS, None, 0]}, X[::-1, None, 0]),
        ("tf.zeros_like", {}, [IDS], {}, 0 * IDS),
        ("tf.zeros_like", {}, [IDS], {"dtype": "float32"}, np.float32(0 * IDS)),
        ("tf.compat.v1.where", {}, [np.array([True, False])], {"x": X, "y": -X}, np.stack([X[0], -X[1]])),
        ("tf.compat.v1.boolean_mask", {}, [X], {"mask": [False, True], "axis": 1}, X[:, 1:]),
    ],
)
def test_a_function_gives_the_values_and_the_dtype(tmp_path, kind, config, arguments, keywords, expected):
    version = "2.15.0" if kind.startswith("tf.") else "3.16.0"
    assert_allclose(run(tmp_path, kind, config, arguments, keywords, version), expected, strict=True)


def test_a_node_of_tensorflow_gets_its_constants_in_their_places(tmp_path):
    config = {"node_def": {"op": "Sub", "attr": {"T": {"type": "DT_DOUBLE"}}}, "constants": {"0": 0.1}}
    found = run(tmp_path, "TensorFlowOpLayer", config, [np.float64(X)], version="2.3.0-tf")
    assert_allclose(found, 0.1 - np.float64(X), rtol=1e-14, strict=True)


def test_a_function_that_is_one_operator_takes_keywords_as_operands(tmp_path):
    found = run(tmp_path, "tf.space_to_batch_nd", {}, [X], {"block_shape": [2], "paddings": [[0, 0]]}, "2.15.0")
    assert_allclose(found, np.concatenate([X[:, :1], X[:, 1:]]))


@pytest.mark.parametrize(
    ("kind", "keywords", "complaint"),
    [
        ("tf.__operators__.eq", {}, "saved only the first operand"),
        ("tf.math.unheard", {}, "unsupported operator: tf.math.unheard"),
        ("tf.math.abs", {"twist": 1}, "with attribute 'twist'"),
    ],
)
def test_a_call_that_cannot_be_followed_is_refused(tmp_path, kind, keywords, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        run(tmp_path, kind, {}, [X], keywords, "2.15.0")
