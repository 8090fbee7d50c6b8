"""Subgraphs, variables, tables and recurrent state."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tflite.builders import Model, Subgraph, counter

X = np.float32([[1, -2, 3]])
TANH = np.int8(4)


def test_a_loop_writes_a_variable_that_later_calls_read(tmp_path):
    model = counter().loaded(tmp_path)
    # 1 doubles to 16 and leaves 3, which doubles to 12 and leaves -1.
    assert [model.run({"x": X})["y"][0, 0] for _ in range(2)] == [16, 12]
    model.reset()
    assert model.run({"x": X})["y"].tolist() == [[16, -32, 48]]


@pytest.mark.parametrize(("flag", "expected"), [(True, 2 * X), (False, X * X)])
def test_branches(tmp_path, flag, expected):
    model = Model()
    for op in ("ADD", "MUL"):
        branch = Subgraph(model)
        branch.operator(op, [branch.input(shape=[1, 3])] * 2, branch.output())
    main = model.main
    main.operator("IF", [main.input("flag", "bool", [1]), main.input("x", shape=[1, 3])], main.output("y"), 1, 2)
    np.testing.assert_array_equal(model.loaded(tmp_path).run({"flag": [flag], "x": X})["y"], expected)


def test_a_table_keeps_the_first_of_equal_keys(tmp_path):
    model = Model()
    main, start = model.main, Subgraph(model)
    table = start.operator("HASHTABLE", [], start.tensor("", "resource"), 7)
    start.operator("HASHTABLE_IMPORT", [table, start.strings(b"a", b"bc", b"a"), start.constant(np.int64([4, 5, 6]))])
    main.operator("CALL_ONCE", [], [], start.index)
    table, words = main.operator("HASHTABLE", [], main.tensor("", "resource"), 7), main.input("words", "string", [3])
    main.operator("HASHTABLE_FIND", [table, words, main.constant(np.int64([-1]))], main.output("ids", "int64"))
    assert model.loaded(tmp_path).run({"words": np.array(["bc", "?", "a"])})["ids"].tolist() == [5, -1, 4]


def lstm(weights):
    model = Model()
    graph = model.main
    inputs, states, biases = (
        [graph.constant(each, f"{kind}{i}") for i, each in enumerate(group)] for kind, group in weights.items()
    )
    state = [graph.tensor(name, shape=[1, 2], fields={5: np.bool_(True)}) for name in "hc"]
    operands = [graph.input("x", shape=[-1, 4, 3]), *inputs, *states, -1, -1, -1, *biases, -1, -1, *state]
    graph.operator("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, graph.output("y"), TANH)
    return model


def lstm_by_hand(weights, x):
    h = c = np.zeros(2)
    for row in x:
        i, f, g, o = weights["input"] @ row + weights["state"] @ h + weights["bias"]
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        yield (h := np.tanh(c) / (1 + np.exp(-o)))


@pytest.fixture
def weights():
    random, shapes = np.random.default_rng(0), {"input": (4, 2, 3), "state": (4, 2, 2), "bias": (4, 2)}
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def test_a_fused_lstm_goes_on_from_its_last_call(tmp_path, weights):
    model, x = lstm(weights).loaded(tmp_path), np.random.default_rng(1).standard_normal((2, 1, 4, 3), np.float32)
    found = np.concatenate([model.run({"x": part})["y"][0] for part in x])
    np.testing.assert_allclose(found, list(lstm_by_hand(weights, x.reshape(8, 3))), atol=1e-5)
    with pytest.raises(ngimport.Error, match="state is for a batch of 1"):
        model.run({"x": x[:, 0]})


def test_the_gradient_by_a_gates_bias(tmp_path, weights):
    x, step = np.random.default_rng(1).standard_normal((1, 4, 3), np.float32), np.zeros((4, 2))
    step[1, 0] = 1e-5
    above, below = (
        np.sum(list(lstm_by_hand(weights | {"bias": weights["bias"] + each}, x[0]))) for each in (step, -step)
    )
    found = lstm(weights).loaded(tmp_path).gradients({"x": x}, wrt=["bias1"])["bias1"]
    assert found[0] == pytest.approx((above - below) / 2e-5, rel=1e-3)


def test_a_file_that_was_converted_without_its_weights(tmp_path):
    model = Model()
    graph = model.main
    handle = graph.operator("VAR_HANDLE", [], graph.tensor("", "resource"), "", "dense/bias")
    bias = graph.operator("READ_VARIABLE", [handle], graph.tensor())
    graph.operator("ADD", [graph.input("x", shape=[1, 3]), bias], graph.output("y"))
    with pytest.raises(ngimport.Error, match=r"(?s)dense/bias.*left the weights out"):
        model.loaded(tmp_path).run({"x": X})
