"""Branches, loops, lists and optional values."""

import signal
import threading

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.containers import ListType, OptionalType
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import placeholder
from ngcore.runtime.plan import NumpyStep
from tests.ngcore.building import assert_close, graph_of, native_steps, normal, run

ZERO = ops.constant(0)


def test_a_branch_that_is_not_taken_does_not_run(backend):
    def build(x, index):
        return ops.cond(index < 3, lambda: [x[index] * 2], lambda: [ops.sum(x)])

    function = ng.compile(graph_of(build, normal(3), np.int64(0)), backend)
    assert [function([1, 2, 4], index)[0] for index in (1, 9)] == [4, 7]


@pytest.mark.parametrize("free", [False, True])
def test_a_shape_error_in_a_branch_surfaces_only_if_it_runs(backend, free):
    def build(x, flag):
        return ops.cond(flag, lambda: [ops.reshape(x, [5])], lambda: [x])

    function = ng.compile(graph_of(build, normal(3), np.True_, free=free), backend)
    assert function([1, 2, 3], False)[0].tolist() == [1, 2, 3]
    with pytest.raises(ng.Error, match=r"cannot reshape \[3\] to \[5\]"):
        function([1, 2, 3], True)


def test_branches_may_differ_in_length_but_a_difference_in_rank_needs_a_fact():
    def lengths(x, flag):
        return ops.shape_of(ops.cond(flag, lambda: [x[:1]], lambda: [x])[0])

    assert [run(lengths, normal(3), flag).tolist() for flag in (True, False)] == [[1], [3]]
    with pytest.raises(MissingFact):
        run(lambda x, flag: ops.cond(flag, lambda: [x[0]], lambda: [x]), normal(3), True)


def test_a_condition_on_lengths_is_settled_by_the_plan():
    x = positional.placeholder([None])
    function = ng.compile(ng.Graph([x], ops.cond(ops.length(x, 0) > 2, lambda: [ops.exp(x)], lambda: [-x])))
    assert function([1, 2])[0].tolist() == [-1, -2]
    assert [task.detail for task in ng.runtime.executable.plan_of(function, [normal(2)]).tasks] == ["negative"]


def collatz(n):
    def step(n, steps):
        return [*ops.cond(n % 2 == 0, lambda: [n // 2], lambda: [3 * n + 1]), steps + 1]

    return ops.while_loop(lambda n, steps: n != 1, step, [n, ZERO])[1]


@pytest.mark.parametrize(("start", "steps"), [(1, 0), (6, 8), (27, 111)])
def test_a_branch_inside_a_loop(start, steps, backend):
    assert run(collatz, start, backend=backend) == steps
    assert run(lambda: collatz(ops.constant(start)), backend=backend) == steps


def test_nested_loops_read_the_values_around_them(backend):
    def table_sum(n):
        def row(i, total):
            return [i + 1, ops.while_loop(lambda j, t: j <= i, lambda j, t: [j + 1, t + i * j * n], [ZERO, total])[1]]

        return ops.while_loop(lambda i, total: i < n, row, [ZERO, ZERO])[1]

    assert run(table_sum, 5, backend=backend) == sum(i * j * 5 for i in range(5) for j in range(i + 1))


def test_a_carried_value_may_grow(backend):
    def doubling(x):
        return ops.while_loop(lambda y: ops.length(y, 0) < 7, lambda y: [ops.concatenate([y, y + 1])], [x])

    assert run(doubling, np.float32([0]), backend=backend).tolist() == [0, 1, 1, 2, 1, 2, 2, 3]


def test_a_body_that_would_fail_does_no_harm_in_a_loop_that_never_runs():
    def build(x):
        return ops.while_loop(lambda y: y[0] > 0, lambda y: [ops.reshape(y, [5])], [x])

    assert run(build, np.float32([0, 1])).tolist() == [0, 1]
    with pytest.raises(ng.Error, match="cannot reshape"):
        run(build, np.float32([1, 1]))


def test_a_loop_stops_at_the_limit():
    graph = graph_of(collatz, np.int64(0))
    assert ng.compile(graph, max_iterations=8)(6)[0] == 8
    with pytest.raises(ng.Error, match="has not ended after 7 iterations\n  --max-iterations"):
        ng.compile(graph, max_iterations=7)(6)


def test_ctrl_c_stops_a_loop_and_leaves_the_function_usable():
    function = ng.compile(graph_of(collatz, np.int64(0)), max_iterations=10**12)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        function(0)
    assert function(6)[0] == 8


def test_random_values_inside_a_loop_are_drawn_each_time():
    (draws,) = ng.compile(ng.Graph([], ops.scan(lambda _: [ops.random_normal([])], [], [ops.arange(0, 20)])))()
    assert len(set(draws.tolist())) == 20


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("steps", [0, 4])
def test_scan(steps, reverse, free, backend):
    x = normal(steps, 3)

    def build(x):
        return ops.scan(lambda total, row: [total + row] * 2, [ops.full([ops.length(x, 1)], 0.0)], [x], reverse)

    total, running = run(build, x, backend=backend, free=free)
    assert_close(total, x.sum(0))
    assert_close(running, x[::-1].cumsum(0)[::-1] if reverse else x.cumsum(0))


def test_sequences_of_a_scan_must_agree():
    with pytest.raises(ng.Error, match=r"differ in length: \[3, 2\]"):
        run(lambda x, y: ops.scan(lambda a, b: [a + b], [], [x, y]), normal(3), normal(2), free=True)


def test_kernels_run_before_inside_and_after_a_loop_and_lists_keep_their_results():
    w = ops.constant(normal(4, 4) / 2)

    def build(x):
        def step(i, y, kept):
            return [i + 1, (y := ops.matmul(y, w)), ops.list_insert(kept, y)]

        start = ops.matmul(x, w)
        first = ops.list_insert(ops.new_list(x.dtype), start)
        _, y, kept = ops.while_loop(lambda i, *_: i < 3, step, [ZERO, ops.matmul(start, w), first])
        return [ops.matmul(ops.matmul(y, w), w), ops.list_concatenate(kept)]

    assert native_steps(build, normal(2, 4)).count("dense(inner=4)") == 4


def test_lists(backend):
    def build(x):
        rows = ops.list_erase(ops.list_insert(ops.list_unstack(x), x[0] * 9, 1), -1)
        sparse = ops.list_write(ops.new_list(x.dtype, 2), 3, x[2], grow=True)
        parts = ops.list_split(x, ops.constant([1, 0, 2]))
        return [
            rows,
            ops.list_gather(sparse, ops.constant([3, 0])),
            ops.list_read(parts, -1),
            ops.list_element_lengths(parts),
        ]

    rows, gathered, last, sizes = run(build, np.float32([[1, 2], [3, 4], [5, 6]]), backend=backend, free=True)
    assert [row.tolist() for row in rows] == [[1, 2], [9, 18], [3, 4]]
    assert (gathered.tolist(), last.tolist(), sizes.tolist()) == ([[5, 6], [0, 0]], [[3, 4], [5, 6]], [1, 0, 2])


def test_writing_leaves_the_old_list_as_it_was_across_chunks():
    def build(x):
        old = ops.list_unstack(x)
        new = ops.list_scatter(ops.list_write(old, 256, x[0]), ops.constant([599]), x[1:2])
        return [ops.list_gather(each, ops.constant([255, 256, 599])) for each in (new, old)]

    assert [each.tolist() for each in run(build, np.arange(600))] == [[255, 0, 1], [255, 256, 599]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: ops.list_read(ops.list_unstack(x), 3), "index 3 is out of range for a list of 3"),
        (lambda x: ops.list_write(ops.list_unstack(x), 3, x[0]), "index 3 is out of range"),
        (lambda x: ops.list_read(ops.new_list(x.dtype, 2), 0, rank=1), "never written"),
        (lambda x: ops.list_insert(ops.new_list(np.int32), x), "cannot hold"),
        (lambda x: ops.present_item(ops.absent(x.type)), "absent"),
    ],
)
def test_misuse_of_containers(build, message):
    with pytest.raises(ng.Error, match=message):
        run(build, normal(3))


def test_lists_and_optional_values_go_in_and_out_as_python_objects(backend):
    items = placeholder(ListType(np.dtype("f")).holding([None]))
    extra = placeholder(OptionalType(TensorType(np.dtype("f"), unnamed([2]))))
    outputs = ops.cond(
        ops.is_present(extra), lambda: [ops.list_insert(items, ops.present_item(extra))], lambda: [items]
    )
    function = ng.compile(ng.Graph([items, extra], [*outputs, extra]), backend)
    given = np.float32([1])
    joined, same = function([given], [2, 3])
    assert ([x.tolist() for x in joined], same.tolist()) == ([[1], [2, 3]], [2, 3])
    assert not np.shares_memory(joined[0], given)
    assert function([], None) == ([], None)
    with pytest.raises(ng.Error, match="is expected"):
        function([[[1]]], None)


def test_a_loop_prints_with_its_bodies():
    text = str(graph_of(collatz, np.int64(0)))
    assert "= while(" in text
    assert "\n      " in text
    assert "= switch(" in text


@pytest.mark.parametrize("batch", [1, 2])
def test_a_branch_chosen_by_a_length_is_prepared_like_the_rest(batch):
    first, w = ops.Layout.channels_first(4), ops.constant(normal(3, 3, 3, 3))

    def build(x):
        def layer():
            return [ops.softmax(ops.convolution(x, w, ops.window([3, 3], padding=1), first, first), 1)]

        return ops.cond(ops.length(x, 0) > 1, layer, lambda: [x])

    x = normal(batch, 3, 3, 3)
    assert_close(run(build, x, backend="native", free=True), run(build, x))


def test_a_long_chain_of_branches_is_not_traced_again_at_every_level(backend):
    def choose(n, level=0):
        return [n * 0] if level == 25 else ops.cond(n == level, lambda: [n * 2], lambda: choose(n, level + 1))

    assert run(choose, 20, backend=backend) == 40


def test_a_loop_on_constants_is_worked_out_without_a_backend():
    def step(number, total):
        return [number + 1, *ops.cond(number % 2 == 1, lambda: [total + number], lambda: [total])]

    _, total = ops.while_loop(lambda number, _: number < 10, step, [ops.constant(0), ops.constant(0)])
    assert total.is_static
    assert ops.known(total) == 1 + 3 + 5 + 7 + 9


def test_a_loop_on_constants_keeps_to_the_limit_of_its_graph():
    def counted(x):
        return x + ops.while_loop(lambda number: number < 10, lambda number: [number + 1], [ops.constant(0)])[0]

    with pytest.raises(ng.Error, match="not ended after 9 iterations"):
        ng.compile(graph_of(counted, np.int64(0)), max_iterations=9)(1)
    assert ng.compile(graph_of(counted, np.int64(0)), max_iterations=10)(1)[0] == 11


@pytest.mark.parametrize(("backend", "in_numpy"), [("native", 0), ("numpy", 3)])
def test_a_body_runs_on_the_backend_of_its_graph(backend, in_numpy, monkeypatch):
    def repeated(x, count):
        return ops.while_loop(lambda left, _: left > 0, lambda left, x: [left - 1, ops.tanh(x)], [count, x])[1]

    ran, run = [], NumpyStep.run
    monkeypatch.setattr(NumpyStep, "run", lambda step, *rest: ran.append(step.node.primitive) or run(step, *rest))
    x = np.ones(8, np.float32)
    (y,) = ng.compile(graph_of(repeated, x, np.int64(3)), backend)(x, 3)
    np.testing.assert_allclose(y, np.tanh(np.tanh(np.tanh(x))), rtol=1e-5)
    assert ran.count(ops.tanh) == in_numpy
