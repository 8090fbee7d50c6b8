"""Runs the model that a framework's side has saved."""

import json
from pathlib import Path

import harness
import numpy as np

import ngimport


def saved(folder, threads):
    files = json.loads(Path(folder, "files.json").read_text())
    model = ngimport.load(**{key: Path(folder, name) for key, name in files.items() if name}, threads=threads)
    feeds = dict(np.load(Path(folder, "feeds.npz")))
    return lambda: next(iter(model.run(feeds).values()))


harness.main("ngimport", resnet50=saved, lstm=saved)
