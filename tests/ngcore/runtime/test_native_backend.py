"""The native backend against the NumPy one, for each instruction set that this machine has."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ngcore import ops
from ngcore.kernels import instruction_sets
from tests.ngcore.building import laid_out, layouts, normal, windows
from tests.ngcore.runtime.harness import channels, check, each_instruction_set, threads


@each_instruction_set
@given(windows(), st.sampled_from(["dense", "grouped", "depthwise"]), channels, channels, threads, st.data())
def test_convolution(instruction_set, drawn, kind, a, b, threads, data):
    window, lengths = drawn
    groups, per_group, maps = {"dense": (1, a, b), "grouped": (3, a, 3 * b), "depthwise": (a, 1, a * (1 + b % 2))}[kind]
    layout, filter = data.draw(layouts(window.rank)), data.draw(layouts(window.rank))
    w = ops.constant(laid_out(normal(maps, *window.size, per_group), filter))
    bias = ops.align(ops.constant(normal(maps)), layout.channel, window.rank + 2)
    x = laid_out(normal(2, *lengths, groups * per_group), layout)
    residual = laid_out(normal(2, *window.counts(lengths), maps), layout)

    def build(x, residual):
        return ops.clip(ops.convolution(x, w, window, layout, filter, groups) * bias + bias + residual, -1, 6)

    kernels = check(build, [x, residual], threads, instruction_set, free=data.draw(st.booleans()))
    assert [name for name in kernels if name not in ("transpose", "copy")] == ["convolution"]


@each_instruction_set
@settings(max_examples=40)
@given(windows(), channels, channels, threads, st.data())
def test_transposed_convolution(instruction_set, drawn, inputs, maps, threads, data):
    window, lengths = drawn
    layout, last = data.draw(layouts(window.rank)), ops.Layout.channels_last(window.rank + 2)
    w, x = (
        ops.constant(normal(inputs, *window.size, maps)),
        laid_out(normal(2, *window.counts(lengths), inputs), layout),
    )
    kernels = check(
        lambda x: ops.convolution_transpose(x, w, window, layout, last, 1, lengths), [x], threads, instruction_set
    )
    assert "convolution" in kernels


@each_instruction_set
@given(windows(), channels, threads, st.data())
def test_pooling(instruction_set, drawn, channels, threads, data):
    window, lengths = drawn
    layout = data.draw(layouts(window.rank))

    def build(x):
        averages = [ops.average_pool(x, window, layout.spatial, counted) for counted in ("input", "window")]
        return [ops.max_pool(x, window, layout.spatial), ops.lp_pool(x, window, layout.spatial), *averages]

    kernels = check(build, [laid_out(normal(2, *lengths, channels), layout)], threads, instruction_set)
    assert {"max_pool", "sum_pool", "average_pool"} <= set(kernels)


@each_instruction_set
@given(
    channels,
    channels,
    channels,
    st.sampled_from([(), (1,), (3,), (2, 3)]),
    st.sampled_from([(), (1,), (3,), (2, 1), (4, 1, 1)]),
    threads,
)
def test_products(instruction_set, rows, inner, columns, left_batch, right_batch, threads):
    a, b = normal(*left_batch, rows, inner), normal(*right_batch, inner, columns, seed=1)
    kernels = check(
        lambda a, b: [ops.matmul(a, b), ops.matmul(a, ops.constant(normal(inner, columns)))],
        [a, b],
        threads,
        instruction_set,
    )
    assert set(kernels) == {"dense", "matmul"}


def grow(values, draw):
    """Add one operation, drawn from those that the passes move, fold or fuse."""
    x = draw(st.sampled_from(values[-3:]))
    axis, size = (axis := draw(st.integers(0, 3))), ops.known_length(x, axis)
    peers = [value for value in values if value.shape == x.shape]
    layout = draw(st.sampled_from([ops.Layout.channels_first(4), ops.Layout.channels_last(4)]))
    vector = ops.align(ops.constant(1.5 + np.abs(normal(size, seed=len(values)))), axis, 4)
    depth = x.shape[layout.channel]

    def convolution():
        maps, cells = draw(st.sampled_from([depth, 4])), draw(st.sampled_from([1, 3]))
        w = ops.constant(normal(maps, depth, cells, cells, seed=len(values)) / np.float32(depth * cells))
        window = ops.window([cells] * 2, draw(st.sampled_from([1, 1, 2])), padding=cells // 2)
        return ops.convolution(x, w, window, layout, ops.Layout.channels_first(4))

    choices = [
        convolution,
        convolution,
        convolution,
        lambda: ops.max_pool(x, ops.window([2, 2], padding=ops.Same()), layout.spatial),
        lambda: draw(st.sampled_from([ops.add, ops.subtract, ops.multiply, ops.divide]))(x, vector),
        lambda: draw(st.sampled_from([ops.add, ops.subtract, ops.multiply, ops.divide]))(vector, ops.sigmoid(x)),
        lambda: draw(st.sampled_from([ops.add, ops.subtract, ops.multiply]))(vector, x),
        lambda: draw(st.sampled_from([ops.add, ops.subtract, ops.maximum]))(x, draw(st.sampled_from(peers))),
        lambda: draw(st.sampled_from([ops.maximum, ops.minimum]))(x, draw(st.sampled_from([-1, 0, 1]))),
        lambda: ops.transpose(x, draw(st.permutations(range(4)))),
        lambda: ops.concatenate([x, draw(st.sampled_from(peers))], axis),
        lambda: ops.pad(x, [1], [draw(st.integers(-1, 1))], fill=draw(st.sampled_from([0, 0, 1])), axes=[axis]),
        lambda: ops.strided_slice(x, [-1], [ops.BEFORE_START], [-2], [axis]),
        lambda: ops.take(x, ops.constant([0, size - 1, 0]), axis),
        lambda: ops.expand_dims(ops.mean(x, axis), draw(st.integers(0, 3))),
        lambda: x - ops.max(x, layout.spatial, keepdims=True),
        lambda: ops.expand_dims(ops.merge_axes(x, axis % 3, axis % 3 + 2), draw(st.integers(0, 3))),
        lambda: ops.reshape(x, draw(st.permutations(x.shape))),
        lambda: ops.softmax(x, axis),
        lambda: ops.leaky_relu(x, vector),
        lambda: ops.broadcast_to(ops.sum(x, axis, keepdims=True), x.shape),
        lambda: ops.slice_axis(x, axis, size // 2),
        lambda: ops.strided_slice(x, [0], [ops.END], [2], [axis]),
        lambda: ops.expand_dims(ops.take(x, ops.constant(-1), axis), draw(st.integers(0, 3))),
        lambda: ops.matmul(x, ops.swapaxes(ops.tanh(draw(st.sampled_from(peers))), 2, 3)) / x.shape[3],
        lambda: ops.max_pool(x, ops.window([1, 1], 2), layout.spatial),
        lambda: ops.sin(x),
        lambda: ops.shuffle_channels(x, 2 - size % 2, axis),
        lambda: ops.matmul(x, ops.constant(normal(x.shape[-1], 3) / np.float32(x.shape[-1]))),
    ]
    values.append(draw(st.sampled_from(choices))())


@settings(max_examples=400)
@given(st.integers(1, 12), threads, st.data())
def test_random_networks(length, threads, data):
    def build(x):
        values = [x]
        for _ in range(length):
            grow(values, data.draw)
        return [values[-1], *data.draw(st.lists(st.sampled_from(values), max_size=2))]

    check(build, [normal(*data.draw(st.sampled_from([(1, 4, 4, 4), (2, 3, 5, 4)])))], threads, instruction_sets()[0])


def test_an_empty_batch_gives_an_empty_result():
    first = ops.Layout.channels_first(4)
    w = ops.constant(normal(4, 3, 1, 1))
    assert not check(lambda x: ops.convolution(x, w, ops.window([1, 1]), first, first), [normal(0, 3, 2, 2)], 1, None)
