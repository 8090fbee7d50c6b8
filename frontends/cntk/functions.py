"""A model's variables and functions as source nodes, with its blocks inlined.

A block's body lies in the model's one list of functions. So inlining copies nothing: a block's placeholders
stand for its arguments, and its outputs for those of its body.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import Any

from frontends.cntk.dictionary import StoredArray, StoredAxis, entry, list_entry
from frontends.cntk.op_codes import OP_NAMES
from frontends.common.nodes import Port, SourceNode, input_port, weight_port
from ngcore.support.errors import Error, Unsupported
from ngcore.support.traversal import post_order

INPUT_KIND, PARAMETER_KIND, CONSTANT_KIND, PLACEHOLDER_KIND = 0, 2, 3, 4
# Marks a function that the file does not have: it prepares an operand for a node of a version 1 file.
AUXILIARY = "<auxiliary>"

_OUTPUT_UID = re.compile(r"(.+)_Output_(\d{1,9})", re.DOTALL)
_SECOND_OUTPUT_SUFFIXES = {"TopK": "_TopKIndexMask", "UnpackSequence": "_UnpackSequenceMask"}
_AXIS_ATTRIBUTES = {"axis", "axis1", "axis2", "beginAxis", "endAxis", "onehotAxis"}
_AXIS_LIST_ATTRIBUTES = {"axisVec", "newDynamicAxes"}


class Functions:
    """The graph of one model dictionary. Everything is keyed by uid."""

    def __init__(self, model: dict[str, Any]) -> None:
        self.variables = {entry(each, "uid", str): each for each in list_entry(model, "inputs", dict)}
        self._functions = {entry(each, "uid", str): each for each in list_entry(model, "primitive_functions", dict)}
        self._arguments = self._block_arguments()
        self._leaves = {uid: _leaf(uid, variable) for uid, variable in self.variables.items()}
        self.nodes = {
            uid: _node(uid, function)
            for uid, function in self._functions.items()
            if _op(function) not in ("Block", "Combine")
        }
        for uid, node in self.nodes.items():
            node.inputs = [self.port(operand) for operand in list_entry(self._functions[uid], "inputs", str)]
        self._root = entry(model, "root", str)
        self.outputs = self._outputs_of(self._root)

    def port(self, uid: str) -> Port:
        """The tensor that a variable stands for, seen through any number of blocks."""
        passed = set()
        while uid not in passed:
            passed.add(uid)
            # Outputs come first: the edge that closes a loop is also listed as a placeholder, under the same uid.
            if output := self._output(uid):
                owner, index = output
                if owner in self.nodes:
                    return Port(self.nodes[owner], index)
                inner = self._outputs_of(self._body(owner))
                if index >= len(inner):
                    raise Error(f"it is damaged: {owner!r} has no output {index}")
                uid = inner[index]
            elif uid in self._arguments:
                uid = self._arguments[uid]
            elif uid in self._leaves:
                return self._leaves[uid]
            else:
                raise Error(f"it is damaged: it uses the variable {uid!r}, which it does not hold")
        raise Error(f"it is damaged: the variable {uid!r} is defined as itself")

    def name(self, uid: str) -> str:
        """The name that the model's author gave to a variable, or an empty string."""
        if not (output := self._output(uid)):
            return entry(self.variables.get(uid), "name", str, "")
        function = self._functions[output[0]]
        name = entry(function, "name", str, "")
        return name + _SECOND_OUTPUT_SUFFIXES.get(_op(function), "") if name and output[1] else name

    def by_name(self, uids: list[str]) -> dict[str, Port]:
        """Each under its name if no other of these has it, else under its uid."""
        names = {uid: self.name(uid) for uid in uids}
        counts = Counter([*names.values(), *(uid for uid, name in names.items() if uid != name)])
        return {name if name and counts[name] == 1 else uid: self.port(uid) for uid, name in names.items()}

    def leaves(self) -> list[str]:
        """The variables that nothing defines: inputs, weights and unbound placeholders."""
        return [uid for uid in self.variables if uid not in self._arguments and not self._output(uid)]

    def placeholders(self) -> list[str]:
        """The variables that stand for another: a block's arguments, and the edges that close cycles."""
        return [uid for uid in self.variables if uid in self._arguments or self._output(uid)]

    def results(self) -> dict[str, list[str]]:
        """Each function's outputs. A block comes before whatever in its body yields the same tensor."""
        blocks = [uid for uid in self._functions if self.is_block(uid)]
        enclosing = {}
        for block in blocks:
            for inner in self._outputs_of(self._body(block)):
                if output := self._output(inner):
                    enclosing[output[0]] = block

        def depth(uid: str) -> int:
            passed = set()
            while uid in enclosing and uid not in passed:
                passed.add(uid)
                uid = enclosing[uid]
            return len(passed)

        return {uid: self._outputs_of(uid) for uid in [*sorted(blocks, key=depth), *self.nodes]}

    def is_block(self, uid: str) -> bool:
        return _op(self._functions[uid]) == "Block"

    def is_auxiliary(self, uid: str) -> bool:
        return AUXILIARY in self._functions[uid]

    def op_name(self, uid: str) -> str:
        """A primitive's operator, or the kind of layer that a block says it is."""
        function = self._functions[uid]
        return entry(function, "block_function_op_name", str, "") or _op(function)

    def makers(self, uid: str) -> list[str]:
        """The functions whose results a function reads. For a block those lie outside it."""
        outputs = map(self._output, list_entry(self._functions[uid], "inputs", str))
        return [output[0] for output in outputs if output]

    def outermost(self) -> list[str]:
        """The functions that no block holds, less those that only gather results."""
        return [uid for uid in post_order([self._root], self.makers) if _op(self._functions[uid]) != "Combine"]

    def outermost_results(self) -> list[str]:
        return [output for uid in self.outermost() for output in self._outputs_of(uid)]

    def primitives(self, uid: str) -> list[SourceNode]:
        """A function's node, or those of a block's body at any depth."""

        def inside(function: str) -> list[str]:
            body = [self._body(function)] if self.is_block(function) else []
            return body if function == uid else [*body, *self.makers(function)]

        return [self.nodes[function] for function in post_order([uid], inside) if function in self.nodes]

    def _output(self, uid: str) -> tuple[str, int] | None:
        """The function whose output a variable is, and which of them."""
        parts = _OUTPUT_UID.fullmatch(uid)
        return (parts[1], int(parts[2])) if parts and parts[1] in self._functions else None

    def _body(self, uid: str) -> str:
        return entry(entry(self._functions[uid], "block_function_composite", dict), "root", str)

    def _outputs_of(self, uid: str) -> list[str]:
        # A block has as many outputs as the innermost root of its body.
        innermost, passed = uid, set()
        while innermost not in self.nodes:
            if innermost not in self._functions or innermost in passed:
                raise Error(f"it is damaged: the function {innermost!r} is missing or holds itself")
            if _op(self._functions[innermost]) == "Combine":
                combined = list_entry(self._functions[innermost], "inputs", str)
                return combined if innermost == uid else _output_uids(uid, len(combined))
            passed.add(innermost)
            innermost = self._body(innermost)
        return _output_uids(uid, self.nodes[innermost].output_count)

    def _block_arguments(self) -> dict[str, str]:
        """The variable outside that each placeholder in a block stands for."""
        arguments: dict[str, str] = {}
        for uid, function in self._functions.items():
            if _op(function) == "Block":
                inner = list_entry(function, "block_function_composite_arguments_map_keys", str)
                outer = list_entry(function, "block_function_composite_arguments_map_values", str)
                if len(inner) != len(outer):
                    raise Error(
                        f"it is damaged: block {uid!r} has {len(outer)} arguments for {len(inner)} placeholders"
                    )
                for placeholder, argument in zip(inner, outer, strict=True):
                    if arguments.setdefault(placeholder, argument) != argument:
                        raise Unsupported(f"block {uid!r} shares its body with another block")
        return arguments


def _output_uids(uid: str, count: int) -> list[str]:
    return [f"{uid}_Output_{index}" for index in range(count)]


def _op(function: dict[str, Any]) -> str:
    if function.get("type") == "UserDefinedFunction":
        return "UserDefinedFunction"
    # The functions made from a version 1 file have names for their operators.
    if isinstance(name := function.get("op"), str):
        return name
    code = entry(function, "op", int)
    return OP_NAMES.get(code, f"op code {code}")


def _leaf(uid: str, variable: dict[str, Any]) -> Port:
    kind = entry(variable, "kind", int)
    if kind in (PARAMETER_KIND, CONSTANT_KIND):
        return weight_port(uid, cache(entry(variable, "value", StoredArray).load))
    if kind in (INPUT_KIND, PLACEHOLDER_KIND):
        return input_port(uid)
    raise Error(f"it is damaged: the variable {uid!r} is of the unknown kind {kind}")


def _node(uid: str, function: dict[str, Any]) -> SourceNode:
    op, attributes = _op(function), entry(function, "attributes", dict, {})
    for key in attributes.keys() & _AXIS_ATTRIBUTES:
        entry(attributes, key, StoredAxis)
    for key in attributes.keys() & _AXIS_LIST_ATTRIBUTES:
        list_entry(attributes, key, StoredAxis)
    two = op == "TopK" or (op == "UnpackSequence" and not attributes.get("sequenceUnpackSuppressMaskOutput"))
    return SourceNode(uid, op, attributes=attributes, output_count=2 if two else 1)
