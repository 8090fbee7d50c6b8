"""Run a model in CNTK, and record what goes in and what comes out.

    python cntk_recorder.py MODEL --inputs IN.npz --output OUT.npz [--fetch NAME]... [--layers]

With --layers it also records the results of every function that is not inside a block.
This file stands alone. It needs only NumPy and CNTK, and runs on Python 2.7 and on 3.6 onward.
"""

import argparse
import collections
import json
import re
import shutil
import sys

import numpy as np

try:
    import cntk
    from scipy.sparse import csr_matrix  # which CNTK depends on
except ImportError as error:
    sys.stderr.write("cannot import CNTK: %s\n" % error)
    sys.exit(3)

MYPY = False
if MYPY:
    from typing import Any, Callable  # noqa: F401

# How a tensor with a sequence axis is passed. In the first two, every sequence has one step.
PLAIN_BATCH, FLAT_ROWS, SEQUENCES, LIST = range(4)

DELAYS = {"PastValue": cntk.sequence.past_value, "FutureValue": cntk.sequence.future_value}


def by_name(variables):
    # type: (list[Any]) -> dict[str, Any]
    """Each under its name if no other of these has it, else under its uid."""
    taken = collections.Counter([v.name for v in variables] + [v.uid for v in variables if v.uid != v.name])
    return {v.name if v.name and taken[v.name] == 1 else v.uid: v for v in variables}


def reached(variables, neighbours):
    # type: (list[Any], Callable[[Any], list[Any]]) -> list[Any]
    """These variables, the `neighbours` of those that a function computes, theirs, and so on."""
    found = {}  # type: dict[str, Any]
    waiting = list(variables)
    while waiting:
        variable = waiting.pop()
        if variable.uid not in found:
            found[variable.uid] = variable
            waiting += neighbours(variable) if variable.is_output else []
    return list(found.values())


class Network(object):
    """A loaded model's tensors, those inside its blocks included."""

    def __init__(self, model):
        # type: (Any) -> None
        self.inputs = by_name(list(model.arguments))
        self.outputs = by_name(list(model.outputs))
        # What a block's output or placeholder stands for, by uid.
        self._aliases = {}  # type: dict[str, Any]
        self._variables = {v.uid: v for v in reached(list(model.outputs), lambda v: self._explore(v.owner))}
        outside = reached(list(model.outputs), lambda v: list(v.owner.inputs) + list(v.owner.outputs))
        # The results of the functions that no block holds, by uid.
        self._outermost = {variable.uid: variable for variable in outside if variable.is_output}
        self._results = {variable.uid for variable in model.outputs}
        self._has_delays = any(v.is_output and v.owner.op_name in DELAYS for v in self._variables.values())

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

    def hands_over(self, variable):
        # type: (Any) -> bool
        """Whether CNTK computes it from the model as it stands. It may hang if it enters a cycle at a new place."""
        return variable.uid in self._results or (variable.uid in self._outermost and not self._has_delays)

    def between(self, fed, targets):
        # type: (list[Any], list[Any]) -> dict[str, Any]
        """The targets, and the outermost tensors on the way to them from the feeds, by name or uid."""
        given = {self.resolve(variable).uid for variable in fed}

        def operands(variable):
            # type: (Any) -> list[Any]
            return [] if variable.uid in given else [self.resolve(operand) for operand in variable.owner.inputs]

        computed = {v.uid for v in reached([self.resolve(v) for v in targets], operands) if v.is_output} - given
        keyed = by_name(list(self._outermost.values()))
        keyed.update((target.uid, target) for target in targets if target.uid not in self._outermost)
        return {key: variable for key, variable in keyed.items() if self.resolve(variable).uid in computed}

    def computable(self, fed):
        # type: (list[Any]) -> collections.OrderedDict[str, Any]
        """The outputs that need no other inputs, or else the last such tensors on the way to the losses."""
        unfed = {variable.uid for variable in self.inputs.values()} - {variable.uid for variable in fed}

        def leaves(variable):
            # type: (Any) -> set[str]
            return {each.uid for each in reached([variable], lambda v: list(v.owner.inputs)) if each.is_input}

        found = collections.OrderedDict((k, v) for k, v in self.outputs.items() if unfed.isdisjoint(leaves(v)))
        if found:
            return found
        names = collections.Counter(v.name for v in {self.resolve(v).uid: v for v in self._variables.values()}.values())
        behind = reached(list(self.outputs.values()), lambda v: list(v.owner.inputs) if unfed & leaves(v) else [])
        last = [v for v in behind if v.is_output and leaves(v) and unfed.isdisjoint(leaves(v))]
        return collections.OrderedDict((v.name if v.name and names[v.name] < 2 else v.uid, v) for v in last)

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


def is_entries(given):
    # type: (Any) -> bool
    """A sparse feed lists each row's nonzeros along its last axis, as (index, value) records."""
    return bool((given[0] if isinstance(given, list) else given).dtype.names == ("index", "value"))


def as_fed(given, variable):
    # type: (Any, Any) -> Any
    if isinstance(given, list) or (is_entries(given) and given.ndim > 2):
        return [as_fed(item, variable) for item in given]
    if not is_entries(given):
        return np.array(given, variable.dtype, order="C")
    places = np.repeat(np.arange(len(given)), given.shape[1]), given["index"].ravel()
    matrix = csr_matrix((given["value"].ravel(), places), (len(given), variable.shape[0]), variable.dtype)
    return matrix if variable.is_sparse else matrix.toarray()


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


def stand_in(variable, feed):
    # type: (Any, Any) -> Any
    """An input in the place of any variable, be it inner or an untyped placeholder. It is sparse if both are."""
    typed = variable.get_data_type() != cntk.cntk_py.DataType_Unknown
    axes = list(variable.dynamic_axes)
    if axes == list(cntk.Axis.unknown_dynamic_axes()):
        axes = [cntk.Axis.default_batch_axis()]
    dtype, is_sparse = variable.dtype if typed else np.float32, variable.is_sparse and is_entries(feed)
    return cntk.input_variable(variable.shape, dtype, is_sparse=is_sparse, dynamic_axes=axes)


def dense(variable):
    # type: (Any) -> Any
    """An output of its own for a variable, since CNTK returns each only once, and no input or sparse value."""
    if variable.is_sparse:
        return cntk.times(variable, np.eye(variable.shape[-1], dtype=variable.dtype)).output
    return cntk.alias(variable).output


class Evaluator(object):
    """Computes any of a network's tensors from one set of feeds."""

    def __init__(self, network, feeds):
        # type: (Network, dict[str, Any]) -> None
        self._network, self._arrays = network, list(feeds.values())
        self.fed = [network.find(name, network.inputs) for name in feeds]
        self._inputs = [stand_in(variable, feed) for variable, feed in zip(self.fed, self._arrays)]
        self._feeds_inner = not set(feeds) <= set(network.inputs)

    def _function(self, targets):
        # type: (list[Any]) -> Any
        """It computes the targets from the stand-ins."""
        network, pairs = self._network, list(zip(self.fed, self._inputs))
        if self._feeds_inner or not all(map(network.hands_over, targets)):
            results = network.rebuilt(targets, {network.resolve(old).uid: new for old, new in pairs})
        else:
            whole = cntk.combine([cntk.alias(target) for target in targets])
            used = {argument.uid for argument in whole.arguments}
            results = list(whole.clone("share", {old: new for old, new in pairs if old.uid in used}).outputs)
        return cntk.combine([dense(result) for result in results])

    def compute(self, targets, like_feeds):
        # type: (dict[str, Any], bool) -> dict[str, Any]
        """The targets' values: in the form that the feeds have, or else with all their axes."""
        function = self._function(list(targets.values()))
        needed = {argument.uid for argument in function.arguments}
        arguments, forms = {}, []
        for variable, array in zip(self._inputs, self._arrays):
            if variable.uid in needed:
                if has_sequence(variable):
                    array, form = as_declared(array, variable)
                    forms.append(form)
                arguments[variable] = as_fed(array, variable)
        _, values = function.forward(arguments, function.outputs)
        form = max(forms) if forms and like_feeds else SEQUENCES
        return {key: in_kind(values[output], output, form) for key, output in zip(targets, function.outputs)}

    def obtainable(self, targets):
        # type: (dict[str, Any]) -> dict[str, Any]
        """CNTK will not hand over some tensors, such as sparse ones of rank 2. Halving finds the others."""
        try:
            return self.compute(targets, like_feeds=False) if targets else {}
        except (RuntimeError, ValueError, TypeError):
            items, found = list(targets.items()), {}  # type: tuple[list[Any], dict[str, Any]]
        for half in (items[: len(items) // 2], items[len(items) // 2 :]) if len(items) > 1 else ():
            found.update(self.obtainable(dict(half)))
        return found


def run(path, feeds, fetch, layers):
    # type: (str, dict[str, Any], list[str], bool) -> dict[str, Any]
    """The results, by their keys in the recording."""
    model = cntk.load_model(path)
    network = Network(model)
    targets = collections.OrderedDict((name, network.find(name, network.outputs)) for name in fetch or network.outputs)
    evaluator = Evaluator(network, gathered(feeds, [each.name for each in model.arguments]))
    if not fetch and len(evaluator.fed) < len(model.arguments):
        targets = network.computable(evaluator.fed)
        # Under a loss that is spelt out, ngimport picks the prediction out of the inner tensors.
        layers = layers or any(name not in network.outputs for name in targets)
    outputs = evaluator.compute(targets, like_feeds=True)
    results = collections.OrderedDict(("output/" + name, outputs[name]) for name in targets)
    if layers:
        inner = evaluator.obtainable(network.between(evaluator.fed, list(targets.values())))
        # BrainScript's names often end in "[0]", which at the end of a key would mean an item of a list.
        results.update(("tensor/%s." % name, value) for name, value in inner.items())
    return results


def gathered(arrays, names):
    # type: (dict[str, Any], list[str]) -> dict[str, Any]
    """NAME[0], NAME[1] and so on as one list, unless those are the model's own `names`."""
    values, lists = {}, {}  # type: tuple[dict[str, Any], dict[str, dict[int, Any]]]
    for key, array in arrays.items():
        parts = re.match(r"(?s)(.*)\[(\d+)\]\Z", key)
        if parts and parts.group(1) + "[0]" in arrays and parts.group(1) not in arrays and key not in names:
            lists.setdefault(parts.group(1), {})[int(parts.group(2))] = array
        else:
            values[key] = array
    values.update((name, [items[index] for index in sorted(items)]) for name, items in lists.items())
    return values


def as_text(argument):
    # type: (Any) -> Any
    """Python 2 gives the command line as bytes."""
    return argument.decode("utf-8") if isinstance(argument, bytes) else argument


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description="Run a model in CNTK and record the results.")
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True, help="an .npz file of arrays by name")
    parser.add_argument("--output", required=True, help="the .npz file to write")
    parser.add_argument(
        "--fetch", type=as_text, action="append", default=[], help="an output or an intermediate tensor"
    )
    parser.add_argument("--layers", action="store_true", help="record intermediate tensors too")
    parser.add_argument("--weights", help=argparse.SUPPRESS)
    parser.add_argument("--signature", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.weights or arguments.signature:
        parser.error("a CNTK model has neither a file of weights nor signatures")

    with np.load(arguments.inputs) as archive:
        feeds = {name: archive[name] for name in archive.files}
    results = run(arguments.model, feeds, arguments.fetch, arguments.layers)
    about = json.dumps({"format": 2, "framework": "CNTK", "version": cntk.__version__})
    arrays = {"recording": np.array(about, "U")}  # type: dict[str, Any]
    arrays.update(("input/" + name, array) for name, array in feeds.items())
    for key, result in results.items():
        if isinstance(result, list):
            arrays.update(("%s[%d]" % (key, index), array) for index, array in enumerate(result))
        else:
            arrays[key] = result
    # The file gets its name once it is whole.
    with open(arguments.output + ".partial", "wb") as file:
        np.savez(file, **arrays)
    shutil.move(file.name, arguments.output)


if __name__ == "__main__":
    main()
