import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngcore.kernels import Convolution, Geometry, Program, Region, pack_filter
from tests.ngcore.kernels.harness import (
    Bench,
    channel_counts,
    convolved,
    every_instruction_set,
    examples,
    geometries,
    same_padding,
    seeds,
)


def check(isa, geometry, groups, inputs, outputs, seed=0, special=False):
    bench = Bench(isa, seed)
    x = bench.values(geometry.batch, *geometry.source, groups * inputs, special=special)
    weights = bench.values(groups * outputs, *geometry.size, inputs, special=special)
    y = bench.target(geometry.batch, *geometry.target, groups * outputs)
    epilogue, finish = bench.epilogue(y, special)
    bench.program.windows(bench.source(x), y, Convolution(geometry, pack_filter(weights, groups, isa), epilogue))
    with np.errstate(invalid="ignore"):
        expected = finish(convolved(x, weights, geometry, groups))
    np.testing.assert_array_equal(bench.result(), expected)


@every_instruction_set
@examples
@given(geometries(), channel_counts, channel_counts, seeds, st.booleans())
def test_dense(isa, geometry, inputs, outputs, seed, special):
    check(isa, geometry, 1, inputs, outputs, seed, special)


@every_instruction_set
@examples
@given(geometries(), st.integers(2, 5), st.integers(2, 20), st.integers(1, 35), seeds, st.booleans())
def test_grouped(isa, geometry, groups, inputs, outputs, seed, special):
    check(isa, geometry, groups, inputs, outputs, seed, special)


@every_instruction_set
@examples
@given(geometries(), channel_counts, st.sampled_from([1, 1, 1, 2, 3, 19]), seeds, st.booleans())
def test_depthwise(isa, geometry, channels, multiplier, seed, special):
    check(isa, geometry, channels, 1, multiplier, seed, special)


@every_instruction_set
@examples
@given(
    *[st.tuples(st.integers(*ends), st.integers(*ends)) for ends in [(1, 30), (5, 23), (1, 2), (-2, 4)]],
    seeds,
    st.booleans(),
)
def test_depthwise_3x3(isa, source, target, stride, before, seed, special):
    check(isa, Geometry(2, source, target, (3, 3), stride, (1 + seed % 2, 1), before), 48, 1, 1, seed, special)


@every_instruction_set
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("geometry", "groups", "inputs", "outputs"),
    [
        pytest.param(same_padding((61, 47), 7, stride=2), 1, 3, 64, id="first layer"),
        pytest.param(same_padding((7, 7), 3), 1, 530, 70, id="runs longer than a slice"),
        pytest.param(same_padding((17, 15), 3, batch=2), 2, 90, 75, id="several runs in a slice"),
        pytest.param(same_padding((50,), 41), 1, 30, 9, id="joined runs longer than a slice"),
        pytest.param(same_padding((1,), 1), 1, 2051, 1001, id="one row"),
        pytest.param(same_padding((128,), 1), 1, 777, 200, id="many rows"),
        pytest.param(same_padding((40, 40), 3), 70, 1, 1, id="depthwise, split by pixels"),
        pytest.param(same_padding((3, 3), 5), 2100, 1, 1, id="depthwise, split by channels"),
        pytest.param(same_padding((3, 3), 5), 700, 1, 3, id="multiplier, split by channels"),
        pytest.param(Geometry(1, (5,), (3,), (2,), (2**40,), (2**40,), (2**40 - 1,)), 1, 3, 2, id="vast steps"),
    ],
)
def test_layers_that_span_several_blocks(isa, geometry, groups, inputs, outputs, seed):
    check(isa, geometry, groups, inputs, outputs, seed)


@every_instruction_set
@pytest.mark.parametrize(("groups", "inputs"), [(1, 100), (2, 50), (100, 1)])
def test_rounding_is_small_and_the_same_for_any_thread_count(isa, groups, inputs):
    random = np.random.default_rng(0)
    geometry = same_padding((19, 17), 3)
    x = random.standard_normal((1, 19, 17, 100), np.float32)
    weights = random.standard_normal((100, 3, 3, inputs), np.float32)
    packed = pack_filter(weights, groups, isa)
    results = []
    for threads in (1, 2, 5, 40):
        program = Program(isa, threads)
        program.windows(Region(0), Region(1), Convolution(geometry, packed))
        results.append(np.empty_like(x))
        program.run([x, results[-1]])
        np.testing.assert_array_equal(results[-1], results[0])
    np.testing.assert_allclose(results[0], convolved(x, weights, geometry, groups), atol=1e-4, rtol=0)


@every_instruction_set
@pytest.mark.parametrize(
    "restride",
    [
        np.asfortranarray,
        lambda w: w[::-1].copy()[::-1],
        lambda w: np.repeat(w, 2, axis=-1)[..., ::2],
        lambda w: np.frombuffer(b"." + w.tobytes(), w.dtype, offset=1).reshape(w.shape),
    ],
    ids=["transposed", "reversed", "spaced", "unaligned"],
)
def test_weights_may_have_any_strides(isa, restride):
    weights = np.random.default_rng(0).random((150, 2, 3, 21), np.float32)
    np.testing.assert_array_equal(*(pack_filter(w, 2, isa).panels.buffer.array for w in (restride(weights), weights)))
