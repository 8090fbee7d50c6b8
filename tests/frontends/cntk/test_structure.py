"""Blocks, names, and cutting a model at an inner tensor."""

import numpy as np
import pytest

import ngimport
from tests.frontends.cntk.files import BATCH, SEQUENCE, STEPS, Axis, counting


def lists(results):
    return {name: array.tolist() for name, array in results.items()}


def test_a_blocks_arguments_pair_by_its_map_and_not_by_its_inputs(net):
    a, b, p, q = net.input([1], "a"), net.input([1], "b"), net.placeholder(), net.placeholder()
    y = net.block(net.op("Minus", p, q), {q: a, p: b}, name="y")
    net.functions[-1]["inputs"].reverse()
    assert lists(net.load(y).run({"a": [[1]], "b": [[10]]})) == {"y": [[9]]}


def test_a_block_with_two_outputs_has_them_under_uids(net):
    x, p = net.input([1]), net.placeholder()
    first = net.block(net.op("Combine", net.op("Negate", p), net.op("Abs", p)), {p: x}, name="pair")
    second = first[:-1] + "1"
    assert lists(net.load(second, first).run({"x": [[2]]})) == {second: [[2]], first: [[-2]]}


def test_a_tensor_answers_to_every_block_that_yields_it_and_is_listed_under_the_outermost(net):
    outer, inner = net.placeholder(), net.placeholder()
    negated = net.op("Negate", inner, name="primitive")
    inner_block = net.block(negated, {inner: outer}, name="inner")
    outer_block = net.block(inner_block, {outer: net.input([1])}, name="outer")
    model = net.load(net.op("Abs", outer_block, name="y"))
    assert list(model.tensors) == ["x", "outer", "y"]
    names = ["outer", "inner", "primitive", outer_block, inner_block, negated, outer_block.removesuffix("_Output_0")]
    assert lists(model.run({"x": [[3]]}, names)) == {name: [[-3]] for name in names}


def test_a_long_chain_of_blocks_needs_no_recursion(net):
    y, one = net.input([1]), net.constant([1])
    for _ in range(1200):
        p = net.placeholder()
        y = net.block(net.op("Plus", p, one), {p: y})
    assert net.load(y, backend="numpy")([[0]]).tolist() == [[1200]]


def test_inputs_that_share_a_name_go_by_uid_and_an_output_may_share_it_too(net):
    a, b = net.input([1]), net.input([1])
    model = net.load(net.op("Minus", a, b, name="x"))
    assert list(model.inputs) == [a, b]
    assert lists(model.run({a: [[5]], b: [[1]]})) == {"x": [[4]]}


def test_an_ambiguous_name_is_answered_with_the_uids(net):
    first = net.op("Abs", net.input([1]), name="h")
    second = net.op("Exp", first, name="h")
    with pytest.raises(ngimport.Error, match=f"(?s)2 tensors are called 'h'.*{first}.*{second}"):
        net.load(net.op("Tanh", second), outputs=["h"])


def test_top_ks_indices_have_cntks_name_for_them(net):
    values = net.op("TopK", net.input([4]), name="best", numItems=2, axis=Axis(0))
    results = net.load(values, values[:-1] + "1").run({"x": [[3, 9, 1, 5]]})
    assert lists(results) == {"best": [[9, 5]], "best_TopKIndexMask": [[1, 3]]}


def test_an_unbound_untyped_placeholder_is_an_input(net):
    model = net.load(net.op("Negate", net.placeholder([2], "p")))
    np.testing.assert_array_equal(model([[1.0, 2.0]]), np.float32([[-1, -2]]), strict=True)


def test_a_model_saved_with_its_loss_runs_without_labels(net):
    z = net.op("Negate", net.input([2]), name="z")
    model = net.load(z, net.op("SquaredError", z, net.input([2], "labels"), name="loss"))
    assert lists(model.run({"x": [[1, 2]]}, ["z"])) == {"z": [[-1, -2]]}


def test_an_inner_feed_has_the_type_that_follows_from_the_inputs(net):
    hidden = net.op("Tanh", net.input([2], dynamic=[SEQUENCE, BATCH], dtype="float64"), name="hidden")
    model = net.load(net.op("Hardmax", hidden), inputs=["hidden"])
    assert (model.inputs["hidden"].dtype, model.inputs["hidden"].shape) == (np.float64, (None, None, 2))
    assert model([[1, 2], [4, 3]]).tolist() == [[0, 1], [1, 0]]


def test_what_follows_an_unsupported_operator_runs_with_its_dynamic_axes(net):
    x = net.input([2], dynamic=STEPS)
    model = net.load(net.op("Hardmax", net.op("LabelsToGraph", x, name="graph")), inputs=["graph"])
    assert model(np.float32([[[1, 2], [4, 3]]])).tolist() == [[[0, 1], [1, 0]]]


def test_unknown_operators_and_attributes_are_refused_together(net):
    y = net.op("Exp", net.op("Abs", net.op("Tanh", net.input([1]), slope=2.0)))
    net.functions[1]["op"], net.functions[2]["type"] = 250, "UserDefinedFunction"
    with pytest.raises(ngimport.Error, match="Tanh with attribute 'slope', op code 250, UserDefinedFunction"):
        net.load(y)


def test_a_users_notes_on_a_function_change_nothing(net):
    assert net.apply("Negate", counting(1, 2), customAttributes={"owner": "me"}).tolist() == [[-1, -2]]


def test_a_model_that_gives_only_its_criterion_predicts_without_labels(net):
    x, labels, p, q = net.input([1]), net.input([2], "labels"), net.placeholder(), net.placeholder()
    z = net.op("Times", net.constant([[1, 2]]), x, name="z", outputRank=1, inferInputRankToMap=-1)
    criterion = net.block(net.op("Minus", p, q), {p: z, q: labels}, name="first")
    net.functions[-1]["block_function_op_name"] = "SquaredError"
    model = net.load(criterion)
    assert lists(model.run({"x": [[3]]})) == {"z": [[3, 6]]}
    assert lists(model.run({"x": [[3]], "labels": [[1, 1]]})) == {"first": [[2, 5]]}
