"""TensorFlow's functions and nodes, which Keras 2 wraps in layers when they are applied to its tensors."""
