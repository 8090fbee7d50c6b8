"""Run a model in Keras, and record its inputs and outputs.

    PYTHON keras_recorder.py MODEL --inputs IN.npz --output OUT.npz [--weights FILE] [--fetch NAME]... [--layers]

--layers also records each layer's results, for `ngimport compare --layers`.

This file stands alone, on Python 2.7 and 3.6 onward. It needs NumPy and any of Keras 1, 2 and 3, tf_keras and tf.keras,
and takes the one that is nearest to the file's. Where that is a later release, the few changes of meaning between the
two are undone, and the recording's version says so.
"""

import argparse
import codecs
import importlib
import io
import json
import os
import re
import shutil
import sys
import tempfile
import zipfile

import numpy as np

MYPY = False
if MYPY:
    from collections.abc import Callable  # noqa: F401
    from typing import Any  # noqa: F401

FRAMEWORK_MISSING = 3
UNEVEN_TEXT = "ngimport/text/"
SUCCESSIVE_CALLS = 8
WEIGHTS = "model.weights.h5"
# cuDNN's layers need a GPU. Keras converts their weights for these.
PLAIN_LAYERS = {"CuDNNLSTM": {}, "CuDNNGRU": {"reset_after": True}}  # type: dict[str, dict[str, Any]]
KERAS_1_NAMES = {
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "atrous_rate": "dilation_rate",
    "border_mode": "padding",
    "pool_length": "pool_size",
    "length": "size",
    "bias": "use_bias",
    "output_dim": "units",
    "inner_activation": "recurrent_activation",
    "p": "rate",
    "sigma": "stddev",
    "input_dtype": "dtype",
}
KERAS_1_MERGES = {"sum": "Add", "ave": "Average", "mul": "Multiply", "max": "Maximum", "concat": "Concatenate"}


def require(*packages):
    # type: (str) -> Any
    """The first that can be imported."""
    errors = []
    for package in packages:
        try:
            return importlib.import_module(package)
        except ImportError as error:
            errors.append("cannot import %s: %s\n" % (package, error))
    sys.stderr.write("".join(errors))
    sys.exit(FRAMEWORK_MISSING)


def version_of(text):
    # type: (str) -> tuple[int, ...]
    return tuple(int(number) for number in re.findall(r"\d+", text)[:3])


def is_multi_backend(version):
    # type: (str) -> bool
    return version_of(version) < (2, 4) and "tf" not in version


def decoded(text):
    # type: (Any) -> Any
    return text.decode("utf-8") if isinstance(text, bytes) else text


def kind_of(path):
    # type: (str) -> str
    """The suffix that Keras expects such a file to have."""
    if os.path.isdir(path):
        return ".keras"
    with open(path, "rb") as file:
        return {b"\x89H": ".h5", b"PK": ".keras"}.get(file.read(2), ".json")


def from_text(text):
    # type: (str) -> Any
    if text.lstrip()[:1] in '{"':
        config = json.loads(text)
        return config if isinstance(config, dict) else json.loads(config)
    yaml = require("yaml")
    yaml.SafeLoader.add_constructor("tag:yaml.org,2002:python/tuple", yaml.SafeLoader.construct_sequence)
    yaml.SafeLoader.add_constructor("tag:yaml.org,2002:python/unicode", yaml.SafeLoader.construct_scalar)
    return yaml.safe_load(text)


def describe(path):
    # type: (str) -> tuple[Any, dict[str, Any]]
    """A file's configuration, unless it is an archive, and what it says of the Keras that wrote it."""
    if os.path.isdir(path):
        with open(os.path.join(path, "metadata.json")) as metadata:
            return None, json.load(metadata)
    if kind_of(path) == ".keras":
        with zipfile.ZipFile(path) as archive:
            return None, json.loads(decoded(archive.read("metadata.json")))
    if kind_of(path) == ".json":
        with io.open(path, encoding="utf-8-sig") as text:
            config = from_text(text.read())
        return config, {key: config[key] for key in ("keras_version", "backend") if key in config}
    with require("h5py").File(path, "r") as file:
        weights, names = file.get("model_weights", file), []  # type: Any, list[str]
        stated = {key: decoded(value) for group in (weights, file) for key, value in group.attrs.items()}
        weights.visit(names.append)
    if "backend" not in stated and "layer_names" in stated and not any(name.endswith(":0") for name in names):
        stated["backend"] = "theano"
    return json.loads(stated.get("model_config", "null")), stated


def guessed_version(config):
    # type: (Any) -> str
    text = json.dumps(config)
    if re.search(r'"(batch_shape|DTypePolicy|__keras_tensor__)"', text):
        return "3.99"
    return "1.0" if re.search(r'"(input_dtype|nb_filter|W_regularizer)"', text) else "2.15"


def keras_for(written):
    # type: (str) -> Any
    is_new = version_of(written) >= (3,)
    keras = require("keras", "tensorflow.keras") if is_new or is_multi_backend(written) else None  # type: Any
    if not is_new and (keras is None or version_of(keras.__version__) >= (3,)):
        os.environ["TF_USE_LEGACY_KERAS"] = "1"  # or parts of tf_keras reach Keras 3 through tf.keras
        keras = require("tf_keras", "tensorflow.keras", "keras")
    # tf.keras is the package keras from TensorFlow 2.6 on, and does not always repeat its version.
    keras = keras if hasattr(keras, "__version__") else require("keras")
    if is_new != (version_of(keras.__version__) >= (3,)):
        sys.stderr.write(
            "cannot import a Keras that fits: %s wrote the file, which means something else in %s\n"
            % (written, keras.__version__)
        )
        sys.exit(FRAMEWORK_MISSING)
    return keras


def each_layer(config, change):
    # type: (Any, Callable[[dict[str, Any]], None]) -> Any
    """A copy, in which `change` has been applied to the entry of every layer."""
    if isinstance(config, list):
        return [each_layer(item, change) for item in config]
    if not isinstance(config, dict):
        return config
    config = {key: each_layer(item, change) for key, item in config.items()}
    if "class_name" in config and isinstance(config.get("config"), dict):
        change(config)
    return config


def without_cudnn(entry):
    # type: (dict[str, Any]) -> None
    if entry["class_name"] in PLAIN_LAYERS:
        entry["config"].update(PLAIN_LAYERS[entry["class_name"]], recurrent_activation="sigmoid")
        entry["class_name"] = entry["class_name"][len("CuDNN") :]


def from_keras_1(entry):
    # type: (dict[str, Any]) -> None
    """Keras 2 converts the weights of Keras 1, but not its names."""
    kind, old = re.sub("(Atrous)?Convolution", "Conv", entry["class_name"]), entry["config"]
    if kind == "Merge" and old["mode"] in KERAS_1_MERGES and "layers" not in old:
        axis = {"axis": old["concat_axis"]} if old["mode"] == "concat" else {}
        entry.update(class_name=KERAS_1_MERGES[old["mode"]], config=dict(axis, name=old["name"]))
        return
    names = {"input_dtype": "dtype"} if kind == "Embedding" else KERAS_1_NAMES
    unused = r"(\w+_)?init|dropout(_[WU])?|consume_less|input_length|\w+_(regularizer|constraint)"
    new = {names.get(key, key): value for key, value in old.items() if not re.match("(%s)$" % unused, key)}
    size = [new.pop(key) for key in ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3") if key in new]
    new.update({"kernel_size": size} if size else {})
    if "dim_ordering" in new:
        new["data_format"] = {"th": "channels_first", "tf": "channels_last"}[new.pop("dim_ordering")]
    if kind != "Embedding":
        new.pop("input_dim", None)
    if kind == "BatchNormalization" and new.get("mode") == 0:
        del new["mode"]
    new.update({"reset_after": False} if kind == "GRU" else {})
    entry.update(class_name=kind, config=new)


def modernised(config, written):
    # type: (Any, str) -> Any
    config = each_layer(config, from_keras_1 if version_of(written) < (2,) else without_cudnn)
    layout = "channels_first" if '"channels_first"' in json.dumps(config) else "channels_last"

    def complete(entry):
        # type: (dict[str, Any]) -> None
        """Early releases leave these layouts to the user's settings, and give an embedding its indices' dtype."""
        if re.match(r"(UpSampling|ZeroPadding|Cropping)[23]D", entry["class_name"]):
            entry["config"].setdefault("data_format", layout)
        elif entry["class_name"] == "Embedding" and "int" in str(entry["config"].get("dtype")):
            entry["config"]["dtype"] = "float32"

    return each_layer(config, complete) if is_multi_backend(written) else config


def all_layers(layer):
    # type: (Any) -> list[Any]
    inner = [getattr(layer, name) for name in ("forward_layer", "backward_layer") if hasattr(layer, name)]
    inner = inner or list(getattr(layer, "layers", [])) or ([layer.layer] if hasattr(layer, "layer") else [])
    return [layer] + [each for child in inner for each in all_layers(child)]


def restore_meaning(keras, model, written, backend):
    # type: (Any, Any, str, str) -> bool
    """Undo what has changed since the release that wrote the file. Returns whether anything had."""
    running, changed = keras.__version__, False
    is_in_tensorflow = is_multi_backend(written) and not is_multi_backend(running)
    # TensorFlow 1 flips the kernels of a file that names Theano. Keras 1 names no backend.
    flips = backend == "theano" != keras.backend.backend() and (
        version_of(written) < (2,) or version_of(running) > (2, 4)
    )
    for layer in all_layers(model):
        kind = type(layer).__name__
        passes_masks = kind in ("Bidirectional", "TimeDistributed") or hasattr(layer, "cell")
        is_before_3_16 = version_of(written) < (3, 16) <= version_of(running)
        # Before, `predict` overrode what a call says of training.
        for node in layer._inbound_nodes if is_before_3_16 else ():
            changed |= bool(node.arguments.kwargs.pop("training", False))
        if passes_masks and is_before_3_16:
            layer.supports_masking = True
        elif is_in_tensorflow and getattr(layer, "zero_output_for_mask", False):
            layer.zero_output_for_mask = False
        elif is_in_tensorflow and kind == "UpSampling2D" and layer.interpolation == "bilinear":
            layer.call = resizing_by_corners(layer)
        elif is_in_tensorflow and version_of(written) < (2, 2, 5) and starts_from_given_state(layer):
            layer.call = repeating_initial_state(layer)
        elif flips and re.match(r"Conv(olution)?\dD", kind):
            weights = layer.get_weights()
            spatial = (
                range(2, weights[0].ndim) if getattr(layer, "dim_ordering", "") == "th" else range(weights[0].ndim - 2)
            )
            for axis in spatial:
                weights[0] = np.flip(weights[0], axis)
            layer.set_weights(weights)
        else:
            continue
        changed = True
    return changed


def starts_from_given_state(layer):
    # type: (Any) -> bool
    if type(layer).__name__ not in ("SimpleRNN", "GRU", "LSTM") or layer.unroll or not layer.return_sequences:
        return False
    return any(len(tensors_read(node)) > 1 for node in layer._inbound_nodes)


def repeating_initial_state(layer):
    # type: (Any) -> Callable[..., Any]
    """The masked steps at the start give that state, and not zeros."""
    tf, original = require("tensorflow"), layer.call

    def call(inputs, mask=None, training=None, initial_state=None, constants=None):
        # type: (Any, Any, Any, Any, Any) -> Any
        results = flat(original(inputs, mask=mask, training=training, initial_state=initial_state))
        states, mask = flat(initial_state or flat(inputs)[1:]), flat(mask)[0]
        if states and mask is not None:
            seen = tf.cumsum(tf.cast(mask[:, ::-1] if layer.go_backwards else mask, tf.int32), 1)
            results[0] += tf.cast(tf.equal(seen, 0), results[0].dtype)[:, :, None] * states[0][:, None]
        return results if layer.return_state else results[0]

    return call


def resizing_by_corners(layer):
    # type: (Any) -> Callable[[Any], Any]
    tf = require("tensorflow")
    there, back = ([0, 2, 3, 1], [0, 3, 1, 2]) if layer.data_format == "channels_first" else ([0, 1, 2, 3],) * 2

    def call(x):
        # type: (Any) -> Any
        y = tf.compat.v1.image.resize_bilinear(
            tf.transpose(x, there), tf.shape(tf.transpose(x, there))[1:3] * layer.size
        )
        return tf.ensure_shape(tf.transpose(y, back), layer.compute_output_shape(x.shape))

    return call


def known_objects(keras):
    # type: (Any) -> dict[str, Any]
    """What Keras itself writes into files, and cannot find again."""
    if version_of(keras.__version__) < (3,):
        return {"relu6": lambda x: keras.backend.relu(x, max_value=6)}
    modules = [require("keras.src.ops." + name) for name in ("numpy", "nn", "math", "core", "image")]
    # Keras 3.0.0 names these by their private modules, from which later releases take only layers.
    modules += [keras.initializers, keras.regularizers, keras.constraints]
    kinds = (keras.Operation, keras.Initializer, keras.Regularizer, keras.constraints.Constraint)
    classes = {name: each for module in modules for name, each in vars(module).items() if isinstance(each, type)}
    return {name: each for name, each in classes.items() if issubclass(each, kinds) and not hasattr(keras.layers, name)}


def ignore_option(layer_class, option):
    # type: (Any, str) -> None
    original = layer_class.from_config
    layer_class.from_config = lambda config: original({key: item for key, item in config.items() if key != option})


def with_suffix(path, suffix, scratch):
    # type: (str, str, str) -> str
    """Keras goes by the name, and old releases wrote HDF5 under any."""
    return (
        path
        if os.path.isdir(path) or path.endswith(suffix)
        else str(shutil.copy(path, scratch + suffix) or scratch + suffix)
    )


def with_ascii_name(path, copy):
    # type: (Any, str) -> Any
    """On Windows, h5py 2 cannot open a path with letters outside the code page."""
    if os.name == "nt" and path and re.search("[^ -~]", path) and kind_of(path) == ".h5":
        return shutil.copyfile(path, copy)
    return path


def with_current_groups(path, copy):
    # type: (str, str) -> str
    """Later releases do not find the groups of weights that Keras 2.13 and 2.14 name, or 2.15 on Windows."""
    h5py, repacked = require("h5py"), io.BytesIO()

    def numbered(name):
        # type: (str) -> Any
        return re.sub(r"_\d+$", "", name), int("".join(re.findall(r"_(\d+)$", name)) or 0)

    def move(datasets, target, are_layers):
        # type: (dict[tuple[str, ...], Any], Any, bool) -> None
        kinds = []  # type: list[str]
        for name in sorted({key[0] for key in datasets if key}, key=numbered):
            kind, new = numbered(name)[0], "layers" if name == "_layer_checkpoint_dependencies" else name
            if are_layers:
                new = kind + ("_%d" % kinds.count(kind)) * (kind in kinds)
                kinds.append(kind)
            inside = {key[1:]: item for key, item in datasets.items() if key[:1] == (name,)}
            if isinstance(inside.get(()), h5py.Dataset):
                target[new] = inside[()][()]
            else:
                move(inside, target.create_group(new), new == "layers")

    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        with h5py.File(io.BytesIO(old.read(WEIGHTS)), "r") as file, h5py.File(repacked, "w") as target:
            items = {}  # type: dict[tuple[str, ...], Any]
            file.visititems(lambda name, item: items.update({tuple(re.split(r"[\\/]", name)): item}))
            move(items, target, False)
        for name in old.namelist():
            new.writestr(name, repacked.getvalue() if name == WEIGHTS else old.read(name))
    return copy


def accept_either_separator(store):
    # type: (Any) -> None
    """Keras 2 names the groups of weights as its own system names paths, so Windows and Linux cannot swap files."""
    original = store.get

    def get(self, path):
        # type: (Any, str) -> Any
        spellings = (separator.join(re.split(r"[\\/]", path)) for separator in "/\\")
        return original(self, next((each for each in spellings if each + "/vars" in self.h5_file), path))

    store.get = get


def load(path, weights, scratch):
    # type: (str, str | None, str) -> tuple[Any, Any, str]
    """Keras, the model, and the version to record."""
    config, stated = describe(path)
    of_weights = describe(weights)[1] if weights else stated
    written = stated.get("keras_version") or of_weights.get("keras_version") or guessed_version(config)
    keras = keras_for(written)

    if zipfile.is_zipfile(path) and version_of(written) < (2, 16) <= version_of(keras.__version__):
        path = with_current_groups(path, scratch + "_repacked.keras")
    for name in ("tf_keras.src.saving.saving_lib", "keras.src.saving.saving_lib"):
        if name in sys.modules and version_of(keras.__version__) < (3,):
            accept_either_separator(sys.modules[name].H5IOStore)
    if version_of(written) >= (3,):  # early releases write this unused option, and later ones refuse it
        ignore_option(keras.layers.RandomRotation, "value_range")
    is_keras_1, objects = version_of(keras.__version__) < (2,), known_objects(keras)
    usable = config if is_keras_1 else modernised(config, written)
    if is_keras_1 and '"dim_ordering": "th"' in json.dumps(config):
        keras.backend.set_image_dim_ordering("th")
    if kind_of(path) == ".json" or usable != config or is_keras_1:
        model = keras.models.model_from_json(json.dumps(usable), custom_objects=objects)
        weights = weights or (path if kind_of(path) == ".h5" else None)
    elif os.name == "nt" and kind_of(path) == ".h5" and (2, 2) <= version_of(keras.__version__) < (3,):
        # Given a path, it makes checks on the absolute one that fail there on letters outside ASCII.
        with require("h5py").File(path, "r") as file:
            model = keras.models.load_model(file, custom_objects=objects, compile=False)
    else:
        model = keras.models.load_model(
            with_suffix(path, kind_of(path), scratch), custom_objects=objects, compile=False
        )
    if weights:
        is_nested = kind_of(weights) == ".h5" and "layer_names" not in of_weights and "layer_names0" not in of_weights
        suffix = ".weights.h5" if is_nested else kind_of(weights)
        if not is_nested and weights.endswith(".weights.h5"):
            weights = str(shutil.copy(weights, scratch + ".old.h5"))
        model.load_weights(with_suffix(weights, suffix, scratch + "_weights"))
    is_restored = restore_meaning(keras, model, written, of_weights.get("backend", "tensorflow"))
    return keras, model, keras.__version__ + (" set to act as %s" % written) * (is_restored or usable != config)


def flat(nested):
    # type: (Any) -> list[Any]
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    return [leaf for item in nested for leaf in flat(item)] if isinstance(nested, (list, tuple)) else [nested]


def node_of(tensor):
    # type: (Any) -> Any
    layer, index, _ = tensor._keras_history
    return (getattr(layer, "_inbound_nodes", None) or layer.inbound_nodes)[index]


def tensors_read(node):
    # type: (Any) -> list[Any]
    keywords = getattr(node, "arguments", None)
    read = flat([getattr(node, "keras_inputs", node.input_tensors), keywords if isinstance(keywords, dict) else []])
    return [each for each in read if hasattr(each, "_keras_history")]


def calls_in(model):
    # type: (Any) -> list[tuple[str, Any, Any]]
    """The name, the layer and the node of each call: "dense", and then "dense@1"."""
    by_layer, waiting = {}, list(model.outputs)  # type: dict[int, dict[int, Any]], list[Any]
    while waiting:
        tensor = waiting.pop()
        layer, index, _ = tensor._keras_history
        if index not in by_layer.setdefault(id(layer), {}):
            by_layer[id(layer)][index] = layer, node_of(tensor)
            waiting.extend(tensors_read(node_of(tensor)))
    return [
        (calls[index][0].name + ("@%d" % number) * bool(number), calls[index][0], calls[index][1])
        for calls in by_layer.values()
        for number, index in enumerate(sorted(calls))
    ]


def named_tensors(keras, model, inner):
    # type: (Any, Any, bool) -> dict[str, Any]
    """With `inner`, also those of the models inside it, which are called once more for that."""
    found = {}
    for name, layer, node in calls_in(model):
        for index, tensor in enumerate(flat(node.output_tensors)):
            found[name + (":%d" % index) * bool(index)] = tensor
        if inner and hasattr(layer, "layers") and getattr(layer, "inputs", None) and not has_state(layer):
            own = {id(each) for each in layer.inputs}
            inside = sorted((key, x) for key, x in named_tensors(keras, layer, inner).items() if id(x) not in own)
            probe = keras.models.Model(
                list(layer.inputs), [x for _, x in inside], name="inside_" + name.replace("@", "_")
            )
            training = {"training": True} if keywords_of(node).get("training") else {}
            given = flat(node.input_tensors)[: len(layer.inputs)]
            results = flat(probe(given if len(given) > 1 else given[0], **training))
            found.update((name + "/" + key, x) for (key, _), x in zip(inside, results))
    return {name: x for name, x in found.items() if hasattr(x, "_keras_history")}


def keywords_of(node):
    # type: (Any) -> Any
    arguments = getattr(node, "arguments", None)
    return (
        getattr(arguments, "kwargs", None)
        or getattr(node, "call_kwargs", None)
        or (arguments if isinstance(arguments, dict) else {})
    )


def has_state(model):
    # type: (Any) -> bool
    return any(hasattr(layer, "states") and getattr(layer, "stateful", False) for layer in all_layers(model))


def output_names(model, tensors):
    # type: (Any, dict[str, Any]) -> list[str]
    names = []  # type: list[str]
    for output in model.outputs:
        name = min((name for name, x in tensors.items() if x._keras_history == output._keras_history), key=len)
        while name in names:
            name += "_"
        tensors[name] = output
        names.append(name)
    return names


def predict(keras, model, arrays):
    # type: (Any, Any, list[Any]) -> list[Any]
    if version_of(keras.__version__) >= (3,):
        given = [keras.ops.convert_to_tensor(x, "string" if x.dtype == object else None) for x in arrays]
        return [np.array(keras.ops.convert_to_numpy(y)) for y in flat(model(given, training=False))]
    if is_multi_backend(keras.__version__) or not require("tensorflow").executing_eagerly():
        return [np.array(y) for y in flat(model.predict_on_batch(arrays))]
    tf = require("tensorflow")
    given = [tf.constant(x) for x in arrays]
    try:
        return [np.array(y) for y in flat(model(given, training=False))]
    except tf.errors.OpError as error:
        if not re.search("NHWC|NCHW|NDHWC|[Gg]roup", error.message):
            raise
        # On a CPU, only XLA has these kernels.
        return [np.array(y) for y in flat(tf.function(lambda: model(given, training=False), jit_compile=True)())]


def record(arguments, calls, scratch):
    # type: (Any, list[dict[str, Any]], str) -> dict[str, Any]
    keras, model, version = load(arguments.model, arguments.weights, scratch)
    inputs = calls[0]
    if not getattr(model, "inputs", None):  # a Sequential that was never told its input's shape
        (x,) = inputs.values()
        model = keras.models.Sequential([keras.layers.InputLayer(x.shape[1:])] + model.layers)
    tensors = named_tensors(keras, model, arguments.layers or any("/" in name for name in arguments.fetch))
    outputs = output_names(model, tensors)
    if len(inputs) == len(model.inputs) == 1 and not set(inputs) <= set(tensors):  # a name that Keras made up
        tensors[next(iter(inputs))] = model.inputs[0]
    fed, fetched = sorted(inputs), arguments.fetch or outputs
    for name in set(fed + fetched) - set(tensors):
        sys.exit("the model has no tensor %r; it has %s" % (name, ", ".join(sorted(tensors))))
    given = {id(tensors[name]) for name in fed}
    is_whole = arguments.layers and all(id(x) in given for x in model.inputs)
    inner = [name for name in sorted(tensors) if is_whole and id(tensors[name]) not in given]
    probe = keras.models.Model(
        [tensors[name] for name in fed], [tensors[name] for name in fetched + inner], name="recorded"
    )
    if "set to act" in version and version_of(version) < (3,):  # in a graph, the changed layers must be called anew
        probe = keras.models.Model(probe.inputs, probe(probe.inputs if len(fed) > 1 else probe.inputs[0]), name="anew")
    recording = {"input/" + name: x for name, x in inputs.items()}
    for number, changes in enumerate(calls if has_state(model) else calls[:1], 1):
        results = predict(keras, probe, [changes.get(name, inputs[name]) for name in fed])
        suffix = str(number) * (number > 1)
        recording.update(("input%s/%s" % (suffix, name), x) for name, x in changes.items())
        recording.update(("output%s/%s" % (suffix, name), y) for name, y in zip(fetched, results))
        recording.update(("tensor/" + name, y) for name, y in zip(inner * (number == 1), results[len(fetched) :]))
    recording["recording"] = np.array(json.dumps({"format": 2, "framework": "Keras", "version": version}), "U")
    return recording


def each_text(function, array):
    # type: (Callable[[Any], Any], Any) -> Any
    return np.array([function(each) for each in array.ravel().tolist()], object).reshape(array.shape)


def escaped(error):
    # type: (Any) -> tuple[str, int]
    """Python 3's "surrogateescape", which Python 2 lacks."""
    units = "".join("\\udc%02x" % byte for byte in bytearray(error.object[error.start : error.end]))
    return json.loads('"%s"' % units), error.end


def to_bytes(text):
    # type: (Any) -> Any
    if isinstance(text, bytes):
        return text
    parts = re.split(json.loads('"([\\udc00-\\udcff])"'), text)
    return b"".join(bytes(bytearray([ord(x) & 255])) if odd % 2 else x.encode("utf-8") for odd, x in enumerate(parts))


def read_calls(path):
    # type: (str) -> list[dict[str, Any]]
    """The first call's inputs, and for each later call those that differ."""
    calls = [{} for _ in range(SUCCESSIVE_CALLS)]  # type: list[dict[str, Any]]
    with np.load(path, allow_pickle=False) as archive:
        for key in archive.files:
            array = archive[key]
            if key.startswith(UNEVEN_TEXT):
                key, array = key[len(UNEVEN_TEXT) :], np.array(json.loads(array.tobytes().decode()), object)
            later = re.match(r"(?s)ngimport/input(\d)/(.*)", key)
            array = each_text(to_bytes, array) if array.dtype.kind in "OSU" else array
            calls[int(later.group(1)) - 1 if later else 0][later.group(2) if later else key] = array
    return calls


def entry(name, array):
    # type: (str, Any) -> tuple[str, Any]
    """NumPy's files hold no bfloat16, and text at one width. Where that would be mostly padding, it goes as JSON."""
    if array.dtype != object:
        return name, array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    codecs.register_error("escaped", escaped)
    array = each_text(lambda x: x.decode("utf-8", "escaped") if isinstance(x, bytes) else x, array)
    lengths = [len(text) for text in array.flat] or [0]
    if max(lengths) * len(lengths) > max(1 << 22, 4 * sum(lengths)) or any(x[-1:] == "\0" for x in array.flat):
        return UNEVEN_TEXT + name, np.frombuffer(json.dumps(array.tolist()).encode(), np.uint8)
    return name, array.astype("U")


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description="Record a model's results in Keras.")
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--output", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--signature")
    parser.add_argument("--fetch", action="append", default=[])
    parser.add_argument("--layers", action="store_true")
    arguments = parser.parse_args()
    if arguments.signature:
        parser.error("a Keras model has no signatures")
    calls, here, folder = read_calls(arguments.inputs), os.getcwd(), tempfile.mkdtemp()
    model, weights = (path and os.path.abspath(path) for path in (arguments.model, arguments.weights))
    # Copies go by relative names, since the temporary folder's path may have any letters too.
    os.chdir(folder)
    try:
        arguments.model, arguments.weights = with_ascii_name(model, "given.h5"), with_ascii_name(weights, "weights.h5")
        recording = record(arguments, calls, "model")
    finally:
        os.chdir(here)
        shutil.rmtree(folder)
    with open(arguments.output, "wb") as file:
        np.savez(file, **dict(entry(*pair) for pair in recording.items()))


if __name__ == "__main__":
    main()
