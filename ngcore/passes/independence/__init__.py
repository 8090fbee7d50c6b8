"""Proving from a graph that it gives each item of a batch what it would give that item alone.

The graph is built twice over, for the batch and for one item, which settles all arithmetic on lengths.
`dependence` says what is then known of a value, `axis_maps` where each primitive puts its operands' axes, and `proof`
walks the graph.
"""

from ngcore.passes.independence.dependence import ItemAxis
from ngcore.passes.independence.proof import item_axes

__all__ = ["ItemAxis", "item_axes"]
