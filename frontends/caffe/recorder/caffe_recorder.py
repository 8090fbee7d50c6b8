"""Run a model in Caffe and record its inputs and outputs.

    PYTHON caffe_recorder.py MODEL --inputs IN.npz --output OUT.npz [--weights CAFFEMODEL] [--fetch BLOB]... [--layers]

The two files may come in either order, and a caffemodel alone. The net runs in the test phase, on the CPU, with the
inputs in place of its data layers. A layer that this Caffe lacks, such as SSD's, runs in OpenCV 4.
With --layers it also records every write to a blob: the first as BLOB#1, the second as BLOB#2, and so on.
A net with a recurrent layer that keeps its state is run eight times in a row.
This file stands alone: it needs only NumPy and Caffe, under Python 2.7 or 3.6 onward.
"""

import argparse
import collections
import io
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import zipfile

import numpy as np

os.environ.setdefault("GLOG_minloglevel", "2")
try:
    import caffe
    from caffe.proto import caffe_pb2
    from google.protobuf import text_format
except ImportError as error:
    sys.stderr.write("cannot import Caffe: {}\n".format(error))
    sys.exit(3)

MYPY = False
if MYPY:
    from typing import Any, Iterable, Iterator  # noqa: F401

SUCCESSIVE_CALLS = 8
TOKEN = r"""#[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.+-]+|[^\s:,;]"""
# The settings for which OpenCV has no default.
OPENCV_DEFAULTS = {
    "DetectionOutput": "detection_output_param { share_location: true background_label_id: 0 }",
    "PriorBox": "prior_box_param { variance: 0.1 }",
}


def parse(text):
    # type: (str) -> list[Any]
    """Protobuf's text form as pairs of a name and either a token or more pairs. Caffe's schema lacks the forks'."""
    tokens = iter([token for token in re.findall(TOKEN, text) if not token.startswith("#")])

    def value(token):
        # type: (str) -> Any
        return message() if token in "{<" else token

    def message():
        # type: () -> list[Any]
        pairs = []
        for name in itertools.takewhile(lambda token: token not in "}>", tokens):
            first = next(tokens)
            listed = itertools.takewhile(lambda token: token != "]", tokens) if first == "[" else [first]
            pairs += [(name, value(token)) for token in listed]
        return pairs

    return message()


def printed(pairs):
    # type: (list[Any]) -> str
    return "".join(
        "%s { %s}\n" % (name, printed(value)) if isinstance(value, list) else "%s: %s " % (name, value)
        for name, value in pairs
    )


def every(pairs, name):
    # type: (list[Any], str) -> list[Any]
    return [value if isinstance(value, list) else unquoted(value) for key, value in pairs if key == name]


def single(pairs, name, default):
    # type: (list[Any], str, Any) -> Any
    values = every(pairs, name)
    return type(default)(values[-1]) if values else default


def without(pairs, *names):
    # type: (list[Any], str) -> list[Any]
    return [(name, value) for name, value in pairs if name not in names]


def unquoted(token):
    # type: (str) -> Any
    return text_format.Parse("name: " + token, caffe_pb2.NetParameter()).name if token[0] in "\"'" else token


def quoted(text):
    # type: (str) -> str
    return str(text_format.MessageToString(caffe_pb2.NetParameter(name=text))[len("name: ") :].strip())


def on_cpu(pairs):
    # type: (list[Any]) -> list[Any]
    return [(name, on_cpu(value) if isinstance(value, list) else value) for name, value in without(pairs, "engine")]


class Step(object):
    """A layer, with a name of its own for every write to a blob, so that none is lost to the next."""

    def __init__(self, syntax, pairs):
        # type: (str, list[Any]) -> None
        self.syntax, self.is_v0 = syntax, bool(every(pairs, "layer"))
        described = single(pairs, "layer", pairs)
        self.name, self.type = ([""] + every(described, "name"))[-1], single(described, "type", "")
        self.bottoms, self.tops = every(pairs, "bottom"), every(pairs, "top")
        self.pairs = on_cpu(without(pairs, "bottom", "top", "include", "exclude"))
        if self.type == "DepthwiseConvolution":
            self.become("Convolution")

    def become(self, type, settings=None):
        # type: (str, str | None) -> None
        self.type = type
        kept = without(self.pairs, "type") if settings is None else [("name", quoted(self.name))] + parse(settings)
        self.pairs = [("type", quoted(type))] + kept

    def text(self):
        # type: () -> str
        wires = [("bottom", quoted(key)) for key in self.bottoms] + [("top", quoted(key)) for key in self.tops]
        return printed([(self.syntax, wires + self.pairs)])

    def keeps_state(self):
        # type: () -> bool
        exposed = single(single(self.pairs, "recurrent_param", []), "expose_hidden", "false")
        return self.type in ("LSTM", "RNN") and exposed in ("false", "False", "f", "0")


def is_in_test_phase(layer, state):
    # type: (list[Any], list[Any]) -> bool
    stages = set(every(state, "stage"))

    def meets(rule):
        # type: (list[Any]) -> bool
        is_level = single(rule, "min_level", 0) <= 0 <= single(rule, "max_level", 0)
        is_stage = stages.issuperset(every(rule, "stage")) and stages.isdisjoint(every(rule, "not_stage"))
        return single(rule, "phase", "TEST") in ("TEST", "1") and is_level and is_stage

    include = every(layer, "include")
    return any(map(meets, include or every(layer, "exclude"))) == bool(include)


def read_files(paths):
    # type: (list[str]) -> tuple[list[Any], str | None, Any]
    """The net, and the caffemodel's path and contents."""
    net, weights, stored = None, None, caffe_pb2.NetParameter()
    for path in paths:
        with open(path, "rb") as file:
            data = file.read()
        if re.search(b"[\x00-\x08\x0e-\x19]", data):
            weights, stored = path, caffe_pb2.NetParameter.FromString(data)
        else:
            net = parse(data.decode("utf-8-sig", "replace"))
    return net or saved_net(paths[0]), weights, stored


def saved_net(path):
    # type: (str) -> list[Any]
    """A caffemodel holds the layers of the phase that saved it."""
    with open(path, "rb") as file:
        net = caffe_pb2.NetParameter.FromString(file.read())
    for layer in itertools.chain(net.layer, net.layers, [each.layer for each in net.layers if each.HasField("layer")]):
        for name in {"blobs", "include", "exclude", "phase"}.intersection(layer.DESCRIPTOR.fields_by_name):
            layer.ClearField(name)
        size = layer.ByteSize()
        layer.DiscardUnknownFields()
        if layer.ByteSize() < size and getattr(layer, "bottom", None) and "Loss" not in str(layer.type):
            sys.exit("layer {!r} has settings that this Caffe cannot read; pass the prototxt too".format(layer.name))
    return parse(text_format.MessageToString(net))


def steps_of(net):
    # type: (list[Any]) -> tuple[list[Step], dict[str, str], set[str]]
    """The layers but for those that read data; each blob's last key, where BLOB#0 is an input; and the unread blobs."""
    state, steps, unread = single(net, "state", []), [], set()  # type: tuple[list[Any], list[Step], set[str]]
    counts, latest = collections.Counter(), {}  # type: tuple[collections.Counter[str], dict[str, str]]
    for syntax, pairs in net:
        if syntax not in ("layer", "layers") or not is_in_test_phase(pairs, state):
            continue
        step = Step(syntax, pairs)
        kind = step.type.replace("_", "").lower()
        if step.bottoms or kind == "parameter":
            unread = unread.difference(step.bottoms if kind != "hdf5output" else [])
            step.bottoms = [latest.setdefault(blob, blob + "#0") for blob in step.bottoms]
            unread.update(step.tops)
            # Caffe merges V0's padding into the next layer.
            counts.update(step.tops if kind != "padding" else [])
        elif kind != "dummydata":
            continue
        keys = ["%s#%s" % (blob, counts[blob] if kind != "padding" else "padded") for blob in step.tops]
        latest.update(zip(step.tops, keys))
        step.tops = keys
        steps.append(step)
    return steps, latest, unread


def needed(steps, wanted, fed):
    # type: (list[Step], Iterable[str], Iterable[str]) -> tuple[list[Step], set[str]]
    """The steps between the keys that are fed and those that are wanted, and the inputs that they lack."""
    kept, live = [], set(wanted).difference(fed)
    for step in reversed(steps):
        if live.intersection(step.tops):
            kept.append(step)
            live = live.difference(step.tops).union(step.bottoms).difference(fed)
    return kept[::-1], live


def declared(arrays, as_v0=False):
    # type: (dict[str, Any], bool) -> str
    text = ""
    for key, array in sorted(arrays.items()):
        old = "".join("input_dim: %d " % length for length in (array.shape + (1,) * 4)[:4])
        new = "input_shape { %s}" % "".join("dim: %d " % length for length in array.shape)
        text += "input: %s %s\n" % (quoted(key), old if as_v0 else new)
    return text


class InCaffe(object):
    """Successive layers as one net, which lasts from call to call."""

    def __init__(self, steps, weights):
        # type: (list[Step], str | None) -> None
        self.steps, self.weights, self.net = steps, weights, None  # type: tuple[list[Step], str | None, Any]
        self.made = {key for step in steps for key in step.tops}

    def __call__(self, values):
        # type: (dict[str, Any]) -> dict[str, Any]
        given = {key: values[key] for step in self.steps for key in step.bottoms if key not in self.made}
        if self.net is None:
            text = declared(given, self.steps[0].is_v0) + "".join(step.text() for step in self.steps)
            # Windows lets Caffe open the file only once it is closed.
            with tempfile.NamedTemporaryFile(suffix=".prototxt", delete=False) as file:
                file.write(text.encode("utf-8"))
            try:
                self.net = caffe.Net(file.name, caffe.TEST)
            finally:
                os.remove(file.name)
            if self.weights:
                self.net.copy_from(self.weights)
        blobs = {as_text(key): blob for key, blob in self.net.blobs.items()}
        for key, array in given.items():
            blobs[key].data[...] = array.reshape(blobs[key].data.shape)
        self.net.forward()
        return {key: np.array(blobs[key].data) for key in self.made.intersection(blobs)}


class InOpenCV(object):
    """One layer, as a net of its own."""

    def __init__(self, step, blobs):
        # type: (Step, Any) -> None
        self.step = step
        self.weights = caffe_pb2.NetParameter(layer=[caffe_pb2.LayerParameter(name=step.name, blobs=blobs)])

    def __call__(self, values):
        # type: (dict[str, Any]) -> dict[str, Any]
        import cv2

        step = Step("layer", self.step.pairs)
        arrays = restate(step, [values[key] for key in self.step.bottoms])
        if step.type == "Upsample":
            planes = arrays[0].reshape((-1,) + arrays[0].shape[2:])
            size = upsampled(single(step.pairs, "upsample_param", []), arrays[0].shape)
            resized = [cv2.resize(plane, size[::-1], interpolation=cv2.INTER_NEAREST) for plane in planes]
            return {self.step.tops[0]: np.reshape(resized, arrays[0].shape[:2] + size)}
        step.bottoms = ["bottom%d" % place for place in range(len(arrays))]
        step.tops = ["top%d" % place for place in range(len(self.step.tops))]
        text = "".join("input: %s " % quoted(name) for name in step.bottoms) + step.text()
        files = (text.encode("utf-8"), self.weights.SerializeToString())
        net = cv2.dnn.readNetFromCaffe(*(np.frombuffer(data, np.uint8) for data in files))
        for name, array in zip(step.bottoms, arrays):
            # OpenCV would take an array of three axes for an image with channels.
            net.setInput(np.ascontiguousarray(array[..., None] if array.ndim == 3 else array), name)
        results = net.forwardAndRetrieve([net.getLayerNames()[-1]])[0] if step.tops[1:] else [net.forward()]
        is_padded = arrays[0].ndim == 3 and results[0].shape[3:] == (1,)
        return {key: np.array(y[..., 0] if is_padded else y) for key, y in zip(self.step.tops, results)}


def upsampled(settings, shape):
    # type: (list[Any], Any) -> tuple[int, ...]
    def length(side, old):
        # type: (str, int) -> int
        scale = single(settings, "scale_" + side, int(single(settings, "scale", 2.0)))
        return int(
            single(settings, "upsample_" + side, old * scale - (single(settings, "pad_out_" + side, "") == "true"))
        )

    return tuple(map(length, "hw", shape[2:]))


def restate(step, arrays):
    # type: (Step, list[Any]) -> list[Any]
    """Put a layer in the terms that OpenCV has, and return its inputs."""
    own = [pair for name, value in step.pairs if name.endswith("_param") for pair in value]
    shape = arrays[0].shape
    if step.type == "Upsample" and arrays[1:]:
        kernel = tuple(new - old + 1 for new, old in zip(upsampled(own, shape), shape[2:]))
        fixed = "pool_stride_h: 1 pool_stride_w: 1 pool_pad_h: 0 pool_pad_w: 0"
        step.become("MaxUnpool", "unpool_param { pool_k_h: %d pool_k_w: %d %s }" % (kernel + (fixed,)))
    elif step.type == "Interp":
        cropped = slice(-single(own, "pad_beg", 0), single(own, "pad_end", 0) or None)
        x, zoom, shrink = (
            arrays[0][:, :, cropped, cropped],
            single(own, "zoom_factor", 1),
            single(own, "shrink_factor", 1),
        )
        size = arrays[1].shape[2:] if arrays[1:] else [(length - 1) // shrink * zoom + 1 for length in x.shape[2:]]
        size = single(own, "height", size[0]), single(own, "width", size[1])
        # OpenCV leaves the result unwritten if the size stays as it is.
        step.become("Interp" if size != x.shape[2:] else "Identity", "interp_param { height: %d width: %d }" % size)
        return [x]
    elif step.type == "Pooling" and every(own, "round_mode"):
        rounding = "ceil_mode: " + ("false" if single(own, "round_mode", "") == "FLOOR" else "true")
        step.become("Pooling", "pooling_param { %s%s }" % (printed(without(own, "round_mode")), rounding))
    elif step.type == "PriorBox":  # OpenCV ignores a stated size of the image.
        size = [
            single(own, "img_" + side, single(own, "img_size", old)) for side, old in zip("hw", arrays[1].shape[2:])
        ]
        arrays = [arrays[0], np.zeros([1, 1] + size, np.float32)]
    elif step.type == "Clip":
        step.become(
            "ReLU6", "relu6_param { min_value: %r max_value: %r }" % (single(own, "min", 0.0), single(own, "max", 0.0))
        )
    elif step.type == "BN" and single(own, "bn_mode", "") == "INFERENCE":
        step.become("Scale", "scale_param { bias_term: true }")
    elif (step.type == "Swish" and single(own, "beta", 1.0) != 1) or single(own, "scale_train", "") == "false":
        sys.exit("neither this Caffe nor OpenCV has the settings of layer {!r}".format(step.name))
    for field, defaults in parse(OPENCV_DEFAULTS.get(step.type, "")):
        lacking = without(defaults, *(name for name, _ in own))
        step.pairs = without(step.pairs, field) + [
            (field, without(single(step.pairs, field, []), "save_output_param") + lacking)
        ]
    return arrays


def parts_of(steps, weights, stored):
    # type: (list[Step], str | None, Any) -> Iterator[Any]
    """As few nets as will run the steps: just one, unless some need OpenCV."""
    blobs = {layer.name: layer.blobs for layer in stored.layer if layer.blobs}

    def is_caffes(step):
        # type: (Step) -> bool
        try:
            text_format.Parse(step.text(), caffe_pb2.NetParameter())
        except text_format.ParseError:
            return step.syntax == "layers"
        # Half floats lie in a field that Caffe does not know.
        is_readable = all(blob.data or blob.double_data for blob in blobs.get(step.name, []))
        return step.syntax == "layers" or (step.type in list(caffe.layer_type_list()) and is_readable)

    for is_native, group in itertools.groupby(steps, is_caffes):
        if is_native:
            yield InCaffe(list(group), weights)
        else:
            for step in group:
                yield InOpenCV(step, blobs.get(step.name, []))


def save(path, arrays):
    # type: (str, Iterable[tuple[str, Any]]) -> None
    """Write each array as it comes. The file gets its name once it is whole."""
    partial = path + ".partial"
    try:
        with zipfile.ZipFile(partial, "w", allowZip64=True) as archive:
            for name, array in arrays:
                data = io.BytesIO()
                np.save(data, array, allow_pickle=False)
                archive.writestr(name + ".npy", data.getvalue())
        shutil.move(partial, path)
    finally:
        if os.path.exists(partial):
            os.remove(partial)


def as_text(argument):
    # type: (Any) -> Any
    """Python 2 gives the command line and Caffe's names as bytes."""
    return argument.decode("utf-8") if isinstance(argument, bytes) else argument


def read_calls(path):
    # type: (str) -> list[dict[str, Any]]
    """The first call's inputs, and for each later call those that differ."""
    calls = [{} for _ in range(SUCCESSIVE_CALLS)]  # type: list[dict[str, Any]]
    with np.load(path, allow_pickle=False) as archive:
        for key in archive.files:
            later = re.match(r"(?s)ngimport/input(\d)/(.*)", key)
            calls[int(later.group(1)) - 1 if later else 0][as_text(later.group(2) if later else key)] = archive[key]
    return calls


def record(paths, calls, fetched, layers):
    # type: (list[str], list[dict[str, Any]], list[str] | None, bool) -> Iterator[tuple[str, Any]]
    net, weights, stored = read_files(paths)
    steps, latest, unread = steps_of(net)
    inputs = {key for step in steps for key in step.bottoms if key.endswith("#0")}
    unknown = set(fetched or ()).union(calls[0]).difference(latest, every(net, "input"))
    unknown.difference_update(top for _, pairs in net if isinstance(pairs, list) for top in every(pairs, "top"))
    if unknown:
        sys.exit("the net has no blob {!r}".format(min(unknown)))
    keys = {blob: blob + "#0" if blob + "#0" in inputs else latest.get(blob, blob + "#0") for blob in calls[0]}
    fed = set(keys.values())
    outputs = {blob: latest.get(blob, blob + "#0") for blob in fetched or sorted(unread)}
    wanted = set(outputs.values())
    if not fetched and needed(steps, wanted, fed)[1]:
        # A training net without its labels. Every write is recorded, and ngimport picks the prediction out of those.
        wanted = {key for step in steps for key in step.tops if not needed(steps, [key], fed)[1]}
        outputs, layers = {blob: key for blob, key in outputs.items() if key in wanted}, True
    steps, lacking = needed(steps, wanted, fed)
    if lacking or not wanted:
        sys.exit("input {!r} was not fed".format(min(lacking or inputs - fed)[:-2]))
    for step in steps:
        step.tops = [key + "/unused" if key in fed else key for key in step.tops]
    parts = list(parts_of(steps, weights, stored))

    version = caffe.__version__
    if any(isinstance(part, InOpenCV) for part in parts):
        import cv2

        version += " with OpenCV " + cv2.__version__
    yield "recording", np.array(json.dumps({"format": 2, "framework": "Caffe", "version": version}), "U")
    for number, given in enumerate(calls if any(step.keeps_state() for step in steps) else calls[:1], 1):
        suffix = "%d/" % number if number > 1 else "/"
        values = {keys[blob]: np.asarray(x, np.float32) for blob, x in list(calls[0].items()) + list(given.items())}
        for part in parts:
            values.update(part(values))
        for blob, array in given.items():
            yield "input" + suffix + blob, array
        for key in sorted(values) if layers and number == 1 else []:
            if key not in fed and re.search(r"#[1-9]\d*$", key):
                yield "tensor/" + key, values[key]
        for blob, key in outputs.items():
            yield "output" + suffix + blob, values[key]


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
        parser.error("a Caffe model has no signatures")
    caffe.set_mode_cpu()
    paths = [options.model] + ([options.weights] if options.weights else [])
    save(options.output, record(paths, read_calls(options.inputs), options.fetch, options.layers))


if __name__ == "__main__":
    main()
