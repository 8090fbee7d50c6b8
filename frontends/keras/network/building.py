"""Calling a model's layers, and those of the models inside it, to make one flat list of source nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from frontends.common.nodes import Port, SourceNode, weight_port
from frontends.keras.config.connections import Connection, wiring_of
from frontends.keras.config.layers import Layer
from frontends.keras.config.values import Reference, leaves, map_leaves
from frontends.keras.network.inputs import inputs_of
from frontends.keras.network.python_code import is_lambda, lambda_arguments, without_own_activation
from frontends.keras.network.source import KerasSource
from frontends.keras.ops import REGISTRY
from frontends.keras.ops.calls import Call, LayerNode, Tensor, tensors_in
from frontends.keras.ops.operator_names import operator_of
from ngcore.support.errors import Error, Unsupported, located
from ngcore.support.limits import declared_bytes, require_parts, require_within
from ngcore.support.traversal import post_order


class NetworkBuilder:
    """A call's result is named after its layer: "dense", "lstm:1" for a second result, "dense@1" in a second call."""

    def __init__(self, source: KerasSource, batch: int | None) -> None:
        self._source, self._batch, self._calls = source, batch, 0

    def apply(self, call: Call) -> list[Tensor]:
        self._calls += 1
        require_within("inlining", "the number of calls of its layers is at least", self._calls)
        layer = call.layer
        if layer.class_name == "Functional":
            return [tensor for _, tensor in self.functional(call)]
        if layer.class_name in ("Sequential", "Pipeline") and not layer.is_custom:
            return [tensor for _, tensor in self.sequential(call)]
        if not layer.is_custom and (expand := REGISTRY.expansions.get(operator_of(layer))):
            return expand(call)
        if (parts := without_own_activation(layer)) is not None:
            (y,) = self.apply(replace(call, layer=parts[0], count=1))
            (z,) = self.apply(Call(self, f"{call.name}/{parts[1].name}", parts[1], [Tensor(y.port)]))
            return [replace(z, mask=y.mask)]
        if layer.class_name == "Merge" and layer.inner:
            call = replace(call, arguments=[self._merged_models(call)])
        results = self.node(call, operator_of(layer))
        masks = self._masks(call)
        return [replace(each, mask=masks[i] if i < len(masks) else None) for i, each in enumerate(results)]

    def node(self, call: Call, op: str) -> list[Tensor]:
        layer, translator = call.layer, REGISTRY.for_layer(call.layer, op)
        is_code = is_lambda(layer)
        masks = translator.masks_for(call) if translator else {} if is_code else {"mask": call.mask}
        keywords = {name: given for name, given in call.keywords.items() if name != "mask" and name not in masks}
        tensors = tensors_in([list(call.arguments), list(keywords.values())])
        plain = {name: given for name, given in keywords.items() if not tensors_in(given)}
        node = LayerNode(
            call.name,
            op,
            [*(each.port for each in tensors), *layer.weights.values(), *(each.port for each in tensors_in(masks))],
            {**(lambda_arguments(layer) if is_code else layer.config), **plain},
            call.count,
            layer.release.number,
            layer=layer,
            arguments=list(call.arguments),
            keywords=keywords | masks,
            weights=layer.weights,
        )
        self.add(node)
        return [Tensor(Port(node, index)) for index in range(call.count)]

    def add(self, node: SourceNode) -> None:
        self._source.nodes.append(node)

    def state(self, name: str, shape: Sequence[int], layer: Layer) -> Tensor:
        if name in self._source.variables:
            raise Unsupported("a stateful layer that is called more than once is not supported")
        shape, dtype = [self._batch or 1, *shape], layer.compute_dtype
        port = weight_port(name, partial(np.zeros, shape, dtype), declared_bytes(shape, dtype.itemsize))
        self.add(port.node)
        self._source.variables[name] = port
        return Tensor(port)

    def write(self, state: Tensor, value: Tensor) -> None:
        self._source.writes[state.port.node.name] = value.port

    def _masks(self, call: Call) -> list[Tensor | None]:
        op = operator_of(call.layer)
        if translator := REGISTRY.for_layer(call.layer, op):
            masks = translator.mask(call)
            return masks if isinstance(masks, list) else [masks]
        # Only its code says whether an unknown layer passes a mask on. The user is asked if anything reads it.
        if call.mask is None or (is_lambda(call.layer) and call.layer.config.get("mask") is None):
            return []
        return [call.step(f"{op}.mask", call.mask)]

    def _merged_models(self, call: Call) -> list[Tensor]:
        """Keras 1's Sequential may start by merging the outputs of others, whose inputs are then its own."""
        waiting, outputs = tensors_in(call.first), []
        for model in call.layer.inner:
            count = len(inputs_of(model))
            own, waiting = waiting[:count], waiting[count:]
            outputs += self.apply(Call(self, call.name.rpartition("/")[0], model, [own]))
        return outputs

    def sequential(self, call: Call) -> list[tuple[str, Tensor]]:
        tensors = _passed(call)
        results = [(call.name, tensor) for tensor in tensors]
        calls: Counter[str] = Counter()
        for layer in call.layer.inner:
            if layer.class_name != "InputLayer":
                given = [tensor for _, tensor in results]
                connection = Connection(layer, calls[layer.name], [given[0] if len(given) == 1 else given], {})
                results = self._call(call, connection, 1)
                calls[layer.name] += 1
        return results

    def functional(self, call: Call) -> list[tuple[str, Tensor]]:
        wiring, tensors = wiring_of(call.layer), _passed(call)
        if len(tensors) != len(wiring.inputs):
            raise Error(f"it takes {len(wiring.inputs)} tensors, and is given {len(tensors)}")
        made = {(each.layer, 0): [(each.layer, tensor)] for each, tensor in zip(wiring.inputs, tensors, strict=True)}
        counts: Counter[tuple[str, int]] = Counter()
        for read in wiring.references:
            require_parts(read.output)
            counts[read.layer, read.call] = max(counts[read.layer, read.call], read.output + 1)

        def makers(references: Any) -> list[Connection]:
            return [found for each in references if (found := wiring.connections.get((each.layer, each.call)))]

        def result(reference: Reference) -> tuple[str, Tensor]:
            key = (reference.layer, reference.call if (reference.layer, 0) in wiring.connections else 0)
            if not 0 <= reference.output < len(made.get(key, [])):
                raise Error(
                    f"result {reference.output} of call {reference.call} of {reference.layer!r} is read, "
                    "but does not exist or is on a cycle"
                )
            return made[key][reference.output]

        for each in post_order(makers(wiring.outputs), lambda connection: makers(connection.references)):
            with located(each.layer):
                arguments, keywords = map_leaves(
                    lambda leaf: result(leaf)[1] if isinstance(leaf, Reference) else leaf,
                    [each.arguments, each.keywords],
                )
            key = (each.layer.name, each.index)
            made[key] = self._call(call, replace(each, arguments=arguments, keywords=keywords), counts[key])
        return list(map(result, wiring.outputs))

    def _call(self, model: Call, connection: Connection, count: int) -> list[tuple[str, Tensor]]:
        layer, keywords = connection.layer, connection.keywords
        name = f"{model.name}/" * bool(model.name) + layer.name + f"@{connection.index}" * bool(connection.index)
        if layer.release.major >= 3 and (layer.release.version < (3, 16) or not layer.release.stated):
            # These write a call's default into the file, even where it is True, and `predict` overrides it.
            keywords = {key: given for key, given in keywords.items() if key != "training"}
        elif model.keywords.get("training") and keywords.get("training") is None:
            keywords = {**keywords, "training": True}
        first = len(self._source.nodes)
        with located(layer):
            tensors = self.apply(Call(self, name, layer, connection.arguments, keywords, count))
        results = [(f"{name}:{index}" if index else name, tensor) for index, tensor in enumerate(tensors)]
        self._source.add_call(name, layer, self._source.nodes[first:], results)
        return results


def _passed(call: Call) -> list[Tensor]:
    """A model's inputs, with any masks that its call passes."""
    tensors = tensors_in(call.first)
    if len(masks := list(leaves(call.mask))) != len(tensors):
        return tensors
    return [replace(tensor, mask=mask or tensor.mask) for tensor, mask in zip(tensors, masks, strict=True)]
