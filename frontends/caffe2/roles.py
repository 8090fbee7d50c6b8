"""Which of the blobs that a net reads are inputs and which are weights. Caffe2's files do not say."""

from __future__ import annotations

from frontends.caffe2.nets import Net, Operator

# The operators whose inputs after the first are learned.
_LAYERS = {
    *("Conv", "Conv1D", "Conv2D", "Conv3D", "ConvRelu", "ConvTranspose", "LC", "LC1D", "LC2D", "LC3D"),
    *("FC", "FCTransposed", "PRelu", "AffineChannel", "ElementwiseLinear"),
    *("SpatialBN", "InstanceNorm", "GroupNorm", "LayerNorm", "RMSNorm"),
    *("Int8Conv", "Int8ConvRelu", "Int8ConvTranspose", "Int8FC"),
}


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
    dummies = [
        blob
        for blob, uses in filled.items()
        if _is_token(init.writes[blob])
        and blob not in weights
        and not all(use.place == 1 and use.operator.arguments.get("broadcast") for use in uses)
    ]
    if dummies or len(filled) < len(predict.outside_reads):
        return dummies
    # The net would have no input at all, so the zeros that a layer takes for its data stand for one.
    return [
        blob
        for blob, uses in filled.items()
        if _is_zeros(init.writes[blob]) and any(use.place == 0 and use.operator.type in _LAYERS for use in uses)
    ]


def _is_zeros(fill: Operator) -> bool:
    return fill.type == "ConstantFill" and not fill.arguments.get("value")


def _is_token(fill: Operator) -> bool:
    """What the translator from Caffe writes, and `mobile_exporter`, and Detectron's converter."""
    shape = fill.arguments.get("shape")
    if fill.type == "ConstantFill":
        return shape == (1,) and "value" not in fill.arguments
    return fill.type == "GivenTensorFill" and (shape, fill.arguments.get("values")) in (((1, 1), (0,)), ((0,), ()))
