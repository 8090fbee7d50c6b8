"""The operators of the ai.onnx.ml domain."""

import numpy as np

from tests.frontends.onnx.builders import counting, floats, run

ML = {"domain": "ai.onnx.ml"}


def test_labels_that_are_not_listed_get_the_default():
    y = run("LabelEncoder", np.int64([7, 5, 6]), keys_int64s=[5, 7], values_strings=["a", "b"], **ML)
    assert y.tolist() == ["b", "a", "_Unused"]


def test_categories_map_either_way():
    table = {"cats_int64s": [4, 2], "cats_strings": ["x", "y"], "default_string": "?", **ML}
    assert run("CategoryMapper", np.array(["y", "z"], object), **table).tolist() == [2, -1]
    assert run("CategoryMapper", np.int64([4, 0]), **table).tolist() == ["x", "?"]


def test_binarizer():
    assert run("Binarizer", floats([1, 1.5, 2]), threshold=1.5, **ML).tolist() == [0, 0, 1]


def test_features_of_a_vector_come_as_one_row():
    assert run("ArrayFeatureExtractor", counting(3), [[2], [0]], **ML).tolist() == [[3, 1]]
