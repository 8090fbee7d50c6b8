"""Running one graph on both backends."""

import numpy as np
import pytest
from hypothesis import strategies as st

import ngcore as ng
from ngcore.kernels import instruction_sets
from ngcore.runtime.executable import Compiler, Executable, plan_of
from ngcore.runtime.native.backend import NativeBackend
from ngcore.support.errors import Error, Unforeseen
from tests.ngcore.building import assert_close, graph_of

each_instruction_set = pytest.mark.parametrize("instruction_set", instruction_sets())
threads = st.integers(1, 5)
# Around the widths of the vectors and the tiles.
channels = st.sampled_from([1, 2, 3, 7, 8, 9, 16, 17, 33, 70])


def check(function, arrays, threads, instruction_set, free=False):
    """Compare the backends, and return the operations that ran as kernels."""
    graph = graph_of(function, *arrays, free=free)
    native = Executable(graph, Compiler(NativeBackend(threads, instruction_set)))
    for got, want in zip(native(*arrays), ng.compile(graph, "numpy")(*arrays), strict=True):
        assert got.dtype == want.dtype
        assert_close(got, want)
    return [task.operation for task in plan_of(native, arrays).tasks if task.native]


class CountingBackend(NativeBackend):
    lowerings = 0

    def plan(self, *arguments):
        self.lowerings += 1
        return super().plan(*arguments)


def outcome(executable, arrays):
    try:
        return executable(*arrays)
    except Unforeseen:
        raise
    except Error as error:
        return error


def check_series(graph, calls, same_messages=True):
    """One executable must give NumPy's values, or its error, at each call. Returns how many plans it had to make."""
    backend, reference = CountingBackend(2), ng.compile(graph, "numpy")
    native, kept = Executable(graph, Compiler(backend)), []
    for arrays in calls:
        got, want = outcome(native, arrays), outcome(reference, arrays)
        context = f"at {[array.shape for array in arrays]}: {got} in place of {want}"
        assert isinstance(got, Error) == isinstance(want, Error), context
        if isinstance(want, Error):
            assert str(got) == str(want) or not same_messages, context
            continue
        for own, right in zip(got, want, strict=True):
            assert (own.dtype, own.shape) == (right.dtype, right.shape), context
            assert_close(own, right) if own.dtype.kind == "f" else np.testing.assert_array_equal(own, right)
            assert not any(np.may_share_memory(own, other) for other in (*arrays, *(array for array, _ in kept)))
            kept.append((own, own.tobytes()))
    assert all(array.tobytes() == contents for array, contents in kept)
    return backend.lowerings
