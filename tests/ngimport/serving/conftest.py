import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.ngimport.test_bundled_models import MODELS as FILES

MODELS = Path(__file__).parents[3] / "models"


@pytest.fixture(params=FILES)
def digits(request, tmp_path):
    """A copy of a bundled classifier, 16 images, and the probabilities that its own framework gave for them."""
    folder = Path(request.param).parent
    shutil.copytree(MODELS / folder, tmp_path / folder)
    (images,) = np.load(MODELS / folder / "samples.npz").values()
    recording = np.load(MODELS / folder / "recording.npz")
    (probabilities,) = (recording[key] for key in recording if key.startswith("output/"))
    return tmp_path / request.param, images, probabilities
