"""Running one graph on both backends."""

import pytest
from hypothesis import strategies as st

import ngcore as ng
from ngcore.kernels import instruction_sets
from ngcore.runtime.executable import Compiler, Executable, plan_of
from ngcore.runtime.native.backend import NativeBackend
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
