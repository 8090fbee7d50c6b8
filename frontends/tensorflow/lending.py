"""Single TensorFlow nodes, as other formats embed them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from frontends.common.borrowing import BorrowedNode, Lender
from frontends.tensorflow.attributes import read_attributes
from frontends.tensorflow.constants import read_constants
from frontends.tensorflow.ops import REGISTRY
from frontends.tensorflow.results import result_count
from frontends.tensorflow.schema import SCHEMA
from ngcore.support.errors import Error


def _parsed(definition: bytes | Mapping[str, Any]) -> Any:
    if isinstance(definition, bytes):
        return SCHEMA.parse("NodeDef", definition)
    from google.protobuf import json_format  # slow to import, and seldom needed

    try:
        return json_format.ParseDict(dict(definition), SCHEMA.new("NodeDef"), ignore_unknown_fields=True)
    except (json_format.ParseError, TypeError) as error:
        raise Error(f"it is damaged: it does not hold a TensorFlow node: {error!s:.200}") from None


def _complete(node: BorrowedNode) -> None:
    assert node.definition is not None
    definition, own_name = _parsed(node.definition), node.op
    node.op = node.operator = definition.op
    node.attributes, node.definition = read_attributes(definition.attr, {}), None
    node.output_count = max(node.output_count, result_count(node))
    if node.op == "Assert":
        node.attributes = {"complaint": " ".join("{}" for _ in node.inputs[1:])}
    read_constants([node])
    if not node.load:
        node.op = own_name


LENDER = Lender(_complete, REGISTRY)
