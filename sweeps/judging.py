"""Holding ngimport to what a framework made of one case. Each judge returns the fault, or None."""

import json
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hardships import MAY_BE_WRONG

import ngimport
from ngcore.ir.arrays import padded_text
from ngcore.support.errors import Unforeseen
from ngimport.comparison.differences import Difference, difference, is_blank
from ngimport.feeds.array_files import flattened, read_arrays


class Case:
    def __init__(self, description: Path) -> None:
        self.folder, self.entries = description.parent, json.loads(description.read_text())
        self.model = self.folder / self.entries["model"]
        self.options = {key: self.entries[key] for key in ("inputs", "outputs", "signature") if self.entries.get(key)}
        if self.entries.get("weights"):
            self.options["weights"] = self.folder / self.entries["weights"]
        self.feeds = read_arrays(self.folder / "inputs.npz")
        self.raises = "raises" in self.entries
        # A framework that answers a wrong index or shape may have read stray memory.
        self.may_be_wrong = self.entries["hardship"] in MAY_BE_WRONG

    def refusal_fault(self, error: ngimport.Error) -> str | None:
        is_allowed = self.raises or self.may_be_wrong
        return None if is_allowed and not isinstance(error, Unforeseen) else f"refused: {error}"

    def answer_fault(self, results: dict) -> str | None:
        """Where the framework raises. Many of its kernels do on an empty tensor, and an empty answer is not wrong."""
        if self.entries["hardship"] == "empty" and not any(x.size for x in flattened(results).values()):
            return None
        return f"answered where the framework raises: {self.entries['framework_error']}"


def _agrees(found: Difference) -> bool:
    # Nothing but NaN is no match in a user's model, but it is the right mean of no values.
    return found.passed or is_blank(found)


def result_fault(case: Case, backend: str) -> str | None:
    expected = case.folder / "expected.npz"
    try:
        if case.raises:
            return case.answer_fault(ngimport.load(case.model, backend=backend, **case.options).run(case.feeds))
        report = ngimport.compare(case.model, case.feeds, expected, backend=backend, **case.options)
    except ngimport.Error as error:
        return case.refusal_fault(error)
    is_complete = len(report.outputs) >= len(np.load(expected).files)
    return None if is_complete and all(map(_agrees, report.outputs.values())) else str(report)


def gradient_fault(case: Case, backend: str) -> str | None:
    path = next(case.folder.glob("cost.*"), case.model)
    feeds = read_arrays(next(case.folder.glob("cost_inputs.npz"), case.folder / "inputs.npz"))
    expected = read_arrays(case.folder / "gradients.npz")
    try:
        model = ngimport.load(path, outputs=["cost"], backend=backend)
        found = model.gradients({name: feeds[name] for name in feeds if name in model.inputs}, "cost", list(expected))
    except ngimport.Error as error:
        return f"refused: {error}"
    for name, gradient in expected.items():
        got, want = (
            np.concatenate(each) if isinstance(gradient, list) else np.asarray(each) for each in (found[name], gradient)
        )
        if got.shape != want.shape or not np.allclose(got, want, rtol=1e-4, atol=1e-5 * np.abs(want).max(initial=1)):
            return f"the gradient by {name} is {got.ravel()[:8]}, not {want.ravel()[:8]}"
    return None


def _export(case: Case, path: Path) -> bool:
    """With as many lengths free as the model allows."""
    dtypes = {name: x.dtype for name, x in case.feeds.items() if x.dtype.kind != "U"}
    free, fixed = (
        {name: shape(x) for name, x in case.feeds.items()} for shape in (lambda x: [None] * x.ndim, np.shape)
    )
    for shapes in (None, free, fixed):
        try:
            ngimport.load(case.model, input_shapes=shapes, input_dtypes=dtypes, **case.options).export_onnx(path)
        except ngimport.Error:
            continue
        return True
    return False


@cache
def _runtime_process() -> ProcessPoolExecutor:
    """onnxruntime may abort."""
    return ProcessPoolExecutor(1)


def _run_exported(path: Path, feeds: dict) -> dict | str:
    """The results, or the error's text."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        wanted = {x.name for x in (*session.get_inputs(), *session.get_overridable_initializers())}
        results = session.run(None, {name: x for name, x in feeds.items() if name in wanted})
    except Exception as error:
        return str(error)
    return {y.name.removesuffix("_out"): result for y, result in zip(session.get_outputs(), results)}


def export_fault(case: Case) -> str | None:
    """A model that cannot be exported says so, which is no fault here."""
    expected = read_arrays(case.folder / "expected.npz")
    has_lists = any(isinstance(x, list) for x in (*case.feeds.values(), *expected.values()))
    if has_lists or (case.may_be_wrong and not case.raises):
        return None
    feeds = {name: padded_text(x) if x.dtype.kind == "U" else x for name, x in case.feeds.items()}
    # ONNX's strings are UTF-8, and onnxruntime would end one of a `U` array at its first NUL.
    texts = [padded_text(x) for x in (*feeds.values(), *expected.values()) if x.dtype.kind in "OU"]
    if any(isinstance(text, bytes) for x in texts for text in x.flat):
        return None
    feeds = {name: x.astype(object) if x.dtype.kind == "U" else x for name, x in feeds.items()}
    with TemporaryDirectory() as scratch:
        if not _export(case, path := Path(scratch, "exported.onnx")):
            return None
        try:
            results = _runtime_process().submit(_run_exported, path, feeds).result()
        except BrokenProcessPool:
            _runtime_process.cache_clear()
            return "onnxruntime crashed"
    if isinstance(results, str):
        return case.refusal_fault(ngimport.Error(results))
    if case.raises:
        return case.answer_fault(results)
    found = {name: difference(results[name], want, context=None) for name, want in expected.items()}
    return "; ".join(f"{name}: {each.problem}" for name, each in found.items() if not _agrees(each)) or None
