import numpy as np
import pytest

from ngcore.ir.assumptions import Assumptions, assuming
from ngcore.ir.lengths import Symbol
from ngcore.kernels import Ending, Fill, LengthTable, Program, Wiring, instruction_sets
from ngcore.support.dtypes import FLOAT32, FLOAT64
from tests.ngcore.kernels.harness import add_one


def trips_of(wiring, longest=99):
    """Each adds 1 to the first n floats of buffer 0, for buffer 1. The table has n and then, at index 2, n + 1."""
    with assuming(assumptions := Assumptions({(n := Symbol()): 3})):
        table = LengthTable(assumptions)
        assert table.index(n + 1) == 2
        assumptions.bound(n, high=longest)
        add_one(program := Program(instruction_sets()[0], 1, table), 0, 1, n)
        table.finish()
    return program.trips(table, wiring)


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize("direction", [1, -1])
def test_buffers_move_on_until_one_ends(direction):
    x, y = np.arange(600, dtype=np.float32).reshape(200, 3), zeros(200, 3)
    assert trips_of(Wiring(2)).run([x, y], [12, 12 * direction], np.array([3]), 300) == (200, Ending.CRAMPED)
    np.testing.assert_array_equal(y[::direction], x + 1)


@pytest.mark.parametrize(
    ("room", "longest", "most", "want"),
    [(9, 99, 2, (2, Ending.PAUSED)), (5, 99, 9, (3, Ending.CRAMPED)), (9, 6, 9, (4, Ending.UNFIT))],
)
def test_lengths_change_while_the_steps_and_the_buffers_serve_them(room, longest, most, want):
    wiring = Wiring(3, swaps=[(0, 1)], updates=[(0, 2)], fills=[Fill(2, 1, 0, FLOAT32)])
    buffers, free, (trips, _) = [zeros(room), zeros(room), zeros(2)], np.array([3]), want
    assert trips_of(wiring, longest).run(buffers, [0] * 3, free, most) == want
    assert free.tolist() == [3 + trips]
    assert buffers[trips % 2][: 2 + trips].tolist() == [trips] * 3 + list(range(trips - 1, 0, -1))
    assert buffers[2].tolist() == [0, 2 + trips]


@pytest.mark.parametrize(
    ("flag", "values", "want"),
    [
        ("going", np.array([1, 1, 0, 1], bool), (3, Ending.FINISHED)),
        ("sound", np.array([1, 1, 0, 1], bool), (2, Ending.FAULTY)),
        ("alarm", np.float32([0, 1, 0, 0]), (1, Ending.FAULTY)),
    ],
)
def test_flags_end_the_loop(flag, values, want):
    trips = trips_of(Wiring(3, **{flag: 2}))
    assert trips.run([zeros(3), zeros(3), values], [0, 0, values.itemsize], np.array([3]), 4) == want


@pytest.mark.parametrize(
    "wiring",
    [
        Wiring(2, swaps=[(0, 2)]),
        Wiring(2, going=2),
        Wiring(2, updates=[(1, 0)]),
        Wiring(2, updates=[(0, 99)]),
        Wiring(2, fills=[Fill(0, -1, 0, FLOAT32)]),
        Wiring(2, fills=[Fill(0, 0, 0, FLOAT64)]),
    ],
)
def test_wiring_is_checked(wiring):
    with pytest.raises(ValueError, match=r"the loop has|cannot be put"):
        trips_of(wiring)


@pytest.mark.parametrize(
    ("first", "move", "free", "message"),
    [
        (np.broadcast_to(zeros(3), 3), 0, [3], "read-only"),
        (zeros(6)[::2], 0, [3], "C-contiguous"),
        (zeros(9), 2, [3], "aligned"),
        (zeros(3), 0, [], "1 free lengths, not 0"),
    ],
)
def test_buffers_are_checked(first, move, free, message):
    with pytest.raises(ValueError, match=message):
        trips_of(Wiring(2, swaps=[(0, 1)])).run([first, zeros(3)], [move, 0], np.array(free, np.int64), 1)
