"""TensorFlow Lite's own operators, by family. `tensorflow_operators.py` lists those that are TensorFlow's."""

from frontends.tflite.ops.registry import REGISTRY
from ngcore.support.importing import import_all

__all__ = ["REGISTRY"]

import_all(__name__)
