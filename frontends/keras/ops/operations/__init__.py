"""The nodes of `keras.ops`, and those of TensorFlow's functions that have the same arguments."""
