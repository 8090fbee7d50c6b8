"""Run a model in Caffe2 and record its inputs and outputs.

    PYTHON caffe2_recorder.py MODEL --inputs IN.npz --output OUT.npz [--weights INIT_NET] [--fetch BLOB]... [--layers]

With --layers it also records every write to a blob: the first as BLOB#1, the second as BLOB#2, and so on.
A net that keeps a blob from one run to the next is run eight times in a row.
This file stands alone: it needs only NumPy and Caffe2, under Python 2.7 or 3.6 onward.
Everything runs on the CPU, wherever the net was saved.
"""

import argparse
import collections
import io
import itertools
import json
import os
import pickle
import re
import shutil
import struct
import sys
import tempfile
import zipfile

import numpy as np

try:
    from caffe2.proto import caffe2_pb2, metanet_pb2
    from caffe2.python import core, workspace
    from google.protobuf import text_format
except ImportError as error:
    sys.stderr.write("cannot import Caffe2: {}\n".format(error))
    sys.exit(3)

MYPY = False
if MYPY:
    from typing import Any, Iterable, Iterator  # noqa: F401

ARRAY_PARTS = {
    "numpy." + name for name in ("core.multiarray._reconstruct", "core.numeric._frombuffer", "ndarray", "dtype")
}
ARRAY_PARTS |= {"_codecs.encode", "collections.OrderedDict"}
META_NET_DEF = "!!META_NET_DEF"
UNEVEN_TEXT = "ngimport/text/"
SUCCESSIVE_CALLS = 8
TRAINING = (
    r"(?!(Stop|Scale|Negate|Zero)Gradient$)\w*Gradient"
    r"|\w*(SGD|Sgd|Ada(m|grad|delta)|Ftrl|RmsProp|Wngrad|YellowFin|Lars|LearningRate)"
)
DEVICE_COPIES = ("CopyCPUToGPU", "CopyGPUToCPU")
# The outputs that hold no tensor: a mask that stays empty at test time, and workspaces.
HOLLOW_OUTPUTS = {
    "Dropout": slice(1, None),
    "CreateScope": slice(None),
    "Do": slice(-1, None),
    "RecurrentNetwork": slice(-1, None),
}

# An operator, and the key under which each of the blobs that it writes is recorded.
Step = collections.namedtuple("Step", "op keys")


def subnets(op):
    # type: (Any) -> dict[str, Any]
    """The nets that share their blobs with the operator's own net."""
    return {arg.name: arg.n for arg in op.arg if arg.HasField("n")} if op.type in ("If", "While") else {}


def reads(op):
    # type: (Any) -> list[str]
    inner = [blob for net in subnets(op).values() for blob in outside_reads(net)]
    return list(op.input[:1] if subnets(op) else op.input) + inner


def writes(op):
    # type: (Any) -> list[str]
    inner = [blob for net in subnets(op).values() for each in net.op for blob in writes(each)]
    return inner if subnets(op) else list(op.output)


def sure_writes(ops):
    # type: (Any) -> set[str]
    """The blobs that these operators write whichever branches run."""
    found = set()  # type: set[str]
    for op in ops:
        inner = {name: sure_writes(net.op) for name, net in subnets(op).items()}
        in_both = inner.get("then_net", set()) & inner.get("else_net", set())
        found.update(in_both | inner.get("cond_net", set()) if inner else op.output)
    return found


def outside_reads(net):
    # type: (Any) -> set[str]
    found = set()  # type: set[str]
    written = set()  # type: set[str]
    for op in net.op:
        found.update(set(reads(op)) - written)
        written.update(sure_writes([op]))
    return found


def move_to_cpu(net):
    # type: (Any) -> Any
    net.ClearField("device_option")
    # Operators run one by one in file order, as the pruning below assumes.
    net.ClearField("type")
    for op in net.op:
        op.ClearField("device_option")
        if op.type in DEVICE_COPIES:
            op.type = "Copy"
        for arg in op.arg:
            if arg.name == "step_net" and arg.HasField("s"):
                text_format.Parse(arg.s.decode("utf-8"), arg.n, allow_unknown_field=True)
                arg.ClearField("s")
            if arg.HasField("n"):
                move_to_cpu(arg.n)
    return net


def is_minidb(path):
    # type: (str) -> bool
    """Its first record starts with the lengths of a short key and of a value; a net has no zeros there."""
    with open(path, "rb") as file:
        header = file.read(8)
    return len(header) == 8 and 0 < struct.unpack("<ii", header)[0] <= 4096


def read_net(path):
    # type: (str) -> Any
    with open(path, "rb") as file:
        data = file.read()
    net = caffe2_pb2.NetDef()
    if re.search(b"[\x00-\x08\x0e-\x1f]", data):
        net.ParseFromString(data)
    elif b":" in data:
        text_format.Parse(data.decode("utf-8-sig"), net, allow_unknown_field=True)
    return move_to_cpu(net)


def load_minidb(path):
    # type: (str) -> Any
    """Load the file's blobs. If it is an exported predictor, initialise that and return its net."""
    before = set(workspace.Blobs())
    # On Windows, Caffe2 cannot open a path with letters outside ASCII, which the temporary folder's may have too.
    here, folder = os.getcwd(), tempfile.mkdtemp()
    try:
        shutil.copyfile(path, os.path.join(folder, "model"))
        os.chdir(folder)
        workspace.RunOperatorOnce(
            core.CreateOperator("Load", [], [], db="model", db_type="minidb", absolute_path=1, load_all=1)
        )
    finally:
        os.chdir(here)
        shutil.rmtree(folder)
    if META_NET_DEF not in set(workspace.Blobs()) - before:
        return None
    meta = metanet_pb2.MetaNetDef.FromString(workspace.FetchBlob(META_NET_DEF))
    nets = {entry.key: move_to_cpu(entry.value) for entry in meta.nets}
    for key in ("GLOBAL_INIT_NET_TYPE", "PREDICT_INIT_NET_TYPE"):
        run([op for op in (nets[key].op if key in nets else []) if op.type != "Load"])
    predict = nets["PREDICT_NET_TYPE"]
    for entry in meta.blobs:
        if entry.key == "OUTPUTS_BLOB_TYPE" and entry.value:
            predict.external_output[:] = entry.value
    return predict


class ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        # type: (str, str) -> Any
        """Only what NumPy's arrays are made of, so that a file cannot run code."""
        module = module.replace("numpy._core", "numpy.core")
        if module + "." + name not in ARRAY_PARTS:
            sys.exit("the pickle names %s.%s, and may hold only dicts and arrays" % (module, name))
        return pickle.Unpickler.find_class(self, module, name)


def read_detectron(path):
    # type: (str) -> dict[str, Any]
    """The arrays by name, if the file is a pickle."""
    with open(path, "rb") as file:
        if file.read(2) not in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"):
            return {}
        file.seek(0)
        top = (ArrayUnpickler(file, encoding="latin1") if sys.version_info[0] > 2 else ArrayUnpickler(file)).load()
    return dict(top.get("blobs", top))


def is_predict_net(net):
    # type: (Any) -> bool
    writers = {blob: op for op in net.op for blob in op.output}
    listed = [writers[blob] for blob in net.external_output if blob in writers]
    return bool(outside_reads(net)) or (bool(listed) and not any(op.type.endswith("Fill") for op in listed))


def load(paths):
    # type: (list[str]) -> tuple[Any, dict[str, Any]]
    """Fill the workspace from whichever files hold weights. Return the predict net, and each weight's operator."""
    predict, fills = None, {}
    pickled = {}  # type: dict[str, Any]
    for path in paths:
        arrays = read_detectron(path)
        if arrays:
            pickled = arrays
            continue
        if is_minidb(path):
            predict = load_minidb(path) or predict
            continue
        net = read_net(path)
        if is_predict_net(net):
            predict = net
        else:
            run(net.op)
            fills = {blob: op for op in net.op for blob in op.output}
    if predict is None:
        sys.exit("there is no predict net in " + " or ".join(paths))
    for blob in outside_reads(predict):
        name = blob if blob in pickled else re.sub(r"^gpu_\d+/", "", blob)
        if name in pickled:
            workspace.FeedBlob(blob, np.ascontiguousarray(pickled[name]))
    return predict, fills


def run(ops):
    # type: (list[Any]) -> None
    net = caffe2_pb2.NetDef(name="recorded")
    net.op.extend(ops)
    if net.op:
        workspace.RunNetOnce(net)


def hollow_outputs(op):
    # type: (Any) -> list[str]
    return list(op.output[HOLLOW_OUTPUTS.get(op.type, slice(0))])


def unread(ops):
    # type: (Any) -> list[str]
    """The tensors that nothing reads after they are written."""
    found = []  # type: list[str]
    for op in ops:
        nets = subnets(op)
        if op.type == "While":
            round_ = [each for name in ("loop_net", "cond_net") if name in nets for each in nets[name].op]
            new = [blob for blob in unread(round_) if blob != op.input[0]]
        elif nets:
            new = [blob for name in sorted(nets, reverse=True) for blob in unread(nets[name].op)]
        else:
            new = [blob for blob in op.output if blob not in hollow_outputs(op)]
        touched = set(reads(op) + writes(op))
        found = [blob for blob in found if blob not in touched] + new
    return found


def default_outputs(net):
    # type: (Any) -> list[str]
    """The listed tensors, or else the unread ones that have a value whichever branches run."""
    if not net.external_output:
        sure = sure_writes(net.op) | outside_reads(net)
        return [blob for blob in unread(net.op) if blob in sure]
    writers = {blob: op for op in net.op if not subnets(op) for blob in op.output}
    return [blob for blob in net.external_output if blob not in writers or blob not in hollow_outputs(writers[blob])]


def filler(blob, array, like):
    # type: (str, Any, Any) -> Any
    """An operator that writes the array to the blob: as codes, if `like` is the operator of an int8 tensor."""
    if like is None or not like.type.startswith("Int8") or like.type == "Int8Dequantize" or like.output[0] != blob:
        workspace.FeedBlob(blob + "/__fed__", array)
        return core.CreateOperator("Copy", [blob + "/__fed__"], [blob])
    if array.dtype == np.uint8:
        op = core.CreateOperator("Int8GivenTensorFill", [], [blob], shape=array.shape, values=array.tobytes())
    else:
        op = core.CreateOperator("Int8GivenIntTensorFill", [], [blob], shape=array.shape, values=array.ravel().tolist())
    op.arg.extend(arg for arg in like.arg if arg.name in ("Y_scale", "Y_zero_point"))
    return op


def numbered(ops):
    # type: (Any) -> list[Step]
    counts = collections.Counter()  # type: collections.Counter[str]
    steps = []
    for op in ops:
        blobs = sorted(set(writes(op)))
        counts.update(blobs)
        steps.append(Step(op, {blob: "%s#%d" % (blob, counts[blob]) for blob in blobs}))
    return steps


def feed(net, feeds, fills):
    # type: (Any, dict[str, Any], dict[str, Any]) -> list[Step]
    """The net's operators, with one spliced in for each feed."""
    steps = numbered(net.op)
    outside = outside_reads(net) | (set(net.external_input) - sure_writes(net.op))
    for blob, array in feeds.items():
        if array.dtype.kind in "UO":
            array = np.vectorize(lambda x: x.encode("utf-8", "surrogateescape"), [object])(array)
        writers = [index for index, step in enumerate(steps) if blob in step.keys]
        if blob in outside or not writers:
            run([filler(blob, array, fills.get(blob))])
        else:
            # A name means its last write.
            last = steps[writers[-1]]
            del last.keys[blob]
            steps.insert(writers[-1] + 1, Step(filler(blob, array, last.op), {}))
    return steps


def needed(steps, fetched):
    # type: (list[Step], list[str]) -> list[Step]
    kept, live = [], set(fetched)
    for step in reversed(steps):
        op = step.op
        if live.intersection(writes(op)):
            kept.append(step)
            # A branch inside a Do may leave that operator's outputs as they were.
            live = (live if op.type == "Do" else live - sure_writes([op])).union(reads(op))
    return kept[::-1]


def state_of(net, fetched, fed):
    # type: (Any, list[str], Iterable[str]) -> list[str]
    """The filled blobs that the net writes and that a later run reads for `fetched`, but for those that it learns."""
    learned = set()  # type: set[str]
    for op in net.op:
        if re.match(TRAINING, op.type) or learned.intersection(reads(op)):
            learned.update(writes(op))
    written = {blob for op in net.op for blob in writes(op) if workspace.HasBlob(blob)} - learned - set(fed)
    state = []  # type: list[str]
    while True:
        run_for = caffe2_pb2.NetDef(op=[step.op for step in needed(numbered(net.op), fetched + state)])
        new = sorted(written.intersection(outside_reads(run_for)).difference(state))
        if not new:
            return state
        state += new


def forward_pass(net, fed):
    # type: (Any, Iterable[str]) -> tuple[list[Any], set[str]]
    """The operators that need no gradient and no blob that is neither filled nor `fed`; and the blobs left unmade."""
    kept, given = [], set(fed)
    lacking = {blob for blob in outside_reads(net) - given if not workspace.HasBlob(blob)}
    for op in net.op:
        # What a branch or a loop reads, another may have set.
        if re.match(TRAINING, op.type) or lacking.intersection(op.input[:1] if subnets(op) else op.input):
            lacking.update(set(writes(op)) - given)
        else:
            lacking.difference_update(writes(op))
            kept.append(op)
    return kept, lacking


def tensor_in(blob):
    # type: (str) -> Any
    """The blob's array, or None if it holds something else or nothing yet."""
    try:
        # FetchBlob refuses an int8 tensor, which this gives as a tuple.
        array = workspace.C.fetch_blob(blob)
    except RuntimeError:
        return None
    if isinstance(array, tuple):
        array, _scale, _zero_point = array
    if not isinstance(array, np.ndarray):
        return None
    decode = np.vectorize(lambda x: x.decode("utf-8", "surrogateescape"), [object])
    return decode(array) if array.dtype == object else array


def results(steps, fetched, layers, group):
    # type: (list[Step], list[str], bool, str) -> Iterator[tuple[str, Any]]
    """Run the steps. With `layers` they run one at a time, so that no write is lost to the next."""
    if layers:
        for op, keys in steps:
            run([op])
            for blob, key in sorted(keys.items()):
                array = None if blob in hollow_outputs(op) else tensor_in(blob)
                if array is not None:
                    yield "tensor/" + key, array
    else:
        run([step.op for step in steps])
    for blob in sorted(set(fetched), key=fetched.index):
        array = tensor_in(blob)
        if array is None:
            sys.exit("blob {!r} holds no tensor".format(blob))
        yield group + blob, array


def caffe2_version():
    # type: () -> str
    """Caffe2 has no number of its own; once it was part of PyTorch it had that one's."""
    try:
        import torch  # type: ignore[import-not-found]
    except ImportError:
        return "unknown"
    return str(torch.__version__).split("+")[0]


def save(path, arrays):
    # type: (str, Iterable[tuple[str, Any]]) -> None
    """Write each array as it comes. The file gets its name once it is whole."""
    partial = path + ".partial"
    try:
        with zipfile.ZipFile(partial, "w", allowZip64=True) as archive:
            for name, array in itertools.starmap(entry, arrays):
                data = io.BytesIO()
                np.save(data, array, allow_pickle=False)
                archive.writestr(name + ".npy", data.getvalue())
        shutil.move(partial, path)
    finally:
        if os.path.exists(partial):
            os.remove(partial)


def as_text(argument):
    # type: (Any) -> Any
    """Python 2 gives the command line as bytes."""
    return argument.decode("utf-8") if isinstance(argument, bytes) else argument


def read_inputs(path):
    # type: (str) -> dict[str, Any]
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    for name in [name for name in arrays if name.startswith(UNEVEN_TEXT)]:
        arrays[name[len(UNEVEN_TEXT) :]] = np.array(json.loads(arrays.pop(name).tobytes().decode()), object)
    return arrays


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
    lengths = [len(text) for text in array.flat] or [0]
    if max(lengths) * len(lengths) > max(1 << 22, 4 * sum(lengths)) or any(x[-1:] == "\0" for x in array.flat):
        return UNEVEN_TEXT + name, np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8)
    return name, array.astype("U")


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--signature")
    parser.add_argument("--fetch", type=as_text, action="append")
    parser.add_argument("--layers", action="store_true")
    options = parser.parse_args()
    if options.signature:
        parser.error("a Caffe2 model has no signatures")

    workspace.GlobalInit(["caffe2", "--caffe2_log_level=2"])
    net, fills = load([options.model] + ([options.weights] if options.weights else []))
    inputs = by_call(read_inputs(options.inputs))
    feeds = inputs[0]
    fetched = options.fetch or default_outputs(net)
    forward, lacking = forward_pass(net, feeds)
    is_training = not options.fetch and not lacking.isdisjoint(fetched)
    if is_training:
        # Every write of the forward pass is recorded, and ngimport picks the prediction out of those.
        fetched = [blob for blob in fetched if blob in net.external_output and blob not in lacking]
        net = caffe2_pb2.NetDef(op=forward, external_input=net.external_input)
    state = state_of(net, fetched, feeds)
    wanted = fetched + state + (sorted(sure_writes(net.op)) if is_training else [])

    def calls():
        # type: () -> Iterator[tuple[str, Any]]
        for number, given in enumerate(inputs if state else [feeds], 1):
            suffix = "%d/" % number if number > 1 else "/"
            for name, array in given.items():
                yield "input" + suffix + name, array
            steps = needed(feed(net, dict(list(feeds.items()) + list(given.items())), fills), wanted)
            for pair in results(steps, fetched, (options.layers or is_training) and number == 1, "output" + suffix):
                yield pair

    about = json.dumps({"format": 2, "framework": "Caffe2", "version": caffe2_version()})
    save(options.output, itertools.chain([("recording", np.array(about, "U"))], calls()))


if __name__ == "__main__":
    main()
