import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import AttentionSizes, Program, Scoring, Strided
from tests.ngcore.kernels.harness import (
    Bench,
    assert_same_for_any_threads,
    channel_counts,
    every_instruction_set,
    examples,
    seeds,
)

LOWEST = float(np.finfo(np.float32).min)
# The kernel takes a few queries one by one, and the others along its lanes.
both_ways = pytest.mark.parametrize("rows", [1, 21])


def attended(queries, keys, values, mask, scoring):
    with np.errstate(invalid="ignore", over="ignore"):
        scores = np.einsum("...id,...jd->...ij", queries.astype(np.float64), keys) * scoring.scale
        if mask is not None and mask.dtype == bool:
            scores = np.where(mask == scoring.fills_true, scoring.fill, scores)
        elif mask is not None:
            scores = scores + mask
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        return np.einsum("...ij,...jw->...iw", np.nan_to_num(weights) if scoring.clears_nan else weights, values)


def either_way(bench, shape, make):
    """With dense rows or dense columns, and anything else perhaps broadcast."""
    if bench.random.integers(2):
        return bench.strided(shape, make, dense_rows=False)
    operand, cells = bench.strided((*shape[:-2], shape[-1], shape[-2]), make, dense_rows=False)
    *front, columns, rows = operand.strides
    return operand._replace(strides=(*front, rows, columns)), cells.swapaxes(-1, -2)


def add_attention(bench, stack, sizes, masking):
    (rows, length, depth, width), random = sizes, bench.random

    def normal(*shape):
        return random.standard_normal(shape, np.float32)

    def truths(*shape):
        return random.random(shape) < random.choice([0.02, 0.5, 0.98])

    def penalties(*shape):
        return np.where(truths(*shape), random.choice([-np.inf, LOWEST]), normal(*shape)).astype(np.float32)

    parts = [
        bench.strided((*stack, rows, depth), normal),
        either_way(bench, (*stack, length, depth), normal),
        bench.strided((*stack, length, width), normal),
    ]
    if masking:
        parts.append(either_way(bench, (*stack, rows, length), truths if masking == "truths" else penalties))
    scale, fill = random.choice([1, -1, 4]) / depth**0.5, random.choice([-np.inf, LOWEST, -3])
    scoring = Scoring(scale, fill, *(random.integers(2, size=2) == 1).tolist())
    operands, arrays = zip(*parts, strict=True)
    bench.program.attention(operands, bench.strided_target((*stack, rows, width)), stack, sizes, scoring)
    return *arrays[:3], arrays[3] if masking else None, scoring


@every_instruction_set
@examples
@given(
    st.lists(st.integers(1, 2), max_size=4).map(tuple),
    st.builds(
        AttentionSizes,
        st.integers(1, 5) | st.integers(6, 70),
        st.integers(1, 80) | st.sampled_from([145, 257]),
        st.integers(1, 35),
        channel_counts,
    ),
    st.sampled_from([None, "truths", "floats"]),
    seeds,
)
@example((), AttentionSizes(131, 600, 300, 70), "floats", 1)
@example((3,), AttentionSizes(1, 1500, 64, 64), "truths", 2)
def test_attention(isa, stack, sizes, masking, seed):
    arguments = add_attention(bench := Bench(isa, seed), stack, sizes, masking)
    np.testing.assert_allclose(bench.result(), attended(*arguments), atol=2e-5, rtol=1e-4)


def run(isa, arrays, scoring):
    """On plain matrices."""
    (rows, depth), (length, width) = arrays[0].shape, arrays[2].shape
    buffers, program = [*arrays, np.empty((rows, width), np.float32)], Program(isa, 1)
    *operands, y = (Strided(i, 0, (x.shape[1], 1), x.dtype) for i, x in enumerate(buffers))
    program.attention(operands, y, (), AttentionSizes(rows, length, depth, width), scoring)
    program.run(buffers)
    return buffers[-1]


def matrices(rows, length=300):
    random = np.random.default_rng(0)
    return [
        random.standard_normal(shape, np.float32) for shape in [(rows, 5), (length, 5), (length, 7), (rows, length)]
    ]


@every_instruction_set
@both_ways
@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf])
def test_a_special_number_reaches_just_what_depends_on_it(isa, rows, number):
    for operand, place, clears_nan in np.ndindex(4, 2, 2):
        arrays, scoring = matrices(rows), Scoring(clears_nan=bool(clears_nan))
        arrays[operand].flat[-place] = number
        np.testing.assert_allclose(run(isa, arrays, scoring), attended(*arrays, scoring), atol=1e-5)


@every_instruction_set
@both_ways
@pytest.mark.parametrize("seen", [0, 299])
def test_a_query_that_sees_one_key_gives_its_value(isa, rows, seen):
    queries, keys, values, _ = matrices(rows)
    keys[150] = np.nan
    mask = np.tile(np.arange(300) == seen, (rows, 1))
    np.testing.assert_array_equal(run(isa, [queries, keys, values, mask], Scoring()), values[[seen] * rows])


@every_instruction_set
@both_ways
def test_a_query_that_sees_no_key(isa, rows):
    *arrays, _ = matrices(rows)
    arrays.append(np.zeros((rows, 300), bool))
    assert np.isnan(run(isa, arrays, Scoring())).all()
    assert not run(isa, arrays, Scoring(clears_nan=True)).any()
    np.testing.assert_allclose(run(isa, arrays, Scoring(fill=LOWEST))[-1], arrays[2].mean(0), atol=1e-6)


@every_instruction_set
@pytest.mark.parametrize("rows", [1, 67])
def test_threads_change_nothing(isa, rows):
    assert_same_for_any_threads(
        isa, lambda bench: add_attention(bench, (7,), AttentionSizes(rows, 300, 32, 32), "floats")
    )
