"""CNTK's primitive operators, by family. Its layers and most of its losses are blocks of these."""

from frontends.cntk.ops.registry import REGISTRY
from ngcore.support.importing import import_all

__all__ = ["REGISTRY"]

import_all(__name__)
