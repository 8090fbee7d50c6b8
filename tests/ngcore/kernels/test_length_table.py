import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngcore.ir.assumptions import LENGTH_LIMIT, Assumptions, abbreviated, assuming, at_least, pinned
from ngcore.ir.lengths import Symbol, greatest, least
from ngcore.kernels import LengthTable, Operation, Program, Region, Strided
from tests.ngcore.kernels.harness import every_instruction_set, examples, fenced

A, B = Symbol("a"), Symbol("b")
# On lengths, and on integers.
FUNCTIONS = [
    *((each, each) for each in (operator.add, operator.sub, operator.mul)),
    (lambda x, y: x // greatest(y, 1), lambda x, y: x // max(y, 1)),
    (lambda x, y: x % least(y, -1), lambda x, y: x % min(y, -1)),
    (least, min),
    (greatest, max),
]


def table_of(*lengths, assumptions=None):
    """From the free lengths to these, or to None."""
    table = LengthTable(assumptions or Assumptions({A: 3, B: 5}))
    indices = list(map(table.index, lengths))
    table.finish()
    return lambda *free: None if (found := table.evaluate(free)) is None else found[indices].tolist()


@examples
@given(
    st.lists(st.tuples(st.sampled_from(FUNCTIONS), st.integers(0, 3), st.booleans()), min_size=1, max_size=4),
    st.tuples(st.integers(0, 12), st.integers(0, 12), st.integers(-5, 5)),
)
def test_lengths_follow_pythons_arithmetic(steps, given):
    lengths, numbers = [A, B, given[2], 2], [*given, 2]
    for functions, other, is_first in steps:
        for function, values in zip(functions, (lengths, numbers), strict=True):
            values.append(function(values[other], values[-1]) if is_first else function(values[-1], values[other]))
    assert table_of(*lengths)(*given[:2]) == numbers


def test_what_has_no_value_gives_none():
    assert table_of(A // B)(7, 0) is None
    assert table_of(A * B)(2**40, 2**40) is None
    assert table_of(A + B)(LENGTH_LIMIT, 1) is None
    assert table_of(A, 2**70)(1, 1) is None


def test_what_the_sample_decided_is_required():
    with assuming(assumptions := Assumptions({A: 3, B: 5})):
        assert not at_least(A, B)
        assert pinned(B % 2) == 1
        short = abbreviated(abbreviated(A * B) + 1)
    evaluate = table_of(short, assumptions=assumptions)
    assert [evaluate(*free) for free in [(0, 1), (8, 9), (9, 9), (2, 4)]] == [[1], [73], None, None]


@every_instruction_set
def test_one_program_runs_at_any_lengths(isa):
    with assuming(assumptions := Assumptions({A: 3, B: 5})):
        program = Program(isa, 2, table := LengthTable(assumptions))
        program.transpose(Region(0), Region(1), (A, B), (1, 0))
        program.formula((B, A), [Strided(1, 0, (A, 1))], [Operation("row_max", (0,))], {1: Strided(2, 0, (1, 0))})
        table.finish()
    for a, b in [(3, 5), (1, 1), (700, 90), (1, 40), (40, 1), (3, 5)]:
        buffers = [fenced(count, at_end=True) for count in (a * b, a * b, b)]
        buffers[0][:] = np.random.default_rng(a).random(a * b)
        program.run(buffers, table.evaluate([a, b]))
        np.testing.assert_array_equal(buffers[2], buffers[0].reshape(a, b).max(0))
    assert table.evaluate([0, 5]) is None
    with pytest.raises(ValueError, match="has 60 bytes and the program needs 80"):
        program.run(buffers, table.evaluate([4, 5]))
