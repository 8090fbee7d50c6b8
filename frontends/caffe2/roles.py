"""Which of the blobs that a net reads are inputs and which are weights. Caffe2's files do not say."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable

from frontends.caffe2.nets import Net, Operator

# The operators whose inputs after the first are learned.
_LAYERS = {
    *("Conv", "Conv1D", "Conv2D", "Conv3D", "ConvRelu", "ConvTranspose", "LC", "LC1D", "LC2D", "LC3D"),
    *("FC", "FCTransposed", "PRelu", "AffineChannel", "ElementwiseLinear"),
    *("SpatialBN", "InstanceNorm", "GroupNorm", "LayerNorm", "RMSNorm"),
    *("Int8Conv", "Int8ConvRelu", "Int8ConvTranspose", "Int8FC"),
}

# These take their table first.
_LOOKUP = re.compile(r"Gather|SparseLengths\w+|SparseSortedSegment\w+")
# The operands that go with one image: its size and scale, or its regions.
_ABOUT_THE_IMAGE = {"GenerateProposals": (2,), "BBoxTransform": (0, 2), "RoIAlign": (1,), "RoIPool": (1,)}
RANDOM_FILLS = {"XavierFill", "MSRAFill", "GaussianFill", "UniformFill", "UniformIntFill", "Float16UniformFill"}


def parameters(net: Net) -> dict[str, Operator]:
    """The blobs from outside that only layers read, and never as their data; each with its first layer."""
    return {
        blob: uses[0].operator
        for blob, uses in net.outside_reads.items()
        if all(use.place > 0 and use.operator.type in _LAYERS for use in uses)
    }


def dummy_inputs(predict: Net, init: Net) -> list[str]:
    """The inputs that an exporter filled with a token value, since a net is not created until its blobs exist.

    A bias or a slope can be one zero too, so the way that the blob is read has a say.
    """
    filled = {blob: uses for blob, uses in predict.outside_reads.items() if blob in init.writes}
    weights = parameters(predict)
    return [
        blob
        for blob, uses in filled.items()
        if is_token(init.writes[blob])
        and blob not in weights
        and not all(use.place == 1 and use.operator.arguments.get("broadcast") for use in uses)
    ]


def filled_inputs(net: Net, filled: Collection[str], has_others: bool) -> list[str]:
    """The `filled` blobs that the net reads as inputs. What it also writes is its state, if it has anything else."""
    uses = (use for each in net.outside_reads.values() for use in each)
    about_images = {use.blob for use in uses if use.place in _ABOUT_THE_IMAGE.get(use.operator.type, ())}
    # Beside other inputs, a constant may well enter a layer.
    data = [] if has_others else _carried_into(net, lambda x: _data_places(x) if _has_weights(x) else ())
    kept = [blob for blob in net.outside_reads if blob in filled and blob not in net.writes]
    if found := [blob for blob in kept if blob in data] or [blob for blob in data if blob in filled]:
        return [*found, *(blob for blob in kept if blob in about_images and blob not in found)]
    outputs = set() if has_others else {*net.external_outputs, *net.results}
    data = _carried_into(net, lambda x: () if outputs.isdisjoint(x.outputs) else _data_places(x))
    return [blob for blob in kept if blob in data or blob in about_images]


def _carried_into(net: Net, places: Callable[[Operator], Iterable[int]]) -> list[str]:
    """The blobs from outside that are the data of these operands, as they are or through other operators."""
    data: set[str] = set()
    for operator in reversed(net.operators):
        onward = () if data.isdisjoint(operator.writes) else _data_places(operator)
        data -= operator.sure_writes
        data.update(operator.inputs[place] for place in (*places(operator), *onward) if place < len(operator.inputs))
    return [blob for blob in net.outside_reads if blob in data]


def _has_weights(operator: Operator) -> bool:
    return operator.type in _LAYERS or bool(_LOOKUP.fullmatch(operator.type))


def _data_places(operator: Operator) -> range:
    """Which operands are data if its result is."""
    if _LOOKUP.fullmatch(operator.type):
        return range(1, len(operator.inputs))
    return range(len(operator.inputs) if operator.type in ("Concat", "Sum") else 1)


def is_blank(fill: Operator) -> bool:
    """Whether it makes room for an input, and holds no sample of one."""
    return fill.type in RANDOM_FILLS or (fill.type == "ConstantFill" and not fill.arguments.get("value"))


def is_token(fill: Operator) -> bool:
    """What the translator from Caffe writes, and `mobile_exporter`, and Detectron's converter."""
    shape = fill.arguments.get("shape")
    if fill.type == "ConstantFill":
        return shape == (1,) and "value" not in fill.arguments
    return fill.type == "GivenTensorFill" and (shape, fill.arguments.get("values")) in (((1, 1), (0,)), ((0,), ()))
