"""Run an ONNX model in onnxruntime, and record its inputs and outputs.

    PYTHON onnx_recorder.py MODEL --inputs IN.npz --output OUT.npz [--fetch NAME]... [--layers] [--optimise]

--layers also records the inner tensors, for `ngimport compare --layers`. --optimise leaves onnxruntime's graph
optimisations on.

This file stands alone, on Python 2.7 and 3.6 onward. It needs NumPy and onnxruntime, and also the onnx
package where the model must be rewritten: to read or feed inner tensors, or because it is stored as text.
"""

import argparse
import importlib
import json
import os
import re
import sys

import numpy as np

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

FRAMEWORK_MISSING = 3
OLDEST_OPSET = 7
UNEVEN_TEXT = "ngimport/text/"
# onnxruntime has no NumPy form for bfloat16 or the types of fewer bits.
RECORDABLE = r"seq\(map|(optional\()?(seq\()?tensor\((float|float16|double|u?int(8|16|32|64)|bool|string)\)"
TEXT_FORMS = {
    "textproto": r"(\s|#[^\n]*\n)*ir_version\s*:",
    "json": r'\s*\{\s*"ir(_v|V)ersion"\s*:',
    "onnxtxt": r"(\s|#[^\n]*\n)*<[^>]*\bir_version\s*:",
}


def require(package):
    # type: (str) -> Any
    try:
        return importlib.import_module(package)
    except ImportError as error:
        sys.stderr.write("cannot import %s: %s\n" % (package, error))
        sys.exit(FRAMEWORK_MISSING)


def open_session(path, optimise, rewritten=None):
    # type: (str, bool, Any) -> Any
    runtime = require("onnxruntime")
    runtime.disable_telemetry_events()  # for Windows' own tracing, which the variable does not reach
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    if not optimise:
        # The recording is to show what the file means, and fused kernels can differ from that.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if rewritten is not None:
        folder = os.path.dirname(os.path.abspath(path))
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    model = path if rewritten is None else rewritten.SerializeToString()
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def session_as_stored(path, optimise, feeds, fetched):
    # type: (str, bool, dict[str, Any], list[str]) -> Any
    """A session on the file as it is, or None if that cannot take these feeds and give these tensors."""
    try:
        session = open_session(path, optimise)
    except Exception:
        # The part that is asked for may still load. If it does not, its own error is the one to show.
        return None
    required = {each.name for each in session.get_inputs() if not each.type.startswith("optional")}
    accepted = {each.name for each in session.get_inputs() + session.get_overridable_initializers()}
    outputs = {each.name for each in session.get_outputs()}
    return session if required <= set(feeds) <= accepted and set(fetched) <= outputs else None


def load_model(path):
    # type: (str) -> Any
    onnx = require("onnx")
    with open(path, "rb") as file:
        data = file.read()
    head = data[:4096].decode("utf-8-sig", "replace")
    for form, pattern in TEXT_FORMS.items():
        if re.match(pattern, head):
            return onnx.load_model_from_string(data.decode("utf-8-sig"), format=form)
    return onnx.ModelProto.FromString(data)


def raised_opset(model):
    # type: (Any) -> Any
    """onnxruntime lacks many kernels of the early opsets. None for a later one, or if onnx cannot convert it."""
    if not any(each.domain in ("", "ai.onnx") and each.version < OLDEST_OPSET for each in model.opset_import):
        return None
    try:
        return require("onnx.version_converter").convert_version(model, OLDEST_OPSET)
    except Exception:
        return None


def names_read(node):
    # type: (Any) -> set[str]
    """Its inputs, and whatever its subgraphs may take from the graph around them."""
    names = set(node.input)
    for attribute in node.attribute:
        names.update(output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            names.update(names_read(inner))
    return names - {""}


def keep(items, wanted):
    # type: (Any, Any) -> None
    for index in reversed(range(len(items))):
        if not wanted(items[index]):
            del items[index]


def type_of(feed):
    # type: (Any) -> Any
    helper = require("onnx").helper
    if isinstance(feed, list):
        element = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(feed[0].dtype), None)
        return helper.make_sequence_type_proto(element)
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(feed.dtype), feed.shape)


def cut(model, feeds, fetched):
    # type: (Any, dict[str, Any], list[str]) -> Any
    """Leave only the part of the model between the feeds and the fetched tensors."""
    helper, graph = require("onnx").helper, model.graph
    fetched = fetched or [output.name for output in graph.output]
    producers = {name: node for node in graph.node for name in node.output}
    needed, waiting = set(), list(fetched)
    while waiting:
        name = waiting.pop()
        if name not in needed and name not in feeds and name in producers:
            waiting.extend(names_read(producers[name]))
        needed.add(name)
    computed = needed - set(feeds)
    # A feed does not show whether its input is optional, or a map.
    optional = {info.name for info in graph.input if info.type.WhichOneof("value") in ("optional_type", "map_type")}
    keep(graph.node, lambda node: computed.intersection(node.output))
    keep(graph.initializer, lambda tensor: tensor.name in computed)
    keep(graph.sparse_initializer, lambda tensor: tensor.values.name in computed)
    keep(graph.input, lambda info: info.name in computed or (info.name in needed and info.name in optional))
    for node in graph.node:
        # A node that is still needed for one output must not also write another that is fed.
        node.output[:] = [name + ":replaced" if name in feeds else name for name in node.output]
    for name in sorted(needed - computed - optional):
        graph.input.append(helper.make_value_info(name, type_of(feeds[name])))
    del graph.value_info[:]
    del graph.output[:]
    for name in sorted(set(fetched), key=fetched.index):
        graph.output.add(name=name)
    return model


def expose_inner_tensors(model):
    # type: (Any) -> list[str]
    """Make an output of each computed tensor that is used, and return their names."""
    graph = model.graph
    outputs = {output.name for output in graph.output}
    used = outputs.union(*(names_read(node) for node in graph.node))
    names = [name for node in graph.node if node.op_type != "Constant" for name in node.output if name in used]
    for name in names:
        if name not in outputs:
            graph.output.add(name=name)
    return names


def feeds_from(inputs, names):
    # type: (dict[str, Any], list[str]) -> dict[str, Any]
    """NAME[0], NAME[1], ... are the elements of one sequence, unless those are the model's own `names`."""
    feeds = {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in inputs.items()}
    for name in [key[:-3] for key in inputs if key.endswith("[0]") and key[:-3] not in inputs and key not in names]:
        feeds[name] = []
        while "%s[%d]" % (name, len(feeds[name])) in feeds:
            feeds[name].append(feeds.pop("%s[%d]" % (name, len(feeds[name]))))
    return feeds


def as_map(model, name, row):
    # type: (Any, str, Any) -> dict[Any, Any]
    """A map is given as a row of its values: one for each word of its reader's vocabulary, or else for 0, 1, ..."""
    attributes = [each for node in model.graph.node if name in node.input for each in node.attribute]
    lists = [each for each in attributes if each.name.endswith("_vocabulary")]
    keys = [key.decode("utf-8") for key in lists[0].strings] or lists[0].ints if lists else range(row.size)
    return dict(zip(keys, row.ravel().tolist()))


def arrays_of(name, result):
    # type: (str, Any) -> list[tuple[str, Any]]
    """A sequence is stored element by element, and an absent optional value not at all.

    Maps are the rows of one matrix, with their values in the order of their keys.
    """
    if isinstance(result, list) and result and isinstance(result[0], dict):
        return [(name, np.array([[row[key] for key in sorted(row)] for row in result], np.float32))]
    if isinstance(result, list):
        return [pair for index, item in enumerate(result) for pair in arrays_of("%s[%d]" % (name, index), item)]
    if result is None:
        return []
    if not isinstance(result, np.ndarray):
        sys.exit("%r is a %s, which cannot be recorded" % (name, type(result).__name__))
    return [(name, result)]


def session_on_part(path, optimise, model, feeds, fetched, layers):
    # type: (str, bool, Any, dict[str, Any], list[str], bool) -> tuple[Any, list[str], list[str]]
    """Also the names of its outputs, and of the inner tensors that it gives besides."""
    model = cut(model, feeds, fetched)
    outputs = [output.name for output in model.graph.output]
    inner = expose_inner_tensors(model) if layers else []
    return open_session(path, optimise, model), outputs, inner


def record(path, inputs, fetched, layers, optimise=False):
    # type: (str, dict[str, Any], list[str], bool, bool) -> dict[str, Any]
    about = {"format": 2, "framework": "onnxruntime", "version": require("onnxruntime").__version__}
    feeds = feeds_from(inputs, [])
    session = None if layers else session_as_stored(path, optimise, feeds, fetched)
    inner = []  # type: list[str]
    if session is None:
        model = load_model(path)
        feeds = feeds_from(inputs, [each.name for each in model.graph.input])
        try:
            session, fetched, inner = session_on_part(path, optimise, model, feeds, fetched, layers)
        except Exception:
            model = raised_opset(load_model(path))
            if model is None:
                raise
            session, fetched, inner = session_on_part(path, optimise, model, feeds, fetched, layers)
            about["version"] = "%s, on the model converted to opset %d" % (about["version"], OLDEST_OPSET)
        feeds = {each.name: feeds[each.name] for each in session.get_inputs() if each.name in feeds}
    for each in session.get_inputs():
        if each.type.startswith("map") and each.name in feeds:
            feeds[each.name] = as_map(load_model(path), each.name, feeds[each.name])
    names = fetched or [output.name for output in session.get_outputs()]
    recordable = {output.name for output in session.get_outputs() if re.match(RECORDABLE, output.type)}
    inner = [name for name in inner if name in recordable]
    wanted = sorted(set(names + inner))
    results = dict(zip(wanted, session.run(wanted, feeds)))
    recording = {"input/" + name: array for name, array in inputs.items()}
    for prefix, group in (("output/", names), ("tensor/", inner)):
        for name in group:
            recording.update(arrays_of(prefix + name, results[name]))
    recording["recording"] = np.array(json.dumps(about), "U")
    return recording


def read_inputs(path):
    # type: (str) -> dict[str, Any]
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    for name in [name for name in arrays if name.startswith(UNEVEN_TEXT)]:
        arrays[name[len(UNEVEN_TEXT) :]] = np.array(json.loads(arrays.pop(name).tobytes().decode()), object)
    return arrays


def entry(name, array):
    # type: (str, Any) -> tuple[str, Any]
    """NumPy's files hold text at one width. Where that would be mostly padding, or drop a NUL, it goes as JSON."""
    if array.dtype != object:
        return name, array
    lengths = [len(text) for text in array.flat] or [0]
    if max(lengths) * len(lengths) > max(1 << 22, 4 * sum(lengths)) or any(x[-1:] == "\0" for x in array.flat):
        return UNEVEN_TEXT + name, np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8)
    return name, array.astype("U")


def main():
    # type: () -> None
    # onnxruntime reports on its use over the network, unless this is set when it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    parser = argparse.ArgumentParser(description="Record an ONNX model's results in onnxruntime.")
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--signature")
    parser.add_argument("--fetch", action="append", default=[])
    parser.add_argument("--layers", action="store_true")
    parser.add_argument("--optimise", action="store_true")
    arguments = parser.parse_args()
    if arguments.weights or arguments.signature:
        parser.error("an ONNX model has neither a weights file nor signatures")
    inputs = read_inputs(arguments.inputs)
    recording = record(arguments.model, inputs, arguments.fetch, arguments.layers, arguments.optimise)
    with open(arguments.output, "wb") as file:
        np.savez(file, **dict(entry(*pair) for pair in recording.items()))


if __name__ == "__main__":
    main()
