"""Rewrites from graph to graph. A pass reuses the nodes that it does not change."""
