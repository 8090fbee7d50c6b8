"""The operators that a framework gives a gradient of its own, and CNTK's ragged sequences."""

import subprocess

import numpy as np
import pytest

import ngcore as ng
import ngimport
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.cntk.files import STEPS, Network, columns, plain
from tests.frontends.tensorflow.builders import call, cond, f32, function, library, load_graph, node, placeholder

X = f32([-3, -0.3, 0.4, 3])


@pytest.fixture
def net(tmp_path):
    return Network(tmp_path / "model.cntk")


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        ("StopGradient", [], {}, {"x": [0, 0, 0, 0]}),
        ("FakeQuantWithMinMaxArgs", [], {"min": -1.0, "max": 1.0}, {"x": [0, 1, 1, 0]}),
        ("FakeQuantWithMinMaxVars", ["low", "high"], {}, {"x": [0, 1, 1, 0], "low": 1, "high": 1}),
        ("QuantizeAndDequantizeV2", ["low", "high"], {"range_given": True}, {"x": [1, 1, 1, 1], "low": 0}),
        ("QuantizeAndDequantizeV3", ["low", "high"], {"num_bits": 8}, {"x": [1, 1, 1, 1]}),
        ("QuantizeAndDequantizeV4", ["low", "high"], {}, {"x": [0, 1, 1, 0], "high": 0}),
        ("Maximum", ["x2"], {}, {"x": [1, 1, 1, 1], "x2": [0, 0, 0, 0]}),
    ],
)
def test_tensorflow(op, operands, attributes, expected, tmp_path):
    feeds = {"x": X, "x2": X, "low": f32(-1), "high": f32(1)}
    graph = "".join(placeholder(name, array.shape) for name, array in feeds.items())
    model = load_graph(tmp_path, graph + node("y", op, "x", *operands, **attributes), outputs=["y"])
    found = model.gradients({name: feeds[name] for name in ("x", *operands)}, wrt=list(expected))
    assert {name: array.tolist() for name, array in found.items()} == expected


@pytest.mark.parametrize(
    ("op", "operands", "slope"),
    [("Xlogy", "xy", np.log(4)), ("Xlog1py", "xy", np.log(5)), ("Xdivy", "xy", 0.25), ("MulNoNan", "yx", 4)],
)
def test_a_product_that_is_zero_at_zero_keeps_its_slope(op, operands, slope, tmp_path):
    model = load_graph(tmp_path, placeholder("x") + placeholder("y") + node("z", op, *operands))
    found = model.gradients({"x": f32([0, 0]), "y": f32([4, np.nan])})
    np.testing.assert_allclose([found["x"], found["y"]], [[slope, 0], [0, 0]], rtol=1e-6)


def test_tensorflow_may_forbid_a_gradient(tmp_path):
    with pytest.raises(ngimport.Error, match=r"node 'y' \(PreventGradient\).* has no derivative"):
        load_graph(tmp_path, placeholder("x") + node("y", "PreventGradient", "x")).gradients({"x": X})


def test_a_custom_gradient_that_the_file_lacks_is_an_error_where_it_is_needed(tmp_path):
    graph = placeholder("x") + placeholder("z") + node("r", "Neg", "x", _gradient_op_type="Reversed")
    model = load_graph(tmp_path, graph + node("y", "Mul", "r", "z"))
    assert model.gradients({"x": X, "z": X}, wrt=["z"])["z"].tolist() == (-X).tolist()
    with pytest.raises(ngimport.Error, match=r"node 'r' \(Neg\): it has the custom gradient 'Reversed'"):
        model.gradients({"x": X, "z": X})
    plain = load_graph(tmp_path, graph, outputs=["r"], operators={"Neg": lambda x: -x})
    assert plain.gradients({"x": X})["x"].tolist() == [-1] * 4


def test_a_gradient_that_is_overridden_by_identitys(tmp_path):
    model = load_graph(tmp_path, placeholder("x") + node("y", "Round", "x", _gradient_op_type="Identity"))
    assert model.gradients({"x": X})["x"].tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("caller", [node("y", "Flip", "x"), call("y", "Flip", "x")])
def test_a_functions_own_gradient(caller, tmp_path):
    flip = function("Flip", ["a"], node("b", "Neg", "a"), result="b:y:0")
    other = function("Other", ["a", "dy"], node("dx", "Sub", "a", "dy"), result="dx:z:0")
    functions = library(flip, other, 'gradient { function_name: "Flip" gradient_func: "Other" }')
    model = load_graph(tmp_path, placeholder("x") + caller + functions, outputs=["y"])
    assert (model(X).tolist(), model.gradients({"x": X})["x"].tolist()) == ((-X).tolist(), (X - 1).tolist())


SAVE_CUSTOM_GRADIENTS = """
import sys, tensorflow as tf
w = tf.Variable(2.0)
@tf.custom_gradient
def capturing(x):
    square = x * x
    return tf.round(x), lambda dy: dy * square * w
@tf.custom_gradient
def with_a_variable(x):
    return x * w, lambda dy, variables: (-dy, [5 * tf.reduce_sum(dy)])
def in_a_loop(x):
    for _ in tf.range(2):
        x = tf.grad_pass_through(tf.round)(x) * 3
    return x
module = tf.Module()
module.w = w
outputs = lambda x: {"capturing": capturing(x) * w, "variable": with_a_variable(x), "loop": tf.function(in_a_loop)(x)}
tf.saved_model.save(module, sys.argv[1], tf.function(outputs, input_signature=[tf.TensorSpec([None], name="x")]))
"""


def test_saved_custom_gradients(tmp_path, framework_python):
    (script := tmp_path / "save.py").write_text(SAVE_CUSTOM_GRADIENTS)
    subprocess.run([framework_python("tensorflow"), script, tmp_path / "model"], check=True, capture_output=True)
    model, feeds = ngimport.load(tmp_path / "model"), {"x": f32([0.5, 3])}
    assert model.gradients(feeds, "capturing")["x"].tolist() == [1, 36]
    assert model.gradients(feeds, "loop")["x"].tolist() == [9, 9]
    found = model.gradients(feeds, "variable", ["x", "Variable"])
    assert (found["x"].tolist(), found["Variable"]) == ([-1, -1], 10)


def test_by_a_weight_that_only_a_branch_sees(tmp_path):
    inner = node("w", "Const", "^c/pivot", value=f32([2.5] * 4), dtype=X.dtype) + node(
        "c/pivot", "Identity", "c/Switch:1"
    )
    branches = inner + node("c/then", "Mul", "c/pivot", "w"), node("c/else", "Neg", "c/Switch")
    graph = placeholder("x") + placeholder("flag", (), np.dtype(bool)) + cond("c", "flag", "x", *branches)
    model = load_graph(tmp_path, graph)
    assert model.gradients({"x": X, "flag": True})["x"].tolist() == [2.5] * 4
    assert model.gradients({"x": X, "flag": True}, wrt=["w"])["w"].tolist() == X.tolist()
    assert model.gradients({"x": X, "flag": False}, wrt=["w"])["w"].tolist() == [0] * 4

    x, flag, layer = ng.placeholder([ng.axis("F", 4)]), ng.placeholder([], "bool"), model.as_layer(trainable=["w"])
    run = ng.function([x, flag], layer(x, flag))
    layer.variables[0].array = f32([2] * 4)
    assert run(X, True).tolist() == (2 * X).tolist()


@pytest.mark.parametrize(
    ("op", "arguments", "slope"),
    [("StopGradient", {}, 0), ("ScaleGradient", {"scale": 0.5}, 0.5), ("NegateGradient", {}, -1)],
)
def test_caffe2(op, arguments, slope, tmp_path):
    model = caffe2.load(tmp_path, caffe2.net(caffe2.op(op, "x", "x", **arguments), caffe2.op("Copy", "x", "y")))
    assert model(X).tolist() == X.tolist()
    assert model.gradients({"x": X})["x"].tolist() == [slope] * 4


def test_a_caffe2_weight_that_the_init_net_reads_too(tmp_path):
    init = caffe2.net(caffe2.fill("a", [2]), caffe2.op("Sqr", "a", "b"))
    model = caffe2.load(tmp_path, caffe2.net(caffe2.op("Mul", "x b", "y"), caffe2.op("Mul", "y a", "z")), init)
    found = [model.gradients({"x": f32([3])}, of, ["a", "b"]) for of in "yz"]
    assert [[each["a"].item(), each["b"].item()] for each in found] == [[0, 3], [12, 6]]


@pytest.mark.parametrize(("op", "expected"), [("StopGradient", [0, 0, 0, 0]), ("StraightThrough", [0, 1, 1, 0])])
def test_cntk(op, expected, net):
    assert net.load(net.op(op, net.input([4]))).gradients({"x": [X]})["x"].tolist() == [expected]


def test_cntks_softplus_is_smooth_at_zero(net):
    model = net.load(net.op("LogPlus", net.input([1]), net.constant(0)))
    assert model.gradients({"x": [[0]]})["x"].tolist() == [[0.5]]


@pytest.mark.parametrize("meets_a_weight", [False, True])
def test_by_a_float32_constant_in_a_float64_cntk_model(meets_a_weight, net):
    x, c, third = net.input([1], dtype="float64"), net.constant([2], "c"), net.constant([1 / 3], dtype="float64")
    first, second = (third, x) if meets_a_weight else (x, third)
    model = net.load(net.op("ElementTimes", net.op("ElementTimes", c, first), second))
    found = model.gradients({"x": [[6]]}, wrt=["x", "c"])
    assert (found["x"].tolist(), found["c"].tolist(), found["c"].dtype) == ([[2 / 3]], [2], np.float32)


def test_ragged_sequences_through_a_cycle(net, backend):
    state = net.placeholder([1], dynamic=STEPS)
    kept = net.op("ElementTimes", net.op("PastValue", state, net.constant(0), offset=1), net.constant([2], "w"))
    model = net.load(net.close(state, net.op("Plus", kept, net.input([1], dynamic=STEPS))), backend=backend)
    found = model.gradients({"x": columns([1, 10, 100], [1000])}, wrt=["x", "w"])
    # The steps add up to (1 + w + w²) x₀ + (1 + w) x₁ + x₂.
    assert (plain(found["x"]), found["w"].tolist()) == ([[7, 3, 1], [1]], [15])


def test_padding_does_not_reach_a_weights_gradient(net, backend):
    """On padding, each step equals the one before, and the root of their difference has an infinite slope."""
    x = net.op("ElementTimes", net.input([1], dynamic=STEPS), net.constant([1], "w"))
    change = net.op("Minus", x, net.op("PastValue", x, net.constant(0), offset=1))
    model = net.load(net.op("Pow", change, net.constant(0.5)), backend=backend)
    found = model.gradients({"x": columns([1, 5, 21], [4])}, wrt=["x", "w"])
    np.testing.assert_allclose(np.concatenate(found["x"])[:, 0], [1 / 2 - 1 / 4, 1 / 4 - 1 / 8, 1 / 8, 1 / 4])
    np.testing.assert_allclose(found["w"], [(1 + 2 + 4 + 2) / 2])


def test_a_plain_batch_gets_a_plain_gradient(net):
    x = net.input([2], dynamic=STEPS)
    assert net.load(net.op("ElementTimes", x, x)).gradients({"x": f32([[1, 2]])})["x"].tolist() == [[2, 4]]
