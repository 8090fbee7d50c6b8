"""Suppression, and pooling over regions."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, counting, floats, run

BOXES, SCORES = floats([[[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]]), floats([[[0.8, 0.9, 0.1], [0.9, 0.8, 0.7]]])


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ([], []),
        ([[9], floats([0.5])], [[0, 0, 1], [0, 0, 2], [0, 1, 0], [0, 1, 2]]),
        ([[2], floats([0.7]), floats([0.8])], [[0, 0, 1], [0, 1, 0]]),
    ],
)
def test_suppression(settings, kept):
    assert run("NonMaxSuppression", BOXES, SCORES, *settings).tolist() == kept


def test_a_centred_box_of_negative_size_overlaps_nothing():
    boxes, scores = floats([[[1, 1, 2, 2], [1, 1, -2, 2], [1, 1, 2, 2]]]), floats([[[3, 2, 1]]])
    assert run("NonMaxSuppression", boxes, scores, [9], center_point_box=1)[:, 2].tolist() == [0, 1]


@pytest.mark.parametrize(("opset", "expected"), [(10, 6), (16, 3.5)])
def test_roi_align_moves_by_half_a_cell_from_opset_16(opset, expected):
    assert_close(run("RoiAlign", counting(1, 1, 4, 4), floats([[0, 0, 2, 2]]), [0], opset=opset), [[[[expected]]]])


def test_a_region_names_its_image_first():
    y = run("MaxRoiPool", counting(2, 1, 2, 4), floats([[1, 0, 0, 6, 0]]), pooled_shape=[1, 2], spatial_scale=0.5)
    assert y.tolist() == [[[[10, 12]]]]


def test_a_region_of_an_image_that_is_not_there():
    with pytest.raises(ngimport.Error, match=r"\(RoiAlign\).*image 3"):
        run("RoiAlign", counting(1, 1, 4, 4), floats([[0, 0, 2, 2]]), np.int64([3]))
