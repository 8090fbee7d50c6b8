"""TensorFlow Lite's translators. A parameter's default is the interpreter's for an operator without options."""

from __future__ import annotations

from frontends.common.translators import Registry
from frontends.tflite.tensorflow_operators import ANY_VALUES, PLAIN_VALUES

# Linking leaves no node for these.
_LINKED = ("CALL_ONCE", "HASHTABLE", "STABLEHLO_COMPOSITE", "VAR_HANDLE")


class _LiteRegistry(Registry):
    def operators(self) -> list[str]:
        own = (op for op in super().operators() if not op.startswith("<"))
        return sorted([*own, *_LINKED, *ANY_VALUES, *PLAIN_VALUES])


REGISTRY = _LiteRegistry()
translator = REGISTRY.translator
