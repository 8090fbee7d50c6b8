"""The models that mutations start from."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from fuzz import keras_files
from ngimport.feeds.array_files import read_arrays
from tests.frontends.caffe import builders as caffe
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.cntk import files as cntk
from tests.frontends.cntk import test_version1 as version1
from tests.frontends.onnx import builders as onnx_files
from tests.frontends.tensorflow import builders as tensorflow
from tests.frontends.tflite import builders as tflite

MODELS = Path(__file__).parents[1] / "models"
_NOT_THE_MODEL = ("case.json", "accuracy.json", ".npz", ".py", ".pyc")
_X = {"x": np.float32([[1, -2, 3], [0, 5, -6]])}
_WEIGHTS = np.arange(9, dtype=np.float32).reshape(3, 3) / 4

_ONNX_WITH_CALLS = """
g (float[N, 3] x) => (float[N, 3] y) {
    a = MatMul(x, w)
    b = local.Twice <slope = 0.5> (a)
    n = Constant <value_int = 3> ()
    y = Loop (n, , b) <body = step (int64 i, bool go, float[N, 3] h) => (bool again, float[N, 3] next) {
        again = Identity(go)
        next = local.Leak <alpha = 0.1> (h)
    }>
}
<domain: "local", opset_import: ["" : 17, "local" : 1]>
Twice <slope> (u) => (v) { t = local.Leak <alpha: float = @slope> (u) v = Add(t, u) }
<domain: "local", opset_import: ["" : 17]>
Leak <alpha> (u) => (v) { v = LeakyRelu <alpha: float = @alpha> (u) }
"""


@dataclass(frozen=True)
class Seed:
    framework: str
    files: dict[str, bytes]
    # `load`'s arguments, with `path` and `weights` among the files.
    options: dict[str, object]
    feeds: dict[str, object] = field(repr=False)

    def write(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)


def _in_folder(framework: str, folder: Path, feeds, **options) -> Seed:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(_NOT_THE_MODEL))
    return Seed(framework, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}, options, feeds)


def from_sweeps(root: Path) -> list[Seed]:
    """The models that `sweeps/run.py --keep` left anywhere under `root`. They cover the operators."""
    seeds = []
    for description in sorted(root.rglob("case.json")):
        case, folder = json.loads(description.read_text()), description.parent
        options = {key: case[key] for key in ("weights", "inputs", "outputs", "signature") if case.get(key)}
        feeds = read_arrays(folder / "inputs.npz") if (folder / "inputs.npz").exists() else {}
        seeds.append(_in_folder(folder.parent.name, folder, feeds, path=case["model"], **options))
    return seeds


def built_in() -> list[Seed]:
    """The bundled models, and a small one in each container that the sweeps do not write."""
    bundled = {"onnx": "digits.onnx", "tensorflow": "digits", "caffe2": "predict_net.pb", "cntk": "digits.model"}
    bundled |= {"caffe": "deploy.prototxt", "keras": "digits.keras"}
    bundled |= {"tflite": "digits_int8.tflite"}
    seeds = []
    for framework, path in bundled.items():
        feeds = {name: array[:2] for name, array in read_arrays(MODELS / framework / "samples.npz").items()}
        seeds.append(_in_folder(framework, MODELS / framework, feeds, path=path))
    for framework, write, variants in _WRITERS:
        for variant in variants:
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder, "model"), variant)
                seeds.append(_in_folder(framework, Path(folder), _X, path="model"))
    return seeds


def _write_onnx(path: Path, form: str) -> None:
    model = onnx_files.parse(_ONNX_WITH_CALLS, initializers={"w": _WEIGHTS})
    external = {"save_as_external_data": form == "protobuf", "location": "weights", "size_threshold": 0}
    onnx.save(model, path, form, **external)


def _write_tensorflow(path: Path, snappy: bool) -> None:
    t = tensorflow
    graph = t.placeholder("x", [None, 3]) + t.variable("w", [3, 3]) + t.variable("b", [3])
    graph += t.call("y", "layer", "x", "w", "b") + t.saver({"w": "dense/w", "b": "dense/b"})
    body = t.node("p", "MatMul", "x", "w") + t.node("s", "BiasAdd", "p:product:0", "b")
    graph += t.library(t.function("layer", ["x", "w", "b"], body, y="s:output:0"))
    t.write_saved_model(path, t.meta_graph(graph, t.signature("serving_default", {"x": "x"}, {"y": "y"})))
    t.write_checkpoint(path / "variables/variables", {"dense/w": _WEIGHTS, "dense/b": _WEIGHTS[0]}, 2, snappy)


def _write_minidb(path: Path, chunked: bool) -> None:
    c = caffe2
    predict = c.net(c.op("FC", "x w b", "h"), c.op("Relu", "h", "y"), inputs="x w b", outputs="y")
    records = [c.predictor_record(predict, "x", "y", "w b"), c.tensor_record("b", [3], 1, c.packed_floats([1, 2, 3]))]
    for number, (start, stop) in enumerate([(4, 9), (0, 4)] if chunked else [(0, 9)]):
        records.append(
            c.tensor_record("w", [3, 3], 1, c.packed_floats(_WEIGHTS.flat[start:stop]), number, (start, stop))
        )
    path.write_bytes(b"".join(records))


def _write_caffe(path: Path, form: str) -> None:
    """A net in one file."""
    if form == "text":
        path.write_text(
            caffe.inputs(x=[2, 3])
            + caffe.layer("y", "Bias", "x", "blobs { width: 3 num: 1 channels: 1 height: 1 data: [1, 2, 3] }")
        )
        return
    blobs, settings = map(caffe.blob, (_WEIGHTS, _WEIGHTS[0])), caffe2.field(117, caffe2.field(1, 3))
    path.write_bytes(caffe2.field(3, "x") + caffe.saved_layer("y", "InnerProduct", "x", "y", blobs, settings))


def _write_cntk(path: Path, layout: str) -> None:
    if layout == "version 1":
        product = version1.node("Times", "z", "W", "x", stored=version1.fields("Qi", 1, -1))
        nodes = [version1.feature("x", 3), version1.parameter("W", _WEIGHTS), product, version1.node("Tanh", "y", "z")]
        path.write_bytes(version1.encode(nodes))
        return
    network = cntk.Network(path)
    argument = network.placeholder()
    body = network.op("Plus", argument, network.constant(_WEIGHTS[0]))
    (network.save_large if layout == "large" else network.save)(
        network.block(body, {argument: network.input([3])}, "y")
    )


_WRITERS = [
    ("onnx", _write_onnx, ["protobuf", "textproto", "json", "onnxtxt"]),
    ("tensorflow", _write_tensorflow, [False, True]),
    ("tflite", lambda path, build: path.write_bytes(bytes(build())), [tflite.counter]),
    ("keras", keras_files.write, ["HDF5", "compressed", "archive"]),
    ("caffe2", _write_minidb, [False, True]),
    ("caffe", _write_caffe, ["text", "binary"]),
    ("cntk", _write_cntk, ["version 1", "version 2", "large"]),
]
