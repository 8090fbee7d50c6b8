"""Run a saved model in TensorFlow 1 or 2, and record its inputs and outputs.

    PYTHON tensorflow_recorder.py MODEL --inputs IN.npz --output OUT.npz
        [--weights PREFIX] [--signature NAME] [--fetch NAME]... [--layers]

--layers also records the inner tensors, for `ngimport compare --layers`. Without --fetch, a training graph has only
those recorded: all that the inputs give, among which ngimport finds the prediction.
A model that writes to a variable is called eight times in a row.

This file stands alone, on Python 2.7 and 3.6 onward, and needs only NumPy and TensorFlow. Every kind of file
runs in a session, as it would in TensorFlow Serving, because only a session can feed and fetch any tensor.
"""

import argparse
import codecs
import glob
import importlib
import json
import os
import re
import sys

import numpy as np

MYPY = False
if MYPY:
    from collections.abc import Callable, Iterable  # noqa: F401
    from typing import Any  # noqa: F401

FRAMEWORK_MISSING = 3
UNEVEN_TEXT = "ngimport/text/"
SUCCESSIVE_CALLS = 8
WRITES = r"Assign\w*|(Resource)?Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|(Resource)?StridedSliceAssign"
WRITES += r"|LookupTable(Insert|Remove)\w*"
OPTIMISER_STEPS = r"(Resource)?(Sparse)?Apply\w+"
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
PIPELINES = r"IteratorGetNext(Sync)?|QueueDequeue\w*|ReadFile|ReaderRead\w*"
DATA_SOURCES = "Placeholder(V2)?|" + PIPELINES
VARIABLES = "Variable|VariableV2|VarHandleOp"
WEIGHT_COPIES = "Identity|ReadVariableOp"
EVERY_RESULT = (
    r"\w*PartitionedCall|(Stateless)?(If|Case|While)|SplitV?|Unpack|TopK(V2)?|MaxPoolWithArgmax|Unique|DynamicPartition"
)


def require(module):
    # type: (str) -> Any
    try:
        return importlib.import_module(module)
    except ImportError as error:
        sys.stderr.write("cannot import %s: %s\n" % (module, error))
        sys.exit(FRAMEWORK_MISSING)


def parsed(message, data):
    # type: (Any, bytes) -> Any
    """`message`, filled from its binary or text form; left empty if the data is neither."""
    text_format = require("google.protobuf.text_format")
    try:
        message.ParseFromString(data)
    except (require("google.protobuf.message").DecodeError, UnicodeDecodeError):
        try:
            message.Clear()
            text_format.Parse(data.decode("utf-8-sig"), message)
        except (text_format.ParseError, UnicodeDecodeError):
            message.Clear()
    return message


def is_graph(graph_def):
    # type: (Any) -> bool
    return bool(graph_def.node and re.match(r"[\w.>]+$", graph_def.node[0].op))


def read_model(tf, path):
    # type: (Any, str) -> tuple[Any, str | None, bool]
    """The MetaGraph, the prefix that its checkpoint has by default, and whether it is a SavedModel's."""
    if os.path.isdir(path):
        path = os.path.join(path, "saved_model.pb")
        path = path if os.path.exists(path) else path + "txt"
    with open(path, "rb") as file:
        data = file.read()
    graph_def = parsed(tf.GraphDef(), data)
    if is_graph(graph_def):
        return tf.MetaGraphDef(graph_def=graph_def), None, False
    meta_graph = parsed(tf.MetaGraphDef(), data)
    if is_graph(meta_graph.graph_def):
        return meta_graph, os.path.splitext(path)[0], False
    meta_graphs = parsed(require("tensorflow.core.protobuf.saved_model_pb2").SavedModel(), data).meta_graphs
    if not meta_graphs:
        sys.exit("this TensorFlow cannot parse %s as a GraphDef, a MetaGraphDef or a SavedModel" % path)
    served = min(meta_graphs, key=lambda each: ("serve" not in each.meta_info_def.tags, len(each.meta_info_def.tags)))
    return served, os.path.join(os.path.dirname(path), "variables", "variables"), True


def choose_signature(meta_graph, name, is_saved_model):
    # type: (Any, str | None, bool) -> Any
    names = sorted(each for each in meta_graph.signature_def if not each.startswith("__saved_model_"))
    if name is None and not (is_saved_model and names):
        return None
    name = name or (names[0] if len(names) == 1 else "serving_default")
    if name not in names:
        sys.exit("there is no signature %r among %s" % (name, names))
    return meta_graph.signature_def[name]


def dense_infos(infos):
    # type: (Any) -> dict[str, Any]
    """A sparse tensor is KEY/indices, KEY/values and KEY/dense_shape, and any other composite KEY/0, KEY/1, ..."""
    dense = {}
    for key, info in infos.items():
        if info.name:
            dense[key] = info
        elif info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                dense[key + "/" + part] = type(info)(name=getattr(info.coo_sparse, part + "_tensor_name"))
        else:
            dense.update(("%s/%d" % (key, place), part) for place, part in enumerate(info.composite_tensor.components))
    return dense


def callee(node, library):
    # type: (Any, dict[str, Any]) -> Any
    return library.get(node.attr["f"].func.name if node.op in CALLS else node.op)


def writes_before(graph_def, names):
    # type: (Any, Iterable[str]) -> bool
    """Whether these nodes, or any that they wait for or call, write to a variable."""
    library = {function.signature.name: function for function in graph_def.library.function}
    outer = {node.name: node for node in graph_def.node}
    run = reachable(names, lambda name: [each.lstrip("^").split(":")[0] for each in outer[name].input])
    nodes = [outer[name] for name in run]
    for node in nodes:
        called = [node.op] + [f.name for value in node.attr.values() for f in [value.func] + list(value.list.func)]
        for name in set(called) & set(library):
            nodes.extend(library.pop(name).node_def)
    return any(re.match("(%s)$" % WRITES, node.op) for node in nodes)


def enclosing_calls(graph_def, tensors):
    # type: (Any, Iterable[str]) -> set[str]
    """The outermost calls that these tensors lie in."""
    calls = {node.name for node in graph_def.node if node.op in CALLS}
    return {call for call in calls for tensor in tensors if tensor.startswith(call + "/")}


def inline_calls(tf, graph_def, tensors):
    # type: (Any, Any, list[str]) -> None
    """Bring into the graph the body of each call that one of the tensors, named `call/node`, lies in."""
    library = {function.signature.name: function for function in graph_def.library.function}
    waiting = list(graph_def.node)
    while waiting:
        node = waiting.pop()
        function = callee(node, library)
        if function is not None and any(tensor.startswith(node.name + "/") for tensor in tensors):
            waiting.extend(inline_call(tf, graph_def, node, function, library))


def inline_calls_before(tf, graph_def, tensors):
    # type: (Any, Any, list[str]) -> None
    """Bring into the graph the body of each call that the tensors are computed from."""
    library = {function.signature.name: function for function in graph_def.library.function}
    unvisited = {node.name: node for node in graph_def.node}
    waiting = list(tensors)
    while waiting:
        node = unvisited.pop(waiting.pop().lstrip("^").split(":")[0], None)
        if node is not None:
            function = callee(node, library)
            if function is not None:
                unvisited.update((each.name, each) for each in inline_call(tf, graph_def, node, function, library))
            waiting.extend(node.input)


def inline_call(tf, graph_def, call, function, library):
    # type: (Any, Any, Any, Any, dict[str, Any]) -> list[Any]
    """Returns the new nodes. The call itself becomes one that hands on the body's results."""
    operands = [each for each in call.input if not each.startswith("^")]
    arguments = dict(zip([each.name for each in function.signature.input_arg], operands))  # type: dict[str, str]
    body = {node.name: node for node in function.node_def}

    def results_of(op):
        # type: (str) -> list[Any]
        if op in CALLS or op in library:
            return [] if op in CALLS else list(library[op].signature.output_arg)
        definitions = require("tensorflow.python.framework.meta_graph").stripped_op_list_for_graph
        return list(definitions(tf.GraphDef(node=[tf.NodeDef(op=op)])).op[0].output_arg)

    def count(node, result):
        # type: (Any, Any) -> int
        if result.type_list_attr:
            return len(node.attr[result.type_list_attr].list.type) if result.type_list_attr in node.attr else 0
        return (node.attr[result.number_attr].i if result.number_attr in node.attr else 0) if result.number_attr else 1

    def outer_name(reference):
        # type: (str) -> str
        if reference.startswith("^"):
            return "^" + arguments.get(reference[1:], "%s/%s" % (call.name, reference[1:])).split(":")[0]
        if reference in arguments:
            return arguments[reference]
        name, result, index = reference.split(":")
        results = results_of(body[name].op)
        place = [each.name for each in results].index(result) if results else 0
        earlier = sum(count(body[name], each) for each in results[:place])
        return "%s/%s:%d" % (call.name, name, earlier + int(index))

    added = []
    for node in function.node_def:
        added.append(graph_def.node.add())
        added[-1].CopyFrom(node)
        added[-1].name = call.name + "/" + node.name
        added[-1].input[:] = [outer_name(each) for each in node.input] + call.input[len(operands) :]
    results = function.signature.output_arg
    effects = [outer_name("^" + name) for name in function.control_ret.values()]
    call.op, call.input[:] = "IdentityN", [outer_name(function.ret[each.name]) for each in results] + effects
    call.attr.clear()
    if results:
        call.attr["T"].list.type[:] = [each.type for each in results]
    else:
        call.op = "NoOp"
    return added


def cut_pipelines(tf, graph_def, fed):
    # type: (Any, Any, Iterable[str]) -> None
    """A node that reads data and is fed instead must not run, nor hold its feeds to the batch size of training."""
    names = {name.split(":")[0] for name in fed}
    for node in [node for node in graph_def.node if node.name in names and re.match("(%s)$" % PIPELINES, node.op)]:
        listed = [node.attr[key].list.type for key in ("output_types", "component_types") if key in node.attr]
        types = list(listed[0]) if listed else [tf.string.as_datatype_enum] * (1 if node.op == "ReadFile" else 2)
        node.op, node.input[:] = "IdentityN", ["%s/fed_%d" % (node.name, place) for place in range(len(types))]
        node.attr.clear()
        node.attr["T"].list.type[:] = types
        for name, kind in zip(node.input, types):
            graph_def.node.add(name=name, op="Placeholder").attr["dtype"].type = kind
        for other in graph_def.node:
            other.input[:] = [each for each in other.input if each != "^" + node.name]


def import_graph(tf, graph_def):
    # type: (Any, Any) -> Any
    for node in graph_def.node:
        node.device = ""
        # Cached shapes and placements change no result, and TensorFlow 2 refuses many that TensorFlow 1 wrote.
        for name in set(node.attr) & {"_output_shapes", "_class"}:
            del node.attr[name]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def matching(operations, pattern):
    # type: (Iterable[Any], str) -> set[Any]
    return {op for op in operations if re.match("(%s)$" % pattern, op.type)}


def reachable(seeds, neighbours):
    # type: (Iterable[Any], Callable[[Any], Iterable[Any]]) -> set[Any]
    found = set(seeds)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found.update(new)
        waiting.extend(new)
    return found


def predecessors(op):
    # type: (Any) -> list[Any]
    return [tensor.op for tensor in op.inputs] + list(op.control_inputs)


def leftovers(operations, consumers):
    # type: (list[Any], dict[Any, list[Any]]) -> set[Any]
    """Savers, summaries, writes, and what is declared and never used."""
    found = reachable(
        matching(operations, r"Save(V2|Slices)?|Restore(V2|Slice)?|\w*Summary(V2)?"), consumers.__getitem__
    )
    found |= matching((op for op in operations if not consumers[op]), r"Placeholder\w*|" + VARIABLES)
    writes = "Assign(Add|Sub)?|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|StridedSliceAssign|CountUpTo"
    return found | matching(operations, writes) | {op for op in operations if not op.outputs}


def nested(operations):
    # type: (list[Any]) -> set[Any]
    """The operations inside TensorFlow 1's branches and loops. Each is listed after all but its back edges."""
    depths = {}  # type: dict[Any, int]
    for op in operations:
        depths[op] = max([0] + [depths.get(earlier, 0) for earlier in predecessors(op)])
        kind = re.sub("^Ref", "", op.type)
        if matching((tensor.op for tensor in op.inputs), "LoopCond|(Ref)?NextIteration"):
            continue
        depths[op] += (kind in ("Switch", "_SwitchN", "Enter")) - (kind in ("Merge", "Exit"))
    return {op for op in operations if depths[op] > 0}


def containers(operations):
    # type: (list[Any]) -> set[Any]
    """The operations that yield a list or a table, or that pass a tensor array's flow on."""
    flows = matching(operations, r"TensorArray(Write|Scatter|Split|Grad)?V\d|\w*HashTable\w*")
    copies = "Identity|Switch|Merge|Enter|Exit|NextIteration"
    found = reachable(flows, lambda op: matching((each for x in op.outputs for each in x.consumers()), copies))
    return found | {op for op in operations if op.outputs and all(x.dtype.name == "variant" for x in op.outputs)}


def default_outputs(graph, fed):
    # type: (Any, Iterable[str]) -> tuple[list[str], bool]
    """What nothing consumes. Of a training graph, the last tensors that the `fed` give, and that it is one."""
    operations = graph.get_operations()
    consumers = {op: [] for op in operations}  # type: dict[Any, list[Any]]
    for op in operations:
        for earlier in predecessors(op):
            consumers[earlier].append(op)

    def is_end(tensor):
        # type: (Any) -> bool
        if consumers[tensor.op]:
            return not tensor.consumers() and bool(matching([tensor.op], EVERY_RESULT))
        return not (tensor.value_index and matching([tensor.op], r"FusedBatchNorm\w*|\w*CrossEntropyWithLogits|Merge"))

    def readers(op):
        # type: (Any) -> list[Any]
        return [reader for tensor in op.outputs if tensor.name not in fed for reader in tensor.consumers()]

    variables, idle = matching(operations, VARIABLES), leftovers(operations, consumers)
    sources = matching(operations, DATA_SOURCES + "|PlaceholderWithDefault")
    computed = reachable(sources, consumers.__getitem__) - idle
    gradients = {op for op in operations if variables and re.search(r"(^|/)(gradients|gradient_tape)(_\d+)?/", op.name)}
    backward = reachable(gradients | matching(operations, OPTIMISER_STEPS), readers)
    unfed = {op for op in matching(operations, DATA_SOURCES) if any(x.name not in fed for x in op.outputs)}
    blocked = reachable(unfed, readers)
    idle |= nested(operations) | containers(operations)
    ends = [tensor for op in operations if op not in idle for tensor in op.outputs if is_end(tensor)]
    is_training = bool(matching(backward, OPTIMISER_STEPS + "|" + WRITES)) or any(x.op in blocked for x in ends)
    if is_training:
        computed -= backward | blocked | idle
    elif any(tensor.op in computed for tensor in ends):
        return [short_name(tensor) for tensor in ends if tensor.op in computed or not variables], False
    last = [op for op in operations if op in computed and op not in idle and computed.isdisjoint(consumers[op])]
    return [short_name(tensor) for tensor in [op.outputs[0] for op in last] or ends], is_training


def short_name(tensor):
    # type: (Any) -> str
    name = tensor.name  # type: str
    return re.sub(":0$", "", name)


def restore_in_its_folder(tf, session, meta_graph, prefix):
    # type: (Any, Any, Any, str) -> None
    """TensorFlow reads the whole prefix as a pattern, and would not find a folder such as "model [1]"."""
    here, (folder, name) = os.getcwd(), os.path.split(os.path.abspath(prefix))
    os.chdir(folder)
    try:
        # The shards of a checkpoint in the oldest format go by a pattern.
        shards = name + "-?????-of-?????"
        restore(tf, session, meta_graph, os.path.join(os.curdir, shards if glob.glob(shards) else name))
    finally:
        os.chdir(here)


def restore(tf, session, meta_graph, prefix):
    # type: (Any, Any, Any, str) -> None
    saver, operations = meta_graph.saver_def, session.graph.get_operations()
    if saver.restore_op_name:
        session.run(saver.restore_op_name, {saver.filename_tensor_name: prefix})
        return
    # A bare graph: each variable by its name, then whatever its own saver says instead.
    checkpoint = tf.train.NewCheckpointReader(prefix)
    for op in matching(operations, VARIABLES):
        if checkpoint.has_tensor(op.name):
            assign = tf.raw_ops.AssignVariableOp if op.type == "VarHandleOp" else tf.assign
            operand = "resource" if op.type == "VarHandleOp" else "ref"
            session.run(assign(value=checkpoint.get_tensor(op.name), **{operand: op.outputs[0]}))
    if any(op.name == "save/restore_all" for op in operations):
        session.run("save/restore_all", {"save/Const:0": prefix})


def restore_originals(tf, session):
    # type: (Any, Any) -> None
    """`tf.saved_model.save` restores copies of Keras 3's variables, while its signatures read the originals."""
    for op in matching(session.graph.get_operations(), "AssignVariableOp"):
        copy, start = op.inputs
        if start.op.type == "ReadVariableOp" and copy.op.type == "VarHandleOp":
            original, is_set = start.op.inputs[0], tf.raw_ops.VarIsInitializedOp
            if session.run([is_set(resource=copy), is_set(resource=original)]) == [True, False]:
                session.run(tf.raw_ops.AssignVariableOp(resource=original, value=readable(tf, copy)))


def initialise(session, meta_graph, folder):
    # type: (Any, Any, str) -> None
    """Run the model's set-up, which is told where its assets are, or else fill its tables."""
    signatures, collections = meta_graph.signature_def, meta_graph.collection_def
    names = [info.name for info in signatures["__saved_model_init_op"].outputs.values()]
    names += [name for key in ("saved_model_main_op", "legacy_init_op") for name in collections[key].node_list.value]
    fillers = matching(session.graph.get_operations(), r"InitializeTable\w*|LookupTableImport\w*")
    names = names[:1] or [op.name for op in fillers if op.inputs[0].op.type.startswith("HashTable")]
    session.run(names, require("tensorflow.python.saved_model.loader_impl").get_asset_tensors(folder, meta_graph))


def tensor_name(name, infos):
    # type: (str, Any) -> str
    name = infos[name].name if name in infos else name
    return name if ":" in name else name + ":0"


def readable(tf, tensor):
    # type: (Any, Any) -> Any
    """A variable's handle stands for its value."""
    if tensor.dtype != tf.resource:
        return tensor
    (variable,) = matching(reachable([tensor.op], lambda op: [each.op for each in op.inputs[:1]]), "VarHandleOp")
    return tf.raw_ops.ReadVariableOp(resource=tensor, dtype=variable.get_attr("dtype"))


def inner_tensors(fetches, feeds):
    # type: (list[Any], dict[str, Any]) -> list[Any]
    """What is computed on the way from the feeds to the fetches, as far as each is one array in a run."""
    graph = fetches[0].graph
    operations = graph.get_operations()
    run = reachable(
        [tensor.op for tensor in fetches if tensor.name not in feeds],
        lambda op: [tensor.op for tensor in op.inputs if tensor.name not in feeds] + list(op.control_inputs),
    )
    used = set(fetches).union(*(op.inputs for op in run))
    # These leave their gates uninitialised after the longest sequence's end.
    used -= {gate for op in matching(run, "BlockLSTM(V2)?") for gate in op.outputs[:1] + op.outputs[2:6]}
    # The model's file holds its weights, which need no second copy unless the run changes them.
    copies = "Identity" if matching(run, r"Assign\w*|Resource(Scatter|StridedSliceAssign)\w*") else WEIGHT_COPIES
    stored = matching(run, "Const|" + VARIABLES)
    weights = reachable(stored, lambda op: matching((each for x in op.outputs for each in x.consumers()), copies))
    skipped = weights | nested(operations)
    tensors = [tensor for op in operations if op not in skipped and graph.is_fetchable(op) for tensor in op.outputs]
    # A reference would show a later write.
    arrays = [tensor for tensor in tensors if not re.search("resource|variant|_ref", tensor.dtype.name)]
    return [tensor for tensor in arrays if tensor in used and tensor.name not in feeds]


def obtainable(tf, run, tensors):
    # type: (Any, Callable[[list[Any]], Any], list[Any]) -> list[Any]
    """Those of the tensors that `run` does not refuse, found by halving."""
    try:
        run(tensors)
        return tensors
    except (tf.errors.OpError, ValueError):
        half = len(tensors) // 2
        return obtainable(tf, run, tensors[:half]) + obtainable(tf, run, tensors[half:]) if half else []


def storable(result):
    # type: (Any) -> Any
    """NumPy's files have no name for TensorFlow's quantised integers, nor for bfloat16."""
    array = np.asarray(result)
    if array.dtype.names:
        return array.view(array.dtype[0])
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    return each_text(to_text, np.asarray(result, object)) if array.dtype.kind in "OS" else array


def each_text(function, array):
    # type: (Callable[[Any], Any], Any) -> Any
    return np.array([function(each) for each in array.ravel().tolist()], object).reshape(array.shape)


def escaped(error):
    # type: (Any) -> tuple[str, int]
    """Python 3's "surrogateescape", which Python 2 lacks."""
    units = "".join("\\udc%02x" % byte for byte in bytearray(error.object[error.start : error.end]))
    return json.loads('"%s"' % units), error.end


def to_text(data):
    # type: (bytes) -> str
    codecs.register_error("escaped", escaped)
    return data.decode("utf-8", "escaped")


def to_bytes(text):
    # type: (Any) -> Any
    if isinstance(text, bytes):
        return text
    parts = re.split(json.loads('"([\\udc00-\\udcff])"'), text)
    return b"".join(bytes(bytearray([ord(x) & 255])) if odd % 2 else x.encode("utf-8") for odd, x in enumerate(parts))


def by_key(tensors, results):
    # type: (list[Any], list[Any]) -> dict[str, Any]
    return {"tensor/" + short_name(tensor): storable(result) for tensor, result in zip(tensors, results)}


def record(arguments, inputs, later):
    # type: (Any, dict[str, Any], list[dict[str, Any]]) -> dict[str, Any]
    tensorflow = require("tensorflow")
    tf = tensorflow.compat.v1
    meta_graph, prefix, is_saved_model = read_model(tf, arguments.model)
    signature = choose_signature(meta_graph, arguments.signature, is_saved_model)
    input_infos, output_infos = map(dense_infos, (signature.inputs, signature.outputs)) if signature else ({}, {})
    feeds = {tensor_name(name, input_infos): array for name, array in inputs.items()}
    for name, default in getattr(signature, "defaults", {}).items():
        feeds.setdefault(tensor_name(name, input_infos), tf.make_ndarray(default))
    # An input may be fetched too, but where an output has the same name it is the output that is meant.
    infos = dict(input_infos, **dict(output_infos))
    names, is_training = arguments.fetch or sorted(output_infos), False
    if not names:
        names, is_training = default_outputs(import_graph(tf, meta_graph.graph_def), feeds)
    fetched = [tensor_name(name, infos) for name in names]
    # A call runs whole, so a tensor inside one comes with all of its writes.
    around = enclosing_calls(meta_graph.graph_def, fetched) - enclosing_calls(meta_graph.graph_def, feeds)
    targets = [call for call in sorted(around) if writes_before(meta_graph.graph_def, [call])]
    inline_calls(tf, meta_graph.graph_def, list(feeds) + fetched)
    cut_pipelines(tf, meta_graph.graph_def, feeds)
    known = {node.name for node in meta_graph.graph_def.node}
    has_state = writes_before(meta_graph.graph_def, known & set(targets + [name.split(":")[0] for name in fetched]))
    if arguments.layers:
        inline_calls_before(tf, meta_graph.graph_def, fetched)
    if arguments.weights:
        prefix = re.sub(r"(\.index|\.meta|(\.data)?-\d{5}-of-\d{5})$", "", arguments.weights)

    # The recording is to show what the file means, and the optimiser drops tensors that may be asked for.
    as_written = tf.ConfigProto()
    as_written.graph_options.rewrite_options.disable_meta_optimizer = True
    folder = arguments.model if os.path.isdir(arguments.model) else os.path.dirname(arguments.model)

    def changed(changes):
        # type: (dict[str, Any]) -> dict[str, Any]
        return dict(list(feeds.items()) + [(tensor_name(name, input_infos), x) for name, x in changes.items()])

    def run(tensors, again=()):
        # type: (list[Any], Iterable[tuple[list[Any], dict[str, Any]]]) -> list[list[Any]]
        """The results of successive calls, in a session of their own, which sees nothing that another wrote."""
        with tf.Session(config=as_written) as session:
            if prefix and matching(session.graph.get_operations(), VARIABLES + r"|Mutable\w+"):
                restore_in_its_folder(tf, session, meta_graph, prefix)
            if meta_graph.HasField("object_graph_def"):
                restore_originals(tf, session)
            initialise(session, meta_graph, folder)
            results = (session.run([each, targets], fed)[0] for each, fed in [(tensors, feeds)] + list(again))
            # A result may share its memory with a variable.
            return [[np.array(x, object if isinstance(x, bytes) else None) for x in each] for each in results]

    with import_graph(tf, meta_graph.graph_def).as_default() as graph:
        fetches = [readable(tf, graph.get_tensor_by_name(name)) for name in fetched]
        inner = inner_tensors(fetches, feeds) if arguments.layers else []
        if is_training:
            # ngimport picks the prediction out of these.
            names, fetches, inner = [], [], inner_tensors(fetches, feeds)
        again = [(fetches, changed(changes)) for changes in later if has_state]
        try:
            calls = run(fetches + inner, again)
        except (tf.errors.OpError, ValueError):
            # If the model itself cannot run, that is the error to show.
            run(fetches)
            inner = obtainable(tf, run, inner)
            calls = run(fetches + inner, again)

    recording = {}  # type: dict[str, Any]
    for number, (given, results) in enumerate(zip([inputs] + later, calls), 1):
        suffix = "%d/" % number if number > 1 else "/"
        recording.update(("input" + suffix + name, array) for name, array in given.items())
        recording.update(("output" + suffix + name, storable(result)) for name, result in zip(names, results))
    recording.update(by_key(inner, calls[0][len(names) :]))
    about = {"format": 2, "framework": "TensorFlow", "version": tensorflow.__version__}
    recording["recording"] = np.array(json.dumps(about), "U")
    return recording


def read_inputs(path):
    # type: (str) -> dict[str, Any]
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    for name in [name for name in arrays if name.startswith(UNEVEN_TEXT)]:
        arrays[name[len(UNEVEN_TEXT) :]] = np.array(json.loads(arrays.pop(name).tobytes().decode()), object)
    return {name: each_text(to_bytes, x) if x.dtype.kind in "OSU" else x for name, x in arrays.items()}


def by_call(given):
    # type: (dict[str, Any]) -> list[dict[str, Any]]
    """The first call's inputs, and for each later call those that differ."""
    calls = [{} for _ in range(SUCCESSIVE_CALLS)]  # type: list[dict[str, Any]]
    for key, array in given.items():
        later = re.match(r"(?s)ngimport/input(\d)/(.*)", key)
        calls[int(later.group(1)) - 1 if later else 0][later.group(2) if later else key] = array
    return calls


def entry(name, array):
    # type: (str, Any) -> tuple[str, Any]
    """NumPy's files hold text at one width. Where that would be mostly padding, or drop a NUL, it goes as JSON."""
    if array.dtype != object:
        return name, array
    array = each_text(lambda x: to_text(x) if isinstance(x, bytes) else x, array)
    lengths = [len(text) for text in array.flat] or [0]
    if max(lengths) * len(lengths) > max(1 << 22, 4 * sum(lengths)) or any(x[-1:] == "\0" for x in array.flat):
        return UNEVEN_TEXT + name, np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8)
    return name, array.astype("U")


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description="Record a model's results in TensorFlow.")
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--signature")
    parser.add_argument("--fetch", action="append", default=[])
    parser.add_argument("--layers", action="store_true")
    # Python 2's arguments are bytes, and the names in a model are text.
    arguments = parser.parse_args([word.decode("utf-8") if isinstance(word, bytes) else word for word in sys.argv[1:]])
    # TensorFlow 2 picks its CPU kernels by the processor's make, and only oneDNN's take channels-first data.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    calls = by_call(read_inputs(arguments.inputs))
    recording = record(arguments, calls[0], calls[1:])
    with open(arguments.output, "wb") as file:
        np.savez(file, **dict(entry(*pair) for pair in recording.items()))


if __name__ == "__main__":
    main()
