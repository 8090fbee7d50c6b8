"""Empty tensors, NaN, overflow, and indices or shapes that are wrong, held to the installed onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from numpy import nan
from onnx import ValueInfoProto, helper, parser

import ngimport
from tests.frontends.onnx.builders import counting, floats, noise, save

GRID = counting(2, 3)
SPOILT = floats([[1, nan, 3, 3], [nan, 2, 1, 2]])
HALVES = np.float16([[300, -400, 500, 0.1]])


def case(program, opset=21, **feeds):
    """Nodes in ONNX's text form that end in `y`. Each feed's lengths are free."""
    feeds = {name: np.asarray(x) for name, x in feeds.items()}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        for name, x in feeds.items()
    ]
    nodes = parser.parse_graph(f"g () => () {{ {program} }}").node
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "g", inputs, [ValueInfoProto(name="y")])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return pytest.param(model, feeds, id="-".join(node.op_type for node in nodes))


def by_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        case("y = ReduceMean<axes = [0]>(x)", 17, x=GRID[:0]),
        case("y = ArgMax<axis = 1>(x)", x=SPOILT),
        case("y = ArgMin<axis = 1>(x)", x=SPOILT),
        case("y = ArgMax<axis = 1, select_last_index = 1>(x)", x=SPOILT),
        case("y = Hardmax<axis = 0>(x)", x=SPOILT.T[:, :1]),
        case("y = QuantizeLinear(x, s, z)", x=SPOILT, s=np.float32(1), z=np.int8(0)),
        case("y, s, z = DynamicQuantizeLinear(x)", x=SPOILT),
        case("y = Range(a, b, c)", a=np.float32(0), b=np.float32(0.3), c=np.float32(0.1)),
        case("y = Range(a, b, c)", a=np.float32(0), b=np.float32(1), c=np.float32(0.04)),
        case("y = Range(a, b, c)", a=np.float32(0), b=np.float32(1000), c=np.float32(0.1)),
        case("y = Compress<axis = 0>(x, c)", x=GRID, c=[False, True, True]),
        case(
            'y = GridSample<padding_mode = "border", mode = "nearest">(x, g)',
            x=GRID[None, None],
            g=floats([[[[1e10, -1e10]]]]),
        ),
        case(
            'a, y = RNN<hidden_size = 1>(x, w, w, "", "", h)',
            x=counting(0, 1, 1),
            w=counting(1, 1, 1),
            h=noise(1, 1, 1),
        ),
        case("s = SplitToSequence<keepdims = 0>(x, n) y = SequenceAt(s, n)", x=GRID, n=1),
        case('y = STFT(x, step, "", length)', x=noise(2, 8), step=2, length=4),
        # The squares are beyond float16, and the result is not.
        case("s = Mul(x, x) m = ReduceMean(s) r = Sqrt(m) y = Div(x, r)", x=HALVES),
        case("s = Mul(x, x) t = Transpose(s) y = Sqrt(t)", x=HALVES),
        case("s = Mul(x, x) y = Cast<to = 1>(s)", x=HALVES),
        case("h = Cast<to = 10>(x) s = Add(h, h) y = Sub(s, h)", x=floats([40000])),
    ],
)
def test_result(tmp_path, model, feeds, backend):
    found = ngimport.load(save(tmp_path, model), backend=backend).run(feeds)["y"]
    np.testing.assert_allclose(found, by_onnxruntime(model, feeds), rtol=1e-6, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        case("y = OneHot(i, depth, values)", i=[0], depth=0, values=floats([0, 1])),
        case("y = ai.onnx.ml.ArrayFeatureExtractor(x, i)", x=GRID, i=[-1]),
        case("y = MaxUnpool<kernel_shape = [2]>(x, i)", x=counting(1, 1, 1), i=[[[-1]]]),
        case("y = GatherND<batch_dims = 1>(x, i)", x=GRID, i=[[0]]),
        case("a, y = Split(x, parts)", x=GRID, parts=[3, -1]),
        case("y = Gemm<transB = 1>(a, a, c)", a=GRID[:1], c=GRID),
        case("y = LayerNormalization(x, scale)", x=GRID[:, :1], scale=GRID[0]),
        case("y = RMSNormalization(x, scale)", 23, x=GRID[:, :1], scale=GRID[0]),
        case("y = Attention(q, k, k)", 23, q=noise(2, 1, 2, 2), k=noise(1, 1, 2, 2)),
        case("y = AffineGrid(theta, size)", theta=GRID[None], size=[2, 1, 2, 2]),
        case('sizes = Constant<value_ints = [2, 0]>() y = Resize(x, "", "", sizes)', x=GRID),
        case("y = DFT<onesided = 1>(x)", x=counting(1, 0, 1)),
        case("s = SplitToSequence(x) y = ConcatFromSequence<axis = 0>(s)", x=GRID[:0]),
    ],
)
def test_refusal(tmp_path, model, feeds):
    with pytest.raises(Exception, match="Non-zero status code returned while running"):
        by_onnxruntime(model, feeds)
    with pytest.raises(ngimport.Error, match=rf"\((ai.onnx.ml.)?{model.graph.node[-1].op_type}\): "):
        ngimport.load(save(tmp_path, model)).run(feeds)
