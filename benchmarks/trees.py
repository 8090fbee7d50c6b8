"""Time whole `run` calls on decision trees, beside onnxruntime, for 1 row and for 10,000.

    trees.py                       forests and boosted trees that it trains itself, with scikit-learn
    trees.py MODEL.onnx ...        models with one input, a matrix of floats
    trees.py --threads 1 --cpu     by CPU time, for a machine that is busy

The engines take turns over several rounds, and a figure is the best round's mean. The rows change from call to call.
Exits with 1 if ngimport is the slower anywhere.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper

import ngimport

FEATURES, ROUNDS, ROUND_SECONDS = 28, 7, 0.05


def _node(op: str, trees: list, outputs: list[str], **attributes: object) -> onnx.NodeProto:
    """Each of the `trees` is scikit-learn's, with the first target that it votes for and a factor for its weights."""
    lists: dict[str, list] = {}
    kind = "class" if op.endswith("Classifier") else "target"
    for number, (tree, first_target, factor) in enumerate(trees):
        is_leaf = tree.children_left < 0
        weights = tree.value[is_leaf, 0] * factor
        leaves, targets = np.indices(weights.shape).reshape(2, -1)
        own = {
            "nodes_treeids": np.full(tree.node_count, number),
            "nodes_nodeids": np.arange(tree.node_count),
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": tree.feature.clip(0),
            "nodes_values": tree.threshold,
            "nodes_truenodeids": tree.children_left.clip(0),
            "nodes_falsenodeids": tree.children_right.clip(0),
            f"{kind}_treeids": np.full(weights.size, number),
            f"{kind}_nodeids": np.flatnonzero(is_leaf)[leaves],
            f"{kind}_ids": first_target + targets,
            f"{kind}_weights": weights.ravel(),
        }
        for name, entries in own.items():
            lists.setdefault(name, []).extend(entries.tolist())
    return helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **lists, **attributes)


def trained(folder: Path) -> Iterator[Path]:
    from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier

    random = np.random.default_rng(0)
    x = random.standard_normal((3000, FEATURES))
    y = np.sin(x[:, :8] * x[:, 8:16]).sum(axis=1) + x @ random.standard_normal(FEATURES) / 4

    def boosted(count: int, classes: int = 1, **limits: int | None) -> list:
        model = GradientBoostingRegressor(n_estimators=count, max_features=4, random_state=0, **limits).fit(x, y)
        return [(each.tree_, place % classes, 0.1) for place, each in enumerate(model.estimators_[:, 0])]

    def classifier(trees: list, labels: dict, transform: str, as_maps: bool = False) -> list[onnx.NodeProto]:
        node = _node("TreeEnsembleClassifier", trees, ["label", "scores"], post_transform=transform, **labels)
        return [node, *[helper.make_node("ZipMap", ["scores"], ["maps"], domain="ai.onnx.ml", **labels)] * as_maps]

    woods = RandomForestClassifier(100, random_state=0).fit(x, np.digitize(y, [-1, 1]))
    forest = [(each.tree_, 0, 0.01) for each in woods.estimators_]
    two, three, named = (
        {"classlabels_int64s": [0, 1]},
        {"classlabels_int64s": [0, 1, 2]},
        {"classlabels_strings": [*"abc"]},
    )
    models = {
        "regressor_10_trees_depth_3": [_node("TreeEnsembleRegressor", boosted(10, max_depth=3), ["y"], n_targets=1)],
        "regressor_100_trees_depth_6": [_node("TreeEnsembleRegressor", boosted(100, max_depth=6), ["y"], n_targets=1)],
        "binary_100_trees_31_leaves": classifier(boosted(100, max_depth=None, max_leaf_nodes=31), two, "LOGISTIC"),
        "softmax_300_trees_zipmap": classifier(boosted(300, 3, max_depth=3), three, "SOFTMAX", as_maps=True),
        "forest_100_trees_full_depth": classifier(forest, three, "NONE"),
        "forest_100_trees_text_zipmap": classifier(forest, named, "NONE", as_maps=True),
    }
    for name, nodes in models.items():
        outputs = [onnx.ValueInfoProto(name=each) for each in dict.fromkeys([nodes[0].output[0], nodes[-1].output[-1]])]
        graph = helper.make_graph(
            nodes, name, [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, FEATURES])], outputs
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path := folder / f"{name}.onnx")
        yield path


def _as_array(result: object) -> np.ndarray:
    return np.array([[*row.values()] for row in result] if isinstance(result, list) else result)


def race(path: Path, rows: int, threads: int, clock: Callable[[], float]) -> list[float]:
    """Seconds for a call of ngimport, and of onnxruntime."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session, model = onnxruntime.InferenceSession(path, options), ngimport.load(path, threads=threads)
    ((name, spec),) = model.inputs.items()
    batches = np.random.default_rng(1).standard_normal((max(2, 256 // rows), rows, spec.shape[1])).astype(spec.dtype)
    feeds = [{name: batch} for batch in batches]
    ours, theirs = [*model.run(feeds[0]).values()][-1], session.run(None, feeds[0])[-1]
    np.testing.assert_allclose(_as_array(ours), _as_array(theirs), rtol=1e-4, atol=1e-5)
    best = [np.inf, np.inf]
    for _ in range(ROUNDS):
        for place, run in enumerate([lambda feed: model.run(feed), lambda feed: session.run(None, feed)]):
            time.sleep(ROUND_SECONDS)  # for the other engine's threads to stop spinning
            start, calls = clock(), 0
            while (elapsed := clock() - start) < ROUND_SECONDS:
                for feed in feeds:
                    run(feed)
                calls += len(feeds)
            best[place] = min(best[place], elapsed / calls)
    return best


def main() -> int:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    ratios = []
    print(f"{'model':32}{'rows':>7}{'ngimport, us':>15}{'onnxruntime, us':>18}{'ratio':>8}")
    with TemporaryDirectory() as scratch:
        for path in args.models or trained(Path(scratch)):
            for rows in (1, 10_000):
                ours, theirs = race(path, rows, args.threads, time.process_time if args.cpu else time.perf_counter)
                ratios.append(ours / theirs)
                print(f"{path.stem:32}{rows:7}{ours * 1e6:15.1f}{theirs * 1e6:18.1f}{ratios[-1]:8.2f}", flush=True)
    return int(max(ratios) > 1)


if __name__ == "__main__":
    sys.exit(main())
