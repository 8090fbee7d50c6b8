"""A proof that a batch's items stay apart is held to running each of them alone."""

import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.ir.containers import type_of
from ngcore.ops.recurrence import CellWeights, LSTMCell, recurrent
from ngcore.passes.independence import ItemAxis, item_axes
from tests.ngcore.building import assert_close, normal

c = ops.constant
X = normal(3, 4, 6)


def count(x):
    return ops.cast(ops.length(x, 0), x.dtype)


def looped_over_lists(x):
    items, written = ops.list_unstack(ops.swapaxes(x, 0, 1)), ops.new_list(x.dtype, 4, [-1, 6])

    def step(i, h, written):
        h = ops.tanh(h + ops.list_read(items, i))
        return [i + 1, h, ops.list_write(written, i, h)]

    start = [c(0), ops.full([ops.length(x, 0), 6], 0, x.dtype), written]
    return ops.list_gather(ops.while_loop(lambda i, *_: i < 4, step, start)[2], ops.arange(0, 4))


APART = {
    "a dense layer": (lambda x: ops.softmax(ops.matmul(x, c(normal(6, 2)))), ItemAxis(0)),
    "rows merged": (lambda x: ops.reshape(x, [-1, 6]) * 2, ItemAxis(0, 4)),
    "time first, merged": (lambda x: ops.reshape(ops.swapaxes(x, 0, 1), [-1, 2, 3]), ItemAxis(0)),
    "attention": (lambda x: ops.matmul(ops.matmul(x, ops.swapaxes(x, 1, 2)), x), ItemAxis(0)),
    "its own maximum": (lambda x: x / ops.max(x, [1, 2], keepdims=True), ItemAxis(0)),
    "its own best": (lambda x: ops.top_k(x, 2)[0], ItemAxis(0)),
    "a class token": (
        lambda x: ops.concatenate([ops.broadcast_to(c(normal(1, 1, 6)), [ops.length(x, 0), 1, 6]), x], 1),
        ItemAxis(0),
    ),
    "a check on the whole": (lambda x: ops.after(x, ops.check_finite(x, "")), ItemAxis(0)),
    "an LSTM": (
        lambda x: recurrent(ops.swapaxes(x, 0, 1), LSTMCell(), CellWeights(c(normal(6, 8)), c(normal(2, 8))))[0],
        ItemAxis(1),
    ),
    "a loop over lists": (looped_over_lists, ItemAxis(1)),
}
MIXED = {
    "by the batch's maximum": lambda x: ops.where(ops.max(x) > 100, x / 255, x),
    "a branch on the batch": lambda x: ops.cond(ops.max(x) > 100, lambda: [x / 255], lambda: [x])[0],
    "the batch's mean": lambda x: x - ops.mean(x, 0, keepdims=True),
    "by the position": lambda x: x + ops.cast(ops.indices_along(x, 0), x.dtype),
    "reversed": lambda x: ops.flip(x, 0),
    "accumulated": lambda x: ops.accumulate(x, 0),
    "a softmax over the items": lambda x: ops.softmax(x, 0),
    "a reshape that is no transpose": lambda x: ops.sum(ops.reshape(x, [4, -1, 6]), 0),
    "items times items": lambda x: ops.sum(ops.matmul(x[:, 0], ops.transpose(x[:, 0])), 1),
    "a loop over the items": lambda x: ops.scan(lambda h, row: [h + row, h], [x[0]], [x])[1],
    "a loop that the batch ends": lambda x: ops.while_loop(lambda h: ops.max(h) < 9, lambda h: [h + 1], [x])[0],
    "a loop that mixes from its second step on": lambda x: ops.while_loop(
        lambda i, *_: i < 3, lambda i, a, b: [i + 1, b, a - ops.mean(a, 0, keepdims=True)], [c(0), x, x]
    )[1],
}


def proven(function, batch):
    x = positional.placeholder([batch, 4, 6], "float32")
    graph = ng.Graph([x], [function(x)])
    return graph, item_axes(graph, [type_of(X)], [0], 3)


@pytest.mark.parametrize("batch", [None, 3])
@pytest.mark.parametrize("name", APART)
def test_items_that_stay_apart(name, batch):
    function, expected = APART[name]
    graph, found = proven(function, batch)
    assert found == [expected]
    alone = ng.compile(proven(function, None)[0], "numpy")
    for row, item in zip(expected.split(ng.compile(graph, "numpy")(X)[0], 3), X, strict=True):
        assert_close(row, alone(item[None])[0])


@pytest.mark.parametrize("batch", [None, 3])
@pytest.mark.parametrize("name", MIXED)
def test_items_that_may_meet(name, batch):
    assert proven(MIXED[name], batch)[1] is None


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / count(x),
        lambda x: ops.cond(count(x) > 2, lambda: [-x], lambda: [x])[0],
        lambda x: x[:, : ops.length(x, 0)],
    ],
)
def test_the_number_of_items_is_no_part_of_one(function):
    assert proven(function, None)[1] is None


def test_an_output_that_reads_no_item_is_the_same_for_all():
    assert proven(lambda x: c(normal(3)) * ops.cast(ops.length(x, 1), x.dtype), None)[1] == [None]
