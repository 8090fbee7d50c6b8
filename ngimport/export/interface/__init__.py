"""The inputs and outputs of an imported model's ONNX file: their names, types and defaults."""
