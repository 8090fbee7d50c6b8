"""The cases of `cases.py` for linear algebra and special functions."""

import numpy as np

from ngcore import ops
from ngcore.ops import special_functions as special
from ngcore.ops.determinants import log_determinant
from ngcore.ops.linear_algebra import matrices, solves, spectra, triangular_factors

SQUARE, TALL, WIDE = (2, 3, 3), (3, 2), (2, 3)


def regular(x):
    return x / 2 + 3 * matrices.identity_like(x)


def definite(x):
    return regular(ops.matmul(x, matrices.transposed(x)))


def joined(*results):
    """Squares, since a vector may change its sign from one point of a finite difference to the next."""
    return ops.concatenate([ops.reshape(y * y, [-1]) for y in results])


def of_positive(*functions):
    return lambda x: ops.stack([function(x * x + 0.5) for function in functions])


def of_fraction(*functions):
    return lambda x: ops.stack([function(ops.sigmoid(x)) for function in functions])


TWO, THREE = ops.constant(np.float64(2)), ops.constant(np.float64(3))

CASES = {
    "solve": (lambda a, b: solves.solve(regular(a), b), [SQUARE, TALL]),
    "triangular solve": (lambda a, b: solves.solve_triangular(regular(a), b, lower=False), [(3, 3), (2, 3, 1)]),
    "log determinant": (lambda a: ops.multiply(*log_determinant(-regular(a))), [SQUARE]),
    "cholesky": (lambda a: triangular_factors.cholesky(definite(a)), [SQUARE]),
    "tall qr": (lambda a: joined(*triangular_factors.qr(a)), [TALL]),
    "wide qr": (lambda a: joined(*triangular_factors.qr(a)), [WIDE]),
    "tall svd": (lambda a: joined(*spectra.svd(a), spectra.singular_values(a)), [TALL]),
    "wide svd": (lambda a: joined(*spectra.svd(a)), [WIDE]),
    "hermitian eigen": (lambda a: joined(*spectra.hermitian_eigen(a)), [(3, 3)]),
    "matrix function": (lambda a: spectra.matrix_function(regular(a), "sqrtm"), [(2, 2)]),
    "gamma": (
        of_positive(
            special.log_gamma,
            special.digamma,
            lambda x: special.polygamma(TWO, x + 1),
            lambda x: special.zeta(THREE, x + 1),
            lambda x: special.lower_gamma(THREE, x),
            lambda x: special.upper_gamma(TWO, x),
        ),
        [(3,)],
    ),
    "bessel": (
        of_positive(*(getattr(special, name) for name in ("i0e", "i1e", "k0e", "k1e", "j0", "j1", "y0", "y1"))),
        [(3,)],
    ),
    "integrals": (
        of_positive(
            special.dawson, special.exponential_integral, special.fresnel_sin, special.fresnel_cos, special.spence
        ),
        [(3,)],
    ),
    "distributions": (
        of_fraction(special.erfinv, special.ndtri, lambda x: special.incomplete_beta(TWO, THREE, x)),
        [(3,)],
    ),
    "next after": (lambda x: special.next_after(x, 0), [(3,)]),
}
