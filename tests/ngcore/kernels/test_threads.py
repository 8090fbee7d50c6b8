import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ngcore.kernels import Program, instruction_sets
from tests.ngcore.kernels.harness import add_one
from tests.platforms import posix_only

FLOATS, STEPS = 400_000, 10


def counting(threads):
    """Adds 1 from buffer to buffer, again and again, so that a task which is skipped or late shows."""
    program = Program(instruction_sets()[0], threads)
    for step in range(STEPS):
        add_one(program, step % 2, 1 - step % 2, FLOATS)
    return program


def check(program, start=0):
    x = np.full(FLOATS, start, np.float32)
    program.run([x, np.zeros_like(x)])
    assert (x == start + STEPS).all()


@pytest.mark.parametrize("threads", [1, 2, 3, 16, 10**10])
def test_any_thread_count(threads):
    program = counting(threads)
    for _ in range(10):
        check(program)


def test_workers_come_back_from_sleep():
    program = counting(3)
    for pause in np.linspace(0, 1e-3, 50):
        time.sleep(pause)
        check(program)


def test_concurrent_runs():
    programs = [counting(2), counting(5)]
    with ThreadPoolExecutor(6) as executor:
        list(executor.map(lambda start: check(programs[start % 2], start), range(100)))


@posix_only("needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_while_another_thread_uses_the_pool():
    program, stop = counting(3), threading.Event()

    def keep_running():
        while not stop.is_set():
            check(program)

    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(keep_running)
        try:
            for _ in range(5):
                child = multiprocessing.get_context("fork").Process(target=check, args=[program], daemon=True)
                child.start()
                child.join(60)
                assert child.exitcode == 0
        finally:
            stop.set()
        running.result()
