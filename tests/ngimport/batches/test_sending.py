"""What a driver sends to a worker and takes back, with one worker in this process in place of Ray."""

import os
import pickle
import sys

import numpy as np
import onnx
import pytest

import ngimport
from ngimport.batches import running
from ngimport.batches.on_ray import outcomes, remote_worker
from ngimport.batches.on_ray.versions import installed_version
from tests.untrusted.test_confinement import MODELS, X, caffe2_model


class Transport:
    """It keeps what is sent, and calls the test's hooks before the worker loads and before each task."""

    def __init__(self):
        self.setup, self.before_loading, self.before_task = [], lambda: None, lambda: None

    def __call__(self, address, staffing, setup, tasks):
        self.setup, worker = list(setup), remote_worker.RemoteWorker()
        self.before_loading()
        yield worker.load(iter(self.setup))
        for task in tasks:
            self.before_task()
            yield worker.run(task.data)

    def files(self):
        return sorted(os.path.basename(pickle.loads(piece).name) for piece in self.setup[1:])


@pytest.fixture(autouse=True)
def transport(monkeypatch):
    monkeypatch.setattr(running, "require_ray", lambda: None)
    monkeypatch.setattr(outcomes, "results_at", transport := Transport())
    return transport


@pytest.mark.parametrize("write", MODELS)
def test_a_model_takes_its_own_files_and_no_others(write, tmp_path, transport):
    path = write(tmp_path)
    files = [each for each in tmp_path.rglob("*") if each.is_file()]
    (tmp_path / "private.txt").write_text("not the model's")
    transport.before_loading = lambda: [file.write_text("another") for file in files]
    assert ngimport.load(path).run_batches(X, ray="local")["y"].tolist() == [[13, 16]]
    assert transport.files() == sorted(file.name for file in files)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_large_model_goes_in_pieces(saved_model, transport, as_bytes):
    proto = onnx.load(path := saved_model("int64[N] x", "y = Gather(w, x)"))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(5_000_000, dtype=np.int32), "w"))
    onnx.save(proto, path)
    model = ngimport.load(path.read_bytes() if as_bytes else path)
    assert model.run_batches(np.int64([7, 4_999_999]), ray="local")["y"].tolist() == [7, 4_999_999]
    assert len(transport.files()) == 2


def test_bytes_with_a_file_of_weights(tmp_path, transport):
    model = ngimport.load(caffe2_model(tmp_path).read_bytes(), weights=tmp_path / "init_net.pb")
    transport.before_loading = (tmp_path / "init_net.pb").unlink
    assert model.run_batches(X, ray="local")["y"].tolist() == [[13, 16]]


def test_a_model_that_was_saved_again_is_not_sent(saved_model, rows):
    model = ngimport.load(saved_model("float[N, 3] x"))
    saved_model("float[N, 3] x", "y = Neg(x)")
    with pytest.raises(ngimport.Error, match=r"model\.onnx' has changed or gone"):
        model.run_batches(rows, ray="local")


def test_a_worker_must_find_the_weights_that_the_driver_found(tmp_path, monkeypatch):
    model = ngimport.load(caffe2_model(tmp_path))
    monkeypatch.setattr("frontends.caffe2.files._neighbours", lambda path: ([], {}))
    with pytest.raises(ngimport.Error, match=r"'init_net\.pb' was not found again"):
        model.run_batches(X, ray="local")


def test_sets_of_test_data(saved_model, tmp_path, rows):
    for number, row in enumerate(rows):
        (folder := tmp_path / f"sets/test_data_set_{number}").mkdir(parents=True)
        onnx.save_tensor(onnx.numpy_helper.from_array(row[None], "x"), folder / "input_0.pb")
    results = ngimport.load(saved_model("float[N, 3] x")).run_batches(tmp_path / "sets", ray="local")
    assert results["y"].tolist() == (2 * rows).tolist()


def test_a_reason_names_the_drivers_path(saved_model, tmp_path, rows):
    (tmp_path / "items").mkdir()
    np.save(tmp_path / "items/a.npy", rows[0])
    np.savez(tmp_path / "items/b.npz", one=rows[0], other=rows[1])
    (tmp_path / "items/c.npy").symlink_to("c.npy")
    (tmp_path / "items/d.npy").touch()
    model = ngimport.load(saved_model("float[N, 3] x"))
    with pytest.warns(match="3 of the 4"):
        here, there = (model.run_batches(tmp_path / "items", ray=ray).failures for ray in (None, "local"))
    assert there == here


def test_a_fault_of_one_node_is_no_failed_row(saved_model, pictures, monkeypatch):
    def without_pillow(worker, task, run=remote_worker.RemoteWorker.run):
        with monkeypatch.context() as patch:
            patch.setattr("ngimport.batches.items._media_item", refuse)
            return run(worker, task)

    def refuse(*_):
        raise ngimport.Error("reading images needs Pillow")

    monkeypatch.setattr(remote_worker.RemoteWorker, "run", without_pillow)
    with pytest.raises(ngimport.Error, match=r"a\.png fails on a Ray worker, but not on this machine: .*Pillow"):
        ngimport.load(saved_model("float[N, 4] x")).run_batches(pictures("a.png", "b.png"), ray="local")


def test_an_input_that_is_overwritten_stops_the_job(saved_model, tmp_path, transport):
    x = np.arange(200, dtype=np.float32)[:, None]
    np.save(path := tmp_path / "x.npy", x)
    steps = iter([lambda: None, lambda: (np.save(path, -x), os.utime(path, (0, 0)))])
    transport.before_task = lambda: next(steps)()
    with pytest.raises(ngimport.Error, match=r"(?s)modified during the job.*The first 64 rows"):
        ngimport.load(saved_model("float[N, 1] x")).run_batches(path, tmp_path / "out.npy", ray="local")
    assert np.load(tmp_path / "out.npy.partial/first_rows.npy").tolist() == (2 * x[:64]).tolist()


@pytest.mark.parametrize(
    ("there", "complaint"),
    [("def same(x): return x + x", "module 'own_translators'.* differs"), ("", "cannot be imported.*'same'")],
)
def test_a_worker_needs_the_same_translators(saved_model, rows, tmp_path, transport, monkeypatch, there, complaint):
    (source := tmp_path / "own_translators.py").write_text("def same(x): return x")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_translators", raising=False)
    operators = {"Neg": __import__("own_translators").same}
    transport.before_loading = lambda: (source.write_text(there), sys.modules.pop("own_translators"))
    with pytest.raises(ngimport.Error, match=complaint):
        ngimport.load(saved_model("float[N, 3] x", "y = Neg(x)"), operators=operators).run_batches(rows, ray="local")


def test_other_kernels_are_noted(saved_model, rows, monkeypatch):
    monkeypatch.setattr(remote_worker, "kernels_of", lambda runner: "neon kernels")
    with pytest.warns(match="a worker computes with neon kernels and this machine with NumPy"):
        results = ngimport.load(saved_model("float[N, 3] x"), backend="numpy").run_batches(rows, ray="local")
    assert "last digits may differ" in results.notes[-1]


def test_a_worker_without_room(saved_model, rows, tmp_path, transport, monkeypatch):
    transport.before_loading = lambda: monkeypatch.setenv("TMPDIR", str(tmp_path / "nowhere"))
    with pytest.raises(ngimport.Error, match=r"cannot write a temporary file: .*nowhere"):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(rows, ray="local")


def test_other_source_is_another_version(tmp_path, monkeypatch):
    monkeypatch.setattr("frontends.__path__", [str(tmp_path)])
    before = installed_version()
    (tmp_path / "registry.py").write_text("changed = True")
    assert installed_version() != before
