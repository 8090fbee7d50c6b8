import numpy as np
import pytest
from PIL import Image

import ngimport
from tests.frontends.caffe.builders import blob, inputs, layer, load, old_blob, write

# Blue, green and red planes.
MEAN = np.arange(48, dtype=np.float32).reshape(3, 4, 4)


def fed(folder, side, data, **options):
    Image.new("RGB", (side, side), (200, 150, 100)).save(folder / "picture.png")
    model = load(folder, inputs(x=[1, 3, side, side]) + layer("y", "ReLU", "x"))
    options |= {"layout": "NCHW", "mean": write(folder, "mean.binaryproto", data)}
    return ngimport.read_feeds(model, folder / "picture.png", **options)["x"][0]


@pytest.mark.parametrize(
    ("side", "subtracted"), [(4, MEAN), (2, MEAN[:, 1:3, 1:3]), (5, np.reshape([7.5, 23.5, 39.5], (3, 1, 1)))]
)
def test_it_is_subtracted_whole_or_by_its_centre_or_as_a_colour(tmp_path, side, subtracted):
    expected = np.broadcast_to(np.reshape([100, 150, 200], (3, 1, 1)) - subtracted, (3, side, side))
    np.testing.assert_array_equal(fed(tmp_path, side, old_blob(MEAN)), expected)
    np.testing.assert_array_equal(fed(tmp_path, side, blob(MEAN), channel_order="rgb"), expected[::-1])


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"104,117,123", "not a Caffe mean file"), (blob([1, 2, 3]), r"shape \[3\]"), (blob(MEAN[:1]), "with 1 channels")],
    ids=["text", "vector", "grey"],
)
def test_refusal(tmp_path, data, message):
    with pytest.raises(ngimport.Error, match=message):
        fed(tmp_path, 4, data)


def test_a_job_reads_it_and_may_not_overwrite_it(tmp_path):
    expected = fed(tmp_path, 2, blob(MEAN))
    model, pictures = ngimport.load(tmp_path / "deploy.prototxt"), [tmp_path / "picture.png"] * 2
    mean = write(tmp_path, "mean.npz", blob(MEAN))
    np.testing.assert_array_equal(model.run_batches(pictures, mean=mean)["y"], [expected] * 2)
    with pytest.raises(ngimport.Error, match="would overwrite"):
        model.run_batches(pictures, mean, mean=mean)
