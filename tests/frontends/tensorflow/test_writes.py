"""A write to a variable is applied or refused whenever a read comes after it."""

import numpy as np
import pytest

import ngimport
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
    meta_graph,
    node,
    placeholder,
    reference,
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
        graph = "versions { producer: 27 }" + placeholder("x", []) + variable("v", [], op) + graph
        return load_graph(tmp_path, graph, weights=weights, outputs=["y"], **options)

    return with_variable


def test_reads_see_the_writes_before_them_and_no_others(load):
    graph = node("old", "ReadVariableOp", "v") + node("add", "AssignAddVariableOp", "v", "x", "^old")
    graph += node("sub", "AssignSubVariableOp", "v", "old", "^add") + node("new", "ReadVariableOp", "v", "^add", "^sub")
    graph += node("later", "AssignVariableOp", "v", "x", "^new") + node("y", "Pack", "old", "new")
    assert load(graph)(3).tolist() == [10, 3]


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


@pytest.mark.parametrize("writer", ["ResourceApplyGradientDescent", "ResourceSparseApplyAdagrad"])
def test_a_write_without_a_translator_is_refused_only_if_it_matters(load, writer):
    graph = node("write", writer, "v", "x")
    assert load(graph + node("y", "ReadVariableOp", "v")).run() == {"y": 10}
    with pytest.raises(ngimport.Error, match=f"unsupported operator: {writer}"):
        load(graph + node("y", "ReadVariableOp", "v", "^write"))


def test_writes_that_race_are_refused(load):
    graph = node("set", "AssignVariableOp", "v", "x") + node("add", "AssignAddVariableOp", "v", "x")
    with pytest.raises(ngimport.Error, match="no fixed order: 'v'"):
        load(graph + node("y", "ReadVariableOp", "v", "^set", "^add"))


POSITIVE = const("zero", f32(0)) + node("p", "Greater", "x", "zero")


def test_a_write_in_a_branch_counts_only_if_the_branch_is_taken(load):
    then = node("ref", "RefSwitch", "v", "p") + node("c/then", "AssignSub", "ref:1", "c/Switch:1")
    graph = POSITIVE + cond("c", "p", "x", then, node("c/else", "Identity", "c/Switch"))
    model = load(graph + node("y", "Neg", "v", "^c/Merge"), "VariableV2")
    assert [model(-3), model(3), model(-3)] == [-10, -7, -7]


def test_a_write_in_a_loop_is_seen_by_later_iterations_and_afterwards(load):
    body = enter("handle", "w", "v") + node("old", "ReadVariableOp", "handle", "^w/i")
    body += node("add", "AssignAddVariableOp", "handle", "old")
    model = load(body + counted_loop("w", "x", "^add") + node("y", "ReadVariableOp", "v", "^w/i/Exit"))
    assert [model(0), model(3), model(1)] == [10, 80, 160]


def test_writes_through_a_handle_that_a_while_carries(load):
    count = node("add", "AssignAddVariableOp", "h", "by") + node("now", "ReadVariableOp", "h", "^add")
    count += const("limit", f32(20)) + node("less", "Less", "now:value:0", "limit:output:0")
    functions = function("t", ["h", "by"], count, go="less:z:0"), function("b", ["h", "by"], "", a="h", b="by")
    graph = node("w", "While", "v", "x", cond=reference("t"), body=reference("b")) + library(*functions)
    # The condition runs once more than the body.
    assert load(graph + node("y", "ReadVariableOp", "w"))(4) == 22


def test_a_write_without_a_translator_is_refused_inside_a_loop(load):
    graph = enter("handle", "w", "v") + node("step", "ResourceApplyAdam", "handle", "w/i")
    with pytest.raises(ngimport.Error, match="unsupported operator: ResourceApplyAdam"):
        load(graph + counted_loop("w", "x", "^step") + node("y", "ReadVariableOp", "v", "^w/i/Exit"))


def test_a_write_through_a_handle_that_a_branch_chose_is_refused(load):
    branches = node("c/then", "Identity", "c/Switch:1"), node("c/else", "Identity", "u", "^c/not")
    graph = POSITIVE + variable("u", [], "VarHandleOp") + node("c/not", "Identity", "c/Switch")
    graph += cond("c", "p", "v", *branches) + node("set", "AssignVariableOp", "c/Merge", "x")
    with pytest.raises(ngimport.Error, match="a choice between the handles of variables: 'c/Merge'"):
        load(graph + node("y", "ReadVariableOp", "v", "^set"))


ADD = node("add", "AssignAddVariableOp", "v", "x")


def test_a_write_after_the_read_shows_in_the_next_run(load, backend):
    graph = node("old", "ReadVariableOp", "v") + node("add", "AssignAddVariableOp", "v", "x", "^old")
    model = load(graph + node("y", "Identity", "old", "^add"), backend=backend)
    assert [model(1), model(2), model(0)] == [10, 11, 13]


def test_a_write_that_the_outputs_do_not_wait_for_is_not_run(load):
    model = load(ADD + node("read", "ReadVariableOp", "v") + node("y", "Mul", "read", "x"))
    assert ([model(2), model(2)], model.state) == ([20, 20], {})


def test_a_variable_that_nothing_reads_is_no_state(load):
    assert not load(ADD + node("y", "Neg", "x", "^add")).state


def test_a_run_for_other_outputs_may_write_what_the_usual_ones_read(load):
    model = load(node("add", "AssignAdd", "v", "x") + node("y", "Neg", "v"), "VariableV2")
    assert [model.run()["y"], model.run({"x": 5}, ["add"])["add"], model.run()["y"]] == [-10, 15, -15]


def test_an_input_that_only_a_write_reads_is_required(load):
    graph = node("old", "ReadVariableOp", "v") + node("set", "AssignVariableOp", "v", "x", "^old")
    model = load(graph + node("y", "Identity", "old", "^set"))
    assert [model(1), model(2)] == [10, 1]
    with pytest.raises(ngimport.Error, match="input 'x' was not fed"):
        model.run()


def test_a_tensor_inside_a_call_comes_with_the_calls_writes(tmp_path):
    body = node("old", "ReadVariableOp", "handle") + node("add", "AssignAddVariableOp", "handle", "by", "^old")
    graph = placeholder("x", []) + variable("v", [], "VarHandleOp") + call("f", "bump", "v", "x")
    graph += library(function("bump", ["handle", "by"], body, out="old:value:0"))
    model = load_graph(tmp_path, graph, weights=write_checkpoint(tmp_path / "net", {"v": f32(10)}), outputs=["f/old"])
    assert [model(1), model(1)] == [10, 11]


@pytest.mark.parametrize(
    "step",
    [
        node("step", "ResourceApplyGradientDescent", "v", "x", "x", "^old"),
        node("gradient_tape/slope", "Neg", "x")
        + node("step", "AssignSubVariableOp", "v", "gradient_tape/slope", "^old"),
        variable("m", [], "VarHandleOp")
        + node("gradient_tape/slope", "Neg", "x")
        + node("keep", "AssignVariableOp", "m", "gradient_tape/slope")
        + node("momentum", "ReadVariableOp", "m", "^keep")
        + node("step", "AssignSubVariableOp", "v", "momentum", "^old"),
    ],
)
def test_an_optimisers_update_is_not_run(load, step):
    model = load(node("old", "ReadVariableOp", "v") + step + node("y", "Mul", "old", "x", "^step"))
    assert ([model(2), model(2)], model.state) == ([20, 20], {})


def test_a_write_in_a_branch_that_a_default_turns_off_is_no_state(load):
    flag = const("off", False) + node("p", "PlaceholderWithDefault", "off", dtype=np.dtype(bool), shape=())
    then = node("ref", "RefSwitch", "v", "p") + node("c/then", "AssignSub", "ref:1", "c/Switch:1")
    graph = flag + cond("c", "p", "x", then, node("c/else", "Identity", "c/Switch"))
    model = load(graph + node("y", "Neg", "v", "^c/Merge"), "VariableV2")
    assert not model.state
    assert [model.run({"x": 3, "p": True})["y"], model(3)] == [-7, -7]


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "second"),
    [
        ("ResourceScatterUpdate", [[2, 0], [[7, 8], [5, 6]]], {}, [[5, 6], [2, 3], [7, 8]]),
        ("ResourceScatterSub", [[1, 1], 1], {}, [[0, 1], [-2, -1], [4, 5]]),
        ("ResourceScatterNdAdd", [[[0, 1]], [10]], {}, [[0, 21], [2, 3], [4, 5]]),
        ("ResourceStridedSliceAssign", [[2, 1], [0, 2], [-2, 1], 9], {"end_mask": 1}, [[0, 9], [2, 3], [4, 9]]),
    ],
)
def test_writes_to_part_of_a_variable(tmp_path, op, operands, attributes, second):
    *indices, updates = operands
    graph = variable("v", [3, 2], "VarHandleOp") + const("new", f32(updates))
    graph += "".join(const(f"i{place}", i32(each)) for place, each in enumerate(indices))
    graph += node("write", op, "v", *(f"i{place}" for place in range(len(indices))), "new", **attributes)
    weights = write_checkpoint(tmp_path / "net", {"v": f32([[0, 1], [2, 3], [4, 5]])})
    model = load_graph(tmp_path, graph + node("y", "ReadVariableOp", "v", "^write"), weights=weights, outputs=["y"])
    model.run()
    assert model.run()["y"].tolist() == second
