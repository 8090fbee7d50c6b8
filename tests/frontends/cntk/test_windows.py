"""Convolution and pooling. The expected values are CNTK 2.7's, except for dilation, which it runs only on a GPU."""

import numpy as np
import pytest

import ngimport
from tests.frontends.cntk.files import BATCH, FREE, SEQUENCE, counting

NO_PADS = {"lowerPad": (0,), "upperPad": (0,)}
CONVOLUTION = NO_PADS | {"sharing": [True], "transpose": False, "maxTempMemSizeInSamples": 0}
POOLING = NO_PADS | {"autoPadding": [False]}
MAX, AVERAGE = 0, 1


def convolve(net, w, x, **attributes):
    return net.apply("Convolution", net.constant(w), x, **CONVOLUTION | attributes).tolist()


@pytest.mark.parametrize(
    ("kernel", "length", "stride", "expected"),
    [
        ([1, 10, 100], 4, 1, [210, 321, 432, 43]),
        ([1, 10], 4, 1, [21, 32, 43, 4]),
        # TensorFlow's SAME would start these two at the first cell.
        ([1, 10, 100], 6, 2, [210, 432, 654]),
        ([1], 8, 4, [2, 6]),
    ],
)
@pytest.mark.parametrize("declared", ["fixed", "free"])
def test_automatic_padding_centres_the_windows(net, kernel, length, stride, expected, declared):
    x = net.input([1, 1, length if declared == "fixed" else FREE])
    geometry = {"strides": (1, 1, stride), "autoPadding": [True, False, False]}
    y = net.op("Convolution", net.constant([[[kernel]]]), x, **CONVOLUTION | geometry)
    assert net.load(y)(counting(1, 1, 1, length)).ravel().tolist() == expected


def test_stated_padding(net):
    pads = {"lowerPad": (0, 0, 1), "upperPad": (0, 0, 0)}
    result = convolve(net, [[[[1, 10, 100]]]], counting(1, 1, 1, 4), strides=(1, 1, 1), autoPadding=[False], **pads)
    assert result == [[[[210, 321, 432]]]]


def test_old_files_pad_the_channels_with_a_stride_that_leaves_one_place(net):
    result = convolve(net, counting(2, 4, 1, 1), counting(1, 4, 1, 2), strides=(4, 1, 1), autoPadding=[True])
    assert result == [[[[50, 60]], [[114, 140]]]]


def test_padded_channels_are_not_shifted_in_one_dimension(net):
    # CNTK's result with the channels unpadded. Padded, its CPU kernel gives [[0, 0], [1, 4]].
    result = convolve(net, np.eye(2, 3)[..., None], counting(1, 3, 4), strides=(3, 3), autoPadding=[False, True])
    assert result == [[[1, 4], [5, 8]]]


def test_a_kernel_slides_along_the_first_axis_with_the_maps_outermost(net):
    w, x = np.reshape([1, 10, 2, 20], (2, 2, 1, 1, 1)), counting(1, 3, 1, 1, 1)
    assert np.ravel(convolve(net, w, x, strides=(1, 1, 1, 1), autoPadding=[False])).tolist() == [21, 32, 42, 64]


def test_groups(net):
    result = convolve(net, counting(2, 2, 1, 1), counting(1, 4, 1, 2), strides=(4, 1, 1), autoPadding=[False], groups=2)
    assert result == [[[[7, 10]], [[43, 50]]]]


def test_groups_under_uneven_padding_are_refused(net):
    with pytest.raises(ngimport.Error, match="CNTK itself miscomputes"):
        convolve(net, counting(2, 1, 2), counting(1, 2, 4), strides=(2, 1), autoPadding=[True, False], groups=2)


def test_dilation(net):
    result = convolve(net, [[[1, 10, 100]]], counting(1, 1, 5), strides=(1, 1), autoPadding=[True], dilation=(1, 2))
    assert result == [[[310, 420, 531, 42, 53]]]


@pytest.mark.parametrize(
    ("padded", "output_shape", "expected"),
    [(False, (0,), [1, 10, 102, 20, 200]), (True, (0,), [10, 102, 20]), (True, (1, 1, 4), [10, 102, 20, 200])],
)
def test_transposed_convolution(net, padded, output_shape, expected):
    geometry = {"strides": (1, 1, 2), "autoPadding": [padded, False, False], "outputShape": output_shape}
    assert convolve(net, [[[[1, 10, 100]]]], counting(1, 1, 1, 2), transpose=True, **geometry) == [[[expected]]]


def test_a_filter_for_other_channels_is_refused(net):
    with pytest.raises(ngimport.Error, match="the input has 3 channels and the filter expects 4"):
        convolve(net, counting(2, 4, 1, 1), counting(1, 3, 2, 2), strides=(4, 1, 1), autoPadding=[False])


def test_unshared_weights_are_refused(net):
    with pytest.raises(ngimport.Error, match="not shared"):
        convolve(net, [[[1]]], counting(1, 1, 2), strides=(1, 1), autoPadding=[False], sharing=[False])


@pytest.mark.parametrize(
    ("kind", "size", "stride", "options", "expected"),
    [
        (MAX, 3, 2, {"autoPadding": [True]}, [-1, -2, -4]),
        (AVERAGE, 3, 2, {"autoPadding": [True]}, [-1.5, -3, -5]),
        (AVERAGE, 3, 2, {"autoPadding": [True], "includePad": True}, [-1, -3, -5]),
        (AVERAGE, 3, 2, {"ceilOutDim": True}, [-2, -4, -5.5]),
        (AVERAGE, 4, 3, {"ceilOutDim": True, "includePad": True}, [-2.5, -3.75]),
        (MAX, 3, 2, {"ceilOutDim": True, "autoPadding": [True]}, [-1, -2, -4, -6]),
        # Unlike Caffe, CNTK keeps a last window that starts beyond the input.
        (MAX, 1, 4, {"ceilOutDim": True}, [-1, -5, -np.inf]),
    ],
)
def test_pooling(net, kind, size, stride, options, expected):
    geometry = POOLING | {"poolingWindowShape": (size,), "strides": (stride,)} | options
    assert net.apply("Pooling", -counting(1, 1, 6), poolingType=kind, **geometry).tolist() == [[expected]]


def test_a_maximum_passes_nan_over(net):
    geometry = POOLING | {"poolingWindowShape": (2,), "strides": (2,)}
    result = net.apply("Pooling", [[[np.nan, 1, np.nan, np.nan]]], poolingType=MAX, **geometry)
    assert result.tolist() == [[[1, -np.inf]]]


def test_a_window_centred_past_the_last_row_stays_in_its_channel(net):
    """CNTK reads on into the next channel here."""
    geometry = {"poolingWindowShape": (3, 1), "strides": (2, 1), "autoPadding": [True], "ceilOutDim": True}
    result = net.apply("Pooling", counting(1, 2, 4, 1), poolingType=MAX, **POOLING | geometry)
    assert result[0, :, :, 0].tolist() == [[2, 4, 4], [6, 8, 8]]


def test_a_short_list_of_strides_repeats_over_the_window_alone(net):
    result = net.apply(
        "Pooling", counting(1, 2, 2, 4), poolingType=MAX, poolingWindowShape=(2, 2), strides=(2,), **POOLING
    )
    assert result.tolist() == [[[[6, 8]], [[14, 16]]]]


def test_pooling_over_the_channels(net):
    geometry = POOLING | {"poolingWindowShape": (2, 1, 1), "strides": (2, 1, 1)}
    assert net.apply("Pooling", counting(1, 4, 1, 2), poolingType=MAX, **geometry).tolist() == [[[[3, 4]], [[7, 8]]]]


def test_pooling_without_a_batch_axis_is_refused(net):
    x = net.input([2, 4], dynamic=[])
    with pytest.raises(ngimport.Error, match="no batch axis"):
        net.load(net.op("Pooling", x, poolingType=MAX, poolingWindowShape=(2,), strides=(2,), **POOLING))


def test_unpooling_keeps_the_later_of_two_values_that_meet(net):
    geometry = POOLING | {"unpoolingWindowShape": (2,), "strides": (1,)}
    result = net.apply("Unpooling", [[[10, 20, 30]]], [[[1, 5, 2, 2]]], poolingType=MAX, **geometry)
    assert result.tolist() == [[[0, 20, 30, 0]]]


def test_a_crop_without_offsets_lines_its_inputs_up_through_their_windows(net):
    x = net.input([1, 2, 8])
    geometry = CONVOLUTION | {"strides": (1, 1, 2), "autoPadding": [False]}
    smaller = net.op("Convolution", net.constant([[[[0, 1, 0]]]]), x, **geometry)
    larger = net.op("Convolution", net.constant([[[[1]]]]), net.op("ReLU", smaller), **geometry | {"transpose": True})
    assert net.load(net.op("Crop", x, larger))(counting(1, 1, 2, 8)).tolist() == [
        [[[2, 3, 4, 5, 6], [10, 11, 12, 13, 14]]]
    ]


@pytest.mark.parametrize("dynamic", [[BATCH], [SEQUENCE, BATCH]])
def test_ordinary_layers_are_one_node_each_with_nothing_between(net, dynamic):
    geometry = CONVOLUTION | {"strides": (3, 1, 1), "autoPadding": [True, True, False]}
    y = net.op(
        "Convolution", net.constant(counting(4, 3, 3, 3), "w"), net.input([3, 8, 8], dynamic=dynamic), **geometry
    )
    y = net.op("BatchNormalization", y, *[net.constant(counting(4))] * 4, spatial=True, epsilon=1e-5)
    y = net.op("ReLU", net.op("Plus", y, net.constant(counting(4, 1, 1))))
    y = net.op("Pooling", y, poolingType=MAX, poolingWindowShape=(2, 2), strides=(2, 2), **POOLING)
    images = [node for node in net.load(y).graph.nodes if not node.is_static and node.inputs[0].rank == 4]
    layers = images[[node.primitive.name for node in images].index("convolution") :][:5]
    assert [node.primitive.name for node in layers] == ["convolution", "batch_norm", "add", "maximum", "max_pool"]
    assert layers[0].inputs[1].name == "w"
    assert layers[0].attributes["window"].padding == ((1, 1), (1, 1))
    assert layers[-1].attributes["axes"] == (2, 3)
