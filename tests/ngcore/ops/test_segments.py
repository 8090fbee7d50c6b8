import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import segments
from ngcore.support.errors import Error
from tests.ngcore.building import assert_close, normal, run
from tests.ngcore.onnx_oracle import onnx_result

NO_IDS = np.zeros(0, np.int32)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("reduction", ["sum", "mean", "prod", "max", "min"])
def test_each_segment_is_reduced(reduction, free, backend):
    rows, ids = normal(4, 5, 3), np.random.default_rng(0).integers(-2, 7, (4, 5))
    want = [getattr(np, reduction)(rows[ids == i], 0) if i in ids else [-5] * 3 for i in range(9)]
    got = run(lambda x, i: segments.segment_reduce(x, i, reduction, 9, -5), rows, ids, backend=backend, free=free)
    assert_close(got, want)


def test_the_ids_set_the_count_and_an_integer_mean_truncates():
    got = run(lambda x, ids: segments.segment_reduce(x, ids, "mean"), [-3, -4, 9], [0, 0, 2])
    assert got.tolist() == [-3, 0, 9]


def test_no_rows_and_no_segments(backend):
    rows = normal(0, 3)
    assert run(lambda x, ids: segments.segment_reduce(x, ids, "max"), rows, NO_IDS, backend=backend).shape == (0, 3)
    assert run(segments.pack_segments, rows, NO_IDS, backend=backend).shape == (0, 0, 3)
    assert run(segments.unpack_segments, normal(0, 2, 3), NO_IDS, backend=backend).shape == (0, 3)


def test_lengths_and_ids():
    assert run(segments.lengths_to_ids, [2, 0, 1]).tolist() == [0, 0, 2]
    assert run(segments.places_in_segments, [2, 0, 3]).tolist() == [0, 1, 0, 1, 2]
    assert run(lambda ids: segments.ids_to_lengths(ids, 4), [2, 0, 2]).tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize("free", [False, True])
def test_packing_and_back(free, backend):
    packed = run(lambda x, n: segments.pack_segments(x, n, fill=-1), [1, 2, 3], [2, 0, 1], backend=backend, free=free)
    assert packed.tolist() == [[1, 2], [-1, -1], [3, -1]]
    assert run(segments.unpack_segments, packed, [2, 0, 1], backend=backend, free=free).tolist() == [1, 2, 3]


def test_packing_cuts_to_a_width_and_takes_strings():
    packed = segments.pack_segments(ops.constant(["a", "b", "c", "d"]), ops.constant([3, 1]), 2)
    assert ops.known(packed).tolist() == [[b"a", b"b"], [b"d", b""]]


@pytest.mark.parametrize(("axis", "batch_axis"), [(0, 1), (1, 0)])
def test_reversing_sequences(axis, batch_axis, backend):
    x, sizes = normal(4, 4, 2), np.array([4, 1, 2, 3])
    got = run(lambda x, n: segments.reverse_sequence(x, n, axis, batch_axis), x, sizes, backend=backend)
    assert_close(got, onnx_result("ReverseSequence", x, sizes, time_axis=axis, batch_axis=batch_axis))


def test_the_best_of_each_segment():
    got = run(lambda scores, ids: segments.best_in_segments(scores, ids, 2), [1.0, 5, 3, 3, 9], [2, 0, 2, 2, 2])
    assert got.tolist() == [1, 4, 2]


@pytest.mark.parametrize(
    ("function", "numbers", "message"),
    [
        (lambda x, ids: segments.segment_reduce(x, ids, "sum", 2), [0, 2], "id 2 is out of range"),
        (lambda x, ids: segments.segment_reduce(x, ids, "sum"), [0], "2 rows and 1 segment ids"),
        (lambda x, ids: segments.segment_reduce(x, ids, "sum"), [0.0, 1.0], "vector of integers"),
        (lambda x, sizes: segments.lengths_to_ids(sizes), [1, -1], "cannot be -1"),
        (segments.pack_segments, [1, 2], "add up to 3"),
        (segments.unpack_segments, [1, 4], "length of 4 does not fit"),
        (lambda x, sizes: segments.reverse_sequence(x, sizes, 1, 0), [1], "1 lengths for 2 sequences"),
    ],
)
def test_bad_ids_and_lengths(function, numbers, message):
    with pytest.raises(Error, match=message):
        run(function, normal(2, 3), numbers, free=True)
