import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ngimport
from ngcore import positional
from ngcore.ir.graph import static_value
from ngcore.runtime.native import assembly
from ngcore.support.gc_pause import collector_paused
from tests.ngimport.serving import models

THREADS, PATIENCE = 6, 60


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def together(work):
    """Call `work(number)` in each of the threads at the same moment."""
    start = threading.Barrier(THREADS, timeout=PATIENCE)

    def wait_and_work(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(wait_and_work, range(THREADS)))


def test_each_format_from_its_first_run_on(digits, backend):
    path, images, expected = digits
    model = ngimport.load(path, backend=backend, threads=2)
    (name,), (scores,) = model.inputs, model.outputs

    def serve(thread):
        # Other outputs make another cut.
        outputs = [scores] if thread % 3 == 0 else None
        parts = [slice(thread, thread + 1 + turn % 5) for turn in range(15)]
        results = [model.run({name: images[part]}, outputs)[scores] for part in parts]
        np.testing.assert_allclose(np.concatenate(results), np.concatenate([expected[p] for p in parts]), atol=1e-5)

    together(serve)


@pytest.mark.parametrize("kind", models.KINDS)
def test_new_shapes_facts_and_bodies_that_race(tmp_path, kind, backend):
    path, case = kind(tmp_path)
    model, cases = ngimport.load(path, backend=backend, threads=2), [case(number) for number in range(14)]
    together(lambda thread: [models.check(model, each) for each in cases[thread // 2 :] * 2])


def test_caches_that_drop_what_other_threads_are_using(tmp_path, backend, monkeypatch):
    for name, limit in {"_FEWEST_PLANS": 1, "_MOST_BYTES": 0, "_MOST_BODY_BYTES": 0}.items():
        monkeypatch.setattr(f"ngcore.runtime.plan_cache.{name}", limit)
    path, case = models.growing_loop(tmp_path)
    model = ngimport.load(path, backend=backend)
    together(lambda thread: [models.check(model, case(thread + turn)) for turn in range(6)])


def test_gradients_beside_runs(tmp_path, backend):
    path, case = models.layers(tmp_path)
    model = ngimport.load(path, backend=backend)

    def serve(thread):
        for number in range(thread, thread + 4):
            x, w = models.rows(number), models.W
            by_a = np.cos(x @ w) * w.sum(1)
            expected = {"x": by_a @ w.T, "w": x.T @ by_a + np.sin(x @ w).sum(0)[:, None]}
            name = "xw"[number % 2]
            np.testing.assert_allclose(model.gradients({"x": x}, wrt=[name])[name], expected[name], atol=1e-3)
            models.check(model, case(number))

    together(serve)


def test_one_threads_error_is_not_anothers(tmp_path, backend):
    path, case = models.layers(tmp_path)
    model = ngimport.load(path, backend=backend)

    def serve(thread):
        for turn in range(5):
            with pytest.raises(ngimport.Error, match=f"input 'x'.*{100 + thread}"):
                model(np.zeros((1, 100 + thread), np.float32))
            models.check(model, case(turn))

    together(serve)


def test_runs_do_not_wait_for_each_other(classifier, backend):
    all_inside = threading.Barrier(THREADS, timeout=PATIENCE)

    def meet(x):
        all_inside.wait()
        return x

    operators = {"Relu": ngimport.numpy_operator(meet)}
    model = ngimport.load(classifier, outputs="scores", operators=operators, backend=backend)
    assert together(lambda n: model([[n, 0]]).tolist()) == [[[n, 0, -n]] for n in range(THREADS)]


def test_a_known_shape_does_not_wait_for_a_new_one(tmp_path):
    path, case = models.layers(tmp_path)
    model = ngimport.load(path)
    models.check(model, case(0))
    models.check(model, case(1))
    with ThreadPoolExecutor(1) as pool, model._runner.compiler.building():
        pool.submit(models.check, model, case(0)).result(PATIENCE)


@pytest.mark.parametrize("kind", [models.layers, models.facts, models.growing_loop])
def test_weights_are_packed_once_for_all_threads_shapes_facts_and_cuts(tmp_path, kind, monkeypatch):
    packed, pack = [], assembly.pack_filter
    monkeypatch.setattr(assembly, "pack_filter", lambda *args, **more: packed.append(args) or pack(*args, **more))
    path, case = kind(tmp_path)
    model = ngimport.load(path)
    together(lambda thread: [model.run(case(number)[0], ["y"] if thread % 2 else None) for number in range(4)])
    assert len(packed) == 1


def test_a_static_value_that_several_work_out():
    values = [positional.constant(np.float32(number)) + 1 for number in range(1000)]
    assert together(lambda _: [static_value(value) for value in values]) == [list(range(1, 1001))] * THREADS


def test_a_pause_that_starts_as_another_ends_leaves_the_collector_on(monkeypatch):
    (other := collector_paused()).__enter__()

    def answer_and_let_the_other_end():
        other.__exit__(None, None, None)
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", answer_and_let_the_other_end)
        with collector_paused():
            pass
    assert gc.isenabled()
