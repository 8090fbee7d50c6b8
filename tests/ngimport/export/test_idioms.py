"""Layers that a framework spells out become single operators, and near misses stay as they are."""

import numpy as np
import onnxruntime
import pytest

from frontends.tensorflow.ops.blocks import batch_to_space_nd, space_to_batch_nd
from ngcore import ops
from ngcore.support.dtypes import FLOAT32
from tests.ngimport.export.agreeing import agree, exported, noise, session, traced

LAST, HWIO = map(ops.Layout.parse, ["NHWC", "HWIO"])
RECURRENT = {"RNN", "GRU", "LSTM"}
SEQUENCES = [[noise(5, 2, 3)], [noise(1, 4, 3)]]


def weights(*shape, seed=0):
    return ops.constant(noise(seed + 1, *shape)[seed])


def convolved(x, size=(3, 3), stride=1, padding=0):
    return ops.convolution(x, weights(*size, 2, 2), ops.window(size, stride, 1, padding), LAST, HWIO)


@pytest.mark.parametrize(
    ("spelling", "operator"),
    [
        (lambda x: ops.where(ops.cast(x < 0, FLOAT32) != 0, 0.2 * x, x), "LeakyRelu"),
        (lambda x: ops.relu(x) + weights(3) * ops.relu(-x), "PRelu"),
        (lambda x: ops.where(x < 0, 0.4 * ops.elu(x), x), "Elu"),
        (lambda x: ops.where(x < 0, ops.elu(x), x), "Elu"),
    ],
)
def test_activations(spelling, operator):
    assert agree(spelling, [noise(4, 3)]) == {operator: 1}


@pytest.mark.parametrize(("summed", "is_softmax"), [(1, True), (2, False)])
def test_softmax(summed, is_softmax):
    def function(x):
        shifted = x - ops.max(x, 1, keepdims=True)
        total = ops.sum(ops.exp(shifted), summed, keepdims=True)
        guarded = ops.exp(shifted) * ops.where(total == 0, 0, 1 / total)
        return [ops.exp(shifted) / total, guarded, shifted - ops.where(total < 1e-37, -85.1, ops.log(total))]

    found = agree(function, [noise(2, 3, 4)])
    assert (found.keys() - {"Identity"} == {"Softmax", "LogSoftmax"}) == is_softmax


@pytest.mark.parametrize("keep", [1.0, 0.5])
def test_dropout_that_keeps_everything_is_left_out(keep):
    def function(x):
        draws = ops.random_uniform(ops.lengths(x)) * 1.0 + 0.0
        return -(x / keep * ops.floor(keep + draws)) + x * (1 / keep) * ops.cast(draws >= 1 - keep, FLOAT32)

    nodes = exported(traced(function, [noise(2, 3)], [noise(4, 3)])).graph.node
    assert ([node.op_type for node in nodes] == ["Neg", "Add"]) == (keep == 1)


def atrous(x, block, back, **window):
    folded = space_to_batch_nd(x, block, ops.constant([[2, 3], [3, 4]]))
    return batch_to_space_nd(convolved(folded, **window), back, ops.constant([[0, 1], [0, 1]]))


def test_an_atrous_convolution_is_a_dilated_one():
    def function(x):
        return atrous(x, (2, 3), (2, 3))

    assert agree(function, [noise(2, 7, 8, 2)], [noise(1, 9, 5, 2)]) == {"Transpose": 2, "Conv": 1}


@pytest.mark.parametrize(("back", "window"), [((3, 2), {}), ((2, 3), {"stride": 2}), ((2, 3), {"padding": 1})])
def test_what_only_looks_atrous(back, window):
    agree(lambda x: atrous(x, (2, 3), back, **window), [noise(2, 7, 8, 2)])


def test_an_atrous_convolution_over_one_axis():
    def function(x):
        folded = ops.expand_dims(space_to_batch_nd(x, (3,), ops.constant([[1, 1]])), 1)
        return batch_to_space_nd(ops.squeeze(convolved(folded, (1, 2)), 1), (3,), ops.constant([[0, 0]]))

    assert agree(function, [noise(2, 7, 2)], [noise(1, 10, 2)])["Transpose"] == 2


@pytest.mark.parametrize(("offset", "is_resize"), [(1, True), (0, False)])
def test_repeated_rows_and_columns_are_a_resize_and_tiles_are_not(offset, is_resize):
    def function(x):
        x = convolved(x)
        for axis, count in ((1, 2), (2, 3)):
            copies = ops.tile(ops.expand_dims(x, axis + offset), [count if i == axis + offset else 1 for i in range(5)])
            x = ops.merge_axes(copies, axis, axis + 2)
        return convolved(x)

    found = agree(function, [noise(2, 5, 6, 2)], [noise(1, 7, 4, 2)])
    assert (found == {"Transpose": 2, "Conv": 2, "Resize": 1}) == is_resize


def test_a_dense_layer_reads_channels_first():
    def function(x):
        return ops.matmul(ops.as_matrix(convolved(x), 1), weights(24, 5)) + weights(5)

    found = agree(function, [noise(2, 5, 6, 2)], [noise(3, 5, 6, 2)])
    assert found == dict.fromkeys(["Transpose", "Conv", "Flatten", "Gemm"], 1)


def test_a_cubic_resize_survives_onnxruntimes_optimiser():
    def function(x):
        return ops.resize(x, {axis: ops.cell_numbers(8) / 2 for axis in (1, 2)}, ops.Interpolation("cubic"))

    x = noise(2, 4, 4, 3)
    assert agree(function, [x])["Resize"] == 1
    (y,) = onnxruntime.InferenceSession(exported(traced(function, [x])).SerializeToString()).run(None, {"x0": x})
    np.testing.assert_allclose(y[:, ::2, ::2], x, atol=1e-6)


def lstm(x, h, c, peepholes=None, **options):
    summed = ops.matmul(ops.concatenate([x, h], 1), weights(7, 16)) + weights(16)
    gates = ops.LSTMCell("icfo", **options).gates(summed, c, peepholes)
    return [gates["h"], gates["cell"]]


def gru(x, h, **options):
    own = ops.CellWeights(weights(3, 12), weights(4, 12), weights(12), weights(12, seed=1))
    return ops.GRUCell("ruc", **options).step(ops.matmul(x, own.input) + own.input_bias, [h], own)


def gru_with_joint_gates(x, h):
    reset, update = ops.split(ops.sigmoid(ops.matmul(ops.concatenate([x, h], 1), weights(7, 8))), 2, 1)
    return [update * h + (1 - update) * ops.tanh(ops.matmul(ops.concatenate([x, reset * h], 1), weights(7, 4)))]


def plain(x, h, extra=0.5):
    return [ops.tanh(ops.matmul(x, weights(3, 4)) + ops.matmul(h, weights(4, 4)) + extra)]


STEPS = [
    (lambda *values: lstm(*values, forget_bias=1.0), 2, "LSTM"),
    (lambda *values: lstm(*values, weights(3, 4)), 2, "LSTM"),
    (lambda *values: lstm(*values, cell_clip=0.3), 2, None),
    (lambda *values: lstm(*values)[::-1], 2, None),
    (gru, 1, "GRU"),
    (lambda x, h: gru(x, h, reset_after=True), 1, "GRU"),
    (gru_with_joint_gates, 1, "GRU"),
    (plain, 1, "RNN"),
    (lambda x, h: plain(x, h, h), 1, None),
    (lambda x, h: plain(x, h, ops.matmul(h, weights(4, 4, seed=1))), 1, None),
    (lambda x, h: plain(x, h, ops.matmul(x, weights(3, 1))), 1, None),
]


def initial(x, count):
    return [ops.full([ops.length(x, 1), 4], 0.5 - place, FLOAT32) for place in range(count)]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("step", "count", "operator"), STEPS)
def test_a_scan_over_a_cell_is_its_layer(step, count, operator, reverse):
    def body(*values):
        new = step(values[-1], *values[:-1])
        return [*new, new[0]]

    found = agree(lambda x: ops.scan(body, initial(x, count), [x], reverse), *SEQUENCES)
    assert found.keys() & RECURRENT == {operator} - {None}


@pytest.mark.parametrize("is_alike", [True, False])
def test_the_inputs_products_may_come_before_the_scan(is_alike):
    def function(x):
        driven = ops.matmul(x, weights(3, 12)) + weights(12)
        parts = [ops.flip(part, 0) if place or is_alike else part for place, part in enumerate(ops.split(driven, 3, 2))]

        def body(h, *items):
            u, r, c = (weights(4, 4, seed=seed) for seed in range(3))
            update, reset = ops.sigmoid(items[0] + ops.matmul(h, u)), ops.sigmoid(items[1] + ops.matmul(h, r))
            return [update * h + (1 - update) * ops.tanh(items[2] + ops.matmul(reset * h, c))]

        return ops.scan(body, initial(x, 1), parts)

    assert ("GRU" in agree(function, *SEQUENCES)) == is_alike


@pytest.mark.parametrize(("row", "is_layer"), [(-1, True), (0, False)])
def test_a_layer_gives_only_its_last_cell_state(row, is_layer):
    def function(x):
        *_, outputs, cells, _ = ops.scan(lambda h, c, item: [*lstm(item, h, c) * 2, item], initial(x, 2), [x])
        return [outputs, cells[row]]

    assert ("LSTM" in agree(function, *SEQUENCES)) == is_layer


def test_a_layer_that_takes_no_step_keeps_its_state():
    def function(x):
        return ops.scan(lambda h, c, item: lstm(item, h, c), initial(x, 2), [x])

    assert "LSTM" in agree(function, *SEQUENCES, [noise(0, 2, 3)])


def counting(x, step, state, keeps_all):
    """A recurrent layer as Keras writes it."""
    time, rows = ops.length(x, 0), ops.list_unstack(x)
    empty = ops.new_list(FLOAT32, time if keeps_all else 1, ops.lengths(state))

    def body(i, turn, written, h):
        (h,) = step(ops.list_read(rows, i), h)
        return [i + 1, turn + 1, ops.list_write(written, i if keeps_all else 0, h), h]

    zero = ops.constant(0)
    steps, _, filled, last = ops.while_loop(
        lambda i, turn, *_: (i < time) & (turn < time), body, [zero, zero, empty, state]
    )
    return [ops.list_gather(filled, ops.arange(0, ops.list_length(filled))), last, steps]


@pytest.mark.parametrize("keeps_all", [True, False])
def test_a_loop_that_counts_over_a_cell_is_its_layer(keeps_all):
    found = agree(lambda x: counting(x, gru, *initial(x, 1), keeps_all), *SEQUENCES)
    assert found.keys() & {"GRU", "Loop", "Scan", "SequenceEmpty"} == {"GRU"}


@pytest.mark.parametrize("keeps_all", [True, False])
def test_a_loop_that_counts_may_take_no_step(keeps_all):
    def function(x):
        return counting(x, lambda row, h: [h * row[:, :1]], *initial(x, 1), keeps_all)

    found = agree(function, *SEQUENCES, [noise(0, 2, 3)])
    assert found.keys() & {"Loop", "Scan", "SequenceEmpty"} == {"Loop"}


def test_a_long_loop_does_not_store_its_numbers():
    def function(x):
        return ops.while_loop(
            lambda i, _: i < 10**6, lambda i, y: [i + 1, y + ops.cast(i, FLOAT32)], [ops.constant(0), x]
        )

    assert exported(traced(function, [noise(2)])).ByteSize() < 2000


def test_a_bound_may_be_negative_or_move():
    def function(x, bound):
        zero = ops.constant(0)
        fixed = ops.while_loop(lambda i, _: i < bound, lambda i, y: [i + 1, y * 2], [zero, x])
        moving = ops.while_loop(lambda i, n: i < n, lambda i, n: [i + 1, n - 1], [zero, bound])
        return [*fixed, *moving]

    agree(function, [noise(2), 5], [noise(2), -3])


def test_a_loop_keeps_its_check_on_an_index_that_follows_from_a_length():
    def function(x):
        first = ops.length(x, 0) - 3

        def step(i, total):
            return [i + 1, total + x[ops.not_negative(first + i, "the index is {}")]]

        return ops.while_loop(lambda i, _: i < 3, step, [ops.constant(0), ops.full([2], 0.0)])[1]

    runtime = session(exported(traced(function, [noise(4, 2)], [noise(5, 2)])))
    np.testing.assert_allclose(runtime.run(None, {"x0": (x := noise(5, 2))})[0], x[2:].sum(0), 1e-5)
    with pytest.raises(Exception, match="Non-zero status"):
        runtime.run(None, {"x0": noise(2, 2)})
