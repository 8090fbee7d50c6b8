"""What is made by rewriting an ordinary graph: Grappler's fused nodes, early tensor arrays, and backward steps."""

import re

import tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer


def replaced(draw, build, arrays, rewrite):
    """The output of `build` from the graph that `rewrite` makes."""
    inputs = [draw.fed(array) for array in arrays]
    with tf.Graph().as_default() as graph, tf.device("/cpu:0"):
        own = [tf.placeholder(array.dtype, array.shape, "in%d" % i) for i, array in enumerate(arrays)]
        tf.add_to_collection("train_op", tf.identity(build(*own), "out"))
    mapping = {"in%d" % i: x for i, x in enumerate(inputs)}
    changed = rewrite(graph)
    draw.notes += sorted({node.op for node in changed.node} - {node.op for node in graph.as_graph_def().node})
    return tf.import_graph_def(changed, mapping, ["out:0"])


def grappler(graph):
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, tf.train.export_meta_graph(graph=graph))


def fused(draw):
    draw.hardship.avoid("nan", "infinity", "empty", "misfit")  # Grappler counts on the shapes that it was given.
    kind = draw.choice("conv conv conv3d depthwise matmul unary")
    activations = [tf.identity, tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.leaky_relu, tf.tanh, tf.sigmoid]
    activations += [lambda y: y * tf.sigmoid(y), lambda y: 0.5 * y * (1 + tf.erf(y * 0.7071067811865476))]
    shape = {"matmul": [2, 3], "conv3d": [1, 4, 4, 4, 3]}.get(kind, [2, 5, 5, 3])

    def build(x, other):
        def weight(*lengths):
            return tf.constant(draw.array(lengths))

        stride, padding = draw.integer(1, 2), draw.choice("SAME VALID")
        if kind == "unary":
            return tf.sqrt(tf.nn.relu(tf.tanh(tf.exp(-x))))
        y = {
            "conv": lambda: tf.nn.conv2d(x, weight(2, 3, 3, 3), [1, stride, stride, 1], padding),
            "conv3d": lambda: tf.nn.conv3d(x, weight(2, 2, 2, 3, 3), [1] * 5, padding),
            "depthwise": lambda: tf.nn.depthwise_conv2d(x, weight(2, 2, 3, 1), [1, stride, stride, 1], padding),
            "matmul": lambda: tf.matmul(x, weight(3, 3), transpose_b=draw.chance()),
        }[kind]()
        if kind == "conv" and draw.chance(0.4):
            y = tf.nn.fused_batch_norm(y, weight(3), weight(3), weight(3), abs(weight(3)), is_training=False)[0]
        else:
            y = tf.nn.bias_add(y, weight(3))
        return draw.choice(activations)(y + other if y.shape == other.shape and draw.chance() else y)

    return replaced(draw, build, [draw.array(shape), draw.array(shape)], grappler)


def early_arrays(graph):
    """As before TensorFlow 1.0, whose arrays had no flow of their own."""
    definition = graph.as_graph_def()
    definition.versions.producer = 25  # Later graphs may not hold them.
    arrays = [node.name for node in definition.node if node.op == "TensorArrayV3"]
    for node in definition.node:
        node.op = re.sub(r"(TensorArray\w*)V3", r"\1V2", node.op)
        node.attr.pop("identical_element_shapes", None)
        if node.op == "Enter" and node.input[0] in arrays:
            node.attr["T"].type = tf.string.as_datatype_enum
        node.input[:] = [
            name[:-2] + "/flow" if name[:-2] in arrays and name[-2:] == ":1" else name for name in node.input
        ]
    for name in arrays:
        with tf.Graph().as_default():
            definition.node.extend([tf.constant(0.0, name=name + "/flow").op.node_def])
    return definition


def old_arrays(draw):
    draw.hardship.avoid("empty", "misfit")
    tf.disable_control_flow_v2()

    def build(x):
        if draw.chance():
            return tf.scan(lambda total, row: tf.tanh(total) + row, x, reverse=draw.chance())
        rows = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False).write(0, x).write(1, x[1:] * 2)
        return rows.concat() + tf.cast(rows.size(), x.dtype)

    return replaced(draw, build, [draw.array(draw.shape(1, 3))], early_arrays)


def stacks(draw):
    """The gradient of a loop keeps the loop's values on them."""
    tf.disable_control_flow_v2()
    shape = draw.shape(0, 2)
    x, count = tf.ensure_shape(draw.input(shape), shape), draw.setting(draw.integer(0, 4), "int32")

    def step(i, y):
        return i + 1, tf.cond(i < 2, lambda: y * x, lambda: tf.sin(y)) if draw.chance() else tf.tanh(y * x)

    return tf.gradients(tf.while_loop(lambda i, y: i < count, step, [0, x])[1], x)


def saliency(draw):
    """A layer's backward step as part of the model."""
    draw.hardship.avoid("nan", "infinity", "overflow", "empty")
    draw.differentiated = []
    x, w = draw.ranked(draw.array([2, *draw.integers(2, 3, 6), 3])), draw.weight([2, 2, 3, 3])
    size, stride, padding = draw.integer(1, 3), draw.integer(1, 2), draw.choice("SAME VALID")
    target, corners = draw.integers(2, 1, 8), draw.chance()
    layers = {
        "max pool": lambda: tf.nn.max_pool2d(x, size, stride, padding),
        "average pool": lambda: tf.nn.avg_pool2d(x, size, stride, padding),
        "max pool 3-D": lambda: tf.nn.max_pool3d(x[None], 2, stride, padding),
        "average pool 3-D": lambda: tf.nn.avg_pool3d(x[None], 2, stride, padding),
        "convolution": lambda: tf.nn.conv2d(x, w, stride, padding),
        "convolution 3-D": lambda: tf.nn.conv3d(x[None], w[None], [1] * 5, padding),
        "depthwise": lambda: tf.nn.depthwise_conv2d_native(x, w, [1, stride, stride, 1], padding),
        "bilinear": lambda: tf.image.resize_bilinear(x, target, corners),
        "bicubic": lambda: tf.image.resize_bicubic(x, target, corners),
        "nearest": lambda: tf.image.resize_nearest_neighbor(x, target, corners),
        "slice": lambda: x[1, ::-stride, None, 1:],
        "mirror": lambda: tf.pad(x, [[0, 0], [1, 2], [2, 0], [0, 0]], draw.choice("REFLECT SYMMETRIC")),
        "lrn": lambda: tf.nn.lrn(x, 1),
        "activations": lambda: tf.reciprocal(2 + tf.nn.softsign(tf.nn.selu(x))),
    }
    draw.notes.append(draw.choice(sorted(layers)))
    y = layers[draw.notes[-1]]()
    return [grad for grad in tf.gradients(y, [x, w], y) if grad is not None]


FAMILIES = [fused, fused, old_arrays, stacks, saliency, saliency]
