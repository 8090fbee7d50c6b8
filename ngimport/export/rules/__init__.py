"""What each primitive and composite is in ONNX. Each module here adds to a `rule` of its own."""

from ngcore.support.importing import import_all
from ngimport.export.rules import activations, convolutions, normalization, products, signals, tail_accuracy
from ngimport.export.selection.sites import Rules

# These recognise several nodes as one, so they are tried first.
_FUSING = (tail_accuracy, activations, convolutions, products, normalization, signals)
_FAMILIES = dict.fromkeys([*_FUSING, *import_all(__name__)])

RULES = Rules.joined(*(family.rule for family in _FAMILIES if hasattr(family, "rule")))
