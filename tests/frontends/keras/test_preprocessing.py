"""Preprocessing layers, against figures worked out on paper and those in Keras's manual."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ngimport
from tests.frontends.keras.builders import input_layer, layer, sequential, write_h5
from tests.frontends.keras.one_call import run

IMAGE = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)
TEXT = {"standardize": "lower_and_strip_punctuation", "split": "whitespace"}
LINES = np.array(["The cat, the DOG!", ""])


def test_normalization_takes_adapted_statistics_along_its_axis(tmp_path):
    weights = {"vars/0": np.float32([1, 2]), "vars/1": np.float32([4, 25]), "vars/2": np.int64(0)}
    found = run(tmp_path, "Normalization", {"axis": [1]}, [np.float32([[[3, 5], [7, 2]]])], weights=weights)
    assert_allclose(found, [[[1, 2], [1, 0]]])


@pytest.mark.parametrize(
    ("kind", "version", "expected"),
    [
        ("CenterCrop", "3.16.0", [[5, 6], [9, 10]]),
        ("Resizing", "3.16.0", [[2.5, 4.5], [10.5, 12.5]]),
        ("RandomCrop", "2.15.0", [[2.5, 4.5], [10.5, 12.5]]),
        ("RandomCrop", "3.6.0", [[0, 1], [4, 5]]),
        ("RandomCrop", "3.8.0", IMAGE[0, ..., 0]),
    ],
)
def test_an_image_is_brought_to_its_size_as_the_release_does(tmp_path, kind, version, expected):
    assert_allclose(run(tmp_path, kind, {"height": 2, "width": 2}, [IMAGE], version=version)[0, ..., 0], expected)


def test_augmentation_does_nothing_unless_it_is_told_to_train(tmp_path):
    call = ("RandomFlip", {"mode": "horizontal"}, [IMAGE], {"training": True})
    # This release writes the call's default into the file, and overrides it to predict.
    assert_allclose(run(tmp_path, *call, version="3.8.0"), IMAGE)
    with pytest.raises(ngimport.Error, match="training=True"):
        run(tmp_path, *call, version="2.15.0")


@pytest.mark.parametrize(
    ("kind", "config", "x", "expected"),
    [
        ("Discretization", {"bin_boundaries": [0.0, 1.0]}, np.float32([[-1, 0, 0.5, 1]]), [[0, 1, 1, 2]]),
        ("CategoryEncoding", {"num_tokens": 3, "output_mode": "count"}, np.int32([[2, 0, 2]]), [[1, 0, 2]]),
        ("CategoryEncoding", {"num_tokens": 3, "output_mode": "one_hot"}, np.int32([[1]]), [[0, 1, 0]]),
        ("Hashing", {"num_bins": 3}, np.array([list("ABCDE")]), [[1, 0, 1, 1, 2]]),
        ("Hashing", {"num_bins": 3, "salt": [133, 137]}, np.array([list("ABCDE")]), [[1, 2, 1, 0, 2]]),
        ("IntegerLookup", {"vocabulary": [12, 36], "num_oov_indices": 2}, np.int64([[36, 7, 8]]), [[3, 1, 0]]),
        ("StringLookup", {"vocabulary": ["a"], "mask_token": ""}, np.array([["a", "", "z"]]), [[2, 0, 1]]),
        ("TextVectorization", {**TEXT, "vocabulary": ["cat", "the"]}, LINES, [[3, 2, 3, 1], [0, 0, 0, 0]]),
    ],
)
def test_categories_get_their_indices(tmp_path, kind, config, x, expected):
    assert run(tmp_path, kind, config, [x]).tolist() == expected


def test_an_adapted_vocabulary_comes_from_the_archive(tmp_path):
    config = {**TEXT, "ngrams": 2, "output_mode": "count"}
    found = run(tmp_path, "TextVectorization", config, [LINES], vocabulary=["[UNK]", "the", "the dog"])
    assert found.tolist() == [[4, 2, 1], [0, 0, 0]]


def test_keras_2_lists_the_idf_weights_once_beside_its_json(tmp_path):
    options = {**TEXT, "vocabulary": ["cat", "the"], "output_mode": "tf_idf"}
    layers = [input_layer(1, dtype="string"), layer("TextVectorization", "words", [3, 5, 7], **options)]
    config = sequential(*layers) | {"keras_version": "2.15.0"}
    config["config"]["layers"][1]["module"] = "keras.layers"
    (tmp_path / "m.json").write_text(json.dumps(config))
    write_h5(tmp_path / "m.h5", *layers)
    assert ngimport.load(tmp_path / "m.json")(LINES[:, None]).tolist() == [[3, 5, 14], [0, 0, 0]]


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        (TEXT, "does not hold its vocabulary"),
        ({**TEXT, "vocabulary": "words.txt"}, "no part of the model"),
        ({"standardize": {"class_name": "function", "config": "tidy"}}, "'tidy', whose code is not in the file"),
    ],
)
def test_text_that_the_file_does_not_describe_is_refused(tmp_path, config, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        run(tmp_path, "TextVectorization", config, [LINES])


@pytest.mark.parametrize(
    ("config", "row", "expected"),
    [
        # One tile: a level becomes the share of the pixels that are no brighter.
        ({"tile_grid_size": [1, 1]}, [10, 20, 20, 30], [0.25, 0.75, 0.75, 1]),
        # The second pixel is on its tile's centre, and the third halfway to the next.
        ({"tile_grid_size": [1, 2]}, [10, 20, 30, 40], [0.5, 1, 0.75, 1]),
        # Each count is cut to 0.5, and the 2.5 that this leaves are spread over all levels.
        (
            {"tile_grid_size": [1, 1], "clip_limit": 32},
            [10, 20, 20, 30],
            (np.array([0.5, 1, 1, 1.5]) + np.array([10, 20, 20, 30]) * 2.5 / 256) / (4 - 2.5 / 256),
        ),
    ],
)
def test_adaptive_equalization_acts_at_inference(tmp_path, config, row, expected):
    image = np.float32(row).reshape(1, 1, 4, 1)
    found = run(tmp_path, "ContrastLimitedAdaptiveHistogramEqualization", {"clip_limit": 0, **config}, [image])
    assert_allclose(found.ravel() / 255, expected, rtol=1e-6)


def test_a_summary_without_weight_is_refused(tmp_path):
    buckets = layer("Discretization", "buckets", np.float32([[1, 2, 3], [0, 0, 0]]), num_bins=2, bin_boundaries=None)
    with pytest.raises(ngimport.Error, match="no finite, positive weight"):
        ngimport.load(write_h5(tmp_path / "m.h5", input_layer(3), buckets))
