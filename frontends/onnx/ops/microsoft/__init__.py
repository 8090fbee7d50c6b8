"""The operators that onnxruntime's optimisers and quantisers write. Their only definition is onnxruntime's code."""
