"""What the passes make of typical layers. `native_steps` also checks the results."""

import numpy as np

from ngcore import ops
from tests.ngcore.building import native_steps, normal

FIRST, LAST = ops.Layout.channels_first(4), ops.Layout.channels_last(4)
TO_LAST, TO_FIRST = "transpose(order=[0, 2, 3, 1])", "transpose(order=[0, 3, 1, 2])"


def convolve(x, layout=FIRST, padding=1, seed=0):
    w = ops.constant(normal(8, x.shape[layout.channel], 3, 3, seed=seed))
    return ops.convolution(x, w, ops.window([3, 3], padding=padding), layout, FIRST)


def batch_norm(x, variance=None, epsilon=1e-3):
    scale, bias, mean = (ops.constant(normal(8, seed=seed)) for seed in range(3))
    return ops.batch_norm(
        x, scale, bias, mean, ops.constant(normal(8) ** 2 if variance is None else variance), 1, epsilon
    )


def test_a_residual_block_is_two_kernels_between_two_transposes():
    def block(x):
        return ops.relu(batch_norm(convolve(ops.relu(batch_norm(convolve(x))), seed=1)) + x)

    assert native_steps(block, normal(2, 8, 5, 5)) == [
        TO_LAST,
        "convolution(size=3x3, pad=1, bias, relu)",
        "convolution(size=3x3, pad=1, bias, residual, relu)",
        TO_FIRST,
    ]


def test_channels_last_needs_no_transposes_and_zero_padding_joins_the_window():
    def layer(x):
        return ops.clip(convolve(ops.pad(x, [0, 1], [1, 2], axes=[1, 2]), LAST, padding=0), 0, 6)

    assert native_steps(layer, normal(1, 5, 5, 3)) == ["convolution(size=3x3, pad=(0, 1)x(1, 2), clip(0, 6))"]


def test_the_layout_holds_through_concatenation_pooling_and_a_leading_reshape():
    def branches(x):
        joined = ops.concatenate([convolve(x), convolve(x, seed=1)], 1)
        sequence = ops.split_axis(joined, 0, [2, 2])
        return ops.mean(ops.max_pool(ops.merge_axes(ops.relu(sequence), 0, 2), ops.window([2, 2], 2), [2, 3]), [2, 3])

    steps = native_steps(branches, normal(4, 3, 4, 4))
    assert [step for step in steps if step.startswith("transpose")] == [TO_LAST]
    assert steps[-2:] == ["max_pool(size=2x2, stride=2)", "average_pool(size=4)"]


def test_a_result_that_is_also_read_elsewhere_is_not_folded_over():
    def forked(x):
        y = convolve(x)
        return [batch_norm(y), y]

    assert [step for step in native_steps(forked, normal(1, 3, 4, 4)) if "convolution" in step] == [
        "convolution(size=3x3, pad=1)"
    ]


def test_an_infinite_scale_stays_out_of_the_weights():
    steps = native_steps(lambda x: batch_norm(convolve(x), np.zeros(8, np.float32), epsilon=0), normal(1, 3, 4, 4))
    assert "affine(scale, bias)" in steps


def test_equal_subexpressions_run_once_but_random_ones_do_not():
    assert native_steps(lambda x: ops.exp(x + 1) * ops.exp(x + 1), normal(3)) == ["add()", "exp()", "multiply()"]
    steps = native_steps(lambda x: x + 0 * (ops.random_uniform([3]) - ops.random_uniform([3])), normal(3))
    assert steps.count("random_uniform()") == 2


def test_shape_arithmetic_leaves_no_steps():
    assert native_steps(lambda x: ops.reshape(x, ops.shape_of(x)[::-1] * 1), normal(2, 3)) == ["reshape()"]


def test_rounding_by_a_huge_bias_is_not_folded_away():
    steps = native_steps(lambda x: ops.matmul(x, ops.constant(normal(4, 4))) + 12582912 - 12582912, normal(2, 4))
    assert steps == ["dense(inner=4, bias)", "affine(bias)"]
