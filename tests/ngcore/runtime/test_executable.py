from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.runtime.native import assembly
from tests.ngcore.building import assert_close, graph_of, normal, run

WEIGHTS = normal(5, 3)


def dense(backend):
    x = positional.placeholder([None, 5], name="x")
    y = positional.matmul(x, positional.constant(WEIGHTS))
    return ng.compile(ng.Graph([x], [y, x[:, :2], positional.constant([1.0, 2.0])]), backend)


def test_outputs_belong_to_the_caller(backend):
    function, x = dense(backend), normal(4, 5)
    first = function(x)
    kept = [array.copy() for array in first]
    for array in function(normal(4, 5, seed=1)):
        array[...] = 0
    for got, again, want in zip(first, function(x), kept, strict=True):
        assert not np.shares_memory(got, x)
        np.testing.assert_array_equal(got, want)
        np.testing.assert_array_equal(again, want)


def test_results_can_go_into_the_callers_arrays(backend):
    x, target = normal(4, 5), np.zeros((3, 4), np.float32).T
    results = dense(backend)(x, out=[target, None, None])
    assert results[0] is target
    assert_close(target, x @ WEIGHTS)


def test_two_arrays_can_be_swapped_in_place(backend):
    a, b = np.float32([1, 2]), np.float32([3, 4])
    ng.compile(graph_of(lambda a, b: [b, a], a, b), backend)(a, b, out=[a, b])
    assert (a.tolist(), b.tolist()) == ([3, 4], [1, 2])


@pytest.mark.parametrize(
    "target", [np.ones((4, 2), np.float64), np.ones((1, 2), np.float32), np.broadcast_to(np.float32(1), (4, 2))]
)
def test_an_unfit_target_is_refused_before_any_is_written(target):
    good = np.ones((4, 3), np.float32)
    with pytest.raises(ng.Error, match=r"out\[1\] must be a writable float32 array of shape \[4, 2\]"):
        dense("native")(normal(4, 5), out=[good, target, None])
    assert (good == 1).all()


def test_plans_for_different_shapes_share_packed_weights_also_inside_loops(monkeypatch):
    packed = []
    pack = assembly.pack_filter
    monkeypatch.setattr(assembly, "pack_filter", lambda *given, **named: packed.append(1) or pack(*given, **named))
    x, w = positional.placeholder([None, 40]), normal(40, 40)
    weights = ops.constant(w)

    def step(zeros, row):
        return [zeros, (ops.matmul(zeros + row, weights) * 2)[0]]

    _, stepped = ops.scan(step, [ops.full([1, 40], 0, np.float32)], [ops.matmul(x, weights)])
    function = ng.compile(ng.Graph([x], [stepped]))
    for rows in range(1, 40):
        assert_close(function(normal(rows, 40))[0], normal(rows, 40) @ w @ w * 2)
    assert len(packed) == 2  # as they are, and with the factor folded in


def test_threads_can_share_an_executable():
    function, inputs = dense("native"), [normal(200 + i % 3, 5, seed=i) for i in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y, *_) in zip(inputs, pool.map(function, inputs), strict=True):
            assert_close(y, x @ WEIGHTS)


def test_a_very_long_chain_needs_no_recursion(backend):
    def chain(x):
        one = ops.constant(1)
        for _ in range(5000):
            x = x + one
        return x

    assert run(chain, np.int64(0), backend=backend) == 5000


def test_random_values_are_drawn_again_on_each_run(backend):
    function = ng.compile(ng.Graph([], [ops.random_normal([64])]), backend)
    assert not np.array_equal(function()[0], function()[0])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "takes 1 inputs"),
        ([normal(5)], r"input 'x': it has rank 1, shape \[5\], and rank 2 is expected"),
        ([normal(2, 4)], r"input 'x': it has shape \[2, 4\], and \[\?, 5\] is expected: axis 1 differs"),
    ],
)
def test_wrong_inputs(inputs, message, backend):
    with pytest.raises(ng.Error, match=message):
        dense(backend)(*inputs)


def test_wrong_settings():
    graph = graph_of(ops.exp, normal(1))
    with pytest.raises(ng.Error, match="no backend 'cuda'"):
        ng.compile(graph, "cuda")
    with pytest.raises(ng.Error, match="threads must be a positive integer"):
        ng.compile(graph, threads=0)
