"""The registry that each family of operators adds to."""

from frontends.onnx.half_precision import WideningRegistry

# Before opset 7, these told a runtime which buffers it could reuse and which results it could skip.
REGISTRY = WideningRegistry(ignored=("consumed_inputs", "output_sequence").__contains__)
translator = REGISTRY.translator
