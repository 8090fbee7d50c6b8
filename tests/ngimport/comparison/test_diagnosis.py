"""Each diagnosis, where it must be given and where it must not."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ngcore.ir.axes import Role
from ngimport.comparison.diagnosis import Context
from ngimport.comparison.differences import difference

NCHW = (Role.BATCH, Role.CHANNEL, Role.HEIGHT, Role.WIDTH)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def changed(array, where, values):
    array = array.copy()
    array[where] = values
    return array


def framed(array, width=1):
    inside = np.s_[..., width:-width, width:-width]
    return changed(normal(*array.shape, seed=9), inside, array[inside])


def one_hot(index):
    return changed(np.zeros((2, 3, 8, 8), np.float32), index, 1)


def diagnosis(got, want, rtol=None, atol=None, **context):
    found = difference(np.asarray(got, want.dtype), want, rtol, atol, Context(**context))
    assert not found.passed
    return found.diagnosis


def kind(*arguments, **context):
    return getattr(diagnosis(*arguments, **context), "kind", None)


X = normal(2, 3, 8, 8)
# What two engines leave between them even when both are right.
NOISY = X + 2e-7 * normal(*X.shape, seed=1)
CHANNELS = np.float32([0.5, 2, 3]).reshape(3, 1, 1)
ONES = np.ones_like(X)

CAUSES = [
    (NOISY.transpose(0, 1, 3, 2), "permuted", "transposing by [0, 1, 3, 2]"),
    (NOISY.transpose(0, 2, 3, 1), "permuted", "transposing by [0, 3, 1, 2]"),
    (NOISY.transpose(0, 2, 3, 1).reshape(X.shape), "permuted", "read as [2, 8, 8, 3], transposed by [0, 3, 1, 2]"),
    (NOISY.reshape(2, -1), "reshaped", "only the shape differs"),
    (NOISY[:, ::-1], "reversed", "reversed channels"),
    (NOISY[..., ::-1, ::-1], "reversed", "are reversed"),
    (np.roll(NOISY, 1, 3), "shifted", "one later along axis 3"),
    (np.pad(NOISY, [(0, 0), (0, 0), (0, 1), (0, 1)])[..., 1:, 1:], "shifted", "and one earlier along axis 3"),
    (framed(NOISY), "border", "the outer element of axis 2"),
    (framed(NOISY, 2), "border", "the outer 2 elements"),
    (
        NOISY[..., 1:-2],
        "border",
        "the expected tensor has extra elements at the border (1 before and 2 after on axis 3",
    ),
    (NOISY * 255, "factor", "255 times"),
    (NOISY / 255, "factor", "(1/255) times"),
    (NOISY * 1.001, "factor", "1.001 times"),
    (-NOISY, "factor", "-1 times"),
    (NOISY - 0.5, "offset", "minus 0.5"),
    (NOISY + 1000, "offset", "plus 1000"),
    (NOISY * 2 - 1, "affine", "2 times the expected ones minus 1"),
    (NOISY * CHANNELS, "per_channel", "constant factor of its own"),
    (NOISY * CHANNELS + CHANNELS, "per_channel", "constant factor and offset of its own"),
    (changed(NOISY, np.s_[:, 1], X[:, 1] + 0.1), "per_channel", "index 1 of axis 1"),
    (changed(NOISY, np.s_[:, 0], normal(2, 8, 8, seed=2)), "confined", "only at index 0 of axis 1"),
    (changed(NOISY, np.s_[1, 2, 3:, 4], np.nan), "non_finite", "5 of 384 places: the first is at [1, 2, 3, 4]"),
    (changed(NOISY, np.s_[0, 0, 0, 1], -np.inf), "non_finite", "ngimport has -infinity"),
    (X.astype(ml_dtypes.bfloat16), "rounding", "rounded to bfloat16"),
]


@pytest.mark.parametrize("roles", [NCHW, ()], ids=["roles", "plain"])
@pytest.mark.parametrize(("got", "cause", "words"), CAUSES, ids=[words for *_, words in CAUSES])
def test_a_cause_is_named(got, cause, words, roles):
    found = diagnosis(got, X, roles=roles)
    assert found.kind == cause
    assert words in found.message


@pytest.mark.parametrize(
    ("got", "cause"),
    [pytest.param(got, cause, id=words) for got, cause, words in CAUSES if cause not in ("non_finite", "confined")],
)
def test_a_cause_is_not_named_if_one_value_contradicts_it(got, cause):
    middle = tuple(length // 2 for length in got.shape)
    assert kind(changed(got.astype(np.float32), middle, got[middle] + 7), X, roles=NCHW) != cause


RAMP = np.arange(-4, 5, dtype=np.float32)
SYMMETRIC = normal(8, 8) + normal(8, 8).T
RIM = framed(np.zeros_like(X))
NO_CAUSE = {
    "unrelated": (normal(*X.shape, seed=2), X),
    "unrelated, in a permuted shape": (normal(2, 8, 8, 3, seed=2), X),
    "unrelated, and smaller": (normal(2, 3, 6, 6, seed=2), X),
    "constants, for which a factor is also an offset": (2 * ONES, ONES),
    "constants under noise": (2 * ONES + NOISY - X, ONES + (NOISY - X)[::-1]),
    "constants in a permuted shape": (ONES.transpose(0, 2, 3, 1), ONES),
    "constants in a smaller shape": (ONES[..., 1:], ONES),
    "zeros, which are any tensor times 0": (0 * X, X),
    "a constant, which is any tensor times 0 plus an offset": (ONES, X),
    "expected zeros": (X, 0 * X),
    "a scalar": (2, np.array(1, np.float32)),
    "two values that trade places": ([2, 1], np.float32([1, 2])),
    "two values, doubled": ([2, 4], np.float32([1, 2])),
    "three values, reversed": ([[3, 2, 1]], np.float32([[1, 2, 3]])),
    "a 2 by 2 transpose": ([[1, 3], [2, 4]], np.float32([[1, 2], [3, 4]])),
    "a lone value that moves one cell": (one_hot((0, 1, 4, 5)), one_hot((0, 1, 4, 4))),
    "a lone value in the opposite channel": (one_hot((0, 0, 4, 4)), one_hot((0, 2, 4, 4))),
    "a lone value, doubled": (2 * one_hot((0, 1, 4, 4)), one_hot((0, 1, 4, 4))),
    "a lone value in a permuted shape": (one_hot((0, 1, 4, 4)).transpose(0, 2, 3, 1), one_hot((0, 1, 4, 4))),
    "one wrong value, on the border by chance": (changed(X, (0, 0, 0, 3), 9), X),
    "a border around nothing": (RIM * normal(*X.shape, seed=3), RIM),
    "the only channel that is not zero": (X * np.float32([0, 1, 0])[:, None, None], X**2 * (CHANNELS == 2)),
    "a ramp, whose reverse is its negative": (-RAMP, RAMP),
    "a symmetric matrix, for which two transposes fit": (
        np.stack([SYMMETRIC * k for k in (1, 2, 5)], -1),
        np.stack([SYMMETRIC * k for k in (1, 2, 5)]),
    ),
    "an empty tensor": (np.zeros((0, 3)), np.zeros((3, 0), np.float32)),
    "nothing against something": (np.zeros((0, 4)), normal(3, 4)),
}


@pytest.mark.parametrize("roles", [NCHW, ()], ids=["roles", "plain"])
@pytest.mark.parametrize("case", NO_CAUSE)
def test_no_guess_is_offered(case, roles):
    assert diagnosis(*NO_CAUSE[case], roles=roles) is None


def test_one_edge_is_a_border_only_on_an_axis_known_to_be_spatial():
    got = changed(X, np.s_[..., -1, :], normal(2, 3, 8, seed=4))
    assert (kind(got, X, roles=NCHW), kind(got, X)) == ("border", "confined")


def test_a_border_is_found_in_channels_last_data():
    found = diagnosis(framed(X).transpose(0, 2, 3, 1), X.transpose(0, 2, 3, 1))
    assert "axis 1 and axis 2" in found.message


def test_the_border_of_one_channel_is_not_blamed_on_padding():
    assert kind(changed(X, np.s_[:, 1], framed(X)[:, 1]), X, roles=NCHW) == "confined"


def test_errors_in_every_channel_are_not_confined():
    assert kind(changed(changed(X, np.s_[:, 0], 0), np.s_[:, 1:, 3, 3], 9), X) is None


def test_only_the_channel_axis_is_called_channels():
    assert "channel" not in diagnosis(X[..., ::-1], X, roles=NCHW).message


def test_a_feature_map_flattened_in_the_other_order():
    got, want = X.reshape(2, -1), X.transpose(0, 2, 3, 1).reshape(2, -1)
    assert (kind(got, want, operands=[X]), kind(got, want)) == ("permuted", None)


def test_labels_counted_from_one():
    labels = np.array([3, 0, 7, 7, 2])
    assert diagnosis(labels + 1, labels).message.endswith("plus 1")


def test_integers_too_large_for_float64_get_no_guess():
    ids = 2**60 + 2**20 * np.arange(9)
    assert kind(ids + np.arange(9) % 3, ids) is None


def test_a_mask_that_both_sides_share_hides_no_cause():
    masked = changed(X, np.s_[..., 0], -np.inf)
    assert kind(masked * 2, masked) == "factor"
    assert kind(masked.transpose(0, 1, 3, 2), masked) == "permuted"
    assert kind(changed(masked, (0, 0, 3, 3), 9), masked) is None


def test_a_random_operator_is_blamed_only_if_there_is_one():
    assert "'dropout'" in diagnosis(normal(9, seed=1), normal(9), random="dropout").message
    assert kind(normal(9, seed=1), normal(9)) is None
    assert kind(NOISY, X, 0, 0, random="dropout") == "rounding"
    assert kind(framed(X), X, random="dropout") == "border"
    assert kind(normal(8, seed=1), normal(9), random="dropout") is None


SCORES = np.float32([[1, 5, 5, 0], [7, 2, 2, 3], [4, 4.000001, 0, 1]])


@pytest.mark.parametrize(
    ("got", "want", "cause"),
    [
        ([1, 0, 0], [2, 0, 1], "tie"),
        ([[1], [0], [1]], [[2], [0], [1]], "tie"),
        ([[1, 2], [0, 3], [1, 0]], [[2, 1], [0, 3], [1, 0]], "tie"),
        ([3, 1, 2], [3, 2, 2], "tie"),  # argmin
        ([1, 3, 1], [2, 0, 1], None),  # one of the two is no tie
        ([[1, 1], [0, 3], [1, 0]], [[2, 1], [0, 3], [1, 0]], None),  # an index twice
        ([[2, 1], [0, 1], [1, 0]], [[2, 1], [0, 2], [1, 0]], None),  # equal, but not among the largest
        ([9, 0, 1], [2, 0, 1], None),
        ([-2, 0, 1], [2, 0, 1], None),
    ],
)
def test_ties(got, want, cause):
    assert kind(got, np.array(want), operands=[np.array(["k"]), SCORES]) == cause


def test_a_tie_in_a_single_vector():
    assert kind(1, np.array(2), operands=[SCORES[0]]) == "tie"
    assert kind(1, np.array(2)) is None


def test_sums_in_another_order_are_rounding_noise():
    terms = normal(500, 2000)
    assert kind(terms.cumsum(1)[:, -1], terms[:, ::-1].cumsum(1)[:, -1], 0, 0) == "rounding"


def test_one_unit_in_the_last_place_is_rounding_however_few_the_values():
    want = np.float32([0.3, 7])
    assert kind(np.nextafter(want, 9), want, 0, 0) == "rounding"


def test_float64_with_the_accuracy_of_float32():
    want = X.astype(np.float64) / 3
    assert "float32's accuracy" in diagnosis(NOISY.astype(np.float64) / 3, want).message
    assert "float32" not in diagnosis(want + 1e-15 * normal(*X.shape, seed=1), want, 0, 0).message


@pytest.mark.parametrize(
    "got",
    [
        X + 1e-3 * normal(*X.shape, seed=1),
        X + 5e-6 * np.abs(normal(*X.shape, seed=1)),
        X * (1 + 5e-6 * np.abs(normal(*X.shape, seed=1))),
        changed(X, (0, 0, 3, 3), X[0, 0, 3, 3] + 1e-5),
    ],
    ids=["too large", "all upward", "all outward", "in one place"],
)
def test_small_errors_that_are_not_rounding_noise(got):
    assert kind(got, X, 0, 0) != "rounding"


VALUES = st.sampled_from([0, 0, 1, -1, 2, 2.0**-100, 2.0**127, np.inf, np.nan])
TENSORS = arrays(np.float32, array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4), elements=VALUES)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data(), TENSORS, TENSORS)
def test_any_two_tensors_get_a_verdict(data, want, other):
    got = data.draw(arrays(np.float32, want.shape, elements=VALUES))
    context = Context(NCHW[: want.ndim], [other, got])
    same = np.allclose(got, want, 0, 0, equal_nan=True) and not (want.size and np.isnan(want).all())
    assert difference(got, want, 0, 0, context).passed == same
    assert other.shape == want.shape or not difference(other, want, context=context).passed
