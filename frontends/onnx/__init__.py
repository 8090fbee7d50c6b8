"""The frontend for ONNX models."""
