"""Where TensorFlow runs a check that fails, so does ngimport, and so does an exported file."""

import numpy as np
import onnxruntime
import pytest

import ngimport
from ngcore.runtime.executable import plan_of
from tests.frontends.tensorflow.builders import (
    call,
    cond,
    const,
    counted_loop,
    enter,
    f32,
    function,
    i32,
    library,
    load_graph,
    node,
    placeholder,
    reference,
)

SCALARS_HAVE_SHAPES = "versions { producer: 27 }"
X = SCALARS_HAVE_SHAPES + placeholder("x", []) + const("zero", f32(0))
X += node("ok", "Greater", "x", "zero") + const("say", "x is {low}:")
BODY = node("assert", "Assert", "ok", "say", "x")
GUARD = node("c/then", "Identity", "c/Switch:1") + node("c/x", "Switch", "x", "ok")
GUARD += node("c/assert", "Assert", "c/Switch", "say", "c/x")
IN_FUNCTIONS = library(
    function("complain", ["ok", "say", "x"], BODY, out="x"), function("nothing", ["ok", "say", "x"], "", out="x")
)
BRANCHES = {"then_branch": reference("nothing"), "else_branch": reference("complain")}

GRAPHS = {
    "by a control edge": BODY + node("y", "Neg", "x", "^assert"),
    "through a constant": BODY + node("m", "Const", "^assert", value=f32(-1)) + node("y", "Mul", "x", "m"),
    "in a call": call("f", "complain", "ok", "say", "x") + node("y", "Neg", "f") + IN_FUNCTIONS,
    "guarded": cond("c", "ok", "ok", GUARD, node("c/else", "Identity", "c/Switch", "^c/assert"))
    + node("y", "Neg", "x", "^c/Merge"),
    "guarded by If": node("g", "If", "ok", "ok", "say", "x", **BRANCHES) + node("y", "Neg", "x", "^g") + IN_FUNCTIONS,
}


def exported(model, folder):
    model.export_onnx(folder / "out.onnx")
    runtime = onnxruntime.InferenceSession(folder / "out.onnx")
    return lambda x, dtype="f": runtime.run(None, {"x": np.array(x, dtype)})[0]


@pytest.mark.parametrize("name", GRAPHS)
def test_an_assertion_raises_with_the_models_message(tmp_path, backend, name):
    model = load_graph(tmp_path, X + GRAPHS[name], outputs=["y"], backend=backend)
    assert model(2) == exported(model, tmp_path)(2) == -2
    assert "switch" not in str(model.graph)
    with pytest.raises(ngimport.Error, match=r"\(Assert\): assertion failed: x is \{low\}: -3.0"):
        model(-3)
    with pytest.raises(Exception, match="out of data bounds"):
        exported(model, tmp_path)(-3)


def test_an_assertion_that_nothing_waits_for_is_not_run(tmp_path):
    assert load_graph(tmp_path, X + BODY + node("y", "Neg", "x"), outputs=["y"])(-3) == 3


def test_an_assertion_before_a_fed_tensor_is_not_run(tmp_path):
    graph = X + GRAPHS["by a control edge"] + node("z", "Neg", "y")
    assert load_graph(tmp_path, graph, inputs=["y"], outputs=["z"])(3) == -3


def test_an_assertion_in_a_branch_counts_only_if_that_is_taken(tmp_path, backend):
    graph = X + const("limit", f32(-10)) + node("far", "Less", "x", "limit") + node("c/ok", "Switch", "ok", "far")
    then = node("c/assert", "Assert", "c/ok:1", "say") + node("c/then", "Neg", "c/Switch:1", "^c/assert")
    graph += cond("c", "far", "x", then, node("c/else", "Identity", "c/Switch"))
    model = load_graph(tmp_path, graph, outputs=["c/Merge"], backend=backend)
    for run in model, exported(model, tmp_path):
        assert run(-3) == -3
        with pytest.raises(Exception, match=r"x is \{low\}|out of data bounds"):
            run(-30)


def test_an_assertion_in_a_loop_is_run_in_each_step(tmp_path, backend):
    graph = X + const("three", f32(3)) + enter("w/three", "w", "three") + node("w/ok", "Less", "w/i", "w/three")
    graph += node("w/assert", "Assert", "w/ok", "w/i") + counted_loop("w", "x", "^w/assert")
    model = load_graph(tmp_path, graph, outputs=["w/i/Exit"], backend=backend)
    for run in model, exported(model, tmp_path):
        assert run(3) == 3
        with pytest.raises(Exception, match=r"assertion failed: 3\.0|out of data bounds"):
            run(5)


SHORT = placeholder("x", [None]) + node("n", "Size", "x") + const("most", i32(3)) + node("ok", "Less", "n", "most")


@pytest.mark.parametrize("in_loop", [False, True])
def test_an_assertion_on_lengths_costs_no_step(tmp_path, in_loop):
    def loaded(*waits):
        graph = SHORT + node("assert", "Assert", "ok", "n") + node("y", "Neg", "x", *waits)
        if in_loop:
            graph = SHORT + enter("w/x", "w", "x") + enter("w/most", "w", "most") + node("w/n", "Size", "w/x")
            graph += node("w/ok", "Less", "w/n", "w/most") + node("assert", "Assert", "w/ok", "w/n")
            graph += node("w/next", "Neg", "w/h") + counted_loop("w", "n", *waits, h=("x", "w/next"))
            graph += node("y", "Identity", "w/h/Exit")
        return load_graph(tmp_path, graph, outputs=["y"])

    def steps(model):
        ready = model._runner.prepare({"x": f32([1, 2])})
        return repr(plan_of(ready.executable, ready.arrays))

    assert steps(loaded("^assert")) == steps(loaded())
    with pytest.raises(ngimport.Error, match="assertion failed: 4"):
        loaded("^assert")([1, 2, 3, 4])


def test_a_message_needs_no_operators_for_text(tmp_path):
    graph = X + node("text", "StringFormat", "x", template="saw {} today", placeholder="{}")
    graph += node("odd", "Unheard", "x") + node("assert", "Assert", "ok", "text", "odd")
    with pytest.raises(ngimport.Error, match=r"assertion failed: saw -1.0 today \.\.\."):
        load_graph(tmp_path, graph + node("y", "Neg", "x", "^assert"), outputs=["y"])(-1)


@pytest.mark.parametrize("reader", [node("y", "Neg", "checked"), node("y", "Neg", "x", "^checked")])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_check_numerics(tmp_path, backend, reader, bad):
    graph = placeholder("x", [2]) + node("checked", "CheckNumerics", "x", message="bad scores") + reader
    model = load_graph(tmp_path, graph, outputs=["y"], backend=backend)
    for run in model, exported(model, tmp_path):
        assert run([1, 2]).tolist() == [-1, -2]
        with pytest.raises(Exception, match=r"bad scores|out of data bounds"):
            run([1, bad])


def test_an_exported_gather_refuses_a_negative_index_too(tmp_path):
    graph = placeholder("x", [None], np.dtype("int32")) + const("t", f32([5, 6])) + node("y", "Gather", "t", "x")
    run = exported(load_graph(tmp_path, graph), tmp_path)
    assert run([1, 0], "i4").tolist() == [6, 5]
    with pytest.raises(Exception, match="out of data bounds"):
        run([-1], "i4")


def test_convert_lists_a_check_that_onnx_cannot_express(tmp_path):
    graph = X + node("z", "AsString", "x") + node("same", "Equal", "z", "z") + node("odd", "Assert", "same", "say")
    (tmp_path / "graph.pbtxt").write_text(graph + BODY + node("y", "Neg", "x", "^assert", "^odd"))
    conversion = ngimport.convert(tmp_path / "graph.pbtxt", tmp_path / "out.onnx", {"x": 1}, outputs=["y"])
    assert conversion.verified
    assert (
        "the checks of node 'odd' (Assert) were not exported, so the file may accept inputs that the source rejects"
        in conversion.notes
    )
    with pytest.raises(Exception, match="out of data bounds"):
        onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, {"x": f32(-1)})
