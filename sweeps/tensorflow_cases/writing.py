"""One random TensorFlow model, with the results that TensorFlow 2 or 1.15 gives."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import Draw
from gradients import add_cost, write_gradients

CONTAINERS = ["graph", "graph", "text", "meta", "single_file", "saved_model"]
# An operator or attribute that this version lacks shows as an AttributeError or a TypeError.
REJECTIONS = (tf.errors.OpError, ValueError, TypeError, AttributeError)
SECONDS = 60

tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)


def build(family, draw, as_function):
    def outputs():
        built = family(draw)
        results = list(built) if isinstance(built, (list, tuple)) else [built]
        return [draw.choice(results)] if draw.hardship.may_raise else results

    results = tf.function(outputs, autograph=False)() if as_function else outputs()
    return {"y%d" % i: tf.identity(result, name="y%d" % i) for i, result in enumerate(results)}


def feeds_for(outputs, draw):
    """Those that the outputs depend on."""
    needed = tf.graph_util.extract_sub_graph(draw.graph.as_graph_def(), list(outputs)).node
    return {x: array for x, array in draw.feeds.items() if x.op.name in {node.name for node in needed}}


def save(container, session, draw, outputs, folder):
    """Returns the case's entries that say what to load."""
    if container == "saved_model":
        inputs = {placeholder.op.name: placeholder for placeholder in draw.feeds}
        infos = [{k: tf.saved_model.build_tensor_info(v) for k, v in side.items()} for side in (inputs, outputs)]
        signatures = {"serving_default": tf.saved_model.build_signature_def(*infos)}
        builder = tf.saved_model.Builder(str(folder / "model"))
        assets = tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=tf.tables_initializer(), strip_default_attrs=True
        )
        builder.save(as_text=draw.chance(0.2))
        return {"model": "model"}
    if tf.global_variables():
        version = tf.train.SaverDef.V1 if container == "single_file" else tf.train.SaverDef.V2
        tf.train.Saver(write_version=version, sharded=draw.chance(0.3)).save(session, str(folder / "model"))
        return {"model": "model.meta", "outputs": list(outputs)}
    name = "model.pbtxt" if container == "text" else "model.pb"
    tf.io.write_graph(session.graph_def, str(folder), name, as_text=container == "text")
    return {"model": name, "outputs": list(outputs)}


def as_written():
    """The optimiser may reorder reads and writes of variables that the graph orders."""
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


def storable(value):
    """NumPy's files hold bytes as text, with escapes for what is not UTF-8 and for a final NUL."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype != object:
        return array
    texts = [each.decode(errors="surrogateescape") for each in array.ravel().tolist()]
    return np.array([text[:-1] + "\udc00" if text[-1:] == "\0" else text for text in texts], str).reshape(array.shape)


def write_case(folder, family, seed, hardship, with_gradients=False):
    with tf.Graph().as_default() as graph, tf.Session(config=as_written()) as session:
        draw = Draw(seed, graph, hardship)
        container, as_function = draw.choice(CONTAINERS), draw.chance(0.25)
        draw.has_checkpoint = container not in ("graph", "text")
        draw.needs_resources = as_function
        draw.folder = folder
        # TensorFlow 2's If and While, or TensorFlow 1's Switch and Merge. A function always has the former.
        as_operators = draw.chance(0.3)
        draw.needs_resources |= as_operators
        (tf.enable_control_flow_v2 if as_operators else tf.disable_control_flow_v2)()
        outputs = build(family, draw, as_function)
        cost = add_cost(list(outputs.values()), draw) if with_gradients else None
        initialize = tf.global_variables_initializer()
        session.run([initialize, tf.tables_initializer()])
        references = {name: draw.references.get(name, tensor) for name, tensor in outputs.items()}
        # Saved first, since a run may write to the variables.
        case = save(container, session, draw, outputs, folder)

        def compute(feeds):
            session.run(initialize)
            return session.run(references, {**draw.feeds, **feeds})

        feeds, results = hardship.run(compute, feeds_for(outputs, draw), tf.errors.OpError)
        write_gradients(session, cost, draw, folder)
    np.savez(
        str(folder / "inputs.npz"),
        **{placeholder.op.name: storable(array) for placeholder, array in {**draw.feeds, **feeds}.items()},
    )
    np.savez(str(folder / "expected.npz"), **{name: storable(result) for name, result in results.items()})
    covers = " ".join([family.__name__, container] + ["function"] * as_function + ["v2"] * as_operators + draw.notes)
    return dict(case, covers=covers)
