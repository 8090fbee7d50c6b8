"""Changing one file of a model: by its structure as a rule, and sometimes by its bytes alone."""

import re
import struct
from collections import defaultdict
from copy import deepcopy
from dataclasses import replace
from functools import cache
from random import Random

from frontends import registry as formats
from frontends.caffe2.recognition import RECORD_HEADER, is_minidb
from frontends.tensorflow.checkpoints.table import table_entries
from frontends.tensorflow.recognition import TABLE_MAGIC
from fuzz import flatbuffer_places, keras_files, messages
from fuzz.seeds import Seed
from tests.frontends.tensorflow.builders import table

_SMALL = [*range(-3, 13), 0, 0, 1, 1, -1, 16, 33, 64, 65, 100, 255, 256]
_LARGE = [999, 40_000, 10**6, 10**9, 2**31 - 1, 2**31, 2**32, 2**40, 2**62, 2**63 - 1, -(10**6), -(2**31), -(2**63)]
_FLOATS = [0.0, -0.0, -1.0, 0.5, 1e-30, 1e-6, 1e4, 1e9, 3e38, -3e38, float("inf"), float("-inf"), float("nan")]
_ONNX_ATTRIBUTE_TYPE, _CNTK_VERSION = 20, (1, 2)
_TOKEN = re.compile(rb'"(?:[^"\\\n]|\\.)*"|-?\d[\d.e]*|\w+')


@cache
def _operators(framework: str) -> list[bytes]:
    return [name.rpartition(".")[2].encode() for name in formats.FRONTENDS[framework].translators().operators()]


def mutant(seed: Seed, donor: Seed, random: Random) -> Seed:
    """`donor` is another model in the same format, from which parts may be grafted."""
    mutator, files = Mutator(random, donor), dict(seed.files)
    # Bare weights and bookkeeping have little for a reader to get wrong.
    weights = [1 if re.search(r"\.data-|checkpoint$|fingerprint|init", name) else 6 for name in files]
    (name,) = random.choices(list(files), weights)
    while files[name] == seed.files[name]:
        files[name] = mutator.file(files[name])
    return replace(seed, files=files)


class Mutator:
    def __init__(self, random: Random, donor: Seed) -> None:
        self._random, self._operators, self._donor = random, _operators(donor.framework), donor

    def file(self, data: bytes) -> bytes:
        if not data or self._random.random() < 0.08:
            return self._bytes(data)
        if keras_files.is_container(data):
            return keras_files.damaged(data, self._random, self._text)
        if data[4:8] == b"TFL3":
            return self._flatbuffer(data)
        if data.endswith(TABLE_MAGIC):
            return self._table(data)
        if is_minidb(memoryview(data)):
            return self._minidb(data)
        if data.isascii() and not re.search(rb"[\0-\x08]", data):
            return self._text(data)
        if data.startswith(b"ktnc"):
            end = 8 + int.from_bytes(data[4:8], "little")
            head = self._message(data[8:end])
            return b"ktnc" + struct.pack("<I", len(head)) + head + data[end:]
        return self._version_1(data) if data.startswith(b"B\0C\0N\0") else self._message(data)

    def _rounds(self) -> range:
        return range(self._random.choice([1, 1, 1, 1, 2, 2, 3, 5]))

    def _integer(self, old: int = 0) -> int:
        near = [old + 1, old - 1, 2 * old, -old]
        return self._random.choice(self._random.choice([_SMALL, _SMALL, _LARGE, near]))

    def _overwritten(self, data: bytes, at: int, code: str) -> bytes:
        size = struct.calcsize(code)
        number = self._random.choice(_FLOATS) if code in "fd" else self._integer() % 256**size
        return (data[:at] + struct.pack(f"<{code}", number) + data[at + size :])[: len(data)]

    def _bytes(self, data: bytes) -> bytes:
        random = self._random
        at, count = random.randint(0, len(data)), random.choice([1, 1, 2, 4, 30])
        return random.choice(
            [
                data[:at],
                data[:at] + data[at + count :],
                data[:at] + random.randbytes(count) + data[at:],
                data[:at] + random.randbytes(count) + data[at + count :],
                self._overwritten(data, at, random.choice("BIQ")),
            ]
        )

    def _flatbuffer(self, data: bytes) -> bytes:
        places = flatbuffer_places.places(data)
        for _ in self._rounds():
            data = self._overwritten(data, *self._random.choice(places))
        return data

    def _text(self, data: bytes) -> bytes:
        random = self._random
        for _ in self._rounds():
            tokens, lines = list(_TOKEN.finditer(data)), data.splitlines(keepends=True)
            if not tokens or random.random() < 0.15:
                at = random.randrange(len(lines))
                lines[at : at + 1] = [random.choice(lines)] * random.randrange(3)
                data = b"".join(lines) or b" "
                continue
            # Most tokens are the names of fields, which would only make a syntax error.
            values = [each for each in tokens if not each[0][:1].islower()] or tokens
            token = random.choice(random.choice([values, values, values, tokens]))
            if re.match(rb"-?\d", token[0]):
                new = str(random.choice(_FLOATS) if b"." in token[0] else self._integer()).encode()
            elif token[0].strip(b'"') in self._operators:
                new = token[0].replace(token[0].strip(b'"'), random.choice(self._operators))
            else:
                new = random.choice([each[0] for each in tokens if (each[0][0] == 34) == (token[0][0] == 34)])
            data = data[: token.start()] + new + data[token.end() :]
        return data

    def _version_1(self, data: bytes) -> bytes:
        """CNTK's old format has names in UTF-16, with bare numbers between them."""
        random = self._random
        for _ in self._rounds():
            names = list(re.finditer(rb"(?:[ -~]\0)+\0\0", data))
            name = random.choice(names)
            if random.random() < 0.4:
                new = random.choice(
                    [random.choice(names)[0], (random.choice(self._operators) + b"\0").decode().encode("utf-16-le")]
                )
                data = data[: name.start()] + new + data[name.end() :]
            else:
                data = self._overwritten(
                    data, name.end() + random.choice([4, 4, 1]) * random.randrange(24), random.choice("IIQB")
                )
        return data

    def _table(self, data: bytes) -> bytes:
        """The checksums are made right again."""
        random, entries = self._random, {key: bytes(value) for key, value in table_entries(memoryview(data)).items()}
        key = random.choice(list(entries))
        if random.random() < 0.2:
            entries[self._bytes(key)] = entries.pop(key)
        else:
            entries[key] = self._message(entries[key])
        return table(entries, snappy=random.random() < 0.5)

    def _minidb(self, data: bytes) -> bytes:
        records, at = [], 0
        while at < len(data):
            key_size, size = RECORD_HEADER.unpack_from(data, at)
            start = at + RECORD_HEADER.size + key_size
            records.append([data[start - key_size : start], data[start : start + size]])
            at = start + size
        record = self._random.choice(records)
        record[1] = self._message(record[1])
        records = self._random.choices(records, k=len(records)) if self._random.random() < 0.1 else records
        return b"".join(RECORD_HEADER.pack(len(key), len(value)) + key + value for key, value in records)

    def _message(self, data: bytes) -> bytes:
        if not (tree := messages.parse(data)):
            return self._bytes(data)
        # Most other changes get a model refused before any translator sees it.
        only_settings = self._random.random() < 0.6
        for _ in self._rounds():
            # Choosing among paths first keeps a long list from drawing all the attention.
            by_path = defaultdict(list)
            for path, owner, field in messages.places(tree):
                if not only_settings or self._is_setting(path, field):
                    by_path[path].append((owner, field))
            if by_path:
                (path,) = self._random.choices(list(by_path), [len(each) ** 0.5 for each in by_path.values()])
                self._edit(path, *self._random.choice(by_path[path]), tree)
        return messages.serialize(tree)

    def _is_setting(self, path, field: messages.Field) -> bool:
        """A number or an operator's name, deep enough in the file to be a node's own."""
        if isinstance(field.value, list) or len(path) < 2 or path[-1] == _ONNX_ATTRIBUTE_TYPE:
            return False
        if field.kind == messages.VARINT:
            return (field.number, field.value) != _CNTK_VERSION
        return field.kind != messages.BYTES or field.value in self._operators or not messages.is_text(field.value)

    def _edit(self, path, owner: list[messages.Field], field: messages.Field, tree: list[messages.Field]) -> None:
        random = self._random
        at = next(index for index, each in enumerate(owner) if each is field)
        if random.random() < (0.5 if isinstance(field.value, list) else 0.15):
            owner[at : at + 1] = [deepcopy(field) for _ in range(random.choice([0, 0, 2]))]
        elif isinstance(field.value, list):
            whole = messages.parse(random.choice(list(self._donor.files.values())))
            if parts := [each for where, _, each in messages.places(whole or tree) if where == path]:
                owner[at : at + random.randrange(2)] = [deepcopy(random.choice(parts))]
        elif field.kind == messages.VARINT:
            field.value = self._integer(field.value)
        elif field.kind != messages.BYTES:
            field.value = self._overwritten(field.value, 0, "f" if len(field.value) == 4 else "d")
        elif field.value in self._operators:
            field.value = random.choice(self._operators)
        elif messages.is_text(field.value):
            names = [
                x.value for where, _, x in messages.places(tree) if where[:-1] == path[:-1] and type(x.value) is bytes
            ]
            name = random.choice(names)
            field.value = random.choice(
                [name, name, name, name, b"", name + b":%d" % self._integer(), self._bytes(name)]
            )
        else:
            field.value = self._numbers(field.value)

    def _numbers(self, data: bytes) -> bytes:
        """A tensor's raw elements, or a packed list."""
        random = self._random
        if len(data) % 4 or random.random() < 0.2:
            at = random.randrange(len(data))
            return data[:at] + messages.encoded(self._integer()) * random.choice([0, 1, 1, 1, 2]) + data[at + 1 :]
        code = random.choice("If" if len(data) % 8 else "IQQf")
        return self._overwritten(data, random.randrange(0, len(data), struct.calcsize(code)), code)
