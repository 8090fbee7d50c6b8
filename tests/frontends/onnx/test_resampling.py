"""Resizing, grids and Fourier transforms. Resizing a ramp shows where each cell looks."""

import numpy as np
import pytest
from onnx import helper

import ngimport
from ngimport import onnx_backend
from tests.frontends.onnx.builders import assert_close, counting, floats, load, noise, run

RAMP = floats([0, 1, 2, 3])


@pytest.mark.parametrize(
    ("transformation", "scale", "expected"),
    [
        ("half_pixel", 0.5, [0.5, 2.5]),
        ("half_pixel", 0.6, [1 / 3, 2]),
        ("half_pixel", 0.25, [1.5]),
        ("pytorch_half_pixel", 0.25, [0]),
        ("half_pixel_symmetric", 0.6, [2 / 3, 7 / 3]),
        ("align_corners", 0.75, [0, 1.5, 3]),
        ("asymmetric", 1.25, [0, 0.8, 1.6, 2.4, 3]),
    ],
)
def test_coordinates(transformation, scale, expected):
    y = run("Resize", RAMP, None, floats([scale]), mode="linear", coordinate_transformation_mode=transformation)
    assert_close(y, expected)


@pytest.mark.parametrize(
    ("nearest_mode", "expected"),
    [
        ("round_prefer_floor", [0, 0, 1, 1]),
        ("round_prefer_ceil", [0, 1, 1, 2]),
        ("floor", [0, 0, 1, 1]),
        ("ceil", [0, 1, 1, 2]),
    ],
)
def test_nearest_at_ties(nearest_mode, expected):
    y = run("Resize", RAMP, None, None, [8], nearest_mode=nearest_mode, coordinate_transformation_mode="asymmetric")
    assert y[:4].tolist() == expected


def test_ties_that_rounding_has_moved():
    # As onnxruntime 1.32 gives them.
    assert run("Resize", counting(14), None, None, [1], nearest_mode="round_prefer_ceil").tolist() == [8]
    symmetric = {"coordinate_transformation_mode": "half_pixel_symmetric"}
    assert run("Resize", counting(7), None, floats([0.6]), **symmetric)[0] == 1


def test_the_first_forms_round_down_when_growing_and_up_when_shrinking():
    assert run("Upsample", RAMP, opset=7, scales=[1.5]).tolist() == [0, 0, 1, 2, 2, 3]
    assert run("Resize", RAMP, floats([0.6]), opset=10).tolist() == [0, 2]


def test_opset_11_has_empty_tensors_for_what_is_left_out():
    assert run("Resize", RAMP, floats([]), floats([]), [2], opset=11).tolist() == [0, 2]


def test_a_region_that_leaves_the_image():
    attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    assert_close(run("Resize", RAMP, floats([0.5, 1.5]), None, [7], **attributes), [1.5, 2, 2.5, 3, 9, 9, 9])


def test_antialiasing_widens_the_filter():
    y = run("Resize", floats([0, 0, 0, 8, 0, 0]), None, floats([0.5]), mode="linear", antialias=1)
    assert_close(y, [0, 3, 1])


def test_cubic():
    # Halfway between cells, Keys's weights for a = -0.5 are -1/16, 9/16, 9/16, -1/16.
    y = run("Resize", floats([0, 16, 0, 0]), None, None, [2], mode="cubic", cubic_coeff_a=-0.5)
    assert_close(y, [9, -1])


@pytest.mark.parametrize(("policy", "shape"), [("stretch", (3, 3)), ("not_larger", (2, 3)), ("not_smaller", (3, 6))])
def test_aspect_policies(policy, shape):
    y = run("Resize", noise(5, 2, 4), None, None, [3, 3], axes=[-1, 1], keep_aspect_ratio_policy=policy)
    assert y.shape == (5, *shape)


def test_fed_sizes_leave_the_batch_in_place():
    attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    node = helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], **attributes)
    (y,) = onnx_backend.run_node(node, [floats([[1], [2]]), np.array([2, 2])], opset_version=11)
    assert_close(y, [[1, 1], [2, 2]])


def test_one_graph_serves_every_image_size(tmp_path):
    text = 'g (float[N, 1, W] x) => (y) { y = Resize(x, "", scales) }'
    model = load(tmp_path, text, initializers={"scales": floats([1, 1, 2])})
    assert model.graph.outputs[0].shape[1] == 1
    assert [model(noise(1, 1, width)).shape[2] for width in (3, 5)] == [6, 10]


@pytest.mark.parametrize(
    ("operands", "complaint"),
    [
        ((None, floats([2]), [8]), "either scales or sizes"),
        ((None, floats([2, 2])), "a scale for each of 1 axes"),
        ((None, floats([-1])), "must be positive"),
    ],
)
def test_bad_resizes(operands, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        run("Resize", RAMP, *operands)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [([1, 1], [], [0, 85, 170, 255]), ([1], [1], [0, 84, 169, 255])],
)
def test_integers_are_interpolated_as_onnxruntime_does(before, after, expected):
    x = np.uint8([[0, 255], [100, 3]]).reshape(*before, 2, 2, *after)
    y = run(
        "Resize", x, None, None, [*before, 1, 4, *after], mode="linear", coordinate_transformation_mode="align_corners"
    )
    assert (y.dtype, y.ravel().tolist()) == (np.uint8, expected)


@pytest.mark.parametrize("options", [{"mode": "cubic"}, {"mode": "linear", "antialias": 1}])
def test_other_interpolations_of_integers_are_refused(options):
    with pytest.raises(ngimport.Error, match="resizing of u8"):
        run("Resize", np.ones((2, 2), np.uint8), None, None, [3, 3], **options)


@pytest.mark.parametrize(
    ("padding_mode", "expected"), [("zeros", [0.5, 2, 0]), ("border", [1, 2, 3]), ("reflection", [1.5, 2, 2])]
)
def test_grid_sample_beyond_the_edge(padding_mode, expected):
    grid = floats([[[-1.5], [0], [2]]])
    assert_close(run("GridSample", counting(1, 1, 3), grid, align_corners=1, padding_mode=padding_mode), [[expected]])


def test_affine_grid_lists_x_first():
    grid = run("AffineGrid", floats([[[1, 0, 0], [0, 1, 10]]]), [1, 1, 1, 2])
    assert_close(grid, [[[[-0.5, 10], [0.5, 10]]]])


def test_dft_and_back():
    half = run("DFT", counting(1, 4, 1), onesided=1)
    assert_close(half, [[[10, 0], [-2, 2], [-2, 0]]])
    assert_close(run("DFT", half, onesided=1, inverse=1), counting(1, 4, 1))


def test_stft():
    assert_close(run("STFT", counting(1, 4, 1), 2, floats([1, 10])), [[[[21, 0], [-19, 0]], [[43, 0], [-37, 0]]]])
