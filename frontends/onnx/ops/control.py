"""Branches and loops over subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from frontends.common.specs import TensorSpec
from frontends.onnx.inlining import OnnxNode, Subgraph
from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.sequences import sequence_at
from ngcore import ops
from ngcore.ir.containers import ListType, OptionalType
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value
from ngcore.ops import Size
from ngcore.support.dtypes import BOOL, INT64, Ints
from ngcore.support.errors import Error, ShapeError, Unsupported

_Function: TypeAlias = Callable[..., list[Value]]


def _stated(node: OnnxNode, operands: Sequence[Value | None]) -> list[Value | None]:
    return list(operands[: len(operands) - len(node.captured)])


def _present(operands: Sequence[Value | None]) -> list[Value]:
    present = [operand for operand in operands if operand is not None]
    if len(present) < len(operands):
        raise Error("one of the values for its body is left out")
    return present


def _closure(graph: Subgraph, node: OnnxNode, operands: Sequence[Value | None], results: int) -> _Function:
    """`graph` as a function of its own inputs alone."""
    if not isinstance(graph, Subgraph):
        raise Error(f"it needs a graph, not {graph!r:.80}")
    if len(graph.outputs) != results:
        raise Error(f"its subgraph has {len(graph.outputs)} outputs, and {results} are expected")
    captured = operands[len(operands) - len(node.captured) :]
    return lambda *values: graph(*values, *captured)


def _require_inputs(body: Subgraph, count: int) -> None:
    # Checked up front, since a fault inside a loop is only reported if the loop runs.
    if len(body.input_specs) != count:
        raise Error(f"its body has {len(body.input_specs)} inputs, and {count} are expected")


@translator("If")
def if_(
    condition: Value, *captured: Value, then_branch: Subgraph, else_branch: Subgraph, node: OnnxNode
) -> list[Value]:
    then, otherwise = (_closure(each, node, captured, node.output_count) for each in (then_branch, else_branch))
    return ops.cond(condition, then, otherwise)


@translator("Loop")
def loop(*operands: Value | None, body: Subgraph, node: OnnxNode) -> list[Value]:
    run = _closure(body, node, operands, 1 + node.output_count)
    stated = _stated(node, operands)
    (trips, condition, *_), initial = [*stated, None, None], _present(stated[2:])
    _require_inputs(body, 2 + len(initial))

    def step(trip: Value, going: Value, *carried: Value) -> list[Value]:
        # These two arrive as vectors if the body declares them so.
        counters = (x[None] if spec.shape else x for x, spec in zip((trip, going), body.input_specs, strict=False))
        return run(*counters, *carried)

    limit = ops.END if trips is None else scalar(trips)
    final, emitted = _repeat(step, limit, True if condition is None else scalar(condition), initial, body.output_specs)
    return [*final, *(ops.list_gather(each, ops.arange(0, ops.list_length(each))) for each in emitted)]


@translator("SequenceMap")
def sequence_map(*operands: Value, body: Subgraph, node: OnnxNode) -> list[Value]:
    run, inputs = _closure(body, node, operands, node.output_count), _present(_stated(node, operands))
    _require_inputs(body, len(inputs))
    count: Size = ops.list_length(inputs[0])
    for other in inputs[1:]:
        if isinstance(other.type, ListType):
            count = ops.require_equal(count, ops.list_length(other), "its sequences have {} and {} elements")

    def step(trip: Value, going: Value) -> list[Value]:
        return [going, *run(*(sequence_at(x, trip) if isinstance(x.type, ListType) else x for x in inputs))]

    return _repeat(step, count, True, [], [TensorSpec(BOOL), *body.output_specs])[1]


def _repeat(
    step: _Function, trips: Size, condition: Value | bool, initial: list[Value], declared: list[TensorSpec]
) -> tuple[list[Value], list[Value]]:
    """Loop over `step(trip, condition, *carried)`, which returns a condition, the carried values, and any others.

    The result is the last carried values, and a list for each of the others.
    """
    start, count = [ops.constant(0, INT64), ops.cast(condition, BOOL), *initial], len(initial)
    optional = [isinstance(x.type, OptionalType) for x in initial]
    specs = (_first_results(step, start, declared) if any(optional) or len(declared) > 1 + count else declared)[1:]

    def advance(trip: Value, going: Value, *state: Value) -> list[Value]:
        going, *results = step(trip, going, *state[:count])
        carried = (
            ops.some(x) if wraps and not isinstance(x.type, OptionalType) else x
            for x, wraps in zip(results, optional, strict=False)
        )
        return [trip + 1, scalar(going), *carried, *map(ops.list_insert, state[count:], results[count:])]

    lists = map(_empty_list, specs[count:], declared[1 + count :])
    _, _, *state = ops.while_loop(lambda trip, going, *_: going & (trip < trips), advance, [*start, *lists])
    # A body may take an optional value and return a plain one.
    final = [
        ops.present_item(x) if wraps and "optional" not in spec.kind else x
        for x, wraps, spec in zip(state, optional, specs, strict=False)
    ]
    return final, state[count:]


def _first_results(step: _Function, start: list[Value], declared: list[TensorSpec]) -> list[TensorSpec]:
    """The types that the first trip gives. Only they are used, so nothing built here ever runs."""
    try:
        return [TensorSpec.of(result.type) for result in step(*start)]
    except (Unsupported, MissingFact):
        raise
    except Error:
        # That is no fault if there is no first trip.
        if any(spec.dtype is None for spec in declared[1:]):
            raise
        return declared


def _empty_list(element: TensorSpec, declared: TensorSpec) -> Value:
    """Its elements' shape is what a scan output has after no trips, so the file fills in what is not known."""
    if element.kind != "tensor" or element.dtype is None:
        raise ShapeError(f"only tensors can be collected from a loop's iterations, not {element}")
    if (shape := element.shape) is None:
        return ops.new_list(element.dtype)
    stated = declared.shape if declared.shape and len(declared.shape) == len(shape) else shape
    return ops.new_list(element.dtype, 0, [(b or -1) if a is None else a for a, b in zip(shape, stated, strict=True)])


def _for_each(name: str, given: Ints, count: int) -> Ints:
    if given and len(given) != count:
        raise ShapeError(f"{name!r} has {len(given)} entries for {count} tensors")
    return given or (0,) * count


def _directed(sequences: Sequence[Value], name: str, directions: Ints) -> list[Value]:
    if not set(directions) <= {0, 1}:
        raise Error(f"{name!r} may hold only 0 and 1, and is {list(directions)}")
    pairs = zip(sequences, _for_each(name, directions, len(sequences)), strict=True)
    return [ops.flip(x, 0) if backwards else x for x, backwards in pairs]


def _state_count(body: Subgraph, inputs: Sequence[Value], num_scan_inputs: int) -> int:
    _require_inputs(body, len(inputs))
    if not 0 < num_scan_inputs <= len(inputs):
        raise Error(f"it cannot scan {num_scan_inputs} of its {len(inputs)} inputs")
    return len(inputs) - num_scan_inputs


@translator("Scan")
def scan_batch(
    *operands: Value | None, body: Subgraph, num_scan_inputs: int, directions: Ints = (), node: OnnxNode
) -> list[Value]:
    """Every tensor has a batch axis in front, and each sample may have a length of its own."""
    step, (sequence_lens, *stated) = _closure(body, node, operands, node.output_count), _stated(node, operands)
    inputs = _present(stated)
    count, steps = _state_count(body, inputs, num_scan_inputs), ops.length(inputs[-1], 1)

    def whole_sample(*values: Value) -> list[Value]:
        return ops.scan(step, values[:count], _directed(values[count:], "directions", directions))

    def short_sample(length: Value, *values: Value) -> list[Value]:
        used = ops.require_equal(
            length, ops.clip(length, 0, steps), "a sequence has length {}, but there are only {} steps"
        )
        results = whole_sample(*values[:count], *(x[:used] for x in values[count:]))
        return [*results[:count], *(ops.pad(y, [0], [steps - used], axes=[0]) for y in results[count:])]

    if sequence_lens is None:
        return ops.scan(whole_sample, [], inputs)
    return ops.scan(short_sample, [], [sequence_lens, *inputs])


@translator("Scan", since=9)
def scan(
    *operands: Value,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    node: OnnxNode,
) -> list[Value]:
    step, inputs = _closure(body, node, operands, node.output_count), _present(_stated(node, operands))
    count = _state_count(body, inputs, num_scan_inputs)
    axes = _for_each("scan_input_axes", scan_input_axes, num_scan_inputs)
    sequences = [ops.moveaxis(x, axis, 0) for x, axis in zip(inputs[count:], axes, strict=True)]
    results = ops.scan(step, inputs[:count], _directed(sequences, "scan_input_directions", scan_input_directions))
    stacks = _directed(results[count:], "scan_output_directions", scan_output_directions)
    axes = _for_each("scan_output_axes", scan_output_axes, len(stacks))
    return [*results[:count], *(ops.moveaxis(y, 0, axis) for y, axis in zip(stacks, axes, strict=True))]
