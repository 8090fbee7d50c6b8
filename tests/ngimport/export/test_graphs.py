import importlib
import pkgutil

import numpy as np
import pytest
from onnx import numpy_helper

import ngcore.ops
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import PRIMITIVES, Graph, originating
from ngcore.ops.callbacks import call_numpy
from ngcore.positional import placeholder
from ngcore.support.errors import Error, Unsupported
from ngimport.export.graphs import OPSETS, export_graph
from ngimport.export.rules import RULES
from tests.ngimport.export.agreeing import agree, exported, noise


def test_every_primitive_has_a_rule_or_an_expansion():
    for module in pkgutil.walk_packages(ngcore.ops.__path__, "ngcore.ops."):
        importlib.import_module(module.name)
    lacking = {name for name, each in PRIMITIVES.items() if not each.expand and each not in RULES.by_primitive}
    need_no_rule, only_in_comparisons = {"item", "onnx", "placeholder", "symbol_length"}, {"jitter"}
    assert lacking - need_no_rule - only_in_comparisons == {"list_rank", "power_of_two"}


@pytest.mark.parametrize("opset", OPSETS)
def test_every_opset(opset):
    def function(x, bits):
        pooled = ops.average_pool(ops.gelu(x), ops.window([2, 2], padding=1), [2, 3])
        totals = [reduce(x, 1) for reduce in (ops.sum, ops.mean, ops.max)]
        doubled = ops.resize(x, {2: ops.cell_numbers(2 * ops.length(x, 2)) / 2}, ops.Interpolation("linear"))
        changed = [doubled, ops.softmax(x, 1), ops.log_softmax(x, [1, 2]), bits[None] >= 2, ops.clip(bits, 1, 3)]
        return [pooled, *totals, *changed, ops.standardize(x, -1, 1e-3), bits & 5, *ops.top_k(x, 2)]

    agree(function, [noise(2, 3, 4, 5), np.arange(8)], [noise(1, 3, 6, 4), np.arange(3)], opset=opset)


def test_an_opset_out_of_range_is_refused():
    with pytest.raises(Error, match="from 11 to 23"):
        export_graph(Graph([], []), [], [], opset=10)


def test_all_that_cannot_be_expressed_is_listed_by_source_node():
    x, words = placeholder([2, 2], "float64"), placeholder([2], object)
    with originating(SourceNode("mine", "Custom")):
        (y,) = call_numpy(np.negative, lambda x: [x.type], x)
    with originating(SourceNode("join", "StringJoin")):
        (joined,) = ops.cond(y[0, 0] > 0, lambda: [words + words], lambda: [words])
    with pytest.raises(Unsupported) as caught:
        exported(Graph([x, words], [joined]))
    first, second = sorted(caught.value.hints)
    assert first.startswith("node 'join' (StringJoin): StringConcat") and first.endswith("needs opset 20")
    assert second.startswith("node 'mine' (Custom): it runs a Python function")


def test_names_lead_back_to_the_source():
    x, kernel = placeholder([None, 40]), ops.constant(noise(40, 30), name="dense/kernel")
    with originating(SourceNode("dense", "Dense")):
        y = ops.relu(ops.matmul(x, kernel * 2))
    graph = exported(Graph([x], [y])).graph
    assert [(node.name, node.op_type) for node in graph.node] == [("dense/MatMul", "MatMul"), ("dense", "Relu")]
    (folded,) = graph.initializer
    assert folded.name == "dense/kernel"
    np.testing.assert_array_equal(numpy_helper.to_array(folded), noise(40, 30) * 2)


def test_outputs_may_be_inputs_constants_or_repeats():
    assert agree(lambda x, unused: [x, -x, -x, ops.constant(3)], [noise(2), noise(3)]) == {"Neg": 1, "Identity": 3}


def test_a_large_fill_is_not_stored():
    assert exported(Graph([], [ops.full([1000, 1000], 1.0)])).ByteSize() < 1000


def test_equal_random_nodes_stay_apart():
    graph = exported(Graph([], [ops.random_uniform([3]) - ops.random_uniform([3])])).graph
    assert [node.op_type for node in graph.node] == ["RandomUniformLike", "RandomUniformLike", "Sub"]


def test_a_long_chain_does_not_recurse():
    y = x = placeholder([2])
    for _ in range(1500):
        y = ops.sin(y)
    assert len(exported(Graph([x], [y])).graph.node) == 1500
