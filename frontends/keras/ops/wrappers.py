"""Layers that run other layers or cells, and that keep state. Each becomes several nodes while the file is read."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

from frontends.keras.config.layers import Layer
from frontends.keras.config.values import leaves, map_leaves
from frontends.keras.ops.calls import Call, Tensor, keep_mask, tensors_in
from frontends.keras.ops.recurrence import kind_of
from frontends.keras.ops.registry import REGISTRY, Weight, expansion, translator
from frontends.keras.ops.windows import named, rank_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Unsupported, listing

_CELLS = {"SimpleRNNCell": "SimpleRNN", "GRUCell": "GRU", "LSTMCell": "LSTM"}
_SEQUENCE_OPTIONS = ("return_sequences", "go_backwards", "stateful", "unroll", "time_major", "zero_output_for_mask")


def _masked_like(result: Tensor, mask: Tensor | None, layer: Layer) -> Tensor:
    """From Keras 3.16 on, recurrent layers and their wrappers use a mask up."""
    return replace(result, mask=mask if layer.release.version < (3, 16) else None)


def _as_sequence(result: Tensor, call: Call, keeps_steps: Any) -> Tensor:
    return _masked_like(result, keep_mask(call) if keeps_steps else None, call.layer)


def _require_known(layer: Layer, *options: str) -> None:
    unknown = [name for name, value in layer.config.items() if value is not None and not REGISTRY.ignores(name)]
    if unknown := [name for name in unknown if name not in options]:
        raise Unsupported(f"its attribute {listing(unknown)} is not supported")


def _sequence_arguments(call: Call) -> tuple[Tensor, list[Tensor], Tensor | None]:
    """The input, the initial states and the mask. Keras 2 lists the states behind the input."""
    if call.layer.config.get("num_constants") or tensors_in(call.keywords.get("constants")):
        raise Unsupported("constants for a cell are not supported")
    x, *states = tensors_in([call.first, list(call.arguments[1:2])])
    return x, states or tensors_in(call.keywords.get("initial_state")), next(leaves(call.given_mask), None)


def _state_count(layer: Layer) -> int:
    if layer.inner:
        return sum(map(_state_count, layer.inner))
    return 1 + (kind_of(layer.class_name) == "LSTM")


def _inner_call(call: Call, layer: Layer, x: Any, count: int = 1, **keywords: Any) -> Call:
    keywords["training"] = call.keywords.get("training")
    return Call(call.builder, f"{call.name}/{layer.name}", layer, [x], keywords, count)


@expansion("SimpleRNN", "GRU", "LSTM", "CuDNNGRU", "CuDNNLSTM", *named("ConvLSTM{}"))
def recurrent_layer(call: Call) -> list[Tensor]:
    layer, (x, initial, mask) = call.layer, _sequence_arguments(call)
    stored, count = [], _state_count(layer)
    if layer.config.get("stateful"):
        if initial and layer.release.major == 2 and not layer.release.is_multi_backend:
            raise Unsupported("a stateful layer of Keras 2 that is also given an initial state is not supported")
        shape = [1] * (rank_of(layer) + 1) if "Conv" in layer.class_name else [int(layer.config["units"])]
        stored = [call.builder.state(f"{call.name}/state_{index}", shape, layer) for index in range(count)]
    keywords = {"mask": mask, "training": call.keywords.get("training")}
    node = replace(call, arguments=[Tensor(x.port), initial or stored], keywords=keywords, count=1 + count)
    y, *states = call.builder.node(node, layer.class_name)
    for state, value in zip(stored, states, strict=False):
        call.builder.write(state, value)
    y = _as_sequence(y, call, layer.config.get("return_sequences"))
    return [y, *states] if layer.config.get("return_state") else [y]


@expansion("RNN")
def cells_over_time(call: Call) -> list[Tensor]:
    """A stack of cells gives what a stack of layers does, since a masked step holds the states of all."""
    layer, (x, initial, mask) = call.layer, _sequence_arguments(call)
    _require_known(layer, "cell", "return_state", "num_constants", *_SEQUENCE_OPTIONS)
    cells = [cell for cell in layer.inner[0].walk() if cell.class_name != "StackedRNNCells"]
    options = {name: layer.config[name] for name in _SEQUENCE_OPTIONS if name in layer.config}
    if any(cell.is_custom or cell.class_name not in _CELLS for cell in cells):
        weights = {f"{cell.name}/{name}": port for cell in cells for name, port in cell.weights.items()}
        whole = replace(layer, config={**cells[0].config, **options}, weights=weights)
        op = f"RNN({', '.join(cell.class_name for cell in cells)})"
        y, *states = call.builder.node(replace(call, layer=whole), op)
        return [_as_sequence(y, call, options.get("return_sequences")), *states]
    if layer.inner[0].config.get("reverse_state_order"):
        raise Unsupported("reverse_state_order is not supported")
    states, kept = [], mask
    for number, cell in enumerate(cells, 1):
        config = {**cell.config, **options, "return_state": True}
        config["return_sequences"] = number < len(cells) or options.get("return_sequences")
        own, initial = initial[: _state_count(cell)], initial[_state_count(cell) :]
        as_layer = replace(cell, class_name=_CELLS[cell.class_name], config=config)
        x, *last = recurrent_layer(_inner_call(call, as_layer, Tensor(x.port), initial_state=own, mask=kept))
        states += last
        if options.pop("go_backwards", False) and kept and number < len(cells):
            kept = call.step("RNN.mask", kept, axis=int(not options.get("time_major")))
    y = _as_sequence(x, call, options.get("return_sequences"))
    return [y, *states] if layer.config.get("return_state") else [y]


@translator("RNN.mask", "Bidirectional.reverse")
def reverse(x: Value, *, axis: int) -> Value:
    return ops.flip(x, axis)


@expansion("Bidirectional")
def bidirectional(call: Call) -> list[Tensor]:
    layer, (x, initial, mask) = call.layer, _sequence_arguments(call)
    _require_known(layer, "layer", "backward_layer", "merge_mode", "num_constants")
    options, half = layer.inner[0].config, len(initial) // 2
    keeps_steps, results = bool(options.get("return_sequences")), []
    for inner, own in zip(layer.inner, (initial[:half], initial[half:]), strict=True):
        if layer.release.version >= (2, 2, 4) and not layer.release.is_multi_backend:
            inner = replace(inner, config={**inner.config, "zero_output_for_mask": keeps_steps})
        results.append(call.builder.apply(_inner_call(call, inner, Tensor(x.port), initial_state=own, mask=mask)))
    (forward, *forward_states), (backward, *backward_states) = results
    if keeps_steps:
        backward = call.step("Bidirectional.reverse", backward, axis=int(not options.get("time_major")))
    mode = layer.config.get("merge_mode", "concat")
    ys = [forward, backward] if mode is None else [call.step("Bidirectional.merge", forward, backward, mode=mode)]
    return [*(_as_sequence(y, call, keeps_steps) for y in ys), *forward_states, *backward_states]


@translator("Bidirectional.merge")
def merge_directions(forward: Value, backward: Value, *, mode: Literal["concat", "sum", "ave", "mul"]) -> Value:
    if mode == "concat":
        return ops.concatenate([forward, backward], -1)
    return forward * backward if mode == "mul" else (forward + backward) / 2 if mode == "ave" else forward + backward


@expansion("TimeDistributed")
def time_distributed(call: Call) -> list[Tensor]:
    """The inner layer takes all steps of all items as one batch."""
    layer, (inner,), x = call.layer, call.layer.inner, tensors_in(call.first)[0]
    _require_known(layer, "layer")
    if any(each.config.get("stateful") for each in inner.walk()):
        raise Unsupported("a stateful layer inside it is not supported")
    mask, release = next(leaves(call.mask), None), layer.release
    # Before Keras 2.2 the inner layer gets no mask, and in Keras 3 it gives none.
    inner_mask = mask and call.step("TimeDistributed.fold.mask", mask) if release.version >= (2, 2) else None
    folded = map_leaves(lambda each: call.step("TimeDistributed.fold", each), call.first)
    folded = replace(folded, mask=inner_mask) if isinstance(folded, Tensor) else folded
    results = []
    for y in call.builder.apply(_inner_call(call, inner, folded, call.count)):
        kept = mask
        if (2, 2) <= release.version < (3,) and y.mask:
            kept = mask if y.mask == inner_mask else call.step("TimeDistributed.unfold.mask", y.mask, x)
        elif (2, 2) <= release.version < (3,) and mask:
            kept = call.step("TimeDistributed.mask", mask)
        results.append(_masked_like(call.step("TimeDistributed.unfold", y, x), kept, layer))
    return results


@translator("TimeDistributed.fold", "TimeDistributed.fold.mask", autocast=False)
def fold_steps(x: Value) -> Value:
    return ops.merge_axes(x, 0, 2)


@translator("TimeDistributed.unfold", "TimeDistributed.unfold.mask", autocast=False)
def unfold_steps(y: Value, like: Value) -> Value:
    return ops.split_axis(y, 0, ops.lengths(like)[:2])


@translator("TimeDistributed.mask")
def any_within_step(mask: Value) -> Value:
    return ops.max(mask, range(2, mask.rank)) if mask.rank > 2 else mask


@translator("SpectralNormalization", since=213, weights=[Weight("vector_u", trainable=False)])
def unused_vector() -> None:
    """This only declares the weight: the layer normalises its inner layer's kernel in place, while training."""


@expansion("SpectralNormalization")
def spectral_normalization(call: Call) -> list[Tensor]:
    if call.keywords.get("training"):
        raise Unsupported("it changes its weights in a call with training=True, which is not supported")
    return [Tensor(y.port) for y in call.builder.apply(_inner_call(call, call.layer.inner[0], call.first))]
