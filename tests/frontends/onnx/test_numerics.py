"""Arithmetic, reductions, norms, losses, and the operators that come from their definitions."""

import math

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, counting, floats, load, noise, run

FLOAT32_MAX = np.finfo(np.float32).max


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("Celu", {"alpha": 2.0}, [2 * math.expm1(-1), 2]),
        ("Elu", {"alpha": 2.0}, [2 * math.expm1(-2), 2]),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}, [6 * math.expm1(-2), 6]),
        ("Gelu", {}, [-0.0455003, 1.9544997]),
        ("Gelu", {"approximate": "tanh"}, [-0.0454023, 1.9545977]),
        ("HardSigmoid", {}, [0.1, 0.9]),
        ("HardSwish", {}, [-1 / 3, 5 / 3]),
        ("Shrink", {"bias": 0.5}, [-1.5, 1.5]),
        ("ThresholdedRelu", {"alpha": 2.0}, [0, 0]),
    ],
)
def test_activations(op, attributes, expected):
    assert_close(run(op, floats([-2, 2]), **attributes), expected)


def test_integer_division_and_remainders():
    assert run("Div", [-7, 7], [2, -2]).tolist() == [-3, -3]
    assert run("Mod", [-7, 7], [2, -2]).tolist() == [1, -1]
    assert run("Mod", [-7, 7], [2, -2], fmod=1).tolist() == [-1, 1]


def test_a_power_has_the_dtype_of_its_base():
    np.testing.assert_array_equal(run("Pow", np.int32([10]), floats(0.5)), np.int32([3]), strict=True)
    np.testing.assert_array_equal(run("Pow", floats([-2]), 3), floats([-8]), strict=True)


def test_clip_in_both_forms():
    x = floats([-np.inf, 0, np.inf])
    assert run("Clip", x, opset=9, min=1.0).tolist() == [1, 1, FLOAT32_MAX]
    assert run("Clip", x, None, floats(6)).tolist() == [-FLOAT32_MAX, 0, 6]


def test_a_cast_to_an_unknown_type_is_refused():
    with pytest.raises(ngimport.Error, match="99"):
        run("Cast", floats([1]), to=99)


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 6), (13, 1 / 2)])
def test_softmax_spans_the_trailing_axes_before_opset_13(opset, share):
    x = np.zeros((1, 2, 3), np.float32)
    assert_close(run("Softmax", x, opset=opset, axis=1), x + share)
    assert run("Hardmax", x, opset=opset, axis=1).sum() == round(6 * share)


def test_which_axes_a_reduction_takes():
    x = floats([[1, -2], [3, -4]])
    assert run("ReduceL1", x, opset=13, axes=[0]).tolist() == [[4, 6]]
    assert run("ReduceL1", x, [-1], keepdims=0).tolist() == [3, 7]
    assert run("ReduceL1", x, np.zeros(0, np.int64)).tolist() == [[10]]
    assert run("ReduceL1", x, noop_with_empty_axes=1).tolist() == [[1, 2], [3, 4]]


def test_orderings_at_ties():
    x = floats([3, 1, 3])
    assert run("ArgMax", x, select_last_index=1).tolist() == [2]
    assert run("TopK", x, opset=9, outputs=2, k=2)[1].tolist() == [0, 2]
    assert run("TopK", x, [2], outputs=2, largest=0)[1].tolist() == [1, 0]


def test_running_totals():
    assert run("CumSum", counting(3), 0, exclusive=1, reverse=1).tolist() == [5, 3, 0]
    assert_close(run("LogCumSumExp", floats([-1000, 0, 0]), opset=29), [-1000, 0, math.log(2)])


def test_gemm():
    y = run("Gemm", counting(2, 1), counting(2, 2), floats([1, 2]), transA=1, transB=1, alpha=2.0, beta=100.0)
    assert y.tolist() == [[110, 222]]
    assert run("Gemm", counting(1, 1), counting(1, 1), floats([np.nan]), beta=0.0).tolist() == [[1]]


def test_batch_normalization_for_each_cell():
    ones, mean = np.ones((1, 2), np.float32), floats([[1, 2]])
    y = run("BatchNormalization", floats([[[5, 10]]]), ones, ones, mean, 4 * ones, opset=7, spatial=0, epsilon=0.0)
    assert_close(y, [[[3, 5]]])


@pytest.mark.parametrize("options", [{"opset": 9}, {"training_mode": 1}])
def test_batch_normalization_in_training(options):
    one, zero = floats([1]), floats([0])
    y, mean, variance = run("BatchNormalization", floats([[2], [6]]), one, zero, zero, one, outputs=3, **options)
    assert_close(y, [[-1], [1]])
    assert_close(np.concatenate([mean, variance]), [0.4, 1.3])


@pytest.mark.parametrize(("opset", "scale"), [(18, [1, 3]), (21, [1, 1, 3, 3])])
def test_group_normalization_scales_groups_before_opset_21(opset, scale):
    y = run("GroupNormalization", 10 * counting(1, 4, 1), floats(scale), 0 * floats(scale), opset=opset, num_groups=2)
    assert_close(y.ravel(), [-1, 1, -3, 3])


def test_layer_normalization_gives_its_statistics():
    y, mean, inverse_deviation = run("LayerNormalization", floats([[2, 6]]), floats([1, 5]), outputs=3)
    assert_close(np.concatenate([y, mean, inverse_deviation], 1), [[-1, 5, 4, 0.5]])


def test_lp_normalization_of_extreme_rows():
    assert_close(run("LpNormalization", floats([[3e30, 4e30], [0, 0]])), [[0.6, 0.8], [0, 0]])


def test_an_even_lrn_window_reaches_forwards():
    y = run("LRN", counting(1, 2, 1), size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert_close(y.ravel(), [1 / 5, 2 / 4])


def test_a_mean_loss_divides_by_the_weights_that_count():
    loss = run("NegativeLogLikelihoodLoss", -counting(3, 2), [0, 1, -100], floats([1, 3]), ignore_index=-100)
    assert_close(loss, (1 * 1 + 4 * 3) / 4)


@pytest.mark.parametrize(("opset", "mask"), [(9, floats([0])), (11, np.array([False])), (12, np.array([True]))])
def test_the_mask_of_dropout_outside_training(opset, mask):
    # As onnxruntime 1.32 gives it.
    np.testing.assert_array_equal(run("Dropout", floats([1]), opset=opset, outputs=2)[1], mask, strict=True)


def test_dropout_in_training():
    y, kept = run("Dropout", np.ones(10_000, np.float32), floats(0.75), True, outputs=2)
    assert_close(y, 4 * kept)
    assert kept.mean() == pytest.approx(0.25, abs=0.05)


def test_random_operators_follow_their_distributions():
    zeros = np.zeros(10_000, np.float32)
    normal, uniform = run("RandomNormalLike", zeros, mean=5.0, scale=2.0), run("RandomUniformLike", zeros, low=0.5)
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.2)
    assert 0.5 <= uniform.min() < 0.51 < 0.99 < uniform.max() <= 1
    assert run("Multinomial", np.log(floats([[1, 3]])), sample_size=10_000).mean() == pytest.approx(0.75, abs=0.05)


def test_attention_comes_from_its_definition():
    q, k, v = (noise(1, 1, 3, 4, seed=seed) for seed in range(3))
    weights = np.tril(np.exp(q @ k.swapaxes(2, 3) / 2))
    assert_close(run("Attention", q, k, v, opset=23, is_causal=1), weights / weights.sum(-1, keepdims=True) @ v)


def test_a_definition_takes_the_default_of_an_attribute():
    assert_close(run("HannWindow", 4), [0, 0.5, 1, 0.5])


def test_a_definition_refuses_an_unknown_attribute(tmp_path):
    with pytest.raises(ngimport.Error, match="attribute 'shift'"):
        load(tmp_path, "g (int64 n) => (y) { y = HannWindow<shift = 1>(n) }")
