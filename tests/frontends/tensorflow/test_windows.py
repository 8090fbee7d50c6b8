"""Convolution, pooling, normalisation and resizing, against plain loops and TensorFlow's own values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ngimport
from tests.frontends.tensorflow.builders import const, f32, i32, load_graph, node, placeholder

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return f32(RANDOM.standard_normal(shape))


def row(*values):
    return f32(values).reshape(1, 1, -1, 1)


def convolve(x, w, strides, rates, pads):
    """NHWC by HWIO, one output cell at a time."""
    x = np.pad(x, [(0, 0), *pads, (0, 0)])
    spans = [(size - 1) * rate + 1 for size, rate in zip(w.shape, rates, strict=False)]
    counts = [(x.shape[1 + i] - spans[i]) // strides[i] + 1 for i in range(2)]
    y, maps = np.zeros((len(x), *counts, w.shape[3])), w.shape[3] * w.shape[2] // x.shape[3]
    for i, j, o in np.ndindex(y.shape[1:]):
        cells = x[:, i * strides[0] :: rates[0], j * strides[1] :: rates[1], o // maps * w.shape[2] :]
        y[:, i, j, o] = (cells[:, : w.shape[0], : w.shape[1], : w.shape[2]] * w[..., o]).sum((1, 2, 3))
    return y


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(
    ("padding", "strides", "rates", "pads", "groups"),
    [
        ("SAME", (2, 2), (1, 1), [(0, 1), (0, 1)], 1),
        ("SAME", (1, 1), (2, 3), [(2, 2), (1, 2)], 2),
        ("VALID", (2, 1), (1, 1), [(0, 0), (0, 0)], 1),
        ("EXPLICIT", (1, 3), (1, 1), [(2, 0), (1, 3)], 2),
    ],
)
def test_convolution_and_its_transpose(apply, layout, padding, strides, rates, pads, groups):
    order = ["NHWC".index(letter) for letter in layout]
    x, w = normal(2, 6, 7, 4), normal(3, 2, 4 // groups, 6)

    def per_axis(spatial, others):
        return np.array([others, *spatial, others])[order].ravel().tolist()

    attributes = {"strides": per_axis(strides, 1), "dilations": per_axis(rates, 1), "data_format": layout}
    attributes |= {"padding": padding, "explicit_paddings": per_axis(pads, (0, 0)) if padding == "EXPLICIT" else []}
    expected = convolve(x, w, strides, rates, pads).transpose(order)
    assert_allclose(apply("Conv2D", x.transpose(order), w.tolist(), **attributes), expected, atol=1e-5)
    # The transpose is the adjoint: <conv(x), g> = <x, transpose(g)>.
    g = normal(*expected.shape)
    back = apply("Conv2DBackpropInput", i32(x.transpose(order).shape), w.tolist(), g, **attributes)
    assert_allclose((back * x.transpose(order)).sum(), (expected * g).sum(), rtol=1e-4)


def test_a_depthwise_filter_keeps_each_channels_maps_together(apply):
    x, w = f32([1, 10]).reshape(1, 1, 1, 2), [[[[1.0, 2.0], [3.0, 4.0]]]]
    assert apply("DepthwiseConv2dNative", x, w, strides=[1] * 4, padding="SAME").ravel().tolist() == [1, 2, 30, 40]


def test_a_convolution_fused_with_resizing_and_mirroring(apply):
    # [0, 2] is resized to [0, 1, 2] and mirrored to [1, 0, 1, 2].
    operands = (row(0, 2), [1, 3], [[0, 0], [0, 0], [1, 0], [0, 0]], [[[[1.0]], [[10.0]]]])
    settings = {"mode": "REFLECT", "resize_align_corners": True, "strides": [1] * 4, "padding": "VALID"}
    assert apply("FusedResizeAndPadConv2D", *operands, **settings).ravel().tolist() == [1, 10, 21]


def test_space_to_batch_makes_a_convolution_atrous(apply):
    x, w = normal(2, 5, 4, 2), normal(3, 3, 2, 1)
    blocks = apply("SpaceToBatchND", x, [2, 3], [[2, 3], [3, 5]])
    convolved = apply("Conv2D", blocks, w.tolist(), strides=[1] * 4, padding="VALID")
    y = apply("BatchToSpaceND", convolved, [2, 3], i32([[0, 1], [0, 2]]))
    assert_allclose(y, convolve(x, w, (1, 1), (2, 3), [(2, 2), (3, 3)]), atol=1e-5)


def test_one_graph_serves_every_image_size(tmp_path):
    graph = placeholder("x", [None, None, None, 1]) + const("w", row(1, 1, 1).reshape(1, 3, 1, 1))
    model = load_graph(tmp_path, graph + node("y", "Conv2D", "x", "w", strides=[1, 1, 2, 1], padding="SAME"))
    assert len(model.graph.outputs) == 1
    assert model(row(1, 2, 3, 4)).ravel().tolist() == [6, 7]
    assert model(row(1, 2, 3, 4, 5)).ravel().tolist() == [3, 9, 9]


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [
        ({"strides": [2, 1, 1, 1]}, "cannot stride or pad along the batch"),
        ({"strides": [1, 1]}, r"cannot have stride \[1, 1\]"),
        ({"padding": "EXPLICIT"}, "explicit paddings"),
        ({"padding": "CAUSAL"}, "'padding' is 'CAUSAL'"),
        ({"data_format": "NCHW_VECT_C"}, "'data_format' is 'NCHW_VECT_C'"),
        ({}, "the input has 3 channels and the filter expects 2"),
    ],
)
def test_a_convolution_that_does_not_fit_is_refused(apply, attributes, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        apply(
            "Conv2D",
            normal(1, 2, 2, 3),
            normal(1, 1, 2, 1).tolist(),
            **{"strides": [1] * 4, "padding": "SAME"} | attributes,
        )


@pytest.mark.parametrize(("op", "expected"), [("MaxPool", [-1, -3]), ("AvgPool", [-2, -3.5])])
def test_pooling_never_counts_the_padding(apply, op, expected):
    y = apply(op, row(-1, -2, -3, -4), ksize=[1, 1, 3, 1], strides=[1, 1, 2, 1], padding="SAME")
    assert y.ravel().tolist() == expected


def test_same_padding_never_crops(apply):
    x = f32(range(9)).reshape(1, 1, 1, 9, 1)
    assert apply("MaxPool3D", x, ksize=[1] * 5, strides=[1, 1, 1, 3, 1], padding="SAME").ravel().tolist() == [0, 3, 6]


def test_pooling_across_channels_with_the_window_as_operands(apply):
    window = [1, 1, 1, 2]
    y = apply("MaxPoolV2", f32([1, 5, 7, 2]).reshape(1, 1, 1, 4), window, window, padding="VALID")
    assert y.ravel().tolist() == [5, 7]


@pytest.mark.parametrize(("with_batch", "expected"), [(False, [1, 0]), (True, [1, 2])])
def test_argmax_pooling_counts_cells_from_the_image_or_the_batch(apply, with_batch, expected):
    window = {"ksize": [1, 1, 2, 1], "strides": [1] * 4, "padding": "VALID", "include_batch_in_index": with_batch}
    _, indices = apply("MaxPoolWithArgmax", f32([1, 2, 4, 4]).reshape(2, 1, 2, 1), results=2, **window)
    assert indices.ravel().tolist() == expected


def test_dilation_and_patches(apply):
    window = {"strides": [1] * 4, "rates": [1, 1, 2, 1], "padding": "SAME"}
    assert apply("Dilation2D", row(-1, -2, -9), [[[10.0], [0.0]]], **window).ravel().tolist() == [-2, 9, 8]
    patches = apply("ExtractImagePatches", row(1, 2, 3), ksizes=[1, 1, 2, 1], **window)
    assert patches[0, 0].tolist() == [[0, 2], [1, 3], [2, 0]]


def test_batch_norm_trains_by_default_and_reports_the_unbiased_variance(apply):
    y, mean, variance = apply("FusedBatchNormV3", row(1, 5), [3.0], [1.0], [], [], results=3)
    assert_allclose(y.ravel(), 1 + 3 * f32([-2, 2]) / np.sqrt(4 + 1e-4), rtol=1e-6)
    assert (mean, variance) == (3, 8)


def test_batch_norm_for_inference(apply):
    x, statistics = f32([1, 5]).reshape(1, 2, 1, 1), ([2.0, 1.0], [0.0, 1.0], [0.0, 1.0], [3.0, 15.0])
    y = apply("FusedBatchNorm", x, *statistics, is_training=False, epsilon=1.0, data_format="NCHW")
    assert y.ravel().tolist() == [1, 2]


def test_local_response_norm_does_not_divide_alpha_by_the_window(apply):
    y = apply("LRN", f32([1, 2, 2]).reshape(1, 1, 1, 3), depth_radius=1, alpha=3.0)
    assert_allclose(y.ravel(), [1 / 4, 2 / 28**0.5, 2 / 5], rtol=1e-6)


CORNERS, HALVES = {"align_corners": True}, {"half_pixel_centers": True}


@pytest.mark.parametrize(
    ("op", "convention", "from_tensorflow"),
    [
        ("ResizeBilinear", {}, [1, 2.71429, 3.71429, 2.57143, 3.71429, 7.14286, 8]),
        ("ResizeBilinear", CORNERS, [1, 2.5, 4, 3, 2, 5, 8]),
        ("ResizeBilinear", HALVES, [1, 2.07143, 3.78571, 3, 2.42857, 5.85714, 8]),
        ("ResizeNearestNeighbor", {}, [1, 1, 4, 4, 2, 2, 8]),
        ("ResizeNearestNeighbor", CORNERS, [1, 4, 4, 2, 2, 8, 8]),
        ("ResizeNearestNeighbor", HALVES, [1, 1, 4, 2, 2, 8, 8]),
        ("ResizeBicubic", {}, [1, 2.94994, 3.91595, 2.00392, 3.36702, 7.24947, 8.62963]),
        ("ResizeBicubic", CORNERS, [1, 2.6875, 4, 2.71875, 2, 4.8125, 8]),
        ("ResizeBicubic", HALVES, [0.76235, 1.98354, 3.92587, 2.8125, 2.20961, 6.10937, 8.4753]),
        ("ResizeArea", {}, [1, 1.75, 4, 3, 2, 6.5, 8]),
        ("ResizeArea", CORNERS, [1, 1, 4, 4, 2, 2, 8]),
    ],
)
def test_resizing(apply, op, convention, from_tensorflow):
    assert_allclose(apply(op, row(1, 4, 2, 8), i32([1, 7]), **convention).ravel(), from_tensorflow, atol=2e-5)


def test_resizing_the_area_between_the_corners_of_one_cell(apply):
    assert apply("ResizeArea", row(5), [2, 2], **CORNERS).ravel().tolist() == [5] * 4


@pytest.mark.parametrize(
    ("kernel", "from_tensorflow"),
    [
        ("box", [1, 3, 8]),
        ("gaussian", [1.96305, 3.14302, 6.04245]),
        ("keyscubic", [1.85584, 2.8944, 6.40275]),
        ("lanczos3", [2.02043, 2.8125, 6.30033]),
        ("mitchellcubic", [1.9384, 3.01182, 6.18115]),
        ("triangle", [1.9, 3, 6.2]),
    ],
)
def test_resizing_with_antialiasing(apply, kernel, from_tensorflow):
    y = apply("ScaleAndTranslate", row(1, 4, 2, 8), [1, 3], [1.0, 0.75], [0.0, 0.0], kernel_type=kernel)
    assert_allclose(y.ravel(), from_tensorflow, atol=2e-5)
