"""tf.Example and tf.SequenceExample."""

from __future__ import annotations

import json
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from frontends.common.schema import Schema
from ngcore.ops.decoding.records import Entry, Field
from ngcore.support.dtypes import FLOAT32, INT64, STRING
from ngcore.support.errors import Error, located
from ngcore.support.strings import to_bytes, to_str

# A map is a list of pairs on the wire. Its values stay bytes, since TensorFlow parses only those that are asked for.
_SCHEMA = Schema(
    "examples",
    {
        "Example": "1 features Pairs",
        "SequenceExample": "1 features Pairs, 2 lists Pairs",
        "Pairs": "1 pairs Pair*",
        "Pair": "1 key bytes, 2 value bytes",
        "FeatureList": "1 steps Feature*",
        "Feature": "1 bytes_list Strings in kind, 2 float_list Floats in kind, 3 int64_list Integers in kind",
        "Strings": "1 value bytes*",
        "Floats": "1 value float*",
        "Integers": "1 value int64*",
    },
)
KINDS = {STRING: "bytes_list", FLOAT32: "float_list", INT64: "int64_list"}


def _stored(pairs: Any) -> dict[bytes, bytes]:
    return {pair.key: pair.value for pair in pairs.pairs}


def _values(feature: Any, expected: str | None = None) -> Entry:
    if (kind := feature.WhichOneof("kind")) and expected and kind != expected:
        raise Error(f"it is stored as {kind}, and {expected} is expected")
    return getattr(feature, kind).value[:] if kind else None


def _steps(stored: bytes, expected: str | None = None) -> Entry:
    return [_values(step, expected) or [] for step in _SCHEMA.parse("FeatureList", stored).steps]


def _feature(kind: str, values: list[Any]) -> Any:
    feature = _SCHEMA.new("Feature")
    getattr(feature, kind).SetInParent()
    getattr(feature, kind).value.extend(values)
    return feature


@dataclass(frozen=True, repr=False)
class ExampleCodec:
    message: str = "Example"
    width = None

    @property
    def title(self) -> str:
        return f"tf.{self.message}"

    def __repr__(self) -> str:
        return self.title

    def read(self, record: bytes, fields: Sequence[Field]) -> list[Entry]:
        example = _SCHEMA.parse(self.message, record)
        features, lists = _stored(example.features), _stored(example.lists) if self.message != "Example" else {}
        entries: list[Entry] = []
        for field in fields:
            is_listed, kind = field.steps == "listed", KINDS[field.dtype]
            if (stored := (lists if is_listed else features).get(to_bytes(field.key))) is None:
                entries.append(None)
                continue
            with located(f"feature {field.key!r}"):
                entries.append(_steps(stored, kind) if is_listed else _values(_SCHEMA.parse("Feature", stored), kind))
        return entries

    def write(self, entries: Sequence[Entry], fields: Sequence[Field]) -> bytes:
        example = _SCHEMA.new(self.message)
        for entry, field in zip(entries, fields, strict=True):
            if entry is None:
                continue
            if field.steps == "listed":
                pairs, stored = example.lists.pairs, _SCHEMA.new("FeatureList")
                stored.steps.extend(_feature(KINDS[field.dtype], step) for step in entry)
            else:
                pairs, stored = example.features.pairs, _feature(KINDS[field.dtype], entry)
            pairs.add(key=to_bytes(field.key), value=stored.SerializeToString())
        return bytes(example.SerializeToString())


def all_features(record: bytes) -> dict[str, Entry]:
    """Of either message."""
    example = _SCHEMA.parse("SequenceExample", record)
    features = {to_str(key): _values(_SCHEMA.parse("Feature", x)) for key, x in _stored(example.features).items()}
    return features | {to_str(key): _steps(stored) for key, stored in _stored(example.lists).items()}


def from_json(text: bytes) -> bytes:
    """From protobuf's JSON, where a field's name has two spellings, and numbers may be quoted."""
    readers: dict[str, Any] = {
        "bytes_list": lambda x: b64decode(x.replace("-", "+").replace("_", "/") + "=" * (-len(x) % 4), validate=True),
        "float_list": float,
        "int64_list": lambda x: int(str(x)),
    }
    example = _SCHEMA.new("Example")
    try:
        for key, feature in _only(_only(json.loads(text), "features", {}), "feature", {}).items():
            stored = _SCHEMA.new("Feature")
            for name, listed in feature.items():
                kind = name.replace("List", "_list")
                stored = _feature(kind, list(map(readers[kind], _only(listed, "value", []))))
            example.features.pairs.add(key=key.encode(), value=stored.SerializeToString())
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Error(f"{text!r:.60} is not a tf.Example in JSON: {error}") from None
    return bytes(example.SerializeToString())


def _only(message: dict[str, Any], name: str, default: Any) -> Any:
    if others := message.keys() - {name}:
        raise KeyError(min(others))
    return message.get(name) or default
