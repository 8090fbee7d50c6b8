"""Caffe's layers, by family."""

from frontends.caffe.ops.base import REGISTRY
from ngcore.support.importing import import_all

__all__ = ["REGISTRY"]

import_all(__name__)
