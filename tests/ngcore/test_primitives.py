"""What holds for all primitives and composites."""

import sys

import numpy as np
import pytest

from ngcore import ops
from ngcore.ir.composites import composite
from ngcore.ir.graph import PRIMITIVES, Primitive
from ngcore.ops.callbacks import call_numpy
from ngcore.passes.simplification import expand_composites
from tests.ngcore.building import graph_of


def test_a_name_cannot_be_taken_twice():
    def softmax(x):
        return x

    with pytest.raises(ValueError, match="already a primitive named 'add'"):
        Primitive("add", lambda x: x.type, np.negative)
    with pytest.raises(ValueError, match="already a primitive named 'softmax'"):
        composite(softmax)
    assert PRIMITIVES["add"] is ops.add


def test_numpy_functions_may_share_a_name():
    x = ops.constant(np.arange(3.0))
    results = [call_numpy(function, lambda x: [x.type], x)[0] for function in (lambda x: x + 1, lambda x: x * 2)]
    assert [ops.known(y).tolist() for y in results] == [[1, 2, 3], [0, 2, 4]]


def test_composites_are_expanded_inside_composites(monkeypatch):
    def squared_softmax(x):
        return ops.square(ops.softmax(x))

    monkeypatch.setattr(sys.modules[Primitive.__module__], "PRIMITIVES", {})
    graph = expand_composites(graph_of(composite(squared_softmax), np.ones(3, "f")))
    assert ops.exp in {node.primitive for node in graph.nodes}
    assert not any(node.primitive.expand for node in graph.nodes)
