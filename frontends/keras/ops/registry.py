"""Keras's translators, and what reading a file must know of each layer: its weights, and what it does with a mask.

    @translator("Dense", weights=["kernel", Weight("bias", when="use_bias")], mask=keep_mask)
    def dense(x: Value, *, kernel: Value, bias: Value | None = None, units: int, activation: Activation = linear): ...

The call's arguments fill the positional parameters, with lists and mappings nested as they were passed. The call's
keywords, the layer's config and its weights fill any parameter by name; a None counts as absent. Annotations work as
in `frontends/common/translators.py`, and `Activation` turns a name into its function. These names are special:

- `mask`: the first argument's, unless the call passes one. `NAME_mask` is that of the positional parameter `NAME`.
- `training`: true only if the call, or that of a model around it, says so.
- `layer`, `release`, and `weights` for all of them by name.

Floats among the tensors and weights arrive in the layer's compute dtype, unless `autocast` is off.
An operator with a dot in its name and a class in front, such as "Embedding.mask", is a `Call.step` of that layer.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, TypeAlias, TypeVar

from frontends.common.nodes import SourceNode
from frontends.common.translators import Registry, Translator
from frontends.keras.config.layers import Layer
from frontends.keras.config.values import map_leaves
from frontends.keras.ops.calls import Call, LayerNode, MaskRule, Tensor, drop_mask, masks_of, tensors_in
from frontends.keras.ops.functions import Activation, activation_named
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import is_float
from ngcore.support.errors import Error
from ngcore.support.records import record

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What only steers training or building, in any layer.
_IGNORED = frozenset(["name", "trainable", "dtype", "batch_input_shape", "autocast", "dynamic", "seed", "training"])
_IGNORED_ENDINGS = ("_initializer", "_regularizer", "_constraint")


class Weight(NamedTuple):
    # With the attribute of the inner layer that holds it in front, as in "query_dense/kernel".
    name: str
    # The entry of the config that says whether the layer has it. An absent one counts as true.
    when: str | None = None
    trainable: bool = True


# In the order of `get_weights`.
Weights: TypeAlias = Sequence[str | Weight] | Callable[[Layer], Sequence[str | Weight]]
# For a layer that becomes several nodes, such as a wrapper.
Expansion: TypeAlias = Callable[[Call], list[Tensor]]


@record
class LayerTranslator(Translator):
    weights: Weights = ()
    mask: MaskRule = drop_mask
    autocast: bool = True

    def weights_of(self, layer: Layer) -> list[Weight]:
        listed = self.weights(layer) if callable(self.weights) else self.weights
        weights = (Weight(each) if isinstance(each, str) else each for each in listed)
        return [each for each in weights if each.when is None or layer.config.get(each.when, True)]

    def masks_for(self, call: Call) -> dict[str, Any]:
        """Those that its parameters ask for."""
        given = {**call.keywords, **dict(zip(self._parameters, call.arguments, strict=False))}
        found = {f"{name}_mask": masks_of(argument) for name, argument in given.items()} | {"mask": call.given_mask}
        wanted = {name: mask for name, mask in found.items() if self._takes(name) and tensors_in(mask)}
        return {name: mask for name, mask in wanted.items() if name == "mask" or not tensors_in(given.get(name))}

    def unknown_attributes(self, node: SourceNode) -> list[str]:
        """Keras's new options are off when they are None."""
        assert isinstance(node, LayerNode)
        switches = () if callable(self.weights) else [each.when for each in self.weights if isinstance(each, Weight)]
        node = copy(node)
        given = {**node.attributes, **node.keywords}
        node.attributes = {name: each for name, each in given.items() if each is not None and name not in switches}
        return super().unknown_attributes(node)

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        assert isinstance(node, LayerNode)
        layer = node.layer
        if layer.mismatch:
            raise Error(layer.mismatch, "If the class is not Keras's own, supply it with operators=.")
        values = dict(zip(node.inputs, map(self._caster(layer), operands), strict=True))
        arguments, keywords = map_leaves(
            lambda leaf: values[leaf.port] if isinstance(leaf, Tensor) else leaf, [node.arguments, dict(node.keywords)]
        )
        weights = {name: values[port] for name, port in node.weights.items()}
        offered = {**weights, "weights": weights, "layer": layer, "release": layer.release}
        node = copy(node)
        node.attributes = {**node.attributes, **keywords, **{k: v for k, v in offered.items() if self._takes(k)}}
        for name, parameter in self._parameters.items():
            if parameter.annotation == Activation and name in node.attributes:
                node.attributes[name] = activation_named(node.attributes[name], layer.release)
        results = super().__call__(node, arguments)
        if strays := [each for each in results if each is not None and not isinstance(each, Value)]:
            raise Error(f"it is called on {strays[0]!r:.80}, which is no tensor")
        return results

    def _caster(self, layer: Layer) -> Callable[[Value], Value]:
        # A layer that states no dtype is from before Keras cast anything.
        casts = self.autocast and layer.config.get("autocast", True) and layer.config.get("dtype")
        if not casts or not is_float(dtype := layer.compute_dtype):
            return lambda x: x
        return lambda x: ops.cast(x, dtype) if is_float(x.dtype) else x


class LayerRegistry(Registry):
    def __init__(self) -> None:
        super().__init__(lambda name: name in _IGNORED or name.endswith(_IGNORED_ENDINGS))
        self.expansions: dict[str, Expansion] = {}

    def translator(
        self,
        *ops: str,
        since: int = 0,
        before: float = math.inf,
        ignore: Collection[str] = (),
        weights: Weights = (),
        mask: MaskRule = drop_mask,
        autocast: bool = True,
    ) -> Callable[[_Function], _Function]:
        """`since` is a `Release.number`. In an older file, a class of that name is the user's own."""

        def register(function: _Function) -> _Function:
            def ignored(name: str) -> bool:
                return name in ignore or self.ignores(name)

            self._add(ops, LayerTranslator(function, since, ignored, weights, mask, autocast, before=before))
            return function

        return register

    def expansion(self, *classes: str) -> Callable[[Expansion], Expansion]:
        def register(function: Expansion) -> Expansion:
            self.expansions |= dict.fromkeys(classes, function)
            return function

        return register

    def for_layer(self, layer: Layer, op: str) -> LayerTranslator | None:
        found = None if layer.is_custom else super().find(SourceNode(layer.name, op, version=layer.release.number))
        assert isinstance(found, LayerTranslator | None)
        return found

    def find(self, node: SourceNode) -> Translator | None:
        return self.for_layer(node.layer, node.op) if isinstance(node, LayerNode) else None

    def advice(self, op: str) -> str:
        if op.endswith(".mask"):
            return f"A later layer takes the mask that {op[:-5]} hands on. Supply {op!r} too, from mask to mask."
        if op.startswith(("tf.", "ops.")) or " with " in op:
            return ""
        kind = "holds Python code, which is never run" if op == "Lambda" else "may be a custom class or function"
        return f"{op} {kind}. In Python, operators= supplies it by that name or by the layer's."

    def operators(self) -> list[str]:
        steps = {op for op in self._translators if "." in op and op[0].isupper()}
        return sorted({*self._translators, *self.expansions} - steps)


def require_shapes(weights: Mapping[str, Value | None], **shapes: Sequence[ops.Size]) -> None:
    """Keras refuses weights that do not fit the configuration, where broadcasting might let them through."""
    for name, shape in shapes.items():
        if (weight := weights.get(name)) is not None:
            stated = [size if isinstance(size, int) else None for size in shape]
            if weight.rank != len(stated) or any(n not in (None, m) for n, m in zip(stated, weight.shape, strict=True)):
                raise Error(f"its {name} has the shape {list(weight.shape)}, and it needs {stated}")


REGISTRY = LayerRegistry()
translator, expansion = REGISTRY.translator, REGISTRY.expansion
