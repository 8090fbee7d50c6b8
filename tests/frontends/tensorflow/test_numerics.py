"""Linear algebra, special functions, images, random numbers and fused nodes: on paper, or as TensorFlow 2.22 gives."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ngimport
from tests.frontends.tensorflow.builders import FLOAT, f32, i32, load_graph, node, placeholder
from tests.frontends.tensorflow.test_operators import GRID, case

SQUARE = f32([[4, 2], [2, 10]])
ROW = f32([1, 2, 3, 4]).reshape(1, 1, 4, 1)
WINDOW = {"strides": [1, 1, 1, 1], "padding": "VALID"}
nan, inf = np.nan, np.inf


def shifted(by, fill_mode, gives):
    transform = f32([[1, 0, by, 0, 1, 0, 0, 0]])
    settings = {"interpolation": "BILINEAR", "fill_mode": fill_mode, "gives": np.reshape(gives, ROW.shape)}
    return case("ImageProjectiveTransformV3", ROW, transform, [1, 4], 9.0, **settings)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        case("Cholesky", f32([SQUARE, [[1, 2], [2, 1]]]), gives=[[[2, 0], [1, 3]], [[nan, nan], [nan, nan]]]),
        case("MatrixInverse", f32([[1, 2], [0, 1]]), adjoint=True, gives=[[1, 0], [-2, 1]]),
        case("MatrixTriangularSolve", SQUARE, f32([[8], [20]]), lower=False, gives=[[1], [2]]),
        case("MatrixSolveLs", f32([[1, 2], [2, 4]]), f32([[1], [1]]), 0.0, fast=False, gives=[[0.12], [0.24]]),
        case("MatrixSolveLs", f32([[1, 1]]), f32([[3]]), 1.0, gives=[[1], [1]]),
        case("MatrixSquareRoot", f32([[4, 5], [0, 9]]), gives=[[2, 1], [0, 3]]),
        case("TridiagonalSolve", f32([[1, 7], [0, 1], [7, 2]]), f32([[3], [5]]), gives=[[1], [3]]),
        case("MatrixDiagPartV3", GRID, [-1, 0], 9.0, gives=[[1, 5], [4, 9]]),
        case("MatrixDiagPartV3", GRID, [1, 2], 9.0, gives=[[9, 3], [2, 6]]),
        case("MatrixDiagPartV2", GRID, [1, 2], 9.0, gives=[[3, 9], [2, 6]]),
        case("Cross", f32([1, 0, 0]), f32([0, 2, 0]), gives=[0, 0, 2]),
        case("Zeta", f32([2, 2, 3]), f32([1, -1, -1]), gives=[math.pi**2 / 6, inf, nan]),
        case("Igamma", f32([1, 0, 0]), f32([2, 0, 1]), gives=[1 - math.exp(-2), 0, nan]),
        case("Betainc", 2.0, 1.0, f32([0.5, 2]), gives=[0.25, nan]),
        case("NthElement", f32([[5, 1, 3, 2]]), 1, reverse=True, gives=[3]),
        case("HistogramFixedWidth", f32([-9, 0, 1, 1.5, 3, 9]), [0.0, 3.0], 3, gives=[2, 2, 2]),
        case("LowerBound", i32([[1, 3, 3, 7]]), i32([[0, 3, 8]]), gives=[[0, 1, 4]]),
        case("UpperBound", i32([[1, 3, 3, 7]]), i32([[0, 3, 7]]), gives=[[0, 3, 4]]),
        case("ApproxTopK", GRID, k=1, reduction_dimension=0, is_max_k=False, gives=[[1, 2, 3]]),
        case("Bitcast", f32([1]), type=np.dtype("uint8"), gives=[[0, 0, 0x80, 0x3F]]),
        case("RGBToHSV", f32([[0, 0.5, 0.5], [0.2, 0.2, 0.2]]), gives=[[0.5, 1, 0.5], [0, 0, 0.2]]),
        case("AdjustHue", f32([[[200, 10, 10]]]), -1 / 3, gives=[[[10, 10, 200]]]),
        case("AdjustContrast", i32([[[1], [5]]]), 2.0, 0.0, 6.0, gives=[[[0], [6]]]),
        shifted(1.5, "CONSTANT", gives=[2.5, 3.5, 6.5, 9]),
        shifted(2, "REFLECT", gives=[3, 4, 4, 3]),
        shifted(-1, "WRAP", gives=[4, 1, 2, 3]),
        case("StatelessRandomNormal", [3], i32([1, 2]), gives=[0.5441101, 0.20738031, 0.07356432]),
        case("StatelessRandomUniformInt", [5], i32([1, 2]), -5, 100, gives=[35, 24, 49, 79, 17]),
        case(
            "StatelessTruncatedNormal",
            *([6], i32([1, -2])),
            gives=[-0.7619396, 0.03173809, 0.5835484, 0.01765489, -0.9447313, -0.02063584],
        ),
        case("_FusedMatMul", SQUARE, SQUARE, [-21.0, 0.0], fused_ops=["BiasAdd", "Relu"], gives=[[0, 28], [7, 104]]),
        case(
            "_FusedDepthwiseConv2dNative",
            *(ROW, [[[[2.0]]]], [-3.0]),
            **WINDOW,
            fused_ops=["BiasAdd", "LeakyRelu"],
            leakyrelu_alpha=0.5,
            gives=np.reshape([-0.5, 1, 3, 5], ROW.shape),
        ),
        case(
            "_FusedBatchNormEx",
            *(ROW, [6.0], [1.0], [3.0], [4.0], ROW),
            epsilon=0.0,
            is_training=False,
            activation_mode="Relu",
            gives=np.reshape([0, 0, 4, 8], ROW.shape),
        ),
        case("Resampler", ROW, f32([[[0.5, 0], [3.5, 0]]]), gives=[[[1.5], [2]]]),
        case(
            "MaxPoolGrad",
            *(ROW, ROW[:, :, 1::2], f32([7, 8]).reshape(1, 1, 2, 1)),
            ksize=[1, 1, 2, 1],
            strides=[1, 1, 2, 1],
            padding="VALID",
            gives=np.reshape([0, 7, 0, 8], ROW.shape),
        ),
        case("_UnaryOpsComposition", f32([-4, 9]), op_names=["Relu", "Sqrt", "Neg"], gives=[0, -3]),
    ],
)
def test_result(apply, op, operands, attributes, expected):
    found = apply(op, *operands, **attributes)
    assert found.shape == np.shape(expected)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "complaint"),
    [
        case("MatrixInverse", f32([[1, 2], [2, 4]]), gives="not invertible"),
        case("Lu", f32([[1, 2], [2, 4]]), gives="not invertible"),
        case("Cholesky", GRID, gives="not square"),
        case("HistogramFixedWidth", f32([nan]), [0.0, 1.0], 2, gives="no bin for NaN"),
        case("ExtractGlimpse", ROW, [2, 2], f32([[0, 0]]), gives="draws noise"),
        case("StatelessRandomUniformV2", [1], [0], [0, 0], 2, gives="'alg' is 2"),
        case("_FusedMatMul", SQUARE, SQUARE, fused_ops=["Mystery"], gives="fused operator 'Mystery'"),
        case("_FusedMatMul", SQUARE, SQUARE, fused_ops=["BiasAdd"], gives="take 1 inputs, and are given 0"),
    ],
)
def test_refusal(apply, op, operands, attributes, complaint):
    with pytest.raises(ngimport.Error, match=rf"(?s)node 'y' \({op}\): .*{complaint}"):
        apply(op, *operands, **attributes)


def test_stateless_fractions_are_tensorflows_to_the_bit(apply):
    expected = [0.8440604209899902, 0.19204533100128174, 0.9962232112884521, 0.16038739681243896, 0.27199018001556396]
    assert_array_equal(apply("StatelessRandomUniform", [5], i32([1, 2])), f32(expected), strict=True)


@pytest.mark.parametrize(
    ("matrix", "right_vectors"),
    [
        ([[1, 2], [3, 4], [5, 7]], [[0.57975304, 0.8147922], [0.8147922, -0.57975304]]),
        ([[2, 1], [1, 2]], np.array([[1, -1], [1, 1]]) / math.sqrt(2)),
        ([[2, -1], [-1, 2]], np.array([[1, 1], [-1, 1]]) / math.sqrt(2)),
    ],
)
def test_singular_vectors_have_tensorflows_signs(apply, matrix, right_vectors):
    s, u, v = apply("Svd", f32(matrix), results=3)
    assert_allclose(v, right_vectors, rtol=1e-5)
    assert_allclose(u * s @ v.T, matrix, rtol=1e-5)


def test_stateful_draws_keep_to_their_distributions(apply):
    normal = apply("TruncatedNormal", [20000], dtype=FLOAT)
    assert abs(normal).max() < 2 and normal.std() == pytest.approx(0.88, abs=0.04)
    assert set(apply("RandomUniformInt", [500], -1, 2).tolist()) == {-1, 0, 1}
    classes = apply("Multinomial", f32([[math.log(3), -inf, 0]]), 20000)
    assert_allclose(np.bincount(classes[0]) / 20000, [0.75, 0, 0.25], atol=0.03)
    shuffled = apply("RandomShuffle", i32(range(50))).tolist()
    assert shuffled != sorted(shuffled) == [*range(50)]


def test_a_derivative_by_a_shape_parameter_is_refused_and_not_zero(tmp_path):
    model = load_graph(tmp_path, placeholder("a", []) + placeholder("x", []) + node("y", "Igamma", "a", "x"))
    feeds = {"a": f32(1), "x": f32(2)}
    assert model.gradients(feeds, "y", ["x"])["x"] == pytest.approx(math.exp(-2))
    with pytest.raises(ngimport.Error, match="by this parameter"):
        model.gradients(feeds, "y", ["a"])
