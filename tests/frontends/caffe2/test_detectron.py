"""Detectron's pickled weights."""

import os
import pickle
from collections import OrderedDict

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe2.builders import net, op, ramp, write

PREDICT = net(op("FC", "gpu_0/data gpu_0/fc_w gpu_0/fc_b", "gpu_0/y"), outputs="gpu_0/y")
BLOBS = {"fc_w": np.asfortranarray(ramp(2, 3)), "fc_b": np.array([1, -1], ">f4"), "fc_w_momentum": ramp(2, 3)}
X = ramp(1, 3)


def beside(folder, pickled):
    write(folder, "model_final.pkl", pickled)
    return write(folder, "net.pb", PREDICT)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("top", [{"cfg": "MODEL: {}", "blobs": BLOBS}, BLOBS, OrderedDict(BLOBS)])
def test_the_weights_are_found_beside_the_net(tmp_path, top, protocol):
    model = ngimport.load(beside(tmp_path, pickle.dumps(top, protocol)))
    np.testing.assert_allclose(model(X), X @ BLOBS["fc_w"].T + [1, -1], rtol=1e-6)


def test_nothing_in_the_pickle_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    ngimport.load(beside(tmp_path, pickle.dumps({"blobs": BLOBS, "cfg": Trap()})))(X)
    assert not (tmp_path / "sprung").exists()


def test_every_truncation_and_changed_byte_is_an_error_or_a_model(tmp_path):
    whole, refused = pickle.dumps({"blobs": BLOBS}, 2), 0
    for at in range(1, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 21]) + whole[at + 1 :]):
            try:
                ngimport.load(beside(tmp_path, damaged), weights=tmp_path / "model_final.pkl")
            except ngimport.Error:
                refused += 1
    assert refused >= len(whole) // 3


def test_caffe2_gives_the_same(tmp_path, framework_python):
    native = {name: array.astype("f") for name, array in BLOBS.items()}
    assert ngimport.compare(
        beside(tmp_path, pickle.dumps({"blobs": native}, 2)), {"gpu_0/data": X}, python=framework_python("caffe2")
    ).passed
