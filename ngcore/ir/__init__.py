"""The graph itself: lengths, axes, types, nodes, primitives and subgraphs. It knows no particular operation."""
