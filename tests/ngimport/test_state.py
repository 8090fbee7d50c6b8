"""A model that keeps something from one run to the next. Here that is a running total, worked out on paper."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import ngcore as ng
import ngimport
from tests.frontends.caffe2.builders import fill, load, net, op

TOTAL = net(op("Add", "x h", "h"), op("Scale", "h", "y", scale=2.0), outputs="y")
START = net(fill("h", [0, 10]))
TYPES = {"input_shapes": {"x": [2]}, "input_dtypes": {"x": "float32"}}
X = np.float32([1, 2])


@pytest.fixture(params=[{}, TYPES], ids=["untyped", "typed"])
def model(request, tmp_path, backend):
    return load(tmp_path, TOTAL, START, backend=backend, **request.param)


def test_each_run_goes_on_from_the_last_until_a_reset(model):
    assert [model(X).tolist() for _ in range(3)] == [[2, 24], [4, 28], [6, 32]]
    assert (model.state["h"].tolist(), model.weights["h"].tolist()) == ([3, 16], [0, 10])
    model.reset()
    assert (model.state["h"].tolist(), model(X).tolist()) == ([0, 10], [2, 24])


def test_a_stream_starts_afresh_and_a_copy_goes_its_own_way(model):
    model(X)
    others = [model.stream(), copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    assert [other(X).tolist() for other in others] == [[2, 24], [4, 28], [4, 28], [4, 28]]
    assert model.state["h"].tolist() == [1, 12]


def test_the_caller_cannot_change_the_state_by_accident(model):
    model.run({"x": X}, ["h"])["h"][:] = 0
    with pytest.raises(ValueError, match="read-only"):
        model.state["h"][:] = 0
    assert model(X).tolist() == [4, 28]


def test_threads_take_turns_and_lose_no_run(model):
    with ThreadPoolExecutor(4) as pool:
        firsts = sorted(y[0] for y in pool.map(model, [X] * 200))
    assert firsts == list(range(2, 402, 2))


def test_a_run_that_fails_leaves_the_state_as_it_was(tmp_path):
    model = load(tmp_path, net(op("Add", "x h", "h"), op("NanCheck", "h", "y"), outputs="y"), START)
    with pytest.raises(ngimport.Error, match="NanCheck"):
        model([np.nan, 0])
    assert model(X).tolist() == [1, 12]


def test_a_fed_state_replaces_the_kept_one(model):
    model(X)
    assert [model.run({"x": X, "h": [5.0, 5.0]})["y"].tolist(), model(X).tolist()] == [[12, 14], [14, 18]]


def test_gradients_see_the_state_and_leave_it(tmp_path):
    model = load(tmp_path, net(op("Mul", "x h", "y"), op("Add", "x h", "h"), outputs="y"), START)
    model(X)
    assert [model.gradients({"x": X})["x"].tolist() for _ in range(2)] == [[1, 12], [1, 12]]


def test_the_graph_takes_the_state_and_gives_the_next(tmp_path):
    y, h = ng.compile(load(tmp_path, TOTAL, START, **TYPES).graph)(X, [5, 5])
    assert (y.tolist(), h.tolist()) == ([12, 14], [6, 7])


def test_inspect_lists_the_state(tmp_path):
    load(tmp_path, TOTAL, START)
    found = ngimport.inspect(tmp_path / "predict_net.pb")
    assert {name: spec.shape for name, spec in found.state.items()} == {"h": (2,)}
    assert "state, carried from run to run:\n  h  f32[2]" in str(found)


def test_a_training_nets_updates_are_not_run(tmp_path):
    learning = op("FCGradient", "x h y", "h_grad b_grad"), op("WeightedSum", "h one h_grad one", "h")
    model = load(tmp_path, net(op("Mul", "x h", "y"), *learning, outputs="y"), net(fill("h", [3]), fill("one", [1])))
    assert ([model([2.0]).item(), model([2.0]).item()], model.state) == ([6, 6], {})


GROWING = net(op("Concat", "h x", "longer sizes", axis=0), op("Copy", "longer", "h"), outputs="longer")


@pytest.mark.parametrize(
    ("predict", "third"), [(TOTAL, [6, 32]), (GROWING, [0, 10, 1, 2, 1, 2, 1, 2])], ids=["total", "growing"]
)
def test_an_exported_file_takes_the_state_with_its_stored_default(tmp_path, predict, third):
    model = load(tmp_path, predict, START, **TYPES)
    assert [model(X) for _ in range(3)][-1].tolist() == third
    model.export_onnx(path := tmp_path / "out.onnx")
    graph = onnx.load(path).graph
    assert ([x.name for x in graph.input], graph.output[1].name) == (["x", "h"], "h_out")
    runtime, state = onnxruntime.InferenceSession(path), {}
    for _ in range(3):
        y, state["h"] = runtime.run(None, {"x": X, **state})
    assert y.tolist() == third
