"""Turning Winograd's convolution off, and saying whether it was on."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import ngimport
from ngimport.support.shell import shell_line


@pytest.fixture
def wide_layer(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        net (float[1, 64, 24, 24] x) => (float[1, 64, 24, 24] y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }
    """)
    weights = np.random.default_rng(0).standard_normal((64, 64, 3, 3), np.float32) / 24
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "wide.onnx")
    return tmp_path / "wide.onnx"


@pytest.mark.parametrize("winograd", [True, False])
def test_only_direct_sums_give_equal_windows_equal_bits(wide_layer, winograd):
    y = ngimport.load(wide_layer, winograd=winograd)(np.ones((1, 64, 24, 24), np.float32))
    assert (y[:, :, 1:-1, 1:-1] != y[:, :, 1:2, 1:2]).any() == winograd


@pytest.mark.parametrize(("flags", "stated"), [([], "winograd on"), (["--no-winograd"], "winograd off")])
def test_a_report_states_the_choice_and_a_command_that_repeats_it(wide_layer, flags, stated):
    words = ["compare", str(wide_layer), *flags]
    printed = subprocess.run([sys.executable, "-m", "ngimport", *words], capture_output=True, text=True, check=True)
    assert stated in printed.stdout
    assert f"ngimport {shell_line(words)}\n" in printed.stdout
