"""Random graphs on free lengths, and series of inputs for them. Many of those inputs do not fit."""

import numpy as np

import ngcore as ng
from ngcore import ops, positional
from ngcore.support.errors import Error, Unforeseen
from tests.ngcore.building import normal

DTYPES = ["float32", "float32", "float32", "float16", "bool", "int8", "uint8", "int16", "int32", "int64"]
LAST = ops.Layout.channels_last(3)


def grown(values, random):
    """One more value of rank 3. All are small whole numbers, so that no rounding can tip a comparison or a cast."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    x, axis = pick(*values[-3:]), pick(0, 1, 2)
    other, floats = ops.cast(pick(*values), x.dtype), ops.cast(x, np.float32)

    def size():
        n, m = (ops.length(pick(x, *values), pick(axis, 0, 1, 2)) for _ in range(2))
        n = ops.cast(n, np.int64)
        return pick(
            lambda: pick(-2, -1, 0, 1, 2, 3),
            lambda: n,
            lambda: n,
            lambda: n + pick(-3, -1, 1),
            lambda: n - m,
            lambda: n // pick(2, m),
            lambda: n % pick(2, m),
            lambda: n * pick(2, -1, m),
            lambda: pick(ops.minimum, ops.maximum)(n, pick(2, m)),
        )()

    def window():
        padding = pick(0, 1, (2, 0), (-1, 1), ops.Same(), ops.Same(True), ops.RoundUp(1, 0))
        return ops.window([pick(1, 2, 3)], pick(1, 2, 3), pick(1, 1, 2), [padding])

    def weights(*shape):
        return ops.constant(np.rint(normal(*shape)))

    def convolution():
        cells = window()
        return ops.convolution(floats[..., :2], weights(3, *cells.size, 2), cells, LAST, LAST)

    def transposed_convolution():
        cells = ops.window([pick(1, 2, 3, 4)], pick(1, 2), padding=pick(0, 1))
        return ops.convolution_transpose(
            ops.pad(floats[..., :2], [0, 1, 0], [0] * 3), weights(2, *cells.size, 3), cells, LAST, LAST
        )

    def reshape():
        sizes = ops.lengths(x)
        sizes[axis] = pick(-1, size())
        return ops.reshape(x, [pick(n, n, n, size()) for n in (sizes if pick(0, 1) else sizes[::-1])])

    def broadcast():
        return ops.broadcast_to(x, [pick(n, n, size()) for n in ops.lengths(x)])

    def branch():
        first, second = (lambda each=each: [grown([*values, each], np.random.default_rng(seed))] for each in (x, other))
        seed = random.integers(2**32)
        return ops.cond(ops.cast(size(), np.int64) > 2, first, lambda: [ops.cast(second()[0], x.dtype)])[0]

    def scan():
        def step(state, *items):
            return [total := ops.maximum(state, items[0]) + items[1], total]

        return ops.scan(step, [ops.sum(floats, 0)], [floats, ops.cast(other, np.float32)], pick(False, True))[1]

    return pick(
        lambda: pick(ops.add, ops.subtract, ops.maximum, ops.less)(x, other),
        lambda: ops.where(ops.cast(pick(*values), bool), x, other),
        lambda: x + ops.cast(size(), x.dtype),
        lambda: ops.cast(x, pick(*DTYPES)),
        lambda: ops.cast(floats - ops.max(floats, axis, keepdims=True), pick(*DTYPES)),
        lambda: ops.expand_dims(pick(ops.sum, ops.max, ops.min)(floats, pick(axis, 2)), pick(0, 1, 2)),
        lambda: pick(ops.sum, ops.max)(floats, pick((0, 1), (1, 2)), keepdims=True),
        lambda: ops.transpose(x, random.permutation(3).tolist()),
        lambda: ops.concatenate([x, other, x][: pick(2, 3)], axis),
        lambda: ops.strided_slice(x, [pick(0, size())], [pick(ops.END, size())], [pick(1, 1, 2, -1)], [axis]),
        lambda: ops.pad(x, [size()], [pick(0, size())], pick("constant", "constant", "edge"), axes=[axis]),
        lambda: ops.expand_dims(ops.take(x, ops.cast(size(), np.int64), axis), pick(0, 1, 2)),
        lambda: ops.take(x, ops.arange(ops.cast(size(), np.int64), size(), pick(1, 2)), axis),
        lambda: ops.take(x, ops.cast(ops.reshape(other, [-1])[:3], np.int32) // 3, axis),
        lambda: ops.expand_dims(ops.squeeze(x, axis), pick(0, 1, 2)),
        lambda: ops.expand_dims(ops.merge_axes(x, axis % 2, axis % 2 + 2), pick(0, 1, 2)),
        lambda: ops.max(ops.split_axis(floats, axis, [-1, size()]), axis),
        lambda: ops.tile(x, [pick(1, 1, 2, size()) for _ in range(3)]),
        lambda: pick(*ops.split(x, 2, axis)),
        lambda: x + ops.cast(ops.indices_along(other, axis), x.dtype),
        lambda: ops.band(x, pick(None, size()), 0),
        lambda: ops.matmul(floats, ops.cast(pick(other, ops.swapaxes(other, 1, 2)), np.float32)) % 5,
        lambda: ops.relu(ops.matmul(floats[..., :2], weights(2, 3)) + ops.cast(pick(other, 1), np.float32)),
        lambda: ops.compress(x, ops.max(floats, [each for each in range(3) if each != axis]) > 1, axis),
        lambda: ops.max_pool(floats, window(), [axis], floor=-9),
        lambda: ops.rint(ops.average_pool(floats * 60, window(), [axis], "window")) // 60,
        lambda: ops.cast(ops.argmax(floats, axis, keepdims=True), x.dtype),
        convolution,
        transposed_convolution,
        reshape,
        broadcast,
        branch,
        scan,
    )()


def random_case(seed, nodes=4, calls=8):
    """A graph, and the inputs of each call."""
    random = np.random.default_rng(seed)
    shapes = [[None if random.integers(5) else int(random.integers(1, 4)) for _ in range(3)] for _ in range(2)]
    dtypes = random.choice(DTYPES, 2)
    inputs = list(map(positional.placeholder, shapes, dtypes))
    values, count = inputs.copy(), 3 + random.integers(nodes)
    while len(values) < count:
        try:
            values.append(grown(values, random))
        except Unforeseen:
            raise
        except Error:
            continue

    def arrays():
        usual = random.choice([[0, 1, 2, 3], [1, 2, 2, 2], [2, 3, 4, 6], [4, 4, 4, 4], [1, 3, 5, 9]])
        first = random.choice(usual, 3)
        lengths = first, np.where(random.integers(5, size=3), first, random.choice([1, *usual], 3))
        sizes = (
            [fixed or free for fixed, free in zip(*pair, strict=True)] for pair in zip(shapes, lengths, strict=True)
        )
        return [random.integers(0, 4, size).astype(dtype) for size, dtype in zip(sizes, dtypes, strict=True)]

    return ng.Graph(inputs, [values[-1], values[random.integers(len(values))]]), [arrays() for _ in range(calls)]
