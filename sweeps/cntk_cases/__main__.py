"""Write seeded random CNTK models with their results: `python sweeps/cntk_cases DIR --count N --seed S`."""

import argparse
import json
import os
import re
import shutil
import sys

import arithmetic
import cntk as C
import numpy as np
import shapes
import windows
from drawing import Draw

FAMILIES = windows.FAMILIES + arithmetic.FAMILIES + shapes.FAMILIES
ATTEMPTS = 50


def save(model, draw, path):
    model.save(path)
    with open(path, "rb") as file:
        data = file.read()
    for pattern, replacement in draw.edits:
        data, count = re.subn(pattern, replacement, data, flags=re.DOTALL)
        assert count, pattern
    with open(path, "wb") as file:
        file.write(data)


def write_case(folder, family, seed):
    draw = Draw(seed)
    with C.default_options(dtype=draw.dtype):
        built = family(draw)
    path = os.path.join(folder, "model.cntk")
    save(C.combine([C.alias(output, "y%d" % i) for i, output in enumerate(built.outputs)]), draw, path)
    model = C.load_model(path)
    feeds = {argument: draw.feeds[argument.name] for argument in model.arguments}
    _, results = model.forward(feeds, model.outputs)
    np.savez(os.path.join(folder, "inputs.npz"), **{argument.name: array for argument, array in feeds.items()})
    np.savez(os.path.join(folder, "expected.npz"), **{output.name: array for output, array in results.items()})
    covers = " ".join([family.__name__, np.dtype(draw.dtype).name, *draw.notes])
    with open(os.path.join(folder, "case.json"), "w") as file:
        json.dump({"model": "model.cntk", "tier": "core", "covers": covers}, file)


def accepted(folder, family, seed):
    """Try a configuration in a process of its own, since CNTK rejects some by crashing."""
    os.makedirs(folder)
    child = os.fork()
    if child == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        try:
            write_case(folder, family, seed)
        except Exception:
            os._exit(1)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        shutil.rmtree(folder)
    return os.path.exists(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    order = np.random.RandomState(arguments.seed).permutation(len(FAMILIES))
    for index in range(arguments.count):
        family = FAMILIES[order[index % len(FAMILIES)]]
        folder = os.path.join(arguments.directory, "cntk", "%s_%d_%d" % (family.__name__, arguments.seed, index))
        shutil.rmtree(folder, ignore_errors=True)
        if not any(accepted(folder, family, [arguments.seed, index, attempt]) for attempt in range(ATTEMPTS)):
            sys.exit("CNTK rejected %d configurations of %s in a row" % (ATTEMPTS, family.__name__))


if __name__ == "__main__":
    main()
