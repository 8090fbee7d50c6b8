"""Run a model in CNTK, and record what goes in and what comes out.

    python cntk_recorder.py MODEL --inputs IN.npz --output OUT.npz [--fetch NAME]...

This file stands alone. It needs only NumPy and CNTK, and runs on Python 2.7 and on 3.6 onward.
"""

import argparse
import json
import re
import sys

import numpy as np

try:
    import cntk
except ImportError as error:
    sys.stderr.write("cannot import CNTK: %s\n" % error)
    sys.exit(3)

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

# How a tensor with a sequence axis is passed. In the first two, every sequence has one step.
PLAIN_BATCH, FLAT_ROWS, SEQUENCES, LIST = range(4)

DELAYS = {"PastValue": cntk.sequence.past_value, "FutureValue": cntk.sequence.future_value}


def by_name(variables):
    # type: (list[Any]) -> dict[str, Any]
    """Each under its name if no other of these has it, else under its uid."""
    taken = [variable.name for variable in variables] + [variable.uid for variable in variables]
    return {v.name if v.name and taken.count(v.name) == 1 else v.uid: v for v in variables}


class Network(object):
    """A loaded model's tensors, those inside its blocks included."""

    def __init__(self, model):
        # type: (Any) -> None
        self.inputs = by_name(list(model.arguments))
        self.outputs = by_name(list(model.outputs))
        self._variables = {}  # type: dict[str, Any]
        # What a block's output or placeholder stands for, by uid.
        self._aliases = {}  # type: dict[str, Any]
        waiting = list(model.outputs)
        while waiting:
            variable = waiting.pop()
            if variable.uid not in self._variables:
                self._variables[variable.uid] = variable
                waiting += self._explore(variable.owner) if variable.is_output else []

    def _explore(self, function):
        # type: (Any) -> list[Any]
        """The variables next to a function, noting those that a block joins."""
        neighbours = list(function.inputs) + list(function.outputs)
        if function.is_block:
            body = list(cntk.as_composite(function.block_root).outputs)
            pairs = list(zip(function.outputs, body)) + list(function.block_arguments_mapping)
            self._aliases.update((alias.uid, meant) for alias, meant in pairs)
            neighbours += body
        return neighbours

    def resolve(self, variable):
        # type: (Any) -> Any
        while variable.uid in self._aliases:
            variable = self._aliases[variable.uid]
        return variable

    def find(self, name, first):
        # type: (str, dict[str, Any]) -> Any
        """A tensor by its key in `first`, its uid, its function's uid or its name."""
        found = first.get(name, self._variables.get(name, self._variables.get(name + "_Output_0")))
        if found is not None:
            return found
        named = {self.resolve(v).uid: v for v in self._variables.values() if v.name == name}
        if len(named) != 1:
            raise SystemExit("the model has %d tensors called %r" % (len(named), name))
        return next(iter(named.values()))

    def rebuilt(self, targets, replacements):
        # type: (list[Any], dict[str, Any]) -> list[Any]
        """The targets again, from primitives alone: CNTK can neither fetch nor feed a tensor inside a block."""
        gaps = {}  # type: dict[str, Any]
        built = self._copies(targets, replacements, gaps)
        results = [built[self.resolve(target).uid] for target in targets]
        if not gaps:
            return results
        # CNTK fails on some cycles that it enters in the middle, so the gaps are filled from a second copy.
        cycles = self._copies([self._variables[uid] for uid in gaps], replacements, gaps)
        closing = {gap: cycles[uid] for uid, gap in gaps.items()}
        whole = cntk.combine([cntk.alias(variable) for variable in results + list(closing.values())])
        return list(whole.replace_placeholders(closing).outputs)[: len(targets)]

    def _copies(self, targets, replacements, gaps):
        # type: (list[Any], dict[str, Any], dict[str, Any]) -> dict[str, Any]
        """Copies by uid, without cycles: a delay reads the placeholder that `gaps` has for its operand."""
        built = dict(replacements)
        waiting = [self.resolve(target) for target in targets]
        while waiting:
            variable = waiting[-1]
            if variable.uid in built or not variable.is_output:
                built.setdefault(variable.uid, variable)
                waiting.pop()
                continue
            function = variable.owner
            operands = [self.resolve(operand) for operand in function.inputs]
            is_delay = function.op_name in DELAYS
            missing = [operand for operand in operands[is_delay:] if operand.uid not in built]
            waiting += missing
            if missing:
                continue
            if is_delay:
                gap = gaps.setdefault(operands[0].uid, cntk.placeholder(operands[0].shape, operands[0].dynamic_axes))
                waiting.insert(0, operands[0])
                copy = DELAYS[function.op_name](gap, built[operands[1].uid], function.attributes["offset"])
            else:
                changes = {old: built[meant.uid] for old, meant in zip(function.inputs, operands)}
                copy = cntk.as_composite(function).clone("share", {k: v for k, v in changes.items() if k.uid != v.uid})
            for old, new in zip(function.outputs, copy.outputs):
                built.setdefault(old.uid, new)
        return built


def has_sequence(variable):
    # type: (Any) -> bool
    return len(variable.dynamic_axes) == 2


def as_declared(array, variable):
    # type: (Any, Any) -> tuple[Any, int]
    """Give a sequence axis to a feed that goes without, and say in which form it came."""
    shape = variable.shape
    if isinstance(array, list):
        return array, LIST
    if array.ndim == len(shape) + 1:
        return array[:, None], PLAIN_BATCH
    if len(shape) > 1 and min(shape) > 0 and array.shape[1:] == (np.prod(shape),):
        return array.reshape((len(array), 1) + shape), FLAT_ROWS
    return array, SEQUENCES


def as_fed(given, dtype):
    # type: (Any, Any) -> Any
    return [as_fed(item, dtype) for item in given] if isinstance(given, list) else np.array(given, dtype, order="C")


def in_kind(value, variable, form):
    # type: (Any, Any, int) -> Any
    if isinstance(value, list):
        # Some sparse results come from variables that do not say that they are.
        value = [x.toarray().reshape((-1,) + variable.shape) if hasattr(x, "toarray") else x for x in value]
    if has_sequence(variable) and (form == LIST or len({len(sequence) for sequence in value}) > 1):
        return [np.asarray(sequence) for sequence in value]
    array = np.asarray(value)
    if form == SEQUENCES or not has_sequence(variable):
        return array
    return array.reshape(len(array), -1) if form == FLAT_ROWS else array[:, 0]


def stand_in(variable):
    # type: (Any) -> Any
    """A dense input in the place of any variable, be it sparse, inner or an untyped placeholder."""
    typed = variable.get_data_type() != cntk.cntk_py.DataType_Unknown
    axes = list(variable.dynamic_axes)
    if axes == list(cntk.Axis.unknown_dynamic_axes()):
        axes = [cntk.Axis.default_batch_axis()]
    return cntk.input_variable(variable.shape, variable.dtype if typed else np.float32, dynamic_axes=axes)


def dense(variable):
    # type: (Any) -> Any
    """An output of its own for a variable, since CNTK returns each only once, and no input or sparse value."""
    if variable.is_sparse:
        return cntk.times(variable, np.eye(variable.shape[-1], dtype=variable.dtype)).output
    return cntk.alias(variable).output


def run(path, feeds, fetch):
    # type: (str, dict[str, Any], list[str]) -> dict[str, Any]
    model = cntk.load_model(path)
    network = Network(model)
    names = fetch or list(network.outputs)
    targets = [network.find(name, network.outputs) for name in names]
    fed = [(network.find(name, network.inputs), array) for name, array in feeds.items()]
    inputs = [stand_in(variable) for variable, _ in fed]
    if set(names) <= set(network.outputs) and set(feeds) <= set(network.inputs):
        whole = cntk.combine([cntk.alias(target) for target in targets])
        used = {argument.uid for argument in whole.arguments}
        changes = {old: new for (old, _), new in zip(fed, inputs) if old.uid in used}
        results = list(whole.clone("share", changes).outputs)
    else:
        results = network.rebuilt(targets, {network.resolve(old).uid: new for (old, _), new in zip(fed, inputs)})
    function = cntk.combine([dense(result) for result in results])

    needed = {argument.uid for argument in function.arguments}
    arguments, forms = {}, []
    for variable, (_, array) in zip(inputs, fed):
        if variable.uid in needed:
            if has_sequence(variable):
                array, form = as_declared(array, variable)
                forms.append(form)
            arguments[variable] = as_fed(array, variable.dtype)
    _, values = function.forward(arguments, function.outputs)
    form = max(forms or [SEQUENCES])
    return {name: in_kind(values[output], output, form) for name, output in zip(names, function.outputs)}


def gathered(arrays):
    # type: (dict[str, Any]) -> dict[str, Any]
    """NAME[0], NAME[1] and so on as one list."""
    values, lists = {}, {}  # type: tuple[dict[str, Any], dict[str, dict[int, Any]]]
    for key, array in arrays.items():
        parts = re.match(r"(?s)(.*)\[(\d+)\]\Z", key)
        if parts and parts.group(1) + "[0]" in arrays and parts.group(1) not in arrays:
            lists.setdefault(parts.group(1), {})[int(parts.group(2))] = array
        else:
            values[key] = array
    values.update((name, [items[index] for index in sorted(items)]) for name, items in lists.items())
    return values


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description="Run a model in CNTK and record the results.")
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True, help="an .npz file of arrays by name")
    parser.add_argument("--output", required=True, help="the .npz file to write")
    parser.add_argument("--fetch", action="append", default=[], help="an output or an inner tensor")
    parser.add_argument("--weights", help=argparse.SUPPRESS)
    parser.add_argument("--signature", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.weights or arguments.signature:
        parser.error("a CNTK model has neither a file of weights nor signatures")

    with np.load(arguments.inputs) as archive:
        feeds = {name: archive[name] for name in archive.files}
    results = run(arguments.model, gathered(feeds), arguments.fetch)
    about = json.dumps({"format": 1, "framework": "CNTK", "version": cntk.__version__})
    arrays = {"recording": np.array(about, "U")}  # type: dict[str, Any]
    arrays.update(("input/" + name, array) for name, array in feeds.items())
    for name, result in results.items():
        if isinstance(result, list):
            arrays.update(("output/%s[%d]" % (name, index), array) for index, array in enumerate(result))
        else:
            arrays["output/" + name] = result
    with open(arguments.output, "wb") as file:
        np.savez_compressed(file, **arrays)


if __name__ == "__main__":
    main()
