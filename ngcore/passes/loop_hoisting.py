"""Moving out of a loop what does not depend on its state.

The product of a step's input with weights becomes one large product for all the steps, which reads the weights once.
Masks worked out from the time go the same way, and often leave a body that is all kernels.
"""

from __future__ import annotations

from collections.abc import Sequence

from ngcore import ops
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Graph, Node, Value, depends_on_data, originating
from ngcore.ir.rewriting import copy, rebuild, rewrite
from ngcore.ir.subgraphs import Subgraph
from ngcore.ops.control import SCAN, WHILE, scan_values
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import BROADCAST, CONCATENATE, EXPAND_DIMS, LABEL, RESHAPE, SQUEEZE, WITH_LENGTH
from ngcore.ops.slicing import SLICE
from ngcore.ops.tuples import pack

# Along `axes` of the first operand, as the other operands say.
_ALONG_AXES = (EXPAND_DIMS, SQUEEZE, SLICE, WITH_LENGTH)


def capture_invariants(graph: Graph) -> Graph:
    """Have each `while` read from outside the tensors that it only hands on. TensorFlow Lite's carry all they read.

    Weights are then constants in the body, a bound is seen not to change, and inputs can become sequences.
    """

    def rule(node: Node, operands: list[Value]) -> Value:
        if not (places := _invariants(node)):
            return rebuild(node, operands)
        test, body = node.attributes["test"], node.attributes["body"]

        def inlined(inner: Subgraph, state: Sequence[Value]) -> Sequence[Value]:
            changing = {place: x for place, x in enumerate(state) if place not in places}
            return inner.inlined(*(changing.get(place, x) for place, x in enumerate(operands)))

        def step(*state: Value) -> list[Value]:
            # They stay carried, or a result that is one of them would no longer wait for the loop's errors.
            return [state[place] if place in places else y for place, y in enumerate(inlined(body, state))]

        return pack(*ops.while_loop(lambda *state: inlined(test, state)[0], step, operands[: len(body.outputs)]))

    return rewrite(graph, rule) if any(map(_invariants, graph.nodes)) else graph


def _invariants(node: Node) -> list[int]:
    if node.primitive is not WHILE or node.is_static:
        return []
    test, body = node.attributes["test"], node.attributes["body"]
    read = {x for inner in (*test.nodes, *body.nodes) for x in inner.inputs}
    handed_on = (place for place, y in enumerate(body.outputs) if y is body.inputs[place] and y.dtype != BOX)
    return [place for place in handed_on if body.inputs[place] in read or test.inputs[place] in read]


def hoist_from_scans(graph: Graph) -> Graph:
    def suits(node: Node) -> bool:
        """With its lengths known, its sequences are already seen to be equally long."""
        return node.primitive is SCAN and not node.is_static and not depends_on_data(node)

    if not any(map(suits, graph.nodes)):
        return graph
    return rewrite(graph, lambda node, operands: (_hoist if suits(node) else rebuild)(node, operands))


def _hoist(node: Node, operands: list[Value]) -> Value:
    body, carried, scanned, reverse = (node.attributes[name] for name in ("body", "carried", "scanned", "reverse"))
    items = slice(carried, carried + scanned)
    # For a value of the body: its values at all steps, stacked; or its one value, where the step makes no difference.
    stacked = dict(zip(body.inputs[items], operands[items], strict=True))
    constant = dict(zip(body.inputs[items.stop :], operands[items.stop :], strict=True))
    rest = []
    for inner in body.nodes:
        (result,) = inner.outputs
        with originating(inner.origin):
            if inner.is_static:
                constant[result] = result
            elif (whole := _for_all_steps(inner, stacked, constant)) is not None:
                stacked[result] = whole
            elif _is_cheap(inner) and all(x in constant for x in inner.inputs):
                constant[result] = copy(inner, [constant[x] for x in inner.inputs])
            else:
                rest.append(inner)
    read = {*body.outputs, *(x for inner in rest for x in inner.inputs)}
    # One sequence must stay, to count the steps.
    sequences = [value for value in stacked if value in read] or [body.inputs[carried]]
    initial = dict(zip(body.inputs[:carried], operands, strict=False))
    return pack(*scan_values(body.outputs, initial, {x: stacked[x] for x in sequences}, constant, reverse))


def _is_cheap(node: Node) -> bool:
    """It costs little, even if the loop has no steps."""
    moves = node.primitive in (*_ALONG_AXES, RESHAPE, LABEL, CONCATENATE, BROADCAST)
    return node.outputs[0].dtype != BOX and (moves or node.primitive.elementwise)


def _for_all_steps(node: Node, stacked: dict[Value, Value], constant: dict[Value, Value]) -> Value | None:
    """The node's results at all steps at once, if it reads a step's item and no state, and there is a rule for it."""
    inputs, primitive, rank = node.inputs, node.primitive, node.outputs[0].rank
    if not any(x in stacked for x in inputs) or not all(x in stacked or x in constant for x in inputs):
        return None
    if primitive.elementwise:
        # An item that is broadcast against something large would take that much memory for every step.
        if rank > 2 and all(x.shape != node.outputs[0].shape for x in inputs if x in stacked):
            return None
        wide = (
            ops.expand_dims(stacked[x], range(1, 1 + rank - x.rank)) if x in stacked else constant[x] for x in inputs
        )
        return primitive(*wide, **node.attributes)
    if inputs[0] not in stacked or any(x in stacked for x in inputs[1:]):
        return None
    x, settings = stacked[inputs[0]], [constant[setting] for setting in inputs[1:]]
    if primitive is MATMUL and inputs[1].rank == 2:
        return MATMUL(x, *settings)
    if primitive in _ALONG_AXES:
        return primitive(x, *settings, **{**node.attributes, "axes": tuple(a + 1 for a in node.attributes["axes"])})
    if primitive is RESHAPE and (shape := node.outputs[0].type.fixed_shape) is not None:
        return ops.reshape(x, [ops.length(x, 0), *shape])
    return x if primitive is LABEL else None
