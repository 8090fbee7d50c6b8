"""Small ONNX models that reach each kind of cache, each with feeds and its answer in plain NumPy for a number."""

import numpy as np
import onnx

WIDTH = 48
W = np.random.default_rng(0).normal(0, 0.2, (WIDTH, WIDTH)).astype(np.float32)


def write(folder, text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def rows(number):
    return np.random.default_rng(number).normal(size=(1 + number % 7, WIDTH)).astype(np.float32)


def layers(folder):
    """Kernels, then NumPy, then kernels again."""
    text = "(float[N, 48] x) => (float[] y) { a = MatMul(x, w)  b = Sin(a)  y = MatMul(b, w) }"
    return write(folder, text, w=W), lambda number: ({"x": rows(number)}, np.sin(rows(number) @ W) @ W)


def facts(folder):
    """The axis is fed, and a translation holds for only one."""
    text = "(float[N, 48] x, int64[1] axis) => (float[] y) { a = MatMul(x, w)  y = ReduceSum<keepdims = 0>(a, axis) }"

    def case(number):
        return {"x": rows(number), "axis": np.int64([number % 2])}, (rows(number) @ W).sum(number % 2)

    return write(folder, text, w=W), case


def growing_loop(folder):
    """Each round has a new shape, as in a decoder."""
    text = """(float[N, 48] x, int64 count) => (float[] y) {
        y = Loop(count, , x) <body = step (int64 i, bool go, float[M, 48] so_far) => (bool on, float[] longer) {
            on = Identity(go)
            a = MatMul(so_far, w)
            b = Tanh(a)
            longer = Concat<axis = 0>(b, x)
        }>
    }"""

    def case(number):
        y = x = rows(number)
        for _ in range(number % 4):
            y = np.concatenate([np.tanh(y @ W), x])
        return {"x": x, "count": np.array(number % 4)}, y

    return write(folder, text, w=W), case


def branches(folder):
    text = """(float[N, 48] x, bool flag) => (float[] y) {
        y = If(flag) <
            then_branch = one () => (float[] a) { a = MatMul(x, w) },
            else_branch = other () => (float[] b) { b = Neg(x) }
        >
    }"""

    def case(number):
        return {"x": rows(number), "flag": np.array(number % 2 == 0)}, -rows(number) if number % 2 else rows(number) @ W

    return write(folder, text, w=W), case


def recurrence(folder):
    """The native backend runs all its steps in one call."""
    text = """(float[T, 48] x) => (float[] y) {
        middle = Constant<value = int64[1] {1}>()
        steps = Unsqueeze(x, middle)
        all, y = RNN<hidden_size = 48>(steps, w, w)
    }"""

    def case(number):
        state = np.zeros(WIDTH)
        for row in rows(number):
            state = np.tanh(W @ row + W @ state)
        return {"x": rows(number)}, state[None, None]

    return write(folder, text, w=W[None]), case


def convolution(folder):
    """Winograd's form cannot take an infinity, so some runs start again with another plan."""
    text = "(float[N, 48, 12, 12] x) => (float[] y) { y = Conv(x, w) }"
    w = np.random.default_rng(0).uniform(0.001, 0.002, (WIDTH, WIDTH, 3, 3)).astype(np.float32)

    def case(number):
        x = np.random.default_rng(number).normal(size=(1 + number % 2, WIDTH, 12, 12)).astype(np.float32)
        x[0, 0, 0, 0] = np.inf if number % 3 else 0
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
        return {"x": x}, np.einsum("nchwij,ocij->nohw", windows, w)

    return write(folder, text, w=w), case


KINDS = [layers, facts, growing_loop, branches, recurrence, convolution]


def check(model, case):
    feeds, expected = case
    np.testing.assert_allclose(model.run(feeds)["y"], expected, atol=1e-4)
