import shutil

import numpy as np
import pytest

from models.demo import MODELS


@pytest.fixture(params=MODELS)
def digits(request, tmp_path):
    """A copy of a bundled classifier, 16 images, and the probabilities that its own framework gave for them."""
    model = MODELS[request.param]
    folder = shutil.copytree(model.parent, tmp_path / request.param)
    (images,) = np.load(folder / "samples.npz").values()
    recording = np.load(folder / "recording.npz")
    (probabilities,) = (recording[key] for key in recording if key.startswith("output/"))
    return folder / model.name, images, probabilities
