"""Run a TensorFlow Lite model in its interpreter, and record its inputs and outputs.

    PYTHON tflite_recorder.py MODEL --inputs IN.npz --output OUT.npz [--signature KEY] [--fetch NAME]... [--layers]

--layers also records the inner tensors, for `ngimport compare --layers`. A model with state is called eight times.
It runs on the reference kernels. A model that has Flex or MediaPipe operators cannot, and gets the usual ones.

This file stands alone, on Python 2.7 and 3.6 onward. It needs NumPy, and one of ai-edge-litert, tflite_runtime and
TensorFlow. Only TensorFlow runs Flex operators, and its latest releases do not.
"""

import argparse
import importlib
import json
import re
import struct
import sys

import numpy as np

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

FRAMEWORK_MISSING = 3
UNEVEN_TEXT = "ngimport/text/"
SUCCESSIVE_CALLS = 8
ERRORS = "surrogateescape" if sys.version_info[0] > 2 else "replace"
INTERPRETERS = ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow.lite.python.interpreter")
KERNELS = [("BUILTIN_REF", "reference"), ("BUILTIN_WITHOUT_DEFAULT_DELEGATES", "optimised"), ("AUTO", "XNNPACK")]
DETECTION = "TFLite_Detection_PostProcess"
# Its reference kernel leaves the last channel out of each window, which the kernels that apps run do not.
FAULTY_REFERENCE = "LOCAL_RESPONSE_NORMALIZATION"
HAS_STATE = r"VAR_HANDLE|SVDF|\w*(LSTM|RNN)"
# From TensorFlow Lite's schema: the numbers of fields, and the types STRING, RESOURCE and VARIANT.
SUBGRAPHS, TENSORS, OUTPUTS, OPERATORS, TYPE = 2, 0, 2, 3, 1
OPAQUE_TYPES = (5, 13, 14)


def importable(names):
    # type: (Any) -> Any
    """The modules, each imported only once it is asked for."""
    for name in names:
        try:
            yield importlib.import_module(name)
        except ImportError:
            continue


def rounds_twice(module, data):
    # type: (Any, bytes) -> bool
    """Whether it has integer FULLY_CONNECTED layers from before scales for each channel, which LiteRT rounds once."""
    try:
        interpreter = module.Interpreter(model_content=data)
    except ValueError:
        return False
    layers = [each["inputs"] for each in interpreter._get_ops_details() if each["op_name"] == "FULLY_CONNECTED"]
    counts = [[len(interpreter._interpreter.TensorQuantizationParameters(int(i), 0)[0]) for i in x[:2]] for x in layers]
    return any(inputs for inputs, _ in counts) and all(weights <= 1 for _, weights in counts)


def interpreters_for(data, has_flex):
    # type: (bytes, bool) -> Any
    """LiteRT opens the newest files and starts quickly, so it comes first unless the file needs TensorFlow."""
    first = next(importable(INTERPRETERS), None)
    if first is None:
        sys.stderr.write("cannot import any of %s\n" % ", ".join(INTERPRETERS))
        sys.exit(FRAMEWORK_MISSING)
    return importable(INTERPRETERS[::-1] if has_flex or rounds_twice(first, data) else INTERPRETERS)


def unique(names):
    # type: (list[str]) -> list[str]
    """A tensor that has no name, or an earlier one's, gets its index added."""
    taken, found = set(), []  # type: set[str], list[str]
    for index, name in enumerate(names):
        while not name or name in taken:
            name = "%s#%d" % (name, index)
        taken.add(name)
        found.append(name)
    return found


class FlatBuffer(object):
    """Just enough to list a subgraph's tensors. Tables, fields and vectors are given by their positions."""

    def __init__(self, data):
        # type: (bytearray) -> None
        self.data = data

    def number(self, position, kind="<i"):
        # type: (int, str) -> int
        return int(struct.unpack_from(kind, self.data, position)[0])

    def follow(self, position):
        # type: (int) -> int
        return position + self.number(position, "<I")

    def field(self, table, number):
        # type: (int, int) -> int
        """0 if it is left out."""
        layout, slot = table - self.number(table), 4 + 2 * number
        offset = self.number(layout + slot, "<H") if slot < self.number(layout, "<H") else 0
        return offset and table + offset

    def items(self, table, number):
        # type: (int, int) -> list[int]
        if not self.field(table, number):
            return []
        vector = self.follow(self.field(table, number))
        return [vector + 4 + 4 * index for index in range(self.number(vector))]


def with_all_as_outputs(data, subgraph):
    # type: (bytes, int) -> bytes
    """TensorFlow 2.15 lets ADD, SOFTMAX and others overwrite their operands even if told to preserve all tensors."""
    model = FlatBuffer(bytearray(data))
    graph = model.follow(model.items(model.follow(0), SUBGRAPHS)[subgraph])
    types = [model.field(model.follow(tensor), TYPE) for tensor in model.items(graph, TENSORS)]
    numeric = {index for index, at in enumerate(types) if not at or model.data[at] not in OPAQUE_TYPES}
    written = {
        model.number(at) for each in model.items(graph, OPERATORS) for at in model.items(model.follow(each), OUTPUTS)
    }
    outputs = [model.number(at) for at in model.items(graph, OUTPUTS)]
    if outputs:
        outputs += sorted((written & numeric) - set(outputs))
        # The new list goes at the end of the file, aligned.
        model.data += b"\0" * (-len(model.data) % 4)
        struct.pack_into("<I", model.data, model.field(graph, OUTPUTS), len(model.data) - model.field(graph, OUTPUTS))
        model.data += struct.pack("<%di" % (1 + len(outputs)), len(outputs), *outputs)
    return bytes(model.data)


class Session(object):
    """One subgraph of one interpreter. The public interface reaches only some of its tensors, so this goes below it."""

    def __init__(self, module, data, kernels, signature, keeps_all):
        # type: (Any, bytes, str, str | None, bool) -> None
        package = module.__name__.partition(".")[0]
        version = "%s, %s kernels" % (sys.modules[package].__version__, dict(KERNELS)[kernels])
        self.about = {"framework": "LiteRT" if "litert" in package else "TensorFlow Lite", "version": version}
        # XNNPACK keeps the inner tensors to itself.
        self.keeps_all = keeps_all and kernels != "AUTO"
        options = {
            "experimental_op_resolver_type": module.OpResolverType[kernels],
            "experimental_preserve_all_tensors": self.keeps_all,
        }
        self.interpreter = interpreter = module.Interpreter(model_content=data, **options)
        self.core, signatures = interpreter._interpreter, interpreter._get_full_signature_list()
        if signature is not None and signature not in signatures:
            sys.exit("the model has no signature %r; it has %s" % (signature, sorted(signatures)))
        starts = {key: self.core.GetSubgraphIndexFromSignature(key) for key in signatures}
        self.subgraph = 0 if signature is None else starts[signature]
        indices = range(self.core.NumTensors(self.subgraph))
        self.names = unique([self.core.TensorName(index, self.subgraph) for index in indices])
        self.indices = {}  # type: dict[str, int]
        for key in (key for key in signatures if starts[key] == self.subgraph):
            self.indices.update(signatures[key]["outputs"], **signatures[key]["inputs"])
        self.indices.update((name, index) for index, name in enumerate(self.names))
        self.inputs, self.outputs = (
            {self.names[index]: int(index) for index in side} if signature is None else signatures[signature][key]
            for key, side in (("inputs", self.core.InputIndices()), ("outputs", self.core.OutputIndices()))
        )
        self.operators = [] if self.subgraph else interpreter._get_ops_details()
        # The rows after the last detection are not written, so they get memory of their own, and are cleared first.
        self.detections = [int(i) for each in self.operators if each["op_name"] == DETECTION for i in each["outputs"]]
        if self.keeps_all and "litert" not in package:
            self.interpreter = module.Interpreter(model_content=with_all_as_outputs(data, self.subgraph), **options)
            self.core = self.interpreter._interpreter

    def index_of(self, name, own):
        # type: (str, dict[str, int]) -> int
        if name not in own and name not in self.indices:
            sys.exit("the model has no tensor %r" % name)
        return own[name] if name in own else self.indices[name]

    def run(self, feeds):
        # type: (dict[str, Any]) -> None
        given = {self.index_of(name, self.inputs): array for name, array in feeds.items()}
        if not set(given) <= set(self.inputs.values()):
            sys.exit("the interpreter can be fed only its inputs, which are %s" % sorted(self.inputs))
        for index, array in given.items():
            if tuple(self.core.TensorSize(index, self.subgraph)) != array.shape:
                self.core.ResizeInputTensor(index, np.array(array.shape, np.int32), False, self.subgraph)
        self.core.AllocateTensors(self.subgraph)
        for index in self.detections:
            self.interpreter.tensor(index)()[...] = 0
        for index, array in given.items():
            self.core.SetTensor(index, array, self.subgraph)
        self.core.Invoke(self.subgraph)

    def read(self, index):
        # type: (int) -> Any
        shape = tuple(self.core.TensorSize(index, self.subgraph))
        if 0 in shape:
            return np.zeros(shape, self.core.TensorType(index, self.subgraph))
        array = np.asarray(self.core.GetTensor(index, self.subgraph))
        return array.astype(object) if array.dtype.kind == "S" else array

    def inner_tensors(self):
        # type: () -> dict[str, Any]
        """Those that operators wrote. What passes between Flex operators stays inside their delegate."""
        written = [index for each in self.operators if each["op_name"][:4] != "Flex" for index in each["outputs"]]
        found = {}
        for index in written if self.operators else range(len(self.names)):
            try:
                # Reading a handle or a list would crash.
                if self.core.TensorType(int(index), self.subgraph) is not np.object_:
                    found[self.names[index]] = self.read(int(index))
            except ValueError:
                continue  # it has no contents
        return found


def first_that_runs(path, signature, keeps_all, feeds):
    # type: (str, str | None, bool, dict[str, Any]) -> Session
    """A session after its first call. Only an operator that is missing is a reason to try another."""
    # On Windows the interpreter cannot open a path with letters outside ASCII.
    with open(path, "rb") as file:
        data = file.read()
    has_flex, keeps_all = bool(re.search(b"\0\0Flex[A-Z_]", data)), keeps_all or DETECTION.encode() in data
    failures = []
    for module in interpreters_for(data, has_flex):
        for kernels, _ in KERNELS[1:] if has_flex else KERNELS:
            try:
                session = Session(module, data, kernels, signature, keeps_all)
                if kernels == "BUILTIN_REF" and any(each["op_name"] == FAULTY_REFERENCE for each in session.operators):
                    continue
                session.run(feeds)
            except (RuntimeError, ValueError) as error:
                failures.append(" ".join(str(error).split()))
                if not re.search("Didn't find op|unresolved custom op|builtin_code out of range", failures[-1]):
                    sys.exit(failures[-1])
            else:
                return session
    sys.exit(failures[0])


def record(path, calls, fetched=(), signature=None, layers=False):
    # type: (str, list[dict[str, Any]], Any, str | None, bool) -> dict[str, Any]
    """`calls` holds the first call's inputs, and for each later call those that differ."""
    session = first_that_runs(path, signature, layers, calls[0])
    wanted = {name: session.index_of(name, session.outputs) for name in fetched or session.outputs}
    if not session.keeps_all and not set(wanted.values()) <= set(session.outputs.values()):
        session = first_that_runs(path, signature, True, calls[0])
    recording = {}  # type: dict[str, Any]
    if layers and session.keeps_all:
        recording.update(("tensor/" + name, array) for name, array in session.inner_tensors().items())
    has_state = session.subgraph or any(re.match(HAS_STATE, each["op_name"]) for each in session.operators)
    for number, changes in enumerate(calls if has_state else calls[:1], 1):
        if number > 1:
            session.run(dict(calls[0], **changes))
        suffix = "%d/" % number if number > 1 else "/"
        recording.update(("input" + suffix + name, array) for name, array in changes.items())
        recording.update(("output" + suffix + name, session.read(index)) for name, index in wanted.items())
    about = dict(session.about, format=2)
    recording["recording"] = np.array(json.dumps(about), "U")
    return recording


def each_text(change, array):
    # type: (Any, Any) -> Any
    return np.array([change(text) for text in array.flat], object).reshape(array.shape)


def read_calls(path):
    # type: (str) -> list[dict[str, Any]]
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    for name in [name for name in arrays if name.startswith(UNEVEN_TEXT)]:
        arrays[name[len(UNEVEN_TEXT) :]] = np.array(json.loads(arrays.pop(name).tobytes().decode()), object)
    calls = [{} for _ in range(SUCCESSIVE_CALLS)]  # type: list[dict[str, Any]]
    for key, array in arrays.items():
        if array.dtype.kind in "OSU":
            array = each_text(lambda x: bytes(x) if isinstance(x, bytes) else x.encode("utf-8", ERRORS), array)
        later = re.match(r"(?s)ngimport/input(\d)/(.*)", key)
        calls[int(later.group(1)) - 1 if later else 0][later.group(2) if later else key] = array
    return calls


def entry(name, array):
    # type: (str, Any) -> tuple[str, Any]
    """NumPy's files hold text at one width. Where that would be mostly padding, or drop a NUL, it goes as JSON."""
    if array.dtype != object:
        return name, array
    array = each_text(lambda x: x.decode("utf-8", ERRORS), array)
    lengths = [len(text) for text in array.flat] or [0]
    if max(lengths) * len(lengths) > max(1 << 22, 4 * sum(lengths)) or any(x[-1:] == "\0" for x in array.flat):
        return UNEVEN_TEXT + name, np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8)
    return name, array.astype("U")


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description="Record a TensorFlow Lite model's results in its interpreter.")
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--signature")
    parser.add_argument("--fetch", action="append", default=[])
    parser.add_argument("--layers", action="store_true")
    arguments = parser.parse_args()
    if arguments.weights:
        parser.error("a TensorFlow Lite model has no weights file")
    calls = read_calls(arguments.inputs)
    recording = record(arguments.model, calls, arguments.fetch, arguments.signature, arguments.layers)
    with open(arguments.output, "wb") as file:
        np.savez(file, **dict(entry(*pair) for pair in recording.items()))


if __name__ == "__main__":
    main()
