"""A row for each of the source's layers, from the stretches that it and another model have in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from frontends.common.source import SourceLayer
from ngcore.ir.containers import type_of
from ngcore.ir.graph import Graph, Node, Value, placeholder
from ngcore.support.dtypes import Array, is_float
from ngcore.support.errors import Error
from ngimport.comparison.differences import Difference, difference, worst
from ngimport.comparison.layers.division import named_layers
from ngimport.comparison.partners.arrangements import tamed
from ngimport.comparison.partners.blame import last_node, node_at_fault
from ngimport.comparison.partners.matching import Matcher, Terms
from ngimport.comparison.partners.stretches import Side, Stretch
from ngimport.comparison.partners.traces import Trace
from ngimport.comparison.report_data import ComparedLayer, Quantization
from ngimport.execution.runner import PreparedRun
from ngimport.pages.links import links_of

_INPUT = "input"
_OF_RANGES = ("clipped", "wide_range")


class Run:
    """One model on one set of inputs."""

    def __init__(self, call: PreparedRun, inner: list[str], max_iterations: int) -> None:
        """`inner` names the tensors or layers that the user has paired."""
        cut, translation = call.cut, call.translation
        layers = named_layers(cut.source, cut.outputs.values(), cut.inputs.values())
        named = dict(zip(cut.outputs, translation.graph.outputs, strict=False))
        named |= {name: _value_of(call, layers, name) for name in inner if name not in named}
        self.trace = Trace(translation.graph, call.arrays, named, max_iterations)
        owners: dict[object, SourceLayer] = {node: layer for layer in layers for node in layer.nodes}
        self.inputs = {
            x.node: SourceLayer(name, _INPUT, [])
            for (name, _), x in zip(cut.parameters, self.trace.graph.inputs, strict=True)
        }
        self._owners = {node: owners[node.origin] for node in self.trace.graph.nodes if node.origin in owners}
        # The others only work out weights and shapes, or hand a tensor on.
        self.computing = {layer.name for node, layer in self._owners.items() if not node.is_static}
        self.layers = layers
        self.cut = cut

    def layers_in(self, side: Side) -> list[SourceLayer]:
        return [self._owners[node] for node in side.nodes if node in self._owners and not node.is_static]

    def layer_of(self, node: Node) -> SourceLayer:
        """A node that no layer has, such as one of a mask, is part of the first that reads it."""
        waiting = [node]
        for each in waiting:
            if layer := self._owners.get(each) or self.inputs.get(each):
                return layer
            waiting += [y.node for y in self.trace.readers.get(each.outputs[0], ()) if y.node not in waiting]
        return self.layers[-1] if self.layers else next(iter(self.inputs.values()))


class Recorded:
    """A float model's recorded tensors, in the place of that model."""

    def __init__(self, tensors: Mapping[str, Any]) -> None:
        arrays = {name: x for name, x in tensors.items() if isinstance(x, np.ndarray) and is_float(x.dtype)}
        values = [placeholder(type_of(array), name) for name, array in arrays.items()]
        self.trace = Trace(Graph(values, values), list(arrays.values()), {}, 1)

    def layer_of(self, node: Node) -> SourceLayer:
        return SourceLayer(node.outputs[0].name, "recorded tensor", [])


def _value_of(call: PreparedRun, layers: list[SourceLayer], name: str) -> Value:
    values = call.translation.values
    last = next((layer.nodes[-1] for layer in layers if layer.name == name), None)
    port = call.cut.source.find(name) or next((port for port in values if port.node is last), None)
    if port is None or not isinstance(value := getattr(values.get(port), "value", None), Value) or value.is_static:
        raise Error(f"--map names {name!r}, which is no tensor or layer between the inputs and the outputs")
    return value


class _Finding(NamedTuple):
    own: Difference
    quantization: Quantization | None
    partner: SourceLayer
    # Of the model that is fed the other's values.
    value: Value


@dataclass(frozen=True)
class PairedLayers:
    source: Run
    other: Run | Recorded
    # From the source's names to the other's.
    outputs: Mapping[str, str]
    pinned: Mapping[str, str]

    def compared(self, rtol: float | None, atol: float | None, outputs_agree: bool) -> list[ComparedLayer]:
        # Only the more precise model has the values that a quantised layer should have given.
        is_swapped = self.source.trace.coarseness > self.other.trace.coarseness
        reference, other = (self.source.trace, self.other.trace)[:: -1 if is_swapped else 1]
        inputs = dict(other.arrays)

        def values(names: Mapping[str, str]) -> dict[Value, Value]:
            pairs = ((self.source.trace.named[x], self.other.trace.named[y]) for x, y in names.items())
            return dict(pair if is_swapped else pair[::-1] for pair in pairs if not any(x.is_static for x in pair))

        terms = Terms(rtol, atol, values(self.outputs), values(self.pinned), outputs_agree)
        for value, partner in terms.outputs.items():
            # A file that spells integer arithmetic out does not say what its codes stand for.
            if value.dtype == partner.dtype:
                other.assume_grid(value, reference.grids.get(partner))
                reference.assume_grid(partner, other.grids.get(value))
        findings: dict[str, list[_Finding]] = defaultdict(list)
        # For the layers without a finding of their own.
        others: dict[str, ComparedLayer] = {}
        clipped: set[Value] = set()
        with np.errstate(all="ignore"):
            matcher = Matcher(reference, other, terms)
            for stretch in matcher.stretches():
                ours = stretch.other if is_swapped else stretch.reference
                if not stretch.passes and (reason := _why_not_judged(stretch, clipped)):
                    others |= {x.name: ComparedLayer(x.name, x.op, skipped=reason) for x in self.source.layers_in(ours)}
                    continue
                clipped |= {stretch.other.value} if stretch.is_clipped else set()
                layer, finding = self._judged(stretch, is_swapped)
                findings[layer.name].append(finding)
                for each in self.source.layers_in(ours):
                    others.setdefault(each.name, ComparedLayer(each.name, each.op, compared_with=layer.name))
            other.arrays = inputs
            other.run(other.nodes)
            return list(self._rows(findings, others, lambda value: _accumulated(reference, other, matcher, value)))

    def _judged(self, stretch: Stretch, is_swapped: bool) -> tuple[SourceLayer, _Finding]:
        own, quantization = stretch.judged()
        sides = stretch.reference, stretch.other
        if own.passed or (own.diagnosis and own.diagnosis.kind in _OF_RANGES):
            nodes = list(map(last_node, sides))
        else:
            error = tamed(stretch.got) - tamed(stretch.want) if stretch.got.shape == stretch.want.shape else None
            nodes = [
                node_at_fault(stretch.reference, stretch.other, error, np.asarray),
                node_at_fault(stretch.other, stretch.reference, error, stretch.to_reference),
            ]
        ours, theirs = nodes[:: -1 if is_swapped else 1]
        return self.source.layer_of(ours), _Finding(own, quantization, self.other.layer_of(theirs), stretch.other.value)

    def _rows(
        self,
        findings: Mapping[str, list[_Finding]],
        others: Mapping[str, ComparedLayer],
        accumulated: Callable[[Value], Difference | None],
    ) -> Iterator[ComparedLayer]:
        def is_told(layer: SourceLayer) -> bool:
            return any(each.quantization or not each.own.passed for each in findings.get(layer.name, ()))

        taken = {layer.name for layer in self.source.layers}
        inputs = [layer for layer in self.source.inputs.values() if is_told(layer) and layer.name not in taken]
        layers = [*inputs, *(x for x in self.source.layers if x.name in self.source.computing or x.name in findings)]
        made: dict[str, ComparedLayer] = {}
        for layer in layers:
            if found := findings.get(layer.name):
                own = worst(each.own for each in found)
                chosen = next(each for each in found if each.own is own)
                if own.passed:
                    chosen = found[0]._replace(quantization=_overall([x.quantization for x in found if x.quantization]))
                made[layer.name] = ComparedLayer(
                    layer.name,
                    layer.op,
                    accumulated(found[-1].value),
                    own,
                    partner=chosen.partner.name,
                    partner_operator=chosen.partner.op,
                    quantization=chosen.quantization,
                )
        moved = self._moving_layers(made.keys())
        cut = self.source.cut
        for layer, links in zip(layers, links_of([x.nodes for x in layers], cut.inputs, cut.outputs), strict=True):
            unpaired = ComparedLayer(layer.name, layer.op, skipped="the other model has nothing like it")
            row = made.get(layer.name) or moved.get(layer.name) or others.get(layer.name) or unpaired
            yield replace(row, links=links if layer.nodes else replace(links, inputs=(layer.name,)))

    def _moving_layers(self, compared: Collection[str]) -> dict[str, ComparedLayer]:
        """Those that only rearrange the result of a layer that was compared, on its way to an output."""
        trace, moved = self.source.trace, {}
        for value in trace.graph.outputs:
            maker = self.source.layer_of(trace.root(value).node).name if not value.is_static else None
            while maker in compared and trace.is_alias(value):
                layer, value = self.source.layer_of(value.node), value.node.inputs[0]
                moved[layer.name] = ComparedLayer(layer.name, layer.op, compared_with=maker)
        return moved


def _overall(steps: list[Quantization]) -> Quantization | None:
    """For a layer that rounds several times: its greatest loss, and the range of its last codes."""
    if not steps:
        return None
    noisiest, last = min(steps, key=lambda each: each.snr), ([each for each in steps if each.range] or steps)[-1]
    return replace(last, bits=noisiest.bits, snr=noisiest.snr, expected_snr=noisiest.expected_snr)


def _why_not_judged(stretch: Stretch, clipped: set[Value]) -> str | None:
    if not stretch.reference.trace.nodes and not clipped.isdisjoint(stretch.other.inputs):
        return "its input is clipped, and a recording cannot be run again on that"
    return "it is random" if stretch.is_random else None


def _accumulated(reference: Trace, other: Trace, matcher: Matcher, value: Value) -> Difference | None:
    if value not in matcher.pairs:
        return None
    _, partner, arrangement = matcher.pairs[value]
    got: Array | None = other.arrays[value]
    want = reference.arrays[partner]
    if got is None or want is None or got.shape != arrangement.other_shape:
        return None
    want = reference.real(partner, want)
    return difference(arrangement.to_reference(other.real(value, got)).astype(want.dtype), want, context=None)
