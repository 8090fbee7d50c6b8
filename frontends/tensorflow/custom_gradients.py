"""The gradients that a program put in place of TensorFlow's own, as far as it saved them.

`tf.custom_gradient` marks a node with a name, under which a SavedModel holds a function. That takes the derivatives by
the node's results, and then the tensors that it captured. A `Defun`'s takes the arguments and then the derivatives.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from frontends.common.driver import Body, Driver, require_supported
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.translators import Registry, Translator
from frontends.tensorflow.constants import read_constants
from frontends.tensorflow.control.scopes import Scopes
from frontends.tensorflow.control.structuring import structure
from frontends.tensorflow.flat_graph import FlatGraph, Frame, Override
from frontends.tensorflow.flattening import flatten_function
from frontends.tensorflow.ops import REGISTRY
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.surrogates import GradientRule
from ngcore.support.errors import Error, Unsupported, located
from ngcore.support.records import record


@dataclass(frozen=True)
class _Gradient:
    rule: GradientRule
    # How many of the node's inputs are its own. The captured tensors follow.
    operands: int


@record
class _WithGradient(Translator):
    gradient: _Gradient

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        own, captured = operands[: self.gradient.operands], operands[self.gradient.operands :]
        return ops.with_gradient(super().__call__(node, own), own, captured, self.gradient.rule)


class _Overriding(Registry):
    def __init__(self, gradients: Mapping[SourceNode, _Gradient]) -> None:
        super().__init__(REGISTRY.ignores)
        self._gradients = gradients

    def find(self, node: SourceNode) -> Translator | None:
        plain = REGISTRY.find(node)
        if plain and node in self._gradients:
            return _WithGradient(plain.function, plain.since, plain.ignored, self._gradients[node])
        return plain

    def operators(self) -> list[str]:
        return REGISTRY.operators()


def attach_gradients(graph: FlatGraph, graph_def: Any, objects: Any = None) -> Registry:
    """Give each such node the tensors that its gradient captures, and return translators that honour it."""
    functions = {each.registered_op_type: each.gradient_func for each in graph_def.library.registered_gradients}
    body = cache(partial(_function_body, graph_def))
    gradients = {}
    for node, override in graph.custom_gradients.items():
        count, name = len(node.inputs), functions.get(override.name, "")
        if override.function:
            rule: GradientRule = partial(_of_defun, partial(body, override.function))
        elif objects and (captured := _captured(override, objects, name)) is not None:
            node.inputs += captured
            rule = partial(_saved, partial(body, name), objects.concrete_functions[name].output_signature)
        else:
            rule = _straight_through if override.name == "Identity" else partial(_lacking, override.name, node.op)
        gradients[node] = _Gradient(rule, count)
    return _Overriding(gradients) if gradients else REGISTRY


def _captured(override: Override, objects: Any, function: str) -> list[Port] | None:
    """None if the file does not say what they are."""
    if function not in objects.concrete_functions:
        return None
    ports = [_bound(number, override.frames, objects) for number in objects.concrete_functions[function].bound_inputs]
    return [port for port in ports if port] if all(ports) else None


def _bound(number: int, frames: Sequence[Frame], objects: Any) -> Port | None:
    """An object of the SavedModel is a tensor of an enclosing function, or is bound to one's last arguments."""
    tensor = objects.nodes[number].captured_tensor if 0 <= number < len(objects.nodes) else None
    for frame in reversed(frames):
        if tensor and tensor.concrete_function == frame.function:
            try:
                return frame.tensor(tensor.name)
            except Error:
                return None
        saved = objects.concrete_functions.get(frame.function)
        if saved and (port := dict(zip(saved.bound_inputs[::-1], frame.arguments[::-1], strict=False)).get(number)):
            return port
    return None


def _function_body(graph_def: Any, name: str) -> Body:
    with located(f"its gradient function {name!r}"):
        graph, inputs, outputs = flatten_function(graph_def, name)
        scopes = Scopes(graph)
        source = Source("tensorflow", name, Driver(attach_gradients(graph, graph_def)), graph.nodes)
        source.outputs = {str(place): port for place, port in enumerate(outputs)}
        scopes.cut_loops()
        read_constants(graph.nodes)
        structure(source, graph, scopes)
        body = Body(source.driver, inputs, outputs)
        require_supported(source.driver.registry, body.nodes)
        return body


def _saved(
    body: Callable[[], Body], signature: Any, grads: Sequence[Value], _: Sequence[Value], captured: Sequence[Value]
) -> list[Value | None]:
    """The function has no result where Python's returned None."""
    results = iter(body()(*grads, *captured))
    places = signature.list_value.values or signature.tuple_value.values or [signature]
    return [None if place.HasField("none_value") else next(results, None) for place in places]


def _of_defun(
    body: Callable[[], Body], grads: Sequence[Value], operands: Sequence[Value], _: Sequence[Value]
) -> list[Value | None]:
    """The node hands on the call's results and then its arguments."""
    count = len(body().inputs) - len(body().outputs)
    return [*[None] * count, *body()(*operands[count:], *grads[:count])]


def _straight_through(grads: Sequence[Value], *_: Sequence[Value]) -> Sequence[Value]:
    return grads[:1]


def _lacking(name: str, op: str, *_: Sequence[Value]) -> Sequence[Value]:
    raise Unsupported(
        f"it has the custom gradient {name!r}, and the file does not hold that",
        "Save the model with `tf.saved_model.SaveOptions(experimental_custom_gradients=True)`.",
        f"Or pass a translator of your own for {op!r} in operators=, which is differentiated as it is written.",
    )
