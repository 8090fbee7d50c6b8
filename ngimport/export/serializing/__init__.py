"""Naming a graph of ONNX operators, and serialising it."""
