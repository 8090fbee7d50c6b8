"""Playing a net through, layer by layer, to turn its blobs into tensors between source nodes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from frontends.caffe.blobs import StoredBlob
from frontends.caffe.inputs import Stated, stated_tops
from frontends.caffe.nets import Layer, Net
from frontends.caffe.ops.base import LayerNode
from frontends.caffe.roles import is_criterion, is_source
from frontends.common.nodes import Port, input_port, weight_port
from frontends.common.source import Effects, Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Axis, unnamed
from ngcore.ir.lengths import Symbol
from ngcore.support.dtypes import FLOAT32, Ints
from ngcore.support.errors import Error, Unsupported, located, near_matches

# What a recurrent layer keeps from one run to the next, unless it exposes that.
_STATES = {"LSTM": "hc", "RNN": "h"}
# These clear or resize their top before they have read their bottom.
_NEVER_IN_PLACE = ("Convolution", "Deconvolution", "InnerProduct", "Pooling", "LRN")
# The tops of these are their bottom's memory under another name.
_VIEWS = ("Split", "Reshape", "Flatten")


@dataclass(eq=False, repr=False)
class CaffeSource(Source):
    # By their keys in a recording: `conv1#2` is the second write to the blob `conv1`.
    writes: dict[str, Port] = field(default_factory=dict)
    # The last value of each of the `variables`.
    updates: dict[str, Port] = field(default_factory=dict)

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        return Effects(writes=self.updates)

    def recorded_port(self, key: str) -> Port | None:
        return self.writes.get(key)


class Wiring:
    def __init__(self, source: CaffeSource, net: Net, weights: Net) -> None:
        self._source, self._net = source, net
        self._unclaimed = {} if weights is net else dict(weights.trained)
        self._blobs: dict[str, Port] = {}
        self._shared: dict[str, Port] = {}
        self._stored_shared = _shared_blobs(net, weights)
        self._write_counts: Counter[str] = Counter()
        self._name_counts: Counter[str] = Counter()
        # The blobs that lie in one piece of memory, and the layer that has overwritten each through another name.
        self._views: dict[str, set[str]] = {}
        self._overwritten: dict[str, Layer] = {}
        self._unread: dict[str, None] = {}

    def run(self) -> None:
        """Give the source its nodes and names. Its outputs are the blobs that nothing reads."""
        for blob, shape in self._net.inputs.items():
            self._add_input(blob, Stated(shape))
        for layer in self._net.tested:
            with located(layer):
                if is_source(layer):
                    for blob, stated in zip(layer.tops, stated_tops(layer), strict=False):
                        self._add_input(blob, stated)
                else:
                    self._add_layer(layer)
        self._source.tensors = self._blobs | {k: v for k, v in self._source.weights.items() if k not in self._blobs}
        self._source.outputs = {blob: self._blobs[blob] for blob in self._unread}

    def _add_input(self, blob: str, stated: Stated) -> None:
        """Caffe lets a caller reshape any input, so its lengths are defaults. The first is simply left free."""
        if blob in self._blobs:
            raise Error(f"the blob {blob!r} is an input twice")
        source, (shape, fill) = self._source, stated
        port = input_port(blob) if fill is None else _filled(blob, tuple(n or 0 for n in shape or ()), fill)
        source.nodes.append(port.node)
        source.inputs[blob] = self._blobs[blob] = port
        if fill is not None:
            source.with_default.add(port)
        if shape is None:
            source.declared[port] = TensorSpec(FLOAT32)
            return
        first = [Axis("N", length=Symbol("N"))] * bool(shape)
        source.declared[port] = TensorSpec(FLOAT32, (*first, *unnamed(shape[1:])))
        source.typical[port] = TensorSpec(FLOAT32, unnamed(shape))
        source.resizable.add(port)

    def _add_layer(self, layer: Layer) -> None:
        bottoms = list(map(self._read, layer.bottoms))
        if layer.type != "HDF5Output":  # What that would save is a result.
            for blob in layer.bottoms:
                self._unread.pop(blob, None)
        if not layer.tops:
            return
        self._name_counts[name := layer.name or layer.tops[0]] += 1
        name += f"#{self._name_counts[name]}" * (self._name_counts[name] > 1)
        states = self._states(layer, name)
        node = LayerNode.of(layer, name, [*bottoms, *states.values()], self._weights(layer, name))
        self._source.nodes.append(node)
        if is_criterion(layer):
            self._source.loss_nodes.add(node)
        self._source.updates |= {state: Port(node, place) for place, state in enumerate(states, 1)}
        for place, blob in enumerate(layer.tops):
            self._write(layer, node, place, blob)

    def _read(self, blob: str) -> Port:
        if blob not in self._blobs:
            # A net for training alone has no data layer in the test phase.
            makers = [layer for layer in self._net.layers if is_source(layer) and blob in layer.tops]
            if not makers:
                raise Error(
                    f"it reads the blob {blob!r}, which no earlier layer makes", near_matches(blob, self._blobs)
                )
            self._add_input(blob, stated_tops(makers[0])[makers[0].tops.index(blob)])
        if blob in self._overwritten:
            raise Unsupported(
                f"it reads the blob {blob!r}, which in Caffe shares its memory with one that {self._overwritten[blob]} "
                "has overwritten",
                "Give that layer a top of its own.",
            )
        return self._blobs[blob]

    def _write(self, layer: Layer, node: LayerNode, place: int, blob: str) -> None:
        is_in_place = layer.bottoms[place : place + 1] == [blob]
        if blob in self._blobs and not is_in_place:
            raise Error(f"its top {blob!r} is made by another layer too, which Caffe does not allow")
        if is_in_place:
            is_sum = layer.type == "Eltwise" and layer.settings.get("operation", "SUM") == "SUM"
            if is_sum or layer.type in _NEVER_IN_PLACE:
                raise Unsupported("it works in place, where Caffe overwrites its input", "Give it a top of its own.")
            if layer.type not in ("Dropout", *_VIEWS):
                self._overwritten |= dict.fromkeys(self._views.get(blob, set()) - {blob}, layer)
        elif layer.type in _VIEWS and layer.bottoms:
            self._views[blob] = self._views.setdefault(layer.bottoms[0], {layer.bottoms[0]})
            self._views[blob].add(blob)
        self._write_counts[blob] += 1
        self._blobs[blob] = self._source.writes[f"{blob}#{self._write_counts[blob]}"] = Port(node, place)
        self._unread[blob] = None

    def _weights(self, layer: Layer, name: str) -> list[Port]:
        """Caffe matches layers by name, and gives what the caffemodel holds to the first of that name."""
        stored: Sequence[StoredBlob] = self._unclaimed.pop(layer.name, layer).blobs
        shared = [each.name for each in layer.sharing]
        ports: list[Port] = []
        for place in range(max(len(stored), len(shared))):
            key = shared[place] if place < len(shared) else ""
            blob = self._stored_shared.get(key, stored[place] if place < len(stored) else None)
            if blob is None:
                break
            if not (port := self._shared.get(key)):
                port = self._source.weights[f"{name}/{place}"] = weight_port(f"{name}/{place}", cache(blob.read))
                self._source.nodes.append(port.node)
                self._source.declared[port] = TensorSpec(FLOAT32, unnamed(blob.shape))
            if key:
                self._shared[key] = port
            ports.append(port)
        return ports

    def _states(self, layer: Layer, name: str) -> dict[str, Port]:
        if layer.type not in _STATES or layer.settings.get("expose_hidden"):
            return {}
        if not isinstance(units := layer.settings.get("num_output"), int) or units < 1:
            raise Error("its `num_output` must be a positive number")
        # Before the first run it has no streams.
        states = {f"{name}/{part}": _filled(f"{name}/{part}", (1, 0, units), 0) for part in _STATES[layer.type]}
        self._source.variables |= states
        self._source.nodes += [port.node for port in states.values()]
        return states


def _filled(name: str, shape: Ints, fill: float) -> Port:
    return weight_port(name, lambda: np.full(shape, fill, FLOAT32), math.prod(shape) * FLOAT32.itemsize)


def _shared_blobs(net: Net, weights: Net) -> dict[str, StoredBlob]:
    """Each layer's copy of a shared weight is loaded over the one before."""
    sharing = {layer.name: layer.sharing for layer in reversed(net.tested)}
    return {
        shared.name: blob
        for name, stored in weights.trained.items()
        for shared, blob in zip(sharing.get(name, ()), stored.blobs, strict=False)
        if shared.name
    }
