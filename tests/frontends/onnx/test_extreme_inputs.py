"""Empty tensors, NaN, overflow, and indices or shapes that are wrong, held to the installed onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from numpy import nan
from onnx import ValueInfoProto, helper, parser

import ngimport
from tests.frontends.onnx.builders import counting, floats, noise, save

GRID, ONE = counting(2, 3), counting(1, 1, 1)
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
        # Here onnxruntime departs from the specification, and has done so for years.
        case('y = MaxPool<kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1>(x)', x=GRID[None]),
        *(
            case(f'y = Conv<strides = [5], auto_pad = "SAME_{end}">(x, w)', x=counting(1, 1, length), w=ONE)
            for end in ("UPPER", "LOWER")
            for length in (8, 9, 10)
        ),
        case('y = ConvTranspose<strides = [3], auto_pad = "SAME_UPPER">(x, w)', x=GRID[:, None], w=ONE),
        case('y = Resize<mode = "linear">(x, "", scales)', x=GRID, scales=floats([1, 1.2])),
        case('y = Resize<mode = "linear", antialias = 1>(x, "", scales)', x=GRID, scales=floats([2, 1.2])),
        case(
            'y = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(x, roi, scales)',
            x=GRID,
            roi=floats([0, 0.6, 1, 1]),
            scales=floats([2, 1]),
        ),
        case("y = AffineGrid<align_corners = 1>(theta, size)", theta=GRID[None], size=[1, 1, 1, 2]),
        case("y = OneHot(i, depth, values)", 10, i=[-1], depth=3, values=floats([0, 1])),
        case("y = Slice(x, start, end, axis, step)", x=GRID, start=[1], end=[2**63 - 1], axis=[1], step=[-1]),
        case('y = RNN<hidden_size = 1, activations = ["ThresholdedRelu"]>(x, w, w)', x=ONE / 2, w=ONE),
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
        case("y = ConvTranspose<output_shape = [5]>(x, w)", x=GRID[:, None], w=ONE),
        case("y = DeformConv(x, w, offsets)", x=counting(1, 1, 1, 2), w=ONE[None], offsets=counting(1, 2, 1, 1)),
        case("n, m, y = BatchNormalization<training_mode = 1>(x, a, a, a, b)", x=GRID, a=GRID[0], b=floats([1])),
        case("y = DFT<inverse = 1, onesided = 1>(x)", x=counting(1, 3, 1)),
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


def test_a_lone_causal_query_with_several_new_keys_is_refused(tmp_path):
    """onnxruntime lets it see them all, and the specification only the first."""
    program = 'y, a, b = Attention<is_causal = 1>(q, k, k, "", q, q)'
    model, feeds = case(program, 23, q=ONE[None], k=counting(1, 1, 2, 1)).values
    with pytest.raises(ngimport.Error, match="one causal query cannot come with 2 new keys"):
        ngimport.load(save(tmp_path, model)).run(feeds)
