"""The registry that each family of operators adds to."""

from frontends.onnx.half_precision import WideningRegistry

REGISTRY = WideningRegistry()
translator = REGISTRY.translator
