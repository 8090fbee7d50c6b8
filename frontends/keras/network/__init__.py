"""From a tree of layers to source nodes."""
