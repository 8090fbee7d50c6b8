import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import segments, sets
from ngcore.ops.bits import reinterpret
from ngcore.ops.fourier import fourier
from tests.ngimport.export.agreeing import agree, noise

FLOATS = [0.0, -0.0, 1e-9, -1e-9, 0.1, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 7, -30, np.inf, -np.inf, np.nan]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
UNARY = "negative absolute sign floor ceil rint sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh"
PAIRED = "divide floor_divide mod fmod power maximum minimum atan2 logaddexp not_equal"
ARITHMETIC = "add subtract multiply divide floor_divide mod fmod maximum minimum less"
BITWISE = "bitwise_and bitwise_xor left_shift right_shift"
OF_ONE_VECTOR = "sum prod max min argmax argsort sign absolute negative bitwise_not"


def integers(dtype):
    info = np.iinfo(dtype)
    wanted = [0, 1, 2, 3, 7, 64, -1, -2, -7, info.max, info.max // 3, info.max // 2 + 1, info.min + 1]
    return np.array([n for n in wanted if info.min <= n], dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", [*UNARY.split(), "asinh", "acosh", "atanh", "erf", "is_nan", "is_inf"])
def test_functions_of_special_floats(name, dtype):
    agree(getattr(ops, name), [np.array(FLOATS, dtype)], atol=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", PAIRED.split())
def test_pairs_of_special_floats(name, dtype):
    x = np.array(FLOATS, dtype)
    agree(getattr(ops, name), [x[:, None], x])


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    "name",
    [*ARITHMETIC.split(), *BITWISE.split()],
)
def test_integers_are_exact_to_their_limits(name, dtype):
    x = integers(dtype)
    agree(getattr(ops, name), [x[:, None], x[1:]])


@pytest.mark.parametrize("dtype", INTEGERS[:-1])
@pytest.mark.parametrize("name", OF_ONE_VECTOR.split())
def test_integers_are_reduced_and_ordered_exactly(name, dtype):
    agree(getattr(ops, name), [integers(dtype)])


def test_integer_powers_do_not_round():
    agree(ops.power, [np.array([[-3], [-1], [0], [1], [3]]), np.array([-3, -2, 0, 1, 39])])


@pytest.mark.parametrize(
    ("function", "operator"),
    [
        (ops.relu, "Relu"),
        (lambda x: ops.leaky_relu(x, 0.2), "LeakyRelu"),
        (lambda x: ops.leaky_relu(x, ops.constant(noise(len(FLOATS)), x.dtype)), "PRelu"),
        (lambda x: ops.elu(x, 0.5), "Elu"),
        (ops.selu, "Selu"),
        (ops.softplus, "Softplus"),
        (lambda x: ops.hard_sigmoid(x, 0.2, 0.5), "HardSigmoid"),
        (lambda x: ops.clip(x, 0, 6), "Clip"),
    ],
)
def test_an_activation_is_one_node(function, operator):
    assert agree(function, [np.array(FLOATS, np.float32)]) == {operator: 1}
    agree(function, [np.array(FLOATS)])


@pytest.mark.parametrize("name", ["max", "min", "sum", "mean", "prod"])
def test_reductions_of_nan_and_of_nothing(name):
    x = noise(40, 40)
    x[np.arange(0, 40, 2), np.arange(0, 40, 2)] = np.nan
    agree(lambda x: [getattr(ops, name)(x, axis) for axis in (0, 1, None)], [x], [x[1:2, :3]], atol=1e-4)


@pytest.mark.parametrize("mean", [ops.mean, ops.mean_or_zero])
def test_the_mean_of_nothing_is_the_sources(mean):
    agree(lambda x: mean(x, 0), [noise(2, 3)], [noise(0, 3)])


@pytest.mark.parametrize("nan_wins", ["always", "if_first", "never"])
@pytest.mark.parametrize("find", [ops.argmax, ops.argmin])
def test_the_index_of_an_extreme_among_nan(find, nan_wins):
    agree(lambda x: find(x, nan_wins=nan_wins), [np.float32([[1, np.nan, 3, 0], [np.nan, 2, 3, 1]])])


def test_any_and_all_of_nothing():
    agree(lambda x: [ops.max(x, 1), ops.min(x, 1)], [noise(4, 2) > 0], [np.zeros((4, 0), bool)])


@pytest.mark.parametrize("combine", ["add", "multiply", "logaddexp", "maximum"])
def test_running_totals(combine):
    agree(lambda x: ops.accumulate(x, 1, combine, exclusive=True, reverse=True), [noise(2, 5)], [noise(3, 1)])


@pytest.mark.parametrize(("real", "whole"), [("float16", "int16"), ("float32", "uint32"), ("float64", "int64")])
def test_bits_of_floats(real, whole):
    info = np.finfo(real)
    x = np.array([*FLOATS[:-1], info.max, info.tiny, info.smallest_subnormal], real)
    agree(lambda x, bits: [reinterpret(x, whole), reinterpret(bits, real)], [x, x.view(whole)], atol=0)


@pytest.mark.parametrize("opset", [13, 16, 18])
@pytest.mark.parametrize("combine", ["add", "multiply", "maximum", "minimum"])
def test_scatter_counts_repeated_and_negative_indices(combine, opset):
    feed = [noise(3, 4, 2), np.array([0, -1, 2, 0]), np.array([1, -4, 0, 1]), noise(4, 2)]
    agree(lambda x, i, j, updates: ops.scatter(x, [i, j], updates, combine), feed, opset=opset)


@pytest.mark.parametrize("reduction", ["sum", "mean", "prod", "max", "min"])
def test_segments(reduction):
    feeds = [[noise(5, 2), np.array([3, 0, -1, 3, 0])], [noise(0, 2), np.zeros(0, int)]]
    agree(lambda rows, ids: segments.segment_reduce(rows, ids, reduction, 5, empty=9), *feeds)


def test_strings_are_looked_up_compared_and_gathered():
    def function(words):
        keys = ops.constant(["b", "a", "b"])
        rows = ops.take(words, ops.constant([1, 0]))
        return [sets.lookup(words, keys, ops.constant([1, 2, 3]), -1), words == keys[:1], rows]

    agree(function, [np.array([["a", "c"], ["b", ""]], object)])


def test_no_nan_equals_another():
    agree(lambda x: list(sets.unique(x)), [np.array([2, np.nan, 1, 2, np.inf], np.float32)])


@pytest.mark.parametrize("opset", [13, 17, 20])
@pytest.mark.parametrize("size", [6, 8])
def test_fourier(size, opset):
    agree(lambda x: [fourier(x), fourier(x, inverse=True)], [noise(2, 3, size, 2)], opset=opset)
