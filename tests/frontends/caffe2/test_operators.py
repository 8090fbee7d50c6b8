"""Operators on small inputs. The expected values are those of the Caffe2 in PyTorch 1.10.2."""

import numpy as np
import pytest
from numpy import float32 as f32
from numpy import inf, nan
from numpy import int32 as i32
from numpy import int64 as i64

import ngimport
from tests.frontends.caffe2.builders import case, check_results, load, net, op, ramp, run_operator

WINDOWS = [
    case("Conv", ramp(1, 1, 1, 8), f32([[[[1]]]]), kernel=1, stride=4, legacy_pad=2, gives=[f32([[[[1, -1]]]])]),
    case(
        "Conv",
        ramp(1, 1, 3, 3),
        ramp(1, 1, 2, 2),
        f32([1]),
        kernel_h=2,
        kernel_w=2,
        pad_t=1,
        pad_l=0,
        pad_b=0,
        pad_r=1,
        stride=2,
        gives=[f32([[[[-7, 17], [12, 7]]]])],
    ),
    case(
        "Conv",
        ramp(1, 1, 3, 3),
        ramp(1, 1, 2, 2),
        kernels=[2, 2],
        kernel=9,
        pad_t=1,
        stride_h=2,
        gives=[f32([[[[5, 14], [11, -15]]]])],
    ),
    case(
        "Conv1D",
        ramp(1, 5, 2),
        ramp(2, 2, 1),
        kernels=[2],
        dilations=[3],
        group=2,
        order="NHWC",
        gives=[f32([[[6, 4], [-7, 0]]])],
    ),
    case(
        "Conv3D",
        ramp(1, 1, 2, 2, 3),
        ramp(1, 1, 2, 2, 2),
        kernels=[2, 2, 2],
        pads=[0, 0, 1, 0, 0, 0],
        gives=[f32([[[[[-12, 21, 1]]]]])],
    ),
    case(
        "Conv",
        ramp(1, 1, 2, 2),
        f32([[[[1]]]]),
        f32([0]),
        kernel=1,
        activation="Relu",
        engine="NNPACK",
        gives=[f32([[[[0, 1], [4, 0]]]])],
    ),
    case(
        "Conv",
        ramp(1, 1, 2, 2),
        f32([[[[1]]]]),
        f32([0]),
        kernel=1,
        activation="Relu",
        gives=[f32([[[[-2, 1], [4, 0]]]])],
    ),
    case(
        "Conv",
        ramp(1, 2, 2, 1),
        f32([[[[1]]]]),
        f32([0]),
        kernel=1,
        activation="Relu",
        engine="NNPACK",
        order="NHWC",
        gives=[f32([[[[-2], [1]], [[4], [0]]]])],
    ),
    case(
        "ConvTranspose",
        ramp(1, 1, 1, 2),
        ramp(1, 1, 1, 3),
        f32([1]),
        kernels=[1, 3],
        strides=[1, 2],
        adjs=[0, 1],
        pads=[0, 1, 0, 0],
        dilation=2,
        gives=[f32([[[[-1, -9, 2, 5, 1]]]])],
    ),
    case(
        "ConvTranspose",
        ramp(1, 1, 2, 2),
        ramp(2, 1, 2, 1),
        kernels=[1, 2],
        order="NHWC",
        legacy_pad=2,
        gives=[f32([[[[8], [-10], [4]]]])],
    ),
    case("LC1D", ramp(1, 1, 3), ramp(2, 2, 1, 2), ramp(2, 2), kernels=[2], gives=[f32([[[3, 3], [-7, -6]]])]),
    case("MaxPool", ramp(1, 1, 6), kernels=[3], strides=[2], legacy_pad=3, gives=[f32([[[4, 4, 3]]])]),
    case("MaxPool", ramp(1, 1, 5), kernels=[2], strides=[2], pads=[1, 1], legacy_pad=3, gives=[f32([[[-2, 4, 3]]])]),
    case("AveragePool", ramp(1, 1, 6), kernels=[3], strides=[2], legacy_pad=3, gives=[f32([[[1, 2.333333, 1]]])]),
    case(
        "AveragePool",
        ramp(1, 1, 6),
        kernels=[3],
        strides=[2],
        legacy_pad=3,
        count_include_pad=1,
        gives=[f32([[[1, 2.333333, 0.6666667]]])],
    ),
    case("AveragePool", ramp(1, 2, 2, 2), kernel=0, global_pooling=1, order="nhwc", gives=[f32([[[[1.75, -0.5]]]])]),
    case("LpPool", ramp(1, 1, 2, 3), kernel=2, p=3.0, gives=[f32([[[[3.301927, 4.530655]]]])]),
]

ELEMENTWISE = [
    case("Add", ramp(2, 2), f32([10, 20]), broadcast=1, axis=0, gives=[f32([[8, 11], [24, 20]])]),
    case("Add", ramp(2, 2), f32([10, 20]), axis=0, gives=[f32([[8, 21], [14, 20]])]),
    case("Sub", ramp(1, 2, 2), f32([[10], [20]]), broadcast=1, axis_str="C", gives=[f32([[[-12, -9], [-16, -20]]])]),
    case("Mul", ramp(2), f32([[[3]]]), broadcast=1, gives=[f32([-6, 3])]),
    case("Div", i32([7, -7]), i32([2]), gives=[i32([3, -3])]),
    case("Pow", ramp(3), exponent=2.0, gives=[f32([4, 1, 16])]),
    case("Mean", ramp(2), f32([4, 4]), gives=[f32([1, 2.5])]),
    case("Mod", i32([7, -7]), divisor=3, sign_follow_divisor=1, gives=[i32([1, 2])]),
    case("Cast", f32([1.7, -1.7]), to="int32", gives=[i32([1, -1])]),
    case(
        "Where", np.array([True, False]), ramp(2, 2), -ramp(2, 2), broadcast_on_rows=1, gives=[f32([[-2, 1], [-4, 0]])]
    ),
    case("Clip", f32([0, 2]), min=1.0, max=0.5, gives=[f32([0.5, 0.5])]),
    case("Clip", f32([inf, -3]), min=0.0, gives=[f32([3.4028235e38, 0])]),
    case("IsNaN", f32([nan, 1]), gives=[np.uint8([1, 0])]),
    case("Softplus", f32([0, 100]), gives=[f32([0.6931472, inf])]),
    case("Relu", ramp(3), order="NHWC", use_cudnn=1, alpha=0.5, gives=[f32([0, 1, 4])]),
    case("PRelu", ramp(2, 2), f32([0.5, 0.25]), gives=[f32([[-1, 1], [4, 0]])]),
    case("Logit", f32([0, 0.25]), eps=0.125, gives=[f32([-1.94591, -1.098612])]),
    case("Glu", ramp(1, 4), gives=[f32([[-1.964028, 0.5]])]),
    case("Softmax", ramp(1, 2, 2), gives=[f32([[[0.002315333, 0.0465047], [0.9340718, 0.01710812]]])]),
    case("Dropout", ramp(2), is_test=1, ratio=0.9, gives=[f32([-2, 1])]),
]

LAYERS = [
    case("FC", ramp(2, 1, 2), ramp(1, 2, 2), f32([1, 2]), axis=2, axis_w=2, gives=[f32([[[6, -6]], [[-7, 18]]])]),
    case("FCTransposed", ramp(1, 2), ramp(2, 3), f32([1, 2, 3]), gives=[f32([[5, 3, -6]])]),
    case("MatMul", ramp(2, 1, 2), ramp(2, 1), trans_a=1, gives=[f32([[8], [-2]])]),
    case("BatchMatMul", ramp(3), ramp(3), gives=[f32([21])]),
    case("BatchMatMul", ramp(1, 2, 1, 2), ramp(2, 1, 2), trans_b=1, gives=[f32([[[[5]], [[16]]]])]),
    case("SquaredL2Distance", ramp(2, 2), -ramp(2, 2), gives=[f32([10, 32])]),
    case("CosineSimilarity", f32([[1, 2], [0, 0]]), ramp(2, 2), gives=[f32([0, 0])]),
    case(
        "SpatialBN",
        ramp(2, 2),
        f32([1, 2]),
        f32([0, 1]),
        f32([1, -1]),
        f32([3, 8]),
        is_test=1,
        epsilon=1.0,
        gives=[f32([[-1.5, 2.333333], [1.5, 1.666667]])],
    ),
    case(
        "InstanceNorm",
        ramp(1, 2, 2),
        f32([1, 2]),
        f32([0, 1]),
        order="NHWC",
        gives=[f32([[[-0.9999994, 2.99996], [0.9999994, -0.9999599]]]), f32([[1, 0.5]]), f32([[0.3333331, 1.99996]])],
    ),
    case(
        "GroupNorm",
        ramp(1, 2, 2),
        f32([1, 2]),
        f32([0, 1]),
        group=1,
        gives=[f32([[[-1.270169, 0.1154699], [4.002218, 0.3071804]]]), f32([[0.75]]), f32([[0.4618797]])],
    ),
    case(
        "LayerNorm",
        ramp(1, 2, 2),
        epsilon=1.0,
        gives=[f32([[[-1.153113, 0.1048285], [1.36277, -0.3144855]]]), f32([[0.75]]), f32([[2.384848]])],
    ),
    case("RMSNorm", ramp(1, 2), f32([1, 2]), f32([0, 1]), eps=1.5, epsilon=9.0, gives=[f32([[-1, 2]]), f32([0.5])]),
    case(
        "LRN",
        ramp(1, 3, 1, 1),
        size=3,
        alpha=0.75,
        beta=0.5,
        gives=[f32([[[[-1.333333]], [[0.4]], [[1.745743]]]]), f32([[[[2.25]], [[6.25]], [[5.25]]]])],
    ),
    case("Normalize", f32([[3, 4], [0, 0]]), gives=[f32([[0.6, 0.8], [0, 0]])]),
    case(
        "SoftmaxWithLoss",
        ramp(2, 2),
        i32([0, 1]),
        f32([1, 3]),
        scale=2.0,
        gives=[f32([[0.04742587, 0.9525741], [0.9820139, 0.01798621]]), f32(7.551518)],
    ),
    case("SigmoidCrossEntropyWithLogits", ramp(1, 2), f32([[1, 0]]), gives=[f32([1.720095])]),
    case("Accuracy", f32([[1, 1], [1, 1]]), i32([0, 1]), gives=[f32(0.5)]),
    case("ReduceSum", ramp(2, 3), axes=[-1], keepdims=0, gives=[f32([3, 2])]),
    case("ReduceSum", ramp(2, 3), axes=1, gives=[f32([[5]])]),
    case("ReduceBackMean", ramp(2, 1, 2), num_reduce_dim=2, gives=[f32([-0.5, 2])]),
    case("LpNorm", ramp(3), gives=[f32([21])]),
    case(
        "TopK",
        f32([[1, 3, 3], [2, 0, 5]]),
        k=2,
        gives=[f32([[3, 3], [5, 2]]), i64([[1, 2], [2, 0]]), i64([1, 2, 5, 3])],
    ),
]

STRUCTURE = [
    case("Reshape", np.zeros((0, 4, 2), f32), shape=[0, -1], gives=[np.zeros((0, 0), f32), i64([0, 4, 2])]),
    case("Reshape", np.zeros((0, 4, 2), f32), i64([0, 0, 8]), gives=[np.zeros((0, 0, 8), f32), i64([0, 4, 2])]),
    case("Concat", ramp(1, 2), ramp(1, 1, 1, 1), add_axis=1, gives=[f32([[-2, 1, -2]]), i32([2, 1])]),
    case("Concat", ramp(2), -ramp(2), axis=-1, add_axis=1, gives=[f32([[-2, 2], [1, -1]]), i32([1, 1])]),
    case("Split", ramp(1, 3), i32([1, 2]), gives=[f32([[-2]]), f32([[1, 4]])]),
    case("Split", ramp(2, 2), axis=0, add_axis=1, gives=[f32([-2, 1]), f32([4, 0])]),
    case("Reshape", ramp(2, 1, 2), i32([0, -1]), gives=[f32([[-2, 1], [4, 0]]), i32([2, 1, 2])]),
    case("Slice", ramp(5), starts=[-4], ends=[-2], gives=[f32([4, 0])]),
    case("Tile", ramp(1, 2), i64([2]), axis=1, gives=[f32([[-2, 1], [-2, 1]])]),
    case("Expand", ramp(2, 1), i64([1, -1, 2]), gives=[f32([[[-2, -2], [1, 1]]])]),
    case("NHWC2NCHW", ramp(1, 2, 2), gives=[f32([[[-2, 4], [1, 0]]])]),
    case("ConstantFill", i64([1]), input_as_shape=1, extra_shape=[2], value=7, gives=[i64([[7, 7]])]),
    case("Range", i32(3), i32(-2), i32(-2), gives=[i32([3, 1])]),
    case("PadImage", ramp(1, 1, 1, 3), pads=[0, 2, 0, 1], mode="reflect", gives=[f32([[[[4, 1, -2, 1, 4, 1]]]])]),
    case("ResizeNearest", ramp(1, 1, 1, 10), width_scale=0.7, gives=[f32([[[[-2, 1, 4, 3, -1, -2, 1]]]])]),
    case("UpsampleBilinear", ramp(1, 1, 1, 2), f32([1, 2]), gives=[f32([[[[-2, -0.9999999, 5.960464e-08, 1]]]])]),
    case("ChannelShuffle", ramp(1, 4, 1), group=2, gives=[f32([[[-2], [4], [1], [0]]])]),
    case("SpaceToBatch", ramp(1, 1, 1, 2), pad_t=1, pad_r=2, gives=[f32([[[[0]]], [[[0]]], [[[-2]]], [[[1]]]])]),
    case("BatchToSpace", ramp(4, 1, 1, 1), gives=[f32([[[[-2, 1], [4, 0]]]])]),
    case(
        "BRGNCHWCToPackedInt8BGRAStylizerDeprocess",
        ramp(1, 3, 1, 1),
        f32([0, 9.5, 300]),
        gives=[np.uint8([[[[0, 10, 255, 255]]]])],
    ),
    case("BatchGather", ramp(2, 3), i32([[2], [0]]), match_outer=1, gives=[f32([[4], [0]])]),
    case("SparseLengthsMean", ramp(3, 2), i32([2, 0, 1]), i32([2, 0, 1]), gives=[f32([[0.5, 0], [0, 0], [4, 0]])]),
    case("PackSegments", i32([2, 1]), ramp(3), pad_minf=1, gives=[f32([[-2, 1], [4, -inf]])]),
]


@pytest.mark.parametrize(("kind", "inputs", "arguments", "expected"), WINDOWS + ELEMENTWISE + LAYERS + STRUCTURE)
def test_results_are_caffe2s(tmp_path, kind, inputs, arguments, expected):
    check_results(tmp_path, kind, inputs, arguments, expected, atol=1e-6)


def test_batch_norm_in_training_mode_uses_the_batch_and_updates_the_running_statistics(tmp_path):
    operator = op("SpatialBN", "x scale bias mean var", "y mean var saved_mean saved_rstd", momentum=0.5, epsilon=5.0)
    feeds = {"x": [[1.0], [5.0]], "scale": [3.0], "bias": [1.0], "mean": [1.0], "var": [2.0]}
    results = load(tmp_path, net(operator)).run(feeds)
    # The batch has mean 3 and variance 4, or 8 without bias.
    np.testing.assert_allclose(np.concatenate(list(results.values()), None), [-1, 3, 2, 5, 3, 1 / 3], rtol=1e-6)


REFUSED = [
    case("Dropout", ramp(2), gives="training mode"),
    case("Conv", ramp(1, 1, 3, 3), ramp(1, 1, 2, 2), kernel_h=2, gives="no kernel size"),
    case("Conv", ramp(1, 1, 3), ramp(1, 1, 2), kernel=2, gives="2-D window needs an input of rank 4"),
    case("Conv", ramp(1, 3, 1), ramp(1, 2, 1), kernels=[1], gives="3 channels and the filter expects 2"),
    case("Conv", ramp(1, 1, 5), ramp(1, 1, 2), kernels=[2], dilations=[2], legacy_pad=2, gives="dilation"),
    case("ConvTranspose", ramp(1, 1, 2, 2), ramp(1, 1, 1, 1), kernel=1, adj=1, gives="below its stride"),
    case("MaxPool", ramp(1, 1, 6), kernels=[1], strides=[3], legacy_pad=3, gives="wholly beyond"),
    case("MaxPool", ramp(1, 1, 6), kernels=[2], dilations=[2], gives="no dilated pooling"),
    case("MaxPool", ramp(1, 1, 6), kernels=[2], pads=[1], gives="needs 2 pads"),
    case("MaxPool", ramp(1, 1, 6), kernels=[2], order="CHWN", gives="'order' is 'CHWN'"),
    case("Add", ramp(2, 1), ramp(3), broadcast=1, gives="cannot broadcast"),
    case("Add", ramp(2, 2), ramp(2), broadcast=1, axis_str="D", gives="axis_str 'D'"),
    case("Sum", ramp(2, 2), ramp(2), gives="one shape"),
    case("Cast", ramp(2), to=11, gives="11 is not a data type"),
    case("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", ramp(1, 1, 1, 4), ramp(3), gives="takes uint8 pixels"),
    case("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", np.uint8([[[[1, 2, 3]]]]), ramp(3), gives="3 channels"),
    case("LengthsSum", ramp(3), i32([1, 1]), gives="3 rows, and the lengths add up to 2"),
    case("SigmoidCrossEntropyWithLogits", ramp(2), ramp(2), log_D_trick=1, gives="'log_D_trick' is 1"),
]


@pytest.mark.parametrize(("kind", "inputs", "arguments", "message"), REFUSED)
def test_what_has_no_sure_result_is_refused(tmp_path, kind, inputs, arguments, message):
    with pytest.raises(ngimport.Error, match=message):
        run_operator(tmp_path, kind, *inputs, **arguments)
