"""Caffe2 runs every operator of a net, so a check counts whether or not anything reads it."""

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe2.builders import fill, load, net, op
from tests.frontends.caffe2.test_control import branch, counted, scaled

BELOW_TEN = [op("LT", "x ten", "ok"), op("Assert", "ok", "", error_msg="too {high}")]
TEN = net(fill("ten", [10]))


@pytest.mark.parametrize("check", [op("NanCheck", "x", "x"), op("NanCheck", "x", "idle"), op("EnforceFinite", "x", "")])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_values_that_are_not_finite(tmp_path, backend, check, bad):
    model = load(tmp_path, net(check, scaled("x", "y", 2), outputs="y"), backend=backend)
    assert model([1.0]).tolist() == [2]
    with pytest.raises(ngimport.Error, match=r"\((NanCheck|EnforceFinite)\): its input has NaN or infinite values"):
        model([1, bad])


def test_an_assertion_after_the_outputs_counts_unless_only_the_first_part_is_fetched(tmp_path):
    model = load(tmp_path, net(scaled("x", "h", 2), scaled("h", "y", 2), *BELOW_TEN, outputs="y"), TEN)
    with pytest.raises(ngimport.Error, match=r"assertion failed: too \{high\}"):
        model([11.0])
    assert model.run({"x": [11.0]}, ["h"])["h"] == 22


@pytest.mark.parametrize("checks", [BELOW_TEN, [op("ThrowException", "", "", message="too {high}")]])
def test_a_check_in_a_branch(tmp_path, checks):
    model = load(tmp_path, net(branch(checks), scaled("x", "y", 2), outputs="y"), TEN)
    assert model.run({"x": [11.0], "flag": False})["y"] == 22
    with pytest.raises(ngimport.Error, match=r"too \{high\}"):
        model.run({"x": [11.0], "flag": True})


def test_a_check_in_a_loop(tmp_path):
    model = load(tmp_path, net(*counted(*BELOW_TEN, scaled("x", "x", 2)), outputs="x"), TEN)
    assert model.run({"x": [1.0], "n": 4})["x"] == 16
    with pytest.raises(ngimport.Error, match=r"too \{high\}"):
        model.run({"x": [1.0], "n": 5})
