"""What the sides of the race share. It runs under each framework's own Python, from 3.6 on."""

import json
import os
import statistics
import sys
import time

import numpy as np

# The original ResNet-50: the channels and the blocks of each stage.
STAGES = [(64, 3), (128, 4), (256, 6), (512, 3)]
SIDE, CLASSES = 224, 1000
# One LSTM layer on one sequence.
STEPS, FEATURES, UNITS = 100, 128, 256
SECONDS = 1.0


def values(*shape):
    return np.random.RandomState(0).standard_normal(shape).astype(np.float32)


def resnet50(x, convolve, add_relu, max_pool, classify):
    """`convolve(x, inputs, outputs, size, stride, relu)` includes a batch norm."""
    x, inputs = max_pool(convolve(x, 3, 64, 7, 2, True)), 64
    for width, blocks in STAGES:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = convolve(convolve(x, inputs, width, 1, stride, True), width, width, 3, 1, True)
            y = convolve(y, width, 4 * width, 1, 1, False)
            x, inputs = add_relu(y, x if block else convolve(x, inputs, 4 * width, 1, stride, False)), 4 * width
    return classify(x, inputs)


def main(side, **models):
    """`SCRIPT MODEL FOLDER THREADS`. Each of `models` takes the last two, and gives a function that runs it."""
    name, folder, threads = sys.argv[1:]
    run = models[name](folder, int(threads))
    np.save(os.path.join(folder, side + ".npy"), run())
    times, deadline = [], time.perf_counter() + SECONDS
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(1e3 * statistics.median(times))


def hand_over(folder, feeds, path, weights=None):
    """Tell ngimport's side what to load from the folder, and what to feed."""
    np.savez(os.path.join(folder, "feeds.npz"), **feeds)
    with open(os.path.join(folder, "files.json"), "w") as file:
        json.dump({"path": path, "weights": weights}, file)
