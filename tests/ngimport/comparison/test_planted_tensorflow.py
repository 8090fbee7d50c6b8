"""Seeded networks with loops and branches, in three formats, against what TensorFlow 1 and 2 recorded of them."""

import json
import subprocess
from pathlib import Path

import pytest

from frontends.registry import FRONTENDS
from tests.planting import Planted, check_against


@pytest.mark.parametrize("environment", ["tensorflow", "tensorflow1"])
def test_the_faulty_layer_is_the_only_culprit(environment, framework_python, tmp_path):
    script = Path(__file__).with_name("plant_in_tensorflow.py")
    subprocess.run(
        [framework_python(environment), script, FRONTENDS["tensorflow"].reference.recorder, tmp_path], check=True
    )
    cases = json.loads((tmp_path / "cases.json").read_text())
    assert len(cases) >= 10
    for case in cases:
        planted = Planted(case["good"], case["bad"], case["culprit"], options={"outputs": ["scores"]})
        report = check_against(planted, case["recording"])
        assert [layer.name for layer in report.layers if layer.skipped] == []
