"""Save Keras models with other tools' ports of them, faithful and faulty, for `ports.py`.

    python sweeps/pairing/make_ports.py FOLDER

It runs under TensorFlow 2.15 with tf2onnx 1.16. Each model's `ports.json` says which layer each fault is in.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf2onnx
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

keras, layers = tf.keras, tf.keras.layers
OPERATORS = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
PRODUCTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
KEEP_SCALE = ("MAX_POOL_2D", "AVERAGE_POOL_2D", "RESHAPE", "PAD", "EXPAND_DIMS", "SQUEEZE")


def normed(x, layer, activation="relu"):
    x = layers.BatchNormalization()(layer(x))
    return layers.Activation(activation)(x) if activation else x


def residual():
    x = image = keras.Input((16, 16, 3), name="image")
    x = layers.MaxPool2D()(normed(x, layers.Conv2D(16, 3, padding="same")))
    for _ in range(2):
        y = normed(x, layers.Conv2D(16, 3, padding="same", use_bias=False))
        x = layers.ReLU()(layers.Add()([x, normed(y, layers.Conv2D(16, 3, padding="same"), None)]))
    x = layers.Dense(32, "relu")(layers.Flatten()(layers.AveragePooling2D()(x)))
    return keras.Model(image, layers.Dense(10, "softmax")(x))


def mobile():
    x = image = keras.Input((16, 16, 3), name="image")
    x = normed(layers.ZeroPadding2D(((0, 1), (0, 1)))(x), layers.Conv2D(8, 3, 2), "relu6")
    for activation in ("relu6", "swish"):
        y = normed(normed(x, layers.Conv2D(24, 1), activation), layers.DepthwiseConv2D(3, padding="same"), activation)
        gate = layers.Conv2D(24, 1, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
        x = layers.Add()([x, normed(layers.Multiply()([y, gate]), layers.Conv2D(8, 1), None)])
    return keras.Model(image, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))


def two_headed():
    image, facts = keras.Input((12, 12, 2), name="image"), keras.Input((6,), name="facts")
    x = layers.Conv2D(8, 3, activation="relu")(image)
    x = layers.Concatenate()([layers.Conv2D(8, size, padding="same", activation="relu")(x) for size in (1, 3, 5)])
    mask = layers.Conv2DTranspose(2, 2, 2, activation="sigmoid")(x)
    x = layers.Concatenate()([layers.GlobalMaxPool2D()(x), layers.Dense(16, "tanh")(facts)])
    return keras.Model([image, facts], [mask, layers.Dense(4)(x), layers.Dense(4)(x)])


def transformer():
    x = steps = keras.Input((8, 6), name="steps")
    x = layers.Conv1D(32, 3, padding="same", activation="relu")(x)
    x = layers.LayerNormalization()(layers.Add()([x, layers.MultiHeadAttention(2, 16)(x, x)]))
    x = layers.LayerNormalization()(layers.Add()([x, layers.Dense(32)(layers.Dense(64, "gelu")(x))]))
    return keras.Model(steps, layers.Dense(5)(layers.GlobalAveragePooling1D()(x)))


def recurrent():
    steps = keras.Input((6, 5), name="steps", batch_size=1)
    x = layers.LSTM(16, return_sequences=True)(layers.Dense(12, "relu")(steps))
    return keras.Model(steps, layers.Dense(3)(layers.GRU(8)(x)))


def to_tflite(model, form="float", samples=()):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] * (form != "float")
    converter.target_spec.supported_types = [tf.float16] * (form == "float16")
    if form == "int8":
        converter.representative_dataset = lambda: iter(samples)
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def to_onnx(model):
    specs = [tf.TensorSpec(x.shape, name=x.name) for x in model.inputs]
    first = [x.name for x in model.inputs if len(x.shape) == 4]
    return tf2onnx.convert.from_keras(model, specs, opset=15, inputs_as_nchw=first)[0].SerializeToString()


def clipped(data):
    """For each product in turn, the file with a quarter of that one's range, and the name of its result."""
    for position in range(len(flatbuffer_utils.convert_bytearray_to_object(data).subgraphs[0].operators)):
        model = flatbuffer_utils.convert_bytearray_to_object(data)
        graph = model.subgraphs[0]
        kinds = [OPERATORS[model.operatorCodes[each.opcodeIndex].builtinCode] for each in graph.operators]
        if kinds[position] not in PRODUCTS:
            continue
        narrowed = {graph.operators[position].outputs[0]}
        name = graph.tensors[min(narrowed)].name.decode()
        for kind, operator in zip(kinds, graph.operators):
            if kind in KEEP_SCALE and operator.inputs[0] in narrowed:
                narrowed.add(operator.outputs[0])
            elif kind == "CONCATENATION" and narrowed.intersection(operator.inputs):
                break
            elif kind in PRODUCTS and operator.inputs[0] in narrowed and operator.inputs[2] >= 0:
                bias = graph.tensors[operator.inputs[2]]
                bias.quantization.scale = bias.quantization.scale / 4
                model.buffers[bias.buffer].data = (
                    np.frombuffer(model.buffers[bias.buffer].data.tobytes(), "i4") * 4
                ).view(np.uint8)
        else:
            for index in narrowed:
                graph.tensors[index].quantization.scale = graph.tensors[index].quantization.scale / 4
            yield bytes(flatbuffer_utils.convert_object_to_bytearray(model)), name


def save(build, folder):
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    model, generator = build(), np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign_add(generator.uniform(-0.3, 0.3, weight.shape).astype(np.float32))

    def drawn(count):
        return {x.name: generator.normal(size=(count, *x.shape[1:])).astype(np.float32) for x in model.inputs}

    np.savez(folder / "inputs.npz", **drawn(4))
    model.save(folder / "model.h5")
    files = {"float.tflite": to_tflite(model), "tf2onnx.onnx": to_onnx(model)}
    ports = {"faithful": [*files], "calibrated": [], "faults": {}, "clipped": {}}
    if build is not recurrent:
        samples = [drawn(1) for _ in range(64)]
        files |= {f"{form}.tflite": to_tflite(model, form, samples) for form in ("int8", "dynamic", "float16")}
        ports["calibrated"] = [name for name in files if name not in ports["faithful"]]
        for number, (data, name) in enumerate(clipped(files["int8.tflite"])):
            files[f"clipped{number}.tflite"], ports["clipped"][f"clipped{number}.tflite"] = data, name
    weighted = [layer for layer in model.layers if layer.weights and len(layer.weights[0].shape) > 1]
    for number, layer in enumerate((weighted[1], weighted[-2 if len(weighted) > 3 else 0])):
        kept = layer.weights[0].numpy()
        layer.weights[0].assign(kept * (1 + 0.05 * (generator.choice([-1, 1], kept.shape) if number else 1)))
        faulty = {f"fault{number}.tflite": to_tflite(model), f"fault{number}.onnx": to_onnx(model)}
        layer.weights[0].assign(kept)
        files |= faulty
        ports["faults"] |= dict.fromkeys(faulty, layer.name)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / "ports.json").write_text(json.dumps(ports))


if __name__ == "__main__":
    for each in (residual, mobile, two_headed, transformer, recurrent):
        if not Path(sys.argv[1], each.__name__, "ports.json").exists():
            save(each, Path(sys.argv[1], each.__name__))
