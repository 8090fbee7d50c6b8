"""A net and its layers, from either form of file and any of the three syntaxes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from frontends.caffe.binary_form import parse_binary
from frontends.caffe.blobs import StoredBlob, checked_shape, dimensions
from frontends.caffe.messages import ENUMS, PARAMETERS, Message, every, kinds_in, member, parameters_of, single
from frontends.caffe.recognition import is_text_net
from frontends.caffe.text_form import parse_text
from frontends.caffe.upgrading import layers_of
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, located

_WIRING = {"name", "type", "bottom", "top", "blobs", "param", "blob_share_mode", "include", "exclude"}
_TRAINING = {"loss_weight", "propagate_down", "blobs_lr", "weight_decay"}
_TEST = ("TEST", 1)
_FLAGS = {"t": True, "f": False}


class Sharing(NamedTuple):
    """Layers that give a weight the same name share it."""

    name: str
    # Whether they may see it in different shapes.
    is_permissive: bool


@dataclass(eq=False)
class Layer:
    message: Message

    def __post_init__(self) -> None:
        self.name: str = single(self.message, "name", "")
        with located(f"layer {self.name!r}"):
            self.type: str = single(self.message, "type", "")
            self.bottoms: list[str] = every(self.message, "bottom", str)
            self.tops: list[str] = every(self.message, "top", str)
            self.blobs = list(map(StoredBlob, every(self.message, "blobs", dict)))
            self.sharing = [
                Sharing(single(each, "name", ""), each.get("share_mode") in (["PERMISSIVE"], [1]))
                for each in every(self.message, "param", dict)
            ]

    def __str__(self) -> str:
        return f"layer {self.name!r} ({self.type})"

    def parameters(self, kind: str) -> Message:
        parameters: Message = single(self.message, f"{kind}_param", {})
        return parameters

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that may bear on its result, in one flat mapping. A repeated field is a tuple."""
        own = parameters_of(self.type)
        settings: dict[str, Any] = {}
        for name in (name for name in self.message if name not in _WIRING and name not in _TRAINING):
            kind = name.removesuffix("_param")
            if kind in own:
                settings |= _flattened(self.parameters(kind), kind)
            elif kind == name:
                settings |= _flattened({name: self.message[name]}, None)
            elif not PARAMETERS.get(kind, [None])[0]:
                # Caffe's own layers never look at each other's parameters, but a fork's may change any layer.
                inner = _flattened(self.parameters(kind), None)
                settings |= {name: inner} if own else inner
        return settings

    def is_in(self, state: Message) -> bool:
        """Whether the net has this layer in the test phase, in the stages of its `state`."""
        include, exclude = (every(self.message, name, dict) for name in ("include", "exclude"))
        if include and exclude:
            raise Error("it has both `include` and `exclude` rules, which Caffe does not allow")
        return any(_meets(state, rule) for rule in include or exclude) == bool(include)


def _meets(state: Message, rule: Message) -> bool:
    """Caffe opens a file at level 0, whatever level that states."""
    stages = set(every(state, "stage", str))
    return (
        all(phase in _TEST for phase in rule.get("phase", []))
        and single(rule, "min_level", 0) <= 0 <= single(rule, "max_level", 0)
        and stages.issuperset(every(rule, "stage", str))
        and stages.isdisjoint(every(rule, "not_stage", str))
    )


def _flattened(message: Message, kind: str | None) -> dict[str, Any]:
    kinds = kinds_in(kind) if kind else {}
    flat: dict[str, Any] = {}
    for name, values in message.items():
        if (of := kinds.get(name, "")) == "Suppression":
            flat |= _flattened(single(message, name, {}), of)
        elif of == "Shape":
            flat[name] = dimensions(single(message, name, {}))
        elif of != "skip" and values:
            typed = tuple(_typed(value, of) for value in values)
            flat[name] = typed[0] if len(typed) == 1 else typed
    return flat


def _typed(value: Any, kind: str) -> Any:
    """What Caffe would have parsed, where the text form leaves a choice."""
    if kind == "float" and isinstance(value, int | float):
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    if kind in ENUMS and isinstance(value, int):
        return member(kind, value)
    if kind == "int" and isinstance(value, int | float) and not abs(value) < 2**32:
        raise Error(f"{value} is too large for one of its settings")
    return _FLAGS.get(value, value) if kind == "bool" and isinstance(value, str) else value


@dataclass(eq=False)
class Net:
    layers: list[Layer]
    # Those that it declares outside its layers, with their shapes if it gives any.
    inputs: dict[str, Ints | None]
    state: Message
    # "V0" or "V1", unless it has today's.
    syntax: str

    @staticmethod
    def parse(data: memoryview) -> Net:
        """A caffemodel holds the layers of the phase that saved it, so its rules and phases are not read."""
        message = parse_text(data) if is_text_net(data) else parse_binary(data, "Net")
        layers, syntax = layers_of(message)
        return Net(list(map(Layer, layers)), _declared_inputs(message), single(message, "state", {}), syntax)

    @cached_property
    def tested(self) -> list[Layer]:
        """The layers of the test phase."""
        kept = []
        for layer in self.layers:
            with located(layer):
                kept += [layer] * layer.is_in(self.state)
        return kept

    @cached_property
    def trained(self) -> dict[str, Layer]:
        """The layers that hold weights, in the order in which Caffe loads them."""
        return {layer.name: layer for layer in self.layers if layer.blobs}


def _declared_inputs(net: Message) -> dict[str, Ints | None]:
    names, lengths = every(net, "input", str), every(net, "input_dim", int)
    shapes = list(map(dimensions, every(net, "input_shape", dict)))
    shapes = shapes or [tuple(lengths[start : start + 4]) for start in range(0, len(lengths), 4)]
    if not shapes:
        return dict.fromkeys(names)
    if len(shapes) < len(names) or ("input_shape" not in net and len(lengths) < 4 * len(names)):
        raise Error("each `input` needs an `input_shape`, or four of `input_dim`")
    return dict(zip(names, map(checked_shape, shapes), strict=False))
