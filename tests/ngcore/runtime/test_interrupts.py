import signal
from contextlib import contextmanager

import pytest

import ngcore as ng
from ngcore import ops
from tests.ngcore.building import assert_close, graph_of, normal
from tests.platforms import posix_only


@contextmanager
def stopped_by_the_second_signal():
    """A run that never asked would see only one, at its end. The first one's handler lets the run go on."""
    seen = []

    def handle(*_):
        seen.append(None)
        if len(seen) == 2:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, handle)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("threads", [1, 3])
@posix_only("needs a timer of processor time")
def test_a_signal_stops_one_long_step_and_the_model_works_afterwards(threads):
    def attention(x):
        return ops.matmul(ops.softmax(ops.matmul(x, ops.transpose(x))), x)

    small, huge = normal(500, 1), normal(2**18, 1)
    graph = graph_of(attention, small, free=True)
    model = ng.compile(graph, threads=threads)
    model(small)
    with stopped_by_the_second_signal():
        model(huge)
    assert_close(model(small)[0], ng.compile(graph, "numpy")(small)[0])
