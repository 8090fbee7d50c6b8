import copy
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import pytest

import ngimport
from frontends.common.source import Signature, SignatureNeeded
from ngcore import positional
from ngcore.ir.facts import MissingFact
from ngcore.support.errors import ShapeError, located


def test_a_pickle_is_small_and_gives_the_frameworks_results(digits, backend):
    path, images, expected = digits
    model = ngimport.load(path, backend=backend)
    model(images)
    pickled = pickle.dumps(model)
    assert len(pickled) < 3000
    np.testing.assert_allclose(pickle.loads(pickled)(images), expected, atol=1e-5)


def test_it_keeps_its_options_and_its_folder(classifier, monkeypatch):
    monkeypatch.chdir(classifier.parent)
    shapes = {"x": (1, 2)}
    model = ngimport.load(classifier.name, outputs=iter(["hidden"]), input_shapes=shapes)
    shapes["x"] = (5, 2)
    monkeypatch.chdir(classifier.parent.parent)
    again = pickle.loads(pickle.dumps(model))
    assert again.inputs["x"].shape == (1, 2)
    assert again([[3, 1]]).tolist() == [[3, 2, -2]]


def test_an_identical_copy_serves(digits, tmp_path):
    path, images, expected = digits
    pickled = pickle.dumps(ngimport.load(path))
    shutil.copytree(path.parent.rename(tmp_path / "old"), path.parent, copy_function=shutil.copy)
    np.testing.assert_allclose(pickle.loads(pickled)(images), expected, atol=1e-5)


def largest_file(folder):
    return max((file for file in folder.rglob("*") if file.suffix != ".npz"), key=lambda file: file.stat().st_size)


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.with_name("new").write_bytes(data)
    file.with_name("new").replace(file)


@pytest.mark.parametrize(("spoil", "message"), [(flip_a_bit, "has changed"), (lambda file: file.unlink(), "missing")])
def test_a_file_that_is_not_the_same_is_refused(digits, spoil, message):
    path = digits[0]
    pickled, not_yet_pickled = pickle.dumps(ngimport.load(path)), ngimport.load(path)
    spoil(file := largest_file(path.parent))
    with pytest.raises(ngimport.Error, match=f"cannot be unpickled: .*{file.name}.*{message}"):
        pickle.loads(pickled)
    with pytest.raises(ngimport.Error, match=f"cannot be pickled: .*{file.name}.*has changed or gone"):
        pickle.dumps(not_yet_pickled)


def test_external_data_counts_even_before_it_is_needed(classifier):
    proto = onnx.load(classifier)
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.ones((2, 3), np.float32), "w"))
    onnx.save(proto, classifier, save_as_external_data=True, location="w.bin", size_threshold=0)
    pickled = pickle.dumps(ngimport.load(classifier, inputs=["hidden"], input_dtypes={"hidden": "f"}))
    flip_a_bit(classifier.with_name("w.bin"))
    with pytest.raises(ngimport.Error, match=r"w\.bin' has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("digits", ["tensorflow"], indirect=True)
def test_only_the_models_own_files_are_read(digits, tmp_path):
    path = digits[0]
    (tmp_path / "private").write_text("not the model's")
    (path / "assets").mkdir(exist_ok=True)
    (path / "assets" / "words").write_text("one")
    (path / "README").write_text("no part of it")
    for name in ("link", "assets/link", "variables/variables.data-00001-of-00009"):
        (path / name).symlink_to(tmp_path / "private")
    assert {os.path.relpath(name, path) for name in ngimport.load(path)._opened.pickled().digests} == {
        "saved_model.pb",
        "assets/words",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
    }


def halve(x):
    return x / 2


@ngimport.numpy_operator
def decorated(x):
    return x / 2


@pytest.mark.parametrize("translator", [halve, ngimport.numpy_operator(halve), decorated])
def test_custom_operators_travel_with_it(classifier, translator):
    model = ngimport.load(classifier, outputs="scores", operators={"Relu": translator})
    assert pickle.loads(pickle.dumps(model))([[3, 1]]).tolist() == [[1.5, 1, -1]]


@pytest.mark.parametrize("translator", [lambda x: x, ngimport.numpy_operator(lambda x: x)])
def test_an_operator_that_cannot_is_named(classifier, translator):
    model = ngimport.load(classifier, operators={"Relu": translator})
    with pytest.raises(ngimport.Error, match="the translator given for 'Relu' cannot"):
        pickle.dumps(model)
    assert repr(copy.deepcopy(model)) == repr(copy.copy(model)) == repr(model)


@pytest.mark.parametrize(
    "error",
    [
        ShapeError("no fit", "a hint"),
        MissingFact("open", "a hint", value=positional.constant(np.zeros(10_000))),
        SignatureNeeded({"a": Signature(["x"], ["y"])}),
    ],
)
def test_errors_keep_their_class_and_text(error):
    with pytest.raises(ngimport.Error), located("model.onnx"):
        raise error
    again = pickle.loads(pickled := pickle.dumps(error))
    assert (type(again), str(again), again.args) == (type(error), str(error), error.args)
    assert len(pickled) < 1000


def test_results_and_errors_come_back_from_a_worker_process(classifier):
    model = ngimport.load(classifier, outputs=["scores"])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(model, [[3, 1]]).result().tolist() == [[3, 2, 0]]
        with pytest.raises(ShapeError, match=r"classifier\.onnx: input 'x'"):
            pool.submit(model, [[3, 1, 0]]).result()
