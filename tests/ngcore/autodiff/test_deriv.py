"""What `deriv` and its checker promise, beyond each rule's being right."""

import numpy as np
import onnxruntime
import pytest

import ngcore as ng
import ngimport
from ngcore import Role, nn, ops, positional
from ngcore.ops import quantization
from tests.ngcore.building import native_steps, normal, run

A, B, C = ng.axis("A", 2), ng.axis("B", 3), ng.axis("C", 4)


def test_a_3d_convolution_reordered_sliced_and_flattened(backend):
    N, C, K = ng.axis("N", 8, Role.BATCH), ng.axis("C", 3, Role.CHANNEL), ng.axis("K", 32)
    D, H, W = ng.axis("D", 1, Role.DEPTH), ng.axis("H", 28, Role.HEIGHT), ng.axis("W", 28, Role.WIDTH)
    images, filters = ng.placeholder([C, D, H, W, N]), ng.variable(1, [C, D, H.resized(5), W.resized(5), K])
    maps = ng.axes_with_order(ng.convolution(images, filters), ["N", "K", "D", "H", "W"])
    rows = ng.flatten_at(ng.slice_along_axis(maps, D, 0), 1)
    slope = ng.deriv(ng.sum(rows), filters)
    assert slope.axes == filters.axes

    outputs, by_filters = ng.function([images], [rows, slope], backend=backend)(np.ones((3, 1, 28, 28, 8)))
    np.testing.assert_array_equal(outputs, np.full((8, 32 * 24 * 24), 75, np.float32), strict=True)
    np.testing.assert_array_equal(by_filters, np.full((3, 1, 5, 5, 32), 4608, np.float32), strict=True)


def test_a_derivative_has_its_variables_axes_whatever_lay_between(backend):
    x, P, Q, R = ng.placeholder([A, B, C]), ng.axis("P", 4), ng.axis("Q", 2), ng.axis("R", 3)
    renamed = ng.cast_axes(ng.axes_with_order(ng.cast(x, "float64"), [C, A, B]), [P, Q, R])
    flat = ng.flatten_at(renamed[{P: slice(1, None)}], 0)
    slope = ng.deriv(ng.sum(flat * ng.constant(np.arange(18.0), flat.axes)), x)
    assert (slope.axes, slope.dtype) == (x.axes, x.dtype)

    expected = np.concatenate([np.zeros(6), np.arange(18)]).reshape(4, 2, 3).transpose(1, 2, 0)
    np.testing.assert_array_equal(ng.function([x], slope, backend=backend)(normal(2, 3, 4)), expected)


@pytest.mark.parametrize(
    ("function", "at", "expected"),
    [
        (ops.prod, [2, 0, 3], [0, 6, 0]),
        (ops.prod, [2, 0, 0], [0, 0, 0]),
        (ops.relu, [-1, 0, 1], [0, 0, 1]),
        (ops.absolute, [-1, 0, 1], [-1, 0, 1]),
        (ops.max, [5, 1, 5], [0.5, 0, 0.5]),
        (lambda x: ops.maximum(x[0], x[1]), [1, 1], [0, 1]),
        (lambda x: ops.top_k(x, 1)[0], [5, 1, 5], [1, 0, 0]),
        (lambda x: ops.floor(x) + ops.cast(x > 1, x.dtype), [1, 1.5], [0, 0]),
        (lambda x: ops.where(x > 0, ops.log(x), 0), [0, -1, 2], [0, 0, 0.5]),
        (lambda x: x * ops.stop_gradient(x), [2, 3], [2, 3]),
        (lambda x: ops.constant(1.0, x.dtype), [2, 3], [0, 0]),
    ],
)
def test_zeros_kinks_and_ties(function, at, expected, backend):
    assert run(lambda x: ng.deriv(function(x), x), np.float32(at), backend=backend).tolist() == expected


@pytest.mark.parametrize("free", [False, True])
def test_a_branch_that_is_not_taken_may_be_stretched(free):
    def slope(x, y):
        return ng.deriv(ops.where(x > 0, ops.log(x) * y, 0), x)

    assert run(slope, np.float32([[0], [2]]), np.float32([[1, 3]]), free=free).tolist() == [[0], [2]]


def test_a_derivative_by_a_constant_inside_a_loop_and_by_an_inner_value():
    x, factor = positional.placeholder([3]), positional.constant(2.0)
    doubled = x * 2
    (total,) = positional.scan(lambda total, item: [total * factor + item], [positional.constant(0.0)], [doubled])
    by_factor, by_doubled = ng.function([x], ng.deriv(total, [factor, doubled]))([1, 2, 3])
    # The total is 2f² + 4f + 6.
    assert (by_factor, by_doubled.tolist()) == (12, [4, 2, 1])


def test_windows_are_differentiated_by_kernels():
    window, last = ops.window([3, 3], padding=1), ops.Layout.channels_last(4)

    def slopes(x, w):
        y = ops.max_pool(ops.convolution(x, w, window, last, last), ops.window([2, 2], 2), [1, 2])
        return ng.deriv(ops.square(ops.average_pool(y, window, [1, 2])), [x, w])

    steps = {step.partition("(")[0] for step in native_steps(slopes, normal(2, 8, 8, 4), normal(16, 3, 3, 4))}
    # Without their kernels, these composites would be expanded into patches.
    assert {"filter_gradient", "spread_evenly", "spread_to_maximum"} <= steps
    assert "patches" not in steps


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_export(order, tmp_path):
    N, T = ng.axis("N", role=Role.BATCH), ng.axis("T", role=Role.SEQUENCE)
    x = ng.placeholder([N, T, ng.axis("C", 2, Role.CHANNEL)])
    nn.seed(0)
    filters = nn.Convolution(3, 2, stride=2, padding="same", activation=nn.Tanh())
    network = nn.Sequential(filters, nn.Pooling(2, stride=1), nn.Pooling(2, "average"), nn.LSTM(2, last=True))
    cost = ng.sum(network(x))
    if order == 2:
        cost = ng.sum(ng.deriv(cost, x) ** 2)
    variables = [x, filters.variables[0]]
    ngimport.export_onnx(tmp_path / "d.onnx", {"x": x}, dict(zip("ab", ng.deriv(cost, variables), strict=True)))

    feed = normal(2, 10, 2)
    found = onnxruntime.InferenceSession(tmp_path / "d.onnx").run(None, {"x": feed})
    for got, want in zip(found, ng.numeric_derivative(cost, variables, {x: feed}, step=1e-3), strict=True):
        np.testing.assert_allclose(got, want, atol=0.02 * np.abs(want).max())


def test_numeric_derivative_of_a_cube():
    x, w = ng.placeholder([B], "float64"), ng.variable(2, dtype="float64")
    by_x, by_w = ng.numeric_derivative(w * x**3, [x, w], {x: [1, 2, 3]})
    np.testing.assert_allclose([*by_x, by_w], [6, 24, 54, 36], rtol=1e-8)


def test_the_checker_names_the_worst_element():
    x = ng.placeholder([B], "float64", "x")
    with pytest.raises(ng.Error, match=r"with respect to <x.* is 3 at \[1\], and finite differences give 6"):
        ng.check_derivative(x * ng.stop_gradient(x), x, {x: [1, 3, 2]})


def round_a_quantised_layer(x):
    return x + quantization.dequantize(quantization.quantize(x, 0.1, None, "int8").named("codes"), 0.1)


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda x: ops.argmax(x).named("best"), "argmax 'best' has no derivative: it returns i64"),
        (lambda x: ops.cast(ops.argmax(x).named("best"), x.dtype), "argmax 'best' has no derivative: .* depends on <x"),
        (round_a_quantised_layer, "quantize 'codes' has no derivative: it converts .* to int8"),
        (lambda x: ops.forbid_gradient(x).named("last"), "'last' has no derivative: the model forbids it"),
        (lambda x: [1.0], "not list"),
    ],
)
def test_what_has_no_derivative_is_named(function, complaint):
    x = positional.placeholder([3], name="x")
    with pytest.raises(ng.Error, match=complaint):
        ng.deriv(function(x), x)


def test_there_is_no_derivative_by_integers():
    count = ng.placeholder([A], "int32", "count")
    with pytest.raises(ng.Error, match=r"no derivative with respect to <count.*not a tensor of floats"):
        ng.deriv(ng.cast(count, "float32"), count)
