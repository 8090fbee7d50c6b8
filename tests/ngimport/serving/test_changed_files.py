"""A model's files are saved again while it is loaded."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import ngimport
from ngcore.support import mapped_files as mapping
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.cntk.files import Network
from tests.frontends.tensorflow import builders as tf
from tests.frontends.tensorflow.test_lists import with_vocabulary
from tests.ngimport.serving import models
from tests.platforms import posix_only

# Large enough to be mapped.
may_change_mapped_files = posix_only("Windows does not let a mapped file change")
SIDE = 600
X = np.ones((1, SIDE), np.float32)


def onnx_file(folder, w):
    return models.write(folder, f"(float[N, {SIDE}] x) => (float[] y) {{ y = MatMul(x, w) }}", w=w)


def onnx_with_external_data(folder, w):
    path = onnx_file(folder, w)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin")
    return path


def saved_model(folder, w):
    graph = tf.placeholder("x") + tf.variable("w", w.shape) + tf.node("y", "MatMul", "x", "w") + tf.saver({"w": "w"})
    return tf.write_saved_model(folder, tf.meta_graph(graph, tf.signature("s", {"x": "x"}, {"y": "y"})), w=w)


def caffe2_nets(folder, w):
    caffe2.write(folder, "init_net.pb", caffe2.net(caffe2.fill("w", w)))
    return caffe2.write(folder, "predict_net.pb", caffe2.net(caffe2.op("MatMul", "x w", "y"), outputs="y"))


def minidb(folder, w):
    predictor = caffe2.predictor_record(caffe2.net(caffe2.op("MatMul", "x w", "y")), "x", "y", "w")
    return caffe2.write(folder, "model", predictor + caffe2.tensor_record("w", w.shape, 1, caffe2.packed_floats(w)))


def large_cntk(folder, w):
    net = Network(folder / "model")
    return net.save_large(net.op("Times", net.constant(w, "w"), net.input([SIDE], "x"), name="y"))


@pytest.fixture
def trained(tmp_path):
    """Saves a product with weights that are all `value`, over the same files each time, and in place."""

    def save(write, value):
        (fresh := tmp_path / f"fresh {value}").mkdir()
        path = write(fresh, np.full((SIDE, SIDE), value, np.float32))
        shutil.copytree(fresh, tmp_path / "model", dirs_exist_ok=True)
        return tmp_path / "model" / path.relative_to(fresh)

    return save


@pytest.mark.parametrize("write", [onnx_file, onnx_with_external_data, saved_model, caffe2_nets, minidb, large_cntk])
def test_a_loaded_model_keeps_its_results(trained, write, backend):
    path = trained(write, 1)
    used, idle = ngimport.load(path, backend=backend), ngimport.load(path, backend=backend)
    used(X)
    trained(write, 2)
    for model in (used, idle):
        assert {*model(X).flat, *model(np.tile(X, (3, 1))).flat} == {SIDE}
        assert set(model.weights["w"].flat) == {1}
    assert set(ngimport.load(path)(X).flat) == {2 * SIDE}


def test_also_weights_that_its_outputs_did_not_need(trained):
    model = ngimport.load(trained(onnx_with_external_data, 1), outputs=["x"])
    trained(onnx_with_external_data, 2)
    assert set(model.run({"x": X}, ["y"])["y"].flat) == {SIDE}


def test_also_a_vocabulary_that_it_has_not_used_yet(tmp_path):
    tf.write(tmp_path / "assets/words.txt", "a,1")
    model = ngimport.load(with_vocabulary(tmp_path, "words.txt"), outputs=["words"])
    tf.write(tmp_path / "assets/words.txt", "a,2")
    assert model.run({"words": ["a"]}, ["y"])["y"].tolist() == [1]


def test_also_where_no_copy_can_be_written(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "nowhere"))
    model = ngimport.load(trained(onnx_file, 1))
    trained(onnx_file, 2)
    assert set(model(X).flat) == {SIDE}


def test_models_share_the_copy_of_a_file_until_it_changes(trained, monkeypatch):
    monkeypatch.setattr(mapping, "_TICK_SECONDS", -1)
    path = trained(onnx_file, 1)
    first, second = ngimport.load(path), ngimport.load(path)
    assert np.shares_memory(first.weights["w"], second.weights["w"])
    assert set(ngimport.load(trained(onnx_file, 2))(X).flat) == {2 * SIDE}


@pytest.mark.parametrize("write", [onnx_with_external_data, saved_model, minidb, large_cntk])
@may_change_mapped_files
def test_weights_too_large_to_copy_give_an_error_or_the_old_result(trained, tmp_path, monkeypatch, write, backend):
    monkeypatch.setattr(mapping, "SNAPSHOT_BYTES", 0)
    path = trained(write, 1)
    used, idle = ngimport.load(path, backend=backend), ngimport.load(path, backend=backend)
    used(X)
    weights = used.weights["w"]
    trained(write, 2)
    assert set(weights.flat) == {1}
    uses = [lambda: idle(X), lambda: idle.weights["w"]]
    if write is minidb:  # whose weights are decoded into memory when they are first used
        assert set(used(X).flat) == {SIDE}
    else:
        uses += [lambda: used(X), lambda: used.gradients({"x": X})]
    if write in (onnx_with_external_data, large_cntk):
        uses += [lambda: used.export_onnx(tmp_path / "out.onnx")]
    for use in uses:
        with pytest.raises(ngimport.Error, match="has changed since it was opened"):
            use()


@may_change_mapped_files
def test_renaming_a_file_over_such_weights_is_safe(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "SNAPSHOT_BYTES", 0)
    model = ngimport.load(trained(onnx_with_external_data, 1))
    (tmp_path / "new").write_bytes(b"shorter")
    (tmp_path / "new").replace(tmp_path / "model/w.bin")
    assert set(model(X).flat) == {SIDE}


CUT_SHORT = f"""
import sys, numpy, ngcore.support.mapped_files, ngimport
ngcore.support.mapped_files.SNAPSHOT_BYTES = int(sys.argv[1])
model = ngimport.load(sys.argv[2])
open(sys.argv[3], "w").close()
try:
    print(model(numpy.ones((1, {SIDE}))).max())
except ngimport.Error as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("most_copied", "printed"), [(2**31, f"{SIDE}.0"), pytest.param(0, "has changed", marks=may_change_mapped_files)]
)
def test_a_file_that_is_cut_short_does_not_kill_the_process(trained, most_copied, printed):
    path = trained(onnx_with_external_data, 1)
    command = [sys.executable, "-c", CUT_SHORT, str(most_copied), path, path.with_name("w.bin")]
    assert printed in subprocess.check_output(command, text=True)
