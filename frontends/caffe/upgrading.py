"""The two older syntaxes, in which a net has `layers`, rewritten as the `layer` of today."""

from __future__ import annotations

from itertools import zip_longest

from frontends.caffe.messages import Message, every, member, single
from ngcore.support.errors import Error

_TYPES = """AbsVal Accuracy ArgMax BNLL Concat ContrastiveLoss Convolution Data Deconvolution Dropout DummyData Eltwise
    EuclideanLoss Exp Flatten HDF5Data HDF5Output HingeLoss Im2col ImageData InfogainLoss InnerProduct LRN MemoryData
    MultinomialLogisticLoss MVN Pooling Power ReLU Sigmoid SigmoidCrossEntropyLoss Silence Slice Softmax Split TanH
    Threshold WindowData"""
# By their old names, without case or underscores.
_NEW_TYPES = {type.lower(): type for type in _TYPES.split()}
_NEW_TYPES |= {"softmaxloss": "SoftmaxWithLoss", "conv": "Convolution", "pool": "Pooling", "images": "ImageData"}

# V0 has one set of fields for all types. These are the ones that each type reads, and where they have gone.
_V0_PARAMETERS = {
    "Concat": ("concat_param", "concat_dim"),
    "Convolution": ("convolution_param", "num_output biasterm weight_filler bias_filler pad kernelsize group stride"),
    "Data": ("data_param", "batchsize cropsize"),
    "Dropout": ("dropout_param", "dropout_ratio"),
    "HDF5Data": ("hdf5_data_param", "batchsize"),
    "Im2col": ("convolution_param", "pad kernelsize stride"),
    "ImageData": ("image_data_param", "batchsize cropsize new_height new_width"),
    "InnerProduct": ("inner_product_param", "num_output biasterm weight_filler bias_filler"),
    "LRN": ("lrn_param", "local_size alpha beta k"),
    "Pooling": ("pooling_param", "pad kernelsize stride pool"),
    "WindowData": ("window_data_param", "batchsize cropsize"),
}
_V0_RENAMED = {"biasterm": "bias_term", "kernelsize": "kernel_size", "batchsize": "batch_size", "cropsize": "crop_size"}


def layers_of(net: Message) -> tuple[list[Message], str]:
    """A net's layers, and the name of the old syntax that they were in, if any."""
    new, old = every(net, "layer", dict), every(net, "layers", dict)
    if new and old:
        raise Error("it mixes the syntaxes `layer` and `layers`, which Caffe does not allow")
    if any("layer" in each for each in old):
        return list(map(_from_v0, _without_padding(old))), "V0"
    return (list(map(_from_v1, old)), "V1") if old else (new, "")


def _new_type(old: str) -> str:
    return _NEW_TYPES.get(old.replace("_", "").lower(), old)


def _from_v1(layer: Message) -> Message:
    types = [member("V1Type", type) if isinstance(type, int) else type for type in layer.get("type", [])]
    shared = zip_longest(every(layer, "param", str), layer.get("blob_share_mode", []), fillvalue="")
    return layer | {
        "type": [_new_type(single({"type": types}, "type", ""))],
        "param": [{"name": [name], "share_mode": [mode]} for name, mode in shared],
    }


def _from_v0(connected: Message) -> Message:
    old = single(connected, "layer", {})
    type = _new_type(single(old, "type", ""))
    layer = {name: connected.get(name, []) for name in ("bottom", "top")}
    layer |= {"name": old.get("name", []), "type": [type], "blobs": old.get("blobs", [])}
    if type in _V0_PARAMETERS:
        field, names = _V0_PARAMETERS[type]
        layer[field] = [{_V0_RENAMED.get(name, name): old[name] for name in names.split() if name in old}]
    return layer


def _without_padding(layers: list[Message]) -> list[Message]:
    """V0 pads in a layer of its own, which becomes the `pad` of the convolution or the pool that reads it."""
    kept = []
    paddings: dict[str, Message] = {}
    for layer in layers:
        own, tops = single(layer, "layer", {}), every(layer, "top", str)
        type = single(own, "type", "")
        if padded := [paddings[blob] for blob in every(layer, "bottom", str) if blob in paddings]:
            if type not in ("conv", "pool") or len(layer["bottom"]) > 1:
                raise Error(f"a padding layer must feed a 'conv' or a 'pool' of one input, not this {type!r}")
            pad = single(padded[0], "layer", {}).get("pad", [0])
            layer = layer | {"bottom": padded[0].get("bottom", []), "layer": [own | {"pad": pad}]}
        for top in tops:
            paddings.pop(top, None)
        if type == "padding":
            paddings |= dict.fromkeys(tops, layer)
        else:
            kept.append(layer)
    return kept
