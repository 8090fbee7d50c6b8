"""Reverse-mode derivatives, from graph to graph. The rule of each primitive is beside it, in `ngcore.ops`."""
