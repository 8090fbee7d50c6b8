"""onnxruntime's `InferenceSession`, for models of every format."""
