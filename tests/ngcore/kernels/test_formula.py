import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import Operation, Program, Strided
from tests.ngcore.kernels.harness import Bench, channel_counts, every_instruction_set, examples, seeds

# Each of these rounds as IEEE 754 says, so a whole formula of them can be compared exactly.
EXACT = {
    "copy": lambda x: x,
    "negative": lambda x: -x,
    "absolute": lambda x: np.abs(x),
    "sqrt": lambda x: np.sqrt(x),
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / (y + 0),
    "maximum": lambda x, y: np.maximum(x, y),
    "minimum": lambda x, y: np.minimum(x, y),
    "less": lambda x, y: x < y,
    "less_equal": lambda x, y: x <= y,
    "equal": lambda x, y: x == y,
    "not_equal": lambda x, y: x != y,
    "where": lambda truth, x, y: np.where(truth, x, y),
    "row_max": lambda x: x.max(-1, keepdims=True),
    "row_min": lambda x: x.min(-1, keepdims=True),
}
FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf),
}
row_lengths = channel_counts | st.sampled_from([256, 300])
shapes = st.tuples(st.lists(st.integers(1, 4), max_size=4), row_lengths).map(lambda s: (*s[0], s[1]))


def apply(isa, name, x, threads=2):
    program, y = Program(isa, threads), np.empty(len(x), np.float32)
    source = Strided(0, 0, tuple(stride // 4 for stride in x.strides))
    program.formula(x.shape, [source], [Operation(name, (0,))], {1: Strided(1, 0, (1, 0)[: x.ndim])})
    program.run([x, y])
    return y


@every_instruction_set
@examples
@given(shapes, st.integers(1, 12), seeds, st.booleans())
@example((70, 5000), 12, 1, False)
@example((9000, 3), 12, 2, False)
def test_random_formulas(isa, shape, length, seed, special):
    bench = Bench(isa, seed)
    inputs, values = map(
        list, zip(*(bench.strided_source(shape, special, dense_rows=False) for _ in range(3)), strict=True)
    )
    operations = []
    for name in bench.random.choice(list(EXACT), length):
        sources = bench.random.integers(max(len(values) - 5, 0), len(values), EXACT[name].__code__.co_argcount).tolist()
        if name == "divide":  # by +0, never by -0: NumPy's maximum of the two zeros depends on its build
            operations += [Operation("less", (0, 0)), Operation("add", (sources[1], len(values)))]
            values += [np.zeros(shape, np.float32), values[sources[1]]]
            sources[1] = len(values) - 1
        operations.append(Operation(name, tuple(sources)))
        with np.errstate(all="ignore"):
            values.append(np.broadcast_to(EXACT[name](*(values[i] for i in sources)).astype(np.float32), shape))
    operations.append(Operation("copy", (len(values) - 1,)))
    bench.program.formula(shape, inputs, operations, {len(values): bench.strided_target(shape)})
    np.testing.assert_array_equal(bench.result(), values[-1])


@every_instruction_set
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_three_units_in_the_last_place(isa, name):
    everywhere = np.arange(0, 2**32, 20011).astype(np.uint32).view(np.float32)
    x = np.concatenate([everywhere, np.linspace(-110, 110, 100001), np.linspace(-5, 5, 100001)], dtype=np.float32)
    x = np.concatenate([x, np.arange(1, 45000) * (np.pi / 2)], dtype=np.float32)  # where a sine or cosine vanishes
    x = np.append(x[np.isfinite(x)], np.float32([np.inf, -np.inf, np.nan, 0]))
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[name](x.astype(np.float64))
        rounded, got = exact.astype(np.float32), apply(isa, name, x)
    special = ~np.isfinite(rounded)
    np.testing.assert_array_equal(got[special], rounded[special])
    # A sigmoid that would be subnormal is 0, as it is by NumPy's own formula.
    allowed = np.maximum(3 * np.spacing(np.abs(rounded[~special])), 3e-39 * (name == "sigmoid"))
    assert (np.abs(got[~special] - exact[~special]) <= allowed).all()


@every_instruction_set
@pytest.mark.parametrize("name", ["rint", "floor", "ceil"])
def test_rounding_is_exact_and_keeps_the_sign_of_zero(isa, name):
    ties = np.float32([*np.arange(0, 9, 0.5), 2**22 + 0.5, 2**23 - 0.5, 2**23, 2**24, 2**31, np.inf])
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.geomspace(1e-44, 1e38, 999)])
    x = np.concatenate([x, -x], dtype=np.float32)
    assert apply(isa, name, x).tobytes() == getattr(np, name)(x).tobytes()
    assert np.isnan(apply(isa, name, np.float32([np.nan]))).all()


@every_instruction_set
@pytest.mark.parametrize(("name", "ends"), [("tanh", [-1, 1]), ("erf", [-1, 1]), ("sigmoid", [0, 1])])
def test_functions_saturate_exactly(isa, name, ends):
    assert apply(isa, name, np.float32([-200, 200])).tolist() == ends


@every_instruction_set
@pytest.mark.parametrize("columns", [1, 7, 33, 600, 200_000])
def test_sums_along_rows_stay_accurate(isa, columns):
    x = np.random.default_rng(0).random((3, columns), np.float32)
    np.testing.assert_allclose(apply(isa, "row_sum", x), x.sum(1, np.float64), rtol=2e-7)
    np.testing.assert_allclose(apply(isa, "row_mean", x), x.mean(1, np.float64), rtol=2e-7)


@every_instruction_set
def test_a_row_that_is_one_value_broadcast_is_summed_whole(isa):
    program, y = Program(isa, 1), np.empty(2, np.float32)
    program.formula((2, 50), [Strided(0, 0, (1, 0))], [Operation("row_sum", (0,))], {1: Strided(1, 0, (1, 0))})
    program.run([np.float32([1, 2]), y])
    assert y.tolist() == [50, 100]
