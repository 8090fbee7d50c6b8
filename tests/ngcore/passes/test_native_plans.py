"""What the passes make of typical layers. `native_steps` also checks the results."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops
from ngcore.ops import lists
from ngcore.ops.recurrence import CellWeights, GRUCell, LSTMCell, recurrent
from tests.ngcore.building import assert_close, native_steps, normal, run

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


def test_a_leaky_relu_with_one_slope_joins_the_kernel():
    def layer(x):
        return ops.minimum(ops.leaky_relu(convolve(x, LAST) + x, 0.25), 2)

    assert native_steps(layer, normal(1, 5, 5, 8)) == [
        "convolution(size=3x3, pad=1, residual, leaky_relu(0.25), clip(-inf, 2))"
    ]


@pytest.mark.parametrize(
    "activation",
    [
        lambda y: ops.leaky_relu(y, ops.constant(normal(8))),
        lambda y: ops.where(y > 1, y, y * 0.25),
        lambda y: ops.where(y < 0, y, y * 0.25),
        lambda y: ops.where(y > 0, y * 0.25, y),
        lambda y: ops.where(y > 0, y, y + 0.25),
        lambda y: ops.where(y > 0, y, scaled := y * 0.25) + scaled,
        lambda y: ops.leaky_relu(y, 0.25) + y,
        lambda y: ops.leaky_relu(y, 0.25) + 1,
        lambda y: ops.leaky_relu(ops.leaky_relu(y, 0.25), 0.5),
        lambda y: ops.leaky_relu(ops.maximum(y, -1), 0.25),
    ],
)
def test_what_only_resembles_one_keeps_its_meaning(activation):
    assert len(native_steps(lambda x: activation(convolve(x, LAST)), normal(1, 5, 5, 8))) == 2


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
    assert "formula(multiply, add)" in steps


def test_equal_subexpressions_run_once_but_random_ones_do_not():
    assert native_steps(lambda x: ops.exp(x + 1) * ops.exp(x + 1), normal(3)) == ["formula(add, exp, multiply)"]
    steps = native_steps(lambda x: x + 0 * (ops.random_uniform([3]) - ops.random_uniform([3])), normal(3))
    assert steps.count("random_uniform()") == 2


def test_shape_arithmetic_leaves_no_steps():
    assert native_steps(lambda x: ops.reshape(x, ops.shape_of(x)[::-1] * 1), normal(2, 3)) == ["reshape()"]


def test_rounding_by_a_huge_bias_is_not_folded_away():
    steps = native_steps(lambda x: ops.matmul(x, ops.constant(normal(4, 4))) + 12582912 - 12582912, normal(2, 4))
    assert steps == ["dense(inner=4, bias)", "formula(subtract)"]


def test_parts_are_written_straight_into_their_concatenation():
    steps = native_steps(lambda x: ops.concatenate([convolve(x, LAST), ops.tanh(x), x], 3), normal(2, 5, 5, 3))
    assert steps == ["convolution(size=3x3, pad=1)", "formula(tanh)", "copy()"]


def test_attention_is_one_step_with_no_transposes():
    def attention(q, k, v, mask):
        q, k, v = (ops.transpose(ops.split_axis(x, 2, [4, -1]), [0, 2, 1, 3]) for x in (q, k, v))
        weights = ops.softmax(ops.where(mask, ops.matmul(q, ops.swapaxes(k, 2, 3)) / 3, -np.inf))
        return ops.merge_axes(ops.transpose(ops.matmul(weights, v), [0, 2, 1, 3]), 2, 4)

    arrays = *(normal(2, 11, 36, seed=seed) for seed in range(3)), np.tri(11, dtype=bool)
    assert native_steps(attention, *arrays) == ["attention(mask)"]


def test_a_norm_that_is_spelled_out_is_one_step_with_its_activation():
    def layer(x):
        centred = x - ops.mean(x, -1, keepdims=True)
        return ops.leaky_relu(ops.gelu(centred / ops.sqrt(ops.mean(centred**2, -1, keepdims=True) + 1e-5)), 0.1)

    (step,) = native_steps(layer, normal(3, 5, 70))
    assert step.startswith("formula(")


def test_a_reduction_that_drops_its_axis_broadcasts_as_numpy_does():
    assert native_steps(lambda x: x - ops.sum(x, 1), normal(4, 4)) == ["formula(sum)", "formula(subtract)"]


def test_numpy_work_that_no_kernel_feeds_does_not_split_the_kernels():
    steps = native_steps(lambda x, n: ops.matmul(ops.tanh(x), x) * ops.cast(n, np.float32), normal(3, 3), np.ones(3))
    assert steps == ["cast()", "formula(tanh)", "matmul(inner=3)", "formula(multiply)"]


def pointwise(x, stride=1, seed=0):
    w = ops.constant(normal(8, x.shape[3], 1, 1, seed=seed))
    return ops.convolution(x, w, ops.window([1, 1], stride), LAST, FIRST)


@pytest.mark.parametrize("side", [6, 7])
def test_a_stride_moves_up_to_the_first_wide_window(side):
    def blocks(x):
        y = ops.relu(pointwise(ops.relu(convolve(x, LAST, ops.Same()))) + x)
        return pointwise(y, 2, seed=1) * pointwise(y, 2, seed=2)

    steps = native_steps(blocks, normal(1, side, side, 8))
    assert [step.split(",")[1] for step in steps if "stride" in step] == [" stride=2"]
    assert steps[0].startswith("convolution(size=3x3, stride=2")


def test_a_stride_stays_where_something_else_reads_every_pixel():
    def forked(x):
        y = ops.relu(convolve(x, LAST))
        return [pointwise(y, 2), y]

    assert native_steps(forked, normal(1, 6, 6, 8))[0] == "convolution(size=3x3, pad=1, relu)"


def test_large_images_between_windows_are_never_held_whole():
    def bottleneck(x):
        wide = ops.convolution(x, ops.constant(normal(96, 1, 1, 8)), ops.window([1, 1]), LAST, LAST)
        filtered = ops.convolution(
            wide, ops.constant(normal(96, 3, 3, 1)), ops.window([3, 3], padding=1), LAST, LAST, 96
        )
        return pointwise(ops.relu(filtered)) + x

    x = normal(2, 60, 50, 8)
    (step,) = native_steps(bottleneck, x, threads=2)
    assert step.startswith("chain(") and step.count("convolution") == 3


def wide_layer(x, weights=None):
    weights = ops.constant(normal(64, 3, 3, 64)) if weights is None else weights
    return ops.convolution(x, weights, ops.window([3, 3], padding=1), LAST, LAST)


def test_winograd_takes_a_large_layer_unless_it_is_turned_off():
    assert native_steps(wide_layer, normal(1, 24, 24, 64)) == ["convolution(size=3x3, pad=1, winograd=4x4)"]
    assert native_steps(wide_layer, normal(1, 24, 24, 64), winograd=False) == ["convolution(size=3x3, pad=1)"]
    assert native_steps(wide_layer, normal(1, 2, 2, 64)) == ["convolution(size=3x3, pad=1)"]


def test_sums_that_become_integers_are_direct():
    arrays = np.rint(50 * normal(8, 24, 24, 64)), np.rint(9 * normal(64, 3, 3, 64))
    steps = native_steps(lambda x, w: ops.cast(wide_layer(x, w), np.int32), *arrays)
    assert steps == ["pack()", "convolution(size=3x3, pad=1)", "formula(cast)"]


@pytest.mark.parametrize("weight", [1, 1 / 576])
def test_a_filter_that_counts_gives_exact_zeros_in_a_hole(weight):
    mask = np.ones((1, 24, 24, 64), np.float32)
    mask[:, 5:14, 6:15] = 0
    ones = ops.constant(np.full((64, 3, 3, 64), weight, np.float32))
    assert (run(lambda x: wide_layer(x, ones), mask, backend="native") == 0).sum() == 7 * 7 * 64


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_reaches_only_its_own_windows_under_winograd(bad):
    x = normal(1, 24, 24, 64)
    x[0, 9, 9, 5] = bad
    assert "winograd" in native_steps(lambda x: ops.relu(wide_layer(x)), x)[0]
    assert (~np.isfinite(run(wide_layer, x, backend="native"))).any(axis=3).sum() == 9


@pytest.mark.parametrize("mark", [-9999, 1e9, 1e35])
def test_a_no_data_mark_reaches_only_its_own_windows_under_winograd(mark):
    def with_residual(x):
        return wide_layer(x) + ops.tanh(x)

    x, is_clean = normal(1, 24, 24, 64), np.ones((24, 24), bool)
    x[0, 9:14, 5:7], is_clean[8:15, 4:8] = mark, False
    assert any("winograd" in step and "residual" in step for step in native_steps(with_residual, x))
    got, want = (run(with_residual, x, backend=backend)[0, is_clean] for backend in ("native", "numpy"))
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("cell", "gates"), [(LSTMCell(), 4), (GRUCell(), 3), (GRUCell(reset_after=True), 3)])
def test_a_recurrent_layer_is_one_product_and_one_loop_of_kernels(cell, gates, reverse):
    weights = CellWeights(
        *(ops.constant(normal(*shape) / 3) for shape in [(5, 6 * gates), (6, 6 * gates), (6 * gates,)])
    )
    mask = np.arange(70)[:, None] < [70, 3]
    steps = native_steps(lambda x, mask: recurrent(x, cell, weights, (), mask, reverse), normal(70, 2, 5), mask)
    assert [step for step in steps if step.startswith(("dense", "scan(70 × dense"))] == [
        "dense(inner=5, bias)",
        next(step for step in steps if step.startswith("scan(70")),
    ]


def test_a_native_loop_may_swap_its_states():
    def fibonacci(x, a, b):
        return ops.scan(lambda a, b, item: [b, a * item + b, a], [a, b], [x])

    assert native_steps(fibonacci, normal(9, 4), normal(4), normal(4, seed=1))[0].startswith("scan(9 × ")


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("steps", [0, 5])
def test_what_does_not_depend_on_the_state_leaves_the_loop(steps, free):
    w = ops.constant(normal(3, 3))

    def layer(x, times, h, limits):
        def step(h, item, time):
            return [ops.where((time < limits)[:, None], ops.tanh(ops.matmul(item, w) + h), h)]

        return ops.scan(step, [h], [x, times])

    arrays = [normal(steps, 2, 3), np.arange(steps), normal(2, 3), np.array([4, 2])]
    assert_close(run(layer, *arrays, backend="native", free=free), run(layer, *arrays))
    if steps:
        assert "scan(5 × formula(add, tanh, where))" in native_steps(layer, *arrays)


def counting_loop(last):
    """A recurrent layer as TensorFlow spells it."""
    w = ops.constant(normal(3, 3))

    def layer(x, h):
        rows, empty = lists.list_unstack(x), lists.new_list(np.float32, 6, [2, 3])

        def body(time, h, written):
            h = ops.tanh(ops.matmul(lists.list_read(rows, time), w) + h * ops.cast(time, np.float32))
            return [time + 1, h, lists.list_write(written, time, h)]

        time, h, written = ops.while_loop(lambda time, *_: time < last, body, [ops.constant(0), h, empty])
        return [time, h, lists.list_gather(written, ops.arange(0, 6))]

    return layer


@pytest.mark.parametrize("last", [6, 4])
def test_a_loop_that_counts_becomes_a_scan_of_kernels(last):
    steps = native_steps(counting_loop(last), normal(6, 2, 3), normal(2, 3))
    assert "dense(inner=3)" in steps
    assert any(each.startswith(f"scan({last} × formula(") for each in steps)
    assert any(each.startswith("list_") for each in steps) == (last < 6)


def test_what_a_loop_only_hands_on_counts_as_captured():
    def body(time, h, x, w, steps):
        return [time + 1, ops.tanh(ops.matmul(ops.take(x, time), w) + h), x, w, steps]

    def layer(x, h):
        initial = [ops.constant(0), h, x, ops.constant(normal(3, 3)), ops.constant(6)]
        return ops.while_loop(lambda time, *others: time < others[-1], body, initial)

    steps = native_steps(layer, normal(6, 2, 3), normal(2, 3))
    assert {"dense(inner=3)", "scan(6 × formula(add, tanh))"} <= set(steps)
    with pytest.raises(ng.Error, match="index 5 is out of range"):
        run(lambda x, h: layer(x, h)[2], normal(5, 2, 3), normal(2, 3), backend="native")


def test_a_loop_that_counts_keeps_its_limits():
    assert "while()" in native_steps(counting_loop(0), normal(6, 2, 3), normal(2, 3))
    with pytest.raises(ng.Error, match="index 6 is out of range"):
        run(counting_loop(7), normal(6, 2, 3), normal(2, 3), backend="native")
    with pytest.raises(ng.Error, match="not ended after 5 iterations"):
        native_steps(counting_loop(6), normal(6, 2, 3), normal(2, 3), max_iterations=5)


@pytest.mark.parametrize(
    ("activation", "width", "folds"), [(ops.relu, 1, True), (ops.tanh, 1, False), (ops.relu, 3, False)]
)
def test_zeros_around_a_max_pool_fold_only_where_they_cannot_win(activation, width, folds):
    def pooled(x):
        return ops.max_pool(ops.pad(activation(x), [width] * 2, [1, 1], axes=[1, 2]), ops.window([3, 3], 2), [1, 2])

    assert ("copy()" not in native_steps(pooled, normal(1, 6, 6, 9))) == folds
