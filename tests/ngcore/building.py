"""Short ways to build a graph from a function, and to draw windows."""

import numpy as np
from hypothesis import strategies as st

import ngcore as ng
from ngcore import ops, positional
from ngcore.runtime.executable import plan_of


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def graph_of(function, *arrays, free=False):
    """The graph of `function` on placeholders like `arrays`; with `free`, every length is symbolic."""
    inputs = [positional.placeholder([None] * a.ndim if free else a.shape, a.dtype) for a in arrays]
    outputs = function(*inputs)
    return ng.Graph(inputs, outputs if isinstance(outputs, list | tuple) else [outputs])


def run(function, *arrays, backend="numpy", free=False):
    arrays = [np.asarray(array) for array in arrays]
    results = ng.compile(graph_of(function, *arrays, free=free), backend)(*arrays)
    return results[0] if len(results) == 1 else results


def native_steps(function, *arrays, **options):
    """The native plan's steps as text, once its results are seen to be the NumPy backend's."""
    graph = graph_of(function, *arrays)
    executable = ng.compile(graph, **options)
    for got, want in zip(executable(*arrays), ng.compile(graph, "numpy")(*arrays), strict=True):
        assert_close(got, want)
    return [f"{task.operation}({task.detail})" for task in plan_of(executable, arrays).tasks]


def assert_close(got, want):
    want = np.asarray(want)
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5 * np.abs(want[np.isfinite(want)]).max(initial=1))


@st.composite
def windows(draw, ranks=(1, 2, 3)):
    """A window, and image lengths that it fits. Padding may be uneven, negative or wider than the window."""
    rank = draw(st.sampled_from(ranks))

    def per_axis(strategy):
        return draw(st.lists(strategy, min_size=rank, max_size=rank))

    pads = per_axis(st.tuples(st.integers(-2, 3), st.integers(-2, 3)))
    window = ops.window(per_axis(st.integers(1, 3)), per_axis(st.integers(1, 3)), per_axis(st.integers(1, 2)), pads)
    least = [max(extent - sum(pair), 1 - min(pair)) for extent, pair in zip(window.extent, pads, strict=True)]
    return window, [max(n, 1) + draw(st.integers(0, 12 // rank)) for n in least]


@st.composite
def layouts(draw, rank):
    """Any assignment of positions, not only the two usual ones."""
    batch, *spatial, channel = draw(st.permutations(range(rank + 2)))
    return ops.Layout(batch, channel, tuple(spatial))


def laid_out(channels_last, layout):
    return channels_last.transpose(np.argsort(layout.order))
