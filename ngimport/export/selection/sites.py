"""What a rule is given, and how rules are registered."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Node, Primitive, Value
from ngcore.ops.shapes import LENGTH
from ngcore.support.dtypes import BOOL
from ngimport.export.selection.dtypes import runs_in, working
from ngimport.export.selection.operators import operator

# From a site, the node's operands and its attributes to an equal value, or None to leave the node to the next rule.
Rule: TypeAlias = Callable[..., Value | None]
_Rule = TypeVar("_Rule", bound=Rule)

_PREDICATES = ("Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual")


@dataclass
class Rules:
    """For each primitive, the rules to try in order. A composite that none takes is expanded."""

    by_primitive: dict[Primitive, list[Rule]] = field(default_factory=dict)

    def __call__(self, *primitives: Primitive) -> Callable[[_Rule], _Rule]:
        def register(rule: _Rule) -> _Rule:
            for primitive in primitives:
                self.by_primitive.setdefault(primitive, []).append(rule)
            return rule

        return register

    @staticmethod
    def joined(*families: Rules) -> Rules:
        whole = Rules()
        for family in families:
            for primitive, rules in family.by_primitive.items():
                whole.by_primitive.setdefault(primitive, []).extend(rules)
        return whole


@dataclass(frozen=True)
class Site:
    """The node that a rule is to replace."""

    node: Node
    opset: int
    readers: Mapping[Value, Sequence[Node | None]]
    # Whether some list of the model may hold elements that were never written.
    has_gaps: bool
    is_in_body: bool

    @property
    def value(self) -> Value:
        return self.node.outputs[0]

    @property
    def type(self) -> TensorType:
        return self.value.type

    def element_readers(self, value: Value) -> list[Node | None]:
        """Those that need more than its shape. None is an output of the graph."""
        return [each for each in self.readers.get(value, ()) if not each or each.primitive is not LENGTH]

    def absorbs(self, value: Value, primitive: Primitive) -> bool:
        """Whether `primitive` makes `value` for one reader alone, which can therefore do that work itself."""
        return value.node.primitive is primitive and not value.is_static and len(self.element_readers(value)) <= 1

    def can_run(self, name: str) -> bool:
        return runs_in(name, self.type.dtype) is not None

    def emit(self, name: str, *inputs: Value | None, **attributes: Any) -> Value:
        """The operator that gives this node's result."""
        return emit(name, inputs, self.type, **attributes)


def emit(name: str, inputs: Sequence[Value | None], type: TensorType, /, **attributes: Any) -> Value:
    """An operator, between casts if it has no kernel for its operands' dtype."""
    data = inputs[name == "Where"]
    assert data is not None
    wide = working(name, data.dtype)
    widened = [ops.cast(x, wide) if x is not None and x.dtype == data.dtype else x for x in inputs]
    result = BOOL if name in _PREDICATES else wide if type.dtype == data.dtype else type.dtype
    if result == type.dtype:
        return operator(name, widened, type, **attributes)
    return ops.cast(operator(name, widened, TensorType(result, type.axes), **attributes), type.dtype)
