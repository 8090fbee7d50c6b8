"""The float layers before a dynamic-range one, against float32 sums written out as loops. Every bit must agree."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tflite.builders import Model

SAME, VALID, NONE = np.int8(0), np.int8(1), np.int8(0)
X = np.random.default_rng(0).standard_normal((2, 7, 6, 3), np.float32)

pytestmark = pytest.mark.parametrize("backend", ["numpy", "native"])


def before_a_dynamic_range_layer(op, constant, *options):
    model = Model()
    graph = model.main
    y = graph.operator(
        op, [graph.input("x", shape=[-1, -1, -1, 3]), graph.constant(constant)], graph.output("y"), *options
    )
    doubled, weights = graph.operator("ADD", [y, y], graph.tensor()), graph.constant(np.int8([[1, 2, 3]]), scale=0.5)
    graph.operator("FULLY_CONNECTED", [doubled, weights], graph.output("z"), NONE)
    return model


@pytest.mark.parametrize("is_depthwise", [False, True])
@pytest.mark.parametrize(
    ("padding", "stride", "dilation", "front", "shape"),
    [
        (SAME, 1, 1, (1, 0), (7, 6)),
        (SAME, 2, 1, (1, 0), (4, 3)),
        (SAME, 1, 2, (2, 1), (7, 6)),
        (VALID, 3, 1, (0, 0), (2, 2)),
    ],
)
def test_a_convolution(tmp_path, backend, is_depthwise, padding, stride, dilation, front, shape):
    w = np.random.default_rng(1).standard_normal((1 if is_depthwise else 3, 3, 2, 3), np.float32)
    expected = np.zeros((2, *shape, 3), np.float32)
    for row, column, i, j, channel in np.ndindex(*shape, 3, 2, 1 if is_depthwise else 3):
        top, left = row * stride + i * dilation - front[0], column * stride + j * dilation - front[1]
        if 0 <= top < 7 and 0 <= left < 6:
            cell = X[:, top, left]
            expected[:, row, column] += cell * w[0, i, j] if is_depthwise else cell[:, [channel]] * w[:, i, j, channel]
    options = (padding, stride, stride, *[1] * is_depthwise, NONE, dilation, dilation)
    model = before_a_dynamic_range_layer("DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D", w, *options)
    np.testing.assert_array_equal(model.loaded(tmp_path, backend=backend).run({"x": X})["y"], expected)


def test_a_window_must_fit(tmp_path, backend):
    model = before_a_dynamic_range_layer("CONV_2D", np.ones((3, 8, 1, 3), np.float32), VALID, 1, 1)
    with pytest.raises(ngimport.Error, match="spans 8 elements does not fit"):
        model.loaded(tmp_path, backend=backend).run({"x": X})


@pytest.mark.parametrize("keep", [False, True])
def test_a_mean(tmp_path, backend, keep):
    expected = sum(X[:, i, j] for i, j in np.ndindex(7, 6)) / np.float32(42)
    model = before_a_dynamic_range_layer("MEAN", np.int32([2, 1]), np.bool_(keep))
    found = model.loaded(tmp_path, backend=backend).run({"x": X})["y"]
    np.testing.assert_array_equal(found, expected[:, None, None] if keep else expected, strict=True)
