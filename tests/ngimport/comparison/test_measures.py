"""Tolerances, and what is measured of a difference."""

import math

import ml_dtypes
import numpy as np
import pytest

from ngcore.ir.axes import Role
from ngimport import Error
from ngimport.comparison.diagnosis import Context
from ngimport.comparison.differences import difference, differences, over_trials, worst
from ngimport.comparison.rendering import wording
from ngimport.comparison.rendering.figures import shading
from ngimport.comparison.tolerances import SINGLE, check_tolerances, parse_setting

f32 = np.float32


@pytest.mark.parametrize(
    ("dtype", "within", "beyond"),
    [
        (np.float64, 1e-8, 1e-6),
        (np.complex128, 1e-8, 1e-6),
        (np.float32, 1e-5, 1e-3),
        (np.float16, 2e-3, 2e-2),
        (ml_dtypes.bfloat16, 2e-2, 1e-1),
    ],
)
def test_the_tolerance_follows_the_dtype(dtype, within, beyond):
    want = np.array([0.9, 0.7])
    assert difference((want + within).astype(dtype), want.astype(dtype)).passed
    assert not difference((want + beyond).astype(dtype), want.astype(dtype)).passed


def test_float64_that_came_from_float32_is_held_to_float32():
    got, want = f32([0.9, 0.700001]).astype(float), f32([0.9, 0.7]).astype(float)
    assert difference(got, want).passed
    assert not difference(got / 3, want / 3).passed
    assert difference(got / 3, want / 3, context=Context(precision=SINGLE)).passed


@pytest.mark.parametrize(
    ("atol", "passing"),
    [(None, []), (1, ["a", "b", "c[0]"]), ({"a": 1}, ["a"]), ({"c": 1}, ["c[0]"]), ({"*": 1, "a": 0}, ["b", "c[0]"])],
)
def test_tolerances_by_output(atol, passing):
    got, want = (dict.fromkeys(["a", "b", "c[0]"], f32([x])) for x in (1.5, 1))
    assert [name for name, found in differences(got, want, None, atol).items() if found.passed] == passing


def test_settings_from_a_command_line():
    assert parse_setting("rtol", None) is None
    assert parse_setting("rtol", ["1e-3"]) == 1e-3
    assert parse_setting("rtol", ["a=b:0=2", "1"]) == {"a=b:0": 2, "*": 1}
    with pytest.raises(Error, match="--rtol takes a number or NAME=NUMBER, not 'scores'"):
        parse_setting("rtol", ["scores"])


@pytest.mark.parametrize(
    ("rtol", "message"),
    [({"scores": -1}, "must be finite"), ("0.1", "must be finite"), ({"score": 1}, "did you mean 'scores'")],
)
def test_bad_settings(rtol, message):
    with pytest.raises(Error, match=message):
        check_tolerances(rtol, None, ["scores"])


def test_the_least_tolerances():
    found = difference(f32([2.5, 11]), f32([2, 10]), rtol=0.05, atol=0.25)
    assert (found.least_atol, found.least_rtol) == pytest.approx((1 - 0.5, (0.5 - 0.25) / 2))
    assert found.tolerance_used == pytest.approx(0.5 / 0.35)


@pytest.mark.parametrize("seed", range(5))
def test_the_least_tolerance_passes_as_printed_and_a_little_less_does_not(seed):
    got, want = np.random.default_rng(seed).standard_normal((2, 50)).astype(f32)
    for flag in dict(wording.measures(difference(got, want)))["smallest that passes"].split(" or "):
        option, number = flag.removeprefix("--").split()
        assert difference(got, want, **{option: float(number)}).passed
        assert not difference(got, want, **{option: 0.98 * float(number)}).passed


def test_where_no_tolerance_helps():
    assert difference(f32([1]), f32([0])).least_rtol == math.inf
    assert difference(f32([np.nan]), f32([0])).least_atol == math.inf
    assert difference(np.array([1]), np.array([0])).least_atol is None


@pytest.mark.parametrize(
    ("got", "want", "cosine"),
    [
        ([3, 4], [4, 3], 24 / 25),
        ([3, 4, -np.inf], [4, 3, -np.inf], 24 / 25),
        ([1, 2], [-2, -4], -1),
        ([0, 0], [1, 2], None),
        ([np.nan, 1], [1, 1], None),
        ([5], [1], None),
    ],
)
def test_cosine_similarity(got, want, cosine):
    assert difference(f32(got), f32(want)).cosine_similarity == pytest.approx(cosine)


def test_top1_agreement_is_for_class_scores():
    got, want = f32([[1, 0], [0, 1], [3, 2], [np.nan, 0]]), f32([[2, 1], [1, 0], [1, 0], [1, 0]])

    def agreement(*shape):
        return difference(got.reshape(shape), want.reshape(shape)).top1_agreement

    assert agreement(4, 2) == agreement(4, 2, 1, 1) == 0.5
    assert agreement(8) is agreement(8, 1) is agreement(1, 2, 2, 2) is None
    assert difference(got[0], want[0], context=Context((Role.CHANNEL,))).top1_agreement == 1


def test_nan_on_both_sides_is_no_match():
    blank = difference(f32([np.nan] * 2), f32([np.nan] * 2))
    assert "NaN on both sides" in blank.problem
    exact = difference(f32([1]), f32([1]))
    assert worst([blank, exact]) is exact
    assert not over_trials([exact, blank]).passed


def test_trials_give_the_worst_of_each_measure():
    pairs = [([[1, 2]], [[1, 2]]), ([[104, 0]], [[100, 0]]), ([[1, 0.5]], [[0.25, 0.5]])]
    found = over_trials([difference(f32(got), f32(want)) for got, want in pairs])
    assert (found.max_absolute_error, found.max_relative_error, found.top1_agreement) == (4, 3, 2 / 3)
    assert found.problem == "1 of 2 values differ (2 of 3 trials fail)"


def test_the_pictures_show_how_large_the_errors_are_and_where():
    want = np.zeros((1, 3, 64, 4), f32)
    got = want.copy()
    got[0, 2, 63, 1], got[0, 0, :2, 0], got[0, 1, 9, 3] = 0.5, 2e-6, np.nan
    sketch = difference(got, want)._sketch
    counts = {each.label: (each.within, each.beyond) for each in sketch.histogram if each.within or each.beyond}
    assert counts == {"0": (764, 0), "1e-6": (2, 0), "1e-1": (0, 1), "NaN/inf": (0, 1)}
    [plane] = sketch.heat_maps
    assert plane.lengths == (64, 4)
    # Each is the mean of three.
    assert (plane.cells[63], plane.cells[9][3]) == ((0, 0.5 / 3, 0, 0), math.inf)


IMAGES = Context(roles=(Role.BATCH, Role.CHANNEL, Role.HEIGHT, Role.WIDTH))


@pytest.mark.parametrize("fault", [np.add, lambda x, by: x * (1 + by)])
@pytest.mark.parametrize("axis", range(4))
def test_a_heat_map_runs_along_the_axis_on_which_the_error_varies(axis, fault):
    want = np.random.default_rng(0).normal(size=(20, 6, 8, 9)).astype(f32)
    length = want.shape[axis]
    by = np.roll(np.linspace(0.1, 0.2, length, dtype=f32), 3)
    by[2] = 0.3
    sketch = difference(fault(want, by.reshape(-1, *[1] * (3 - axis))), want, context=IMAGES)._sketch
    assert (sketch.variation.axis[:6], sketch.variation.peak) == (f"axis {axis}", 2)
    first = sketch.heat_maps[0]
    assert sketch.variation.axis in first.axes
    assert len(shading(first, is_even=False).paths) > 4


@pytest.mark.parametrize("noise", [0, 0.1])
def test_an_even_error_is_not_said_to_vary(noise):
    want, error = np.random.default_rng(0).normal(size=(2, 2, 6, 8, 9)).astype(f32)
    sketch = difference(want + f32(0.01) + f32(noise) * error, want, context=IMAGES)._sketch
    assert (sketch.variation, [each.lengths for each in sketch.heat_maps]) == (None, [(8, 9)])
