"""Coverage-guided fuzzing of one reader, and of the translators behind it, with atheris (the extra `fuzz`).

    python -m fuzz.readers TARGET CORPUS_FOLDER [libFuzzer's flags, such as -max_total_time=300]

The folder is filled with models of our own to start from. libFuzzer stops at the first fault and saves its input.
"""

import struct
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["frontends", "ngcore.ops"]):
    import ngimport
    from frontends import registry as formats
    from frontends.caffe.recognition import is_binary_net, is_text_net
    from frontends.caffe2.recognition import is_minidb
    from frontends.cntk.recognition import Kind, kind_of
    from frontends.keras.recognition import is_zip
    from frontends.tensorflow.checkpoints import table
    from fuzz import attempts, seeds
    from fuzz.mutations import Mutator

    for framework in formats.FRONTENDS:
        __import__(f"frontends.{framework}.reader")

# Which of a model's files each target changes.
TARGETS = {
    "caffemodel": lambda name, data: is_binary_net(memoryview(data)),
    "prototxt": lambda name, data: is_text_net(memoryview(data)),
    "checkpoint-index": lambda name, data: name.endswith(".index"),
    "cntk-1": lambda name, data: kind_of(memoryview(data)) is Kind.VERSION_1_MODEL,
    "cntk-2": lambda name, data: kind_of(memoryview(data)) in (Kind.MODEL, Kind.LARGE_MODEL),
    "keras": lambda name, data: is_zip(memoryview(data)),
    "minidb": lambda name, data: name == "model" and is_minidb(memoryview(data)),
    "onnx": lambda name, data: b"Twice" in data,
    "tensorflow": lambda name, data: name.endswith("saved_model.pb"),
    "tflite": lambda name, data: data[4:8] == b"TFL3",
}
_LARGEST_SEED = 8192


class _AnyChecksum(int):
    """Equal to whatever a file states, since no mutation would get past a real one."""

    def __ne__(self, other: object) -> bool:
        return False


def main() -> None:
    target, corpus, *flags = sys.argv[1:]
    found = [
        (seed, name)
        for seed in seeds.built_in()
        for name, data in seed.files.items()
        if TARGETS[target](name, data) and sum(map(len, seed.files.values())) <= _LARGEST_SEED
    ]
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, (seed, name) in enumerate(found):
        Path(corpus, f"seed-{number}").write_bytes(seed.files[name])
    seed, name = found[0]
    table.checksum = lambda *parts: _AnyChecksum()
    ngimport.set_limits(**attempts.LIMITS)

    def attempt(data: bytes) -> None:
        attempts.attempt(replace(seed, files=seed.files | {name: data}))

    def mutate(data: bytes, most: int, number: int) -> bytes:
        """Half the time by structure, if there is any left."""
        if number % 2:
            try:
                return Mutator(Random(number), seed).file(data)[:most]
            except (ngimport.Error, IndexError, ValueError, struct.error):
                pass
        return atheris.Mutate(data, most)

    atheris.Setup(
        [sys.argv[0], corpus, f"-max_len={_LARGEST_SEED}", "-timeout=60", *flags], attempt, custom_mutator=mutate
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
