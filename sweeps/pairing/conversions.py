"""Plant faults in conversions, and see whether `compare --layers` names them without the help of any inner name.

    python sweeps/pairing/conversions.py CASE...

A case is a folder with a `case.json` that names its `model`, and an `inputs.npz`. Each model is converted to ONNX, and
that file is also passed through onnxruntime's optimiser, which folds and fuses layers. The faithful files must have no
culprit. Then one weight changes by 5%, and the one culprit must be the layer that reads it.
"""

import argparse
import json
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from planting import Tally, changed, optimised, without_names

import ngimport
from frontends import registry
from frontends.common.cut import stored_array
from frontends.common.driver import needed_nodes
from ngimport.comparison.layers.division import named_layers
from ngimport.feeds.array_files import read_arrays


def readers_of_weights(source, outputs):
    """For the weights that one layer alone computes with: their sorted elements, and that layer's name."""
    ports = [source.outputs.get(name) or source.find(name) for name in outputs or source.outputs]
    fed = set(source.inputs.values())
    owners = {node: layer.name for layer in named_layers(source, ports, fed) for node in layer.nodes}
    behind, readers = {}, {}
    for node in needed_nodes(ports, fed):
        operands = [port for port in node.inputs if port]
        stored = {weight for port in operands for weight in behind.get(port.node, ())}
        if all(port.node in behind for port in operands):
            behind[node] = stored | {port for port in source.weights.values() if port.node is node}
        else:
            for weight in stored:
                readers.setdefault(weight, set()).add(owners.get(node))
    alone = {port: names.pop() for port, names in readers.items() if len(names) == 1}
    return [(np.sort(stored_array(source, port), axis=None), name) for port, name in alone.items() if name]


def plantable(model, readers):
    """The initializers that are one of those weights, each with its layer. Zeros cannot change by 5%."""
    uses = Counter(name for node in model.graph.node for name in node.input)
    for position, tensor in enumerate(model.graph.initializer):
        array = np.sort(numpy_helper.to_array(tensor), axis=None)
        if array.dtype.kind == "f" and array.size > 1 and array.any() and uses[tensor.name] == 1:
            names = [name for weight, name in readers if np.array_equal(weight, array)]
            if len(names) == 1:
                yield position, names[0]


def run_case(folder, work, faults, tally):
    case = json.loads((folder / "case.json").read_text())
    path, weights = folder / case["model"], case.get("weights") and folder / case["weights"]
    options = {"weights": weights, "signature": case.get("signature"), "outputs": case.get("outputs")}
    feeds = read_arrays(folder / "inputs.npz")
    source = registry.read(path, weights, case.get("signature"))
    if case.get("by_position"):
        feeds = {name: feeds[str(position)] for position, name in enumerate(source.inputs)}
    ragged = source.packing.takes_ragged_batches and any(isinstance(feed, list) for feed in feeds.values())
    ngimport.convert(path, work / "plain.onnx", feeds, verify=False, ragged=ragged, **options)
    model = without_names(onnx.load(work / "plain.onnx"))
    label = f"{source.framework}/{folder.name}"

    def check(kind, other, expected, other_expected=None):
        onnx.save(other, work / "other.onnx")
        tally.check(kind, label, expected, path, feeds, work / "other.onnx", **options)
        is_whole = not (case.get("inputs") or case.get("outputs"))
        if other_expected is not None and is_whole and not source.packing.takes_ragged_batches:
            back = {"other_weights": weights, "other_signature": case.get("signature")}
            tally.check(f"{kind}, reversed", label, other_expected, work / "other.onnx", feeds, path, **back)

    check("faithful", model, [], [])
    check("faithful, optimised", optimised(model, work), [], [])
    choices = list(plantable(model, readers_of_weights(source, case.get("outputs"))))
    generator = np.random.default_rng(zlib.crc32(label.encode()) + faults)
    for number, choice in enumerate(generator.permutation(len(choices))[:faults]):
        position, layer = choices[choice]
        faulty = onnx.ModelProto.FromString(model.SerializeToString())
        tensor = faulty.graph.initializer[position]
        array = changed(numpy_helper.to_array(tensor), generator, at_random=number % 2)
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        (reader,) = (node for node in faulty.graph.node if tensor.name in node.input)
        is_direct = reader.op_type not in ("Transpose", "Reshape", "Unsqueeze", "Cast", "DequantizeLinear")
        check("5% fault", faulty, [layer], [reader.name] if is_direct else None)
        check("5% fault, optimised", optimised(faulty, work), [layer])
    return source.framework, bool(choices)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--faults", type=int, default=2, help="how many weights to change in each model")
    arguments = parser.parse_args()
    tally, formats = Tally(), Counter()
    for folder in arguments.cases:
        with tempfile.TemporaryDirectory() as work:
            try:
                framework, has_weights = run_case(folder, Path(work), arguments.faults, tally)
            except ngimport.Error as error:
                print(f"{folder.name} is left out: {error.message:.100}")
            else:
                formats[framework, "with faults" if has_weights else "faithful only"] += 1
    print(*(f"{framework}, {kind}: {count}" for (framework, kind), count in sorted(formats.items())), sep="\n")
    sys.exit(tally.close())


if __name__ == "__main__":
    main()
