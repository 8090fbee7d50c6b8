import numpy as np
import onnxruntime
import pytest

from frontends.caffe2.ops.windows import CaffePooling, LegacySame
from frontends.cntk.ops.windows import Centred, Overhanging
from ngcore import ops
from ngcore.support.dtypes import FLOAT32
from tests.ngimport.export.agreeing import agree, exported, noise, session, traced

FIRST, LAST, HWIO = map(ops.Layout.parse, ["NCHW", "NHWC", "HWIO"])
PADDINGS = [
    1,
    [(0, 2), (-1, -1)],
    ops.Same(),
    ops.Same(odd_cell_first=True),
    ops.RoundUp(1, 1),
    ops.RoundUp(),
    LegacySame(),
    CaffePooling(1),
    Centred(),
    Centred(round_up=True),
    Overhanging(),
]
GEOMETRIES = [([3, 3], 1, 1), ([3, 4], 2, 1), ([2, 3], [5, 3], 1), ([2, 3], [1, 2], 2)]


def weights(*shape):
    return ops.constant(noise(*shape))


def images(free):
    return [[noise(1 + n % 2, 2, n, 26 - n)] for n in (range(7, 20) if free else [10])]


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
@pytest.mark.parametrize("padding", PADDINGS, ids=str)
def test_windows_pad_rightly_at_every_length(padding, geometry, free):
    window = ops.window(*geometry, padding)

    def function(x):
        w = weights(3, 2, *window.size)
        y = ops.convolution(x, w, window, FIRST, FIRST)
        back = ops.convolution_transpose(y, w, window, FIRST, FIRST, spatial=ops.lengths(x)[2:])
        averages = [ops.average_pool(x, window, [2, 3], counted) for counted in ("input", "window", ((1, 1), (0, 1)))]
        # A window that lies wholly in the padding has no maximum or average, and runtimes differ on it.
        is_real = ops.sum_pool(ops.full_like(x, 1), window, [2, 3]) > 0
        return [y, back, *(ops.where(is_real, each, 0) for each in (ops.max_pool(x, window, [2, 3]), *averages))]

    agree(function, *images(free))


@pytest.mark.parametrize("padding", [ops.Same(), ops.RoundUp()])
def test_common_rules_need_no_arithmetic_on_lengths(padding):
    assert agree(lambda x: ops.max_pool(x, ops.window([3, 3], 2, 1, padding), [2, 3]), *images(True)) == {"MaxPool": 1}


@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_dtypes_that_conv_lacks(dtype):
    window = ops.window([3, 2], 2, 1, ops.Same())

    def function(x, w):
        return [ops.convolution(x, w, window, LAST, HWIO, groups=2), ops.max_pool(x, window, [1, 2])]

    agree(function, [(9 * noise(2, 5, 6, 4)).astype(dtype), (9 * noise(3, 2, 2, 6)).astype(dtype)])


def test_a_channels_last_network_is_transposed_once():
    def network(x):
        x = ops.pad(x, [0, 1, 1, 0], [0, 1, 1, 0])
        x = ops.convolution(x, weights(3, 3, 2, 4), ops.window([3, 3]), LAST, HWIO) + weights(4)
        x = ops.relu(ops.batch_norm(x, weights(4), weights(4), weights(4), abs(weights(4)), -1, 1e-3))
        x = ops.max_pool(ops.pad(x, [0, 1, 1, 0], [0, 1, 1, 0]), ops.window([3, 3], 2), [1, 2])
        x = ops.concatenate([x, ops.local_response_norm(x, -1, 1, 1, 0.1, 0.75, 1.0)], -1)
        x = ops.convolution_transpose(x, weights(2, 2, 3, 8), ops.window([2, 2], 2), LAST, HWIO) + weights(3)
        return ops.softmax(ops.matmul(ops.mean(x, [1, 2]), weights(3, 5)) + weights(5))

    layers = "Transpose Conv BatchNormalization Relu MaxPool LRN Concat ConvTranspose GlobalAveragePool Flatten Gemm"
    assert agree(network, [noise(1, 6, 7, 2)], [noise(3, 9, 8, 2)]) == dict.fromkeys([*layers.split(), "Softmax"], 1)


@pytest.mark.parametrize(
    ("shape", "axes", "axis", "operator"), [((2, 3, 5), [2], 2, "Layer"), ((2, 3, 4, 5), [2, 3], 1, "Instance")]
)
def test_norms_take_their_scale_and_bias(shape, axes, axis, operator):
    def function(x):
        return ops.scale_and_shift(ops.standardize(x, axes, 1e-3), weights(shape[axis]), weights(shape[axis]), axis)

    assert agree(function, [noise(*shape)]) == {f"{operator}Normalization": 1}
    agree(function, [noise(*shape)], opset=13)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(
    ("method", "shift"), [("nearest", 0), ("linear", 0), ("linear", 0.5), ("cubic", 0.5), ("linear", 0.25)]
)
def test_resize_is_one_node_where_onnx_has_its_formula(method, shift, free):
    def function(x):
        places = {axis: (ops.cell_numbers(2 * ops.length(x, axis)) + shift) / 2 - shift for axis in (2, 3)}
        grid = {0: ops.Grid("asymmetric"), 0.5: ops.Grid("half_pixel")}.get(shift) if free else None
        return ops.resize(x, places, ops.Interpolation(method, grid=grid))

    assert (agree(function, *images(free)) == {"Resize": 1}) == (shift != 0.25)


def test_a_resize_is_as_long_as_a_range_that_starts_at_one():
    def function(x):
        count = ops.length(ops.arange(1, 2 * ops.length(x, 3) + 1), 0)
        interpolation = ops.Interpolation("linear", grid=ops.Grid("asymmetric"))
        return ops.resize(
            x,
            {
                axis: ops.cell_numbers(count) * ops.cast(ops.length(x, axis), FLOAT32) / ops.cast(count, FLOAT32)
                for axis in (2, 3)
            },
            interpolation,
        )

    assert agree(function, *images(True))["Resize"] == 1


CELLS = [
    (ops.PlainCell(ops.relu), 1, "RNN"),
    (ops.GRUCell("ruc", clip=0.9), 3, "GRU"),
    (ops.GRUCell(reset_after=True, gate=lambda x: ops.hard_sigmoid(x, 0.3, 0.4)), 3, "GRU"),
    (ops.LSTMCell("icfo", forget_bias=1.0), 4, "LSTM"),
    (ops.LSTMCell(coupled=True, clip=0.9), 4, "LSTM"),
    (ops.LSTMCell(cell_clip=0.5), 4, None),
]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("cell", "gates", "operator"), CELLS, ids=str)
def test_recurrent_layers(cell, gates, operator, reverse):
    def function(x, lengths):
        peepholes = weights(3, 3) if gates == 4 else None
        own = ops.CellWeights(
            weights(2, 3 * gates), weights(3, 3 * gates), weights(3 * gates), -weights(3 * gates) / 2, peepholes
        )
        mask = ops.sequence_mask(lengths, ops.length(x, 0))
        return ops.recurrent(x, cell, own, [ops.full([3], 0.5, FLOAT32)], mask, reverse)

    found = agree(function, [noise(4, 3, 2), np.array([4, 0, 2])], [noise(2, 1, 2), np.array([2])])
    assert found.keys() & {"RNN", "GRU", "LSTM"} == {operator} - {None}


def layer(cell, gates, start):
    own = ops.CellWeights(weights(2, 3 * gates), weights(3, 3 * gates), weights(3 * gates))
    return lambda x: ops.recurrent(x, cell, own, [ops.full([3], start, FLOAT32)] * (1 + (gates == 4)))


@pytest.mark.parametrize("start", [0, 0.5])
def test_an_lstm_of_no_steps_keeps_its_state(start):
    assert agree(layer(ops.LSTMCell(), 4, start), [noise(2, 3, 2)], [noise(0, 2, 2)])["LSTM"] == 1


@pytest.mark.parametrize(
    ("cell", "gates", "shape"), [(ops.LSTMCell(), 4, (2, 0)), (ops.GRUCell(), 3, (2, 0)), (ops.GRUCell(), 3, (0, 2))]
)
def test_what_would_abort_onnxruntime_is_an_error(cell, gates, shape):
    model = exported(traced(layer(cell, gates, 0), [noise(2, 3, 2)], [noise(3, 2, 2)]))
    optimised = onnxruntime.InferenceSession(model.SerializeToString())
    for runtime in (session(model), optimised):
        with pytest.raises(Exception, match="Reshape"):
            runtime.run(None, {"x0": noise(*shape, 2)})
