"""Cycles through delays, and OptimizedRNNStack, against loops written out plainly."""

import numpy as np
import pytest

import ngimport
from tests.frontends.cntk.files import ALL_AXES, FREE, OTHER_STEPS, STEPS, Axis, columns, counting, plain

RANDOM = np.random.default_rng(0)
INPUT_WEIGHTS, STATE_WEIGHTS = RANDOM.normal(size=(2, 3)), RANDOM.normal(size=(3, 3))
BATCH = [RANDOM.normal(size=(length, 2)) for length in (5, 1, 3)]


def assert_all_close(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, atol=1e-5)


def rnn(net, op="PastValue", offset=1):
    """h = tanh(x W + delayed(h) R), with the step in a block."""
    state, inner = net.placeholder([3], dynamic=STEPS), net.placeholder()
    previous = net.op(op, state, net.constant(0.5), name="previous", offset=offset)
    driven = net.op("Times", net.constant(INPUT_WEIGHTS), net.input([2], dynamic=STEPS))
    recalled = net.block(net.op("Times", net.constant(STATE_WEIGHTS), inner), {inner: previous})
    return net.close(state, net.op("Tanh", net.op("Plus", driven, recalled, name="summed"), name="h"))


def plain_rnn(sequence, offset=1):
    states = [np.full(3, 0.5)] * offset
    for step in sequence:
        states.append(np.tanh(step @ INPUT_WEIGHTS + states[-offset] @ STATE_WEIGHTS))
    return np.array(states[offset:])


def running_sum(net, x, op="PastValue", offset=1, initial=None, shape=(1,)):
    state = net.placeholder(shape, dynamic=STEPS)
    previous = net.op(op, state, initial or net.constant(0), name="previous", offset=offset)
    return net.close(state, net.op("Plus", previous, x, name="total"))


@pytest.mark.parametrize("batch", [BATCH, RANDOM.normal(size=(2, 4, 2))], ids=["ragged", "dense"])
@pytest.mark.parametrize("offset", [1, 2, 7])
@pytest.mark.parametrize(("op", "way"), [("PastValue", 1), ("FutureValue", -1)])
def test_each_sequence_is_stepped_through_from_its_own_end(net, op, way, offset, batch, backend):
    results = net.load(rnn(net, op, offset), backend=backend)(batch)
    assert_all_close(results, [plain_rnn(sequence[::way], offset)[::way] for sequence in batch])


def test_there_is_one_scan_and_the_inputs_product_is_outside_it(net):
    graph = net.load(rnn(net)).graph
    (scan,) = [node for node in graph.nodes if node.subgraphs]
    for nodes in (graph.nodes, scan.subgraphs[0].nodes):
        assert [node.primitive.name for node in nodes].count("matmul") == 1


def test_the_tensors_on_a_cycle_can_be_fetched(net):
    results = net.load(rnn(net)).run({"x": BATCH}, ["summed", "previous"])
    assert_all_close(map(np.tanh, results["summed"]), map(plain_rnn, BATCH))
    assert_all_close(results["previous"], [[[0.5] * 3, *plain_rnn(sequence)[:-1]] for sequence in BATCH])


def test_feeding_a_tensor_on_a_cycle_opens_it(net):
    model = net.load(running_sum(net, net.input([1], dynamic=STEPS)), inputs=["previous"])
    results = model.run({"x": columns([1, 2], [3]), "previous": columns([10, 20], [30])})
    assert plain(results["total"]) == [[11, 22], [33]]


def test_a_cycle_may_start_from_the_end_of_other_sequences(net):
    total = running_sum(net, net.input([1], dynamic=STEPS), "PastValue", 2, net.input([1], "before", OTHER_STEPS))
    results = net.load(total).run({"x": columns([1, 2, 3], [4]), "before": columns([10, 20, 30], [40, 50])})
    assert plain(results["total"]) == [[21, 32, 24], [44]]


@pytest.mark.parametrize("declared", [(FREE,), (-2,)], ids=["free", "unknown"])
def test_a_state_has_its_whole_shape_from_the_first_step(net, declared):
    state = net.placeholder(declared, dynamic=STEPS)
    previous = net.op("PastValue", state, net.constant(1), offset=1)
    summed = net.op("ReduceElements", previous, reductionOpName="Sum", axis=Axis(0))
    if declared == (-2,):
        summed = net.op("Times", net.constant(np.ones((3, 1))), net.op("Plus", previous, net.constant([0, 0, 0])))
    y = net.close(state, net.op("Plus", summed, net.input([FREE], dynamic=STEPS)))
    assert net.load(y)(counting(1, 2, 3)).tolist() == [[[4, 5, 6], [19, 20, 21]]]


def test_a_step_may_need_to_know_a_free_length(net, backend):
    state = net.placeholder([FREE, 2], dynamic=STEPS)
    summed = net.op("Plus", net.op("PastValue", state, net.constant(1), offset=1), net.input([FREE, 2], dynamic=STEPS))
    doubled = net.op("Convolution", net.constant([[[2]]]), summed, strides=(1, 1), autoPadding=[False, False])
    assert plain(net.load(net.close(state, doubled), backend=backend)([counting(2, 1, 2)])) == [[4, 6, 14, 20]]


def test_a_sequence_that_has_ended_raises_no_index_error(net):
    state = net.placeholder([], dynamic=STEPS)
    previous = net.op("PastValue", state, net.constant(0), offset=1)
    position = net.op("Plus", previous, net.input([], dynamic=STEPS))
    y = net.close(state, net.op("Gather", position, net.constant([0, 1, 99])))
    assert plain(net.load(y)([[2], [0, 1, 0]])) == [[99], [0, 1, 1]]


def test_a_cycle_of_thousands_of_nodes_needs_no_recursion(net):
    y = state = net.placeholder([1], dynamic=STEPS)
    y = net.op("PastValue", y, net.constant(0), offset=1)
    for _ in range(2000):
        y = net.op("NoOp", y)
    y = net.close(state, net.op("Plus", y, net.input([1], dynamic=STEPS)))
    assert plain(net.load(y)(columns([1, 2, 3]))) == [[1, 3, 6]]


def delayed(op, offset=1):
    return lambda net, x: net.op(op, x, net.constant(0), offset=offset)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "passes through no PastValue or FutureValue"),
        ([delayed("PastValue", 0)], "its offset is 0"),
        ([delayed("PastValue"), delayed("FutureValue")], "steps the other way"),
        ([lambda net, x: net.op("PastValue", x, x, offset=1)], "no initial value from outside"),
        ([delayed("PastValue"), lambda net, x: net.op("Plus", x, net.op("SumAll", x))], "step by step"),
        (
            [delayed("PastValue"), lambda net, x: net.op("ReduceElements", x, reductionOpName="Max", axis=ALL_AXES)],
            "step by step",
        ),
    ],
)
def test_a_cycle_that_is_no_recurrence_is_refused_with_a_node_on_it(net, steps, message):
    y = state = net.placeholder([1], dynamic=STEPS)
    for step in steps:
        y = step(net, y)
    y = net.close(state, net.op("Plus", y, net.input([1], dynamic=STEPS)))
    with pytest.raises(ngimport.Error, match=rf"node '\w+_Output_0' \(\w+\): it is on a cycle.*{message}"):
        net.load(y)


def test_a_cycle_that_reads_no_sequence_is_refused(net):
    with pytest.raises(ngimport.Error, match="on a cycle"):
        net.load(running_sum(net, net.constant(1)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cudnn_step(kind, from_input, from_state, h, c):
    if kind == "lstm":
        i, f, g, o = np.split(from_input + from_state, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    if kind == "gru":
        reset, update, _ = np.split(sigmoid(from_input + from_state), 3)
        candidate = np.tanh(np.split(from_input, 3)[2] + reset * np.split(from_state, 3)[2])
        return (1 - update) * candidate + update * h, c
    return (np.tanh(from_input + from_state) if kind == "rnnTanh" else np.maximum(from_input + from_state, 0)), c


def cudnn_layer(kind, sequence, w, r, input_bias, state_bias):
    h, c, outputs = np.zeros(3), np.zeros(3), []
    for step in sequence:
        h, c = cudnn_step(kind, w @ step + input_bias, r @ h + state_bias, h, c)
        outputs.append(h)
    return np.array(outputs)


@pytest.mark.parametrize(("kind", "gates"), [("lstm", 4), ("gru", 3), ("rnnTanh", 1), ("rnnReLU", 1)])
def test_two_bidirectional_layers_in_cudnns_packing(net, kind, gates, backend):
    random = np.random.default_rng(1)
    cells = [[random.normal(0, 0.4, (3 * gates, *rest)) for rest in ([width], [3], [], [])] for width in (2, 2, 6, 6)]
    packed = [part.ravel() for half in (slice(2), slice(2, 4)) for cell in cells for part in cell[half]]
    settings = {"hiddenSize": 3, "numLayers": 2, "bidirectional": True, "recurrentOp": kind}
    y = net.op("OptimizedRNNStack", net.input([2], dynamic=STEPS), net.constant(np.concatenate(packed)), **settings)
    expected = BATCH
    for forward, backward in (cells[:2], cells[2:]):
        expected = [
            np.hstack([cudnn_layer(kind, x, *forward), cudnn_layer(kind, x[::-1], *backward)[::-1]]) for x in expected
        ]
    assert_all_close(net.load(y, backend=backend)(BATCH), expected)


def test_packed_weights_of_the_wrong_size_are_refused(net):
    settings = {"hiddenSize": 3, "numLayers": 1, "bidirectional": False, "recurrentOp": "rnnTanh"}
    y = net.op("OptimizedRNNStack", net.input([2], dynamic=STEPS), net.constant(counting(20)), **settings)
    with pytest.raises(ngimport.Error, match="20 weights, and its layers take 21"):
        net.load(y)
