"""The loops, series and real arithmetic that stand for what ONNX has no operator for."""

import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import special_functions as special
from ngcore.ops.complex_numbers import from_pairs, to_pairs
from ngcore.ops.determinants import determinant, log_determinant
from ngcore.ops.linear_algebra import matrices, solves, spectra, triangular_factors
from ngcore.ops.philox import Stream
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Unsupported
from tests.ngimport.export.agreeing import agree, noise

DOUBLE = np.float64


def test_factors_and_solutions():
    def function(a, b):
        factor = triangular_factors.cholesky(ops.matmul(a, matrices.transposed(a)))
        return [solves.solve(a, b), determinant(a), *log_determinant(a), factor, *triangular_factors.qr(b)]

    feeds = ([noise(2, n, n, dtype=DOUBLE), noise(n, m, dtype=DOUBLE)] for n, m in ((3, 2), (2, 4)))
    agree(function, *feeds, atol=1e-2)


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (special.log_gamma, [-2.5, -1, 0, 1e-9, 1, 2.5, 1e6, np.inf]),
        (special.digamma, [-2.3, -1, 0, 1e-9, 2.5, 1e6]),
        (lambda q: special.zeta(ops.constant(DOUBLE(2)), q), [-20.5, -1, 0.1, 30]),
        (lambda n: special.polygamma(n, ops.constant(DOUBLE(1.5))), [-1, 0, 0.5, 1, 2, 7]),
        (special.ndtri, [-1, 0, 1e-300, 1e-8, 0.2, 0.5, 0.6, 1]),
        (special.erfinv, [-1, -0.999999, 0, 0.3, 2]),
        (special.i0e, [-300, 0, 0.5, 19, 1e6]),
        (special.i1e, [-300, 0, 0.5, 19, 1e6]),
    ],
)
def test_special_function(function, points):
    agree(function, [DOUBLE(points)], atol=1e-3)


def test_complex_steps_between_real_ends():
    def function(pairs):
        z = from_pairs(pairs)
        w = ops.concatenate([ops.exp(z) / z, ops.sqrt(z)[::-1] * ops.log(z), ops.sin(z) ** ops.cos(z), ops.sign(z)])
        return [to_pairs(ops.matmul(ops.transpose(w), w)), ops.cast(abs(ops.sum(w, 0)), DOUBLE)]

    agree(function, [noise(2, 3, 2, dtype=DOUBLE)], [noise(4, 3, 2, dtype=DOUBLE)], atol=1e-2)


@pytest.mark.parametrize("opset", [17, 18])
def test_a_file_draws_the_same_random_bits(opset):
    state = [np.array(words, np.uint64) for words in ([2**63 + 9], [2**64 - 1, 3])]
    agree(lambda key, counter: Stream(key, counter).bits(5, INT64), state, opset=opset)


def test_singular_values_are_refused():
    with pytest.raises(Unsupported, match="cannot express"):
        agree(spectra.singular_values, [noise(2, 2)])
