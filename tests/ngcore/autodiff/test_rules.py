"""Every derivative rule against finite differences in float64, and no primitive without a rule."""

import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.autodiff import sweep
from ngcore.autodiff.control import SUBGRAPH_RULES
from ngcore.ops.registry import all_primitives
from tests.ngcore.autodiff import cases, numerical_cases, window_cases

CASES = cases.CASES | window_cases.CASES | numerical_cases.CASES

GIVE_NO_FLOATS = """
    argmax argmin argsort bitwise_and bitwise_not bitwise_or bitwise_xor check checked_lengths dense_ranks equal
    find_sorted greater greater_equal is_inf is_nan is_present left_shift length lengths_to_ids less less_equal
    list_length list_lengths list_rank nonzero not_equal require_equal right_shift symbol_length
"""
TAKE_NO_FLOATS = "constant fail new_list placeholder random_normal random_uniform"


def built(name, free):
    """A cost that weighs each element of the case's result differently, and its feeds."""
    function, shapes = CASES[name]
    operands = [positional.placeholder([None] * len(shape) if free else shape, "float64") for shape in shapes]
    feeds = {x: cases.sample(x_shape, place) for place, (x, x_shape) in enumerate(zip(operands, shapes, strict=True))}
    return weighted(function(*operands)), feeds


def weighted(y):
    numbers = ops.reshape(ops.arange(0, ops.product(ops.lengths(y))), ops.lengths(y))
    return ops.sum(ops.sin(y / 4 + ops.cast(numbers, y.dtype)))


def slopes(cost, feeds):
    return sum(map(weighted, ng.deriv(cost, list(feeds))))


@pytest.mark.parametrize("free", [False, True], ids=["fixed", "free"])
@pytest.mark.parametrize("name", CASES)
def test_first_derivative(name, free):
    cost, feeds = built(name, free)
    ng.check_derivative(cost, list(feeds), feeds, backend="numpy")


@pytest.mark.parametrize("name", CASES)
def test_second_derivative(name):
    cost, feeds = built(name, free=False)
    ng.check_derivative(slopes(cost, feeds), list(feeds), feeds, backend="native", step=1e-6)


def test_every_primitive_has_a_rule_or_a_reason():
    lacking = {
        name
        for name, primitive in all_primitives().items()
        if not (primitive.derivative or primitive.expand or primitive.restate or primitive in SUBGRAPH_RULES)
    }
    # The exporter, once imported, adds a primitive for the nodes that it writes.
    assert lacking - {"onnx"} == {*GIVE_NO_FLOATS.split(), *TAKE_NO_FLOATS.split()}


def test_every_rule_is_applied_in_a_case(monkeypatch):
    applied, apply_rule = set(), sweep._apply_rule
    monkeypatch.setattr(
        sweep, "_apply_rule", lambda node, *rest: applied.add(node.primitive) or apply_rule(node, *rest)
    )
    for name in CASES:
        cost, feeds = built(name, free=True)
        ng.deriv(slopes(cost, feeds), list(feeds))
    ruled = {
        primitive
        for primitive in all_primitives().values()
        if callable(primitive.derivative) or primitive.restate or primitive in SUBGRAPH_RULES
    }
    assert not {primitive.name for primitive in ruled - applied}
