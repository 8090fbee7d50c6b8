"""Whole models as the converter writes them: quantised networks, control flow, variables, tables and Flex nodes."""

import tempfile

import numpy as np
import tensorflow as tf

layers = tf.keras.layers


def fed(draw, model, arrays):
    details = tf.lite.Interpreter(model_content=model).get_input_details()
    for detail, array in zip(details, arrays):
        scale, zero = detail["quantization"]
        draw.feeds[detail["name"]] = np.clip(array / scale + zero, -128, 127).astype(np.int8) if scale else array
    return model


def converted(draw, function, array, module=None, flex=False):
    draw.hardship.avoid("empty", "misfit", "stray", "overflow", "nan", "infinity")
    spec = tf.TensorSpec(array.shape, tf.string if array.dtype == object else array.dtype)
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module or tf.Module(), folder, tf.function(function).get_concrete_function(spec))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if flex:
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
            converter._experimental_lower_tensor_list_ops = False
        return fed(draw, converter.convert(), [array])


def network(draw):
    draw.hardship.avoid("empty", "misfit", "stray", "overflow", "nan", "infinity")
    tf.keras.utils.set_random_seed(draw.integer(0, 1000))
    x = y = tf.keras.Input((12, 11, 3), batch_size=draw.integer(1, 2))
    for _ in range(3):
        y = draw.pick(
            lambda y: layers.Conv2D(16, 3, draw.integer(1, 2), "same", activation=draw.pick("relu", "swish"))(y),
            lambda y: y + layers.SeparableConv2D(y.shape[-1], 3, padding="same", dilation_rate=2)(y),
            lambda y: y * layers.Dense(y.shape[-1], "sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y)),
            lambda y: layers.Concatenate()([layers.LeakyReLU()(y), layers.AveragePooling2D(3, 1, "same")(y)]),
            lambda y: layers.Conv2DTranspose(4, 3, 2, "same")(y),
        )(y)
    y = layers.Dense(7)(layers.Flatten()(y))
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(x, [y, tf.nn.softmax(y)]))
    converter.optimizations, kind = [tf.lite.Optimize.DEFAULT], draw.pick("float16", "int8", "int8", "int16")
    draw.notes.append(kind)
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    else:
        converter.representative_dataset = lambda: ([draw.values(x.shape, "float32")] for _ in range(4))
    if kind == "int16":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        ]
    elif kind == "int8" and draw.chance():
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return fed(draw, converter.convert(), [draw.values(x.shape, "float32")])


def program(draw):
    module, w = tf.Module(), draw.values([3, 3], "float32")
    module.total = tf.Variable(draw.values([3], "float32"))

    def collect(x):
        rows = tf.TensorArray(tf.float32, 4, element_shape=[3])
        for i in tf.range(4):
            rows = rows.write(i, tf.tanh(tf.linalg.matvec(w, x[i])))
        return rows.stack()

    def accumulate(x):
        for i in tf.range(4):
            if x[i, 0] > 0:
                module.total.assign_add(x[i])
        return x * module.total

    def branch(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: x @ w, lambda: tf.cos(x[1:]))

    def beyond_builtins(x):
        return tf.math.erf(tf.roll(x, 1, 0)) + tf.math.cumprod(x, 1)

    function = draw.pick(collect, collect, accumulate, branch, beyond_builtins)
    draw.notes.append(function.__name__)
    flex = function is beyond_builtins or (function is collect and draw.chance())
    return converted(draw, function, draw.values([4, 3], "float32"), module, flex)


def vocabulary(draw):
    module, words, numbers = tf.Module(), np.array([b"a", b"bc", "é".encode()], object), np.int64([4, 2, 9])
    keys, values, default = draw.pick((words, numbers, -1), (numbers, words, "?"))
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys[:2], values[:2]), default)
    return converted(draw, module.table.lookup, keys[draw.random.randint(3, size=5)], module)


FAMILIES = [network, program, vocabulary]
