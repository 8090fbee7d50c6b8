"""Batches of sequences of unequal length, and the operators along them. The expected values are CNTK 2.7's."""

import numpy as np
import pytest

import ngimport
from tests.frontends.cntk.files import ALL_AXES, BATCH, OTHER_STEPS, STEPS, Axis, columns, counting, plain


def spoilt(net, x):
    """`x` itself, except that padding of zeros turns into NaN."""
    minus_one = net.op("Negate", net.op("Equal", x, net.constant(0)))
    return net.op("Plus", x, net.op("Pow", minus_one, net.constant(0.5)))


def where(net, condition, axes=OTHER_STEPS):
    return net.op("Where", condition, newDynamicAxes=list(axes))


@pytest.fixture
def x(net):
    return net.input([1], dynamic=STEPS)


@pytest.mark.parametrize("batch", [columns([1, 2, 3], [4]), columns([1, 2], [3, 4])])
def test_a_list_is_answered_with_a_list(net, x, batch, backend):
    result = net.load(net.op("Negate", x), backend=backend)(batch)
    assert isinstance(result, list)
    assert plain(result) == [[-step for step in sequence] for sequence in plain(batch)]


def test_a_sparse_matrix_is_anything_with_toarray(net):
    class Sparse:
        def __init__(self, *columns):
            self.toarray = lambda: np.eye(3)[list(columns)]

    table = net.constant([[10], [20], [30]])
    steps, samples = net.input([3], "steps", STEPS), net.input([3], "samples")
    model = net.load(net.op("Times", table, steps, name="a"), net.op("Times", table, samples, name="b"))
    results = model.run({"steps": [Sparse(2, 0), Sparse(1)], "samples": Sparse(1, 2)})
    assert (plain(results["a"]), plain(results["b"])) == ([[30, 10], [20]], [[20], [30]])


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (columns([1], []), "sequence 1: it has no steps"),
        ([counting(2, 1), counting(1, 2)], r"sequence 1: its steps have the shape \[2\]"),
        ([counting(2, 3), counting(1, 3)], "axis 2 differs"),
        (counting(3, 1), r"(?s)has shape \[3, 1\].*a list with an array for each"),
    ],
)
def test_what_is_no_batch_of_sequences_is_refused(net, x, batch, message):
    with pytest.raises(ngimport.Error, match=f"(?s)input 'x'.*{message.removeprefix('(?s)')}"):
        net.load(net.op("PastValue", x, net.constant(0), offset=1))(batch)


def test_inputs_on_one_axis_must_agree_in_every_length(net, x):
    model = net.load(net.op("Plus", x, net.input([1], "y", STEPS)))
    with pytest.raises(ngimport.Error, match="sequence 0 has 2 steps in 'x' and 1 in 'y'"):
        model.run({"x": columns([1, 2], [3]), "y": columns([1], [2, 3])})


@pytest.mark.parametrize(
    ("name", "expected"), [("Sum", 6), ("Mean", 2), ("Max", 3), ("Min", 1), ("Prod", 6), ("LogSum", 3.407606)]
)
def test_reductions_leave_the_padding_out(net, x, name, expected, backend):
    y = net.op("ReduceElements", spoilt(net, x), reductionOpName=name, axis=ALL_AXES, reductionKeepDimensions=False)
    assert net.load(y, backend=backend)(columns([1, 2], [3])) == pytest.approx(expected)


def test_sums_and_criteria_leave_the_padding_out(net, x):
    y = spoilt(net, x)
    model = net.load(
        net.op("SumAll", y, name="sum"),
        net.op("SquaredError", y, net.op("Negate", y), name="error"),
        net.op("Times", y, y, name="each", outputRank=0, inferInputRankToMap=-2),
    )
    results = model.run({"x": columns([1, 2], [3])})
    assert {name: value.tolist() for name, value in results.items()} == {"sum": 6, "error": 56, "each": [5, 9]}


def test_padding_is_no_index(net, x):
    y = net.op("Gather", net.op("Minus", x, net.constant(1)), net.constant([10, 20, 30]))
    assert plain(net.load(y)(columns([3, 1], [2]))) == [[30, 10], [20]]


@pytest.mark.parametrize(
    ("op", "offset", "initial", "expected"),
    [
        ("PastValue", 0, columns([7], [5]), [[1, 2, 3], [4]]),
        ("PastValue", 2, columns([7], [5]), [[7, 7, 1], [5]]),
        ("PastValue", 2, columns([7, 8, 9], [5, 6]), [[8, 9, 1], [5]]),
        ("PastValue", 2**40, columns([7], [5]), [[7, 7, 7], [5]]),
        ("FutureValue", 1, columns([7, 8, 9], [5, 6]), [[2, 3, 7], [5]]),
        ("FutureValue", 2, columns([7, 8, 9], [5, 6]), [[3, 7, 8], [6]]),
    ],
)
def test_a_delay_continues_its_initial_sequences(net, x, op, offset, initial, expected, backend):
    y = net.op(op, spoilt(net, x), net.input([1], "initial", OTHER_STEPS), name="y", offset=offset)
    assert plain(net.load(y, backend=backend).run({"x": columns([1, 2, 3], [4]), "initial": initial})["y"]) == expected


def test_a_delay_broadcasts_against_its_initial_value(net, x):
    y = net.op("PastValue", x, net.constant([7, 8]), offset=1)
    assert net.load(y)(counting(1, 2, 1)).tolist() == [[[7, 8], [1, 1]]]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (([0, 1, 1], [3]), [[1, 2], [0, 0, 0]]),
        (([0.5, 0.5, 0.5, 1.2], [0.1]), [[0, 2, 3], [0]]),
        (([1, -1, 1, 1, 2], [-1, 1, 1]), [[0, 3, 4, 4], [2]]),
        (([1 / 3] * 9, [1.0001, 1.001, 1.01, 1]), [[0, 3, 6], [0, 0, 1, 2, 3]]),
    ],
)
def test_where_keeps_up_with_the_running_total(net, x, counts, expected, backend):
    assert plain(net.load(where(net, x), backend=backend)(columns(*counts))) == expected


def test_an_array_is_answered_with_a_list_only_if_the_lengths_differ(net, x):
    model = net.load(where(net, x))
    assert next(iter(model.outputs.values())).shape == (None, None)
    assert model(np.float32([[[1], [0]], [[0], [1]]])).tolist() == [[0], [1]]
    assert plain(model(np.float32([[[1], [1]], [[0], [1]]]))) == [[0, 1], [1]]


@pytest.mark.parametrize(
    ("axes", "counts", "message"),
    [(OTHER_STEPS, [0, 0], "selects no step"), ([BATCH], [1, 1], "must select one"), (STEPS, [np.inf], "too large")],
)
def test_where_refuses_what_makes_no_sequence(net, x, axes, counts, message):
    with pytest.raises(ngimport.Error, match=rf"\(Where\).*{message}"):
        net.load(where(net, x, axes))(columns([1], counts))


def test_scatter_adds_what_gather_repeated(net, x, backend):
    counts = net.input([1], "counts", STEPS)
    times = net.op("PackedIndex", x, where(net, counts))
    kept = net.op("GatherPacked", spoilt(net, x), times, name="kept")
    model = net.load(kept, net.op("ScatterPacked", kept, times, counts, name="back"), backend=backend)
    results = model.run({"x": columns([1, 2], [3, 4, 5]), "counts": columns([2, 0], [1, 3, 0])})
    assert (plain(results["kept"]), plain(results["back"])) == ([[1, 1], [3, 4, 4, 4]], [[2, 0], [3, 12, 0]])


def test_an_index_into_the_padding_is_refused(net, x):
    y = net.op("GatherPacked", x, net.op("PackedIndex", x, net.input([], "times")), name="y")
    assert net.load(y).run({"x": columns([1, 2], [3]), "times": [1, 0]})["y"].tolist() == [[2], [3]]
    with pytest.raises(ngimport.Error, match=r"node 'y'.*1 of its indices lie outside"):
        net.load(y).run({"x": columns([1, 2], [3]), "times": [1, 1]})


def test_unpacking_pads_and_gives_a_mask(net, x):
    y = net.op("UnpackSequence", spoilt(net, x), name="y", sequenceUnpackPaddingValue=-np.inf)
    again = net.op("ToSequenceLike", y, x, name="again")
    padded, mask, again = net.load(y, y[:-1] + "1", again).run({"x": columns([1], [2, 3])}).values()
    assert (plain(padded), mask.tolist(), plain(again)) == ([[1, -np.inf], [2, 3]], [[1, 0], [1, 1]], [[1], [2, 3]])


def test_a_static_axis_becomes_sequences_of_the_given_lengths(net):
    y = net.op("ToSequence", net.input([3]), net.input([], "n"), name="y", newDynamicAxes=list(STEPS))
    assert plain(net.load(y).run({"x": counting(2, 3), "n": [1, 3]})["y"]) == [[1], [4, 5, 6]]
    for lengths, message in (([0, 3], "below 1"), ([4, 3], "exceed"), ([1, 2], "longest sequence has 2 steps")):
        with pytest.raises(ngimport.Error, match=f"node 'y'.*{message}"):
            net.load(y).run({"x": counting(2, 3), "n": lengths})


def test_is_first_has_the_dtype_of_its_sequences(net):
    zeros = net.op("ReconcileDynamicAxis", net.constant(0), net.input([1], dynamic=STEPS, dtype="float64"))
    result = net.load(net.op("PastValue", zeros, net.constant(1), offset=1))(counting(1, 2, 1))
    np.testing.assert_array_equal(result, np.float64([[1, 0]]), strict=True)


def test_reconciling_takes_equal_lengths_or_single_steps(net, x):
    model = net.load(net.op("ReconcileDynamicAxis", net.input([1], "other", OTHER_STEPS), x, name="y"))
    for other, expected in ((columns([7, 8], [9]), [[7, 8], [9]]), (columns([7], [8]), [[7, 7], [8]])):
        assert plain(model.run({"x": columns([1, 2], [3]), "other": other})["y"]) == expected
    with pytest.raises(ngimport.Error, match=r"node 'y'.*lengths of 2 sequences"):
        model.run({"x": columns([1, 2], [3]), "other": columns([7], [8, 9])})


@pytest.mark.parametrize(("padded", "expected"), [(False, [[3], [1]]), (True, [[4], [2]])])
def test_the_lengths_after_a_sequential_convolution(net, x, padded, expected):
    kernels = net.constant(counting(2, 1, 3))
    y = net.op("ConvolutionSequenceShape", kernels, x, strides=(1, 2), autoPadding=[padded, False], sequential=True)
    assert net.load(y)([counting(7, 1), counting(4, 1)]).tolist() == expected


def test_a_users_operator_keeps_the_lengths(net, x):
    total = net.op("SumAll", net.op("Tanh", x))
    assert net.load(total, operators={"Tanh": lambda x: x + 1})(columns([1, 2], [3])) == 9


def test_a_sequence_axis_is_no_static_one(net, x):
    with pytest.raises(ngimport.Error, match="not a static axis"):
        net.load(net.op("Splice", x, x, axis=Axis(2**31 - 1, "steps")))
