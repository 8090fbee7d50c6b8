"""A model reads nothing outside its folder, and runs no code."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnx import save

import ngimport
from tests.frontends.caffe2 import builders as c2
from tests.frontends.cntk.files import Network
from tests.frontends.onnx import builders as onnx
from tests.frontends.tensorflow import builders as tf
from tests.frontends.tensorflow.test_lists import with_vocabulary

X = np.float32([[1, 2]])
W = np.float32([[3, 4], [5, 6]])
OUTSIDE = "outside the model's folder"


def onnx_model(folder, location="weights"):
    model = onnx.parse("g (float[1, 2] x) => (y) { y = MatMul(x, w) }", initializers={"w": W})
    save(model, folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    model.graph.initializer[0].external_data[0].value = location
    return onnx.save(folder, model)


GRAPH = tf.placeholder("x", [1, 2]) + tf.variable("w", [2, 2]) + tf.node("y", "MatMul", "x", "w") + tf.saver({"w": "w"})


def saved_model(folder):
    return tf.write_saved_model(folder, tf.meta_graph(GRAPH, tf.signature("s", {"x": "x"}, {"y": "y"})), w=W)


def meta_graph(folder):
    tf.write_checkpoint(folder / "model", {"w": W})
    return tf.write(folder / "model.meta", tf.binary("MetaGraphDef", tf.meta_graph(GRAPH)))


def caffe2_model(folder):
    c2.write(folder, "init_net.pb", c2.net(c2.fill("w", W.T), c2.fill("b", [0, 0])))
    return c2.write(folder, "predict_net.pb", c2.net(c2.op("FC", "x w b", "y")))


MODELS = [onnx_model, saved_model, meta_graph, caffe2_model]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def move_and_link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (onnx_model, "weights"),
        (saved_model, "saved_model.pb"),
        (saved_model, "variables"),
        (saved_model, "variables/variables.index"),
        (saved_model, "variables/variables.data-00000-of-00001"),
        (meta_graph, "model.index"),
        (meta_graph, "model.data-00000-of-00001"),
        (caffe2_model, "init_net.pb"),
    ],
)
def test_a_link_may_stay_inside_and_may_not_lead_out(folder, write, name):
    path = write(folder)
    move_and_link(folder / name, folder / "inner" / "moved")
    assert ngimport.load(path)(X).tolist() == [[13, 16]]
    # A neighbour whose name starts like the folder's is outside too.
    move_and_link(folder / "inner" / "moved", folder.with_name("model2") / "moved")
    with pytest.raises(ngimport.Error, match=OUTSIDE):
        ngimport.load(path)(X)


@pytest.mark.parametrize(
    "location", ["{folder}/weights", "../model/weights", "..\\weights", "C:weights", "//host/weights"]
)
def test_absolute_and_upward_paths_are_refused_wherever_they_end(folder, location):
    with pytest.raises(ngimport.Error, match=OUTSIDE):
        ngimport.load(onnx_model(folder, location.format(folder=folder)))


@pytest.mark.parametrize("way", ["upward", "link"])
def test_assets(folder, way):
    outside = tf.write(folder.parent / "words.txt", "a,9\n")
    with_vocabulary(folder, "../../words.txt" if way == "upward" else "words.txt")
    (folder / "assets").mkdir()
    (folder / "assets" / "words.txt").symlink_to(outside)
    with pytest.raises(ngimport.Error, match=OUTSIDE):
        ngimport.load(folder)(["a"])


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (os.mkfifo, "only a regular file"),
        (os.mkdir, "only a regular file"),
        (lambda at: at.symlink_to(at), "no such file"),
    ],
    ids=["pipe", "folder", "loop of links"],
)
def test_what_is_no_file(folder, make, complaint):
    make(folder / "other")
    with pytest.raises(ngimport.Error, match=complaint):
        ngimport.load(onnx_model(folder, "other"))


@pytest.mark.parametrize("shared", [False, True], ids=["own blobs", "shared blobs"])
@pytest.mark.parametrize("write", MODELS)
def test_a_hugging_face_cache(tmp_path, write, shared):
    repository = tmp_path / "hub" / "models--someone--net"
    (folder := repository / "snapshots" / "0123abc" / "exported").mkdir(parents=True)
    path = write(folder)
    for file in [each for each in folder.rglob("*") if each.is_file()]:
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        move_and_link(file, repository / "blobs" / digest)
        if shared:
            move_and_link(repository / "blobs" / digest, tmp_path / "hub" / "blobs" / digest[:2] / digest)
    assert ngimport.load(path)(X).tolist() == [[13, 16]]


def test_an_imitation_of_that_cache_opens_no_way_out(tmp_path):
    (folder := tmp_path / "upload" / "models--a--b" / "snapshots" / "c").mkdir(parents=True)
    path = onnx_model(folder)
    move_and_link(folder / "weights", folder.parents[1] / "blobs" / "d")
    move_and_link(folder.parents[1] / "blobs", tmp_path / "private")
    with pytest.raises(ngimport.Error, match=OUTSIDE):
        ngimport.load(path)


def test_files_that_the_user_names_may_be_anywhere(tmp_path, folder):
    graph = tf.write(tmp_path / "elsewhere" / "graph.pbtxt", GRAPH)
    assert ngimport.load(graph, weights=meta_graph(folder))(X).tolist() == [[13, 16]]
    predict = shutil.move(caffe2_model(folder), graph.parent)
    assert ngimport.load(predict, weights=folder / "init_net.pb")(X).tolist() == [[13, 16]]


def cntk_user_function(folder):
    network = Network(folder / "model")
    y = network.op("ReLU", network.input([2]))
    network.functions[0] |= {"type": "UserDefinedFunction", "state": {"module": "os", "class": "system"}}
    return network.load(y)


def tensorflow_node(op):
    return lambda folder: tf.load_graph(folder, tf.const("path", "any") + tf.node("y", op, "path"), outputs=["y"])


def caffe2_operator(op):
    return lambda folder: c2.load(folder, c2.net(c2.op(op, "x", "y")))


@pytest.mark.parametrize(
    ("load", "refusal"),
    [
        *((tensorflow_node(op), f"{op} runs code") for op in ("PyFunc", "PyFuncStateless", "EagerPyFunc")),
        *((tensorflow_node(op), f"{op} reads or writes") for op in ("MatchingFiles", "RestoreV2", "ImmutableConst")),
        (tensorflow_node("Rpc"), "Rpc uses the network"),
        (caffe2_operator("Python"), "Python runs code"),
        *((caffe2_operator(op), f"{op} reads or writes") for op in ("Load", "Save", "CreateDB")),
        (cntk_user_function, "UserDefinedFunction runs code"),
        (lambda folder: onnx.load(folder, "g (float[1] x) => (y) { y = ai.onnx.contrib.PyOp(x) }"), "PyOp runs code"),
    ],
)
def test_operators_with_effects_are_refused_by_name(tmp_path, load, refusal):
    with pytest.raises(ngimport.Error, match=refusal):
        load(tmp_path)


def test_the_file_that_a_graph_would_read_is_an_input_instead(tmp_path):
    (named := tmp_path / "notes.txt").write_text("private")
    graph = tf.const("path", named.as_posix()) + tf.node("x", "ReadFile", "path") + tf.node("y", "Identity", "x")
    model = tf.load_graph(tmp_path, graph, outputs=["y"])
    assert model.run({"x": b"given"})["y"] == "given"
    with pytest.raises(ngimport.Error, match="'x'"):
        model.run()


def test_a_pickle_is_never_opened(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (tmp_path / "unpickled",)

    (tmp_path / "model.pb").write_bytes(pickle.dumps(Marker()))
    np.save(tmp_path / "x.npy", np.array([Marker()]))
    with pytest.raises(ngimport.Error, match="not a model file"):
        ngimport.load(tmp_path / "model.pb")
    with pytest.raises(ngimport.Error, match="pickle"):
        ngimport.read_feeds(onnx_model(tmp_path), f"x={tmp_path / 'x.npy'}")
    assert not (tmp_path / "unpickled").exists()


AUDITED = """
import sys, numpy, ngimport
def use():
    for path in sys.argv[1:]:
        ngimport.load(path)(numpy.float32([[1, 2]]))
        ngimport.inspect(path)
use()  # so that the imports are over
WATCHED = ("open", "socket.", "subprocess.", "os.system", "os.exec", "os.posix_spawn", "pickle.", "ctypes.", "import")
sys.addaudithook(lambda event, details: event.startswith(WATCHED) and print(event, details[0]))
use()
"""


def test_python_sees_nothing_but_the_models_files_opened(tmp_path):
    paths = []
    for write in MODELS:
        (tmp_path / write.__name__).mkdir()
        paths.append(write(tmp_path / write.__name__))
    events = subprocess.check_output([sys.executable, "-c", AUDITED, *paths], text=True).splitlines()
    assert len(events) >= 10
    assert [event for event in events if not event.startswith(f"open {tmp_path}")] == []
