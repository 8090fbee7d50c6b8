"""Hold other tools' work to `compare --layers`: tf2onnx, TensorFlow Lite's converter and onnxruntime's quantiser.

    python sweeps/pairing/ports.py CASE...

A case is a folder that `make_ports.py` wrote, or one with a `model.onnx` and an `inputs.npz` to be quantised here.
The quantiser calibrates on other inputs than those that are compared, drawn from the same distribution.
"""

import json
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from planting import Tally, without_names

# isort: split
from onnxruntime import quantization

import ngimport
from ngimport.feeds.array_files import read_arrays

CALIBRATION_BATCHES = 16
FAULTS = 2


def ported(folder, feeds, tally):
    ports, source = json.loads((folder / "ports.json").read_text()), folder / "model.h5"
    for kind in ("faithful", "calibrated"):
        for name in ports[kind]:
            tally.check(f"{kind}, {Path(name).suffix}", f"{folder.name}/{name}", [], source, feeds, folder / name)
    across = folder / "tf2onnx.onnx", None, folder / "float.tflite"
    tally.check("faithful, one port against the other", folder.name, [], *across)
    for name, layer in ports["faults"].items():
        tally.check(f"5% fault, {Path(name).suffix}", f"{folder.name}/{name}", [layer], source, feeds, folder / name)
    makers = {layer.partner: layer.name for layer in compared(source, feeds, folder / "int8.tflite", ports["clipped"])}
    for name, tensor in ports["clipped"].items():
        if tensor in makers:
            tally.check("clipped, .tflite", f"{folder.name}/{name}", [makers[tensor]], source, feeds, folder / name)


def compared(source, feeds, twin, is_needed):
    """The sound twin says which of the source's layers ends each fused one."""
    return ngimport.compare(source, feeds, twin, layers=True).layers if is_needed else []


class Batches(quantization.CalibrationDataReader):
    def __init__(self, feeds, generator):
        def drawn(x):
            return generator.normal(x.mean(), x.std(), x.shape).astype(x.dtype) if x.dtype.kind == "f" else x

        self.batches = ({name: drawn(x) for name, x in feeds.items()} for _ in range(CALIBRATION_BATCHES))

    def get_next(self):
        return next(self.batches, None)


def quantized(path, feeds, work, tally):
    model, generator = onnx.load(path), np.random.default_rng(0)
    for number, node in enumerate(model.graph.node):
        node.name = node.name or f"node{number}"
    source, other, label = work / "source.onnx", work / "other.onnx", path.parent.name
    onnx.save(model, source)

    def check(kind, expected, port, given=feeds):
        onnx.save(without_names(onnx.ModelProto.FromString(port.SerializeToString())), other)
        tally.check(kind, label, expected, source, given, other)

    quantization.quantize_dynamic(source, other, weight_type=quantization.QuantType.QUInt8)
    check("calibrated, onnxruntime dynamic", [], onnx.load(other))
    fresh = Batches(feeds, generator).get_next()
    for form in (quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator):
        types = {"activation_type": quantization.QuantType.QUInt8} if form.name == "QOperator" else {}
        quantization.quantize_static(source, other, Batches(feeds, generator), form, **types)
        twin = onnx.load(other)
        check(f"calibrated, onnxruntime {form.name}", [], twin, fresh)
        if form.name == "QDQ":
            tally.check("calibrated, onnxruntime QDQ, reversed", label, [], other, fresh, source)
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in twin.graph.initializer}
        results = {x: node for node in model.graph.node for x in node.output}
        made = {x for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul") for x in node.output}
        made |= {x for x, node in results.items() if node.op_type in ("Relu", "Clip") and node.input[0] in made}
        tensors = sorted(x for x in made if f"{x}_scale" in stored)
        for tensor in generator.permutation(tensors)[:FAULTS]:
            narrow = {"scale": np.array(stored[f"{tensor}_scale"] / 4), "zero_point": stored[f"{tensor}_zero_point"]}
            overrides = {"TensorQuantOverrides": {str(tensor): [narrow]}}
            batches = Batches(feeds, generator)
            quantization.quantize_static(source, other, batches, form, extra_options=overrides, **types)
            # The quantiser may fuse a product with its activation, whose result is then the one that is clipped.
            fused = (x for x in model.graph.node if tensor in x.input and x.op_type in ("Relu", "Clip"))
            check(f"clipped, onnxruntime {form.name}", [next(fused, results[tensor]).name], onnx.load(other), fresh)


def main():
    logging.disable(logging.WARNING)
    tally = Tally()
    for folder in map(Path, sys.argv[1:]):
        feeds = read_arrays(folder / "inputs.npz")
        with tempfile.TemporaryDirectory() as work:
            if (folder / "ports.json").exists():
                ported(folder, feeds, tally)
            else:
                quantized(folder / "model.onnx", feeds, Path(work), tally)
    sys.exit(tally.close())


if __name__ == "__main__":
    main()
