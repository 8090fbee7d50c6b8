import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ngcore as ng
from ngcore import positional

N, A, B = ng.axis("N", role=ng.Role.BATCH), ng.axis("A", 2), ng.axis("B", 3)
TABLE = np.arange(6.0).reshape(2, 3)


@pytest.fixture(params=["numpy", "native"])
def backend(request):
    return request.param


def test_a_variable_starts_from_a_number_an_array_or_a_function():
    assert_array_equal(ng.variable(2, [A]).array, np.float32([2, 2]), strict=True)
    assert_array_equal(ng.variable(TABLE, [A, B], "float64").array, TABLE, strict=True)
    assert_array_equal(ng.variable(np.ones, [B]).array, [1, 1, 1])


def test_stored_arrays_are_shared_with_nobody_who_can_write(backend):
    given = np.float32([1, 2])
    w, x = ng.variable(given, [A]), ng.placeholder([A])
    given[0] = 9
    before = w.array
    returned = ng.function([x], x, [ng.assign(w, x)], backend=backend)(given)
    given[1], returned[0] = 7, 5
    assert (before.tolist(), w.array.tolist()) == ([1, 2], [9, 2])
    with pytest.raises(ValueError, match="read-only"):
        w.array[0] = 0


def test_outputs_and_updates_all_see_the_old_values(backend):
    a, b = ng.persistent(0, dtype="int64"), ng.persistent(1, dtype="int64")
    fibonacci = ng.function([], a, [ng.assign(a, b), ng.assign(b, a + b)], backend=backend)
    assert [int(fibonacci()) for _ in range(8)] == [0, 1, 1, 2, 3, 5, 8, 13]
    assert fibonacci.variables == [a, b]


def test_functions_share_a_variable_and_see_it_set(backend):
    w, x = ng.variable(TABLE, [A, B]), ng.placeholder([N, A])
    read = ng.function([x], ng.dot(x, w), backend=backend)
    assert read([[1, 1]]).tolist() == [[3, 5, 7]]
    assert ng.function([], updates=[ng.assign(w, 2 * w)], backend=backend)() == ()
    assert read([[1, 1]]).tolist() == [[6, 10, 14]]
    w.array = 1
    assert read([[1, 1]]).tolist() == [[2, 2, 2]]


def test_an_assignment_lines_up_by_name():
    w = ng.variable(0, [A, B])
    for value, expected in [
        (ng.constant(TABLE.T, [B, A], "float32"), TABLE),
        (ng.constant([1.0, 2.0], [A]), [[1, 1, 1], [2, 2, 2]]),
        (4, np.full((2, 3), 4)),
    ]:
        ng.function([], updates=[ng.assign(w, value)])()
        assert_array_equal(w.array, expected)


def test_results_come_as_the_outputs_were_given():
    x = ng.placeholder([])
    assert ng.function([x], [x + 1, x * 3])(2) == (3, 6)
    assert ng.function([x], [x + 1])(2) == (3,)
    assert ng.function([x], {"next": x + 1, "thrice": x * 3})(2) == {"next": 3, "thrice": 6}


def test_a_variable_among_the_inputs_is_passed_and_keeps_its_stored_value():
    w, v = ng.variable(1, [A]), ng.variable(10, [A])
    add = ng.function([w], w + v)
    assert add([2, 3]).tolist() == [12, 13]
    assert w.array.tolist() == [1, 1]
    assert add.variables == [v]


def test_an_inner_tensor_as_input_cuts_off_the_variables_behind_it():
    hidden = ng.variable(1) * ng.placeholder([])
    assert ng.function([hidden], hidden + 1).variables == []


def test_a_call_that_fails_changes_nothing(backend):
    count, divisor = ng.persistent(0, dtype="int64"), ng.placeholder([], "int64")
    step = ng.function([divisor], 6 // divisor, [ng.assign(count, count + 1)], backend=backend)
    with pytest.raises(ng.Error, match="divided by zero"):
        step(0)
    assert count.array == 0


def test_a_loop_captures_a_variable_that_its_body_makes(backend):
    made, x = [], positional.placeholder([None])

    def body(total, item):
        made[:] = made or [ng.variable(2)]
        return [total + item * made[0].value]

    (total,) = positional.scan(body, [positional.constant(0.0)], [x])
    run, frozen = ng.function([x], total, backend=backend), ng.compile(ng.freeze([x], total), backend)
    made[0].array = 10
    assert (run([1, 2, 3]), frozen([1, 2, 3])) == (60, (12,))


def test_freezing_gives_each_constant_a_name_of_its_own():
    first, second = ng.variable(1, name="w"), ng.variable(2, name="w")
    assert str(ng.freeze([], second - first)).splitlines()[1:3] == ["  w#1: f32[] = constant", "  w: f32[] = constant"]


def test_variables_are_listed_oldest_first():
    w, count, _ = ng.variable(1), ng.persistent(1), ng.variable(1)
    assert [(id(v), v.trainable) for v in ng.variables(count * w + w)] == [(id(w), True), (id(count), False)]


def test_a_deep_copy_is_another_variable():
    w = ng.variable(1)
    twin = copy.deepcopy(w)
    twin.array = 5
    assert ng.function([], w + twin)() == 6


def test_scopes_nest_and_end():
    with ng.name_scope("outer"):
        with ng.name_scope("inner"):
            w = ng.variable(0, name="w")
        inside = [ng.placeholder([], name="x"), ng.constant(1, name="c"), (w + 1).named("y"), w * 2]
    names = [each.name for each in (w, *inside, ng.persistent(0, name="t"))]
    assert names == ["outer/inner/w", "outer/x", "outer/c", "outer/y", "", "t"]


def test_errors_give_the_scope_once_whether_building_or_running():
    with pytest.raises(ng.Error, match=r"^a/b: axis 'A' has"), ng.name_scope("a"), ng.name_scope("b"):
        ng.placeholder([A]) + ng.placeholder([ng.axis("A", 5)])
    x = ng.placeholder([], "int64")
    with ng.name_scope("a"), ng.name_scope("b"):
        y = 1 // x
    with pytest.raises(ng.Error, match=r"^a/b: an integer is divided"):
        ng.function([x], y)(0)


REFUSED = {
    r"variable 'v': its axes \[N\] need fixed lengths": lambda w: ng.variable(0, [N], name="v"),
    "int64 cannot be trained": lambda w: ng.variable(0, dtype="int64"),
    "would change its value 0.5": lambda w: ng.persistent(0.5, dtype="int64"),
    r"variable 'w': .*\[3\]": lambda w: setattr(w, "array", [1, 2, 3]),
    "variable 'w': axis 'A' has length 2 and length 1": lambda w: ng.assign(w, ng.sum(w, A, keepdims=True)),
    r"the value has the axes \[B=3\]": lambda w: ng.assign(w, w + ng.constant(0.0, [B])),
    "dtype float32 and the value float64": lambda w: ng.assign(w, ng.cast(w, "float64")),
    "no axis names": lambda w: ng.assign(w, np.ones(2)),
    "only a variable": lambda w: ng.assign(w + 1, w),
    "assigned twice": lambda w: ng.function([], updates=[ng.assign(w, 0), ng.assign(w, 1)]),
    "made by `assign`": lambda w: ng.function([], updates={w: w + 1}),
    "goes in `updates`": lambda w: ng.function([], [ng.assign(w, 0)]),
    "takes 0 inputs": lambda w: ng.function([], w)(1),
    "not among the graph's inputs": lambda w: ng.function([], w + ng.placeholder([])),
    "a scope needs a name": lambda w: ng.name_scope("").__enter__(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(ng.Error, match=message):
        REFUSED[message](ng.variable(0, [A], name="w"))


@pytest.mark.parametrize(
    "combine",
    [
        lambda x, y: x + y,
        ng.dot,
        ng.maximum,
        ng.broadcast,
        lambda x, y: ng.where(x > 0, x, y),
        lambda x, y: ng.concatenate([x, y], B),
    ],
)
def test_axes_of_one_name_and_two_lengths_are_named(combine):
    with pytest.raises(ng.Error, match="axis 'A' has length 2 and length 5"):
        combine(ng.placeholder([A, B]), ng.placeholder([B, ng.axis("A", 5)]))
