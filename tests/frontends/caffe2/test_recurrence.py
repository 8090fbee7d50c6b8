"""RecurrentNetwork's wiring. The expected values are worked out on paper."""

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe2.builders import fill, load, net, op

RUNNING_SUM = net(op("Add", "old row", "new"))
AS_TEXT = 'name: "step"\ntype: "rnn"\nop { input: "old" input: "row" output: "new" type: "Add" }'
SEQUENCE = np.float32([[[1], [10]], [[2], [20]], [[3], [30]]])


def recurrence(**changes):
    arguments = {
        "step_net": RUNNING_SUM,
        "recurrent_states": ["states"],
        "initial_recurrent_state_ids": [1],
        "link_internal": ["old", "new", "row"],
        "link_external": ["states", "states", "x"],
        "link_offset": [0, 1, 0],
        "alias_src": ["states", "states"],
        "alias_dst": ["all", "last"],
        "alias_offset": [1, -1],
    }
    return op("RecurrentNetwork", "x h", "all last workspaces", **arguments | changes)


@pytest.mark.parametrize("step", [RUNNING_SUM, AS_TEXT], ids=["net", "text"])
@pytest.mark.parametrize("shape", [(1,), (2, 1), (1, 2, 1)])
def test_a_running_sum(tmp_path, step, shape):
    training = {"backward_step_net": net(op("AddGradient", "a", "b")), "param": [1]}
    results = load(tmp_path, net(recurrence(step_net=step, **training))).run({"x": SEQUENCE, "h": np.full(shape, 0.5)})
    assert {name: array[:, :, 0].tolist() for name, array in results.items()} == {
        "all": [[1.5, 10.5], [3.5, 30.5], [6.5, 60.5]],
        "last": [[6.5, 60.5]],
    }


def test_an_empty_sequence_leaves_the_initial_state(tmp_path):
    results = load(tmp_path, net(recurrence())).run({"x": SEQUENCE[:0], "h": [7.0]})
    assert (results["all"].shape, results["last"].tolist()) == ((0, 2, 1), [[[7], [7]]])


def test_a_state_with_two_rows_of_history(tmp_path):
    step = net(op("ReduceFrontSum", "old", "new"))
    fibonacci = recurrence(step_net=step, link_offset=[0, 2, 0], link_window=[2, 1, 1], alias_offset=[0, -2])
    results = load(tmp_path, net(fibonacci)).run({"x": np.zeros((4, 1, 1)), "h": np.ones((2, 1, 1))})
    assert (results["all"].ravel().tolist(), results["last"].ravel().tolist()) == ([1, 1, 2, 3, 5, 8], [5, 8])


def test_a_step_sees_the_time_and_the_parents_weights(tmp_path):
    step = net(op("Cast", "clock", "t", to=1), op("FC", "old w b", "grown", axis=2), op("Add", "grown t", "new"))
    init = net(fill("w", [[2]]), fill("b", [1]))
    model = load(tmp_path, net(recurrence(step_net=step, timestep="clock")), init)
    assert (list(model.inputs), list(model.weights)) == (["x", "h"], ["w", "b"])
    assert model.run({"x": SEQUENCE[:, :1], "h": [0.0]})["all"].ravel().tolist() == [1, 4, 11]


def test_the_graph_is_one_loop_for_any_length(tmp_path):
    options = {"input_shapes": {"x": [None, None, 1], "h": [1]}, "input_dtypes": {"x": "float32", "h": "float32"}}
    model = load(tmp_path, net(recurrence()), **options)
    assert [node.primitive.name for node in model.graph.nodes].count("scan") == 1
    assert model.run({"x": np.ones((500, 1, 1)), "h": [0.0]})["last"].item() == 500


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"link_offset": [1, 1, 0]}, "a cycle, not a recurrence: it reads 'old'"),
        ({"step_net": net(op("Add", "new row", "new"))}, "a cycle, not a recurrence: it reads 'new'"),
        ({"step_net": net(op("Add", "old row", "other"))}, "never writes the state 'states'"),
        ({"step_net": net(op("Add", "old row", "row"), op("Copy", "row", "new"))}, "writes 'row'"),
        ({"step_net": net(op("Add", "h h", "h"), op("Copy", "old", "new"))}, "updates 'h'"),
        ({"step_net": "op { type"}, "not a whole NetDef"),
        ({"link_offset": [0, 1, 1]}, "'x' lasts for 2 steps, and there are 3"),
        ({"link_offset": [0, 2, 0]}, "has 1 rows, and its links require 2"),
        ({"link_offset": [0, 1]}, "differ in length"),
        ({"initial_recurrent_state_ids": [2]}, "too few inputs"),
    ],
)
def test_faults_name_the_node(tmp_path, changes, message):
    with pytest.raises(ngimport.Error, match=rf"node 'all' \(RecurrentNetwork\).*{message}"):
        load(tmp_path, net(recurrence(**changes))).run({"x": SEQUENCE, "h": [0.0]})


def test_an_initial_state_for_another_batch_is_refused(tmp_path):
    with pytest.raises(ngimport.Error, match="is for 1 sequences, and there are 2"):
        load(tmp_path, net(recurrence())).run({"x": SEQUENCE, "h": [[0.0]]})


def test_the_aliases_of_a_state_share_its_memory(tmp_path):
    harmless = net(recurrence(), op("Dropout", "all", "all mask", is_test=1), outputs="last")
    assert load(tmp_path, harmless).run({"x": SEQUENCE, "h": [0.0]})["last"].ravel().tolist() == [6, 60]
    with pytest.raises(ngimport.Error, match="Alias of a blob that is overwritten"):
        load(tmp_path, net(recurrence(), op("Negative", "all", "all"), outputs="last"))


def test_a_parents_blob_that_the_step_net_overwrites_is_refused(tmp_path):
    step = net(op("Add", "old row", "sum"), op("Copy", "sum", "new"))
    with pytest.raises(ngimport.Error, match="a blob that a step net overwrites"):
        load(tmp_path, net(op("Abs", "x", "sum"), recurrence(step_net=step), outputs="sum"))
