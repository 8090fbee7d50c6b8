"""The inputs and outputs of exported files, at lengths that the export never saw."""

import numpy as np
import onnx
import pytest

import ngimport
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.onnx.builders import floats, load, noise
from tests.frontends.tensorflow import builders as tf
from tests.ngimport.export.running import DIGITS, assert_gives, declared_inputs

LENGTHS = [(1, 1), (2, 7), (5, 3)]


@pytest.mark.parametrize("framework", DIGITS)
def test_a_trained_model_gives_its_frameworks_results_at_any_batch_size(framework, out):
    recording = np.load(DIGITS[framework].parent / "recording.npz")
    images, probabilities = recording["input/image"], recording["output/probabilities"]
    shapes = {"image": [None, *images.shape[1:]]} if framework == "caffe2" else None
    ngimport.load(DIGITS[framework], input_shapes=shapes).export_onnx(out)
    for rows in ([3], [0, 5, 2], [*range(16), 1, 1]):
        assert_gives(out, {"image": images[rows]}, {"probabilities": probabilities[rows]})


def running_sum_in_onnx(folder):
    text = """sums (float[T, N, 1] x, float[N, 1] h) => (float[T, N, 1] all) {
        last, all = Scan <num_scan_inputs = 1, body = step (float[N, 1] old, float[N, 1] row) => (new, copy) {
            new = Add(old, row)
            copy = Identity(new)
        }> (h, x)
    }"""
    return load(folder, text)


def running_sum_in_caffe2(folder):
    links = {
        "link_internal": ["old", "new", "row"],
        "link_external": ["states", "states", "x"],
        "link_offset": [0, 1, 0],
    }
    states = {"recurrent_states": ["states"], "initial_recurrent_state_ids": [1]}
    aliases = {"alias_src": ["states"], "alias_dst": ["all"], "alias_offset": [1]}
    step = caffe2.net(caffe2.op("Add", "old row", "new"))
    loop = caffe2.op("RecurrentNetwork", "x h", "all workspaces", step_net=step, **links, **states, **aliases)
    shapes = {"x": [None, None, 1], "h": [None, 1]}
    return caffe2.load(folder, caffe2.net(loop), input_shapes=shapes, input_dtypes=dict.fromkeys(shapes, "float32"))


@pytest.mark.parametrize("build", [running_sum_in_onnx, running_sum_in_caffe2])
def test_a_recurrence_takes_any_number_of_steps(build, tmp_path, out):
    build(tmp_path).export_onnx(out)
    for batch, steps in LENGTHS:
        x, h = noise(steps, batch, 1), noise(batch, 1, seed=1)
        assert_gives(out, {"x": x, "h": h}, {"all": h + x.cumsum(0)})


def test_a_tensorflow_loop_takes_any_number_of_steps(tmp_path, out):
    graph = tf.placeholder("x", [-1, -1, 1]) + tf.placeholder("h", [-1, 1]) + tf.const("zero", tf.i32(0))
    graph += tf.node("shape", "Shape", "x") + tf.node("steps", "GatherV2", "shape", "zero", "zero")
    graph += tf.enter("inside", "loop", "x") + tf.enter("axis", "loop", "zero")
    graph += tf.node("row", "GatherV2", "inside", "loop/i", "axis") + tf.node("new", "Add", "loop/total", "row")
    graph += tf.counted_loop("loop", "steps", total=("h", "new")) + tf.node("sum", "Identity", "loop/total/Exit")
    tf.load_graph(tmp_path, graph, outputs=["sum"]).export_onnx(out)
    for batch, steps in LENGTHS:
        x, h = noise(steps, batch, 1), noise(batch, 1, seed=1)
        assert_gives(out, {"x": x, "h": h}, {"sum": h + x.sum(0)})


def test_names_order_and_free_lengths_are_the_sources(tmp_path, out):
    text = """g (float[rows, 2] z, float[1] unread, float[rows, width] a) => (float[rows, 2] y, float[rows, width] b) {
        y = Neg(z)
        b = Abs(a)
    }"""
    load(tmp_path, text).export_onnx(out)
    assert list(declared_inputs(out).items()) == [("z", ["rows", 2]), ("unread", [1]), ("a", ["rows", "width"])]
    feeds = {"z": floats([[1, 2]]), "unread": floats([0]), "a": floats([[-1, 2, -3]])}
    assert_gives(out, feeds, {"y": [[-1, -2]], "b": [[1, 2, 3]]})


def test_an_output_with_an_inputs_name_gets_a_free_one(tmp_path, out, command):
    predict = caffe2.net(caffe2.op("Negative", "x", "x"), caffe2.op("Abs", "x", "x_out"), outputs="x x_out")
    status, text = command("convert", caffe2.write(tmp_path, "net.pb", predict), "-o", out, "--shape", "x=?,2")
    assert status == 0
    assert "output 'x' is called 'x_out_out' in the file" in text
    assert_gives(out, {"x": floats([[1, -2]])}, {"x_out_out": [[-1, 2]], "x_out": [[1, 2]]})


def test_an_input_with_a_default_may_be_fed_or_not(classifier, out):
    ngimport.load(classifier, outputs=["scores"]).export_onnx(out)
    assert_gives(out, {"x": floats([[3, 1]])}, {"scores": [[3, 2, 0]]})
    assert_gives(out, {"x": floats([[3, 1]]), "w": np.ones((2, 3), np.float32)}, {"scores": [[4, 4, 4]]})


def test_a_switch_with_a_default_is_built_in(tmp_path, out):
    graph = tf.placeholder("x", [-1]) + tf.const("no", np.array(False))
    graph += tf.node("training", "PlaceholderWithDefault", "no") + tf.node("minus", "Neg", "x")
    path = tf.write(tmp_path / "graph.pbtxt", graph + tf.node("y", "SelectV2", "training", "x", "minus"))
    assert "the default of 'training' became a constant" in str(ngimport.convert(path, out, verify=False))
    assert list(declared_inputs(out)) == ["x"]
    assert_gives(out, {"x": floats([1])}, {"y": [-1]})


def test_missing_types_are_asked_for_by_name(out):
    with pytest.raises(
        ngimport.Error, match=r"(?s)shape of input 'image' and the dtype of input 'image'.*--shape image="
    ):
        ngimport.load(DIGITS["caffe2"]).export_onnx(out)
    assert not out.exists()


def test_a_value_is_asked_for_by_name_and_can_be_given(tmp_path, out, command):
    load(tmp_path, "g (float[N, 2] x, int64[1] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    status, text = command("convert", tmp_path / "model.onnx", "-o", out)
    assert status == 2
    assert "(ReduceSum) cannot be exported without the value of input 'axes'\n  Pass --constant axes=VALUE" in text
    assert command("convert", tmp_path / "model.onnx", "-o", out, "--constant", "axes=[1]")[0] == 0
    assert_gives(out, {"x": floats([[1, 2], [3, 4]])}, {"y": [3, 7]})


def test_a_length_is_asked_for_by_name(tmp_path, out):
    model = load(
        tmp_path, "g (float[N, 2] x, float[1] w) => (y, z) { n = Shape<end = 1>(x)\ny = Unsqueeze(w, n)\nz = Neg(w) }"
    )
    with pytest.raises(ngimport.Error, match=r"the shape of input 'x'\n  Pass --shape ['\"]x=\?,2['\"]"):
        model.export_onnx(out)


@pytest.mark.parametrize(
    ("constants", "message"), [({"xx": 1}, "no input 'xx'"), ({"x": [1, 2, 3]}, "input 'x': .*shape")]
)
def test_a_constant_must_fit_an_input(classifier, out, constants, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(classifier).export_onnx(out, constants=constants)


def test_the_opset_can_be_chosen(classifier, out):
    for opset, written in ((None, 17), (13, 13), (21, 21)):
        ngimport.load(classifier).export_onnx(out, opset=opset)
        assert [(each.domain, each.version) for each in onnx.load(out).opset_import] == [("", written)]
