"""Factorisations, systems of equations, diagonals and Fourier transforms."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2

# What elimination makes of these depends on the order of its steps.
NOT_FINITE = ("nan", "infinity", "overflow")


def numbers(draw, shape, dtype):
    parts = draw.array([2, *shape], "float64")
    return np.asarray(parts[0] + 1j * parts[1] if "complex" in dtype else parts[0], dtype)


def any_dtype(draw):
    draw.hardship.avoid(*NOT_FINITE)
    return draw.choice("float32 float32 float64 complex64 complex128")


def conditioned(draw, stack, rows, columns, dtype):
    """Matrices whose singular values lie well apart, and well away from 0."""
    u, s, v = np.linalg.svd(numbers(draw, [*stack, rows, columns], dtype), full_matrices=False)
    return np.asarray((u * np.linspace(3, 1, s.shape[-1])) @ v, dtype)


def hermitian(draw, stack, size, dtype):
    a = conditioned(draw, stack, size, size, dtype)
    return a @ a.conj().swapaxes(-1, -2)


def of_square_matrix(draw):
    stack, size, dtype = draw.shape(0, 2, 3), draw.integer(1, 6), any_dtype(draw)
    operator = draw.choice("Cholesky MatrixDeterminant LogMatrixDeterminant MatrixInverse Lu MatrixSquareRoot")
    if operator in ("Cholesky", "MatrixSquareRoot"):
        draw.hardship.avoid("misfit")
        return draw.op(operator, input=draw.fed(hermitian(draw, stack, size, dtype)))
    settings = {"adjoint": draw.chance()} if operator == "MatrixInverse" else {}
    return draw.op(operator, input=draw.fed(conditioned(draw, stack, size, size, dtype)), **settings)


def matrix_functions(draw):
    draw.hardship.avoid(*NOT_FINITE)
    stack, size = draw.shape(0, 1, 3), draw.integer(1, 4)
    if draw.chance():
        return draw.op("MatrixLogarithm", input=draw.fed(conditioned(draw, stack, size, size, "complex128")))
    return tf.linalg.expm(draw.ranked(draw.array([*stack, size, size])))


def solves(draw):
    stack, size, count, dtype = draw.shape(0, 2, 3), draw.integer(1, 5), draw.integer(1, 3), any_dtype(draw)
    b = draw.fed(numbers(draw, [*stack, size, count], dtype))
    kind = draw.choice("general triangular banded least_squares")
    if kind == "general":
        a = draw.fed(conditioned(draw, stack, size, size, dtype))
        return draw.op("MatrixSolve", matrix=a, rhs=b, adjoint=draw.chance())
    if kind == "least_squares":
        a = draw.fed(conditioned(draw, stack, size, draw.integer(1, 5), dtype))
        draw.hardship.avoid("misfit")
        ridge = draw.setting(draw.choice([0, 0.5]), "float64")
        return draw.op("MatrixSolveLs", matrix=a, rhs=b, l2_regularizer=ridge, fast=draw.chance())
    stack = draw.broadcastable(stack) if IS_VERSION_2 else stack
    a = numbers(draw, [*stack, size if kind == "triangular" else draw.integer(1, size), size], dtype) / 2 + 3
    operator = "MatrixTriangularSolve" if kind == "triangular" else "BandedTriangularSolve"
    return draw.op(operator, matrix=draw.fed(a), rhs=b, lower=draw.chance(), adjoint=draw.chance())


def tridiagonal(draw):
    stack, size, dtype = draw.shape(0, 2, 3), draw.integer(1, 6), any_dtype(draw)
    b = draw.fed(numbers(draw, [*stack, size, draw.integer(1, 3)], dtype))
    if draw.chance(0.3):
        draw.hardship.avoid("misfit", "empty")  # TensorFlow 1.15 checks no shape.
        names = ("superdiag", "maindiag", "subdiag")
        return draw.op(
            "TridiagonalMatMul", rhs=b, **{n: draw.fed(numbers(draw, [*stack, 1, size], dtype)) for n in names}
        )
    pivoting = draw.chance()
    bands = numbers(draw, [*stack, 3, size], dtype) + np.array(
        [[0], [0 if pivoting and dtype == "float64" else 5], [0]], dtype
    )
    return draw.op("TridiagonalSolve", diagonals=draw.fed(bands), rhs=b, partial_pivoting=pivoting)


def factors(draw):
    """Where the signs of the vectors are arbitrary, their moduli are compared."""
    stack, dtype = draw.shape(0, 2, 3), any_dtype(draw)
    draw.hardship.avoid("misfit")
    rows, columns = draw.integers(2, 1, 6) if draw.chance(0.9) else draw.integers(2, 14, 18)
    operator = draw.choice("Qr Svd Svd SelfAdjointEigV2 Eig")
    if operator == "Qr":
        return draw.op(
            "Qr", input=draw.fed(conditioned(draw, stack, rows, columns, dtype)), full_matrices=draw.chance()
        )
    if operator == "Svd":
        has_signs, has_vectors = columns < 16 and "float" in dtype, draw.chance(0.8)
        a = draw.fed(conditioned(draw, stack, rows, columns, dtype))
        s, u, v = draw.op("Svd", input=a, compute_uv=has_vectors, full_matrices=has_signs and draw.chance())
        return s if not has_vectors else [s, u, v] if has_signs else [s, tf.abs(u), tf.abs(v)]
    a = hermitian(draw, stack, min(rows, 6), dtype)
    if operator == "Eig":
        draw.differentiated = []  # A derivative is refused.
        result = "complex64" if dtype in ("float32", "complex64") else "complex128"
        values, vectors = draw.op("Eig", input=draw.fed(a + np.triu(a, 1) / 20), Tout=tf.as_dtype(result))
        if "float" in dtype:  # TensorFlow leaves a real matrix's eigenvalues in the order in which it finds them.
            return tf.sort(tf.real(values)), tf.sort(tf.abs(vectors))
    else:
        values, vectors = draw.op(operator, input=draw.fed(np.tril(a)))
    return values, tf.abs(vectors)


def bands(draw):
    stack, rows, columns = draw.shape(0, 2, 3), draw.integer(1, 5), draw.integer(1, 5)
    low, high = sorted(draw.integers(2, 1 - rows, columns - 1))
    longest = min(rows + min(high, 0), columns - max(low, 0))
    version, dtype = draw.choice("V2 V3"), draw.choice("float32 int32")
    arguments = {"k": draw.setting([low, high] if low < high or draw.chance() else low, "int32")}
    if version == "V3" and draw.chance(0.8):
        arguments["align"] = draw.choice("LEFT_LEFT LEFT_RIGHT RIGHT_LEFT RIGHT_RIGHT")
    packed = [*stack, *[high - low + 1] * (low < high), longest]
    kind = draw.choice("Diag DiagPart SetDiag")
    if kind != "Diag":
        arguments["input"] = draw.input([*stack, rows, columns], dtype)
    if kind != "DiagPart":
        arguments["diagonal"] = draw.input(packed, dtype)
    if kind != "SetDiag":
        arguments["padding_value"] = tf.constant(draw.integer(0, 9), dtype)
    if kind == "Diag":
        arguments.update(num_rows=draw.choice([-1, rows]), num_cols=draw.choice([-1, columns]))
    return draw.op("Matrix" + kind + version, **arguments)


def products(draw):
    stack = draw.shape(0, 2, 3)
    if draw.chance():
        dtype = draw.choice("float32 float64 int32")
        return draw.op("Cross", a=draw.input([*stack, 3], dtype), b=draw.input([*stack, 3], dtype))
    draw.hardship.avoid(*NOT_FINITE)
    if draw.chance():
        a, b = (draw.fed(numbers(draw, [*stack, 3, 3], "complex64")) for _ in range(2))
        return draw.op("BatchMatMulV2", x=a, y=b, adj_x=draw.chance(), adj_y=draw.chance())
    flags = {name: draw.chance() for name in ("transpose_a", "transpose_b", "a_is_sparse", "b_is_sparse")}
    return draw.op("SparseMatMul", a=draw.input([3, 3]), b=draw.input([3, 3]), **flags)


def fourier_in_several_axes(draw):
    draw.hardship.avoid(*NOT_FINITE, "empty", "stray")
    count, kind = draw.integer(2, 3), draw.choice("FFT IFFT RFFT IRFFT")
    shape = draw.shape(count, count + 1, 6)
    x = draw.fed(numbers(draw, shape, "float32" if kind == "RFFT" else "complex64"))
    lengths = [draw.integer(1, length) for length in shape[-count:]]
    return draw.op("%s%dD" % (kind, count), input=x, **({"fft_length": lengths} if "R" in kind else {}))


def complex_inside(draw):
    """Real numbers in and out, as an export needs."""
    draw.hardship.avoid(*NOT_FINITE, "empty")
    x = draw.ranked(draw.array([draw.integer(1, 3), 16]))
    z = tf.signal.rfft(x)
    steps = {
        "dct": lambda: tf.signal.dct(x, draw.choice([1, 2, 3])),
        "stft": lambda: tf.abs(tf.signal.stft(x, 8, 4)),
        "round trip": lambda: tf.signal.inverse_stft(tf.signal.stft(x, 8, 4), 8, 4),
        "filter": lambda: tf.signal.irfft(z * tf.conj(tf.reverse(z, [1])) / (z + 20)),
        "phase": lambda: tf.imag(tf.exp(z / 9) + tf.log(z + 20) + tf.sqrt(z + 20) * tf.sign(z)),
        "product": lambda: tf.real(tf.reduce_sum(tf.matmul(z, tf.concat([z, z * z / 9], 0), adjoint_b=True), 1)),
    }
    draw.notes.append(draw.choice(sorted(steps)))
    return steps[draw.notes[-1]]()


FAMILIES = [of_square_matrix, matrix_functions, solves, tridiagonal, factors, factors, bands, products]
FAMILIES += [fourier_in_several_axes, complex_inside]
