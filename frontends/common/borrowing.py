"""One format's operators inside another's files, such as TensorFlow's nodes in Keras and TensorFlow Lite models.

A reader makes a `BorrowedNode`, and knows no more of it. The registry then has the lender complete the node, and adds
the lender's translators to the source's own, so that neither frontend imports the other.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from frontends.common.driver import Driver, with_bodies
from frontends.common.nodes import SourceNode
from frontends.common.source import Source
from frontends.common.translators import Registry, Translator
from ngcore.support.errors import located
from ngcore.support.records import record


@dataclass(eq=False, repr=False)
class BorrowedNode(SourceNode):
    """Its `op` is what the borrower's users call it. The borrower wires its inputs, whatever the definition lists."""

    # The name of the lender's frontend.
    lender: str = field(kw_only=True)
    # The node in the lender's own form, serialised or as parsed JSON, from which it gets its operator and attributes.
    definition: bytes | Mapping[str, Any] | None = field(default=None, kw_only=True)
    # The lender's name for the operator. A node without a definition is given this, and its attributes.
    operator: str = field(default="", kw_only=True)


@record
class Lender:
    # Fills in a node that has a definition.
    complete: Callable[[BorrowedNode], None]
    translators: Registry


@record
class _LentTranslator(Translator):
    """It sees plain values, whatever wrappers the borrower uses."""

    driver: Driver

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        plain = [None if operand is None else self.driver.leave(operand) for operand in operands]
        results = super().__call__(_as_lent(node), plain)
        return [None if result is None else self.driver.adopt(result, operands) for result in results]


def _as_lent(node: SourceNode) -> SourceNode:
    assert isinstance(node, BorrowedNode)
    return replace(node, op=node.operator)


class _WithLenders(Registry):
    def __init__(self, driver: Driver, lenders: Mapping[str, Lender]) -> None:
        self._driver, self._own, self._lenders = driver, driver.registry, lenders
        self._lent: dict[Translator, Translator] = {}
        super().__init__(self._own.ignores)

    def find(self, node: SourceNode) -> Translator | None:
        if not isinstance(node, BorrowedNode):
            return self._own.find(node)
        if (found := self._lenders[node.lender].translators.find(_as_lent(node))) is None:
            return None
        return self._lent.setdefault(found, _LentTranslator(found.function, found.since, found.ignored, self._driver))

    def operators(self) -> list[str]:
        return self._own.operators()


def lend(source: Source, lender_named: Callable[[str], Lender]) -> None:
    """Make the borrowed nodes of a source translatable. One that has none imports no other frontend's translators."""
    borrowed = [node for node in with_bodies(source.nodes) if isinstance(node, BorrowedNode)]
    lenders = {name: lender_named(name) for name in {node.lender for node in borrowed}}
    for node in borrowed:
        if node.definition is not None:
            with located(node):
                lenders[node.lender].complete(node)
    if lenders:
        source.driver.registry = _WithLenders(source.driver, lenders)
