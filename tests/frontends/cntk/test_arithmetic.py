"""Element-wise operators, products, reductions and criteria. The expected values are CNTK 2.7's."""

import numpy as np
import pytest
from numpy import inf, nan

import ngimport
from tests.frontends.cntk.files import ALL_AXES, ALL_STATIC_AXES, BATCH, SEQUENCE, Axis, Signed, counting

TIMES = {"inferInputRankToMap": Signed(-1)}


def assert_close(result, expected):
    np.testing.assert_allclose(result, np.float32(expected), rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("Log", [[0, -1, 1e-38, 1, nan]], [-85.1, -85.1, -85.1, 0, nan]),
        ("Sqrt", [[-4, 4, nan]], [0, 2, 0]),
        ("Reciprocal", [[0, -4, inf]], [0, -0.25, 0]),
        ("StraightThrough", [[-2, 0, 3]], [-1, -1, 1]),
        ("Pow", [[0, 0, -2, -2, nan, -inf], [0, -1, 3, 0.5, 0, 0.5]], [1, 0, -8, nan, 1, nan]),
        ("LogPlus", [[-inf, -inf, 1000], [-inf, 0, 1000]], [nan, 0, 1000.6931]),
        ("Less", [[1, 2], [2, 2]], [1, 0]),
        ("Select", [[0, -1, nan], [1, 1, 1], [2, 2, 2]], [2, 1, 1]),
        ("Hardmax", [[[1, 3], [3, 2]]], [[0, 1], [0, 0]]),
        ("Hardmax", [[1, nan, 3]], [0, 0, 1]),
        ("Hardmax", [[nan, 1, 3]], [1, 0, 0]),
        ("Softmax", [[[0, 0], [0, 0]]], [[0.25, 0.25], [0.25, 0.25]]),
        ("LogSoftmax", [[[0, 0], [0, 0]]], [[-1.386294] * 2] * 2),
        ("CosDistance", [[3, 4], [4, 3]], 0.96),
        ("CosDistance", [[0, 0], [4, 3]], 0),
        ("CosDistance", [[3e30, 4e30], [4, 3]], 0.96),
    ],
)
def test_one_sample(net, op, operands, expected):
    assert_close(net.apply(op, *([operand] for operand in operands)), [expected])


@pytest.mark.parametrize(("low", "high", "expected"), [(1, 2, [1, 1.5, 2, nan]), (2, 1, [2, 2, 1, nan])])
def test_clip_tests_the_lower_bound_first(net, low, high, expected):
    assert_close(net.apply("Clip", [[0, 1.5, 3, nan]], net.constant(low), net.constant(high)), [expected])


def test_missing_axes_broadcast_behind_the_batch(net):
    assert_close(net.apply("Plus", counting(2, 2, 1), [10, 20]), [[[11], [12]], [[23], [24]]])


def test_a_float32_constant_takes_the_dtype_of_a_float64_input(net):
    model = net.load(net.op("Plus", net.constant([1]), net.input([1], dtype="float64")))
    assert model([[1e-12]]).tolist() == [[1 + 1e-12]]


def test_softmax_may_note_its_axis(net):
    assert_close(net.apply("Softmax", [[1, 1]], axis=Axis(0)), [[0.5, 0.5]])


def test_without_a_batch_axis_softmax_takes_the_last_axis_alone(net):
    assert_close(net.apply("Softmax", net.constant(np.zeros((2, 2)))), [[0.5, 0.5], [0.5, 0.5]])


@pytest.mark.parametrize(
    ("x", "w", "output_rank", "equation"),
    [
        ((2, 3, 4), (3, 4, 5), 1, "nij,ijk->nk"),
        ((2, 3, 4), (4, 5), 1, "nij,jk->nik"),
        ((2, 3), (3, 4, 5), 2, "ni,ijk->njk"),
        ((2, 3), (4,), 1, "ni,j->nij"),
    ],
)
def test_times(net, x, w, output_rank, equation):
    result = net.apply("Times", net.constant(counting(*w)), counting(*x), outputRank=output_rank, **TIMES)
    assert_close(result, np.einsum(equation, counting(*x), counting(*w)))


def test_times_of_two_inputs_pairs_their_samples(net):
    w, x = counting(2, 3, 4), counting(2, 3)
    assert_close(net.apply("Times", w, x, outputRank=1, **TIMES), np.einsum("ni,nij->nj", x, w))


def test_a_vector_times_a_column_keeps_the_samples_apart(net):
    """As CNTK gives each of them alone. In one batch, it mixes them up."""
    assert net.apply("Times", counting(2, 3, 1), counting(2, 3), outputRank=1, **TIMES).tolist() == [[14], [77]]


def test_transpose_times_counts_a_vector_as_one_row(net):
    assert_close(net.apply("TransposeTimes", counting(2, 3), counting(2, 3), outputRank=1), [[14], [77]])


@pytest.mark.parametrize(
    ("name", "attributes", "expected"),
    [
        ("Sum", {"axis": Axis(0)}, [[[3], [7]], [[11], [15]]]),
        ("Prod", {"axisVec": [Axis(-1)], "reductionKeepDimensions": False}, [[3, 8], [35, 48]]),
        ("Max", {"axis": ALL_STATIC_AXES}, [[[4]], [[8]]]),
        ("Mean", {"axis": BATCH}, [[3, 4], [5, 6]]),
        ("Min", {"axisVec": [BATCH]}, [[1, 2], [3, 4]]),
        ("LogSum", {"axis": ALL_AXES, "reductionKeepDimensions": False}, 8.45834),
        ("Argmax", {"axis": ALL_STATIC_AXES, "reductionKeepDimensions": False}, [3, 3]),
        ("Argmin", {"axis": Axis(1)}, [[[0, 0]], [[0, 0]]]),
    ],
)
def test_reductions(net, name, attributes, expected):
    assert_close(net.apply("ReduceElements", counting(2, 2, 2), reductionOpName=name, **attributes), expected)


@pytest.mark.parametrize(
    ("name", "axis", "message"),
    [
        ("Median", Axis(0), "the reduction is 'Median'"),
        ("Sum", Axis(1), "out of range"),
        ("Sum", SEQUENCE, "not a static axis"),
        ("Sum", BATCH, "no sequence axis"),
    ],
)
def test_impossible_reductions_are_refused(net, name, axis, message):
    with pytest.raises(ngimport.Error, match=message):
        net.load(net.op("ReduceElements", net.input([2], dynamic=[SEQUENCE, BATCH]), reductionOpName=name, axis=axis))


@pytest.mark.parametrize(
    ("op", "expected"),
    [("SquaredError", 1.46), ("CrossEntropyWithSoftmax", 1.550503), ("ClassificationError", 1), ("Logistic", 3.932226)],
)
def test_primitive_criteria_add_up_the_batch(net, op, expected):
    assert_close(net.apply(op, [[0.2, 0.8], [0.3, 0.7]], [[1, 0], [0, 1]]), expected)


def test_top_n_error_breaks_ties_by_position(net):
    assert_close(net.apply("ClassificationError", np.ones((3, 4)), np.eye(4)[[0, 1, 2]], net.constant(2)), 1)


def test_logistics_weights_are_scaled_to_the_number_of_samples(net):
    assert_close(net.apply("Logistic", counting(3, 1) / 10, counting(3, 1) / 20, counting(3, 1)), 1.045947)


def test_a_criterion_does_not_broadcast(net):
    with pytest.raises(ngimport.Error, match="differ in size"):
        net.apply("SquaredError", [[1, 2]], [[1]])


@pytest.mark.parametrize(
    ("spatial", "scale", "expected"),
    [(True, [2, 20], [[1, 2], [21, 31]]), (False, [2, 4, 6, 8], [[1, 3], [7, 13]])],
)
def test_batch_normalization(net, spatial, scale, expected):
    bias, mean, variance = (net.constant(np.full(len(scale), value)) for value in (1, 1, 3))
    operands = counting(1, 2, 2), net.constant(scale), bias, mean, variance, net.constant(100)
    training = {"normalizationTimeConstant": 5000.0, "blendTimeConstant": 0.0, "useCuDNNEngine": False}
    assert_close(net.apply("BatchNormalization", *operands, spatial=spatial, epsilon=1.0, **training), [expected])


@pytest.mark.parametrize(
    ("distribution", "arguments", "mean", "deviation"),
    [
        ("uniform", [2.0, 8.0], 5, 3**0.5),
        ("normal", [1.0, 3.0], 1, 3),
        ("gumbel", [1.0, 2.0], 1 + 2 * np.euler_gamma, 2 * np.pi / 6**0.5),
        ("bernoulli", [0.2], 0.2, 0.4),
    ],
)
def test_random_numbers_have_their_distributions_moments(net, distribution, arguments, mean, deviation):
    stated = {"randomDistributionType": distribution, "randomDistributionArgs": arguments, "rngSeed": 1, "rngOffset": 0}
    drawn = net.apply("RandomDistribution", np.zeros((400, 500)), **stated)
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [mean, deviation], atol=0.025 * deviation)
