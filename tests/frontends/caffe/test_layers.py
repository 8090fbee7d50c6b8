"""Each layer on figures that were worked out on paper. The sweep has the breadth."""

import math

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe.builders import inputs, layer, load, run_layer

ROW = [[[[1, 2, 3, 4]]]]
SQUARE = [[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]]
LOWEST = np.finfo(np.float32).min
ALONG_ROW = "pooling_param {{ kernel_h: 1 stride_h: 1 pad_h: 0 kernel_w: {} stride_w: {} pad_w: {} pool: {} }}".format

CASES = {
    "a last window overhangs": ("Pooling", [ROW], ALONG_ROW(3, 2, 0, "AVE"), [], [[[[2, 3.5]]]]),
    "padding counts, overhang does not": ("Pooling", [ROW], ALONG_ROW(3, 2, 1, "AVE"), [], [[[[1, 3, 2]]]]),
    "a window in the padding is dropped": ("Pooling", [ROW], ALONG_ROW(2, 5, 1, "MAX"), [], [[[[1]]]]),
    "a window beyond the input is kept": ("Pooling", [ROW], ALONG_ROW(1, 2, 0, "MAX"), [], [[[[1, 3, LOWEST]]]]),
    "stochastic": ("Pooling", [ROW], ALONG_ROW(2, 2, 0, "STOCHASTIC"), [], [[[[5 / 3, 25 / 7]]]]),
    "floor": ("Pooling", [SQUARE], "pooling_param { kernel_size: 2 stride: 2 round_mode: FLOOR }", [], [[[[5]]]]),
    "ceil_mode": ("Pooling", [SQUARE], "pooling_param { kernel_size: 2 stride: 2 ceil_mode: false }", [], [[[[5]]]]),
    "dilated": (
        "Convolution",
        [SQUARE],
        "convolution_param { num_output: 1 kernel_size: 2 dilation: 2 }",
        [[[[[1, 10], [100, 1000]]]], [0.5]],
        [[[[9731.5]]]],
    ),
    "bilinear filler": (
        "Deconvolution",
        [[[[[16]]]]],
        'convolution_param { num_output: 1 kernel_size: 4 stride: 2 weight_filler { type: "bilinear" } }',
        [],
        [[np.outer([1, 3, 3, 1], [1, 3, 3, 1])]],
    ),
    "transposed": (
        "InnerProduct",
        [[[1, 2]]],
        "inner_product_param { num_output: 2 transpose: true bias_term: false }",
        [[[1, 2], [3, 4]]],
        [[7, 10]],
    ),
    "running sums": ("BatchNorm", [[[7]]], "batch_norm_param { eps: 1 }", [[2], [16], [2]], [[2]]),
    "PSPNet's": ("BN", [[[7]]], "bn_param { eps: 1 frozen: true }", [[[[[x]]]] for x in (5, 0.5, 1, 8)], [[10.5]]),
    "a count of 0": ("BatchNorm", [[[8]]], "batch_norm_param { eps: 4 }", [[2], [16], [0]], [[4]]),
    "within a channel": (
        "LRN",
        [[[[[3]]]]],
        "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL beta: 1 k: 5 }",
        [],
        [[[[1.5]]]],
    ),
    "eps beside the deviation": ("MVN", [[[[1, 5]]]], "mvn_param { eps: 2 }", [], [[[[-0.5], [0.5]]]]),
    "scale by a bottom": ("Scale", [[[1, 2], [3, 4]], [10, -1]], "scale_param { axis: 0 }", [], [[10, 20], [-3, -4]]),
    "ties": ("ArgMax", [[[5, 1, 5]]], "argmax_param { top_k: 2 out_max_val: true }", [], [[[2, 0], [5, 5]]]),
    "exp": ("Exp", [[1]], "exp_param { base: 2 scale: 3 shift: 1 }", [], [16]),
    "swish": ("Swish", [[2]], "swish_param { beta: 0.5 }", [], [2 / (1 + math.exp(-1))]),
    "scaled at test time": ("Dropout", [[8]], "dropout_param { dropout_ratio: 0.25 scale_train: false }", [], [6]),
    "reshape": ("Reshape", [ROW], "reshape_param { axis: 2 shape { dim: [0, -1, 2] } }", [], [[[[[1, 2], [3, 4]]]]]),
    "crop": ("Crop", [SQUARE, [[[[0, 0]]]]], "crop_param { offset: 1 }", [], [[[[5, 6]]]]),
    "permute": ("Permute", [ROW], "permute_param { order: 3 }", [], [[[[1]]], [[[2]]], [[[3]]], [[[4]]]]),
    "normalize": ("Normalize", [[[3, 4]]], "norm_param { channel_shared: false }", [[10, 5]], [[6, 4]]),
    "zoom": ("Interp", [ROW], "interp_param { zoom_factor: 2 }", [], [[[[1, 1.5, 2, 2.5, 3, 3.5, 4]]]]),
    "repeat": ("Upsample", [[[[[1, 2]]]]], "upsample_param { scale: 2 }", [], [[[[1, 1, 2, 2], [1, 1, 2, 2]]]]),
    "unpool": ("Upsample", [[[[[7]]]], [[[[2]]]]], "", [], [[[[0, 0], [7, 0]]]]),
    "regions": (
        "ROIPooling",
        [SQUARE, [[0, 0, 0, 1, 1]]],
        "roi_pooling_param { pooled_h: 1 pooled_w: 2 }",
        [],
        [[[[4, 5]]]],
    ),
    "priors": (
        "PriorBox",
        [np.zeros((1, 1, 1, 1)), np.zeros((1, 1, 10, 20))],
        "prior_box_param { min_size: 4 aspect_ratio: 4 flip: false variance: 0.5 }",
        [],
        [[[0.4, 0.3, 0.6, 0.7, 0.3, 0.4, 0.7, 0.6], [0.5] * 8]],
    ),
}


@pytest.mark.parametrize(("type", "arrays", "settings", "blobs", "expected"), CASES.values(), ids=CASES)
def test_layer(tmp_path, backend, type, arrays, settings, blobs, expected):
    (y,) = run_layer(tmp_path, type, arrays, settings, blobs, backend=backend)
    np.testing.assert_allclose(y, np.float32(expected), rtol=1e-6, strict=True)


def test_detections_are_suppressed_by_class_ranked_by_score_and_padded(tmp_path):
    corners = [[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.375], [0.5, 0.5, 1, 1]]
    priors, offsets = [[np.ravel(corners), [0.5] * 12]], [[0] * 8 + [0, 0, -0.5, 0]]
    scores = [[0.99, 0.75, 0, 0.99, 0.5, 0.625, 0.99, 0.125, 0.875]]
    settings = (
        "detection_output_param { num_classes: 3 keep_top_k: 4 confidence_threshold: 0.2 nms_param { top_k: 9 } }"
    )
    (rows,) = run_layer(tmp_path, "DetectionOutput", [offsets, scores, priors], settings)
    expected = [[0, 2, 0.875, 0.5, 0.5, 0.75, 1], [0, 1, 0.75, *corners[0]], [0, 2, 0.625, *corners[1]], [0] * 7]
    assert rows.tolist() == [[expected]]


def test_a_recurrent_layer_goes_on_where_the_last_run_ended(tmp_path):
    text = inputs(x=[1, 1, 1], cont=[1, 1]) + layer("y", "RNN", "x cont", "recurrent_param { num_output: 1 }")
    model = load(tmp_path, text, {"y": [[[1]], [0], [[2]], [[3]], [0.5]]})

    def outputs(*cont):
        return model.run({"x": np.full((1, len(cont), 1), 0.25), "cont": [cont]})["y"].ravel()

    first = math.tanh(0.25)
    fresh, continued = (math.tanh(3 * h + 0.5) for h in (first, math.tanh(0.25 + 2 * first)))
    assert outputs(1) == pytest.approx([fresh])
    assert outputs(1, 1) == pytest.approx([continued, fresh])
    assert outputs(0) == pytest.approx([fresh])


@pytest.mark.parametrize(
    ("type", "settings", "blobs", "message"),
    [
        ("Pooling", "pooling_param { kernel_size: 2 torch_pooling: true }", [], "attribute 'torch_pooling'"),
        ("ReLU", "quantization_param { bw_layer_out: 8 }", [], "attribute 'quantization_param'"),
        ("Python", 'python_param { module: "m" layer: "L" }', [], "Python runs code"),
        ("Dropout", "phase: TRAIN", [], "'phase' is 'TRAIN'"),
        ("Pooling", "pooling_param { kernel_size: 2 pad: 2 }", [], "smaller than its kernel"),
        ("Pooling", "pooling_param { kernel_h: 2 }", [], "both the height and the width"),
        ("ReLU", "", [[1]], "has 0 weights, and the caffemodel holds 1"),
        ("InnerProduct", "inner_product_param { num_output: 1 }", [np.ones((1, 9))], "more weights than the 1"),
        ("InnerProduct", "inner_product_param { num_output: 1 }", [np.ones((1, 8)), [0]], "length 8, .* call for 9"),
        ("Embed", "embed_param { num_output: 1 input_dim: 9 }", [np.ones((9, 1)), [0]], "1 of its indices"),
    ],
)
def test_refusal(tmp_path, type, settings, blobs, message):
    with pytest.raises(ngimport.Error, match=message):
        run_layer(tmp_path, type, [SQUARE], settings, blobs)


def test_a_user_supplies_a_layer_with_its_weights_and_settings(tmp_path):
    def gain(x, factor, *, offset: float):
        return x * factor + offset

    (y,) = run_layer(tmp_path, "Gain", [[1, 2]], "gain_param { offset: 0.5 }", [[3]], operators={"Gain": gain})
    assert y.tolist() == [3.5, 6.5]
