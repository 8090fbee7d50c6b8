"""One random CNTK model, with the results that CNTK gives."""

import re
from contextlib import suppress

import cntk as C
import numpy as np
from drawing import Draw

REJECTIONS = Exception
SECONDS = 2


def save(model, draw, path):
    model.save(path)
    with open(path, "rb") as file:
        data = file.read()
    for pattern, replacement in draw.edits:
        data, count = re.subn(pattern, replacement, data, flags=re.DOTALL)
        assert count, pattern
    with open(path, "wb") as file:
        file.write(data)


def save_in_version_1(model, draw, path):
    """CNTK 2 loads some nodes of this format without all their fields, and then is no reference for them."""
    draw.notes.append("in the version 1 format")
    C.debugging.save_as_legacy_model(model, path)
    before, after = (flattened(evaluate(each, draw.feeds)) for each in (model, C.load_model(path)))
    # The outputs' names do not survive, nor do axes of length 1.
    values = [np.concatenate(sorted(map(np.ravel, each.values()), key=np.nansum)) for each in (before, after)]
    np.testing.assert_allclose(*values, rtol=1e-4, atol=1e-5)


def evaluate(model, feeds):
    _, results = model.forward({argument: feeds[argument.name] for argument in model.arguments}, model.outputs)
    # An empty batch of sequences comes back as an empty list, which has no shape to compare.
    return {
        key(variable, results): value for variable, value in results.items() if not isinstance(value, list) or value
    }


def flattened(values):
    """Sequences of unequal length go under NAME[0], NAME[1] and so on."""
    arrays = {}
    for name, value in values.items():
        if isinstance(value, list) and len({len(sequence) for sequence in value}) > 1:
            arrays.update(("%s[%d]" % (name, index), sequence) for index, sequence in enumerate(value))
        else:
            arrays[name] = np.asarray(value)
    return arrays


def key(variable, among):
    """As ngimport names it: a version 1 file has no aliases, so its outputs may share a name or have none."""
    unique = variable.name and [other.name for other in among].count(variable.name) == 1
    return variable.name if unique else variable.uid


def named(function):
    return C.combine([C.alias(output, "y%d" % i) for i, output in enumerate(function.outputs)])


def write_case(folder, family, seed, hardship, with_gradients=False):
    draw = Draw(seed, hardship)
    with C.default_options(dtype=draw.dtype):
        built = family(draw)
    path = str(folder / "model.cntk")
    (save if draw.edits or draw.stand_in or draw.chance(0.8) else save_in_version_1)(named(built), draw, path)
    model = named(draw.stand_in) if draw.stand_in else C.load_model(path)
    used = {argument.name: draw.feeds[argument.name] for argument in model.arguments}
    feeds, results = hardship.run(lambda feeds: evaluate(model, feeds), used, (RuntimeError, ValueError))
    np.savez(folder / "inputs.npz", **flattened({key(x, model.arguments): feeds[x.name] for x in model.arguments}))
    np.savez(folder / "expected.npz", **flattened(results))
    if with_gradients:
        with suppress(REJECTIONS):
            write_gradients(folder, family, Draw(seed, hardship))
    return {"model": "model.cntk", "covers": " ".join([family.__name__, np.dtype(draw.dtype).name, *draw.notes])}


def is_finite(value):
    return all(np.isfinite(array).all() for array in flattened({"": value}).values())


def write_gradients(folder, family, draw):
    """Save a cost of the case's first output as a model of its own, with the gradients that are finite."""
    with C.default_options(dtype=draw.dtype):
        y = family(draw).outputs[0]
    if draw.edits or draw.stand_in or not draw.differentiable:
        return
    # A plain sum would send the same number back through every element, and so hide any mix-up of them.
    cost = C.element_times(y, y + np.ones((), y.dtype), name="cost")
    inputs = {
        x: C.input_variable(x.shape, x.dtype, True, dynamic_axes=x.dynamic_axes, name=x.name) for x in cost.arguments
    }
    path = str(folder / "cost.cntk")
    cost.clone("share", inputs).save(path)
    cost = C.load_model(path)
    feeds = {x: draw.feeds[x.name] for x in cost.arguments}
    variables = [*cost.arguments, *cost.parameters]
    state, results = cost.forward(feeds, cost.outputs, set(cost.outputs))
    if not all(map(is_finite, [*feeds.values(), *results.values()])):
        return
    ones = {
        y: [np.ones_like(row) for row in value] if isinstance(value, list) else np.ones_like(value)
        for y, value in results.items()
    }
    found = {key(x, variables): grad for x, grad in cost.backward(state, ones, set(variables)).items()}
    finite = {name: grad for name, grad in found.items() if is_finite(grad)}
    if finite:
        # Those of a model in the version 1 format may have other names.
        np.savez(folder / "cost_inputs.npz", **flattened({x.name: feed for x, feed in feeds.items()}))
        np.savez(folder / "gradients.npz", **flattened(finite))
