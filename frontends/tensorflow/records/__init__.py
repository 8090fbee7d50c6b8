"""How TensorFlow spells records: tf.Example, lines of CSV, and the TFRecord files that hold them."""
