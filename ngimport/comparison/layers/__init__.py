"""Comparing layer by layer.

`division` cuts a model at the recorded tensors, `isolation` runs one of the pieces, `conditioning` tells rounding
from a fault, and `checking` gives each layer its two errors.
"""
