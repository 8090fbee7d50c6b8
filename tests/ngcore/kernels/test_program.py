import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngcore.kernels import (
    Constant,
    Convolution,
    Epilogue,
    Operation,
    Pooling,
    Program,
    Region,
    Strided,
    default_threads,
    instruction_sets,
    measure_peak,
    pack_filter,
)
from tests.ngcore.kernels.harness import add_one, examples, same_padding

X, Y = Region(0), Region(1)
ROWS = Strided(0, 0, (3, 1))
IMAGE = same_padding((4, 4), 3)


def ones(*shape):
    return np.ones(shape, np.float32)


def convolve(program, geometry=IMAGE, x=X, y=Y, **epilogue):
    program.windows(x, y, Convolution(geometry, pack_filter(ones(5, 3, 3, 2), 1, "baseline"), Epilogue(**epilogue)))


def winograd(geometry=IMAGE):
    return Convolution(geometry, pack_filter(ones(2, 3, 3, 2), 1, "baseline", tile=2))


def formula(program, name="copy", sources=(0,), x=ROWS, y=(1, 0, (3, 1))):
    program.formula((2, 3), [x], [Operation(name, sources)], {1: Strided(*y)})


@pytest.fixture
def program():
    return Program("baseline", 2)


def test_the_machine():
    assert instruction_sets()[-1] == "baseline"
    assert default_threads() >= 1
    assert 0 < measure_peak("baseline", 1) < np.inf


def test_steps_run_in_order_and_are_timed(program):
    for step in range(100):
        add_one(program, step % 2, 1 - step % 2, 3)
    x = ones(3)
    seconds = program.run([x, ones(3)], timed=True)
    assert x.tolist() == [101] * 3
    assert len(seconds) == 100
    assert min(seconds) >= 0


def test_an_empty_program_runs(program):
    program.run([])
    assert program.run([], timed=True) == []


def test_constants_outlive_their_owners(program):
    convolve(program, bias=ones(5))
    gc.collect()
    litter = [np.full(size, np.nan, np.float32) for size in range(1, 400)]
    y = ones(4, 4, 5)
    program.run([ones(4, 4, 2), y])
    del litter
    assert y[1, 1].tolist() == [3 * 3 * 2 + 1] * 5


@pytest.mark.parametrize(
    ("message", "attempt"),
    [
        ("cannot run the instruction set 'mmx'", lambda p: Program("mmx", 1)),
        ("threads must be at least 1", lambda p: Program("baseline", 0)),
        ("must be float32", lambda p: pack_filter(np.ones((1, 1, 1)), 1, "baseline")),
        ("1 to 3 spatial axes", lambda p: pack_filter(ones(2, 2), 1, "baseline")),
        ("no length of 0", lambda p: pack_filter(ones(2, 0, 2), 1, "baseline")),
        ("do not divide into 2 groups", lambda p: pack_filter(ones(3, 1, 1), 2, "baseline")),
        ("the filter has size", lambda p: convolve(p, same_padding((4, 4), 5))),
        ("1 to 3 spatial axes", lambda p: convolve(p, same_padding((2, 2, 2, 2), 3))),
        ("its stride has 1", lambda p: convolve(p, IMAGE._replace(stride=(1,)))),
        ("batch must be at least 1", lambda p: convolve(p, IMAGE._replace(batch=0))),
        ("dilation must be at least 1", lambda p: convolve(p, IMAGE._replace(dilation=(1, 0)))),
        ("reach of the windows is too large", lambda p: convolve(p, IMAGE._replace(stride=(1, 2**47)))),
        ("extent of x is too large", lambda p: convolve(p, IMAGE._replace(source=(np.int64(2**32),) * 2))),
        ("pitch of y must be at least 5", lambda p: convolve(p, y=Region(1, 0, 4))),
        ("offset of x must be at least 0", lambda p: convolve(p, x=Region(0, -1))),
        ("buffer of x must be at least 0", lambda p: convolve(p, x=Region(-1))),
        ("bias must have shape", lambda p: convolve(p, bias=ones(4))),
        ("bounds of a clamp", lambda p: convolve(p, low=np.nan)),
        ("y overlaps x", lambda p: convolve(p, y=Region(0, 31))),
        ("y overlaps residual", lambda p: convolve(p, residual=Region(1, 1))),
        ("divisors must have shape", lambda p: p.windows(X, Y, Pooling(IMAGE, 2, ones(4)))),
        ("y overlaps x", lambda p: p.windows(X, X, Pooling(IMAGE, 2))),
        ("1 to 4 stages", lambda p: p.windows(X, Y, *[Pooling(IMAGE, 2)] * 5)),
        ("images that the one before makes", lambda p: p.windows(X, Y, Pooling(IMAGE, 2), Pooling(IMAGE, 3))),
        ("must read the 2-D images", lambda p: p.windows(X, Y, *[Pooling(same_padding((4,), 3), 2)] * 2)),
        ("Winograd takes", lambda p: pack_filter(ones(2, 5, 5, 2), 1, "baseline", tile=2)),
        ("needs an alarm", lambda p: p.windows(X, Y, winograd())),
        ("no stride", lambda p: p.windows(X, Y, winograd(same_padding((4, 4), 3, 2)), alarm=Region(2))),
        ("stands alone", lambda p: p.windows(X, Y, winograd(), Pooling(IMAGE, 2), alarm=Region(2))),
        ("strides that are not negative", lambda p: p.matmul(Strided(0, 9, (-3, 1)), ROWS, ROWS, (), 2, 2, 2)),
        ("must be dense", lambda p: p.matmul(Strided(0, 0, (4, 2)), ROWS, Strided(1, 0, (2, 1)), (), 2, 2, 2)),
        ("not an order of the axes", lambda p: p.transpose(X, Y, (2, 3), (0, 0))),
        ("length must be at least 1", lambda p: p.transpose(X, Y, (2, 0), (1, 0))),
        ("rows must be an integer", lambda p: p.matmul(ROWS, ROWS, ROWS, (), 1.5, 2, 2)),
        ("cannot be 'cosine'", lambda p: formula(p, "cosine")),
        ("cannot be 'add'", lambda p: formula(p, "add", (0, 1))),
        ("must be dense or constant", lambda p: formula(p, "row_sum", x=Strided(0, 0, (6, 2)))),
        ("vary along a row", lambda p: formula(p, "row_sum")),
        ("vary along a row", lambda p: formula(p, y=(1, 0, (1, 0)))),
        ("only be constant along its rows", lambda p: formula(p, y=(1, 0, (0, 1)))),
        ("y overlaps an input", lambda p: formula(p, y=ROWS)),
        ("needs 6 of float32, and its constant has 5", lambda p: formula(p, x=ROWS._replace(buffer=Constant(ones(5))))),
        ("a constant cannot be written", lambda p: formula(p, y=ROWS._replace(buffer=Constant(ones(6))))),
    ],
)
def test_bad_steps_are_refused_and_leave_no_trace(program, message, attempt):
    with pytest.raises(ValueError, match=message):
        attempt(program)
    assert program.run([], timed=True) == []


@pytest.mark.skipif(len(instruction_sets()) < 2, reason="needs two instruction sets")
def test_a_filter_for_another_instruction_set_is_refused():
    with pytest.raises(ValueError, match="packed for baseline"):
        convolve(Program(instruction_sets()[0], 1))


@pytest.mark.parametrize(
    ("message", "rest"),
    [
        ("uses buffer 2 and was given 1", []),
        ("must be an array", [[0.0] * 8]),
        ("C-contiguous", [ones(16)[::2]]),
        ("aligned", [np.zeros(33, np.uint8)[1:].view(np.float32)]),
        ("has 28 bytes and the program needs 32", [ones(7)]),
        ("read-only", [np.frombuffer(bytes(32), np.float32)]),
    ],
)
def test_bad_buffers_are_refused_before_any_step_runs(program, message, rest):
    add_one(program, 0, 2, 4)
    add_one(program, 0, 1, 8)
    untouched = ones(4)
    with pytest.raises(ValueError, match=message):
        program.run([ones(8), *rest, untouched] if rest else [ones(8)])
    assert untouched.tolist() == [1] * 4


@examples
@given(st.integers(1, 4), st.integers(1, 3), *[st.tuples(st.integers(0, 9), st.integers(3, 8))] * 2)
def test_operands_are_refused_just_when_they_overlap(rows, channels, x, y):
    source, target = ({at + row * pitch + c for row in range(rows) for c in range(channels)} for at, pitch in (x, y))
    try:
        Program("baseline", 1).windows(Region(0, *x), Region(0, *y), Pooling(same_padding((rows,), 1), channels))
    except ValueError:
        assert source & target
    else:
        assert not source & target
