"""Save seeded networks with and without a fault, and record the ones without. It runs in TensorFlow 1 or 2.

    PYTHON plant_in_tensorflow.py RECORDER FOLDER

FOLDER/cases.json lists them. One process does it all, because TensorFlow takes seconds to start.
"""

import json
import os
import runpy
import sys

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
IMAGE = [None, 6, 6, 4]
# Three formats and seven faults, so that a run of seeds pairs them anew each time.
FAULTS = [
    ("conv0", "weight"),
    ("conv1", "padding"),
    ("norm0", "epsilon"),
    ("loop", "weight"),
    ("pool1", "padding"),
    ("choice", "weight"),
    ("dense", "weight"),
]


class Network(tf.Module):
    def __init__(self, seed, fault, store):
        random = np.random.RandomState(seed)
        self.fault = fault
        self.activation = ["relu", "tanh", "elu"][random.randint(3)]
        self.statistics = random.uniform(0.5, 1.5, [4, 4]).astype(np.float32)
        self.weights = {}
        for layer in ["conv0", "conv1", "loop", "choice", "dense"]:
            array = random.standard_normal([3, 3, 4, 4] if "conv" in layer else [4, 4]) / 4
            array.flat[random.randint(array.size)] += 0.25 * (fault == (layer, "weight"))
            self.weights[layer] = store(array.astype(np.float32), name=layer + "_weight")

    def __call__(self, image):
        x = self.block("1", self.block("0", image))
        rows = tf.transpose(tf.reduce_mean(x, 2), [1, 0, 2])
        step, first = lambda state, row: tf.tanh(tf.matmul(state, self.weights["loop"]) + row), tf.ones_like(rows[0])
        states = tf.TensorArray(tf.float32, tf.shape(rows)[0])

        def body(time, state, states):
            return time + 1, step(state, rows[time]), states.write(time, state)

        _, _, states = tf.while_loop(lambda time, *_: time < tf.shape(rows)[0], body, [0, first, states], name="loop")
        x = tf.reduce_mean(states.stack(), 0)
        y = tf.cond(tf.reduce_max(x) < 9, lambda: tf.matmul(x, self.weights["choice"]), lambda: x, name="choice")
        return tf.nn.softmax(tf.matmul(y, tf.transpose(self.weights["dense"]), name="dense"), name="scores")

    def block(self, number, x):
        conv, norm, pool = "conv" + number, "norm" + number, "pool" + number
        sides = [0, 2] if self.fault == (conv, "padding") else [1, 1]
        x = tf.nn.conv2d(x, self.weights[conv], 1, [[0, 0], sides, sides, [0, 0]], name=conv)
        epsilon = 1e-2 if self.fault == (norm, "epsilon") else 1e-3
        x, _, _ = v1.nn.fused_batch_norm(x, *self.statistics, epsilon=epsilon, is_training=False, name=norm)
        x = getattr(tf.nn, self.activation)(x)
        return tf.nn.max_pool2d(x, 2, 1, "VALID" if self.fault == (pool, "padding") else "SAME", name=pool)


# Each of these returns the model's path, and what its layers' names start with.


def frozen(path, seed, fault):
    with tf.Graph().as_default() as graph:
        Network(seed, fault, tf.constant)(v1.placeholder(tf.float32, IMAGE, "image"))
    with open(path + ".pb", "wb") as file:
        file.write(graph.as_graph_def().SerializeToString())
    return path + ".pb", ""


def checkpoint(path, seed, fault):
    with tf.Graph().as_default(), v1.Session() as session:
        Network(seed, fault, v1.Variable)(v1.placeholder(tf.float32, IMAGE, "image"))
        session.run(v1.global_variables_initializer())
        return v1.train.Saver().save(session, path) + ".meta", ""


def saved_model(path, seed, fault):
    if not tf.executing_eagerly():
        with tf.Graph().as_default(), v1.Session() as session:
            image = v1.placeholder(tf.float32, IMAGE, "image")
            scores = Network(seed, fault, v1.Variable)(image)
            session.run(v1.global_variables_initializer())
            v1.saved_model.simple_save(session, path, {"image": image}, {"scores": scores})
        return path, ""
    network = Network(seed, fault, tf.Variable)
    serve = tf.function(lambda image: {"scores": network(image)}, [tf.TensorSpec(IMAGE)], autograph=False)
    tf.saved_model.save(network, path, serve)
    return path, "StatefulPartitionedCall/StatefulPartitionedCall/"


def main(recorder, folder):
    record, cases = runpy.run_path(recorder)["main"], []
    for seed in range(12):
        save, fault = [frozen, checkpoint, saved_model][seed % 3], FAULTS[seed % len(FAULTS)]
        stem = os.path.join(folder, str(seed))
        (good, prefix), (bad, _) = save(stem + "good", seed, None), save(stem + "bad", seed, fault)
        np.savez(stem + "inputs.npz", image=np.random.RandomState(seed).randn(2, *IMAGE[1:]).astype(np.float32))
        flags = ["--inputs", stem + "inputs.npz", "--output", stem + ".npz", "--fetch", "scores", "--layers"]
        sys.argv = [recorder, good, *flags]
        record()
        cases.append({"good": good, "bad": bad, "culprit": prefix + fault[0], "recording": stem + ".npz"})
    with open(os.path.join(folder, "cases.json"), "w") as file:
        json.dump(cases, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
