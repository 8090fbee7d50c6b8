"""TensorFlow's nodes inside a source of another format."""

import numpy as np
import pytest

from frontends.common.borrowing import BorrowedNode, lend
from frontends.common.cut import stored_array
from frontends.common.driver import Driver
from frontends.common.nodes import Port, weight_port
from frontends.common.source import Source
from frontends.common.translators import Registry
from frontends.tensorflow.lending import LENDER
from ngcore.support.errors import Error

X = np.array([[-2.0, 4.0]], np.float32)
LEAKY = {"op": "LeakyRelu", "name": "n", "input": ["x"], "attr": {"T": {"type": "DT_FLOAT"}, "alpha": {"f": 0.5}}}
# The same without its name, input and type, as protobuf writes it.
SERIALISED = b"\x12\x09LeakyRelu\x2a\x0e\x0a\x05alpha\x12\x05\x25\x00\x00\x00\x3f"


def result(**given):
    node = BorrowedNode("n", "Embedded", [weight_port("x", lambda: X)], lender="tensorflow", **given)
    source = Source("toy", "toy", Driver(Registry()), [node])
    lend(source, lambda name: LENDER)
    return stored_array(source, Port(node))


@pytest.mark.parametrize(
    "given",
    [{"definition": LEAKY}, {"definition": SERIALISED}, {"operator": "LeakyRelu", "attributes": {"alpha": 0.5}}],
)
def test_a_borrowed_node_means_what_its_lender_says(given):
    assert result(**given).tolist() == [[-1, 4]]


def test_a_constant_becomes_a_weight():
    tensor = {"dtype": "DT_INT32", "tensorShape": {"dim": [{"size": "2"}]}, "intVal": [7]}
    assert result(definition={"op": "Const", "attr": {"value": {"tensor": tensor}}}).tolist() == [7, 7]


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [({"op": "Unheard"}, "unsupported operator: Embedded"), ({"op": 3}, "damaged"), (SERIALISED[:-2], "damaged")],
)
def test_a_node_that_the_lender_cannot_take_is_refused(definition, complaint):
    with pytest.raises(Error, match=complaint):
        result(definition=definition)
