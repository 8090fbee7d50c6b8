"""For each derivative rule, a function that uses it and the shapes of its operands, which are normal samples."""

import numpy as np

from ngcore import ops
from ngcore.ir.axes import Axis
from ngcore.ops import complex_numbers, determinants, fourier, segments

c = ops.constant
ANYWHERE = "negative absolute sign floor ceil rint exp expm1 sin cos tan atan sinh cosh tanh asinh erf erfc sigmoid"
ACTIVATIONS = "relu elu selu gelu softplus softsign swish mish softmax log_softmax"
BINARY = "add subtract multiply divide floor_divide mod fmod maximum minimum atan2 logaddexp"
IDS = c([2, 0, -1, 2, 2])


def with_zeros(x, *places):
    """`x` moved so that these elements are exactly 0, while they still have a derivative."""
    is_moved = np.isin(np.arange(6), places).reshape(2, 3)
    return x - c(np.where(is_moved, sample((2, 3), 0), 0))


def sample(shape, place):
    return np.random.default_rng(place).standard_normal(shape)


def stacked(elements):
    return ops.list_gather(elements, ops.arange(0, ops.list_length(elements)))


def edited_list(x, y):
    rows = ops.list_insert(ops.list_write(ops.list_unstack(x), 1, y), y * y, -1)
    rows = ops.list_scatter(ops.list_erase(rows, 0), c([0, 4, 0]), ops.sin(x), grow=True)
    return ops.list_gather(ops.list_resize(rows, 5), c([4, 0, 1, 0, 2])) * ops.list_read(rows, -1)


def branches(x, y):
    def chosen(sign):
        return ops.cond(ops.sum(x * x) * sign > 0, lambda: [x * y, ops.argmax(x)], lambda: [ops.sin(x), ops.argmin(x)])

    return chosen(1)[0] + chosen(-1)[0] * y


def scanned(h, xs, w, reverse=False):
    def step(count, h, unused, x):
        return [count + 1, ops.tanh(ops.matmul(h, w) + x), unused * h, h * x]

    _, last, _, emitted = ops.scan(step, [c(0), h, h], [xs], reverse)
    return last * emitted


def looped_over_lists(xs, w):
    """As TensorFlow spells a recurrent layer, except that it also reads back what it wrote."""
    items, first = ops.list_unstack(xs), ops.list_write(ops.new_list(xs.dtype, 4), 0, w)

    def step(i, h, written):
        h = ops.tanh(h * w + ops.list_read(items, i) * ops.list_read(written, i))
        return [i + 1, h, ops.list_write(written, i + 1, h)]

    return stacked(ops.while_loop(lambda i, *_: i < ops.length(xs, 0), step, [c(0), w, first])[2])


def growing(x):
    return ops.while_loop(lambda y: ops.length(y, 0) < c(7), lambda y: [ops.concatenate([ops.sin(y), x * y[0]])], [x])[
        0
    ]


def nested(x, w):
    def step(h, item):
        (h,) = ops.while_loop(lambda h: ops.sum(h * h) < 9, lambda h: [h * (2 + w * w)], [h * 0.25 + item])
        return ops.cond(item > 0, lambda: [h * w], lambda: [ops.cos(h)])

    return ops.scan(step, [w], [x])[0]


def recurrent(cell):
    mask = c(np.array([[True, True], [True, False]]))
    return lambda x, w, u: ops.recurrent(x, cell, ops.CellWeights(w, u), mask=mask)[0]


def reduced(reduce):
    return lambda x: reduce(x, [0, 2]) * reduce(x, 1, keepdims=True)[..., 0]


def appending(h, written):
    """As TensorFlow writes to a list that may grow: a branch takes the list."""
    count = ops.list_length(written)
    (written,) = ops.cond(count < 3, lambda: [ops.list_insert(written, h * h)], lambda: [written])
    return [ops.sin(h) * ops.list_read(written, -1, 1), written]


def while_with_a_list_in_a_branch(x):
    start = [c(0), x, ops.new_list(x.dtype)]
    _, h, written = ops.while_loop(lambda i, *_: i < 4, lambda i, *state: [i + 1, *appending(*state)], start)
    return h + stacked(written)


def scan_with_a_list_in_a_branch(xs, reverse=False):
    start = [xs[0], ops.new_list(xs.dtype)]
    h, written = ops.scan(lambda h, written, x: appending(h + x, written), start, [xs], reverse)
    return h + stacked(written)


def complex_product(x, y):
    a, b = complex_numbers.from_pairs(x), complex_numbers.from_pairs(y)
    return complex_numbers.to_pairs(ops.exp(a) * b + ops.cast(x[..., 0], a.dtype))


CASES = {
    **{name: (getattr(ops, name), [(2, 3)]) for name in f"{ANYWHERE} {ACTIVATIONS}".split()},
    **{
        name: (lambda x, name=name: getattr(ops, name)(x * x + 1.5), [(3,)])
        for name in ("sqrt", "log", "log1p", "acosh")
    },
    **{name: (lambda x, name=name: getattr(ops, name)(x / 4), [(3,)]) for name in ("asin", "acos", "atanh")},
    **{name: (getattr(ops, name), [(2, 1, 2), (3, 1)]) for name in BINARY.split()},
    "power": (lambda x, y: (x * x + 0.5) ** y + x**3, [(2, 1), (3,)]),
    "power at zero": (lambda x: with_zeros(x, 0) ** c([0.0, 1.0, 2.0]), [(2, 3)]),
    "where": (lambda x, y: ops.where(x > y, x * y, y), [(2, 3), (1, 3)]),
    "after": (lambda x: ops.after(x * x, ops.check_finite(x, "not finite")), [(3,)]),
    "cast": (lambda x: ops.cast(ops.cast(x, "complex128") * 2j * 1j, x.dtype), [(3,)]),
    "arange": (lambda a, b: ops.arange(a, a + 3.5 * b, b), [(), ()]),
    "summed_range": (lambda a, b: ops.summed_range(a, a + 3.5 * b, b), [(), ()]),
    "shapes": (lambda x: ops.squeeze(ops.transpose(ops.reshape(x, [3, 1, -1])[None], [2, 3, 0, 1]), 0), [(2, 3)]),
    "split": (lambda x: ops.label(ops.split(x, 3, 1)[1], [Axis("A"), Axis("B")]), [(2, 3)]),
    "tile": (lambda x: ops.tile(x, [2, 3]), [(2, 1)]),
    "concatenate": (lambda x, y: ops.concatenate([x, y, x], 1), [(2, 1), (2, 3)]),
    "slices": (lambda x: x[-2:, 1:9][:, ::-1] + x[::2, 2:0:-1] + x[1:-1, -1::-2] + ops.sum(x[2:1]), [(3, 3)]),
    **{
        f"pad {mode}": (lambda x, fill, mode=mode: ops.pad(x, [1, -1], [2, 1], mode, fill), [(3, 3), ()])
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    },
    "take": (lambda x: ops.take(x, c([[2, -1], [0, 2]]), 1), [(2, 3, 2)]),
    "pick": (lambda x: ops.pick(x, [c([[1], [1]]), c([0, 2, 0])]), [(2, 3, 2)]),
    "top_k": (lambda x: ops.top_k(x, 2)[0], [(2, 3)]),
    **{
        f"scatter {how}": (lambda x, u, how=how: ops.scatter(x, [c([2, 0, -1])], u, how), [(3, 2), (3, 2)])
        for how in ("replace", "add", "multiply", "maximum", "minimum")
    },
    "scatter zeros": (lambda u, x: ops.scatter(x, [c([0, 0])], with_zeros(u, 0, 1, 4), "multiply"), [(2, 3), (1, 3)]),
    **{
        f"segment {how}": (lambda x, empty, how=how: segments.segment_reduce(x, IDS, how, 3, empty), [(5, 2), ()])
        for how in ("sum", "mean", "prod", "max", "min")
    },
    **{
        name: (reduced(getattr(ops, name)), [(2, 3, 2)])
        for name in ("sum", "mean", "prod", "max", "min", "logsumexp", "norm")
    },
    "mean_or_zero": (lambda x: ops.mean_or_zero(ops.compress(x, x[:, 0] < 99), 0), [(2, 3)]),
    "prod with one zero": (lambda x: ops.prod(with_zeros(x, 1)), [(2, 3)]),
    "prod with several zeros": (lambda x: ops.prod(with_zeros(x, 0, 3, 5), 1), [(2, 3)]),
    **{
        f"accumulate {how}": (lambda x, how=how: ops.accumulate(with_zeros(x, 1), 1, how, reverse=True), [(2, 3)])
        for how in ("add", "multiply", "logaddexp", "maximum")
    },
    "matmul": (ops.matmul, [(2, 1, 2, 3), (2, 3, 2)]),
    "matmul by a matrix": (ops.matmul, [(2, 2, 3), (3, 2)]),
    "einsum": (lambda x, y: ops.einsum("iij,jk->ki", x, y), [(2, 2, 3), (3, 2)]),
    "determinant": (determinants.determinant, [(2, 2, 2)]),
    "singular determinant": (lambda x: determinants.determinant(with_zeros(x, 0, 1)[:, :2]), [(2, 3)]),
    "fourier": (lambda x: fourier.fourier(ops.sin(fourier.fourier(x)), inverse=True), [(3, 2)]),
    "complex": (complex_product, [(2, 2), (2, 2)]),
    "batch_norm": (lambda x, a, b: ops.batch_norm(x, a, b, b, a * a, 1, 0.5), [(2, 3), (3,), (3,)]),
    "standardize": (lambda x: ops.standardize(x, 1, 1e-3), [(2, 3)]),
    "local_response_norm": (lambda x: ops.local_response_norm(x, 1, 1, 1, 0.5, 0.75, 1.0), [(2, 3)]),
    "resize": (lambda x, at: ops.resize(x, {1: at + 1}, ops.Interpolation("cubic")), [(2, 3), (4,)]),
    "tuples": (
        lambda x: ops.present_item(ops.some(ops.unpack(ops.present_item(ops.some(ops.pack(x, x * x))))[1])),
        [(3,)],
    ),
    "own gradient": (
        lambda x: ops.with_gradient([x * x], [x], [2 * x], lambda grads, _, others: [grads[0] * others[0]])[0],
        [(3,)],
    ),
    "surrogate": (lambda x: ops.with_derivative_of(x + x, 2 * x), [(3,)]),
    "stop_gradient": (lambda x: x * ops.stop_gradient(ops.sign(x)), [(3,)]),
    "list edits": (edited_list, [(3, 2), (2,)]),
    "list parts": (lambda x: ops.list_concatenate(ops.list_erase(ops.list_split(x, c([1, 2, 1]), 1)), 1), [(2, 4)]),
    "cond": (branches, [(3,), (1,)]),
    "scan": (scanned, [(1, 2), (3, 1, 2), (2, 2)]),
    "scan in reverse": (lambda *x: scanned(*x, reverse=True), [(1, 2), (3, 1, 2), (2, 2)]),
    "while over lists": (looped_over_lists, [(3, 2), (2,)]),
    "while that grows": (growing, [(2,)]),
    "while without steps": (lambda x: ops.while_loop(lambda y: y[0] > 99, lambda y: [y * x], [x])[0], [(2,)]),
    "while with a list in a branch": (while_with_a_list_in_a_branch, [(2,)]),
    "scan with a list in a branch": (scan_with_a_list_in_a_branch, [(4, 1)]),
    "scan in reverse with a list in a branch": (lambda xs: scan_with_a_list_in_a_branch(xs, True), [(4, 1)]),
    "nested control": (nested, [(3,), (2,)]),
    "gru": (recurrent(ops.GRUCell()), [(2, 2, 1), (1, 3), (1, 3)]),
    "lstm": (recurrent(ops.LSTMCell()), [(2, 2, 1), (1, 4), (1, 4)]),
}
