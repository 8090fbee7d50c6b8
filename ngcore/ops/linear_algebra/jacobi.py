"""The singular value decomposition by two-sided Jacobi rotations, for the signs that Eigen gives to the vectors.

Eigen takes this way for small matrices. The signs follow from the order of the rotations, and not from rounding.
"""

from __future__ import annotations

import numpy as np

from ngcore.support.dtypes import FLOAT64, Array

WIDEST = 15
_MOST_SWEEPS = 40
_NEGLIGIBLE = 4 * np.finfo(FLOAT64).eps


def svd(a: Array, full: bool) -> tuple[Array, Array, Array]:
    """The u, s and v of a stack of real matrices that is finite and not empty."""
    *stack, rows, columns = a.shape
    if rows < columns:
        v, square, u = _pivoted_qr(a.mT, full)
        square = square.mT
    elif rows > columns:
        u, square, v = _pivoted_qr(a, full)
    else:
        u, v = np.tile(np.eye(rows), (2, *stack, 1, 1))
        square = a.astype(FLOAT64)
    diagonal = _diagonalize(square, u, v)
    u[..., : diagonal.shape[-1]] *= np.where(diagonal < 0, -1, 1)[..., None, :]
    order = np.argsort(-abs(diagonal), stable=True)
    for vectors in (u, v):
        vectors[..., : diagonal.shape[-1]] = np.take_along_axis(vectors, order[..., None, :], -1)
    return u, np.take_along_axis(abs(diagonal), order, -1), v


def _pivoted_qr(tall: Array, full: bool) -> tuple[Array, Array, Array]:
    """An orthogonal matrix, a square triangle and a permutation."""
    from scipy.linalg import qr

    columns = tall.shape[-1]
    q, r, order = qr(tall.astype(FLOAT64), mode="full" if full else "economic", pivoting=True)
    return q, r[..., :columns, :], np.eye(columns)[order].mT


def _diagonalize(square: Array, u: Array, v: Array) -> Array:
    """Rotate all three in place."""
    pairs = [[p, q] for p in range(square.shape[-1]) for q in range(p)]
    negligible = _NEGLIGIBLE * abs(square).max((-2, -1))
    for _ in range(_MOST_SWEEPS):
        has_converged = True
        for pair in pairs:
            (a, b), (c, d) = ([square[..., i, j] for j in pair] for i in pair)
            if not (is_open := np.maximum(abs(b), abs(c)) > negligible).any():
                continue
            has_converged = False
            # One angle makes the 2 x 2 block symmetric, and another of at most 45° then makes it diagonal.
            skew = np.arctan2(c - b, a + d)
            cos, sin = np.cos(skew), np.sin(skew)
            first, between, second = cos * a + sin * c, cos * b + sin * d, cos * d - sin * b
            slope = np.where(first == second, -np.inf * between, 2 * between / (first - second))
            turn = np.where(between == 0, 0, np.arctan(slope) / 2)
            left, right = _rotation(is_open * (skew + turn)), _rotation(is_open * turn)
            square[..., pair, :] = left.mT @ square[..., pair, :]
            for turned, rotation in ((square, right), (u, left), (v, right)):
                turned[..., pair] = turned[..., pair] @ rotation
        if has_converged:
            break
    return np.diagonal(square, 0, -2, -1)


def _rotation(angle: Array) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, -sin, sin, cos], -1).reshape(*angle.shape, 2, 2)
