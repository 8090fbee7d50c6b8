"""What building a graph reuses, and what it must not."""

import gc

import numpy as np
import pytest

import ngcore
from ngcore import ops
from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.composites import composite
from ngcore.ir.graph import PRIMITIVES, Graph, placeholder
from ngcore.ops.shapes import LENGTH
from ngcore.passes.simplification import share_lengths
from ngcore.support import gc_pause
from ngcore.support.dtypes import FLOAT32
from ngcore.support.errors import ShapeError


def floats(*shape):
    return placeholder(TensorType(FLOAT32, unnamed(shape)))


def test_like_layers_are_expanded_once_but_share_no_new_length():
    expansions = []

    def doubled(x):
        expansions.append(x)
        return x + x

    def prefix(x):
        return ops.arange(0.0, x[0])

    try:
        twice, some = composite(doubled, by_types=True), composite(prefix, by_types=True)
    finally:
        del PRIMITIVES["doubled"], PRIMITIVES["prefix"]
    assert twice(twice(twice(floats(3)))).shape == (3,) and len(expansions) == 1
    assert some(floats(3)).shape != some(floats(3)).shape


def test_lengths_are_read_once_unless_that_would_drop_a_check():
    x, other = floats(None, 2), floats(None, 2)
    y = x
    for _ in range(3):
        y = ops.tanh(ops.reshape(y, [ops.length(y, 0), 2, 1])[..., 0])
    shared = share_lengths(Graph([x], [y]))
    assert sum(node.primitive is LENGTH for node in shared.nodes) == 1

    checked = ops.with_length(y, 0, ops.length(other, 0), "{} rows and {}")
    run = ngcore.compile(Graph([x, other], [y, ops.shape_of(checked)]))
    assert run(np.zeros((5, 2)), np.zeros((5, 2)))[1].tolist() == [5, 2]
    with pytest.raises(ShapeError, match="5 rows and 4"):
        run(np.zeros((5, 2)), np.zeros((4, 2)))


def test_only_a_models_first_builds_escape_the_collector():
    def build():
        with gc_pause.collector_paused():
            made = [[] for _ in range(20_000)]
        return any(each is made[0] for each in gc.get_objects(generation=2))

    gc_pause.before_opening()
    assert build() and not gc.get_freeze_count()
    assert not [build() for _ in range(4)][-1]


def test_every_public_name_is_found():
    assert all(callable(getattr(ngcore, name)) for name in ngcore.__all__ if name != "positional")
    assert ngcore.positional.__name__ == "ngcore.positional" and not hasattr(ngcore, "misspelt")


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_shapes_that_passed_once_excuse_no_other_shapes_or_contents(backend):
    x, y = floats(None), floats(None)
    kept, others = (ops.compress(each, each > 0) for each in (x, y))
    picked = ops.take(kept + others, ops.cast(kept, np.int64))
    run = ngcore.compile(Graph([x, y], [picked]), backend)
    for _ in range(2):
        assert run([1, 2, 2, 0], [0, 1, 2, 3])[0].tolist() == [4, 5, 5]
        with pytest.raises(ShapeError, match="do not broadcast"):
            run([1, 2, 2, 0], [0, 0, 2, 3])
        with pytest.raises(ngcore.Error, match="out of range"):
            run([1, 2, 7, 0], [0, 1, 2, 3])
