"""Turning a graph of primitives into a graph of ONNX operators, by rules."""
