"""The preparation of a ranking model's columns."""

import numpy as np


def _halves(case, shape):
    """Numbers that often equal each other."""
    return np.float32(case.random.randint(-6, 7, shape) / 2)


def _tables(case, columns, distinct=False):
    lengths = case.integers(1, 4, columns)
    tables = [np.sort(case.random.choice(9, length, replace=not distinct) / 2 - 2) for length in lengths]
    return np.int32(lengths), np.float32(np.concatenate(tables))


def buckets(case):
    rows, columns = case.integers(1, 4, 2)
    x, (lengths, table) = case.input(_halves(case, [rows, columns])), _tables(case, columns)
    case.result("Bucketize", [x], boundaries=np.sort(table).tolist())
    case.result("StumpFunc", [x], **case.some(threshold=0.5, low_value=-1.0, high_value=2.0))
    lengths, table = case.constant(lengths), case.constant(table)
    case.result("BatchBucketOneHot", [x, lengths, table])
    case.result("BatchBucketize", [x, case.constant(np.int32(case.random.permutation(columns))), table, lengths])


def box_cox(case):
    shape = case.shape(2, 3)
    width = int(np.prod(shape[1:]))
    case.result("BatchBoxCox", [case.data(shape), case.constant(_halves(case, width) / 2), case.weight([width])])


def percentiles(case):
    case.hardship.avoid("nan")  # Its bisection ends anywhere.
    rows, columns = case.integers(1, 4, 2)
    x, (lengths, samples) = case.input(_halves(case, [rows, columns]) / 2), _tables(case, columns, distinct=True)
    shares = {f"percentile_{name}": case.positive(len(samples)).tolist() for name in ("mapping", "lower", "upper")}
    case.result("BisectPercentile", [x], lengths=lengths.tolist(), percentile_raw=samples.tolist(), **shares)
    pairs = np.stack([samples, case.positive(len(samples))], 1)
    case.result("Percentile", [x, case.constant(pairs), case.constant(lengths)])


def piecewise_linear(case):
    case.hardship.avoid("nan", "misfit")  # It reads before its tables, and shares them out among any columns.
    binary, pieces = case.integer(0, 1), case.integer(1, 3)
    shape = [case.integer(1, 4), case.integer(1, 3 - binary)]
    count = 1 if binary else shape[1]
    bounds = np.sort(case.normal([count, pieces + 1])).ravel()
    tables = {"bounds": bounds, "slopes": case.normal(count * pieces), "intercepts": case.normal(count * pieces)}
    if case.chance():
        settings = {name: table.tolist() for name, table in tables.items()}
        case.result("PiecewiseLinearTransform", [case.data(shape)], binary=binary, **settings)
    else:
        case.result("PiecewiseLinearTransform", [case.data(shape), *map(case.constant, tables.values())], binary=binary)


def categories(case):
    rows, dtype = case.integer(1, 4), case.choice("int32", "int64")
    ids = case.input(case.random.randint(0, 4, [rows, 2]).astype(dtype))
    case.result("BatchOneHot", [ids, case.constant(np.int32([2, 3])), case.constant(np.array([1, 3, 0, 1, 2], dtype))])
    case.result("IsMemberOf", [ids], value=[0, 3])
    wide = case.input(case.random.randint(-(2**31), 2**31, [rows]).astype(dtype) * case.choice(1, 999))
    case.result("IndexHash", [wide], modulo=case.choice(7, 10**6), **case.some(seed=123))
    floats = case.step("Cast", [ids], to=1)
    case.result("NGramFromCategorical", floats, col_ids=[1, 0], categorical_limits=[2, 3], vals=[3, 1, 0, 2, 1])


def sparse_features(case):
    case.hardship.avoid("stray", "overflow", "misfit", "empty")  # It trusts the lengths, and reads past the ids.
    lengths, row = np.int32([1, *case.integers(0, 3, 2)]), case.shape(0, 1)
    total = int(lengths.sum())
    ids, lengths = case.input(np.int64(case.integers(0, 4, total))), case.input(lengths)
    operands = [ids, case.data([total, *row]), case.weight(row), lengths][: case.integer(3, 4)]
    case.result("SparseToDenseMask", operands, 2, mask=[3, 0, 9], return_presence_mask=1)
    case.result("SparseToDense", [*operands[:2], case.data([6])][: case.integer(2, 3)])
    settings = case.some(default_value=2.0)
    dense = case.result("BatchSparseToDense", [lengths, ids, case.data([total])], dense_last_dim=5, **settings)
    case.result("BatchDenseToSparse", [lengths, ids, *dense])


FAMILIES = [buckets, box_cox, percentiles, piecewise_linear, categories, sparse_features]
