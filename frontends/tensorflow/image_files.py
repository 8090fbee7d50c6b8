"""What a graph that decodes images needs of its reader."""

from __future__ import annotations

import re
from collections.abc import Collection

from frontends.common.nodes import WEIGHT, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.tensorflow.flat_graph import operands
from ngcore.support.dtypes import STRING

_DECODERS = ("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage", "DecodeWav")
_GIF_BRANCH = re.compile(r".*/cond_gif(_\d+)?/")


def keep_images_still(nodes: Collection[SourceNode]) -> None:
    """TensorFlow 1's `decode_image` has a branch for each format, and that for GIF alone adds an axis of frames.

    A graph has one rank, so that branch is left to refuse its files, unless it goes on to pick the first frame.
    """
    gifs = {found[0]: node for node in nodes if node.op == "DecodeGif" and (found := _GIF_BRANCH.match(node.name))}
    gathers = (_GIF_BRANCH.match(node.name) for node in nodes if gifs and node.op.startswith("Gather"))
    for branch in gifs.keys() - {found[0] for found in gathers if found}:
        gifs[branch].attributes["expand_animations"] = True


def offer_samples(source: Source, needed: Collection[SourceNode]) -> None:
    """A graph without inputs may hold a file as a constant, as Inception does, which its users feed others for."""
    files = [operands(node)[0] for node in needed if node.op in _DECODERS and node.inputs]
    for port in files if not source.inputs else ():
        if port.node.op == WEIGHT and port in source.names:
            source.inputs[source.names[port]] = port
            source.declared[port] = TensorSpec(STRING, ())
            source.with_default.add(port)
