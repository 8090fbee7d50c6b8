import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ngimport
from frontends.tensorflow.schema import SCHEMA
from ngcore.ir.graph import next_serial
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.tensorflow import builders as tf
from tests.platforms import posix_only, words_of

MODELS = Path(__file__).parents[3] / "models"
DIGITS = ["onnx/digits.onnx", "tensorflow/digits", "caffe2/predict_net.pb", "cntk/digits.model"]


@pytest.fixture
def saved(tmp_path):
    """Save a graph in ONNX's text syntax, with weights of the given shapes."""

    def save(text, **shapes):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> net {text}')
        weights = (numpy_helper.from_array(np.ones(shape, np.float32), name) for name, shape in shapes.items())
        model.graph.initializer.extend(weights)
        onnx.save(model, tmp_path / "net.onnx")
        return tmp_path / "net.onnx"

    return save


def costs(inspection):
    return [(layer.operator, layer.output.shape, layer.parameters, layer.flops) for layer in inspection.layers]


def test_layers_count_as_on_paper(saved):
    path = saved(
        """(float[N, 4, 8, 8] x) => (float[N, 5] y) {
            a = Conv<group = 2, strides = [2, 2], pads = [1, 1, 1, 1]>(x, w, b)
            c = ConvTranspose<strides = [2, 2]>(a, u)
            d = Flatten(c)
            turned = Transpose(v)
            y = MatMul(d, turned)
        }""",
        w=(6, 2, 3, 3),
        b=6,
        u=(6, 1, 2, 2),
        v=(5, 64),
    )
    inspection = ngimport.inspect(path)
    assert costs(inspection) == [
        ("Conv", (1, 6, 4, 4), 108 + 6, 2 * (6 * 4 * 4) * (2 * 3 * 3)),
        ("ConvTranspose", (1, 1, 8, 8), 24, 2 * (6 * 4 * 4) * (1 * 2 * 2)),
        ("Flatten", (1, 64), 0, 0),
        ("MatMul", (1, 5), 320, 2 * 64 * 5),
    ]
    assert (inspection.parameters, inspection.flops) == (458, 3456 + 768 + 640)
    assert ngimport.inspect(path, input_shapes={"x": [3, 4, 8, 8]}).flops == 3 * inspection.flops


def test_a_recurrent_layer_counts_every_step(saved):
    path = saved("(float[7, 1, 3] x) => (y) { y = LSTM<hidden_size = 5>(x, w, r) }", w=(1, 20, 3), r=(1, 20, 5))
    assert ngimport.inspect(path).flops == 7 * 2 * 20 * (3 + 5)


def test_a_loop_of_unknown_length_is_not_counted(saved):
    path = saved(
        """(float[1, 2] x, int64 n) => (y) {
            y = Loop<body = step (int64 i, bool go, float[1, 2] a) => (bool on, float[1, 2] b) {
                on = Identity(go)
                b = MatMul(a, w)
            }>(n, , x)
        }""",
        w=(2, 2),
    )
    inspection = ngimport.inspect(path)
    assert (inspection.flops, inspection.parameters) == (None, 4)
    assert "FLOPs: unknown: 1 of 1 layers cannot be counted" in str(inspection)


@pytest.mark.parametrize("name", DIGITS)
def test_one_network_costs_the_same_in_four_formats(command, name):
    inspection = ngimport.inspect(MODELS / name)
    assert inspection.flops == 2 * (8 * 8 * 16 * 9 + 4 * 4 * 32 * 16 * 9 + 128 * 10)
    assert command(inspection.command.removeprefix("ngimport"))[0] == 0


def test_caffe2_records_no_shape_and_one_is_found():
    inspection = ngimport.inspect(MODELS / "caffe2/predict_net.pb")
    assert inspection.inputs["image"].shape is None
    assert "f32[N=1, C=1, H=8, W=8] works; it takes 1 channel" in str(inspection)


@pytest.mark.parametrize(("features", "planes"), [(25 * 25, [(100, 100)]), (7, [(4, 28), (28, 4)])])
def test_the_image_size_follows_from_the_dense_layer(saved, features, planes):
    path = saved(
        "(float[N, C, H, W] x) => (y) { a = Conv<strides = [4, 4]>(x, w) b = Flatten(a) y = MatMul(b, v) }",
        w=(2, 5, 4, 4),
        v=(2 * features, 3),
    )
    assert ngimport.inspect(path).example_inputs["x"].shape in [(1, 5, *plane) for plane in planes]


def test_a_reshape_does_not_hide_a_wrong_size_in_the_batch(saved):
    path = saved(
        """(float[N, 3, H, W] x) => (y) <int64[2] rows = {-1, 98}> {
            a = Conv<strides = [2, 2]>(x, w) b = Reshape(a, rows) y = MatMul(b, v)
        }""",
        w=(2, 3, 2, 2),
        v=(98, 3),
    )
    assert ngimport.inspect(path).example_inputs["x"].shape == (1, 3, 14, 14)


def test_the_search_for_shapes_counts_all_that_a_node_expands_to(tmp_path):
    parts = " ".join(f"part{i}" for i in range(300))
    steps = [caffe2.op("Split", "x", parts, axis=0), caffe2.op("Sum", f"{parts} a b", "sum")]
    impossible = caffe2.op("Transpose", "sum", "y", axes=[0, 0])
    path = caffe2.write(tmp_path, "predict_net.pb", caffe2.net(*steps, impossible, outputs="y"))
    before = next_serial()
    ngimport.inspect(path)
    assert next_serial() - before < 120_000


def test_shapes_that_do_not_fit_are_explained():
    inspection = ngimport.inspect(MODELS / "caffe2/predict_net.pb", input_shapes={"image": [1, 3, 8, 8]})
    assert "3 channels and the filter expects 1" in inspection.notes[0]
    assert (inspection.example_inputs, inspection.flops) == ({}, None)


def test_a_huge_input_is_described_without_being_made(saved):
    path = saved("(float[1000000, 1000000] x) => (y) { y = MatMul(x, x) }")
    assert ngimport.inspect(path).flops == 2 * 10**18


def test_the_prediction_is_told_from_the_loss(classifier):
    inspection = ngimport.inspect(classifier)
    assert (inspection.predictions, inspection.training_outputs) == (["scores"], ["loss"])
    assert inspection.training_inputs == ["labels"]
    assert inspection.command.endswith("classifier.onnx --seed 0")
    assert ngimport.inspect(classifier, outputs=["loss"]).predictions == ["loss"]


def test_the_prediction_is_found_behind_a_loss(saved):
    path = saved(
        "(float[N, 2] x, int64[N] t) => (z) { h = MatMul(x, w) s = Relu(h) z = SoftmaxCrossEntropyLoss(s, t) }",
        w=(2, 3),
    )
    assert ngimport.inspect(path).predictions == ["s"]


def test_a_late_input_is_no_label_without_a_loss(saved):
    path = saved("(float[N, 2] x, float[N, 3] mask) => (h, y) { h = MatMul(x, w) y = Mul(h, mask) }", w=(2, 3))
    inspection = ngimport.inspect(path)
    assert (inspection.predictions, inspection.training_inputs) == (["h", "y"], [])


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ("a = MatMul(x, w) y = Decode(a)", "--fetch a --seed 0"),
        ("a = Parse(x) y = MatMul(a, w)", "--feed a --shape a=1,2 --seed 0"),
        ("a = Parse(x) b = MatMul(a, w) c = Decode(b) y = Relu(c)", "--feed a --fetch b --shape a=1,2 --seed 0"),
    ],
)
def test_the_command_cuts_unsupported_operators_off(command, saved, body, flags):
    inspection = ngimport.inspect(saved(f"(float[N, 2] x) => (y) {{ {body} }}", w=(2, 3)))
    assert " ".join(words_of(inspection.command)).endswith(flags)
    assert "only the supported part" in inspection.notes[0]
    assert ("MatMul", (1, 3), 6, 12) in costs(inspection)
    assert inspection.flops is None
    assert command(inspection.command.removeprefix("ngimport"))[0] == 0


def test_no_command_runs_only_a_sliver_of_the_model(saved):
    path = saved("(float[N, 2] x, float[1] k) => (y) { a = Neg(k) y = Decode(x, w, a) }", w=(2, 3))
    assert ngimport.inspect(path).command is None


def test_an_unsupported_operators_result_has_no_made_up_type(saved):
    inspection = ngimport.inspect(saved("(string[N] x) => (y) { a = Tokenise(x) y = MatMul(a, w) }", w=(2, 3)))
    assert [str(layer.output) for layer in inspection.layers] == ["?[...]", "f32[1, 3]"]


def test_weights_that_cannot_be_read_are_not_counted_as_none(tmp_path):
    graph = tf.placeholder("x", [2]) + tf.variable("w", [2]) + tf.node("y", "Mul", "x", "w")
    assert "parameters: unknown" in str(ngimport.inspect(tf.write(tmp_path / "net.pbtxt", graph)))


def test_no_command_where_nothing_runs(saved):
    inspection = ngimport.inspect(saved("(float[2] x) => (y) { y = Decode(x) }"))
    assert (inspection.command, inspection.unsupported) == (None, ["Decode"])


@pytest.mark.parametrize("name", ["it's $(touch ran); `touch ran` * a=b", "--help", "\x1b[2J\n!'\\ é"])
@posix_only("needs bash")
def test_a_shell_runs_the_command_whatever_the_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    nodes = [helper.make_node("Relu", [name], [f"{name}2"]), helper.make_node("Decode", [f"{name}2"], ["y"])]
    given, wanted = (helper.make_tensor_value_info(each, onnx.TensorProto.FLOAT, [1, None]) for each in (name, "y"))
    graph = helper.make_graph(nodes, "net", [given], [wanted])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), "-a $b.onnx")
    inspection = ngimport.inspect("-a $b.onnx")
    assert str(inspection).endswith(inspection.command)
    assert inspection.command.isprintable()
    subprocess.run(["bash", "-c", f"{inspection.command} -o out.npz"], check=True)
    assert np.load("out.npz").files == [f"{name}2"]
    assert not Path("ran").exists()


def test_signatures_are_listed_and_none_need_be_the_default(tmp_path):
    folder = shutil.copytree(MODELS / "tensorflow/digits", tmp_path / "digits")
    saved_model = SCHEMA.parse("SavedModel", (folder / "saved_model.pb").read_bytes())
    signatures = saved_model.meta_graphs[0].signature_def
    for name in ("a_training_step", "classify"):
        signatures[name].CopyFrom(signatures["serving_default"])
    del signatures["serving_default"]
    (folder / "saved_model.pb").write_bytes(saved_model.SerializeToString())
    inspection = ngimport.inspect(folder)
    assert inspection.signatures == dict.fromkeys(["a_training_step", "classify"], (["image"], ["probabilities"]))
    assert "--signature classify" in inspection.command
    assert inspection.producer.startswith("TensorFlow 2.")


def test_json_is_printed_or_written_but_never_over_a_model(command, classifier, tmp_path):
    status, text = command(f"inspect {classifier} --json")
    described = json.loads(text)
    assert (status, described["flops"], described["predictions"]) == (0, 12, ["scores"])
    assert described["inputs"]["x"] == {"dtype": "float32", "shape": [None, 2], "axes": ["N", ""], "kind": "tensor"}
    for _ in range(2):
        assert command(f"inspect {classifier} --json {tmp_path}/out.json")[0] == 0
    assert json.loads((tmp_path / "out.json").read_text()) == described
    status, text = command(f"inspect {classifier} --json {classifier}")
    assert (status, "would overwrite" in text) == (2, True)
    assert command(f"inspect {classifier} {classifier}")[0] == 2
    onnx.save(onnx.load(classifier), as_json := tmp_path / "model.json")
    status, text = command(f"inspect {as_json} --json {as_json}")
    assert (status, "would overwrite the model" in text) == (2, True)


def test_the_page_is_written_but_never_over_a_model(command, classifier, tmp_path):
    status, text = command(f"inspect {classifier} --html {tmp_path}/out.html --json")
    assert (status, [layer["links"]["layers"] for layer in json.loads(text)["layers"]]) == (0, [[], [0]])
    assert 'id="network"' in (tmp_path / "out.html").read_text("utf-8")
    status, text = command(f"inspect {classifier} --html {classifier}")
    assert (status, "would overwrite" in text) == (2, True)


def test_a_model_without_layers_has_a_page_without_a_drawing(saved):
    page = ngimport.inspect(saved("(float[2] x) => (float[2] x) {}")).to_html()
    assert ("f32[2]" in page, 'id="network"' in page) == (True, False)


def test_a_long_model_lists_its_heaviest_layers_unless_asked(command, saved):
    chain = " ".join(f"t{i + 1} = Relu(t{i})" for i in range(300))
    path = saved(f"(float[1, 2] t0) => (y) {{ {chain} y = MatMul(t300, w) }}", w=(2, 3))
    short, full = (command(f"inspect {path} {flag}")[1] for flag in ("", "--layers"))
    assert (short.count("Relu  "), short.count("MatMul  "), full.count("Relu  ")) == (19, 1, 300)
