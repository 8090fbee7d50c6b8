"""Recurrent cells, detection and quantisation, against plain loops and figures worked out on paper."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.builders import f32, i32


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def arrays(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize(
    ("op", "order", "forget_bias", "clip"), [("BlockLSTM", "icfo", 1, 3), ("BlockLSTMV2", "ifco", 0, 99)]
)
def test_block_lstm_stops_at_its_length(apply, op, order, forget_bias, clip):
    x, c, h, w, wci, wcf, wco, b = arrays((3, 2, 4), (2, 5), (2, 5), (9, 20), 5, 5, 5, 20)
    c *= 5
    found = apply(op, np.array(2), x, c, h, w, wci, wcf, wco, b, use_peephole=True, results=7)
    for t in range(2):
        z = dict(zip(order, np.split(np.hstack([x[t], h]) @ w + b, 4, 1), strict=True))
        c = sigmoid(z["f"] + forget_bias + wcf * c) * c + sigmoid(z["i"] + wci * c) * np.tanh(z["c"])
        c = c.clip(-clip, clip)
        h = sigmoid(z["o"] + wco * c) * np.tanh(c)
        np.testing.assert_allclose([found[1][t], found[6][t]], [c, h], atol=1e-5)
    assert not found[6][2].any()


def test_gru_block_cell(apply):
    x, h, w_ru, w_c, b_ru, b_c = operands = arrays((2, 4), (2, 3), (7, 6), (7, 3), 6, 3)
    r, u = np.split(sigmoid(np.hstack([x, h]) @ w_ru + b_ru), 2, 1)
    c = np.tanh(np.hstack([x, r * h]) @ w_c + b_c)
    np.testing.assert_allclose(apply("GRUBlockCell", *operands, results=4), [r, u, c, u * h + (1 - u) * c], atol=1e-5)


def test_ctc_merges_repeats_unless_a_blank_parts_them(apply):
    scores = np.eye(3, dtype=np.float32)[[[0, 1], [0, 1], [2, 0], [0, 0]]]
    found = apply("CTCGreedyDecoder", scores, i32([4, 2]), merge_repeated=True, results=4)
    assert [each.tolist() for each in found] == [[[0, 0], [0, 1], [1, 0]], [0, 0, 1], [2, 2], [[-4], [-2]]]
    with pytest.raises(ngimport.Error, match=r"CTCGreedyDecoder.*length 5, and there are 4 steps"):
        apply("CTCGreedyDecoder", scores, i32([5, 2]))


# The first two overlap by a half, and the last has its corners swapped.
BOXES, SCORES = f32([[0, 0, 1, 1], [0, 0, 1, 2], [3, 3, 2, 2]]), f32([0.5, 0.75, 0.25])


@pytest.mark.parametrize(("overlap", "kept"), [(0.4, [1, 2]), (0.5, [1, 0, 2])])
def test_a_box_is_dropped_only_above_the_threshold(apply, overlap, kept):
    assert apply("NonMaxSuppressionV2", BOXES, SCORES, 5, overlap).tolist() == kept


def test_padded_suppression_counts_its_boxes(apply):
    kept, count = apply("NonMaxSuppressionV4", BOXES, SCORES, 3, 0.4, 0.25, pad_to_max_output_size=True, results=2)
    assert (kept.tolist(), count) == ([1, 0, 0], 1)


def test_soft_suppression_marks_down_and_refuses_negative_scores(apply):
    kept, scores, _ = apply("NonMaxSuppressionV5", BOXES, SCORES, 3, 0.4, 0.0, 0.5, results=3)
    assert kept.tolist() == [1, 0, 2]
    np.testing.assert_allclose(scores, [0.75, 0.5 * np.exp(-0.25), 0.25], 1e-6)
    with pytest.raises(ngimport.Error, match="needs scores of 0 or more"):
        apply("NonMaxSuppressionV5", BOXES, SCORES - 0.3, 3, 0.4, -1.0, 0.5)


def test_combined_suppression_ranks_across_classes(apply):
    scores = np.stack([SCORES, f32([1, 0, 0])], 1)[None]
    found = apply("CombinedNonMaxSuppression", BOXES[None, :, None], scores, 1, 3, 0.4, 0.1, results=4)
    boxes = [[0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert [each[0].tolist() for each in found] == [boxes, [1, 0.75, 0], [1, 0, 0], 2]


def test_a_crop_beyond_the_image_is_filled(apply):
    image = f32([0, 10]).reshape(1, 1, 2, 1)
    found = apply("CropAndResize", image, f32([[0, 0.5, 0, 1.5]]), i32([0]), [1, 3], extrapolation_value=7.0)
    assert found.ravel().tolist() == [5, 10, 7]


def test_fake_quant_nudges_its_range_onto_zero(apply):
    found = apply("FakeQuantWithMinMaxArgs", f32([-2, 0.4, 0.5, 9]), min=-0.75, max=2.25, num_bits=2)
    assert found.tolist() == [-1, 0, 1, 2]


def test_an_unsigned_grid_for_a_negative_range_is_zero(apply):
    found = apply("QuantizeAndDequantizeV3", f32([0.7, -1]), -2.0, -1.0, 3, signed_input=False)
    assert found.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("mode", "expected"), [("MIN_COMBINED", [-0.75, 254.25]), ("MIN_FIRST", [-1, 254]), ("SCALED", [0, 254.25])]
)
def test_dequantize(apply, mode, expected):
    np.testing.assert_allclose(apply("Dequantize", np.uint8([0, 255]), -0.75, 254.25, mode=mode), expected, 1e-6)
