"""TensorFlow's operators, by family."""

from frontends.tensorflow.ops.registry import REGISTRY
from ngcore.support.importing import import_all

__all__ = ["REGISTRY"]

import_all(__name__)
