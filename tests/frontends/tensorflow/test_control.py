"""Branches and loops in both of TensorFlow's forms."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.builders import (
    FLOAT,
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

INPUTS = placeholder("x", [None]) + placeholder("p", [], np.dtype(bool)) + placeholder("n", [], np.dtype("int32"))
NEGATE = function("negate", ["a"], node("b", "Neg", "a"), b="b:y:0")
SQUARE = function("square", ["a"], node("b", "Square", "a"), b="b:y:0")


def square_or_negate(name, x, flag="p"):
    branches = node(f"{name}/then", "Square", f"{name}/Switch:1"), node(f"{name}/else", "Neg", f"{name}/Switch")
    return cond(name, flag, x, *branches)


@pytest.fixture
def load(tmp_path):
    """A function from the feeds that differ from x = [2, 3], p = True and n = 3 to the outputs, as lists."""

    def with_inputs(graph, *outputs):
        model = load_graph(tmp_path, INPUTS + graph, outputs=outputs or None)
        return lambda **feeds: [y.tolist() for y in model.run({"x": [2, 3], "p": True, "n": 3} | feeds).values()]

    return with_inputs


def test_a_merge_gives_the_live_input_and_its_position(load):
    graph = node("s", "Switch", "x", "p") + node("neg", "Neg", "s") + node("y", "Merge", "s:1", "neg")
    run = load(graph, "y", "y:1")
    assert (run(p=True), run(p=False)) == ([[2, 3], 0], [[-2, -3], 1])


def test_deadness_follows_control_edges_to_constants(load):
    pivots = node("t", "Identity", "c/Switch:1") + node("f", "Identity", "c/Switch")
    branches = node("c/then", "Const", "^t", value=f32(1)), node("c/else", "Const", "^f", value=f32(2))
    run = load(pivots + cond("c", "p", "p", *branches), "c/Merge")
    assert (run(p=True), run(p=False)) == ([1], [2])


def test_the_other_branch_does_not_run(load):
    branches = node("c/then", "Identity", "c/Switch:1"), node("c/else", "Gather", "c/Switch", "far")
    run = load(const("far", i32([7])) + cond("c", "p", "x", *branches), "c/Merge")
    assert run() == [[2, 3]]
    with pytest.raises(ngimport.Error, match="'c/else'"):
        run(p=False)


def test_the_results_of_one_cond_share_their_random_numbers(load):
    noise = node("shape", "Shape", "c/Switch:1") + node("c/then", "RandomUniform", "shape", dtype=FLOAT)
    graph = cond("c", "p", "x", noise, node("c/else", "Neg", "c/Switch")) + node("twice", "Add", "c/then", "c/then")
    once, twice = load(graph + node("c/Merge_1", "Merge", "c/else", "twice"), "c/Merge", "c/Merge_1")()
    assert twice == [2 * each for each in once]


def test_merges_of_one_name_scope_may_depend_on_each_other(load):
    graph = square_or_negate("c", "x") + node("again", "Switch", "c/Merge", "p") + node("sq", "Square", "again:1")
    assert load(graph + node("c/Merge_1", "Merge", "again", "sq"), "c/Merge", "c/Merge_1")() == [[4, 9], [16, 81]]


def test_a_cond_inside_a_cond(load):
    inner = node("q", "Cast", "n", DstT=np.dtype(bool)) + node("inner_q", "Switch", "q", "p")
    inner += square_or_negate("d", "c/Switch:1", "inner_q:1") + node("c/then", "Identity", "d/Merge")
    run = load(cond("c", "p", "x", inner, node("c/else", "Identity", "c/Switch")), "c/Merge")
    assert (run(), run(n=0), run(p=False)) == ([[4, 9]], [[-2, -3]], [[2, 3]])


def test_nesting_is_refused_before_it_can_overflow_the_stack(load):
    def nested(depth):
        graph, x, flag = node(f"c{depth}/Merge", "Square", f"c{depth - 1}/Switch:1"), "x", "p"
        for i in range(depth):
            branches = node(f"c{i}/then", "Identity", f"c{i + 1}/Merge"), node(f"c{i}/else", "Neg", f"c{i}/Switch")
            graph += cond(f"c{i}", flag, x, *branches) + node(f"p{i}", "Switch", flag, flag)
            x, flag = f"c{i}/Switch:1", f"p{i}:1"
        return load(graph, "c0/Merge")

    assert nested(50)() == [[4, 9]]
    with pytest.raises(ngimport.Error, match="Merge inside more than 50 branches and loops: 'c199/Merge'"):
        nested(200)


def test_a_placeholder_made_inside_a_branch_is_an_input(load):
    then = node("t", "Identity", "c/Switch:1") + node("c/then", "Placeholder", "^t", dtype=FLOAT)
    run = load(cond("c", "p", "x", then, node("c/else", "Neg", "c/Switch")), "c/Merge")
    assert run(**{"c/then": [7]}) == [[7]]


def test_tensors_inside_a_branch_are_no_outputs_and_cannot_be_named(tmp_path):
    graph = INPUTS + square_or_negate("c", "x") + node("c/switch_t", "Identity", "c/Switch:1")
    assert list(load_graph(tmp_path, graph).outputs) == ["c/Merge"]
    for cut in ({"inputs": ["c/then"]}, {"outputs": ["c/then:0"]}):
        with pytest.raises(ngimport.Error, match="'c/then' cannot be fed or fetched: it is inside a branch"):
            load_graph(tmp_path, graph, **cut)


def doubling(count="n"):
    return counted_loop("w", count, h=("x", "twice")) + node("twice", "Add", "w/h", "w/h")


def test_a_loop_runs_any_number_of_times(load):
    run = load(doubling(), "w/h/Exit", "w/i/Exit")
    assert (run(), run(n=0)) == ([[16, 24], 3], [[2, 3], 0])


def test_a_loop_inside_a_loop(load):
    inner = counted_loop("v", "w/i", h=("w/h", "twice")) + node("twice", "Add", "v/h", "v/h")
    assert load(inner + counted_loop("w", "n", h=("x", "v/h/Exit")), "w/h/Exit")(n=4) == [[2 * 2**6, 3 * 2**6]]


def test_a_loop_leaves_out_the_values_that_the_outputs_do_not_need(load):
    graph = counted_loop("w", "n", kept=("x", "gradients/push")) + node("gradients/push", "StackPushV2", "w/kept")
    graph += node("train", "NoOp", "^w/kept/Exit") + node("y", "Neg", "w/i/Exit")
    assert load(graph)() == [-3]


def test_a_long_body_needs_no_recursion(load):
    chain = "".join(node(f"n{i + 1}", "Identity", f"n{i}") for i in range(3000)) + node("n0", "Neg", "w/h")
    assert load(chain + counted_loop("w", "n", h=("x", "n3000")), "w/h/Exit")() == [[-2, -3]]


def test_each_call_of_a_function_has_its_own_loop(load):
    body = doubling().replace('Switch:1"', 'Switch:output_true:0"')
    graph = call("first", "f", "x", "n") + call("y", "f", "first", "n")
    assert load(graph + library(function("f", ["x", "n"], body, y="w/h/Exit:output:0")), "y")(n=2) == [[32, 48]]


@pytest.mark.parametrize(
    ("condition", "feeds", "taken"),
    [("p", {}, True), ("p", {"p": False}, False), ("n", {"n": -1}, True), ("n", {"n": 0}, False), ("z", {}, True)],
)
def test_if_takes_any_tensor_as_its_condition(load, condition, feeds, taken):
    graph = node("z", "ZerosLike", "x") + library(NEGATE, SQUARE)
    graph += node("y", "StatelessIf", condition, "x", then_branch=reference("square"), else_branch=reference("negate"))
    assert load(graph, "y")(**feeds) == [[4, 9] if taken else [-2, -3]]


def test_case_takes_the_last_branch_for_an_index_out_of_range(load):
    graph = node("y", "Case", "n", "x", branches=[reference("negate"), reference("square")]) + library(NEGATE, SQUARE)
    run = load(graph, "y")
    assert [run(n=n) for n in (0, 1, 2, -1)] == [[[-2, -3]], *[[[4, 9]]] * 3]


def test_a_while_may_lengthen_its_value(load):
    test = function("t", ["h", "k"], node("s", "Size", "h") + node("l", "Less", "s:output:0", "k"), go="l:z:0")
    joined = const("axis", i32(0)) + node("c", "ConcatV2", "h", "h", "axis:output:0")
    body = function("b", ["h", "k"], joined, longer="c:output:0", same="k")
    graph = node("y", "While", "x", "n", cond=reference("t"), body=reference("b")) + library(test, body)
    assert load(graph, "y", "y:1")(n=5) == [[2, 3] * 4, 5]


@pytest.mark.parametrize(
    ("graph", "complaint"),
    [
        (node("m", "Merge", "x", "y") + node("y", "Neg", "m"), r"node '[my]' \(\w+\): it is on a cycle"),
        (node("y", "Merge", "x", "n1") + node("n1", "NextIteration", "y"), "on a cycle.*not a loop"),
        (node("s", "Switch", "x", "p") + node("y", "Merge", "s", "x"), "not the branches of one condition: 'y'"),
        (node("y", "Exit", "x"), "Exit outside a loop: 'y'"),
        (enter("e", "w", "x") + node("y", "Exit", "e"), "Exit from a malformed loop: 'y'"),
        (doubling() + node("y", "Exit", "twice"), "Exit from a malformed loop: 'y'"),
        (node("y", "Switch", "x"), r"node 'y' \(Switch\): it is damaged"),
        (node("y", "Case", "n"), r"node 'y' \(Case\): it is damaged"),
        (
            node("y", "While", "x", "x", cond=reference("negate"), body=reference("negate")) + library(NEGATE),
            r"node 'y' \(While\): it passes 2 arguments",
        ),
    ],
    ids=lambda given: "" if "{" in given else given,
)
def test_malformed_control_flow_names_a_node(load, graph, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        load(graph, "y")
