"""Files that onnxruntime's own tools have rewritten, against onnxruntime. The sweep tries each operator's settings."""

import numpy as np
import onnx
import pytest
from onnx import helper

import ngimport
from tests.frontends.onnx.builders import assert_close, noise, parse, save

onnxruntime = pytest.importorskip("onnxruntime")

NETWORK = """g (float[N, 2, 5, 5] x) => (y) {
    shape = Constant<value_ints = [0, 3, 9]>()
    c = Conv(x, filter)
    relu = LeakyRelu<alpha = 0.2>(c)
    h = Reshape(relu, shape)
    turned = Transpose<perm = [0, 2, 1]>(h)
    pairs = MatMul(h, turned)
    sum = Add(pairs, bias)
    gelu = Gelu(sum)
    skip = Add(gelu, pairs)
    normal = LayerNormalization(skip, bias, bias)
    flat = Flatten(normal)
    scores = Gemm(flat, dense)
    y = Tanh(scores)
}"""


def assert_as_in_onnxruntime(path, feeds, backend):
    expected = onnxruntime.InferenceSession(path).run(None, feeds)
    for ours, theirs in zip(ngimport.load(path, backend=backend).run(feeds).values(), expected, strict=True):
        assert_close(ours, theirs)


def operators_in(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def with_contrib(model):
    model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in ("com.microsoft", "com.microsoft.nchwc"))
    return model


def test_an_optimised_file(tmp_path, backend):
    weights = {"filter": noise(3, 2, 3, 3) / 4, "bias": noise(3), "dense": noise(9, 4)}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = path = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(save(tmp_path, parse(NETWORK, 20, weights)), options)
    assert {"FusedConv", "FusedGemm", "FusedMatMul"} <= operators_in(path)
    assert_as_in_onnxruntime(path, {"x": noise(2, 2, 5, 5)}, backend)


def test_a_dynamically_quantised_lstm(tmp_path, backend):
    from onnxruntime.quantization import quantize_dynamic

    graph = "g (float[T, 1, 3] x) => (float[T, 1, 1, 4] y) { y = LSTM<hidden_size = 4>(x, w, r) }"
    model = parse(graph, 17, {"w": noise(1, 16, 3), "r": noise(1, 16, 4)})
    del model.opset_import[1:]
    # Seven bits, since some processors' 8-bit products saturate.
    quantize_dynamic(save(tmp_path, model), path := tmp_path / "quantised.onnx", reduce_range=True)
    assert "DynamicQuantizeLSTM" in operators_in(path)
    assert_as_in_onnxruntime(path, {"x": noise(5, 1, 3)}, backend)


@pytest.mark.parametrize(("steps", "cached"), [(3, 0), (1, 3)])
def test_a_decoders_attention(tmp_path, steps, cached, backend):
    graph = """g (float[1, S, 64] qkv, float[1, 1, P, 16] k, float[1, 1, P, 16] v, int32[1] last, int32 total)
        => (y, keys, values) {
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
            qkv, "", "", k, v, last, total, cos, sin)
    }"""
    angles = noise(6, 8)
    path = save(tmp_path, with_contrib(parse(graph, 21, {"cos": np.cos(angles), "sin": np.sin(angles)})))
    feeds = {"qkv": noise(1, steps, 64), "k": noise(1, 1, cached, 16), "v": noise(1, 1, cached, 16, seed=1)}
    total = np.array(steps + cached, np.int32)
    assert_as_in_onnxruntime(path, feeds | {"last": total[None] - 1, "total": total}, backend)


def test_weights_in_one_processors_blocks_are_refused_with_advice(tmp_path):
    model = with_contrib(parse("g (float[1, 8, 2, 2] x) => (y) { y = com.microsoft.nchwc.ReorderInput(x) }"))
    with pytest.raises(ngimport.Error, match="ORT_ENABLE_EXTENDED"):
        ngimport.load(save(tmp_path, model))
