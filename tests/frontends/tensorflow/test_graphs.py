"""Names, calls, and which tensors count as inputs and outputs."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.builders import (
    FLOAT,
    Raw,
    call,
    const,
    f32,
    function,
    i32,
    library,
    load_graph,
    node,
    placeholder,
    reference,
    saver,
    variable,
    write_checkpoint,
)

HALVES = node("y", "Sub", "halves", "halves:1") + node("halves", "Split", "axis", "x", num_split=2, T=FLOAT)
HALVES += const("axis", i32(0)) + placeholder("x", [2])


def test_any_tensor_can_be_fetched_or_fed(tmp_path):
    model = load_graph(tmp_path, HALVES)
    assert model.run({"x:0": [5, 2]}, ["y:0", "halves", "halves:1"]) == {"y:0": 3, "halves": 5, "halves:1": 2}
    assert load_graph(tmp_path, HALVES, inputs=["halves:1"]).run({"x": [5, 2], "halves:1": [1]}) == {"y": 4}
    with pytest.raises(ngimport.Error, match="tensor 'halves:2'"):
        model.run({"x": [5, 2]}, ["halves:2"])


def test_a_fed_inner_tensor_keeps_its_dtype(tmp_path):
    double = np.dtype("float64")
    graph = placeholder("x", [1], double) + node("a", "Neg", "x", T=double) + node("y", "Add", "a", "x")
    assert load_graph(tmp_path, graph, inputs=["a"]).run({"x": [0.0], "a": [0.1]})["y"].tolist() == [0.1]


def test_a_placeholder_with_a_default_is_optional(tmp_path):
    graph = const("one", f32(1)) + node("keep", "PlaceholderWithDefault", "one", dtype=FLOAT, shape=())
    model = load_graph(tmp_path, graph + placeholder("x", [1]) + node("y", "Mul", "x", "keep"))
    assert list(model.inputs) == ["x"]
    assert (model.run({"x": [4]}), model.run({"x": [4], "keep": 0.5})) == ({"y": 4}, {"y": 2})


@pytest.mark.parametrize("shape", [reference("f"), [3, 3], "3", 3])
def test_an_attribute_of_another_kind_is_no_shape(tmp_path, shape):
    model = load_graph(tmp_path, node("x", "Placeholder", dtype=FLOAT, shape=shape) + node("y", "Neg", "x"))
    assert model.run({"x": [4, 5]})["y"].tolist() == [-4, -5]


def test_a_list_of_axes_that_constants_settle_has_a_known_length(tmp_path):
    """As `tf.tensordot` works its free axes out."""
    graph = placeholder("x", [None, 2, 3]) + const("all", i32([0, 1, 2])) + const("summed", i32([1]))
    graph += node("free", "ListDiff", "all", "summed") + node("shape", "Shape", "x")
    graph += node("kept", "Gather", "shape", "free") + const("one", f32(1)) + node("y", "Fill", "kept", "one")
    assert load_graph(tmp_path, graph).outputs["y"].shape == (None, 3)


def test_nested_calls_are_inlined_and_name_their_tensors(tmp_path):
    best = function("best", ["row"], node("top", "TopK", "row", k=1), where="top:indices:0", value="top:values:0")
    body = node("inner", "best", "a") + node("sum", "AddV2", "inner:value:0", "a")
    outer = function("outer", ["a"], body, total="sum:z:0", place="inner:where:0")
    model = load_graph(tmp_path, placeholder("x", [2]) + call("f", "outer", "x") + library(best, outer))
    assert {name: y.tolist() for name, y in model.run({"x": [1, 5]}).items()} == {"f": [6, 10], "f:1": [1]}
    assert model.run({"x": [1, 5]}, ["f/inner/top"]) == {"f/inner/top": 5}


def test_a_function_takes_attributes_from_its_call(tmp_path):
    leaky = function(
        "leaky", ["a"], node("r", "LeakyRelu", "a", alpha=Raw('placeholder: "slope"')), b="r:activations:0"
    )
    assert load_graph(tmp_path, placeholder("x", [1]) + node("y", "leaky", "x", slope=0.5) + library(leaky))([-4]) == -2


def test_deep_nesting_needs_no_recursion(tmp_path):
    functions = [function(f"f{i}", ["a"], call("c", f"f{i + 1}", "a"), b="c:output:0") for i in range(1100)]
    last = function("f1100", ["a"], node("n", "Neg", "a"), b="n:y:0")
    assert load_graph(tmp_path, placeholder("x", [1]) + call("y", "f0", "x") + library(*functions, last))([2]) == -2


@pytest.mark.parametrize(
    ("graph", "complaint"),
    [
        (node("y", "Neg", "xx"), r"node 'y' \(Neg\): it reads 'xx', which is not in the graph"),
        (placeholder("x"), "two nodes are named 'x'"),
        (call("y", "absent", "x"), "calls a function that the file lacks"),
        (call("y", "f", "x", "x") + library(function("f", ["a"], "", b="a")), "passes 2 arguments"),
        (
            call("y", "f", "x") + library(function("f", ["a"], call("c", "f", "a"), b="c:output:0")),
            "recursive call of f",
        ),
        (node("y", "Neg", "x", saturate=True), "Neg with attribute 'saturate'"),
    ],
    ids=lambda given: "" if "{" in given else given,
)
def test_a_graph_that_cannot_run_says_why(tmp_path, graph, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        load_graph(tmp_path, placeholder("x", [1]) + graph)


def test_outputs_are_what_nothing_consumes_with_control_edges_counted(tmp_path):
    graph = placeholder("x", [1]) + placeholder("unused") + node("ok", "IsFinite", "x") + node("check", "Assert", "ok")
    graph += node("first", "Exp", "x") + node("y", "Neg", "x", "^check", "^first") + const("version", i32(3))
    model = load_graph(tmp_path, graph + node("log", "HistogramSummary", "version", "x") + const("note", i32(1)))
    assert (list(model.inputs), list(model.outputs)) == (["x"], ["y", "note"])
    assert model.run({"x": [2], "unused": 0})["y"] == -2


TRAINING = (
    placeholder("x", [1])
    + placeholder("labels", [1])
    + variable("w", [1])
    + node("w/read", "Identity", "w")
    + const("w/start", f32([0]))
    + node("w/Assign", "Assign", "w", "w/start")
    + node("init", "NoOp", "^w/Assign")
    + node("logits", "Mul", "x", "w/read")
    + node("loss", "SquaredDifference", "logits", "labels")
    + node("accuracy", "Equal", "logits", "labels")
    + variable("count", [1])
    + node("metric", "Add", "count", "logits")
    + node("gradients/Shape", "Shape", "logits")
    + node("gradients/Mul", "MulGrad", "loss", "w/read")
    + node("step", "ApplyGradientDescent", "w", "gradients/Mul")
    + node("summary", "ScalarSummary", "loss")
    + saver({"w": "w"})
)


@pytest.mark.parametrize(
    ("ending", "expected"), [("", {"logits": 6}), (node("y", "Neg", "logits"), {"logits": 6, "y": -6})]
)
def test_the_leftovers_of_training_are_neither_outputs_nor_inputs(tmp_path, ending, expected):
    model = load_graph(tmp_path, TRAINING + ending, weights=write_checkpoint(tmp_path / "net", {"w": f32([3])}))
    assert (list(model.inputs), list(model.weights)) == (["x"], ["w"])
    assert model.run({"x": [2]}) == expected
    assert model.run({"x": [2], "labels": [4]}, ["loss"]) == {"loss": 4}
