"""Translators for ONNX's operators, by family."""

from importlib import import_module

from frontends.onnx.ops.registry import COMMON_FAMILIES, REGISTRY

__all__ = ["REGISTRY"]

for _family in COMMON_FAMILIES:
    import_module(f"{__name__}.{_family}")
REGISTRY.mark_common()
