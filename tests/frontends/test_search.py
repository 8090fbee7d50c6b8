"""Which files of a folder make a model, and a folder in the place of its one model."""

import json
import os
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ngimport
from frontends.common.frontend import FoundModel
from frontends.common.search import search
from frontends.registry import FRONTENDS
from ngimport.cli import main
from tests.frontends.keras.builders import sequential, write_h5
from tests.frontends.keras.test_files import LAYERS, write_weights
from tests.frontends.tensorflow.builders import f32, meta_graph, write, write_checkpoint
from tests.frontends.tensorflow.test_files import DOUBLE, SCALED

MODELS = Path(__file__).parents[2] / "models"


def copy(folder, sources):
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (MODELS / source).is_dir() else shutil.copy)(MODELS / source, folder / name)


def found_in(folder):
    """The models, as "PATH" or "PATH + WEIGHTS", and what was ignored."""
    models, ignored = [], []
    for found in search(folder, FRONTENDS.values()):
        paths = filter(None, found[:2]) if isinstance(found, FoundModel) else [found.path]
        name = " + ".join(path.relative_to(folder).as_posix() for path in paths)
        (models if isinstance(found, FoundModel) else ignored).append(name)
    return sorted(models), sorted(ignored)


def test_all_formats_in_one_folder_under_names_that_say_nothing(tmp_path):
    alone = ["onnx/digits.onnx", "keras/digits.keras", "tflite/digits.tflite", "cntk/digits.model", "tensorflow/digits"]
    copy(tmp_path, dict(zip("abcde", alone, strict=True)))
    copy(tmp_path, {"f": "caffe2/predict_net.pb", "g": "caffe2/init_net.pb", "e/lite.jpg": "tflite/digits.tflite"})
    copy(tmp_path, {"h.prototxt": "caffe/deploy.prototxt", "i.caffemodel": "caffe/digits.caffemodel"})
    assert found_in(tmp_path) == ([*"abcde", "e/lite.jpg", "f + g", "h.prototxt + i.caffemodel"], [])


def test_junk_is_no_model_and_what_might_be_one_is_listed(tmp_path):
    copy(tmp_path, {".git/lfs/x": "onnx/digits.onnx", "venv/x.onnx": "onnx/digits.onnx", "x.npz": "onnx/samples.npz"})
    texts = {"venv/pyvenv.cfg": "", "notes.txt": "hello", "empty": "", "train.cntk": "command = train\n"}
    texts |= {"._a.onnx": "\0\5\x16\7", "adam.json": '{"class_name": "Adam", "config": {}}', "words.index": "a b"}
    texts |= {"solver.prototxt": 'net: "a"\nbase_lr: 0.1\n', "words.model": "another library's"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "net.pt").write_bytes(b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["images"] = np.zeros(3)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(".")
    assert found_in(tmp_path) == ([], ["loop", "net.pt", "venv", "words.model"])
    (tmp_path / "words.index").unlink()
    with pytest.raises(ngimport.Error, match=r"(?s)holds no model.*net\.pt: this is a PyTorch file"):
        ngimport.load(tmp_path / "loop")


@pytest.mark.parametrize("text", ["", "garbage", "version https://git-lfs.github.com/spec/v1\n"])
@pytest.mark.parametrize(
    "name", ["a.onnx", "a.TFLITE", "a.keras", "a.h5", "a.caffemodel", "a.cntk", "frozen.pb", "predict_net.pb"]
)
def test_a_damaged_model_is_found_by_its_name(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert found_in(tmp_path) == ([name], [])


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize(
    "names", [("caffe/deploy.prototxt", "digits.caffemodel"), ("caffe2/predict_net.pb", "init_net.pb")]
)
def test_damaged_weights_make_one_model_that_fails(tmp_path, names, kept):
    net, data = Path(names[0]), (MODELS / names[0]).with_name(names[1]).read_bytes()
    copy(tmp_path, {net.name: net})
    (tmp_path / names[1]).write_bytes(data[: int(len(data) * kept)])
    (model,), ignored = found_in(tmp_path)
    assert model.startswith(net.name) and not ignored
    with pytest.raises(ngimport.Error):
        ngimport.load(tmp_path)(np.zeros((1, 1, 8, 8)))


def test_each_caffe_snapshot_is_a_model_and_the_net_for_training_is_none(tmp_path):
    snapshots = [f"net_iter_{step}.caffemodel" for step in (100, 200)]
    copy(tmp_path, {"deploy.prototxt": "caffe/deploy.prototxt", **dict.fromkeys(snapshots, "caffe/digits.caffemodel")})
    loss = 'layer { name: "loss" type: "EuclideanLoss" bottom: "probabilities" bottom: "probabilities" top: "loss" }'
    (tmp_path / "train.prototxt").write_text((tmp_path / "deploy.prototxt").read_text() + loss)
    assert found_in(tmp_path) == ([f"deploy.prototxt + {name}" for name in snapshots], ["train.prototxt"])
    assert list(ngimport.load(tmp_path, weights=tmp_path / snapshots[0]).outputs) == ["probabilities"]


def test_caffe2_nets_take_their_own_weights(tmp_path):
    copy(
        tmp_path, {f"{x}_{net}.pb": f"caffe2/{net}.pb" for x in ("cats", "dogs") for net in ("predict_net", "init_net")}
    )
    copy(tmp_path, {"birds_init_net.pb": "caffe2/init_net.pb", "run/predict_net.pb": "caffe2/predict_net.pb"})
    copy(tmp_path, {f"run/init_net_{epoch}.pb": "caffe2/init_net.pb" for epoch in (1, 2)})
    pairs = [f"{x}_predict_net.pb + {x}_init_net.pb" for x in ("cats", "dogs")]
    epochs = [f"run/predict_net.pb + run/init_net_{epoch}.pb" for epoch in (1, 2)]
    assert found_in(tmp_path) == ([*pairs, *epochs], ["birds_init_net.pb"])


def test_keras_architectures_and_weights(tmp_path):
    for name in ("cats.json", "whole.json", "run/model.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(sequential(*LAYERS)))
    for name in ("cats_weights.h5", "dogs.h5", "run/epoch1.h5", "run/epoch2.h5"):
        write_weights(tmp_path / name)
    write_h5(tmp_path / "whole.h5", *LAYERS)
    epochs = [f"run/model.json + run/epoch{epoch}.h5" for epoch in (1, 2)]
    assert found_in(tmp_path) == (["cats.json + cats_weights.h5", *epochs, "whole.h5"], ["dogs.h5", "whole.json"])


@pytest.mark.parametrize(
    ("graphs", "models", "ignored"),
    [
        (["net-1.meta", "net-2.meta", "graph.pbtxt"], ["net-1.meta", "net-2.meta"], ["graph.pbtxt"]),
        (["net-1.meta"], ["net-1.meta", "net-1.meta + net-2"], []),
        (["graph.pbtxt"], ["graph.pbtxt + net-1", "graph.pbtxt + net-2"], []),
        (["frozen.pb"], ["frozen.pb"], ["net-1", "net-2"]),
        (["other.meta"], ["other.meta"], ["net-1", "net-2"]),
    ],
)
def test_each_checkpoint_that_has_a_graph_is_a_model(tmp_path, graphs, models, ignored):
    for step in (1, 2):
        write_checkpoint(tmp_path / f"net-{step}", {"w": f32([step, 3])})
    write(tmp_path / "checkpoint", 'model_checkpoint_path: "net-2"\n')
    for name in graphs:
        write(tmp_path / name, {"meta": meta_graph(SCALED), "pbtxt": SCALED, "pb": DOUBLE}[name.partition(".")[2]])
    assert found_in(tmp_path) == (models, ignored)


@pytest.mark.parametrize("graph", ["net.meta", "graph.pbtxt"])
def test_a_folder_with_one_checkpoint_loads(tmp_path, graph):
    write(tmp_path / graph, meta_graph(SCALED) if graph == "net.meta" else SCALED)
    write_checkpoint(tmp_path / "net", {"w": f32([2, 3])})
    model = ngimport.load(tmp_path)
    write(tmp_path / "saved_later.pb", DOUBLE)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.run({"x": [1, 2]}, outputs=["y"])["y"].tolist() == [2, 6]


@pytest.mark.parametrize("name", sorted(FRONTENDS.keys() - {"tflite"}))
def test_a_folder_stands_for_its_one_model(name):
    recording = np.load(MODELS / name / "recording.npz")
    assert_allclose(
        ngimport.load(MODELS / name)(recording["input/image"]), recording["output/probabilities"], atol=1e-5
    )


def test_version_folders(tmp_path):
    copy(tmp_path, {"served/1": "tensorflow/digits"})
    assert list(ngimport.load(tmp_path / "served").inputs) == ["image"]
    copy(tmp_path, {"served/2": "tensorflow/digits"})
    with pytest.raises(ngimport.Error, match=r"(?s)more than one model.*ngimport migrate.*served.1\n.*served.2$"):
        ngimport.load(tmp_path / "served")


def test_every_command_takes_the_folder_and_protects_the_model_in_it(tmp_path, monkeypatch, capsys):
    def status(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code

    monkeypatch.chdir(tmp_path)
    copy(tmp_path, {"net/1/digits.onnx": "onnx/digits.onnx"})
    (tmp_path / "net/latest.onnx").symlink_to("1/digits.onnx")
    for line in (
        "inspect net",
        "run net --seed 0",
        "bench net --seconds 0",
        "compare net",
        "compare net --against net",
    ):
        assert status(line) == 0, capsys.readouterr()
    assert status("convert net --no-verify -o out.onnx") == 0
    assert status("convert net --no-verify -o net/1/digits.onnx") == 2
    assert "would overwrite the model" in capsys.readouterr().err
