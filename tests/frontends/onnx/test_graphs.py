"""Inputs, outputs, the wiring of nodes, and local functions."""

import numpy as np
import pytest
from onnx import helper

import ngimport
from tests.frontends.onnx.builders import floats, load, parse, save

LOCAL = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'


def test_free_axes_take_their_names_but_are_not_tied(tmp_path):
    model = load(tmp_path, "g (float[n, -1, 1] a, float[n, ?, 1] b) => (y) { y = Concat<axis = 0>(a, b) }")
    assert model.inputs["a"].shape == (None, None, 1)
    assert model.inputs["a"].axes[0].name == "n"
    assert model.run({"a": np.ones((1, 2, 1)), "b": np.ones((3, 2, 1))})["y"].shape == (4, 2, 1)


def test_an_initialiser_among_the_inputs_is_a_default(tmp_path):
    model = load(tmp_path, "g (float[1] x, float[1] w) => (y) { y = Mul(x, w) }", initializers={"w": floats([3])})
    assert list(model.inputs) == ["x"]
    assert model.run({"x": [2]})["y"].tolist() == [6]
    assert model.run({"x": [2], "w": [5]})["y"].tolist() == [10]


def test_nodes_in_any_order(tmp_path):
    assert load(tmp_path, "g (float[1] x) => (y) { y = Sub(a, x) a = Add(b, b) b = Neg(x) }")([1]).tolist() == [-3]


def test_a_long_chain(tmp_path):
    chain = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(3001))
    assert load(tmp_path, f"g (float[1] t0) => (t3001) {{ {chain} }}")([2]).tolist() == [-2]


def test_a_stale_inner_shape_does_not_bind_a_feed(tmp_path):
    model = load(tmp_path, "g (int32[N] x) => (y) <int32[1] a> { a = Neg(x) y = Add(a, a) }", inputs=["a"])
    np.testing.assert_array_equal(model([1, 2]), np.array([2, 4], np.int32), strict=True)


def test_a_shape_computed_from_a_free_batch_gives_one_graph(tmp_path):
    model = load(
        tmp_path,
        """g (float[N, 2, 3] x) => (y) {
            batch = Shape<end = 1>(x) rest = Constant<value_ints = [-1]>()
            shape = Concat<axis = 0>(batch, rest) y = Reshape(x, shape)
        }""",
    )
    assert model.graph.outputs[0].shape == (model.graph.inputs[0].shape[0], 6)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y = Neg(z)", r"node 'y' \(Neg\): nothing in the model produces the tensor 'z'"),
        ("a = Neg(x)", "nothing in the model produces its output 'y'"),
        ("y = Neg(x) y = Abs(x)", "'y' is written twice"),
        ("y = Add(x, a) a = Neg(y)", "cycle"),
        ("y = Neg<twice = 1>(x)", "Neg with attribute 'twice'"),
        ('y = Sum(x, "")', "missing"),
        ("a = Unheard(x) b = Unseen(a) y = local.Mine(b)", "Unheard, Unseen, local.Mine"),
    ],
)
def test_bad_graphs(tmp_path, body, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        load(tmp_path, f"g (float[1] x) => (y) {{ {body} }}")


@pytest.mark.parametrize(
    ("declared", "kind"), [("map(int64, float[1])", "map"), ("seq(seq(float[1]))", "nested sequence")]
)
def test_inputs_that_cannot_be_fed_are_refused_by_name(tmp_path, declared, kind):
    with pytest.raises(ngimport.Error, match=f"{kind} input"):
        load(tmp_path, f"g ({declared} x) => (y) {{ y = Identity(x) }}", opset=21)


def test_the_default_domain_has_two_names(tmp_path):
    model = parse("g (float[1] x) => (y) { y = ai.onnx.Neg(x) }")
    model.opset_import[0].domain = "ai.onnx"
    assert ngimport.load(save(tmp_path, model))([1]).tolist() == [-1]


def test_attributes_pass_through_nested_calls(tmp_path):
    model = load(
        tmp_path,
        f"""g (float[1] x) => (given, default, absent) {{
            given = local.Outer<slope = 0.5>(x) default = local.Outer(x) absent = local.Inner(x)
        }}
        {LOCAL} Outer <slope: float = 0.25> (a) => (b) {{ b = local.Inner<s: float = @slope>(a) }}
        {LOCAL} Inner <s> (a) => (b) {{ b = LeakyRelu<alpha: float = @s>(a) }}""",
    )
    assert [y.item() for y in model.run({"x": [-100]}).values()] == pytest.approx([-50, -25, -1])


def test_overloads(tmp_path):
    model = parse(
        f"""g (float[1] x) => (a, b) {{ a = local.F(x) b = local.F(x) }}
        {LOCAL} F (x) => (y) {{ y = Neg(x) }}
        {LOCAL} F (x) => (y) {{ y = Add(x, x) }}"""
    )
    model.functions[1].overload = model.graph.node[1].overload = "twice"
    assert [y.item() for y in ngimport.load(save(tmp_path, model)).run({"x": [3]}).values()] == [-3, 6]


def test_arguments_that_are_left_out_or_handed_back(tmp_path):
    model = load(
        tmp_path,
        f"""g (float[2] x) => (y, same) {{ y, same = local.F(x, top) }}
        {LOCAL} F (x, high, low) => (y, x) {{ y = Clip(x, low, high) }}""",
        initializers={"top": floats(1)},
    )
    assert [y.tolist() for y in model.run({"x": [-5, 5]}).values()] == [[-5, 1], [-5, 5]]


def test_a_function_keeps_its_own_opset(tmp_path):
    model = parse(f"g (float[1, 2, 2] x) => (y) {{ y = local.F(x) }} {LOCAL} F (x) => (y) {{ y = Softmax(x) }}")
    model.functions[0].opset_import[0].CopyFrom(helper.make_opsetid("", 11))
    assert ngimport.load(save(tmp_path, model))(np.zeros((1, 2, 2))).ravel().tolist() == [0.25] * 4


def test_a_recursive_function_is_an_error(tmp_path):
    with pytest.raises(ngimport.Error, match="'F' calls itself"):
        load(tmp_path, f"g (float[1] x) => (y) {{ y = local.F(x) }} {LOCAL} F (x) => (y) {{ y = local.F(x) }}")


def test_an_error_inside_a_function_names_the_call(tmp_path):
    with pytest.raises(ngimport.Error, match=r"node 'y/b' \(Transpose\)"):
        load(
            tmp_path,
            f"g (float[1] x) => (y) {{ y = local.F(x) }} {LOCAL} F (a) => (b) {{ b = Transpose<perm = [1, 0]>(a) }}",
        )


@pytest.mark.parametrize("name", [b"fed", b"inner", b"result", b"Elu", b"alpha"])
def test_a_name_that_is_not_text_means_a_damaged_file(tmp_path, name):
    model = parse("g (float[1] fed) => (result) { inner = Neg(fed) result = Elu<alpha = 2.0>(inner) }")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace(name, b"\xff" + name[1:]))
    with pytest.raises(ngimport.Error, match="the file is damaged"):
        ngimport.load(tmp_path / "model.onnx")
