import shutil
from pathlib import Path

import numpy as np
import pytest

MODELS = Path(__file__).parents[3] / "models"
FILES = ["onnx/digits.onnx", "tensorflow/digits", "caffe2/predict_net.pb", "cntk/digits.model"]


@pytest.fixture(params=FILES)
def digits(request, tmp_path):
    """A copy of a bundled classifier, 16 images, and the probabilities that its own framework gave for them."""
    folder = Path(request.param).parent
    shutil.copytree(MODELS / folder, tmp_path / folder)
    (images,) = np.load(MODELS / folder / "samples.npz").values()
    return tmp_path / request.param, images, np.load(MODELS / folder / "recording.npz")["output/probabilities"]
