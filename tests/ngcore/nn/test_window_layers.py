import itertools

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn
from ngcore.runtime.executable import plan_of
from tests.ngcore.building import assert_close, normal
from tests.ngcore.nn.trying import C, D, F, H, K, N, T, W, applied


def meetings(small, large, window, stride, before):
    """Each place of the small image, cell of the window, and place of the large image that the cell lies on."""
    for place, cell in itertools.product(np.ndindex(*small), np.ndindex(*window)):
        under = tuple(p * stride + c - b for p, c, b in zip(place, cell, before, strict=True))
        if all(0 <= u < n for u, n in zip(under, large, strict=True)):
            yield place, cell, under


def convolved(x, w, lengths, stride=1, before=(0, 0)):
    """x[n, ..., c] by w[..., c, k]."""
    y = np.zeros((len(x), *lengths, w.shape[-1]))
    for place, cell, under in meetings(lengths, x.shape[1:-1], w.shape[:-2], stride, before):
        y[:, *place] += x[:, *under] @ w[cell]
    return y


def deconvolved(x, w, lengths, stride, before):
    y = np.zeros((len(x), *lengths, w.shape[-1]))
    for place, cell, under in meetings(x.shape[1:-1], lengths, w.shape[:-2], stride, before):
        y[:, *under] += x[:, *place] @ w[cell]
    return y


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0), (2, 0, 3, 1)])
@pytest.mark.parametrize(
    ("kind", "loops", "padding", "lengths", "before"),
    [
        (nn.Convolution, convolved, "valid", (2, 2), (0, 0)),
        (nn.Convolution, convolved, "same", (3, 3), (1, 0)),
        (nn.Deconvolution, deconvolved, "valid", (11, 13), (0, 0)),
        (nn.Deconvolution, deconvolved, "same", (10, 12), (0, 0)),
        (nn.Deconvolution, deconvolved, 1, (9, 11), (1, 1)),
    ],
)
def test_filters_find_their_axes_in_any_order(order, kind, loops, padding, lengths, before):
    x, axes = normal(2, 5, 6, 4), [[N, H, W, C][i] for i in order]
    layer = kind(7, 3, stride=2, padding=padding, activation=nn.ReLU())
    got_names, got, (w, b) = applied(layer, axes, x.transpose(order))
    assert got_names == "".join(axis.name for axis in axes)
    assert_close(got, np.maximum(loops(x, w, lengths, 2, before) + b, 0).transpose(order))


def test_a_missing_channel_axis_is_added():
    got_names, got, (w,) = applied(nn.Convolution(K, 2, bias_init=None), [N, D, H, W], x := normal(2, 3, 5, 6))
    assert got_names == "NDHWK"
    assert_close(got, convolved(x[..., None], w, (2, 4, 5), before=(0, 0, 0)))
    assert applied(nn.Pooling(2), [N, H, W], x[:, 0])[0] == "NHWC"
    assert applied(nn.Residual(nn.Convolution(1, 1)), [N, H, W], x[:, 0])[0] == "NHWC"


def test_a_filter_slides_along_the_sequence_only_if_nothing_is_spatial():
    _, got, (w, b) = applied(nn.Convolution(3, 2, padding=(1, 0)), [N, T, C], x := normal(2, 7, 4))
    assert_close(got, convolved(x, w, (7,), before=(1,)) + b)
    _, got, (w, b) = applied(nn.Convolution(3, 2), [T, H, N, W, C], x := normal(3, 5, 2, 6, 4))
    assert_close(got, [(convolved(frame.swapaxes(0, 1), w, (4, 5)) + b).swapaxes(0, 1) for frame in x])


def test_a_window_may_cover_some_axes_and_an_input_may_have_no_batch():
    _, got, (w, b) = applied(nn.Convolution(3, {W: 4}), [H, W, C], x := normal(5, 6, 4))
    assert_close(got, convolved(x, w, (3,), before=(0,)) + b)
    _, got, (w, b) = applied(nn.Convolution(3, 2, dilation=2), [W, C], x[0])
    assert_close(got, x[0, :-2] @ w[0] + x[0, 2:] @ w[1] + b)


def test_groups_keep_to_their_own_channels():
    x = normal(2, 5, 6, 4)
    _, got, (w,) = applied(nn.Convolution(6, 2, groups=2, bias_init=None), [N, H, W, C], x)
    halves = zip(np.split(x, 2, -1), np.split(w, 2, -1), strict=True)
    assert_close(got, np.concatenate([convolved(*half, (4, 5)) for half in halves], -1))
    _, got, (w,) = applied(nn.Deconvolution(6, 2, groups=2, bias_init=None), [N, H, W, C], x)
    halves = zip(np.split(x, 2, -1), np.split(w, 2, -2), strict=True)
    assert_close(got, np.concatenate([deconvolved(*half, (6, 7), 1, (0, 0)) for half in halves], -1))


@pytest.mark.parametrize(("kind", "reduce"), [("max", np.max), ("average", np.mean)])
def test_pooling(kind, reduce):
    x = normal(6, 4, 5, 2)
    _, got, _ = applied(nn.Pooling(2, kind, padding="same"), [W, C, H, N], x)
    expected = [[reduce(x[w : w + 2, :, h : h + 2], (0, 2)) for h in (0, 2, 4)] for w in (0, 2, 4)]
    assert_close(got, np.swapaxes(expected, 1, 2))
    got_names, got, _ = applied(nn.Pooling(kind=kind), [W, C, H, N], x)
    assert got_names == "CN"
    assert_close(got, reduce(x, (0, 2)))


def frozen_steps(x, y, array):
    executable = ng.compile(ng.freeze([x], y))
    return executable(array)[0], [(task.operation, task.detail) for task in plan_of(executable, [array]).tasks]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 0, 1)], ids=["HWIO", "OIHW"])
def test_convolution_batch_norm_and_activation_over_given_weights_are_one_step(order):
    image, w, (b, scale, shift, mean) = normal(2, 5, 6, 4), normal(3, 3, 4, 2), normal(4, 2)
    x, filter_axes = ng.placeholder([N, H, W, C]), [H.resized(3), W.resized(3), C, K]
    weights = ng.variable(w.transpose(order), [filter_axes[i] for i in order])
    y = nn.convolution(x, weights, ng.constant(b, [K]), padding="same")
    statistics = (ng.constant(each, [K]) for each in (scale, shift, mean, [3.0, 8.0]))
    got, steps = frozen_steps(x, nn.batch_norm(y, *statistics, epsilon=1, activation=nn.ReLU(cap=2)), image)
    assert_close(got, np.clip((convolved(image, w, (5, 6), before=(1, 1)) + b - mean) / [2, 3] * scale + shift, 0, 2))
    assert steps == [("convolution", "size=3x3, pad=1, bias, clip(0, 2)")]


@pytest.mark.parametrize("axes", [[F, K], [K, F]])
def test_a_product_over_given_weights_is_one_step(axes):
    rows, w, b, x = normal(5, 3), normal(3, 2), normal(2), ng.placeholder([N, F])
    weights = ng.constant(w if axes[0] is F else w.T, axes)
    got, steps = frozen_steps(x, nn.linear(x, weights, ng.constant(b, [K]), activation=ng.relu), rows)
    assert_close(got, np.maximum(rows @ w + b, 0))
    assert steps == [("dense", "inner=3, bias, relu")]


REFUSED = {
    "no axis for a window": lambda x: nn.Convolution(2, 3)(ng.placeholder([N, C])),
    r"\[F=3\] may be meant as one": lambda x: nn.Convolution(2, 3)(ng.placeholder([N, H, W, F])),
    r"cannot slide along \['C'\]": lambda x: nn.Convolution(2, {C: 3})(x),
    "a window's size is a positive integer": lambda x: nn.Convolution(2, (3, 3))(x),
    "stride is a positive integer": lambda x: nn.Convolution(2, 3, stride=(2, 2))(x),
    "C=4 cannot be split into 3 groups": lambda x: nn.Convolution(3, 1, groups=3)(x),
    "groups must be an integer": lambda x: nn.Convolution(4, 1, groups=2.0),
    "'same' or 'valid', not 'full'": lambda x: nn.Convolution(2, 3, padding="full")(x),
    "convolution: a window that spans 7": lambda x: nn.Convolution(2, 7)(x),
    "not 'avg'": lambda x: nn.Pooling(2, "avg"),
    "needs a size": lambda x: nn.Pooling(stride=2),
    "axis 'C' has length 4 in the input and length 3 in the filter": lambda x: nn.convolution(
        x, ng.variable(0, [H, C.resized(3), K])
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(ng.Error, match=message):
        REFUSED[message](ng.placeholder([N, H, W, C]))
