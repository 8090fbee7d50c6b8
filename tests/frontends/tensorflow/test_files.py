"""Kinds of file, stored tensors, signatures, and what is said about the wrong file."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ngimport
from frontends.tensorflow.recognition import recognises
from tests.frontends.tensorflow.builders import (
    Raw,
    binary,
    const,
    f32,
    load_graph,
    meta_graph,
    node,
    placeholder,
    saver,
    signature,
    tensor,
    variable,
    write,
    write_checkpoint,
    write_saved_model,
)

MODELS = Path(__file__).parents[3] / "models"
DOUBLE = placeholder("x", [None]) + const("two", f32(2)) + node("y", "Mul", "x", "two") + node("z", "Neg", "x")
SCALED = placeholder("x", [2]) + variable("w", [2]) + node("y", "Mul", "x", "w") + saver({"w": "w"})
FORMS = {
    "GraphDef": DOUBLE,
    "MetaGraphDef": meta_graph(DOUBLE),
    "SavedModel": f"saved_model_schema_version: 1 meta_graphs {{ {meta_graph(DOUBLE)} }}",
}


@pytest.mark.parametrize("message", FORMS)
@pytest.mark.parametrize("as_text", [False, True])
def test_each_kind_of_file_is_told_from_its_content(tmp_path, message, as_text):
    contents = "# exported\n" + FORMS[message] if as_text else binary(message, FORMS[message])
    model = ngimport.load(write(tmp_path / "anything.onnx", contents))
    assert {name: y.tolist() for name, y in model.run({"x": [1, 3]}).items()} == {"y": [2, 6], "z": [-1, -3]}


@pytest.mark.parametrize("path", ["digits", "digits/saved_model.pb"])
def test_a_keras_export_gives_what_tensorflow_recorded(path):
    assert ngimport.compare(MODELS / "tensorflow" / path, against=MODELS / "tensorflow" / "recording.npz").passed


@pytest.mark.parametrize(
    "path", ["onnx/digits.onnx", "cntk/digits.model", "caffe2/predict_net.pb", "caffe2/init_net.pb"]
)
def test_other_frameworks_files_are_not_claimed(path):
    assert not recognises(MODELS / path, memoryview((MODELS / path).read_bytes()))


@pytest.mark.parametrize("data", [np.random.default_rng(0).bytes(999), b"node of a tree\n", b'name: "net" layer { }'])
def test_other_data_is_not_claimed(data):
    assert not recognises(Path("model.pb"), memoryview(data))


@pytest.mark.parametrize("message", FORMS)
def test_a_truncated_file_is_called_that(tmp_path, message):
    with pytest.raises(ngimport.Error, match=f"truncated or damaged.*{message}"):
        ngimport.load(write(tmp_path / "model", binary(message, FORMS[message])[:50]))


def test_a_damaged_file_gives_an_error_or_a_result_but_no_traceback(tmp_path):
    write_checkpoint(tmp_path / "model", {"w": f32([2, 3])})
    data, random = binary("MetaGraphDef", meta_graph(SCALED)), np.random.default_rng(0)
    refused = 0
    for at in range(len(data)):
        damaged = data[:at] + random.bytes(1) + data[at + 1 :]
        try:
            ngimport.load(write(tmp_path / "model.meta", damaged), backend="numpy").run({"x": [1, 1]})
        except ngimport.Error:
            refused += 1
    assert refused > len(data) / 2


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("dtype: DT_FLOAT float_val: [1, 2]", f32([1, 2, 2])),
        ("dtype: DT_FLOAT", f32([0, 0, 0])),
        ("dtype: DT_DOUBLE double_val: -inf", np.full(3, -np.inf)),
        ("dtype: DT_INT8 int_val: [-3, 4]", np.int8([-3, 4, 4])),
        ("dtype: DT_HALF half_val: [15360, 49152, 0]", np.float16([1, -2, 0])),
        ("dtype: DT_COMPLEX64 scomplex_val: [1, 2]", np.complex64([1 + 2j] * 3)),
        ("dtype: DT_BOOL bool_val: [true, false]", np.array([True, False, False])),
        (r'dtype: DT_STRING string_val: "\303\251"', np.array(["é"] * 3)),
    ],
)
def test_a_short_list_of_values_is_filled_out_with_its_last(tmp_path, stored, expected):
    graph = node("c", "Const", value=Raw(f"tensor {{ {stored} tensor_shape {{ dim {{ size: 3 }} }} }}"))
    assert_array_equal(load_graph(tmp_path, graph).run()["c"], expected, strict=True)


@pytest.mark.parametrize(("producer", "shape"), [(21, None), (22, ())])
def test_an_empty_shape_is_unknown_in_old_graphs(tmp_path, producer, shape):
    graph = placeholder("x", []) + node("y", "Neg", "x") + f"versions {{ producer: {producer} }}"
    assert load_graph(tmp_path, graph).inputs["x"].shape == shape


@pytest.mark.parametrize("given", ["net.index", "net.data-00000-of-00001", "checkpoint"])
def test_a_checkpoint_in_place_of_the_model_points_to_the_meta_graph(tmp_path, given):
    write(tmp_path / "net.meta", meta_graph(SCALED))
    write(tmp_path / "checkpoint", 'model_checkpoint_path: "net"\n')
    write_checkpoint(tmp_path / "net", {"w": f32([2, 3])})
    with pytest.raises(ngimport.Error, match=r"checkpoint.*\n  Pass .*net\.meta"):
        ngimport.load(tmp_path / given)


@pytest.mark.parametrize("given", ["variables", "variables/variables.index", "fingerprint.pb"])
def test_a_part_of_a_saved_model_points_to_its_folder(given):
    with pytest.raises(ngimport.Error, match=r"Pass the .*folder, '.*digits'"):
        ngimport.load(MODELS / "tensorflow" / "digits" / given)


def test_a_checkpoint_without_any_graph_says_how_to_get_one(tmp_path):
    write_checkpoint(tmp_path / "net", {"w": f32([2, 3])})
    with pytest.raises(ngimport.Error, match="export a SavedModel"):
        ngimport.load(tmp_path / "net.index")


def test_options_that_do_not_apply_are_refused(tmp_path):
    with pytest.raises(ngimport.Error, match="no variables"):
        load_graph(tmp_path, DOUBLE, weights=tmp_path / "net")
    with pytest.raises(ngimport.Error, match="no signatures"):
        load_graph(tmp_path, DOUBLE, signature="serving_default")


def with_signatures(folder, *names):
    signatures = [signature(name, {"in": "x:0"}, {"out": tensor}) for name, tensor in zip(names, "yz", strict=False)]
    return write_saved_model(folder, meta_graph(DOUBLE, " ".join(signatures)))


@pytest.mark.parametrize(
    ("names", "chosen", "expected"),
    [(["a", "serving_default"], None, -5), (["only"], None, 10), (["a", "serving_default"], "a", 10)],
)
def test_choosing_a_signature(tmp_path, names, chosen, expected):
    assert ngimport.load(with_signatures(tmp_path, *names), signature=chosen).run({"in": [5]}) == {"out": expected}


def test_an_unclear_signature_lists_the_choices(tmp_path):
    folder = with_signatures(tmp_path, "encode", "predict")
    with pytest.raises(ngimport.Error, match="none is the default: 'encode', 'predict'"):
        ngimport.load(folder)
    with pytest.raises(ngimport.Error, match=r"no signature 'perdict'.*\n  did you mean 'predict'"):
        ngimport.load(folder, signature="perdict")


def test_the_graph_tagged_for_serving_on_a_cpu_is_taken(tmp_path):
    others = [meta_graph(const("y", f32(0)), tags=tags) for tags in (["train"], ["serve", "tpu"])]
    assert list(ngimport.load(write_saved_model(tmp_path, *others, meta_graph(DOUBLE))).inputs) == ["x"]


def test_a_signature_may_feed_an_inner_tensor(tmp_path):
    graph = (
        placeholder("records") + node("x", "ParseExample", "records") + node("y", "Neg", "x") + node("z", "Exp", "y")
    )
    folder = write_saved_model(tmp_path, meta_graph(graph, signature("serving_default", {"in": "x:0"}, {"out": "z:0"})))
    assert ngimport.load(folder, outputs=["y"]).run({"in": [5]}) == {"y": -5}


def test_two_keys_may_name_one_input(tmp_path):
    keys = signature("s", {"a": "x:0", "b": "x:0"}, {"out": "y:0"})
    model = ngimport.load(write_saved_model(tmp_path, meta_graph(DOUBLE, keys)))
    for feeds in {"a": f32([1])}, {"b": f32([1])}, {"a": f32([1]), "b": f32([1])}:
        assert model.run(feeds) == {"out": 2}
    with pytest.raises(ngimport.Error, match="the feeds 'a', 'b' name one tensor, and differ"):
        model.run({"a": f32([1]), "b": f32([2])})


def test_keras_3_has_the_saver_restore_copies_of_its_variables(tmp_path):
    graph = placeholder("x", [1]) + variable("kernel", [1], "VarHandleOp") + variable("Variable", [1], "VarHandleOp")
    graph += node("start", "ReadVariableOp", "kernel") + node(
        "Variable/Assign", "AssignVariableOp", "Variable", "start"
    )
    graph += node("read", "ReadVariableOp", "kernel") + node("y", "Mul", "x", "read") + saver({"Variable": "key"})
    rest = signature("s", {"x": "x:0"}, {"y": "y:0"}) + "object_graph_def { }"
    assert ngimport.load(write_saved_model(tmp_path, meta_graph(graph, rest), key=f32([3])))([2]) == 6


def test_a_signatures_default_makes_its_input_optional(tmp_path):
    default = f'defaults {{ key: "in" value {{ {tensor(f32([4]))} }} }}'
    model = ngimport.load(
        write_saved_model(tmp_path, meta_graph(DOUBLE, signature("s", {"in": "x:0"}, {"out": "y:0"}, default)))
    )
    assert (model.run(), model.run({"in": [1]})) == ({"out": 8}, {"out": 2})


def test_a_saved_object_without_signatures_says_how_to_add_one(tmp_path):
    with pytest.raises(ngimport.Error, match="signatures="):
        ngimport.load(write_saved_model(tmp_path, meta_graph(DOUBLE, "object_graph_def { }")))
