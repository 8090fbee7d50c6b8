"""Loops on the native backend give the NumPy backend's results and errors, and run as kernels where they should."""

import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import ngcore as ng
from ngcore import ops, positional
from ngcore.runtime.executable import plan_of
from ngcore.runtime.native.backend import NativeBackend
from ngcore.runtime.native.loops import step as loop_steps
from ngcore.support.limits import set_limits
from tests.ngcore.building import native_steps

WIDTH = 3
# Everything stays a small whole number, so both backends are exact and their tests on data agree.
MIXING = np.float32([[0, 1, -1], [1, 0, 0], [1, -1, 1]])


def whole_numbers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def graph_of(function):
    """Of xs [time, batch, WIDTH], h [batch, WIDTH] and an integer."""
    inputs = [
        positional.placeholder([None, None, WIDTH], np.float32),
        positional.placeholder([None, WIDTH], np.float32),
        positional.placeholder([], np.int64),
    ]
    return ng.Graph(inputs, function(*inputs))


def inputs_for(time, batch, n):
    return [whole_numbers(time, batch, WIDTH), whole_numbers(batch, WIDTH, seed=1), np.array(n)]


def outcome(executable, arrays):
    try:
        results = executable(*arrays)
    except ng.Error as error:
        return str(error)
    return [[x if x is None else described(x) for x in y] if isinstance(y, list) else described(y) for y in results]


def described(array):
    return array.dtype, array.shape, array.tolist()


def agreed(function, *cases, **options):
    """The last case's outcome and its plan's tasks, once the backends are seen to agree on all the cases."""
    graph = graph_of(function)
    native, reference = ng.compile(graph, **options), ng.compile(graph, "numpy", **options)
    for case in cases:
        arrays = inputs_for(*case)
        got = outcome(native, arrays)
        assert got == outcome(reference, arrays)
    return got, [f"{task.operation}({task.detail})" for task in plan_of(native, arrays).tasks]


def checked(i, h, xs):
    return ops.after(h, ops.check(i != 4, "trip {} is unlucky", i))


def branching(i, h, xs):
    return ops.cond(ops.sum(h[0]) > 0, lambda: [-h], lambda: [h + 1])[0]


def guarded(i, h, xs):
    return ops.cond(i < ops.length(xs, 0), lambda: [h + ops.take(xs, i)], lambda: [h])[0]


def checked_in_an_arm(i, h, xs):
    return ops.switch(i % 3, [lambda: [h], lambda: [checked(i, h + 1, xs)], lambda: [h - 1]])[0]


UPDATES = {
    "product": lambda i, h, xs: ops.matmul(h, ops.constant(MIXING)),
    "take": lambda i, h, xs: h + ops.take(xs, i),
    "take from the end": lambda i, h, xs: h - ops.take(xs, -1 - i),
    "counter": lambda i, h, xs: h + ops.cast(i, np.float32),
    "length": lambda i, h, xs: h + ops.cast(ops.length(xs, 0), np.float32),
    "check": checked,
    "check on lengths": lambda i, h, xs: ops.after(h, ops.check((n := ops.length(xs, 0)) < 8, "{} steps", n)),
    "sign check": lambda i, h, xs: h + ops.cast(ops.not_negative(5 - i, "{} is negative"), np.float32),
    "branch": branching,
    "guarded take": guarded,
    "check in an arm": checked_in_an_arm,
    "missing arm": lambda i, h, xs: ops.switch(i // 3, [lambda: [h], lambda: [-h]])[0],
    "slice": lambda i, h, xs: h + ops.sum(xs[i : i + 1], 0),
    "prefix": lambda i, h, xs: h + ops.sum(xs[: i + 1], 0),
    "total": lambda i, h, xs: h - ops.max(h) + ops.sum(h, keepdims=True),
    "any": lambda i, h, xs: ops.where(ops.max(h > 4), h - 3, h + 2),
    "whole rows": lambda i, h, xs: ops.cast(ops.sum(ops.cast(h, np.int32), -1, keepdims=True), np.float32) - h,
    "large numbers": lambda i, h, xs: h + ops.cast(ops.max(ops.cast(h, np.int64) + i * 2**22 + 1) % 4, np.float32),
    "argmax": lambda i, h, xs: ops.take(ops.constant(MIXING), ops.argmax(h)) - h,
    "argmin of NaN": lambda i, h, xs: h + ops.cast(ops.argmin(ops.log(h + 4), 0, keepdims=True), np.float32),
    "scatter": lambda i, h, xs: ops.scatter(h, [1 - i], h[0] + 1),
    "NumPy": lambda i, h, xs: ops.cast(ops.cast(h, np.float64) + 1, np.float32),
}
GROWTHS = {
    "none": lambda grown, h: grown,
    "append": lambda grown, h: ops.concatenate([grown, h]),
    "prepend": lambda grown, h: ops.concatenate([h[:1], -grown]),
    "shrink": lambda grown, h: grown[1:],
    "window": lambda grown, h: ops.concatenate([grown, h])[-5:],
    "by its length": lambda grown, h: ops.concatenate([grown, h + ops.cast(ops.length(grown, 0), np.float32)]),
}
WRITES = {
    "none": lambda items, i, y: items,
    "append": lambda items, i, y: ops.list_insert(items, y),
    "in order": lambda items, i, y: ops.list_write(items, i, y),
    "growing": lambda items, i, y: ops.list_write(items, i, y, grow=True),
    "with gaps": lambda items, i, y: ops.list_write(items, 2 * i, y, grow=True),
    "from the end": lambda items, i, y: ops.list_write(items, -1 - i, y),
    "from the end, growing": lambda items, i, y: ops.list_write(items, 2 - i, y, grow=True),
    "in one place": lambda items, i, y: ops.list_write(items, 0, y),
}
TESTS = {
    "given": lambda i, h, grown, xs, n: i < n,
    "fixed": lambda i, h, grown, xs, n: i < 4,
    "time": lambda i, h, grown, xs, n: i < ops.length(xs, 0),
    "data": lambda i, h, grown, xs, n: (ops.max(h[0]) < 6) & (i < n),
    "size": lambda i, h, grown, xs, n: ops.length(grown, 0) < n,
}
SCANS = {"scan": False, "reversed scan": True}


def loop_of(kind, updates=(), growth="none", write="none", room=None, reads=False, start=None, keeps_grown=False):
    def function(xs, h, n):
        rows = ops.list_unstack(xs)

        def body(i, h, grown, items):
            h = h + ops.list_read(rows, i) if reads else h
            for name in updates:
                h = UPDATES[name](i, h, xs)
            h = ops.clip(h, -8, 8)
            return [i + 1, h, GROWTHS[growth](grown, h), WRITES[write](items, i, grown if keeps_grown else h)]

        def step(i, h, grown, items, x):
            return [*(state := body(i, h + x, grown, items)), state[2 if keeps_grown else 1]]

        empty = ops.new_list(np.float32, ops.length(xs, 0) if room is None else room, [-1, WIDTH])
        initial = [ops.constant(0), h, h[:start], empty]
        if kind in SCANS:
            results = ops.scan(step, initial, [xs], SCANS[kind])
        else:
            results = ops.while_loop(lambda i, h, grown, _: TESTS[kind](i, h, grown, xs, n), body, initial)
        items = results.pop(3)
        if write == "none":
            return results
        return [*results, items if keeps_grown else ops.list_gather(items, ops.arange(0, ops.list_length(items)))]

    return function


loops = st.builds(
    loop_of,
    st.sampled_from([*TESTS, *SCANS]),
    st.lists(st.sampled_from(list(UPDATES)), max_size=2),
    st.sampled_from(list(GROWTHS)),
    st.sampled_from(list(WRITES)),
    st.sampled_from([None, 0, 1, 7]),
    st.booleans(),
    st.sampled_from([None, 0]),
    st.sampled_from([False, False, True]),
)
cases = st.tuples(st.sampled_from([7, 3, 9, 1, 0]), st.sampled_from([2, 1, 3]), st.sampled_from([3, 7, 1, 0, 12]))


@settings(derandomize=True, deadline=None, database=None, max_examples=60, phases=[Phase.generate])
@given(loops, st.lists(cases, min_size=2, max_size=3), st.sampled_from([20, 7, 3]))
def test_the_backends_agree(function, cases, max_iterations):
    graph = graph_of(function)
    native, reference = (ng.compile(graph, backend, 2, max_iterations) for backend in ("native", "numpy"))
    for case in cases:
        assert outcome(native, arrays := inputs_for(*case)) == outcome(reference, arrays)


@pytest.mark.parametrize(
    ("options", "trips"),
    [
        *(({"updates": [name]}, 4) for name in UPDATES if name not in ("NumPy", "argmin of NaN")),
        *(({"growth": name}, 4) for name in ["append", "prepend", "window", "by its length"]),
        *(({"write": name, "reads": True}, 4) for name in ["append", "in order", "with gaps", "from the end"]),
        # No kernel holds the empty value that it starts with.
        ({"growth": "append", "write": "append", "start": 0}, 3),
    ],
    ids=str,
)
def test_trips_run_as_kernels(options, trips):
    _, tasks = agreed(loop_of("given", **options), (5, 2, 4))
    assert any(task.startswith(f"while({trips} × ") for task in tasks)


@pytest.mark.parametrize("kind", ["while", "scan"])
@pytest.mark.parametrize("write", ["append", "in order"])
@pytest.mark.parametrize(
    "piece", [lambda xs, i: xs[: i + 1], lambda xs, i: xs[i:], lambda xs, i: xs[i : i + 3], lambda xs, i: xs[i : 2 * i]]
)
def test_a_counter_decides_the_lengths_in_a_list(kind, write, piece):
    def function(xs, h, n):
        def body(i, items, *_):
            return [i + 1, WRITES[write](items, i, piece(xs, i) + 1)]

        initial = [ops.constant(0), ops.new_list(np.float32, 0 if write == "append" else 6, [-1, -1, WIDTH])]
        return (ops.scan(body, initial, [xs]) if kind == "scan" else ops.while_loop(lambda i, _: i < n, body, initial))[
            1:
        ]

    (items,), _ = agreed(function, (6, 2, 6))
    assert items == [described(piece(inputs_for(6, 2, 6)[0], i) + 1) for i in range(6)]


def test_a_body_that_needs_numpy_is_not_planned_again_and_again(plannings):
    _, tasks = agreed(loop_of("given", ["NumPy"]), *[(5, 2, 9)] * 3)
    assert "while()" in tasks
    assert plannings["loop"] == 1


@pytest.fixture
def plannings(monkeypatch):
    counts = {"graph": 0, "loop": 0}

    def counted(name, function):
        def count(*arguments, **keywords):
            counts[name] += 1
            return function(*arguments, **keywords)

        return count

    monkeypatch.setattr(NativeBackend, "plan", counted("graph", NativeBackend.plan))
    monkeypatch.setattr(loop_steps, "plan_loop", counted("loop", loop_steps.plan_loop))
    return counts


@pytest.mark.parametrize("kind", ["time", "given", "scan"])
def test_new_lengths_need_no_new_plan(kind, plannings):
    graph = graph_of(loop_of(kind, ["product"], write="in order", reads=True))
    native, reference = ng.compile(graph), ng.compile(graph, "numpy")
    native(*inputs_for(5, 3, 5))
    first = dict(plannings)
    for time, batch in [(6, 3), (40, 3), (7, 2), (9, 9)]:
        assert outcome(native, arrays := inputs_for(time, batch, time)) == outcome(reference, arrays)
    assert plannings == first


@pytest.mark.parametrize("poison", [0, np.inf])
@pytest.mark.parametrize(("size", "channels", "kernel"), [(16, 64, "winograd"), (128, 4, "chain")])
def test_convolutions_in_a_loop_get_their_fast_kernels(size, channels, kernel, poison):
    random, layout = np.random.default_rng(0), ops.Layout.channels_last(4)
    w = ops.constant(random.standard_normal((channels, 3, 3, channels), np.float32) / channels)

    def convolved(x):
        return ops.convolution(x, w, ops.window([3, 3], padding=[1, 1]), layout, layout)

    def body(i, x, halfway):
        halfway = convolved(ops.where(i == 2, x + poison, x))
        return [i + 1, convolved(convolved(halfway)), halfway]

    x, zero = random.standard_normal((1, size, size, channels), np.float32), ops.constant(0)
    steps = native_steps(lambda x: ops.while_loop(lambda i, *_: i != 3, body, [zero, x, x]), x, threads=1)
    assert any(step.startswith("while(") and kernel in step for step in steps)


def test_values_and_lists_outgrow_their_first_buffers():
    native = ng.compile(graph_of(loop_of("given", ["counter"], "append", "append", room=0)))
    xs, h, _ = inputs_for(1, 400, 0)
    _, _, grown, stacked = native(xs, h, 300)
    want = [h]
    for i in range(300):
        want.append(np.clip(want[-1] + i, -8, 8))
    np.testing.assert_array_equal(grown, np.concatenate(want))
    np.testing.assert_array_equal(stacked, want[1:])


@contextmanager
def limited(**amounts):
    before = set_limits(**amounts)
    try:
        yield
    finally:
        set_limits(**before)


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"growth": "append"}, "tensor"),
        ({"write": "append"}, "tensor"),
        ({"write": "append"}, "memory"),
        ({"write": "with gaps"}, "nodes"),
    ],
    ids=str,
)
def test_limits_hold(options, limit):
    with limited(**{limit: 15 if limit == "nodes" else 2**22}):
        message, _ = agreed(loop_of("given", **options), (1, 2**15, 14))
    assert f"the limit {limit!r}" in message


def test_a_value_that_grows_meets_the_limit_on_memory():
    def doubling(xs, h, n):
        return ops.while_loop(lambda h: h[0, 0] < 99, lambda h: [ops.concatenate([h, h])], [h])

    with limited(memory=2**22), pytest.raises(ng.Error, match="the limit 'memory'"):
        ng.compile(graph_of(doubling))(*inputs_for(1, 2, 0))


def test_ctrl_c_stops_a_loop_of_kernels():
    native = ng.compile(graph_of(loop_of("given", ["product"])), max_iterations=2**70)
    native(*inputs_for(1, 2, 3))
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        native(*inputs_for(1, 2, 2**62))
    assert native(*inputs_for(1, 2, 3))[0] == 3
