"""Derivatives of windows at any rank, stride, padding and layout, against central differences in float64."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ngcore import ops
from ngcore.named.derivatives import deriv
from tests.ngcore.building import assert_close, laid_out, layouts, normal, run, windows

STEP = 1e-6
examples = settings(max_examples=40)


def check(function, arrays, free):
    """The slope along a random direction, for the function and then for its derivative; and the kernels' result."""

    def cost(*operands):
        return ops.sum(ops.sin(function(*operands)))

    def slope(of):
        def build(*operands):
            pairs = zip(deriv(of(*operands), list(operands)), directions, strict=True)
            return sum(ops.sum(gradient * ops.cast(direction, gradient.dtype)) for gradient, direction in pairs)

        return build

    wide, directions = [x.astype(np.float64) for x in arrays], [normal(*x.shape, seed=9) for x in arrays]
    for of in (cost, slope(cost)):
        ahead, behind = (
            run(of, *(x + sign * STEP * d.astype(np.float64) for x, d in zip(wide, directions, strict=True)))
            for sign in (1, -1)
        )
        expected = (ahead - behind) / (2 * STEP)
        np.testing.assert_allclose(run(slope(of), *wide, free=free), expected, rtol=1e-5, atol=1e-5)

    def gradients(*operands):
        return [*deriv(cost(*operands), list(operands)), operands[0]]

    for got, want in zip(run(gradients, *arrays, backend="native", free=free), run(gradients, *wide), strict=True):
        assert_close(got, want)


@examples
@given(windows(), st.integers(1, 3), st.integers(1, 3), st.booleans(), st.data())
def test_convolution(drawn, groups, inputs, same, data):
    window, lengths = drawn
    window = ops.window(window.size, window.stride, window.dilation, ops.Same()) if same else window
    layout, filter = data.draw(layouts(window.rank)), data.draw(layouts(window.rank))
    arrays = [
        laid_out(normal(2, *lengths, groups * inputs), layout),
        laid_out(normal(groups * 2, *window.size, inputs) / 4, filter),
    ]
    check(lambda x, w: ops.convolution(x, w, window, layout, filter, groups), arrays, data.draw(st.booleans()))


@examples
@given(windows(), st.integers(1, 2), st.data())
def test_transposed_convolution(drawn, groups, data):
    window, lengths = drawn
    layout, last = data.draw(layouts(window.rank)), ops.Layout.channels_last(window.rank + 2)
    arrays = [laid_out(normal(2, *window.counts(lengths), 2 * groups), layout), normal(2 * groups, *window.size, 3) / 4]
    check(lambda x, w: ops.convolution_transpose(x, w, window, layout, last, groups, lengths), arrays, free=False)


@examples
@given(windows(), st.sampled_from(["max", "input", "window", "sum", "patches"]), st.integers(0, 3), st.data())
def test_pools_over_any_axes(drawn, kind, others, data):
    window, lengths = drawn
    order = data.draw(st.permutations(range(window.rank + others)))
    x, axes = normal(*lengths, *[2] * others).transpose(order), [order.index(axis) for axis in range(window.rank)]

    def pooled(x):
        if kind == "patches":
            return ops.patches(x, window, axes, ops.mean(x))
        if kind == "sum":
            return ops.sum_pool(x, window, axes)
        y = ops.max_pool(x, window, axes) if kind == "max" else ops.average_pool(x, window, axes, kind)
        # A window that lies wholly in the padding has no value.
        return ops.where(ops.is_inf(y) | ops.is_nan(y), 0, y)

    check(pooled, [x], data.draw(st.booleans()))


def test_the_first_of_equal_maxima_gets_the_derivative(backend):
    def gradient(x):
        return deriv(ops.sum(ops.max_pool(x, ops.window([2, 2], 1, padding=[(1, 0), (0, 0)]), [1, 2])), x)

    got = run(gradient, np.zeros((1, 2, 3, 1), np.float32), backend=backend)
    assert got[0, :, :, 0].tolist() == [[2, 2, 0], [0, 0, 0]]
