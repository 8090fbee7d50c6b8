"""The containers that Keras saves a model in."""
