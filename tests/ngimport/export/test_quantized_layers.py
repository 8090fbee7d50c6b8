"""Quantised layers stay whole from a file, through the graph, to an exported file."""

from collections import Counter

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import ngimport
from ngcore import ops
from ngcore.ops import quantization as q
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.onnx.builders import parse, save
from tests.frontends.tensorflow import builders as tf
from tests.ngimport.export.agreeing import agree, exported, noise, session, traced

BYTES = [np.uint8, np.int8]
LAST = ops.Layout.channels_last(4)


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def scales(*shape):
    return np.asarray(np.random.default_rng(shape).uniform(0.005, 0.02, shape), np.float32)


def encoding(dtype, *shape, scale=None):
    return q.Encoding(ops.constant(scales(*shape) if scale is None else np.float32(scale)), zero(dtype, *shape))


def zero(dtype, *shape):
    return ops.constant(codes(dtype, *shape))


def steps(model):
    return [node.primitive.name for node in model.graph.nodes if not node.is_static]


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def largest_initializer(model):
    return max(map(numpy_helper.to_array, model.graph.initializer), key=np.size)


# Unsigned weights, since onnxruntime saturates on signed ones in these files themselves.
STORED = {
    "s": np.float32(0.02),
    "z": np.uint8(120),
    "t": np.float32(0.3),
    "matrix": codes(np.uint8, 64, 48),
    "filter": codes(np.uint8, 48, 3, 3, 3),
    "each": scales(48),
    "bias": codes(np.int16, 48).astype(np.int32),
    "packed": codes(np.uint8, 48, 2, 16),
    "blocks": scales(48, 2),
}
ROWS, IMAGES = ("uint8[N, 64]", codes(np.uint8, 5, 64)), ("uint8[N, 3, 6, 6]", codes(np.uint8, 2, 3, 6, 6))
REALS = "float[N, 64]", noise(5, 64)
# The input, the nodes, the composite that they become, its weights, and the operator that it is exported as.
LAYERS = [
    (ROWS, "y = MatMulInteger(x, matrix, z, z)", "integer_matmul", "matrix", "MatMulInteger"),
    (IMAGES, "y = ConvInteger(x, filter, z, z)", "integer_convolution", "filter", "ConvInteger"),
    (ROWS, "y = QLinearMatMul(x, s, z, matrix, s, z, t, z)", "quantized_matmul", "matrix", "QLinearMatMul"),
    (IMAGES, "y = QLinearConv(x, s, z, filter, each, z, t, z, bias)", "quantized_convolution", "filter", "QLinearConv"),
    (ROWS, "y = com.microsoft.QGemm(x, s, z, matrix, s, z, bias, t, z)", "quantized_matmul", "matrix", "MatMulInteger"),
    (
        REALS,
        "y = com.microsoft.MatMulNBits<K = 64, N = 48, block_size = 32>(x, packed, blocks)",
        "block_quantized_matmul",
        "packed",
        "DequantizeLinear",
    ),
]


def onnx_file(folder, type, nodes, stored=STORED):
    model = parse(f"g ({type} x) => (y) {{ {nodes} }}", 21, {name: x for name, x in stored.items() if name in nodes})
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return save(folder, model)


@pytest.mark.parametrize(("fed", "nodes", "composite", "weights", "operator"), LAYERS)
def test_a_layer_is_one_node_on_its_stored_weights(tmp_path, fed, nodes, composite, weights, operator, backend):
    path, feeds = onnx_file(tmp_path, fed[0], nodes), {"x": fed[1]}
    (want,), model = session(onnx.load(path)).run(None, feeds), ngimport.load(path, backend=backend)
    assert steps(model) == [composite]
    assert f"{composite}(x, {weights}, " in str(model.graph)
    model.export_onnx(tmp_path / "new.onnx", opset=21)
    new = onnx.load(tmp_path / "new.onnx")
    for got in (model(fed[1]), *session(new).run(None, feeds)):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5, strict=True)
    assert operators(tmp_path / "new.onnx")[operator] == 1
    assert largest_initializer(new).dtype == (ml_dtypes.uint4 if weights == "packed" else np.uint8)


@pytest.mark.parametrize(("fed", "nodes"), [layer[:2] for layer in LAYERS])
def test_a_layers_multiply_adds_are_counted(tmp_path, fed, nodes):
    per_sample = 2 * 48 * (4 * 4 * 27 if fed is IMAGES else 64)
    assert f"FLOPs: {per_sample:,} " in str(ngimport.inspect(onnx_file(tmp_path, fed[0], nodes)))


def test_dynamic_quantisation_is_a_few_nodes(tmp_path):
    model = ngimport.load(onnx_file(tmp_path, REALS[0], "y = com.microsoft.DynamicQuantizeMatMul(x, matrix, s, z)"))
    counts = Counter(dynamic_parameters=1, item=2, quantize=1, integer_matmul=1, cast=1, multiply=2)
    assert Counter(steps(model)) == counts


def test_caffe2s_layers_are_the_same_nodes_with_their_own_rounding(tmp_path):
    grid, fill = {"Y_scale": 0.02, "Y_zero_point": 100}, "Int8GivenTensorFill"
    init = caffe2.net(
        caffe2.op(fill, "", "w", shape=[4, 3, 3, 4], values=codes(np.uint8, 144).tobytes(), **grid),
        caffe2.op("Int8GivenIntTensorFill", "", "b", shape=[4], values=[7, -90, 0, 300]),
    )
    layer = {"kernel": 3, "pad": 1, "order": "NHWC", "Y_scale": 0.2, "Y_zero_point": 90}
    predict = caffe2.net(
        caffe2.op("Int8Quantize", "x", "a", **grid),
        caffe2.op("Int8Conv", "a w b", "c", **layer),
        caffe2.op("Int8Conv", "c w b", "d", **layer),
        caffe2.op("Int8Dequantize", "d", "y"),
    )
    model = caffe2.load(tmp_path, predict, init, input_shapes={"x": [1, 5, 5, 4]}, input_dtypes={"x": "float32"})
    assert steps(model)[-4:] == ["quantize", "quantized_convolution", "quantized_convolution", "dequantize"]
    assert "quantized_convolution(a, w, " in str(model.graph) and "rounding=fixed_point" in str(model.graph)
    model.export_onnx(tmp_path / "new.onnx")
    found, x = operators(tmp_path / "new.onnx"), noise(1, 5, 5, 4)
    assert (found["ConvInteger"], found["QLinearConv"]) == (2, 0)
    np.testing.assert_array_equal(session(onnx.load(tmp_path / "new.onnx")).run(None, {"x": x})[0], model(x))


def test_tensorflows_are_too(tmp_path):
    graph = tf.placeholder("x", [2]) + tf.node("y", "FakeQuantWithMinMaxArgs", "x")
    graph += tf.const("w", np.uint8([3, 4])) + tf.const("low", tf.f32(-1)) + tf.const("high", tf.f32(1))
    graph += tf.node("v", "Dequantize", "w", "low", "high", mode="SCALED") + tf.node("z", "Mul", "y", "v")
    printed = str(tf.load_graph(tmp_path, graph).graph)
    assert "= fake_quantize(x, " in printed and "= dequantize(w, " in printed


@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize("dtype", [*BYTES, np.int16])
@pytest.mark.parametrize(("shape", "block"), [((), 0), ((5,), 0), ((4, 3, 6), 2)])
def test_quantising_and_back_in_every_opset(shape, block, dtype, opset):
    def both(x):
        there = q.quantize(x, *encoding(dtype, *shape), dtype, 1, block)
        return there, q.dequantize(there, *encoding(dtype, *shape), axis=1, block_size=block)

    x = noise(4, 5, 6)
    x[0, :, :4] = [np.nan, np.inf, -np.inf, 1e20]
    found = agree(both, [x], opset=opset)
    is_whole = opset >= (21 if block or dtype == np.int16 else 13 if shape else 11)
    assert found["QuantizeLinear"] == found["DequantizeLinear"] == is_whole


@pytest.mark.parametrize("opset", [11, 17, 21])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, ml_dtypes.int4])
@pytest.mark.parametrize(("shape", "block"), [((), 0), ((50,), 0), ((4, 40), 16), ((1, 40), 2**40)])
def test_stored_weights_stay_integers_in_every_opset(shape, block, dtype, opset):
    def layer(x):
        w = q.dequantize(ops.constant(codes(dtype, 50, 40)), *encoding(dtype, *shape), block_size=block)
        return ops.matmul(x / 256, ops.transpose(w))

    agree(layer, [noise(3, 40)], opset=opset)
    stored = largest_initializer(exported(traced(layer, [noise(3, 40)]), opset))
    assert stored.size >= 2000 and stored.itemsize == np.dtype(dtype).itemsize


@pytest.mark.parametrize("each", [(), (16,)])
@pytest.mark.parametrize("right", BYTES)
@pytest.mark.parametrize("left", BYTES)
def test_no_pair_of_dtypes_saturates(left, right, each):
    """On x86-64 without VNNI, onnxruntime's product of uint8 and int8 would."""
    b, w = ops.constant(codes(right, 64, 16)), ops.constant(codes(right, 16, 3, 3, 8))
    encodings = encoding(left), encoding(right, *each), encoding(left, scale=0.5)
    window, bias = ops.window([3, 3], 2, padding=ops.Same()), ops.constant(np.arange(16, dtype=np.int32) * 99)

    def layers(a, x):
        return [
            q.integer_matmul(a, b, zero(left), zero(right, *each)),
            q.quantized_matmul(a, b, encodings),
            q.integer_convolution(x, w, window, LAST, LAST, 1, zero(left), zero(right)),
            q.quantized_convolution(x, w, encodings, bias, window, LAST, LAST),
        ]

    found = agree(layers, [codes(left, 9, 64), codes(left, 1, 6, 7, 8)], [codes(left, 2, 64), codes(left, 2, 7, 6, 8)])
    assert [found[name] for name in ("MatMulInteger", "QLinearMatMul", "ConvInteger", "QLinearConv")] == [1] * 4


def test_weights_of_seven_bits_keep_their_sign():
    b = codes(np.int8, 64, 16) // 2

    def layer(a):
        return q.integer_matmul(a, ops.constant(b))

    agree(layer, [np.full((3, 64), 255, np.uint8)])
    stored = largest_initializer(exported(traced(layer, [codes(np.uint8, 3, 64)])))
    np.testing.assert_array_equal(stored, b, strict=True)


def test_padding_that_no_attribute_states_is_the_zero_point():
    w, window = ops.constant(codes(np.uint8, 4, 3, 3, 2)), ops.window([3, 3], padding=[(2, -1), (-1, 1)])
    found = agree(lambda x: q.integer_convolution(x, w, window, LAST, LAST, 1, 77), [codes(np.uint8, 1, 6, 6, 2)])
    assert found["Pad"] == found["ConvInteger"] == 1


@pytest.mark.parametrize(
    "layer",
    [
        lambda a: q.integer_matmul(a, zero(np.uint8, 6, 2), zero(np.uint8, 3)),
        lambda a: q.integer_matmul(a, zero(np.int16, 6, 2)),
        lambda a: q.integer_matmul(a[:, :0], zero(np.uint8, 0, 2)),
        lambda a: q.quantized_matmul(a, zero(np.int8, 6, 2), (*map(encoding, BYTES), encoding(np.int8, scale=0.1))),
        lambda a: q.integer_convolution(
            a[None, :, :, None], zero(np.uint8, 2, 2, 2, 1), ops.window([2, 2]), LAST, LAST, 1, 0, zero(np.uint8, 2)
        ),
    ],
    ids=["zero point by row", "16 bits", "no terms", "another dtype out", "zero point by map"],
)
def test_what_onnxruntime_has_no_kernel_for_is_expanded(layer):
    found = agree(layer, [codes(np.uint8, 3, 6)])
    assert not found["QLinearMatMul"] and not found["ConvInteger"]


QDQ = "a = QuantizeLinear(x, s, z) b = DequantizeLinear(a, s, z) c = MatMul(b, w) d = QuantizeLinear(c, t, z)"


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MatMul(x, w)",
        f"{QDQ} y = DequantizeLinear(d, t, z)",
        f"{QDQ} e = DequantizeLinear(d, t, z) f = Softmax(e) y = QuantizeLinear(f, share)",
    ],
    ids=["weights alone", "both", "softmax"],
)
def test_a_converted_file_is_narrow_and_survives_onnxruntimes_optimiser(tmp_path, nodes):
    stored = STORED | {"signed": codes(np.int8, 64, 48), "share": np.float32(1 / 255)}
    path = onnx_file(tmp_path, "float[N, 9, 64]", f"w = DequantizeLinear(signed, each) {nodes}", stored)
    conversion = ngimport.convert(path, tmp_path / "new.onnx")
    assert conversion.passed and "optimisations on as well" in str(conversion)
    assert largest_initializer(onnx.load(tmp_path / "new.onnx")).itemsize == 1


def test_a_quantised_network_is_transposed_only_at_its_ends():
    w, window = ops.constant(codes(np.uint8, 4, 3, 3, 4)), ops.window([3, 3], padding=1)
    encodings = encoding(np.uint8), encoding(np.uint8), encoding(np.uint8, scale=0.1)

    def network(x):
        for rounding in ("fixed_point", "float"):
            x = q.quantize(q.fake_quantize(x, -2, 2), *encodings[0], np.uint8)
            x = q.quantized_convolution(x, w, encodings, None, window, LAST, LAST, rounding=rounding)
            x = q.dequantize(x, *encoding(np.uint8, 4), axis=3)
        return x

    assert agree(network, [noise(1, 5, 6, 4)])["Transpose"] == 2


def test_a_quantised_convolution_shows_how_an_input_holds_an_image(tmp_path):
    nodes = "a = QuantizeLinear(x, s, z) y = QLinearConv(a, s, z, filter, each, z, t, z)"
    Image.new("L", (6, 5)).save(tmp_path / "grey.png")
    model = ngimport.load(onnx_file(tmp_path, "float[N, C, H, W]", nodes))
    assert ngimport.read_feeds(model, tmp_path / "grey.png")["x"].shape == (1, 3, 5, 6)
