"""What a layer's type says about its place in a net."""

from __future__ import annotations

import re

from frontends.caffe.nets import Layer

# Those that are useless without trained weights. The next ones start as the identity, or near it.
_TRAINED = {
    *("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution"),
    *("InnerProduct", "Embed", "LSTM", "RNN", "BatchNorm", "BN"),
}
_ADJUSTED = ("Scale", "Bias", "PReLU", "Normalize")
_CRITERION = re.compile(r"Loss|Accuracy|Evaluate")
# The fillers that draw nothing at random.
EXACT_FILLERS = ("constant", "bilinear")


def is_source(layer: Layer) -> bool:
    """Whether its tops come from outside, as those of `Input`, of the data layers and of a Python reader do."""
    return not layer.bottoms and layer.type != "Parameter"


def is_criterion(layer: Layer) -> bool:
    """Whether it judges a prediction, as a loss or a metric does."""
    if layer.type == "Python":
        return "loss_weight" in layer.message or _CRITERION.search(str(layer.settings.get("layer"))) is not None
    return _CRITERION.search(layer.type) is not None


def needs_caffemodel(layer: Layer) -> bool:
    if layer.type not in _TRAINED or layer.blobs:
        return False
    filler = layer.settings.get("weight_filler")
    is_filled = isinstance(filler, dict) and all(kind in EXACT_FILLERS for kind in filler.get("type", []))
    return not is_filled and layer.settings.get("use_global_stats", True)


def lacks_weights(layer: Layer) -> bool:
    """Whether running it with no caffemodel at all would be a mistake: nothing in the prototxt says what they are."""
    is_stated = layer.blobs or len(layer.bottoms) > 1 or any(name.endswith("filler") for name in layer.settings)
    return needs_caffemodel(layer) or (layer.type in _ADJUSTED and not is_stated)
