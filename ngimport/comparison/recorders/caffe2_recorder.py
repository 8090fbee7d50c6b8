"""Run a model in Caffe2 and record its inputs and outputs.

    PYTHON caffe2_recorder.py MODEL --inputs IN.npz --output OUT.npz [--weights INIT_NET] [--fetch BLOB]...

This file stands alone: it needs only NumPy and Caffe2, under Python 2.7 or 3.6 onward.
Everything runs on the CPU, wherever the net was saved.
"""

import argparse
import io
import json
import os
import re
import struct
import sys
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
    from typing import Any  # noqa: F401

META_NET_DEF = "!!META_NET_DEF"
DEVICE_COPIES = ("CopyCPUToGPU", "CopyGPUToCPU")


def subnets(op):
    # type: (Any) -> list[Any]
    """The nets that share their blobs with the operator's own net."""
    return [arg.n for arg in op.arg if arg.HasField("n")] if op.type in ("If", "While") else []


def reads(op):
    # type: (Any) -> list[str]
    return list(op.input) + [blob for net in subnets(op) for blob in outside_reads(net)]


def writes(op):
    # type: (Any) -> list[str]
    return list(op.output) + [blob for net in subnets(op) for inner in net.op for blob in writes(inner)]


def outside_reads(net):
    # type: (Any) -> set[str]
    found = set()  # type: set[str]
    written = set()  # type: set[str]
    for op in net.op:
        found.update(set(reads(op)) - written)
        written.update(writes(op))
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
    workspace.RunOperatorOnce(
        core.CreateOperator("Load", [], [], db=os.path.abspath(path), db_type="minidb", absolute_path=1, load_all=1)
    )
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


def is_predict_net(net):
    # type: (Any) -> bool
    writers = {blob: op for op in net.op for blob in op.output}
    listed = [writers[blob] for blob in net.external_output if blob in writers]
    return bool(outside_reads(net)) or (bool(listed) and not any(op.type.endswith("Fill") for op in listed))


def load(paths):
    # type: (list[str]) -> Any
    """Fill the workspace from whichever files hold weights, and return the predict net."""
    predict = None
    for path in paths:
        if is_minidb(path):
            predict = load_minidb(path) or predict
            continue
        net = read_net(path)
        if is_predict_net(net):
            predict = net
        else:
            run(net.op)
    if predict is None:
        sys.exit("there is no predict net in " + " or ".join(paths))
    return predict


def run(ops):
    # type: (list[Any]) -> None
    net = caffe2_pb2.NetDef(name="recorded")
    net.op.extend(ops)
    if net.op:
        workspace.RunNetOnce(net)


def default_outputs(net):
    # type: (Any) -> list[str]
    """The listed outputs, or else those that nothing reads; without Dropout's masks, which are left unset."""
    unread = []  # type: list[str]
    masks = set()  # type: set[str]
    for op in net.op:
        touched = set(reads(op) + writes(op))
        unread = [blob for blob in unread if blob not in touched] + sorted(set(writes(op)), key=writes(op).index)
        masks = masks.difference(writes(op)).union(op.output[1:] if op.type == "Dropout" else [])
    return [blob for blob in net.external_output or unread if blob not in masks]


def feed(net, feeds):
    # type: (Any, dict[str, Any]) -> list[Any]
    """Put the feeds in the workspace, and return the net's operators with each inner one spliced in."""
    ops, outside = list(net.op), outside_reads(net)
    for blob, array in feeds.items():
        if array.dtype.kind == "U":
            array = np.char.encode(array, "utf-8").astype(object)
        writers = [index for index, op in enumerate(ops) if blob in writes(op)]
        if blob in outside or not writers:
            workspace.FeedBlob(blob, array)
        else:
            # A name means its last write.
            workspace.FeedBlob(blob + "/__fed__", array)
            ops.insert(writers[-1] + 1, core.CreateOperator("Copy", [blob + "/__fed__"], [blob]))
    return ops


def needed(ops, fetched):
    # type: (list[Any], list[str]) -> list[Any]
    kept, live = [], set(fetched)
    for op in reversed(ops):
        if live.intersection(writes(op)):
            kept.append(op)
            # A branch that is not taken leaves its blobs as they were.
            live = (live if subnets(op) else live.difference(op.output)).union(reads(op))
    return kept[::-1]


def fetch(blob):
    # type: (str) -> Any
    array = workspace.FetchBlob(blob)
    if not isinstance(array, np.ndarray):
        sys.exit("blob {!r} is not a tensor: {!r}".format(blob, array))
    return np.char.decode(array.astype(bytes), "utf-8") if array.dtype == object else array


def caffe2_version():
    # type: () -> str
    """Caffe2 has no number of its own; once it was part of PyTorch it had that one's."""
    try:
        import torch  # type: ignore[import-not-found]
    except ImportError:
        return "unknown"
    return str(torch.__version__).split("+")[0]


def save(path, arrays):
    # type: (str, list[tuple[str, Any]]) -> None
    with zipfile.ZipFile(path, "w", allowZip64=True) as archive:
        for name, array in arrays:
            data = io.BytesIO()
            np.save(data, array, allow_pickle=False)
            archive.writestr(name + ".npy", data.getvalue())


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--signature")
    parser.add_argument("--fetch", action="append")
    options = parser.parse_args()
    if options.signature:
        parser.error("a Caffe2 model has no signatures")

    workspace.GlobalInit(["caffe2", "--caffe2_log_level=2"])
    net = load([options.model] + ([options.weights] if options.weights else []))
    with np.load(options.inputs, allow_pickle=False) as archive:
        feeds = {name: archive[name] for name in archive.files}
    fetched = options.fetch or default_outputs(net)
    run(needed(feed(net, feeds), fetched))

    about = json.dumps({"format": 1, "framework": "Caffe2", "version": caffe2_version()})
    arrays = [("input/" + name, array) for name, array in feeds.items()]
    arrays += [("output/" + blob, fetch(blob)) for blob in sorted(set(fetched), key=fetched.index)]
    save(options.output, arrays + [("recording", np.array(about, "U"))])


if __name__ == "__main__":
    main()
