import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import pytest

import ngimport
from ngcore.support.caching import cached_property
from tests.ngimport.serving import models

PATIENCE = 60
pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def in_child(work, *arguments):
    child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    child.start()
    child.join(PATIENCE)
    status = child.exitcode
    child.kill()
    assert status == 0


class Gate:
    """Holds up the parent's thread that passes it. It is open in a child."""

    def __init__(self):
        self._parent, self._reached, self._opened = os.getpid(), threading.Event(), threading.Event()

    def __call__(self, x):
        if os.getpid() == self._parent:
            self._reached.set()
            self._opened.wait()
        return x

    @contextmanager
    def holding(self, work):
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            try:
                assert self._reached.wait(PATIENCE)
                yield future
            finally:
                self._opened.set()


@pytest.mark.parametrize("warm", [False, True])
def test_a_child_serves_old_shapes_and_new(digits, warm):
    path, images, expected = digits
    model = ngimport.load(path, threads=2)

    def check(*sizes):
        for size in sizes:
            np.testing.assert_allclose(model(images[:size]), expected[:size], atol=1e-5)

    if warm:
        check(16)
    in_child(check, 16, 3)
    check(16, 5)


@pytest.mark.parametrize("kind", [models.layers, models.growing_loop, models.convolution])
def test_while_other_threads_run_and_plan(tmp_path, kind, backend):
    path, case = kind(tmp_path)
    model, stop, cases = ngimport.load(path, backend=backend, threads=2), threading.Event(), list(map(case, range(14)))

    def serve():
        for number in takewhile(lambda _: not stop.is_set(), count()):
            models.check(model, cases[number % len(cases)])

    with ThreadPoolExecutor(2) as pool:
        serving = [pool.submit(serve) for _ in range(2)]
        try:
            for each in cases[-4:]:
                in_child(models.check, model, each)
        finally:
            stop.set()
    assert [each.result() for each in serving] == [None, None]


@pytest.mark.parametrize("stage", ["translating", "running"])
def test_while_another_thread_is_held_up(classifier, backend, stage):
    gate = Gate()
    translator = (lambda x: gate(x)) if stage == "translating" else ngimport.numpy_operator(gate)
    model = ngimport.load(classifier, outputs="hidden", operators={"Relu": translator}, backend=backend)

    def scores():
        return model.run({"x": [[3, 1]]}, ["scores"])["scores"].tolist()

    def check():
        assert gc.isenabled()
        # Not in the thread that forked, which is the only one that the child could mistake for a lock's owner.
        assert ThreadPoolExecutor(1).submit(scores).result() == scores() == [[3, 2, -2]]

    with gate.holding(scores) as future:
        in_child(check)
    assert future.result() == [[3, 2, -2]]


def test_while_another_thread_works_out_a_cached_property():
    gate = Gate()

    class Lazy:
        @cached_property
        def answer(self):
            return gate(42)

    with gate.holding(lambda: Lazy().answer) as future:
        in_child(lambda: Lazy().answer)
    assert future.result() == 42


# A thread is held up inside the import of one module, for long enough that the main thread forks meanwhile.
FORK_IN_AN_IMPORT = """
import os, signal, sys, threading, time
import ngimport
path, module, reached = *sys.argv[1:], threading.Event()

def hold_up(event, arguments):
    if event == "exec" and arguments[0].co_filename.endswith(module) and not reached.is_set():
        reached.set()
        time.sleep(0.5)

def work():
    model = ngimport.load(path)
    return model.gradients({"image": [[[[0] * 8] * 8]]})["image"].shape

sys.addaudithook(hold_up)
threading.Thread(target=work).start()
assert reached.wait(60)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(work() != (1, 1, 8, 8))
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize("module", ["numpy/__init__.py", "frontends/onnx/reader.py", "ngimport/training/gradients.py"])
def test_while_another_thread_imports_what_a_first_call_needs(module):
    path = Path(__file__).parents[3] / "models/onnx/digits.onnx"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORK_IN_AN_IMPORT, path, module]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


FIRST_RUN = """
import functools, sys
import numpy, ngimport
model, feeds = ngimport.load(sys.argv[1]), dict(numpy.load(sys.argv[2]))
before = set(sys.modules)
model.run(feeds)
print(sorted(set(sys.modules) - before))
ours = [module for name, module in sys.modules.items() if name.startswith(("frontends", "ngcore", "ngimport"))]
print([module.__name__ for module in ours if vars(module).get("cached_property") is functools.cached_property])
"""


def test_a_first_run_takes_no_lock_of_pythons_that_a_child_could_inherit(digits):
    """Those of an import, and in Python 3.11 that of `functools.cached_property`."""
    path = digits[0]
    printed = subprocess.check_output([sys.executable, "-c", FIRST_RUN, path, path.parent / "samples.npz"], text=True)
    assert printed.split() == ["[]", "[]"]
