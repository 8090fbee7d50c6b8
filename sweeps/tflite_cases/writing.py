"""One random TensorFlow Lite model, with the results of the reference kernels."""

import sys
from pathlib import Path

import numpy as np
from drawing import Draw
from tensorflow.lite.python.convert import ConverterError

sys.path.append(str(Path(__file__).parents[2] / "frontends" / "tflite" / "recorder"))
import tflite_recorder

# The recorder exits where the interpreter raises.
REJECTIONS = (SystemExit, ConverterError)
SECONDS = 120
INTERPRETERS = tflite_recorder.INTERPRETERS


def write_case(folder, family, seed, hardship):
    """A family returns its outputs, or a whole model from the converter."""
    draw, path = Draw(seed, hardship), folder / "model.tflite"
    built = family(draw)
    path.write_bytes(built if isinstance(built, bytes) else draw.serialised(built))

    # The two interpreters agree, but that FULLY_CONNECTED rounds otherwise, and TensorFlow's SUM of codes is faulty.
    may_choose = not isinstance(built, bytes) and not any(x.startswith(("FULLY_CONNECTED", "SUM")) for x in draw.notes)
    tflite_recorder.INTERPRETERS = INTERPRETERS[:: -1 if may_choose and draw.chance() else 1]
    draw.notes.append(tflite_recorder.INTERPRETERS[0].partition(".")[0])

    def compute(feeds):
        recording = tflite_recorder.record(str(path), [feeds])
        return dict(tflite_recorder.entry(key[7:], x) for key, x in recording.items() if key.startswith("output/"))

    feeds, results = hardship.run(compute, draw.feeds, SystemExit)
    np.savez(folder / "inputs.npz", **dict(tflite_recorder.entry(*pair) for pair in feeds.items()))
    np.savez(folder / "expected.npz", **results)
    return {"model": path.name, "covers": " ".join([family.__name__, *draw.notes])}
