"""Branches and loops.

`expansion` rewrites TensorFlow 2's in TensorFlow 1's terms, so that there is one form to reason about. `scopes`
works out which of them each node is in, and `structuring` makes each a single node with bodies.
"""
