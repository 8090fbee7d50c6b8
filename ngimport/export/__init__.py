"""Turning a graph, or a whole imported model, into an ONNX file."""
