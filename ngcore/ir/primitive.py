"""What a node can be: a primitive, whole in one place, or a composite of primitives."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import Axis, TensorType, unnamed
from ngcore.ir.containers import BOX, type_of
from ngcore.ir.footprint import require_memory
from ngcore.ir.graph import Graph, Node, Value, ancestors
from ngcore.support import limits
from ngcore.support.dtypes import STRING, Array, as_dtype
from ngcore.support.errors import Error, ShapeError, located

# Static results up to this many elements are kept; larger ones would be second copies of the weights.
_KEPT_SIZE = 4096
# Of a long run of those, one in so many is kept too, or each reader along it would start from the beginning.
_KEPT_EVERY = 32

_Parameters = ParamSpec("_Parameters")

# The cost's derivative by one value. None is zero, and a tuple's derivative is a Python tuple of its items'.
Cotangent: TypeAlias = "Value | tuple[Cotangent, ...] | None"
# From the derivative by the result, the result, the operands and the attributes, to the derivatives by the operands.
# Those at the end that have none, such as shapes and indices, may be left out.
DerivativeRule: TypeAlias = Callable[..., Sequence[Cotangent]]

# Every primitive of the modules that have been imported, by name.
PRIMITIVES: dict[str, Primitive] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """An operation with one result. Its rules take the operands by position and the attributes by keyword."""

    # For people. Code compares primitives themselves, or asks for a property.
    name: str
    # From values to the result's type. It runs again on integer lengths before any array is touched.
    infer: Callable[..., TensorType]
    # From arrays to the result, in vectorised NumPy. That of a branch or a loop is also given its `Bodies`.
    evaluate: Callable[..., Any]
    # From values to what is known of a shape-like result's elements, if anything.
    track: Callable[..., Array | None] | None = None
    # For a composite: from values to the same result, built from other operations.
    expand: Callable[..., Value] | None = None
    # Builds in the node's place, for a primitive that can often do without one. It may call `build`.
    simplify: Callable[..., Value] | None = None
    # False where the operands do not settle the result. Such nodes are never folded or merged.
    pure: bool = True
    # The rule, or why there is none. A composite that has neither is differentiated by its expansion,
    # and a primitive that gives only integers or booleans needs neither.
    derivative: DerivativeRule | str | None = None
    # Whether operands stretch as in NumPy. The rule then leaves summing over the stretched axes to its caller.
    broadcasts: bool = False
    # For a primitive that is differentiated by an expansion which would be too slow to run in its place.
    restate: Callable[..., Value] | None = None
    # Whether it treats every position alike, so that passes may move it across a change of layout.
    elementwise: bool = False
    # Whether its two operands may change places.
    commutative: bool = False
    # Whether it keeps its first operand's elements in their row-major order, so that a contiguous one needs no copy.
    reshapes: bool = False
    # Whether it turns numbers into integer codes or reads codes as numbers. A derivative through codes is an error.
    quantizes: bool = False

    def __post_init__(self) -> None:
        if PRIMITIVES.setdefault(self.name, self) is not self:
            raise ValueError(f"there is already a primitive named {self.name!r}")

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *inputs: Value, **attributes: Any) -> Value:
        return (self.simplify or self.build)(*inputs, **attributes)

    def build(self, *inputs: Value, **attributes: Any) -> Value:
        type = self.infer(*inputs, **attributes)
        if type.axes and type.dtype is BOX:
            raise ShapeError(f"{self.name} takes tensors, not {[x.type for x in inputs if x.dtype == BOX]}")
        _require_room(type, inputs)
        entries = self.track(*inputs, **attributes) if self.track else None
        if entries is not None and all(isinstance(entry, int) for entry in entries.flat):
            return constant(entries.astype(type.dtype))
        (result,) = Node(self, inputs, attributes, [type]).outputs
        result.entries = entries
        if result.is_static and type.fixed_shape is None and all(map(_is_small, inputs)):
            # A length that depends on the data is known if the data is, as where a file works out a list of axes.
            with suppress(Error):  # it is raised if the node is run
                array = static_value(result)
                return constant(array, axes=tuple(map(Axis.resized, type.axes, array.shape)))
        return result


def _is_small(value: Value) -> bool:
    shape = value.type.fixed_shape
    return value.dtype != BOX and shape is not None and math.prod(shape) <= _KEPT_SIZE


def _require_room(result: TensorType, operands: Sequence[Value]) -> None:
    """Stored and fed tensors exist already, so a result that is no larger than one of its operands always passes."""
    size = result.least_bytes
    if size > limits.current().tensor and operands and all(size > x.type.least_bytes for x in operands):
        raise limits.LimitExceeded("tensor", f"a result of type {result!s:.200} needs", size)


def passed_on(grad: Cotangent, result: Value, *operands: Value, **attributes: Any) -> list[Cotangent]:
    """The derivative rule of a primitive whose result is its first operand."""
    return [grad]


def _unfed(*, type: TensorType) -> Array:
    raise Error(f"a placeholder of type {type} was not given a value")


PLACEHOLDER = Primitive("placeholder", lambda *, type: type, _unfed, pure=False)
CONSTANT = Primitive(
    "constant",
    lambda *, array, axes: type_of(array) if array.dtype == BOX else TensorType(array.dtype, axes),
    lambda *, array, axes: array,
)


def placeholder(type: TensorType, name: str = "") -> Value:
    return PLACEHOLDER(type=type).named(name)


def constant(value: Any, dtype: DTypeLike | None = None, axes: Sequence[Axis] | None = None, name: str = "") -> Value:
    """A constant that shares `value`'s memory where it can, so that mapped weights stay mapped."""
    array = np.asarray(value, None if dtype is None else as_dtype(dtype))
    if array.dtype.kind == "U":
        array = array.astype(STRING)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if not array.size:
        limits.require_tensor(array.shape, array.itemsize, "an empty tensor")
    axes = unnamed(array.shape) if axes is None else tuple(axes)
    if tuple(axis.length for axis in axes) != array.shape:
        raise ShapeError(f"an array of shape {list(array.shape)} does not fit the axes {list(axes)}")
    result = CONSTANT(array=array, axes=axes).named(name)
    result.array = array
    return result


def depends_on_data(node: Node) -> bool:
    """Whether some length is still unknown, so that only the arrays can show whether the operands fit."""
    return any(value.type.fixed_shape is None for value in (*node.inputs, *node.outputs))


Compiled: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


class Bodies(NamedTuple):
    """What runs the subgraphs of one branch or loop. Whoever evaluates the node provides it."""

    compiled: Mapping[Graph, Compiled]
    max_iterations: int


def evaluate(node: Node, arrays: Sequence[Array], check: bool, bodies: Bodies | None = None) -> Array:
    """Run one node in NumPy, after its type rule if asked to `check`.

    Callers silence NumPy's warnings: infinities and NaN are results like any other.
    """
    try:
        if check:
            operands = list(map(constant, arrays))
            _require_room(node.primitive.infer(*operands, **node.attributes), operands)
        keywords = {**node.attributes, "bodies": bodies} if bodies else node.attributes
        return np.asarray(node.primitive.evaluate(*arrays, **keywords), node.outputs[0].type.dtype)
    except Error as error:
        error.within(node.origin)
        raise
    except (IndexError, ValueError, TypeError, OverflowError, MemoryError) as error:
        with located(node.origin):
            raise Error(f"{node.primitive.name} failed on {list(map(type_of, arrays))}: {error}") from error


def _interpreted(node: Node) -> Bodies:
    """For a branch or a loop on constants, which is worked out node by node in NumPy like any other static value."""

    def run(body: Graph, arrays: Sequence[Array]) -> list[Array]:
        known = dict(zip(body.inputs, arrays, strict=True))
        for inner in body.nodes:
            (y,), bodies = inner.outputs, _interpreted(inner) if inner.subgraphs else None
            operands = [known[x] for x in inner.inputs]
            known[y] = evaluate(inner, operands, depends_on_data(inner), bodies) if y.array is None else y.array
        return [known[y] for y in body.outputs]

    for body in node.subgraphs:
        require_memory(body.nodes, kept=[inner.outputs[0] for inner in body.nodes])
    return Bodies({body: partial(run, body) for body in node.subgraphs}, limits.folded_iterations())


def static_value(value: Value) -> Array:
    """Work out a value that `is_static`."""
    if value.array is not None:
        return value.array
    # Another thread may have worked it out since that check.
    nodes = ancestors([value], stop=lambda ancestor: ancestor.array is not None) or [value.node]
    require_memory(nodes, [value])
    last_reader = {operand: node for node in nodes for operand in node.inputs}
    large: dict[Value, Array] = {}
    large_results = count(1)
    with np.errstate(all="ignore"):
        for node in nodes:
            operands = [large[x] if x.array is None else x.array for x in node.inputs]
            array = evaluate(node, operands, depends_on_data(node), _interpreted(node) if node.subgraphs else None)
            for operand in node.inputs:
                if last_reader[operand] is node:
                    large.pop(operand, None)
            if array.size <= _KEPT_SIZE or next(large_results) % _KEPT_EVERY == 0:
                node.outputs[0].array = array
            else:
                large[node.outputs[0]] = array
    return array


class Composite(Primitive, Generic[_Parameters]):
    """A primitive that is called as the function that it expands to."""

    if TYPE_CHECKING:

        def __call__(self, *inputs: _Parameters.args, **attributes: _Parameters.kwargs) -> Value: ...  # type: ignore[override]


def composite(
    expand: Callable[_Parameters, Value],
    derivative: DerivativeRule | str | None = None,
    *,
    infer: Callable[..., TensorType] | None = None,
    **properties: Any,
) -> Composite[_Parameters]:
    """Make a function over operations build a single node, which a pass expands or a backend takes whole.

    The function takes values by position and hashable attributes by keyword. Give a `derivative` where that of the
    expansion would be unstable, or another one than is meant, and `infer` where expanding costs too much for a type.
    """
    body: Callable[..., Value] = expand

    def expanded_type(*inputs: Value, **attributes: Any) -> TensorType:
        return body(*inputs, **attributes).type

    def evaluate(*arrays: Array, **attributes: Any) -> Array:
        return static_value(body(*map(constant, arrays), **attributes))

    name = expand.__name__.lstrip("_")
    return Composite(name, infer or expanded_type, evaluate, expand=body, derivative=derivative, **properties)
