"""Lengths as expressions, against Python's arithmetic on integers and against the shapes of arrays that were run."""

import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ngcore as ng
from ngcore import ops
from ngcore.ir.axes import Axis, TensorType, unnamed
from ngcore.ir.graph import placeholder
from ngcore.ir.lengths import (
    SignedSymbol,
    Symbol,
    exact_quotient,
    greatest,
    is_nonnegative,
    least,
    substituted,
    symbols_in,
)
from ngcore.ops import length_arithmetic
from ngcore.support.dtypes import FLOAT32, INT64

P, T, S = Symbol("P"), Symbol("T"), SignedSymbol("S")

# Each on expressions, and on integers.
OPERATIONS = [
    *((each, each) for each in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)),
    (least, min),
    (greatest, max),
]
formulas = st.recursive(
    st.sampled_from([P, T, S]) | st.integers(-4, 9),
    lambda inner: st.tuples(st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=8,
)
values = st.fixed_dictionaries({P: st.integers(0, 20), T: st.integers(0, 20), S: st.integers(-20, 20)})


def worked_out(formula, values=None):
    if not isinstance(formula, tuple):
        return values.get(formula, formula) if values else formula
    functions, *operands = formula
    return functions[bool(values)](*(worked_out(operand, values) for operand in operands))


@given(formulas, formulas, values)
@settings(max_examples=1000, deadline=None)
def test_what_is_said_of_expressions_holds_for_their_values(first, second, values):
    try:
        m, n = worked_out(first, values), worked_out(second, values)
    except ZeroDivisionError:
        return
    a, b = worked_out(first), worked_out(second)
    if symbols_in(a * b) <= values.keys():
        assert (substituted(a, values), substituted(b, values)) == (m, n)
        assert (quotient := exact_quotient(a, b)) is None or substituted(quotient, values) * n == m
    assert m >= 0 or not is_nonnegative(a)
    assert length_arithmetic.equal(a, b) in (None, m == n)
    assert length_arithmetic.less(a, b) in (None, m < n)


@pytest.mark.parametrize(
    "text",
    [
        "P + 1",
        "2 * T",
        "(P + 1) // 2",
        "P * T - T + 3",
        "P - P // 2",
        "-P",
        "4 * (P // 2) * T",
        "min(T, 512)",
        "P // T",
    ],
)
def test_a_length_prints_as_what_it_is(text):
    assert str(eval(text, {"P": P, "T": T, "min": least})) == text


def test_equal_lengths_are_one_object():
    assert (P + 1) * (P - 1) is P * P - 1
    assert -(-P // 2) is (P + 1) // 2 is (P - 1) // 2 + 1
    assert ((P + 1) // 2 + 1) // 2 is (P + 3) // 4
    assert (6 * P * (T + 1)) // (3 * T + 3) is 2 * P
    assert least(P // 2, P) is P // 2
    assert P + 1 - P == 1


def test_a_copy_keeps_what_is_equal():
    p, longer = pickle.loads(pickle.dumps([P, least((P + 1) // 2, 7) + 1]))
    assert longer is least((p + 1) // 2, 7) + 1


def test_an_expression_cannot_grow_without_bound():
    length = P + T + 1
    for _ in range(200):
        length = length * length + P
    assert len(str(length)) < 2000


def free(*lengths):
    return placeholder(TensorType(FLOAT32, unnamed(lengths)))


def test_a_graph_prints_the_length_of_a_cache_that_grows():
    past = placeholder(TensorType(FLOAT32, (Axis("P", length=P), Axis("C", length=4))), "past")
    new = placeholder(TensorType(FLOAT32, unnamed([1, 4])), "new")
    present = ops.concatenate([past, new]).named("present")
    assert "present: f32[P + 1, C=4] = concatenate(past, new, axis=0)" in str(ng.Graph([past, new], [present]))


def doubled_as_a_float(x):
    return ops.cast(ops.floor(ops.cast(ops.length(x, 0), FLOAT32) * 2.0), INT64)


def pooled(x, *window):
    return ops.max_pool(x, ops.window(*window), [0])


SHAPES = {
    "joined": (lambda x: ops.concatenate([x, x, ops.full([1, 6], 0.0)]), "[2 * T + 1, 6]"),
    "flat": (lambda x: ops.reshape(x, [-1, 2]), "[3 * T, 2]"),
    "padded": (lambda x: ops.pad(x, [1, 0], [2, 0]), "[T + 3, 6]"),
    "padded to a multiple": (lambda x: ops.pad(x, [0, 0], [-ops.length(x, 0) % 4, 0]), "[4 * ((T + 3) // 4), 6]"),
    "all but the first": (lambda x: x[1:], "[max(T - 1, 0), 6]"),
    "all but the last": (lambda x: x[:-1], "[max(T - 1, 0), 6]"),
    "the last three": (lambda x: x[-3:], "[min(T, 3), 6]"),
    "every other": (lambda x: x[::2], "[(T + 1) // 2, 6]"),
    "half": (lambda x: x[: ops.length(x, 0) // 2], "[T // 2, 6]"),
    "positions": (lambda x: ops.arange(2, ops.length(x, 0) + 2), "[T]"),
    "scaled": (lambda x: ops.full([doubled_as_a_float(x)], 0.0), "[2 * T]"),
    "tiled": (lambda x: ops.tile(x, [3, 1]), "[3 * T, 6]"),
    "same": (lambda x: pooled(pooled(x, [3], 2, 1, ops.Same()), [3], 2, 1, 1), "[(T + 3) // 4, 6]"),
    "rounded up": (lambda x: pooled(x, [2], 2, 1, ops.RoundUp()), "[(T + 1) // 2, 6]"),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_type_holds_the_shape_that_every_run_gives(name):
    build, printed = SHAPES[name]
    y = build(x := free(T, 6))
    assert str(list(y.shape)) == printed
    run = ng.compile(ng.Graph([x], [y]), "numpy")
    for length in range(1, 10):
        (result,) = run(np.zeros((length, 6), FLOAT32))
        assert result.shape == tuple(substituted(size, {T: length}) for size in y.shape)


bounds = st.sampled_from(
    [ops.slicing.END, ops.slicing.BEFORE_START, -ops.slicing.END, T, T // 2, T + 1, -T - 1]
) | st.integers(-5, 5)


@given(bounds, bounds, st.sampled_from([1, 2, 3, -1, -2]), st.integers(0, 9))
@settings(max_examples=1000, deadline=None)
def test_a_slice_is_as_long_as_pythons(start, stop, step, length):
    found = ops.slicing._sliced_length(T, start, stop, step)
    start, stop = (substituted(bound, {T: length}) for bound in (start, stop))
    if symbols_in(found) <= {T} or abs(start) + abs(stop) < 100:
        assert substituted(found, {T: length}) == len(range(length)[start:stop:step])


def test_lengths_that_always_differ_are_refused_at_once():
    with pytest.raises(ng.Error, match=r"inner dimensions are T \+ 1 and T"):
        ops.matmul(free(2, T + 1), free(T, 2))


def test_arithmetic_that_may_wrap_is_not_followed():
    hashed = ops.cast(ops.length(free(T), 0), np.int32) * 2**30
    assert hashed.entries is None


def test_numbers_from_data_wrap_as_they_do_in_numpy():
    ids = placeholder(TensorType(INT64, unnamed([2])))
    first = ids[0]
    narrow = ops.cast(first, np.int32)
    run = ng.compile(ng.Graph([ids], [ops.cast(narrow, INT64) == first, narrow + 1 > narrow]), "numpy")
    assert [bool(y) for y in run(np.array([2**32 + 2**31 - 1, 0]))] == [False, False]


def on_three_rows(build):
    x = free(T, 2)
    return ng.compile(ng.Graph([x], [build(x, ops.length(x, 0))]), "numpy")(np.zeros((3, 2), FLOAT32))[0]


def test_a_hash_of_a_length_wraps_and_a_float_rounds():
    wrapped = (3 * 40009**2 + 2**31) % 2**32 - 2**31
    assert on_three_rows(lambda x, n: ops.cast(n, np.int32) * 40009 * 40009 % 40009) == wrapped % 40009
    assert on_three_rows(lambda x, n: ((large := ops.cast(n, FLOAT32) * 1e7) + 1) - large) == 0


def test_a_length_that_is_divided_by_itself_may_be_zero():
    with pytest.raises(ng.Error, match="divided by zero"):
        on_three_rows(lambda x, n: (n - 3) // (n - 3))


def test_a_computed_length_may_be_reshapes_wildcard():
    assert on_three_rows(lambda x, n: ops.length(ops.reshape(x, [n - 4]), 0) - (n - 4)) == 6 + 1
