"""Between the forms in which callers pass and get tensors, and those that a graph takes and gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from frontends.common.maps import MapColumns
from frontends.common.nodes import Port, SourceNode
from frontends.common.specs import TensorSpec, declared_type
from ngcore.ir.arrays import from_box, to_array, to_box
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import ListType, OptionalType, type_of
from ngcore.support.dtypes import FLOAT32, Array

# From a port and its result, in Python's terms, to the result in the form that the feeds had.
Restore = Callable[[Port, Any], Any]


@dataclass(eq=False, repr=False, kw_only=True)
class Packing:
    """For arrays, lists of them and optional values. A frontend that takes other forms extends this."""

    # Whether all inputs share one batch axis, and a batch may be a list of sequences that differ in length.
    takes_ragged_batches: ClassVar[bool] = False

    # The nodes that read more than one step of such a sequence.
    along_sequences: Collection[SourceNode] = frozenset()
    # The inputs that the file marks as sparse, each with its width if it is a vector, which then stays sparse.
    sparse: Mapping[Port, int | None] = field(default_factory=dict)
    # The inputs that may be fed as a dict, and the outputs that `Model.run` gives as a list of dicts.
    maps: Mapping[Port, MapColumns] = field(default_factory=dict)

    def accept(self, port: Port, given: Any, spec: TensorSpec) -> Array:
        """One feed as an array or a box."""
        if port in self.maps and isinstance(given, Mapping):
            return self.maps[port].row(given, spec.dtype)
        if spec.kind == "tensor":
            return to_array(given, spec.dtype)
        if type := declared_type(spec):
            return to_box(given, type)
        # What the file leaves open comes from the feed. If that is absent or empty, any choice will do.
        items = given if "list" in spec.kind and isinstance(given, list | tuple) else [given]
        arrays = [to_array(item, spec.dtype) for item in items if item is not None]
        dtype = arrays[0].dtype if arrays else spec.dtype or FLOAT32
        if "list" in spec.kind:
            type = ListType(dtype).holding(*(array.shape for array in arrays))
        else:
            type = type_of(arrays[0]) if arrays else TensorType(dtype, ())
        return to_box(given, OptionalType(type) if "optional" in spec.kind else type)

    def arrange(
        self, feeds: Mapping[Port, Array], specs: Mapping[Port, TensorSpec]
    ) -> tuple[dict[Port, Array], Restore]:
        """Accept feeds in a looser form than declared: the declared form, and how to answer in kind."""
        return dict(feeds), lambda port, result: result

    def unboxed(self, arranged: Array) -> Any:
        """An arranged feed as an array, or as a padded one and its lengths."""
        return from_box(arranged)

    def as_recorded(self, result: Any) -> Any:
        """A graph's result for an inner tensor, in the form that a recorder writes and `accept` takes."""
        return result

    def recorded_spec(self, port: Port, spec: TensorSpec) -> TensorSpec:
        """The type that a feed has in that form, if the caller described it as `spec`."""
        return spec

    def sequence_axis(self, port: Port, spec: TensorSpec | None = None) -> str | None:
        """The name of a tensor's ragged axis, unless the caller's `spec` leaves it out.

        Tensors that share one have sequences of the same lengths.
        """
        return None

    def takes_sequences(self, port: Port) -> bool:
        """Many feed-forward models have a sequence axis that nothing uses."""
        return bool(self.along_sequences) and self.sequence_axis(port) is not None
