import numpy as np
import pytest

import ngcore as ng
from ngcore.ir.arrays import to_array
from ngcore.ir.graph import constant


@pytest.mark.parametrize(
    ("given", "dtype", "want"),
    [
        ([1, 2], "float32", [1.0, 2.0]),
        # Floats of this size are even, and a tie goes to the multiple of four.
        ([20000001], "float32", [20000000.0]),
        ([2**70], "float32", [2.0**70]),
        (np.float64([0.5, np.inf]), "float32", [0.5, np.inf]),
        (np.array([1, 2], ">i4"), "int32", [1, 2]),
        ([3.0, 255.0], "uint8", [3, 255]),
        ([[2**63 + 1], [1]], "uint64", [[2**63 + 1], [1]]),
        ([2**53 + 1, 1.0], "int64", [2**53 + 1, 1]),
        ([np.uint64(2**53 + 1), np.int64(-1)], "int64", [2**53 + 1, -1]),
        ([[], []], "object", [[], []]),
        ([0, 1], "bool", [False, True]),
        (True, "float32", 1.0),
        (["a", "é"], "object", [b"a", b"\xc3\xa9"]),
        (np.array(["é".encode()]), "object", [b"\xc3\xa9"]),
    ],
)
def test_harmless_conversions(given, dtype, want):
    array = to_array(given, np.dtype(dtype))
    assert (array.dtype, array.tolist()) == (dtype, want)


@pytest.mark.parametrize(
    ("given", "dtype", "message"),
    [
        ([1.5], "int32", "would change its value 1.5"),
        ([np.nan], "int64", "would change its value nan"),
        ([256], "uint8", "would change its value 256"),
        (np.int8([-1]), "uint8", "would change its value -1"),
        (np.uint64([2**63]), "int64", "would change its value 9223372036854775808"),
        ([70000], "float16", "would change its value 70000"),
        ([2], "bool", "would change its value 2"),
        ([1e300], "float32", r"would change its value 1e\+300"),
        ([1j], "float32", "it has dtype complex128"),
        (["1"], "float32", "it holds text"),
        ([1], "object", "text is expected"),
        ([[1, 2], [3]], "float32", "rows differ in length"),
        (None, "float32", "Python objects"),
    ],
)
def test_conversions_that_would_change_values(given, dtype, message):
    with pytest.raises(ng.Error, match=message):
        to_array(given, np.dtype(dtype))


@pytest.mark.parametrize("stray", [2**63, 0.5, np.nan, np.inf])
def test_a_number_that_does_not_fit_among_large_integers(stray):
    with pytest.raises(ng.Error, match=f"to int64 would change its value {stray}"):
        to_array([2**60 + 1, stray], np.dtype("int64"))


def test_without_a_dtype_only_float64_changes():
    assert [to_array(x, None).dtype for x in ([0.5], np.uint8([1]), np.ones(1, ">f2"))] == [
        "float32",
        "uint8",
        "float16",
    ]


@pytest.mark.parametrize("stray", [0, None, {"a": 1}, [b"a", 0.5]])
def test_a_constant_of_text_holds_nothing_else(stray):
    with pytest.raises(ng.Error, match="expected text"):
        constant(stray, object)
