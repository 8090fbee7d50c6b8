"""Stacks, and the tensor arrays that have no flow of their own."""

from tests.frontends.tensorflow.builders import (
    FLOAT,
    const,
    counted_loop,
    enter,
    f32,
    i32,
    load_graph,
    node,
    placeholder,
)

INPUTS = placeholder("x", [None]) + placeholder("n", [], i32(0).dtype)


def test_two_early_arrays_may_start_from_one_constant(tmp_path):
    graph = INPUTS + const("flow", f32(0)) + node("a", "TensorArray", "n", dtype=FLOAT)
    graph += node("b", "TensorArray", "n", dtype=FLOAT) + node("filled", "TensorArrayUnpack", "a", "x", "flow")
    graph += enter("in_a", "w", "a") + enter("in_b", "w", "b") + enter("in_filled", "w", "filled")
    graph += node("read", "TensorArrayRead", "in_a", "w/i", "in_filled") + node("square", "Square", "read")
    graph += node("write", "TensorArrayWrite", "in_b", "w/i", "square", "w/rows")
    graph += counted_loop("w", "n", rows=("flow", "write")) + node("y", "TensorArrayPack", "b", "w/rows/Exit")
    assert load_graph(tmp_path, graph, outputs=["y"]).run({"x": f32([1, 2, 3]), "n": 3})["y"].tolist() == [1, 4, 9]


def test_a_stack_gives_back_what_a_loop_pushed_last_first(tmp_path):
    graph = INPUTS + node("stack", "Stack", elem_type=FLOAT) + enter("in_stack", "w", "stack") + enter("in_x", "w", "x")
    graph += node("item", "Gather", "in_x", "w/i") + node("push", "StackPush", "in_stack", "item")
    graph += counted_loop("w", "n", "^push") + node("first", "StackPop", "stack", "^w/i/Exit", elem_type=FLOAT)
    graph += node("second", "StackPop", "stack", "^first", elem_type=FLOAT) + node("y", "Pack", "first", "second")
    model = load_graph(tmp_path, graph, outputs=["y"])
    assert [model.run({"x": f32([5, 6, 7]), "n": n})["y"].tolist() for n in (3, 2)] == [[7, 6], [6, 5]]
