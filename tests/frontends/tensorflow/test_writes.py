"""A write to a variable is applied or refused whenever a read comes after it."""

import pytest

import ngimport
from tests.frontends.tensorflow.builders import (
    call,
    const,
    f32,
    function,
    library,
    load_graph,
    meta_graph,
    node,
    placeholder,
    signature,
    variable,
    write_checkpoint,
    write_saved_model,
)


@pytest.fixture
def load(tmp_path):
    """A graph with the input `x` and the variable `v`, which is 10, up to its tensor `y`."""

    def with_variable(graph, op="VarHandleOp", **options):
        weights = write_checkpoint(tmp_path / "net", {"v": f32(10)})
        graph = placeholder("x", []) + variable("v", [], op) + graph
        return load_graph(tmp_path, graph, weights=weights, outputs=["y"], **options)

    return with_variable


def test_reads_see_the_writes_before_them_and_no_others(load):
    graph = node("old", "ReadVariableOp", "v") + node("add", "AssignAddVariableOp", "v", "x", "^old")
    graph += node("sub", "AssignSubVariableOp", "v", "old", "^add") + node("new", "ReadVariableOp", "v", "^add", "^sub")
    graph += node("later", "AssignVariableOp", "v", "x", "^new") + node("y", "Pack", "old", "new")
    assert load(graph)(3).tolist() == [10, 3]


def test_every_run_starts_from_the_checkpoint(load):
    model = load(node("add", "AssignAddVariableOp", "v", "x") + node("y", "ReadVariableOp", "v", "^add"))
    assert [model(1), model(1)] == [11, 11]


def test_a_copy_of_a_reference_variable_sees_later_writes(load):
    graph = node("v/read", "Identity", "v") + node("set", "Assign", "v", "x") + node("y", "Neg", "v/read", "^set")
    assert load(graph, "VariableV2")(3) == -3


def test_a_write_inside_a_function_is_seen_after_the_call(load):
    bump = function("bump", ["handle", "by"], node("add", "AssignAddVariableOp", "handle", "by"))
    graph = call("first", "bump", "v", "x") + call("second", "bump", "v", "x", "^first")
    assert load(graph + node("y", "ReadVariableOp", "v", "^second") + library(bump))(3) == 16


def test_a_saved_models_set_up_comes_before_every_read(tmp_path):
    graph = variable("v", []) + const("five", f32(5)) + node("set", "Assign", "v", "five") + node("y", "Neg", "v")
    set_up = 'collection_def { key: "legacy_init_op" value { node_list { value: "set" } } }'
    folder = write_saved_model(tmp_path, meta_graph(graph, signature("s", {}, {"out": "y:0"}) + set_up))
    assert ngimport.load(folder).run() == {"out": -5}


@pytest.mark.parametrize("writer", ["ResourceApplyGradientDescent", "ResourceScatterUpdate"])
def test_a_write_without_a_translator_is_refused_only_if_it_matters(load, writer):
    graph = node("write", writer, "v", "x")
    assert load(graph + node("y", "ReadVariableOp", "v")).run() == {"y": 10}
    with pytest.raises(ngimport.Error, match=f"unsupported operator: {writer}"):
        load(graph + node("y", "ReadVariableOp", "v", "^write"))


def test_writes_that_race_are_refused(load):
    graph = node("set", "AssignVariableOp", "v", "x") + node("add", "AssignAddVariableOp", "v", "x")
    with pytest.raises(ngimport.Error, match="no fixed order: 'v'"):
        load(graph + node("y", "ReadVariableOp", "v", "^set", "^add"))
