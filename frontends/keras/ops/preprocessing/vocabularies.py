"""Looking values up in a vocabulary, which is in the layer's configuration or in a file of the archive."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from frontends.keras.config.layers import Layer
from frontends.keras.ops.operands import tensor
from frontends.keras.ops.preprocessing.categories import SPARSE, Mode, encode, hash_bins
from frontends.keras.ops.registry import Weight, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import sets
from ngcore.support.dtypes import FLOAT32, INT64, STRING, DType
from ngcore.support.errors import Error, Unsupported
from ngcore.support.strings import to_bytes

# `Vocabulary` reads these from the configuration.
_ENTRIES = """vocabulary vocabulary_size vocabulary_dtype has_input_vocabulary idf_weights max_tokens pad_to_max_tokens
mask_token oov_token num_oov_indices"""
ENTRIES = _ENTRIES.split() + SPARSE


def stored_weights(layer: Layer) -> list[Weight]:
    if layer.config.get("output_mode") not in ("tf_idf", "tf-idf"):
        return []
    names = ["idf_weights"] * (layer.is_archived or layer.release.major < 3)
    names += ["lookup_layer/idf_weights"] * (layer.is_archived and layer.class_name == "TextVectorization")
    return [Weight(name, trainable=False) for name in names]


class Vocabulary:
    """The indices are those of the mask, if the mode is "int", then those for unknown values, and then the tokens'."""

    def __init__(self, layer: Layer, dtype: DType, mode: Mode, mask: Any = None, unknown: Any = None) -> None:
        config, convert = layer.config, to_bytes if dtype == STRING else int
        self.layer, self.dtype, self.mode = layer, dtype, mode
        self.mask, self.unknown = (
            None if token is None else convert(token)
            for token in (config.get("mask_token", mask), config.get("oov_token", unknown))
        )
        self.first_unknown = int(self.mask is not None and mode == "int")
        self.unknowns = int(config.get("num_oov_indices", 1))
        self.first = self.first_unknown + self.unknowns
        listed = [convert(token) for token in self._listed()]
        special = [self.mask if i < self.first_unknown else self.unknown for i in range(min(self.first, len(listed)))]
        self.lists_special = len(special) == self.first and listed[: self.first] == special
        self.tokens = ops.constant(np.array(listed[self.first * self.lists_special :], dtype))
        self.size = self.first + ops.known_length(self.tokens, 0)
        self.depth = (
            int(config["max_tokens"]) if config.get("pad_to_max_tokens") and config.get("max_tokens") else self.size
        )

    def _listed(self) -> Any:
        stated, assets = self.layer.config.get("vocabulary"), self.layer.assets
        if isinstance(stated, list | tuple | np.ndarray):
            return stated
        if "vocabulary.txt" in assets:
            # Windows writes two characters at a line's end.
            return bytes(assets["vocabulary.txt"]()).replace(b"\r\n", b"\n").split(b"\n")
        if stated is not None:
            raise Unsupported(f"its vocabulary is the file {stated!r:.100}, which is no part of the model")
        raise Error("the file does not hold its vocabulary", "Keras keeps an adapted one only in a .keras file.")

    def indices(self, x: Value, salt: Any = None, hashes: bool = True) -> Value:
        """Except in the mode "int", a masked value gets an index beyond all."""
        x = x if self.dtype == STRING else ops.cast(x, self.dtype)
        found = sets.lookup(x, self.tokens, ops.arange(self.first, self.size), -1)
        if self.mask is not None:
            found = ops.where(x == tensor(self.mask, self.dtype), 0 if self.mode == "int" else self.depth, found)
        if not self.unknowns:
            return ops.after(found, ops.check(found >= 0, "a value is not in the vocabulary, and no index is for such"))
        if self.unknowns == 1:
            return ops.where(found < 0, self.first_unknown, found)
        spread = hash_bins(x, self.unknowns, salt) if hashes else ops.cast(x, INT64) % self.unknowns
        return ops.where(found < 0, spread + self.first_unknown, found)

    def tokens_at(self, indices: Value) -> Value:
        indices = ops.cast(indices, INT64)
        found = sets.lookup(indices, ops.arange(self.first, self.size), self.tokens, tensor(self.unknown, self.dtype))
        return found if self.mask is None else ops.where(indices == 0, tensor(self.mask, self.dtype), found)

    def finished(self, counts: Value, stored: Value | None) -> Value:
        """Keras 3 gives the counts as integers."""
        if self.mode not in ("tf_idf", "tf-idf"):
            return ops.cast(counts, INT64 if self.layer.release.major >= 3 else FLOAT32)
        if stored is not None:
            return counts * ops.cast(stored, FLOAT32)
        stated = tensor(self.layer.config["idf_weights"], FLOAT32)
        stated = stated if self.lists_special else ops.pad(stated, [self.first], [0], fill=ops.mean(stated))
        return counts * ops.pad(stated, [0], [self.depth - self.size])


@translator("StringLookup", "IntegerLookup", weights=stored_weights, autocast=False, ignore=ENTRIES)
def lookup(
    x: Value,
    *,
    invert: bool = False,
    output_mode: Mode = "int",
    oov_method: Literal["floormod", "farmhash"] = "floormod",
    salt: Any = None,
    encoding: Literal["utf-8", "utf8", "UTF-8"] = "utf-8",
    weights: Any,
    layer: Layer,
) -> Value:
    is_text = layer.class_name == "StringLookup"
    vocabulary = Vocabulary(layer, STRING if is_text else INT64, output_mode)
    if invert:
        return vocabulary.tokens_at(x)
    indices = vocabulary.indices(x, salt, hashes=is_text or oov_method == "farmhash")
    if output_mode == "int":
        return indices
    return vocabulary.finished(encode(indices, output_mode, vocabulary.depth, layer), weights.get("idf_weights"))
