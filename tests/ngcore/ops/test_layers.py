"""Normalisation, resizing and block moves, against values worked out by hand."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops
from tests.ngcore.building import assert_close, normal, run

FIRST = ops.Layout.channels_first(4)


def test_batch_norm(backend):
    parameters = [ops.constant(np.float32(pair)) for pair in ([2, 1], [10, 0], [1, -1], [3, 0])]
    got = run(
        lambda x: ops.batch_norm(x, *parameters, axis=1, epsilon=1), np.float32([[[1, 5], [0, 2]]]), backend=backend
    )
    assert got.tolist() == [[[10, 14], [1, 3]]]


def test_a_parameter_must_have_an_entry_for_each_channel():
    with pytest.raises(ng.Error, match="the input has 1 channels and a parameter expects 2"):
        run(lambda x: ops.batch_norm(x, *[ops.constant(np.float32([1, 1]))] * 4, 1, 0), normal(3, 1), free=True)


def test_standardize_keeps_its_precision_far_from_zero():
    x = np.float32([[9999, 10001]])
    assert run(lambda x: ops.standardize(x, 1, 0), x).tolist() == [[-1, 1]]


def test_groups_are_standardized_apart():
    x = np.float32([[[0], [2], [10], [30]]])
    assert run(lambda x: ops.standardize_groups(x, 2, 1, 0), x).ravel().tolist() == [-1, 1, -1, 1]


def test_local_response_norm_reaches_unevenly(backend):
    x = np.float32([[[1], [2], [3]]])
    got = run(lambda x: ops.local_response_norm(x, 1, before=0, after=1, alpha=1, beta=1, bias=1), x, backend=backend)
    assert_close(got.ravel(), [1 / 6, 2 / 14, 3 / 10])


@pytest.mark.parametrize(
    ("interpolation", "want"),
    [
        (ops.Interpolation("nearest"), [0, 10, 40]),
        (ops.Interpolation("linear"), [0, 15, 40]),
        # At a half, Keys's weights for a = -0.5 are (-1, 9, 9, -1) / 16.
        (ops.Interpolation("cubic", -0.5), [-10 / 16, 230 / 16, 660 / 16]),
        (ops.Interpolation("cubic", -0.5, exclude_outside=True), [-10 / 8, 230 / 16, 340 / 8]),
    ],
)
def test_resize(interpolation, want):
    places = ops.constant(np.float32([-0.5, 1.5, 3.5]))
    assert_close(run(lambda x: ops.resize(x, {0: places}, interpolation), np.float32([0, 10, 20, 40])), want)


def test_antialiasing_widens_the_filter():
    def build(x):
        return ops.resize(x, {0: ops.constant(np.float32([1.5]))}, ops.Interpolation("linear"), {0: ops.as_value(2.0)})

    assert_close(run(build, np.float32([8, 0, 16, 80])), [(8 + 3 * 0 + 3 * 16 + 80) / 8])


@pytest.mark.parametrize(("channel_major", "first_image"), [(False, [[0, 2], [4, 6]]), (True, [[0, 1], [2, 3]])])
def test_depth_to_space_and_back(channel_major, first_image, backend):
    x = np.arange(8, dtype=np.float32).reshape(1, 8, 1, 1)
    spread = run(lambda x: ops.depth_to_space(x, 2, FIRST, channel_major), x, backend=backend)
    assert spread[0, 0].tolist() == first_image
    assert_close(run(lambda x: ops.space_to_depth(x, 2, FIRST, channel_major), spread, backend=backend), x)


def test_cross_entropies():
    logits = np.log(np.float32([[1, 3]]))
    dense, sparse, binary = run(
        lambda x: [
            ops.softmax_cross_entropy(x, ops.constant(np.float32([[0.5, 0.5]]))),
            ops.negative_log_likelihood(ops.log_softmax(x), ops.constant([1])),
            ops.sigmoid_cross_entropy(x, ops.constant(np.float32([[0, 1]]))),
        ],
        logits,
    )
    assert_close(dense, [-np.log(3 / 16) / 2])
    assert_close(sparse, [-np.log(3 / 4)])
    assert_close(binary, [[np.log(2), -np.log(3 / 4)]])
