"""What the bytes of an input are, by the decoder that they reach."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from frontends.common.input_rows import RecordType
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Node, Value
from ngcore.ops.decoding.images import DECODE_IMAGE
from ngcore.ops.decoding.packed import DECODE_RAW, TRANSCODE
from ngcore.ops.decoding.records import PARSE_RECORDS, Parsed
from ngcore.ops.decoding.sound import DECODE_WAV
from ngcore.ops.text.editing import DECODE_BASE64
from ngcore.ops.text.patterns import FIND_ALL
from ngcore.ops.text.splitting import SPLIT, SPLIT_ON_ANY
from ngcore.ops.text.tokens import SPLIT_INTO_ROWS, TOKENIZE
from ngcore.ops.tuples import ITEM
from ngcore.support.dtypes import STRING
from ngcore.support.errors import Error
from ngcore.support.media import UINT8
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds.concrete import concrete_trace
from ngimport.feeds.tracing import InputTrace

SPLITS = (SPLIT, SPLIT_ON_ANY, FIND_ALL, SPLIT_INTO_ROWS, TOKENIZE)
_DECODERS = (PARSE_RECORDS, DECODE_IMAGE, DECODE_WAV, DECODE_RAW, TRANSCODE)


class Contents(NamedTuple):
    trace: InputTrace
    # The strings, and the node that decodes them.
    value: Value
    decoder: Node
    is_base64: bool

    @property
    def records(self) -> RecordType | None:
        attributes = self.decoder.attributes
        is_parser = self.decoder.primitive is PARSE_RECORDS and not self.is_base64
        return RecordType(attributes["codec"], attributes["fields"]) if is_parser else None

    def field_value(self, place: int) -> Value | None:
        """What the parser gives for a field, if anything reads that."""
        items = (node for node, _ in self.trace.readers(self.decoder.outputs[0]) if node.primitive is ITEM)
        return next((x.outputs[0] for x in items if x.attributes["index"] == place * len(Parsed._fields)), None)

    def of_field(self, place: int) -> Contents | None:
        return contents_of(self.trace, value) if (value := self.field_value(place)) is not None else None

    def __str__(self) -> str:
        primitive, attributes = self.decoder.primitive, self.decoder.attributes
        if primitive is PARSE_RECORDS:
            what = f"{attributes['codec'].title} records"
        elif primitive is DECODE_IMAGE:
            what = f"image files ({', '.join(attributes['decoding'].formats)})"
        elif primitive is DECODE_RAW:
            what = f"the bytes of {attributes['dtype']} numbers"
        else:
            what = "WAV files" if primitive is DECODE_WAV else "encoded bytes"
        return what + " in base64" * self.is_base64


def text_readers(trace: InputTrace, value: Value) -> Iterator[tuple[Node, int]]:
    """Each node that reads the text or any made from it, short of decoding, and as which operand. Nearer ones first."""
    values = {value: None}
    waiting = [value]
    for each in waiting:
        for node, place in trace.readers(each):
            yield node, place
            (result,) = node.outputs
            if result.dtype in (STRING, BOX) and node.primitive not in _DECODERS and result not in values:
                values[result] = None
                waiting.append(result)


def contents_of(trace: InputTrace, value: Value) -> Contents | None:
    if value.dtype not in (STRING, UINT8):
        return None
    is_base64 = False
    for node, place in text_readers(trace, value):
        if node.primitive in SPLITS:  # only parts of it could be decoded
            return None
        is_base64 |= node.primitive is DECODE_BASE64
        if node.primitive in _DECODERS and not place and (value.dtype == STRING or node.primitive is DECODE_IMAGE):
            return Contents(trace, value, node, is_base64)
    return None


def input_contents(runner: Runner, name: str) -> Contents | None:
    port = find_input(runner.source, name)
    spec = runner.spec(port)
    may_be_bytes = spec.dtype == STRING or (spec.dtype == UINT8 and len(spec.axes or ()) <= 1)
    own = next((each for each, other in runner.needed_inputs().items() if other == port), None)
    if may_be_bytes and own is not None:
        with suppress(Error):
            trace = concrete_trace(runner, {}, 1)
            return contents_of(trace, trace.inputs[own])
    return None
