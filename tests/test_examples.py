"""The examples of training and of explaining an imported model."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda name: runpy.run_path(str(EXAMPLES / name))


@pytest.mark.parametrize("name", ["digits_mlp.py", "digits_cnn.py", "finetune_cntk.py"])
def test_training_reaches_97_percent_on_held_out_digits(name, run, capsys):
    run(name)
    assert float(capsys.readouterr().out.split()[-1].removesuffix("%")) >= 97


def test_saliency(run):
    found = run("saliency.py")
    assert found["digits"].tolist() == runpy.run_path(str(EXAMPLES / "digits.py"))["test_labels"][:10].tolist()
    # The picture's second row is red for a positive slope, and blue for a negative one.
    picture = np.asarray(Image.open("saliency.png"), int)
    first_tile = picture[:: found["ZOOM"], :: found["ZOOM"]][11:19, 1:9]
    np.testing.assert_allclose((first_tile[..., 0] - first_tile[..., 2]) / 255, found["slopes"][0, ..., 0], atol=0.01)
