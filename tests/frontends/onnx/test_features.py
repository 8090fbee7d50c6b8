"""The operators of the ai.onnx.ml domain."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, counting, floats, run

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


def test_of_equal_keys_the_first_counts():
    assert run("LabelEncoder", np.int64([5]), keys_int64s=[5, 5], values_int64s=[1, 2], **ML).tolist() == [1]


def test_an_unknown_category_is_all_zeros_or_an_error():
    words, table = np.array(["b", "z"], object), {"cats_strings": ["a", "b"], **ML}
    assert run("OneHotEncoder", words, **table).tolist() == [[0, 1], [0, 0]]
    with pytest.raises(ngimport.Error, match="unknown category"):
        run("OneHotEncoder", words, zeros=0, **table)


def test_imputing_scaling_and_normalizing():
    x = floats([[np.nan, 4], [0, 0]])
    x = run("Imputer", x, imputed_value_floats=[-3.0, 9.0], replaced_value_float=np.nan, **ML)
    assert run("Scaler", x, offset=[1.0, 2.0], scale=[2.0, 3.0], **ML).tolist() == [[-8, 6], [-2, -6]]
    assert_close(run("Normalizer", x, norm="L2", **ML), [[-0.6, 0.8], [0, 0]])
