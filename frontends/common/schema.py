"""Protobuf messages from a short table, in a descriptor pool of their own.

A private pool lets ngimport load beside the framework, whose generated modules claim the same names in
the default one. Every schema is proto2, which reads proto3's bytes too and tells absent from zero.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from ngcore.support.caching import cached_property
from ngcore.support.errors import Error

_Field = descriptor_pb2.FieldDescriptorProto
_FIELD = re.compile(
    r"(?P<number>\d+) (?P<name>\w+) (?:map<(?P<key>\w+)>)?(?P<type>\w+)(?P<many>\*)?(?: in (?P<oneof>\w+))?"
)


class Schema:
    """`messages` gives each message's fields, apart by commas:

        "1 name string, 2 op OperatorDef*, 5 attr map<string>AttrValue, 3 i int64 in value"

    that is number, name and type, with `*` for repeated and `in` for a oneof. A number that its enum
    lacks reads as absent, so a field whose unknown values must be noticed should have no usable default.
    """

    def __init__(
        self,
        package: str,
        messages: Mapping[str, str],
        enums: Mapping[str, Mapping[str, int]] | None = None,
        strict_text: bool = False,
    ) -> None:
        """With `strict_text`, a string that is not UTF-8 makes the message damaged; otherwise it reads as bytes."""
        self._package, self._messages, self._enums, self._strict_text = package, messages, enums or {}, strict_text
        self._classes: dict[str, Any] = {}

    def new(self, name: str) -> Any:
        if name not in self._classes:
            described = self._pool.FindMessageTypeByName(f"{self._package}.{name}")
            self._classes[name] = message_factory.GetMessageClass(described)
        return self._classes[name]()

    def parse(self, name: str, data: bytes | memoryview) -> Any:
        parsed = self.new(name)
        try:
            parsed.ParseFromString(data)
        except message.DecodeError:
            raise Error(f"it is truncated or damaged: its bytes are not a whole {name} message") from None
        return parsed

    def parse_text(self, name: str, data: bytes) -> Any:
        from google.protobuf import text_format  # slow to import, and seldom needed

        try:
            return text_format.Parse(data.decode("utf-8-sig"), self.new(name), allow_unknown_field=True)
        except (text_format.ParseError, UnicodeDecodeError) as error:
            raise Error(f"it is not a whole {name} in protobuf's text form: {error!s:.200}") from None

    @cached_property
    def _pool(self) -> descriptor_pool.DescriptorPool:
        file = descriptor_pb2.FileDescriptorProto(name=f"{self._package}.proto", package=self._package)
        if self._strict_text:
            # This edition has proto2's rules for presence, and checks text as proto3 does.
            file.syntax, file.edition = "editions", descriptor_pb2.EDITION_2023
            file.options.features.enum_type = descriptor_pb2.FeatureSet.CLOSED
        for name, members in self._enums.items():
            enum = file.enum_type.add(name=name)
            for member, number in members.items():
                enum.value.add(name=member, number=number)
        for name, fields in self._messages.items():
            described = file.message_type.add(name=name)
            for field in filter(None, map(str.strip, fields.split(","))):
                self._add_field(described, field)
        pool = descriptor_pool.DescriptorPool()
        pool.Add(file)
        return pool

    def _add_field(self, owner: descriptor_pb2.DescriptorProto, text: str) -> None:
        parts = _FIELD.fullmatch(text)
        assert parts, f"malformed field {text!r}"
        label = _Field.LABEL_REPEATED if parts["many"] or parts["key"] else _Field.LABEL_OPTIONAL
        field = owner.field.add(name=parts["name"], number=int(parts["number"]), label=label)
        if parts["key"]:
            entry = owner.nested_type.add(name=parts["name"].title().replace("_", "") + "Entry")
            entry.options.map_entry = True
            self._add_field(entry, f"1 key {parts['key']}")
            self._add_field(entry, f"2 value {parts['type']}")
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{self._package}.{owner.name}.{entry.name}"
        elif parts["type"] in self._messages or parts["type"] in self._enums:
            field.type = _Field.TYPE_ENUM if parts["type"] in self._enums else _Field.TYPE_MESSAGE
            field.type_name = f".{self._package}.{parts['type']}"
        else:
            field.type = _Field.Type.Value(f"TYPE_{parts['type'].upper()}")
        if parts["oneof"]:
            if parts["oneof"] not in [oneof.name for oneof in owner.oneof_decl]:
                owner.oneof_decl.add(name=parts["oneof"])
            field.oneof_index = [oneof.name for oneof in owner.oneof_decl].index(parts["oneof"])
