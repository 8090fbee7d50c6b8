"""The driver, the registry and the facts, on a toy framework."""

from typing import Literal

import numpy as np
import pytest

import ngimport
from frontends.common.driver import Driver
from frontends.common.nodes import Port, SourceNode, input_port, weight_port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.common.translators import Registry
from ngcore import ops
from ngcore.ir.axes import unnamed
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, Ints
from ngimport.execution.opening import OpenedModel
from ngimport.execution.options import make_runner

REGISTRY = Registry(ignored=lambda attribute: attribute.startswith("_"))
translated = []


@REGISTRY.translator("Sum")
def total(x: Value, axes: Ints | None = None, *, mode: Literal["drop", "keep"] = "drop", node):
    translated.append(node.name)
    return ops.sum(x, axes, keepdims=mode == "keep")


@REGISTRY.translator("Add")
def add(x: Value, y: Value):
    return x + y


@REGISTRY.translator("Add", since=2)
def add_twice(x: Value, y: Value):
    return x + y + y


@REGISTRY.translator("Halves")
def halves(x: Value):
    return ops.split(x, 2)


def node(name, op, *inputs, version=0, **attributes):
    return Port(SourceNode(name, op, list(inputs), attributes, version=version))


def model(inputs, outputs, declared=None, /, **options):
    source = Source("toy", "a toy", Driver(REGISTRY), declared=declared or {})
    source.inputs, source.outputs = ({port.node.name: port for port in ports} for ports in (inputs, outputs))
    source.tensors = {port.node.name: port for output in outputs for port in (output, *output.node.inputs)}
    return ngimport.Model(OpenedModel("toy", make_runner(source, options)))


def test_an_operand_or_an_attribute_fills_the_same_parameter():
    x = input_port("x")
    outputs = [node("a", "Sum", x, axes=[0]), node("b", "Sum", x, weight_port("w", lambda: np.int32([0])), _note="")]
    results = model([x], outputs).run({"x": [[1, 2], [3, 4]]})
    assert results["a"].tolist() == results["b"].tolist() == [4, 6]


def test_the_version_chooses_the_translator():
    x = input_port("x")
    outputs = [node(str(version), "Add", x, y=10, version=version) for version in (1, 2, 3)]
    assert list(model([x], outputs).run({"x": 1}).values()) == [11, 21, 21]


def test_all_that_is_unsupported_is_reported_at_once_and_only_if_needed():
    x = input_port("x")
    outputs = [node("c", "Sum", node("b", "Fold", node("a", "Spin", x)), colour=1), node("d", "Sum", x)]
    with pytest.raises(
        ngimport.Error, match="unsupported operators: Spin, Fold, Sum with attribute 'colour'\n  Spin: 'a'"
    ):
        model([x], outputs)
    assert model([x], outputs, outputs=["d"])([1, 2]) == 3


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"mode": "fold"}, "'mode' is 'fold'; the supported values are 'drop', 'keep'"),
        ({"axes": [0.5]}, "'axes' must be one int"),
        ({"axes": [3]}, "axis 3 is out of range"),
    ],
)
def test_a_bad_attribute_names_its_node(attributes, message):
    x = input_port("x")
    with pytest.raises(ngimport.Error, match=rf"toy: node 'y' \(Sum\): {message}"):
        model([x], [node("y", "Sum", x, **attributes)])([1, 2])


def test_a_cycle_and_an_output_that_does_not_exist_are_errors():
    x, spec = input_port("x"), TensorSpec(FLOAT32, unnamed([2]))
    loop = node("loop", "Add", x)
    loop.node.inputs.append(node("back", "Sum", loop))
    with pytest.raises(ngimport.Error, match="on a cycle"):
        model([x], [loop], {x: spec})
    with pytest.raises(ngimport.Error, match="output 2 of node 'h'"):
        model([x], [node("y", "Sum", Port(node("h", "Halves", x).node, 2))], {x: spec})


def test_a_translation_is_reused_while_its_facts_hold():
    x, axes = input_port("x"), input_port("axes")
    declared = {x: TensorSpec(FLOAT32, unnamed([None, None])), axes: TensorSpec(INT64, unnamed([1]))}
    summing = model([x, axes], [node("y", "Sum", x, axes)], declared)
    translated.clear()
    fed = np.int64([0])
    for rows, axis in [(2, 0), (3, 0), (3, 1), (4, 0), (4, 1)]:
        fed[0] = axis
        assert (
            summing.run({"x": np.ones((rows, 5)), "axes": fed})["y"].tolist() == np.ones((rows, 5)).sum(axis).tolist()
        )
    assert translated == ["y", "y"]
    with pytest.raises(ngimport.Error, match=r"no single graph for all inputs: node 'y' \(Sum\)"):
        _ = summing.graph


def test_an_open_input_takes_its_rank_and_dtype_from_each_feed():
    x = input_port("x")
    outputs = [node("y", "Sum", x, axes=[-1])]
    summing = model([x], outputs)
    assert [summing(given).dtype for given in (np.ones(2), np.ones((2, 2), np.int8))] == ["float32", "int8"]
    assert repr(summing.inputs) == "{'x': ?[...]}"
    with pytest.raises(ngimport.Error, match=r"(?s)Pass input_dtypes \(--dtype\) for 'x'.*Pass input_shapes"):
        _ = summing.graph
    assert model([x], outputs, input_shapes={"x": [None, 3]}, input_dtypes={"x": "int32"}).graph.outputs[0].rank == 1


def test_weights_that_no_output_needs_are_never_read():
    x = input_port("x")
    outputs = [node("y", "Sum", x), node("z", "Sum", weight_port("w", lambda: pytest.fail("read")))]
    assert model([x], outputs, outputs=["y"])([1, 2]) == 3
