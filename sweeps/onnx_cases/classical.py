"""The ai.onnx.ml domain: trees, linear models, support vector machines, and what prepares their features."""

import numpy as np
from drawing import require
from onnx import numpy_helper

ML = "ai.onnx.ml."
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
WORDS = ["", "a", "B", "cat", "é", "two words", "7"]
NUMBERS = ("float32", "float32", "float64", "int64", "int32")


def _floats(case, count):
    return case.values([count]).tolist()


def _eighths(case, count, low=-8):
    """Sums of these are exact, so ties are the same in any order."""
    return [each / 8 for each in case.integers(count, low, 8)]


def _features(case, width, dtype):
    """Halves, which often equal a threshold, and some missing values."""
    x = case.values(case.pick([width], [1, width], [5, width], [19, width]), "int64") / 2
    if dtype.startswith("float") and case.flag():
        x[case.numbers.random(x.shape) < 0.2] = np.nan
    return case.feed(x.astype(dtype))


def _labels(case, count, integers="classlabels_ints"):
    return case.pick(
        {integers: case.rng.sample(range(-2, 9), count)}, {"classlabels_strings": case.rng.sample(WORDS, count)}
    )


def _thresholds(case, count):
    return [case.pick(*[case.between(-4, 4) / 2] * 9, np.inf, -np.inf) for _ in range(count)]


def _children(case):
    """For each node of a tree its two children, or None for a leaf. The root is the first."""
    children = [None]
    for _ in range(case.between(0, 6)):
        children[case.pick(*(i for i, pair in enumerate(children) if not pair))] = (len(children), len(children) + 1)
        children += [None, None]
    return children


def _numbered_trees(case, width, kind, targets_of_leaf, low, dtype):
    nodes, votes, modes = [], [], case.pick(MODES, [case.pick(*MODES)])
    for tree in range(case.pick(1, 2, 4, 11)):
        for node, pair in enumerate(_children(case)):
            nodes.append((tree, node, case.pick(*modes) if pair else "LEAF", *(pair or (0, 0))))
            votes += [] if pair else [(tree, node, target) for target in targets_of_leaf(tree)]
    names = ("treeids", "nodeids", "modes", "truenodeids", "falsenodeids")
    lists = {f"nodes_{name}": list(column) for name, column in zip(names, zip(*nodes))}
    lists |= {f"{kind}_{name}": list(column) for name, column in zip(("treeids", "nodeids", "ids"), zip(*votes))}
    reals = {"nodes_values": _thresholds(case, len(nodes)), f"{kind}_weights": _eighths(case, len(votes), low)}
    if dtype == "float64" and case.flag():
        reals = {f"{name}_as_tensor": numpy_helper.from_array(np.array(each)) for name, each in reals.items()}
    return lists | reals | {
        "nodes_featureids": case.integers(len(nodes), 0, width - 1),
        "nodes_missing_value_tracks_true": case.maybe(case.integers(len(nodes), 0, 1)),
    }  # fmt: skip


def _targets_of_leaf(case, count):
    """As in a forest, as in boosting, as exporters write two classes, and at random."""
    only = case.pick(0, 0, count - 1)
    return case.pick(
        lambda tree: range(count),
        lambda tree: [tree % count],
        lambda tree: [only],
        lambda tree: case.rng.sample(range(count), case.between(1, count)),
    )


def tree_regressor(case):
    width, targets, dtype = case.between(1, 4), case.between(1, 3), case.pick("float32", "float64")
    case.node(
        f"{ML}TreeEnsembleRegressor",
        _features(case, width, dtype),
        n_targets=targets,
        aggregate_function=case.maybe(case.pick("SUM", "AVERAGE", "MIN", "MAX")),
        base_values=case.maybe(_eighths(case, targets)),
        post_transform=case.maybe(case.pick(*TRANSFORMS)),
        **_numbered_trees(case, width, "target", _targets_of_leaf(case, targets), -8, dtype),
    )


def tree_classifier(case):
    width, classes, dtype = case.between(1, 4), case.pick(2, 2, 3, 4), case.pick(*NUMBERS)
    trees = _numbered_trees(case, width, "class", _targets_of_leaf(case, classes), case.pick(-8, 0, 1), dtype)
    bases, ids = case.between(1, 2) if classes == 2 else classes, trees["class_ids"]
    # With one base value, onnxruntime leaves a score unwritten where the second class happens to get no vote.
    require(bases > 1 or len(set(ids)) == 1 or ids.count(1) == trees["nodes_modes"].count("LEAF"))
    case.node(
        f"{ML}TreeEnsembleClassifier",
        _features(case, width, dtype),
        outputs=2,
        base_values=case.maybe(_eighths(case, bases)),
        # With one score for two classes, onnxruntime leaves half of a probit unwritten.
        post_transform=case.maybe(case.pick(*TRANSFORMS[: 4 + (classes > 2)])),
        **_labels(case, classes, "classlabels_int64s"),
        **trees,
    )


def tree_ensemble(case):
    case.ml_opset = 5
    width, targets, dtype = case.between(1, 4), case.between(1, 3), case.pick("float32", "float64")
    roots, branches, leaves = [], [], 0
    for _ in range(case.pick(1, 3, 9)):
        children = _children(case)
        children = children if children[0] else [(1, 2), None, None]
        kinds = [not pair for pair in children]
        places = [(leaves if leaf else len(branches)) + kinds[:i].count(leaf) for i, leaf in enumerate(kinds)]
        roots.append(len(branches))
        branches += [(places[a], int(kinds[a]), places[b], int(kinds[b])) for a, b in filter(None, children)]
        leaves += sum(kinds)
    # onnxruntime takes a root for a leaf if its children have one number, even that of a leaf and of a branch.
    require(all(branches[root][0] != branches[root][2] for root in roots))
    modes = case.integers(len(branches), 0, 6)
    members = [each for _ in range(modes.count(6)) for each in (*case.rng.sample([-1, 0, 0.5, 1, 2], 2), np.nan)]
    names = ("nodes_truenodeids", "nodes_trueleafs", "nodes_falsenodeids", "nodes_falseleafs")
    # onnxruntime drops a feature's fraction before it looks for it in some sets.
    x = case.feed((case.values([case.pick(1, 5, 19), width], "int64") / (1 if members else 2)).astype(dtype))
    if members:
        case.hardship.avoid("nan", "infinity", "overflow")
    case.node(
        f"{ML}TreeEnsemble",
        x,
        n_targets=targets,
        aggregate_function=case.maybe(case.between(0, 3)),
        # onnxruntime works a transform out in float32.
        post_transform=case.maybe(case.between(0, 4)) if dtype == "float32" else None,
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.array(modes, "uint8")),
        nodes_featureids=case.integers(len(branches), 0, width - 1),
        nodes_splits=numpy_helper.from_array(np.array(_thresholds(case, len(branches)), dtype)),
        nodes_missing_value_tracks_true=case.maybe(case.integers(len(branches), 0, 1)),
        membership_values=numpy_helper.from_array(np.array(members, dtype)) if members else None,
        leaf_targetids=case.integers(leaves, 0, targets - 1),
        leaf_weights=numpy_helper.from_array(np.array(_eighths(case, leaves), dtype)),
        **{name: list(column) for name, column in zip(names, zip(*branches))},
    )


def _rows(case, width, dtype="float32"):
    # onnxruntime reads as many coefficients as the rows need, and ignores the rest.
    case.hardship.avoid("misfit")
    return case.data(case.pick([width], [1, width], [6, width]), dtype)


def linear_regressor(case):
    width, targets = case.integers(2, 1, 4)
    case.node(
        f"{ML}LinearRegressor",
        _rows(case, width),
        targets=targets,
        coefficients=_floats(case, width * targets),
        intercepts=case.maybe(_floats(case, targets)),
        post_transform=case.maybe(case.pick(*TRANSFORMS)),
    )


def linear_classifier(case):
    width, scores = case.integers(2, 1, 4)
    case.node(
        f"{ML}LinearClassifier",
        _rows(case, width, case.pick(*NUMBERS)),
        outputs=2,
        coefficients=_floats(case, width * scores),
        intercepts=_floats(case, scores),
        multi_class=case.maybe(1),
        post_transform=case.maybe(case.pick(*TRANSFORMS[: 4 + (scores > 1)])),
        **_labels(case, case.pick(scores, max(scores, 2))),
    )


def _kernel(case):
    parameters = [case.pick(0.1, 0.5), case.pick(0.0, 0.7), float(case.between(1, 3))]
    return {"kernel_type": case.pick("LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_params": parameters}


def svm_regressor(case):
    width, vectors = case.between(1, 4), case.between(0, 5)
    case.node(
        f"{ML}SVMRegressor",
        _rows(case, width),
        n_supports=vectors,
        support_vectors=_floats(case, width * vectors),
        coefficients=_floats(case, vectors or width),
        rho=_floats(case, 1),
        one_class=case.maybe(1),
        post_transform=case.maybe(case.pick(*TRANSFORMS)),
        **_kernel(case),
    )


def svm_classifier(case):
    width, classes, has_probabilities = case.between(1, 4), case.pick(2, 2, 3, 5), case.flag()
    counts, pairs = case.pick(*[case.integers(classes, 1, 3)] * 3, []), classes * (classes - 1) // 2
    coefficients = _floats(case, (classes - 1) * sum(counts) or classes * width)
    case.node(
        f"{ML}SVMClassifier",
        _rows(case, width, case.pick(*NUMBERS)),
        outputs=2,
        vectors_per_class=counts,
        support_vectors=_floats(case, width * sum(counts)),
        coefficients=case.pick(coefficients, list(map(abs, coefficients))),
        rho=_floats(case, pairs),
        prob_a=_floats(case, pairs * has_probabilities),
        prob_b=_floats(case, pairs * has_probabilities),
        post_transform=case.maybe(case.pick(*TRANSFORMS[: 4 + (classes > 2)])),
        **_labels(case, classes),
        **_kernel(case),
    )


def scaler(case):
    shape = case.shape(1, 3)
    count = case.pick(1, shape[:2][-1])
    case.node(
        f"{ML}Scaler", case.data(shape, case.pick(*NUMBERS)), offset=_floats(case, count), scale=_floats(case, count)
    )


def imputer(case):
    width, dtype = case.between(1, 4), case.pick("float32", "int64")
    values = case.integers(case.pick(1, width, 2), -9, 9)
    floats = {"imputed_value_floats": list(map(float, values)), "replaced_value_float": case.pick(np.nan, 0.5, None)}
    integers = {"imputed_value_int64s": values, "replaced_value_int64": case.maybe(1)}
    case.node(f"{ML}Imputer", _features(case, width, dtype), **(floats if dtype == "float32" else integers))


def normalizer(case):
    dtype = case.pick(*NUMBERS)
    case.hardship.avoid("overflow")  # A square that overflows gives NaN in onnxruntime, and 0 here.
    case.node(f"{ML}Normalizer", case.data(case.shape(1, 2), dtype), norm=case.pick("MAX", "L1", "L2"))


def binarizer(case):
    case.node(f"{ML}Binarizer", case.data(case.shape()), threshold=case.maybe(0.5))


def feature_vectorizer(case):
    case.hardship.avoid("misfit", "empty")  # onnxruntime does not compare the inputs' numbers of rows.
    rows, dtype, widths = case.between(1, 3), case.pick(*NUMBERS), case.integers(case.between(1, 3), 1, 4)
    inputs = [case.data([rows, *case.pick([width], case.shape(1, 2))], dtype) for width in widths]
    case.node(f"{ML}FeatureVectorizer", *inputs, inputdimensions=widths)


_POOLS = {
    "strings": (WORDS, object),
    "int64s": (range(-1, 5), "int64"),
    "floats": ([0.0, 0.5, -1.0, np.nan], "float32"),
}


def _drawn(case, kind, count):
    return [case.pick(*_POOLS[kind][0]) for _ in range(count)]


def _queries(case, kind, dtype=None):
    shape = case.shape(1, 3)
    return case.feed(np.array(_drawn(case, kind, np.prod(shape)), dtype or _POOLS[kind][1]).reshape(shape))


def label_encoder(case):
    case.ml_opset, keys, values, count = case.pick(1, 2, 4), case.pick(*_POOLS), case.pick(*_POOLS), case.between(1, 5)
    lists = {f"keys_{keys}": _drawn(case, keys, count), f"values_{values}": _drawn(case, values, count)}
    lists = lists if case.ml_opset > 1 else {"classes_strings": _drawn(case, "strings", count)}
    defaults = {"default_string": case.maybe("?"), "default_int64": case.maybe(9)}
    case.node(f"{ML}LabelEncoder", _queries(case, keys), **lists, **defaults)


def category_mapper(case):
    count, x = case.between(1, 5), _queries(case, case.pick("strings", "int64s"))
    lists = {f"cats_{kind}": _drawn(case, kind, count) for kind in ("strings", "int64s")}
    case.node(f"{ML}CategoryMapper", x, default_string=case.maybe("?"), default_int64=case.maybe(9), **lists)


def one_hot_encoder(case):
    kind = case.pick("strings", "int64s")
    x = _queries(case, kind, None if kind == "strings" else case.pick("int64", "float32", "float64"))
    case.node(f"{ML}OneHotEncoder", x, zeros=case.maybe(case.flag()), **{f"cats_{kind}": _drawn(case, kind, 6)})


FAMILIES = [
    *(
        tree_regressor,
        tree_classifier,
        tree_ensemble,
        linear_regressor,
        linear_classifier,
        svm_regressor,
        svm_classifier,
    ),
    *(scaler, imputer, normalizer, binarizer, feature_vectorizer, label_encoder, category_mapper, one_hot_encoder),
]
